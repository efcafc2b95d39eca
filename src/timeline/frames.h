// Each process's frames, with their ends and numbers worked out. docs/frames.md gives the rules. A trace's scans give
// these in place of the EVENT_FRAME that it stores. They lie in scratch files, so memory does not grow with them.
#ifndef TIMELINE_FRAMES_H
#define TIMELINE_FRAMES_H

#include "timeline/trace.h"

struct frame {
    int64_t start_ns, end_ns; // on the events' clock. The frames of a process never overlap.
    int64_t index;            // the source's own number, or else counted from 0 in each process
    int64_t number;           // from 1, in the order in which they are read
    uint32_t process, track, name;
    uint32_t cut; // it ends only because the recording or a capture did
};

// Both are about the whole trace, whatever its filters. This fails if the trace's frame marker matches nothing.
bool frames_count(struct trace *trace, uint64_t *count);

// Gives the frames by process, then by start.
struct frame_reader;
struct frame_reader *frames_read(struct trace *trace);
enum step frames_next(struct frame_reader *reader, struct frame *frame);
void frame_reader_close(struct frame_reader *reader);

bool frames_visit(struct trace *trace, unsigned filters, bool (*visit)(void *context, const struct frame *frame),
                  void *context);

// The same frames as events, with these columns present.
struct source *frames_scan(struct trace *trace, uint32_t columns);

#endif
