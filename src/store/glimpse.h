// Turns what a launcher hands out (glimpse_layout.h) into a small trace that stands alone, which every table can read.
// It has the last moments, with what is open as unfinished. Of the ranges that have ended, it has only the steps.
#ifndef STORE_GLIMPSE_H
#define STORE_GLIMPSE_H

#include "base/buffer.h"
#include "store/glimpse_layout.h"

// Serves one recording's glimpses, in turn.
struct glimpse_reader;

// Both descriptors stay the caller's, and the trace's must outlast the reader.
struct glimpse_reader *glimpse_reader_new(int trace_fd, int folder_fd);
void glimpse_reader_free(struct glimpse_reader *reader);

bool glimpse_read_head(struct bytes glimpse, struct glimpse_head *head);
// Returns the trace as a file in memory, for the caller to close; or -1.
int glimpse_to_trace(struct glimpse_reader *reader, struct bytes glimpse);

#endif
