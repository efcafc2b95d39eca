#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

// Each unit is 1000 of the one before, and NULL ends them.
static struct figure scaled(double value, const char *const *units, const char *suffix)
{
    struct figure figure;
    const char *const *unit = units;
    for (; fabs(value) >= 999.5 && unit[1]; unit++)
        value /= 1000;
    int decimals = unit == units ? 0 : (fabs(value) < 99.95) + (fabs(value) < 9.995);
    snprintf(figure.text, sizeof figure.text, "%.*f %s%s", decimals, value, *unit, suffix);
    return figure;
}

struct figure units_duration(int64_t ns)
{
    static const char *const units[] = {"ns", "µs", "ms", "s", NULL};
    return scaled((double)ns, units, "");
}

struct figure units_long_duration(int64_t ns)
{
    struct figure figure = units_duration(ns);
    int64_t seconds = ns / 1000000000, minutes = seconds / 60;
    if (minutes >= 60)
        snprintf(figure.text, sizeof figure.text, "%" PRId64 " h %" PRId64 " min", minutes / 60, minutes % 60);
    else if (seconds >= 90)
        snprintf(figure.text, sizeof figure.text, "%" PRId64 " min %" PRId64 " s", minutes, seconds % 60);
    return figure;
}

struct figure units_time(int64_t ns)
{
    struct figure figure;
    uint64_t us = (ns < 0 ? 0 - (uint64_t)ns : (uint64_t)ns) / 1000;
    snprintf(figure.text, sizeof figure.text, "%s%" PRIu64 ".%06" PRIu64 " s", ns < 0 ? "-" : "", us / 1000000,
             us % 1000000);
    return figure;
}

static const char *const byte_units[] = {"B", "kB", "MB", "GB", "TB", "PB", NULL};

struct figure units_bytes(double bytes)
{
    return scaled(bytes, byte_units, "");
}

struct figure units_rate(double bytes_per_second)
{
    return scaled(bytes_per_second, byte_units, "/s");
}

struct figure units_flop_rate(double flops_per_second)
{
    static const char *const units[] = {"", "k", "M", "G", "T", "P", NULL};
    return scaled(flops_per_second, units, "FLOP/s");
}

struct figure units_frequency(double hz)
{
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.6g MHz", round(hz / 1e6));
    return figure;
}
