#include "analysis/summary.h"

#include <math.h>

static bool add_to_histogram(struct histogram *histogram, const struct summary *summary)
{
    if (summary->histogram.length)
        return histogram_merge(histogram, &summary->histogram);
    return histogram_add_many(histogram, histogram_bucket((uint64_t)summary->min), summary->count);
}

bool summary_add_unvaried(struct summary *summary, int64_t duration_ns)
{
    if (!summary->count)
        summary->min = summary->max = duration_ns;
    return duration_ns == summary->min ||
           (add_to_histogram(&summary->histogram, summary) && histogram_add(&summary->histogram, duration_ns));
}

bool summary_merge(struct summary *into, const struct summary *from)
{
    if (!from->count)
        return true;
    if ((into->count && !into->histogram.length && !add_to_histogram(&into->histogram, into)) ||
        !add_to_histogram(&into->histogram, from))
        return false;
    into->min = into->count ? least_of(into->min, from->min) : from->min;
    into->max = most_of(into->max, from->max);
    into->count += from->count;
    into->total += from->total;
    into->squares_carry += from->squares_carry + __builtin_add_overflow(into->squares, from->squares, &into->squares);
    return true;
}

// Subtracting two large sums in floating point would lose a small spread. Around the mean's whole part the difference
// is an integer, and wrapping arithmetic gets it exactly whenever it fits.
static long double squared_deviations(const struct summary *summary)
{
    long double count = summary->count, total = summary->total;
    long double rough = summary->squares_carry * 0x1p128L + summary->squares - total * total / count;
    if (rough > 0x1p126L)
        return rough;
    wide_sum whole = summary->total / summary->count, rest = summary->total % summary->count;
    return (long double)(summary->squares - whole * (summary->total + rest)) - (long double)(rest * rest) / count;
}

// By nearest rank: the least duration that this share of all does not exceed.
static int64_t percentile(const struct summary *summary, unsigned percent)
{
    uint64_t rank = (uint64_t)(((wide_sum)summary->count * percent + 99) / 100);
    if (rank == summary->count || summary->min == summary->max)
        return summary->max;
    int64_t value = rank == 1 ? summary->min : histogram_value_at(&summary->histogram, rank);
    return least_of(most_of(value, summary->min), summary->max);
}

long double summary_deviation(const struct summary *summary)
{
    return summary->count > 1 ? sqrtl(squared_deviations(summary) / (summary->count - 1)) : 0;
}

struct statistics summary_statistics(const struct summary *summary)
{
    if (!summary->count)
        return (struct statistics){0};
    return (struct statistics){
        .calls = (int64_t)summary->count,
        .total_ns = wide_sum_narrow(summary->total),
        .mean_ns = (int64_t)((summary->total + summary->count / 2) / summary->count),
        .min_ns = summary->min,
        .max_ns = summary->max,
        .stddev_ns = llroundl(summary_deviation(summary)),
        .p50_ns = percentile(summary, 50),
        .p99_ns = percentile(summary, 99),
    };
}

void summary_free(struct summary *summary)
{
    histogram_free(&summary->histogram);
}
