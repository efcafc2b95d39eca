// A source is a pull cursor over batches of events, in any order.
#ifndef MODEL_SOURCE_H
#define MODEL_SOURCE_H

#include "model/batch.h"

// Both ends are inside.
struct id_bounds {
    int64_t least, most;
};

#define NO_IDS ((struct id_bounds){INT64_MAX, INT64_MIN})

static inline void id_bounds_cover(struct id_bounds *bounds, int64_t id)
{
    *bounds = (struct id_bounds){least_of(bounds->least, id), most_of(bounds->most, id)};
}

enum batch_order {
    IN_FILE_ORDER,
    BY_LEAST_START, // within each file
    BY_LEAST_CORRELATION,
};

// What the caller will look at. A source yields only these kinds, and may skip the work for other columns.
struct selection {
    uint32_t kinds;
    uint32_t columns;
    // Each of these, where it is set, says which rows the caller cares for. A source skips the others only where that
    // saves it a whole block, so the caller still has to test each row.
    uint32_t only_with;    // a value in one of these columns
    uint32_t only_flagged; // one of these flags
    const struct span *during;
    const struct id_bounds *tracks;
    const struct id_bounds *correlations; // or with none, unless `only_with` says otherwise
    enum batch_order order;
    bool spares_defaults; // a batch may lack a column that is all defaults
};

struct source {
    // The batch has every selected column present, but for `spares_defaults`, and stays the source's own: the caller
    // may read and change it until the next call.
    enum step (*next)(struct source *source, struct batch **batch);
    void (*close)(struct source *source);
    // How far along it is, in any unit; `total` is 0 where unknown.
    uint64_t done, total;
    // With an order: the file of the next batch, and the least value that any row still to come from that file has.
    size_t next_file;
    int64_t least_to_come;
};

#endif
