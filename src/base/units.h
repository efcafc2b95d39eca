// Numbers as people read them: three digits and a unit.
#ifndef BASE_UNITS_H
#define BASE_UNITS_H

#include <stdint.h>

// Returned by value, so that `units_duration(ns).text` can be passed straight on.
struct figure {
    char text[64];
};

struct figure units_duration(int64_t ns);
// The same up to a minute and a half, and then as in "12 min 5 s" and "9 h 41 min".
struct figure units_long_duration(int64_t ns);
// A moment: seconds, to the microsecond.
struct figure units_time(int64_t ns);
// In powers of 1000.
struct figure units_bytes(double bytes);
struct figure units_rate(double bytes_per_second);
struct figure units_flop_rate(double flops_per_second);
// In whole MHz, as the vendors' tools give it.
struct figure units_frequency(double hz);

#endif
