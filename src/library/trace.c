#include "analysis/tables.h"
#include "export/exporter.h"
#include "library/arrow_stream.h"
#include "library/handle.h"
#include "timeline/work/work.h"

static locale_t plain_locale;

static void make_plain_locale(void)
{
    plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

locale_t handle_lock(struct gpuline_trace *handle)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_plain_locale);
    if (handle)
        pthread_mutex_lock(&handle->lock);
    return uselocale(plain_locale);
}

void handle_unlock(struct gpuline_trace *handle, locale_t previous)
{
    uselocale(previous);
    if (handle)
        pthread_mutex_unlock(&handle->lock);
}

const char *gpuline_version(void)
{
    return GPULINE_VERSION;
}

const char *gpuline_error(void)
{
    return error_message();
}

static bool keep_string(struct gpuline_trace *handle, const char *text, const char **kept)
{
    if (!array_reserve(&handle->strings, handle->strings.count + 1))
        return false;
    *kept = handle->strings.items[handle->strings.count++] = text ? strdup(text) : NULL;
    return *kept || !text || fail_out_of_memory();
}

static bool read_options(struct gpuline_trace *handle, const struct gpuline_options *given,
                         struct trace_options *options)
{
    // A caller built against an older header passes a shorter struct.
    struct gpuline_options own = {0};
    if (given && given->size < sizeof given->size)
        return fail("set the options' `size` to sizeof(struct gpuline_options)");
    if (given)
        memcpy(&own, given, given->size < sizeof own ? given->size : sizeof own);
    if (own.start_ns < 0 || own.end_ns < 0 || (own.end_ns && own.end_ns <= own.start_ns))
        return fail("the end must be later than the start. Both count from the recording's start.");
    if (own.time_unit_ns < 0 || own.time_unit_ns > 1000000000)
        return fail("the time unit must be between 1 ns and 1 s");
    options->keep_args = true;
    options->start_ns = own.start_ns ? own.start_ns : VALUE_NULL;
    options->end_ns = own.end_ns ? own.end_ns : VALUE_NULL;
    options->time_unit_ns = own.time_unit_ns;
    return keep_string(handle, own.kernel, &options->kernel_pattern) &&
           keep_string(handle, own.frame_marker, &options->frame_marker);
}

struct gpuline_trace *gpuline_open(const char *const *paths, size_t path_count, const struct gpuline_options *options)
{
    struct gpuline_trace *handle = allocate(1, sizeof *handle);
    if (!handle)
        return NULL;
    pthread_mutex_init(&handle->lock, NULL);
    atomic_init(&handle->references, 1);
    struct trace_options own = TRACE_OPTIONS_DEFAULT;
    bool ok = true;
    for (size_t i = 0; ok && i < path_count; i++)
        ok = (paths && paths[i]) ? keep_string(handle, paths[i], &(const char *){NULL}) : fail("a path is NULL");
    locale_t previous = handle_lock(handle);
    if (ok && read_options(handle, options, &own))
        handle->trace = trace_open((const char *const *)handle->strings.items, path_count, &own);
    handle_unlock(handle, previous);
    if (handle->trace)
        return handle;
    gpuline_close(handle);
    return NULL;
}

void gpuline_close(struct gpuline_trace *trace)
{
    if (!trace || atomic_fetch_sub(&trace->references, 1) > 1)
        return;
    trace_close(trace->trace);
    for (size_t i = 0; i < trace->strings.count; i++)
        free(trace->strings.items[i]);
    free((void *)trace->strings.items);
    pthread_mutex_destroy(&trace->lock);
    free(trace);
}

const char *gpuline_table_name(size_t index)
{
    return index < table_count ? tables[index]->name : NULL;
}

int gpuline_table(struct gpuline_trace *trace, const char *name, struct ArrowArrayStream *stream)
{
    const struct table_spec *spec = table_find(name ? name : "");
    if (!spec)
        return -1;
    locale_t previous = handle_lock(trace);
    struct table *table = table_open(spec, trace->trace);
    handle_unlock(trace, previous);
    return table && arrow_stream_of_table(table, trace, stream) ? 0 : -1;
}

int gpuline_facts(struct gpuline_trace *trace, struct gpuline_facts *facts)
{
    locale_t previous = handle_lock(trace);
    bool ok = work_table_of(trace->trace);
    const struct catalog *catalog = trace_catalog(trace->trace);
    int64_t origin_ns = trace_origin(trace->trace);
    struct gpuline_facts own = {facts->size, origin_ns, catalog->end_ns > origin_ns ? catalog->end_ns - origin_ns : 0,
                                health_lost_records(&catalog->health), health_complete(&catalog->health)};
    handle_unlock(trace, previous);
    memcpy(facts, &own, facts->size < sizeof own ? facts->size : sizeof own);
    return ok ? 0 : -1;
}

int gpuline_export(struct gpuline_trace *trace, const char *format, const char *path, int replace)
{
    const struct exporter *exporter = exporter_find(format ? format : "");
    if (!exporter)
        return -1;
    if (!path || strcmp(path, "-") == 0)
        return (void)fail("give the export a path"), -1;
    struct destination destination = {.fd = -1, .stream = -1};
    struct health omissions = {0};
    locale_t previous = handle_lock(trace);
    bool ok = destination_open(&destination, path, exporter->destination, replace) && work_table_of(trace->trace);
    struct export_job job = {trace->trace, destination.fd, *destination.temporary ? destination.temporary : NULL,
                             destination.name, &omissions};
    ok = ok && exporter->write(&job) && destination_commit(&destination);
    handle_unlock(trace, previous);
    destination_discard(&destination);
    health_free(&omissions);
    return ok ? 0 : -1;
}
