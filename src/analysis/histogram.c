#include "analysis/histogram.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

// The range grows by this many buckets at a time.
#define GROWTH 16U

uint64_t histogram_count_in(const struct histogram *histogram, unsigned bucket)
{
    uint64_t count = 0;
    size_t index = bucket - histogram->first;
    if (index < histogram->length)
        memcpy(&count, histogram->counters + index * histogram->width, histogram->width);
    return count;
}

static bool reshape(struct histogram *histogram, unsigned bucket, unsigned width)
{
    unsigned first = bucket / GROWTH * GROWTH, end = first + GROWTH, old_end = histogram->first + histogram->length;
    if (histogram->length) {
        first = first < histogram->first ? first : histogram->first;
        end = end > old_end ? end : old_end;
    }
    uint8_t *counters = allocate(end - first, width);
    if (!counters)
        return false;
    for (size_t i = 0; i < histogram->length; i++)
        memcpy(counters + (histogram->first - first + i) * width, histogram->counters + i * histogram->width,
               histogram->width);
    free(histogram->counters);
    *histogram = (struct histogram){counters, (uint16_t)first, (uint16_t)(end - first), (uint8_t)width};
    return true;
}

bool histogram_add_many(struct histogram *histogram, unsigned bucket, uint64_t count)
{
    count += histogram_count_in(histogram, bucket);
    unsigned width = histogram->width ? histogram->width : 1;
    while (width < sizeof count && count >> 8 * width)
        width++;
    if ((width != histogram->width || bucket - histogram->first >= histogram->length) &&
        !reshape(histogram, bucket, width))
        return false;
    memcpy(histogram->counters + (size_t)(bucket - histogram->first) * width, &count, width);
    return true;
}

bool histogram_merge(struct histogram *into, const struct histogram *from)
{
    for (unsigned bucket = from->first; bucket < (unsigned)from->first + from->length; bucket++) {
        uint64_t count = histogram_count_in(from, bucket);
        if (count && !histogram_add_many(into, bucket, count))
            return false;
    }
    return true;
}

int64_t histogram_value_at(const struct histogram *histogram, uint64_t rank)
{
    unsigned bucket = histogram->first;
    for (uint64_t seen = 0; bucket + 1 < (unsigned)histogram->first + histogram->length; bucket++) {
        seen += histogram_count_in(histogram, bucket);
        if (seen >= rank)
            break;
    }
    unsigned doubling = bucket >> HISTOGRAM_PRECISION, shift = doubling ? doubling - 1 : 0;
    uint64_t least = (uint64_t)(bucket - (shift << HISTOGRAM_PRECISION)) << shift;
    return (int64_t)(least + (UINT64_C(1) << shift) / 2);
}

void histogram_free(struct histogram *histogram)
{
    free(histogram->counters);
    *histogram = (struct histogram){0};
}
