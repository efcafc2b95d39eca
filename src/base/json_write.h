// The values of strict JSON. The caller writes the brackets and commas.
#ifndef BASE_JSON_WRITE_H
#define BASE_JSON_WRITE_H

#include "base/output.h"

// A quoted string from any bytes. Each byte that is not part of valid UTF-8 becomes U+FFFD.
void json_write_string(struct output *output, struct bytes text);
void json_write_text(struct output *output, const char *text);
// null for VALUE_NULL.
void json_write_integer(struct output *output, int64_t value);
// Reads back as the same double, and always has a point or an exponent. null for what is not finite.
void json_write_real(struct output *output, double real);
// An ARG_JSON that is not strict JSON is written as a string.
void json_write_arg_value(struct output *output, const struct arg *arg);
// A list encoded as in args.h, as members without the braces. `follows` says that the object already has a member, so
// a comma comes first. Returns whether it has one now.
bool json_write_args(struct output *output, struct bytes args, bool follows);

// Whether the text is exactly one strict JSON value, in valid UTF-8 and not absurdly deep.
bool json_is_value(struct bytes text);
// As one object, in `room`, whose content it replaces. Empty where there are none.
struct bytes json_of_args(struct bytes args, struct buffer *room);

#endif
