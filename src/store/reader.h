// Reads .gpuline files. docs/file-format.md describes them.
#ifndef STORE_READER_H
#define STORE_READER_H

#include "model/catalog.h"
#include "model/source.h"

struct store_reader;

// By the file's header, or by a whole block's where that is lost.
bool store_is_trace(struct bytes head);
// Searches further, for a file that is in no other format.
bool store_holds_blocks(int fd);

// Begins to check every block, on another core. Takes over `fd`, which must be seekable. `name` is the file's path, or
// what else to call it in messages.
struct store_reader *store_reader_open(int fd, const char *name);
// Adds the file's strings, processes, devices, tracks, span and problems to `catalog`, which may already hold other
// files'. A cut or damaged file loads, with problems in its health. A recording that is still running, or whose
// launcher was killed, is completed from its spool.
bool store_reader_load(struct store_reader *reader, struct catalog *catalog);
// Moves every event's start by this much more. The span that the file defines stays as it is.
void store_reader_shift(struct store_reader *reader, int64_t ns);

// Exact, and by kind.
struct store_contents {
    uint64_t counts[EVENT_KIND_COUNT];
    uint32_t flags[EVENT_KIND_COUNT], columns[EVENT_KIND_COUNT]; // those that any event has
};
const struct store_contents *store_reader_contents(const struct store_reader *reader);

static inline uint64_t store_count(const struct store_contents *contents, uint32_t kinds)
{
    uint64_t count = 0;
    for (; kinds; kinds &= kinds - 1)
        count += contents->counts[__builtin_ctz(kinds)];
    return count;
}

// Scans the files in turn, and decodes ahead on the other cores. A reader may be NULL. Any number of scans may be open
// at once. Close them before the readers.
struct source *store_scan(struct store_reader *const *readers, size_t count, const struct selection *selection);
void store_reader_close(struct store_reader *reader);

#endif
