#include "store/dictionary.h"

#include "dialect/names.h"
#include "model/findings.h"
#include "model/origin.h"
#include "store/define.h"

#include <math.h>

// A few bytes of an origin could otherwise stand for megabytes of text.
#define ORIGIN_TEXT_MAX 16384

void dictionary_init(struct dictionary *dictionary, struct catalog *catalog, uint64_t file_size)
{
    // Ids are mostly dense. One far beyond what the file could define must not size an array.
    *dictionary = (struct dictionary){.catalog = catalog, .id_limit = (1U << 20) + file_size * 16};
}

static bool is_time(int64_t ns)
{
    return ns >= -TIME_LIMIT && ns <= TIME_LIMIT;
}

static void read_string(struct catalog *catalog, struct bytes fields, const char *key, uint32_t *id)
{
    struct arg arg;
    if (args_find(fields, key, &arg))
        *id = strings_intern(&catalog->strings, arg.text);
}

static void read_integer(struct bytes fields, const char *key, int64_t *number)
{
    *number = args_integer(fields, key, *number);
}

static bool add_properties(struct catalog *catalog, uint32_t device, struct bytes properties)
{
    for (struct arg property; args_next(&properties, &property);)
        if (!catalog_add_property(catalog, device, property))
            return false;
    return true;
}

static bool add_string(struct dictionary *dictionary, uint32_t id, struct bytes text)
{
    if (id >= dictionary->id_limit) {
        int64_t *string = map_slot(&dictionary->far_strings, id, 0);
        if (string)
            *string = strings_intern(&dictionary->catalog->strings, text);
        return string != NULL;
    }
    if (!array_cover(&dictionary->strings, id))
        return false;
    dictionary->strings.items[id] = strings_intern(&dictionary->catalog->strings, text);
    return true;
}

static bool add_process(struct dictionary *dictionary, uint32_t id, struct bytes fields)
{
    struct catalog *catalog = dictionary->catalog;
    if (!array_cover(&dictionary->processes, id))
        return false;
    uint32_t *known = &dictionary->processes.items[id];
    if (!*known)
        *known = catalog_add_process(catalog, VALUE_NULL);
    if (!*known)
        return false;
    struct process *process = &catalog->processes.items[*known];
    read_integer(fields, "uid", &process->uid);
    read_integer(fields, "pid", &process->pid);
    read_integer(fields, "rank", &process->rank);
    read_integer(fields, "exit_code", &process->exit_code);
    read_integer(fields, "signal", &process->signal);
    read_string(catalog, fields, "host", &process->host);
    read_string(catalog, fields, "name", &process->name);
    return true;
}

static uint32_t find_or_add_device(struct dictionary *dictionary, struct bytes fields)
{
    struct catalog *catalog = dictionary->catalog;
    uint32_t identity = strings_intern(&catalog->strings, args_text(fields, "identity"));
    int64_t *shared = map_slot(&dictionary->device_by_identity, identity, args_integer(fields, "rank", VALUE_NULL));
    if (!shared)
        return 0;
    if (!identity || !*shared)
        *shared = catalog_add_device(catalog, args_integer(fields, "number", VALUE_NULL));
    return (uint32_t)*shared;
}

static bool add_device(struct dictionary *dictionary, uint32_t id, struct bytes fields)
{
    if (!array_cover(&dictionary->devices, id))
        return false;
    uint32_t *known = &dictionary->devices.items[id].id;
    if (!*known)
        *known = find_or_add_device(dictionary, fields);
    if (!*known)
        return false;
    struct device *device = &dictionary->catalog->devices.items[*known];
    read_integer(fields, "rank", &device->rank);
    read_string(dictionary->catalog, fields, "name", &device->name);
    return add_properties(dictionary->catalog, *known, args_text(fields, "properties"));
}

static bool add_track(struct dictionary *dictionary, uint32_t id, struct bytes fields)
{
    if (!array_cover(&dictionary->tracks, id))
        return false;
    struct file_track *known = &dictionary->tracks.items[id];
    if (!known->id)
        known->id = catalog_add_track(dictionary->catalog, 0, 0, VALUE_NULL);
    if (!known->id)
        return false;
    struct track *track = &dictionary->catalog->tracks.items[known->id];
    known->process = (uint32_t)args_integer(fields, "process", known->process);
    known->device = (uint32_t)args_integer(fields, "device", known->device);
    read_integer(fields, "number", &track->number);
    read_string(dictionary->catalog, fields, "name", &track->name);
    return true;
}

static bool add_thread_name(struct dictionary *dictionary, struct bytes fields)
{
    int64_t *name =
        map_slot(&dictionary->thread_names, args_integer(fields, "process", 0), args_integer(fields, "number", 0));
    if (name)
        *name = strings_intern(&dictionary->catalog->strings, args_text(fields, "name"));
    return name != NULL;
}

static void add_problem(struct catalog *catalog, struct bytes fields)
{
    char kind[64] = "", text[PROBLEM_MESSAGE_MAX] = "";
    struct bytes given = args_text(fields, "kind"), message = args_text(fields, "message");
    bytes_copy((uint8_t *)kind, given.data, given.size < sizeof kind ? given.size : sizeof kind - 1);
    bytes_copy((uint8_t *)text, message.data, message.size < sizeof text ? message.size : sizeof text - 1);
    int64_t severity = args_integer(fields, "severity", SEVERITY_INCOMPLETE);
    if (severity != SEVERITY_NOTE && severity != SEVERITY_LOST)
        severity = SEVERITY_INCOMPLETE;
    health_restore(&catalog->health, kind, (enum severity)severity, args_integer(fields, "count", 1), text);
}

static bool add_recording(struct catalog *catalog, struct bytes fields)
{
    const char *const edges[] = {"start_ns", "end_ns"};
    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        int64_t ns = args_integer(fields, edges[i], VALUE_NULL);
        if (is_time(ns))
            catalog_cover(catalog, ns, ns);
    }
    read_string(catalog, fields, "tool", &catalog->tool);
    return add_properties(catalog, 0, args_text(fields, "properties"));
}

static bool add_clock_samples(struct dictionary *dictionary, uint32_t id, struct bytes samples)
{
    if (!array_cover(&dictionary->devices, id))
        return false;
    for (struct clock_sample sample; bytes_read(&samples, &sample, sizeof sample);)
        if (is_time(sample.device_ns) && is_time(sample.least_offset_ns) && is_time(sample.most_offset_ns) &&
            !array_push(&dictionary->devices.items[id].samples, sample))
            return false;
    return true;
}

static bool add_definition(struct dictionary *dictionary, const struct definition_header *header, struct bytes content)
{
    bool has_id = header->id && header->id < dictionary->id_limit;
    switch (header->tag) {
    case DEFINE_STRING:
        return !header->id || add_string(dictionary, header->id, content);
    case DEFINE_ORIGIN:
        if (header->id)
            define_bytes(&dictionary->origins, DEFINE_ORIGIN, header->id, content);
        return !dictionary->origins.failed;
    case DEFINE_PLACE:
        return file_stacks_add_place(&dictionary->stacks, dictionary->catalog, header->id, content);
    case DEFINE_STACK:
        return file_stacks_add_stack(&dictionary->stacks, header->id, content);
    case DEFINE_PROCESS:
        return !has_id || add_process(dictionary, header->id, content);
    case DEFINE_DEVICE:
        return !has_id || add_device(dictionary, header->id, content);
    case DEFINE_TRACK:
        return !has_id || add_track(dictionary, header->id, content);
    case DEFINE_CLOCK_SAMPLES:
        return !has_id || add_clock_samples(dictionary, header->id, content);
    case DEFINE_THREAD_NAME:
        return add_thread_name(dictionary, content);
    case DEFINE_PROBLEM:
        add_problem(dictionary->catalog, content);
        return true;
    case DEFINE_RECORDING:
        return add_recording(dictionary->catalog, content);
    default:
        return true;
    }
}

bool dictionary_add(struct dictionary *dictionary, struct bytes definitions)
{
    struct definition_header header;
    for (struct bytes content; definitions_next(&definitions, &header, &content);)
        if (!add_definition(dictionary, &header, content))
            return false;
    return !dictionary->catalog->strings.failed;
}

static void link_track(struct dictionary *dictionary, const struct file_track *known)
{
    struct track *track = &dictionary->catalog->tracks.items[known->id];
    if (known->process < dictionary->processes.count)
        track->process = dictionary->processes.items[known->process];
    if (known->device < dictionary->devices.count)
        track->device = dictionary->devices.items[known->device].id;
    const int64_t *name = known->device ? NULL : map_find(&dictionary->thread_names, known->process, track->number);
    if (name)
        track->name = (uint32_t)*name;
}

static bool fit_clock(struct catalog *catalog, struct file_device *device)
{
    if (!clock_fit_solve(&device->fit, device->samples.items, device->samples.count))
        return false;
    array_free(&device->samples);
    if (!device->id || !device->fit.lines.count)
        return true;
    struct buffer found = {0};
    buffer_append_arg(&found, arg_integer("clock_error_ns", device->fit.error_ns));
    double device_rate = 1 / (1 + ldexp((double)device->fit.lines.items[0].drift, -48));
    buffer_append_arg(&found, arg_integer("clock_drift_ppm", llround((device_rate - 1) * 1e6)));
    bool ok = add_properties(catalog, device->id, buffer_bytes(&found));
    buffer_free(&found);
    return ok;
}

HOT uint32_t string_of(const struct dictionary *dictionary, int64_t id)
{
    if ((uint64_t)id < dictionary->strings.count)
        return dictionary->strings.items[id];
    const int64_t *string = map_find(&dictionary->far_strings, id, 0);
    return string ? (uint32_t)*string : 0;
}

static bool resolve_origin(struct dictionary *dictionary, uint32_t id, struct bytes ranges, struct buffer *path)
{
    uint32_t operator_name = 0;
    path->size = 0;
    for (struct origin_range range; bytes_read(&ranges, &range, sizeof range);) {
        struct bytes name = catalog_bytes(dictionary->catalog, string_of(dictionary, range.name));
        struct bytes category = catalog_bytes(dictionary->catalog, string_of(dictionary, range.category));
        if ((roles_of_name(name) | roles_of_category(category)) & RANGE_OPERATOR)
            operator_name = string_of(dictionary, range.name);
        if (path->size + name.size <= ORIGIN_TEXT_MAX)
            origin_append(path, name);
    }
    int64_t *known = path->failed ? NULL : map_slot(&dictionary->operators, id, 0);
    if (!known)
        return false;
    *known = operator_name;
    return add_string(dictionary, id, buffer_bytes(path));
}

static bool resolve_origins(struct dictionary *dictionary)
{
    struct buffer path = {0};
    struct definition_header header;
    struct bytes rest = buffer_bytes(&dictionary->origins), ranges;
    bool ok = true;
    while (ok && definitions_next(&rest, &header, &ranges))
        ok = resolve_origin(dictionary, header.id, ranges, &path);
    buffer_free(&path);
    buffer_free(&dictionary->origins);
    return ok && !dictionary->catalog->strings.failed;
}

bool dictionary_finish(struct dictionary *dictionary)
{
    if (!resolve_origins(dictionary) || !file_stacks_finish(&dictionary->stacks, dictionary->catalog))
        return false;
    for (size_t i = 0; i < dictionary->tracks.count; i++)
        if (dictionary->tracks.items[i].id)
            link_track(dictionary, &dictionary->tracks.items[i]);
    for (size_t i = 0; i < dictionary->processes.count; i++)
        findings_from_process(dictionary->catalog, dictionary->processes.items[i]);
    for (size_t i = 0; i < dictionary->devices.count; i++)
        if (!fit_clock(dictionary->catalog, &dictionary->devices.items[i]))
            return false;
    return true;
}

static const struct clock_fit *fit_of_track(const struct dictionary *dictionary, int64_t track)
{
    if ((uint64_t)track >= dictionary->tracks.count)
        return NULL;
    uint32_t device = dictionary->tracks.items[track].device;
    if (device >= dictionary->devices.count || !dictionary->devices.items[device].fit.lines.count)
        return NULL;
    return &dictionary->devices.items[device].fit;
}

void dictionary_fit_clocks(const struct dictionary *dictionary, struct batch *batch)
{
    const enum column delays[] = {COL_QUEUED_DELAY, COL_SUBMITTED_DELAY};
    const int64_t *tracks = batch->column[COL_TRACK];
    const struct clock_fit *fit = NULL;
    for (size_t row = 0; row < batch->count; row++) {
        fit = row && tracks[row] == tracks[row - 1] ? fit : fit_of_track(dictionary, tracks[row]);
        if (!fit)
            continue;
        int64_t *start = &batch->column[COL_START][row], *duration = &batch->column[COL_DURATION][row];
        const struct clock_line *line = fit->lines.count == 1 ? fit->lines.items : clock_fit_line(fit, *start);
        // Mapping both ends, not scaling the length, keeps back-to-back work from overlapping by a rounding.
        int64_t end = clock_line_map(line, (int64_t)((uint64_t)*start + (uint64_t)*duration));
        *start = clock_line_map(line, *start);
        *duration = (int64_t)((uint64_t)end - (uint64_t)*start);
        for (size_t i = 0; i < COUNT_OF(delays); i++)
            if (batch_has(batch, delays[i]) && batch->column[delays[i]][row] != VALUE_NULL)
                batch->column[delays[i]][row] = clock_line_scale(line, batch->column[delays[i]][row]);
    }
}

struct span dictionary_fit_span(const struct dictionary *dictionary, struct span span)
{
    struct span fitted = span;
    for (size_t i = 0; i < dictionary->devices.count; i++) {
        const struct clock_fit *fit = &dictionary->devices.items[i].fit;
        if (!fit->lines.count)
            continue;
        for (const struct clock_line *line = clock_fit_line(fit, span.start_ns),
                                     *last = clock_fit_line(fit, span.end_ns);
             line <= last; line++)
            span_cover(&fitted, (struct span){clock_line_map(line, span.start_ns), clock_line_map(line, span.end_ns)});
    }
    return fitted;
}

static void translate_operators(const struct dictionary *dictionary, int64_t *ids, size_t rows)
{
    for (size_t row = 0; row < rows; row++) {
        const int64_t *known = ids[row] ? map_find(&dictionary->operators, ids[row], 0) : NULL;
        ids[row] = known ? *known : string_of(dictionary, ids[row]);
    }
}

void dictionary_translate(const struct dictionary *dictionary, struct batch *batch)
{
    const size_t rows = batch->count, track_count = dictionary->tracks.count;
    if (batch_has(batch, COL_STACK))
        file_stacks_translate(&dictionary->stacks, batch->column[COL_STACK], rows);
    if (batch_has(batch, COL_CAPTURED_OPERATOR))
        translate_operators(dictionary, batch->column[COL_CAPTURED_OPERATOR], rows);
    for (uint32_t columns = batch->present & COLS_STRINGS & ~COL_BIT(COL_CAPTURED_OPERATOR); columns;) {
        int64_t *ids = batch->column[columns_pop(&columns)];
        for (size_t row = 0; row < rows; row++) {
            uint32_t id = string_of(dictionary, ids[row]);
            ids[row] = id || !ids[row] ? id : dictionary->lost_name;
        }
    }
    for (uint32_t columns = batch->present & COLS_TRACKS; columns;) {
        int64_t *ids = batch->column[columns_pop(&columns)];
        for (size_t row = 0; row < rows; row++)
            ids[row] = (uint64_t)ids[row] < track_count ? dictionary->tracks.items[ids[row]].id : 0;
    }
}

void dictionary_free(struct dictionary *dictionary)
{
    for (size_t i = 0; i < dictionary->devices.count; i++) {
        array_free(&dictionary->devices.items[i].samples);
        array_free(&dictionary->devices.items[i].fit.lines);
    }
    array_free(&dictionary->strings);
    map_free(&dictionary->far_strings);
    map_free(&dictionary->operators);
    buffer_free(&dictionary->origins);
    file_stacks_free(&dictionary->stacks);
    array_free(&dictionary->processes);
    array_free(&dictionary->devices);
    array_free(&dictionary->tracks);
    map_free(&dictionary->device_by_identity);
    map_free(&dictionary->thread_names);
}
