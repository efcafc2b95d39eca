#include "timeline/trace.h"

#include "timeline/frames.h"
#include "timeline/stored_part.h"
#include "timeline/trace_inputs.h"

enum question {
    ASK_MATCHES_PATTERN,
    ASK_KERNEL_ROLE,
    ASK_NAME_CLASS,
    ASK_NAME_ROLES,
    ASK_CATEGORY_ROLES,
    ASK_CALL_EFFECT,
    QUESTION_COUNT
};

struct derived {
    const struct derivation *derivation;
    void *result;
};

struct trace {
    struct trace_options options;
    struct catalog catalog;
    struct trace_inputs inputs;
    struct names names;
    struct span bounds;   // of the part, on the events' clock; open where the user set none
    uint64_t frame_count; // once they have been worked out
    ARRAY(const char *) communication_patterns;
    ARRAY(uint8_t) answers[QUESTION_COUNT]; // by name, plus one
    ARRAY(struct derived) derived;
    struct class_terms class_terms;
};

static int64_t bound_at(const struct trace *trace, int64_t offset_ns, int64_t otherwise)
{
    return offset_ns == VALUE_NULL ? otherwise : saturating_add(trace_origin(trace), offset_ns);
}

struct trace *trace_open(const char *const *paths, size_t path_count, const struct trace_options *options)
{
    struct trace *trace = allocate(1, sizeof *trace);
    if (!trace)
        return NULL;
    trace->options = *options;
    trace->bounds = SPAN_ALL;
    class_terms_init(&trace->class_terms);
    trace->names.strings = &trace->catalog.strings;
    trace->inputs = (struct trace_inputs){.catalog = &trace->catalog, .options = &trace->options};
    if (!catalog_init(&trace->catalog) || !trace_inputs_open(&trace->inputs, paths, path_count) ||
        (!trace->options.single_scan &&
         !(trace_inputs_rank(&trace->inputs, trace) && trace_inputs_align(&trace->inputs, trace)))) {
        trace_close(trace);
        return NULL;
    }
    trace->bounds.start_ns = bound_at(trace, options->start_ns, INT64_MIN);
    trace->bounds.end_ns = bound_at(trace, options->end_ns, INT64_MAX);
    bool may_mark_frames = options->frame_marker || !(trace->options.single_scan || trace_count(trace, ONLY(FRAME)));
    if (!stored_part_settle(&trace->catalog, trace->inputs.list.count, &trace->bounds) ||
        (may_mark_frames && !frames_count(trace, &trace->frame_count))) {
        trace_close(trace);
        return NULL;
    }
    return trace;
}

static void release_derived(struct derived derived)
{
    if (derived.derivation->release)
        derived.derivation->release(derived.result);
    free(derived.result);
}

void trace_forget_derived(struct trace *trace)
{
    while (trace->derived.count)
        release_derived(trace->derived.items[--trace->derived.count]);
}

void trace_close(struct trace *trace)
{
    if (!trace)
        return;
    trace_forget_derived(trace);
    array_free(&trace->derived);
    for (int question = 0; question < QUESTION_COUNT; question++)
        array_free(&trace->answers[question]);
    free((void *)trace->communication_patterns.items);
    names_free(&trace->names);
    trace_inputs_close(&trace->inputs);
    catalog_free(&trace->catalog);
    free(trace);
}

struct catalog *trace_catalog(struct trace *trace)
{
    return &trace->catalog;
}

struct names *trace_names(struct trace *trace)
{
    return &trace->names;
}

int64_t trace_origin(const struct trace *trace)
{
    return trace->catalog.start_ns == VALUE_NULL ? 0 : trace->catalog.start_ns;
}

struct input_clock trace_clock_of(const struct trace *trace, uint32_t device)
{
    return trace_inputs_owner(&trace->inputs, device)->clock;
}

void trace_narrow(struct trace *trace, struct span part)
{
    trace->bounds = part;
}

bool trace_is_mid_run(const struct trace *trace)
{
    return trace->options.is_mid_run;
}

struct span trace_bounds(const struct trace *trace)
{
    return trace->bounds;
}

struct span trace_part(const struct trace *trace)
{
    int64_t start_ns = most_of(least_of(trace->bounds.start_ns, trace->catalog.end_ns), trace_origin(trace));
    return (struct span){start_ns, most_of(least_of(trace->bounds.end_ns, trace->catalog.end_ns), start_ns)};
}

static unsigned filters_in_use(const struct trace *trace)
{
    bool has_part = trace->bounds.start_ns != INT64_MIN || trace->bounds.end_ns != INT64_MAX;
    return (has_part ? FILTER_PART : 0U) | (trace->options.kernel_pattern ? FILTER_KERNELS : 0U);
}

int64_t trace_time_unit_ns(const struct trace *trace)
{
    return trace->options.time_unit_ns;
}

const struct peaks *trace_given_peaks(const struct trace *trace)
{
    return &trace->options.peaks;
}

bool trace_is_streamed(const struct trace *trace)
{
    for (size_t i = 0; i < trace->inputs.list.count; i++)
        if (trace->inputs.list.items[i].streamed)
            return true;
    return false;
}

bool trace_is_filtered(const struct trace *trace)
{
    return filters_in_use(trace) != 0;
}

const char *trace_frame_marker(const struct trace *trace)
{
    return trace->options.frame_marker;
}

uint64_t trace_count(const struct trace *trace, uint32_t kinds)
{
    if (trace->frame_count && (kinds & ONLY(FRAME)))
        return trace->frame_count + store_count(&trace->inputs.contents, kinds & ~ONLY(FRAME));
    return store_count(&trace->inputs.contents, kinds);
}

static bool any_kind_has(const uint32_t *by_kind, uint32_t kinds, uint32_t bits)
{
    while (kinds && !(by_kind[__builtin_ctz(kinds)] & bits))
        kinds &= kinds - 1;
    return kinds != 0;
}

bool trace_has_flags(const struct trace *trace, uint32_t kinds, uint32_t flags)
{
    return any_kind_has(trace->inputs.contents.flags, kinds, flags);
}

bool trace_has_columns(const struct trace *trace, uint32_t kinds, uint32_t columns)
{
    return any_kind_has(trace->inputs.contents.columns, kinds, columns);
}

struct trace_inputs *trace_inputs_of(struct trace *trace)
{
    return &trace->inputs;
}

struct trace_files trace_files(const struct trace *trace)
{
    struct trace_files files = {trace->inputs.list.items[0].run.files.items[0].name, 0, 0};
    for (size_t i = 0; i < trace->inputs.list.count; i++) {
        const struct import_run *run = &trace->inputs.list.items[i].run;
        for (size_t file = 0; file < run->files.count; file++, files.count++)
            files.size += run->files.items[file].size;
    }
    return files;
}

void trace_progress(const struct trace *trace, const char *activity, uint64_t done, uint64_t total)
{
    if (trace->options.progress)
        trace->options.progress(activity, done, total);
}

void *trace_derive(struct trace *trace, const struct derivation *derivation)
{
    for (size_t i = 0; i < trace->derived.count; i++)
        if (trace->derived.items[i].derivation == derivation)
            return trace->derived.items[i].result;
    struct derived derived = {derivation, allocate(1, derivation->size)};
    if (!derived.result)
        return NULL;
    if ((!derivation->build || derivation->build(trace, derived.result)) && array_push(&trace->derived, derived))
        return derived.result;
    release_derived(derived);
    return NULL;
}

static enum work_class class_of_demangled(const struct trace *trace, struct bytes name)
{
    struct buffer own = {0}, qualified = {0}, templated = {0};
    name_simplify(name, (struct name_style){.template_depth = -1}, &own);
    name_simplify(name, (struct name_style){.namespaces = true, .template_depth = -1}, &qualified);
    name_simplify(name, (struct name_style){.namespaces = true, .template_depth = TEMPLATES_WHOLE}, &templated);
    enum work_class found =
        class_of_name(&trace->class_terms,
                      &(struct name_forms){buffer_bytes(&own), buffer_bytes(&qualified), buffer_bytes(&templated)});
    buffer_free(&own);
    buffer_free(&qualified);
    buffer_free(&templated);
    return found;
}

bool trace_name_matches(struct trace *trace, int64_t name, const char *pattern)
{
    return name_matches(names_bytes(&trace->names, name), pattern) ||
           bytes_are(catalog_bytes(&trace->catalog, name), pattern);
}

static unsigned work_out(struct trace *trace, enum question question, int64_t name)
{
    struct bytes text = catalog_bytes(&trace->catalog, name);
    switch (question) {
    case ASK_MATCHES_PATTERN:
        return trace_name_matches(trace, name, trace->options.kernel_pattern);
    case ASK_KERNEL_ROLE:
        text = names_bytes(&trace->names, name);
        for (size_t i = 0; i < trace->communication_patterns.count; i++)
            if (name_matches(text, trace->communication_patterns.items[i]))
                return KERNEL_COMMUNICATES;
        return kernel_role_of((const char *)text.data);
    case ASK_NAME_CLASS:
        text = names_bytes(&trace->names, name);
        return name_is_a_hash(text) ? CLASS_OTHER : class_of_demangled(trace, text);
    case ASK_NAME_ROLES:
        return roles_of_name(text);
    case ASK_CATEGORY_ROLES:
        return roles_of_category(text);
    default:
        return call_effect_of(text);
    }
}

// Where memory runs out, the answer is only not remembered.
HOT unsigned ask(struct trace *trace, enum question question, int64_t name)
{
    if (!array_cover(&trace->answers[question], name))
        return work_out(trace, question, name);
    uint8_t *answer = &trace->answers[question].items[name];
    if (!*answer)
        *answer = (uint8_t)(work_out(trace, question, name) + 1);
    return *answer - 1U;
}

bool trace_add_communication(struct trace *trace, const char *pattern)
{
    array_free(&trace->answers[ASK_KERNEL_ROLE]);
    return array_push(&trace->communication_patterns, pattern);
}

enum kernel_role trace_kernel_role(struct trace *trace, int64_t name)
{
    return (enum kernel_role)ask(trace, ASK_KERNEL_ROLE, name);
}

enum work_class trace_name_class(struct trace *trace, int64_t name)
{
    return (enum work_class)ask(trace, ASK_NAME_CLASS, name);
}

unsigned trace_range_roles(struct trace *trace, int64_t name, int64_t category)
{
    return ask(trace, ASK_NAME_ROLES, name) | ask(trace, ASK_CATEGORY_ROLES, category);
}

enum call_effect trace_call_effect(struct trace *trace, int64_t name)
{
    return (enum call_effect)ask(trace, ASK_CALL_EFFECT, name);
}

static bool overlaps(struct span bounds, int64_t start_ns, int64_t duration_ns)
{
    return start_ns < bounds.end_ns && (start_ns >= bounds.start_ns || start_ns + duration_ns > bounds.start_ns);
}

bool trace_keeps(struct trace *trace, unsigned filters, enum event_kind kind, int64_t name, int64_t start_ns,
                 int64_t duration_ns)
{
    filters &= filters_in_use(trace);
    return (!(filters & FILTER_PART) || overlaps(trace->bounds, start_ns, duration_ns)) &&
           (!(filters & FILTER_KERNELS) || kind != EVENT_KERNEL || ask(trace, ASK_MATCHES_PATTERN, name));
}
