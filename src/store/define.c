#include "store/define.h"
#include "schema/problem_words.h"

void define_bytes(struct buffer *out, enum definition_tag tag, uint32_t id, struct bytes content)
{
    struct definition_header header = {tag, id, (uint32_t)content.size};
    buffer_append(out, &header, sizeof header);
    buffer_append(out, content.data, content.size);
}

void define_fields(struct buffer *out, enum definition_tag tag, uint32_t id, const struct arg *fields, size_t count)
{
    struct definition_header header = {tag, id, (uint32_t)args_encoded_size(fields, count)};
    buffer_append(out, &header, sizeof header);
    for (size_t i = 0; i < count; i++)
        buffer_append_arg(out, fields[i]);
}

void define_problem(struct buffer *out, enum problem_id id, int64_t count, const char *format, ...)
{
    char message[PROBLEM_MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    problem_message(message, id, format, arguments);
    va_end(arguments);
    define_worded_problem(out, problem_kind(id), problem_words(id)->severity, count, message);
}

void define_worded_problem(struct buffer *out, const char *kind, enum severity severity, int64_t count,
                           const char *message)
{
    const struct arg fields[] = {arg_text("kind", kind), arg_integer("severity", severity), arg_integer("count", count),
                                 arg_text("message", message)};
    if (count > 0)
        define_fields(out, DEFINE_PROBLEM, 0, fields, COUNT_OF(fields));
}

bool definitions_next(struct bytes *rest, struct definition_header *header, struct bytes *content)
{
    return bytes_read(rest, header, sizeof *header) && bytes_take(rest, header->size, content);
}
