#include "analysis/merged.h"
#include "library/arrow_stream.h"
#include "library/handle.h"

struct gpuline_summary {
    pthread_mutex_t lock;
    struct merged merged;
    struct buffer saved;
};

struct gpuline_summary *gpuline_summary_new(void)
{
    struct gpuline_summary *summary = allocate(1, sizeof *summary);
    if (!summary)
        return NULL;
    pthread_mutex_init(&summary->lock, NULL);
    merged_init(&summary->merged);
    return summary;
}

void gpuline_summary_free(struct gpuline_summary *summary)
{
    if (!summary)
        return;
    merged_free(&summary->merged);
    buffer_free(&summary->saved);
    pthread_mutex_destroy(&summary->lock);
    free(summary);
}

// What is added is built apart first, so that a failure to read it leaves the summary as it was.
static int add_and_free(struct gpuline_summary *summary, struct merged *addition, bool is_whole)
{
    pthread_mutex_lock(&summary->lock);
    bool ok = is_whole && merged_add(&summary->merged, addition);
    pthread_mutex_unlock(&summary->lock);
    merged_free(addition);
    return ok ? 0 : -1;
}

int gpuline_summary_add(struct gpuline_summary *summary, struct gpuline_trace *trace)
{
    struct merged addition;
    merged_init(&addition);
    locale_t previous = handle_lock(trace);
    bool is_whole = merged_add_trace(&addition, trace->trace);
    handle_unlock(trace, previous);
    return add_and_free(summary, &addition, is_whole);
}

int gpuline_summary_merge(struct gpuline_summary *summary, const void *data, size_t size)
{
    struct merged addition;
    merged_init(&addition);
    return add_and_free(summary, &addition, merged_load(&addition, (struct bytes){data, size}));
}

int gpuline_summary_save(struct gpuline_summary *summary, const void **data, size_t *size)
{
    pthread_mutex_lock(&summary->lock);
    bool ok = merged_save(&summary->merged, &summary->saved);
    *data = summary->saved.data;
    *size = summary->saved.size;
    pthread_mutex_unlock(&summary->lock);
    return ok ? 0 : -1;
}

int gpuline_summary_table(struct gpuline_summary *summary, const char *name, struct ArrowArrayStream *stream)
{
    pthread_mutex_lock(&summary->lock);
    struct table *table = merged_table_open(&summary->merged, name ? name : "");
    pthread_mutex_unlock(&summary->lock);
    return table && arrow_stream_of_table(table, NULL, stream) ? 0 : -1;
}
