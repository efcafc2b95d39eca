// Drains the spools of a recording into a .gpuline file.
//
// Nothing is lost if the compactor is killed at any moment. In order, it appends blocks to the trace, saves a
// checkpoint (the trace's size, each lane's position and its open spans) in the spool folder, and only then frees the
// chunks that it has read. A reader of an unfinished trace resumes a second compactor from the checkpoint.
#ifndef STORE_COMPACT_COMPACTOR_H
#define STORE_COMPACT_COMPACTOR_H

#include "spool/notice.h"
#include "store/compact/spool_folder.h"
#include "store/glimpse_layout.h"
#include "store/writer.h"

struct compactor;

struct compactor_hooks {
    // Called once per process, before the process is let go on. `pid` is 0 if it is in another pid namespace.
    void (*process_found)(void *context, uint32_t process, int64_t pid);
    // These may be NULL. The first gets each definition of a process. The second must add the samples and the
    // names of places that are still to come.
    void (*definition_found)(void *context, const struct definition_header *header, struct bytes content);
    void (*stacks_wanted)(void *context);
    void *context;
};

// The folder and the writer stay the caller's. Without hooks it only reads the spool.
struct compactor *compactor_new(const struct spool_folder *folder, struct store_writer *writer,
                                const struct compactor_hooks *hooks);
enum resumption {
    RESUMED,
    RESUMED_LATE, // a live ring has moved on, and some of it is gone
    NOT_RESUMED,
};

// Takes up the last checkpoint of the trace behind `trace_fd`, and gives the trace's size at that time.
enum resumption compactor_resume(struct compactor *compactor, int trace_fd, uint64_t *trace_size);

struct drained {
    uint64_t bytes;
    bool caught_up;
};

// Reads what is new, up to a bound, and saves once enough has gathered.
struct drained compactor_drain(struct compactor *compactor);
// Closes out the processes that have ended. Returns how many still live.
size_t compactor_reap(struct compactor *compactor);
// Makes all that has been read visible in the trace.
void compactor_save(struct compactor *compactor);
// The same, with every stack named, which may take a while.
void compactor_save_with_stacks(struct compactor *compactor);

struct sampled_stack {
    uint64_t ticks;
    uint32_t track, stack;
    int detail;
};

// Its stack must have been defined. `most_ns` is the time that it may stand for.
void compactor_add_sample(struct compactor *compactor, const struct sampled_stack *sample, int64_t most_ns);

// An event of the launcher's own, on the host's clock. What it names must have been defined.
void compactor_add_event(struct compactor *compactor, const struct event *event);

// How many pieces of device work have been read so far.
uint64_t compactor_device_work(const struct compactor *compactor);

// For the caller's own definitions, which are written with the next save.
struct buffer *compactor_definitions(struct compactor *compactor);
// For a notice that is not in the spool folder. False if it is about an API that --trace leaves out.
bool compactor_take_notice(struct compactor *compactor, const struct notice *notice);
// The recording lasts at least until now.
void compactor_extend_span(struct compactor *compactor);

// A capture, on the host's clock.
struct window {
    int64_t start_ns, stop_ns; // INT64_MAX until it stops
};

// Every capture so far. The pointer lasts until the next call of any function here.
const struct window *compactor_windows(struct compactor *compactor, size_t *count);
int64_t compactor_ns(const struct compactor *compactor, uint64_t ticks);
// The last drain has read every record from before this time.
int64_t compactor_horizon(const struct compactor *compactor);
// Whether the saves that are waiting make a ring hold twice its size.
bool compactor_ring_is_overfull(const struct compactor *compactor);

struct losses {
    uint64_t no_space, names, reentry, backend, unwritten, broken_lanes, too_deep;
};

struct losses compactor_losses(const struct compactor *compactor);

// As of the last drain.
struct vitals compactor_vitals(struct compactor *compactor);
// Call before the first drain, for glimpses that reach back by up to so many events of each sort.
void compactor_keep_recent(struct compactor *compactor, uint64_t most_events);

// Saves, and replaces the content of `out`.
bool compactor_glimpse(struct compactor *compactor, const struct glimpse_choice *choice, const char *trace_path,
                       struct buffer *out);

enum ending {
    ENDING_FINISHED,
    ENDING_INTERRUPTED,   // the launcher is gone
    ENDING_STILL_RUNNING, // the launcher is at work: stop at its checkpoint, and leave the spool alone
};

// Reads the rest, stores what is still open as unfinished, and counts the losses. The trace's end is left to write.
void compactor_close(struct compactor *compactor, enum ending ending);
// Writes the last definitions and the end.
bool compactor_write_end(struct compactor *compactor);
void compactor_free(struct compactor *compactor);

#endif
