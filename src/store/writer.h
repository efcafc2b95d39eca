// Writes .gpuline files, by appending only. docs/file-format.md describes them.
#ifndef STORE_WRITER_H
#define STORE_WRITER_H

#include "model/batch.h"
#include "model/catalog.h"

struct store_writer;

enum store_effort {
    STORE_SCRATCH, // for a file that only this process reads
    STORE_FAST,    // keeps up with a running program
    STORE_SMALL,   // tries harder, for a large file to keep
    STORE_SMALLEST,
};

// Writes the file's header at the start of `fd`, which must be seekable and stays the caller's.
// `name` is for messages.
struct store_writer *store_writer_open(int fd, const char *name, enum store_effort effort);
// With no file yet.
struct store_writer *store_writer_new(const char *name, enum store_effort effort);
// Goes on in another file, which is empty, and writes only blocks there.
void store_writer_move(struct store_writer *writer, int fd);

// A failed write leaves the file whole up to the block before.
bool store_write_batch(struct store_writer *writer, const struct batch *batch);
// As store_write_batch(), for work whose times are corrected on reading by its device's clock samples.
bool store_write_device_clock_batch(struct store_writer *writer, const struct batch *batch);
// As store_write_batch(), but another core packs it, and a later call may report its failure. The batch comes back
// empty.
bool store_hand_over_batch(struct store_writer *writer, struct batch *batch);
// Definitions as in schema/definition.h. They may come before or after the events that use them.
bool store_write_definitions(struct store_writer *writer, struct bytes definitions);
// Defines everything in the catalog, under the catalog's own ids.
bool store_write_catalog(struct store_writer *writer, const struct catalog *catalog);
// Marks the file as finished.
bool store_write_end(struct store_writer *writer);

// From now on a write fails unless this many bytes more would fit too, so that a full disk can still be reported.
void store_writer_keep_spare(struct store_writer *writer, uint64_t bytes);
// Whether a write of this size would succeed now.
bool store_writer_has_room(struct store_writer *writer, uint64_t size);
// As the last call that wrote one on this thread left it, with its header.
struct bytes store_writer_last_block(const struct store_writer *writer);
uint64_t store_writer_size(const struct store_writer *writer);
int store_writer_fd(const struct store_writer *writer);
void store_writer_free(struct store_writer *writer);

#endif
