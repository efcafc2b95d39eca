// Health problems that follow from the events and processes themselves. Each reader derives them afresh, so files
// do not store them.
#ifndef MODEL_FINDINGS_H
#define MODEL_FINDINGS_H

#include "model/batch.h"
#include "model/catalog.h"

#define FLAGS_WITH_FINDINGS (FLAG_UNFINISHED | FLAG_BAD_TIME)

// Reports the events that never ended, or have impossible times or none. Needs NAME and FLAGS.
void findings_from_batch(struct catalog *catalog, const struct batch *batch);
// Reports a death by signal.
void findings_from_process(struct catalog *catalog, uint32_t process);

#endif
