// What a reader knows of its file. Only reader.c and scan.c look inside.
#ifndef STORE_READER_STATE_H
#define STORE_READER_STATE_H

#include "base/job.h"
#include "store/block_walk.h"
#include "store/dictionary.h"
#include "store/reader.h"
#include "store/recovery.h"

// The header has no bounds on these, so they are found when a selection first asks.
enum indexed_column {
    INDEXED_TRACKS,
    INDEXED_CORRELATIONS,
    INDEXED_COLUMNS
};

struct column_index {
    bool is_known, has_nulls;
    struct id_bounds bounds;
};

struct indexed_block {
    struct found_block found;
    struct span span; // holds every event with possible times, before the reader's shift
    struct column_index columns[INDEXED_COLUMNS];
    int64_t first_id;
    bool reported; // as malformed
};

struct store_reader {
    struct job survey;
    int fd;
    char *name;
    struct recovery recovery;
    ARRAY(struct found_block)
    found; // by the survey. After each file's blocks comes one with no descriptor, for its end.
    struct catalog *catalog;
    struct dictionary dictionary;
    ARRAY(struct indexed_block) blocks;
    struct store_contents contents;
    int64_t shift_ns;
};

void store_reader_report_damage(struct store_reader *reader, uint64_t offset, uint64_t bytes, uint64_t events);

static inline int64_t store_reader_shifted(const struct store_reader *reader, int64_t ns)
{
    return most_of(-TIME_LIMIT, least_of(saturating_add(ns, reader->shift_ns), TIME_LIMIT));
}

#endif
