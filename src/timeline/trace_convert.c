// Converts other tools' files to scratch .gpuline files, which can be scanned many times. Each is a job with a catalog
// of its own, so they share only the progress.
#include "base/file.h"
#include "base/job.h"
#include "store/writer.h"
#include "timeline/trace_inputs.h"

#include <pthread.h>
#include <stdatomic.h>

struct progress {
    pthread_t shown_by;
    atomic_uint_fast64_t done;
    uint64_t total;
};

struct conversion {
    struct job job;
    struct trace_input *input;
    const struct trace_options *options;
    struct import_options import_options;
    struct progress *progress;
};

struct import_options trace_inputs_import_options(const struct trace_inputs *inputs, size_t at_once)
{
    return (struct import_options){inputs->options->time_unit_ns,
                                   at_once < job_cores() ? (unsigned)(job_cores() / at_once) : 1};
}

static uint64_t size_of(const struct import_run *run)
{
    uint64_t size = 0;
    for (size_t i = 0; i < run->files.count; i++)
        size += run->files.items[i].size;
    return size;
}

static bool copy_events(struct conversion *conversion, struct source *source, struct store_writer *writer)
{
    struct progress *progress = conversion->progress;
    uint64_t size = size_of(&conversion->input->run), counted = 0;
    struct batch *batch;
    enum step step;
    while ((step = source->next(source, &batch)) == STEP_ITEM) {
        if (!store_hand_over_batch(writer, batch))
            return false;
        bool is_measured = source->total && source->done <= source->total;
        uint64_t done = is_measured ? (uint64_t)((double)source->done / (double)source->total * (double)size) : counted;
        progress->done += done - counted;
        counted = done;
        if (conversion->options->progress && pthread_equal(progress->shown_by, pthread_self()))
            conversion->options->progress("Reading", progress->done, progress->total);
    }
    return step == STEP_END;
}

static bool convert(struct job *job)
{
    struct conversion *conversion = (struct conversion *)job;
    struct trace_input *input = conversion->input;
    struct selection selection = {.kinds = KINDS_ALL, .columns = COLS_ALL, .spares_defaults = true};
    if (!conversion->options->keep_args)
        selection.columns &= ~COL_BIT(COL_ARGS);
    struct catalog catalog;
    input->converted_fd = file_open_scratch();
    if (input->converted_fd < 0 || !catalog_init(&catalog))
        return false;
    struct buffer name = {0};
    buffer_printf(&name, "a scratch file in %s (set TMPDIR to a folder with room)", file_scratch_folder());
    struct store_writer *writer = store_writer_open(input->converted_fd, buffer_text(&name), STORE_SCRATCH);
    struct source *source =
        writer ? import_run_open(&input->run, &catalog, &selection, &conversion->import_options) : NULL;
    bool ok = source && copy_events(conversion, source, writer) && store_write_catalog(writer, &catalog) &&
              store_write_end(writer);
    if (source)
        source->close(source);
    store_writer_free(writer);
    buffer_free(&name);
    catalog_free(&catalog);
    return ok;
}

bool trace_inputs_convert(struct trace_inputs *inputs)
{
    struct progress progress = {.shown_by = pthread_self()};
    ARRAY(struct conversion) conversions = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < inputs->list.count; i++) {
        struct trace_input *input = &inputs->list.items[i];
        progress.total += input->run.importer ? size_of(&input->run) : 0;
        ok = !input->run.importer ||
             array_push(&conversions, (struct conversion){{.run = convert}, input, inputs->options, {0}, &progress});
    }
    // The first is this thread's, so that it has progress to show.
    for (size_t i = 0; ok && i < conversions.count; i++) {
        conversions.items[i].import_options = trace_inputs_import_options(inputs, conversions.count);
        if (i)
            job_start(&conversions.items[i].job);
    }
    for (size_t i = 0; i < conversions.count; i++) {
        struct job *job = &conversions.items[i].job;
        if (ok)
            ok = i ? job_wait(job) : convert(job);
        else
            job_cancel(job);
    }
    array_free(&conversions);
    return ok;
}
