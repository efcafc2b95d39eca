// For both sides of the process boundary.
#ifndef SCHEMA_MACROS_H
#define SCHEMA_MACROS_H

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define HOT static inline __attribute__((always_inline))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

#endif
