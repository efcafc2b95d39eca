// Frameworks append ids to the names of their ranges, which would give one operator a row for each call. This finds
// where they begin. It needs only libc, so injected code can use it.
#ifndef DIALECT_OPERATOR_NAME_H
#define DIALECT_OPERATOR_NAME_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

static inline bool operator_name_has(const char *name, size_t size, size_t at, const char *part)
{
    return at <= size && size - at >= strlen(part) && memcmp(name + at, part, strlen(part)) == 0;
}

// Where the number that ends at `end` begins.
static inline size_t operator_name_number_start(const char *name, size_t end)
{
    while (end && ((name[end - 1] >= '0' && name[end - 1] <= '9') || name[end - 1] == '.'))
        end--;
    return end;
}

// PyTorch's NVTX and ROCTx ranges: "aten::mm, seq = 7, op_id = 31, sizes = [[2, 3]]".
static inline size_t operator_name_before_fields(const char *name, size_t size)
{
    static const char *const fields[] = {
        ", seq = ", ", op_id = ", ", sizes = ", ", stashed seq = ", ", input_op_ids = ", ", seq="};
    for (const char *comma = name; (comma = (const char *)memchr(comma, ',', size - (size_t)(comma - name))); comma++)
        for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
            if (comma > name && operator_name_has(name, size, (size_t)(comma - name), fields[i]))
                return (size_t)(comma - name);
    return size;
}

// Paddle's "matmul[1.250 ms]".
static inline size_t operator_name_before_duration(const char *name, size_t size)
{
    const size_t unit_size = sizeof " ms]" - 1;
    if (size <= unit_size || !(operator_name_has(name, size, size - unit_size, " ms]") ||
                               operator_name_has(name, size, size - unit_size, " us]")))
        return size;
    size_t number = operator_name_number_start(name, size - unit_size);
    return number >= 2 && number < size - unit_size && name[number - 1] == '[' ? number - 1 : size;
}

// PyTorch's "ProfilerStep#12", and Paddle's "ProfileStep#12".
static inline size_t operator_name_before_step(const char *name, size_t size)
{
    size_t number = operator_name_number_start(name, size);
    bool is_step = (number == sizeof "ProfilerStep#" - 1 && operator_name_has(name, size, 0, "ProfilerStep#")) ||
                   (number == sizeof "ProfileStep#" - 1 && operator_name_has(name, size, 0, "ProfileStep#"));
    return is_step && number < size ? number - 1 : size;
}

// Python's "<built-in method add of Tensor object at 0x7f3a2c>" loses its address, and with it the closing bracket.
static inline size_t operator_name_before_address(const char *name, size_t size)
{
    const size_t mark_size = sizeof " at 0x" - 1;
    if (name[0] != '<' || name[size - 1] != '>')
        return size;
    size_t at = size - 1;
    while ((name[at - 1] >= '0' && name[at - 1] <= '9') ||
           ((name[at - 1] | 0x20) >= 'a' && (name[at - 1] | 0x20) <= 'f'))
        at--;
    return at > mark_size && operator_name_has(name, size, at - mark_size, " at 0x") ? at - mark_size : size;
}

// How many of the name's first bytes are the operator's own name. Never 0 for a name that is not empty.
static inline size_t operator_name_size(const char *name, size_t size)
{
    if (!size)
        return 0;
    size = operator_name_before_fields(name, operator_name_before_duration(name, size));
    return operator_name_before_address(name, operator_name_before_step(name, size));
}

#endif
