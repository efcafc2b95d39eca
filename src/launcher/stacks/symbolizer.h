// Gives names and lines to the places that were defined by their address. Reading a module's symbols can take seconds,
// so a thread does it now and then for all the addresses that have gathered.
#ifndef LAUNCHER_STACKS_SYMBOLIZER_H
#define LAUNCHER_STACKS_SYMBOLIZER_H

#include "launcher/stacks/outbox.h"
#include "launcher/worker.h"

// Zero all but the outbox and the locks.
struct symbolizer {
    struct outbox *outbox;
    struct worker worker;
    pthread_mutex_t naming; // held for a whole round, and taken first
    pthread_mutex_t lock;   // for the list, and each module's places
    ARRAY(struct named_module *) modules;
    size_t open_files;
};

// These are for the main thread. The first passes over a place that has its names.
void symbolizer_add(struct symbolizer *symbolizer, uint32_t id, struct bytes fields);
// Names all that have been added, before it returns.
void symbolizer_name_all(struct symbolizer *symbolizer);
// Starts the thread, if there is a use for it and it is not running.
void symbolizer_start(struct symbolizer *symbolizer);
void symbolizer_stop(struct symbolizer *symbolizer);
void symbolizer_free(struct symbolizer *symbolizer);

#endif
