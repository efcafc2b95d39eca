// Statistics of durations. All but the percentiles come from exact integer sums, so summaries merge in any order to the
// same result. A zeroed one is empty.
#ifndef ANALYSIS_SUMMARY_H
#define ANALYSIS_SUMMARY_H

#include "analysis/histogram.h"
#include "base/numbers.h"

__extension__ typedef unsigned __int128 wide_sum;

struct summary {
    wide_sum total;
    wide_sum squares;
    uint64_t squares_carry; // the bits above those
    uint64_t count;
    int64_t min, max;
    struct histogram histogram; // empty while all durations are equal
};

struct statistics {
    int64_t calls, total_ns, mean_ns, min_ns, max_ns, stddev_ns, p50_ns, p99_ns;
};

static inline int64_t wide_sum_narrow(wide_sum sum)
{
    return sum < INT64_MAX ? (int64_t)sum : INT64_MAX;
}

// The part of summary_add() for a summary that has no histogram yet.
bool summary_add_unvaried(struct summary *summary, int64_t duration_ns);

// A duration is never negative.
static inline bool summary_add(struct summary *summary, int64_t duration_ns)
{
    if (!(summary->histogram.length ? histogram_add(&summary->histogram, duration_ns)
                                    : summary_add_unvaried(summary, duration_ns)))
        return false;
    uint64_t value = (uint64_t)duration_ns;
    summary->count++;
    summary->total += value;
    summary->squares_carry += __builtin_add_overflow(summary->squares, (wide_sum)value * value, &summary->squares);
    summary->min = least_of(summary->min, duration_ns);
    summary->max = most_of(summary->max, duration_ns);
    return true;
}

bool summary_merge(struct summary *into, const struct summary *from);
// All zero for an empty summary.
struct statistics summary_statistics(const struct summary *summary);
// The sample's standard deviation in ns, not rounded; 0 for fewer than two durations.
long double summary_deviation(const struct summary *summary);
void summary_free(struct summary *summary);

#endif
