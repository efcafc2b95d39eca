// Builds and takes apart runs of definitions (schema/definition.h).
#ifndef STORE_DEFINE_H
#define STORE_DEFINE_H

#include "base/buffer.h"
#include "schema/definition.h"
#include "schema/problem.h"

// A run of this size is worth writing as a block.
#define DEFINITIONS_BLOCK_SIZE (1U << 20)

void define_bytes(struct buffer *out, enum definition_tag tag, uint32_t id, struct bytes content);
void define_fields(struct buffer *out, enum definition_tag tag, uint32_t id, const struct arg *fields, size_t count);
// As health_add() and health_restore().
void define_problem(struct buffer *out, enum problem_id id, int64_t count, const char *format, ...) PRINTF_LIKE(4, 5);
void define_worded_problem(struct buffer *out, const char *kind, enum severity severity, int64_t count,
                           const char *message);

// Takes the next definition off `rest`. False at the end, and at a malformed one.
bool definitions_next(struct bytes *rest, struct definition_header *header, struct bytes *content);

#endif
