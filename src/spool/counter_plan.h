// What the launcher tells injected code to collect, and how the values come back.
#ifndef SPOOL_COUNTER_PLAN_H
#define SPOOL_COUNTER_PLAN_H

#include <stdint.h>

enum counter_collector {
    COLLECTOR_PERF,
    COLLECTOR_CUPTI,
    COLLECTOR_ROCM,
    COLLECTOR_VULKAN,
};

// AMD's level counters can be added up every cycle, or every fourth.
enum counter_use {
    USE_PLAIN = 1 << 0,
    USE_LOW_RES = 1 << 1,
    USE_HIGH_RES = 1 << 2,
};

// A block has many instances. A place names one, by an index along each of these.
enum counter_dimension {
    DIMENSION_XCC,
    DIMENSION_AID,
    DIMENSION_SHADER_ENGINE,
    DIMENSION_SHADER_ARRAY,
    DIMENSION_WGP,
    DIMENSION_INSTANCE,
    DIMENSION_AGENT,
    DIMENSION_COUNT
};

#define PLACE_INDEX_BITS 7
#define PLACE_INDEX_MAX ((1U << PLACE_INDEX_BITS) - 1)

// Join several with |.
static inline uint64_t counter_place(enum counter_dimension dimension, unsigned index)
{
    return (uint64_t)(index & PLACE_INDEX_MAX) << (PLACE_INDEX_BITS * dimension);
}

// The plan is a file in the spool folder, encoded as in args.h, and whole before the program starts. Its keys:
//
//   collector, skip, count, user_space_only   one integer each
//   matcher                                   the path of the library that matches kernel names
//   kernel                                    a pattern; with none, every kernel is chosen
//   wanted                                    a counter to report, followed by `formula` if it is derived
//   pass                                      the number of the pass that the next probes belong to
//   probe                                     a hardware counter to read, followed by kind, event, use and input
//   also                                      a whole plan for another collector
//
// A wanted counter that no probe gives is reported as null.
#define COUNTER_PLAN_FILE_NAME "counter-plan"
#define MATCHER_LIBRARY_NAME "libgpuline-match.so"
#define MATCHER_FUNCTION_NAME "gpuline_kernel_matches"

// A dispatch's EVENT_COUNTER events explain themselves, so no reader needs the definitions. Each wanted counter has
// one, in order, with a DETAIL of 0; a derived counter's has no VALUE, and its formula as CATEGORY. The inputs of those
// formulas follow, one for each pass and instance, each with a DETAIL made of these.
struct input_detail {
    enum counter_use use; // never 0
    uint32_t pass;
    uint64_t place;
};

#define DETAIL_PASS_SHIFT 3
#define DETAIL_PLACE_SHIFT 14
#define COUNTER_PASSES_MAX (1U << (DETAIL_PLACE_SHIFT - DETAIL_PASS_SHIFT))
_Static_assert(DETAIL_PLACE_SHIFT + DIMENSION_COUNT * PLACE_INDEX_BITS < 64, "a detail is never negative");

static inline int64_t input_detail_pack(struct input_detail detail)
{
    return (int64_t)(detail.place << DETAIL_PLACE_SHIFT | detail.pass << DETAIL_PASS_SHIFT | detail.use);
}

static inline struct input_detail input_detail_unpack(int64_t detail)
{
    uint64_t bits = (uint64_t)detail;
    return (struct input_detail){(enum counter_use)(bits & ((1U << DETAIL_PASS_SHIFT) - 1)),
                                 (uint32_t)(bits >> DETAIL_PASS_SHIFT & (COUNTER_PASSES_MAX - 1)),
                                 bits >> DETAIL_PLACE_SHIFT};
}

#endif
