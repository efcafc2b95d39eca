// Which kernels `record --kernel` keeps. The compactor decides, since injected code has no demangler.
#ifndef STORE_COMPACT_KERNEL_FILTER_H
#define STORE_COMPACT_KERNEL_FILTER_H

#include "base/buffer.h"
#include "schema/definition.h"

#define KERNEL_ANY_MODULE (-1)

struct kernel_filter;

// The patterns, each with a NUL after it, are kept in the spool folder for whoever completes a killed recording.
bool kernel_filter_store(int folder_fd, struct bytes patterns);
struct kernel_filter *kernel_filter_load(int folder_fd);

// Give it every definition. False when memory runs out.
bool kernel_filter_learn(struct kernel_filter *filter, const struct definition_header *header, struct bytes content);
// By the ids of those definitions.
bool kernel_filter_keeps(struct kernel_filter *filter, int64_t name, int64_t module);
// Only a filter that has seen every kernel can tell which patterns matched none.
void kernel_filter_define_notes(struct kernel_filter *filter, uint64_t left_out, bool has_seen_all, struct buffer *out);
void kernel_filter_free(struct kernel_filter *filter);

#endif
