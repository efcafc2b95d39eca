#include "analysis/advice/rule.h"
#include "analysis/tables.h"
#include "timeline/work/work.h"

#define LEAST_COST_NS 100000
#define LEAST_SHARE_DIVISOR 100
#define NAME_SIZE_MAX 90

static const advice_rule rules[] = {
    advise_on_start_up, advise_on_first_use,  advise_on_stalls,        advise_on_waits,        advise_on_allocation,
    advise_on_copies,   advise_on_short_gaps, advise_on_communication, advise_on_grids,        advise_on_stream_waits,
    advise_on_unknown,  note_missing_work,    advise_on_batches,       note_profiler_overhead, note_low_occupancy,
    note_failed_calls,  advise_on_fusion,     advise_on_bandwidth,     advise_on_shapes,       note_throttling,
};

void claim_total_add(struct claim_total *total, const struct claim *claim)
{
    if (claim->ns > total->largest.ns)
        total->largest = *claim;
    total->sum.ns = saturating_add(total->sum.ns, claim->ns);
    total->sum.count += claim->count;
    total->sum.bytes = saturating_add(total->sum.bytes, claim->bytes);
    total->sum.copy_ns = saturating_add(total->sum.copy_ns, claim->copy_ns);
    total->sum.waited_ns = saturating_add(total->sum.waited_ns, claim->waited_ns);
    total->sum.unlaunched_ns = saturating_add(total->sum.unlaunched_ns, claim->unlaunched_ns);
    total->sum.profiler_ns = saturating_add(total->sum.profiler_ns, claim->profiler_ns);
    total->sum.longest_ns = most_of(total->sum.longest_ns, claim->longest_ns);
    total->sum.name = total->largest.name;
    total->sum.at_ns = total->largest.at_ns;
}

struct claim_total adviser_total(const struct adviser *adviser, enum claim_kind kind)
{
    struct claim_total total = {0};
    for (size_t i = 0; i < adviser->idle->claims.count; i++)
        if (adviser->idle->claims.items[i].kind == kind)
            claim_total_add(&total, &adviser->idle->claims.items[i]);
    return total;
}

bool adviser_cares(const struct adviser *adviser, int64_t summed_ns)
{
    return summed_ns / adviser->devices >= adviser->least_ns;
}

const struct device *adviser_device(const struct adviser *adviser, size_t place)
{
    return &trace_catalog(adviser->trace)->devices.items[adviser->idle->breakdown->devices.items[place].id];
}

enum program_kind adviser_program(const struct adviser *adviser)
{
    const struct breakdown *breakdown = adviser->idle->breakdown;
    size_t busiest = 0;
    for (size_t i = 0; i < breakdown->devices.count; i++) {
        if (breakdown->devices.items[i].render_ns)
            return PROGRAM_GRAPHICS;
        busiest = breakdown->devices.items[i].busy_ns > breakdown->devices.items[busiest].busy_ns ? i : busiest;
    }
    if (device_has_api(adviser_device(adviser, busiest), "vulkan"))
        return PROGRAM_VULKAN;
    return device_has_api(adviser_device(adviser, busiest), "opencl") ? PROGRAM_OPENCL : PROGRAM_OTHER;
}

struct figure adviser_duration(const struct adviser *adviser, int64_t summed_ns)
{
    return units_duration(summed_ns / adviser->devices);
}

int64_t adviser_count(const struct adviser *adviser, int64_t summed)
{
    return (summed + adviser->devices - 1) / adviser->devices;
}

struct buffer *adviser_add(struct adviser *adviser, const char *rule, enum advice_kind kind, const struct claim *claim)
{
    struct advice *advice = adviser->advice;
    struct advice_item item = {rule,        kind,         advice_has_cost(kind) ? claim->ns / adviser->devices : 0,
                               claim->name, claim->count, claim->at_ns,
                               0,           {0}};
    if (!array_push(&advice->items, item)) {
        adviser->failed = true;
        return &adviser->discarded;
    }
    struct buffer *message = &advice->items.items[advice->items.count - 1].message;
    if (advice_has_cost(kind))
        buffer_printf(message, "%s%s ", kind == ADVICE_ESTIMATE ? "About " : "", units_duration(item.cost_ns).text);
    return message;
}

struct buffer *adviser_add_estimate(struct adviser *adviser, const char *rule, uint32_t name, int64_t count,
                                    work_factor factor, void *context)
{
    int64_t gain_ns;
    adviser->failed |= !what_if_gain(adviser->trace, factor, context, &gain_ns);
    return adviser_add_gain(adviser, rule, name, count, gain_ns);
}

struct buffer *adviser_add_gain(struct adviser *adviser, const char *rule, uint32_t name, int64_t count,
                                int64_t gain_ns)
{
    if (adviser->failed || gain_ns < adviser->least_ns)
        return NULL;
    struct claim claim = {.name = name, .count = count, .at_ns = VALUE_NULL};
    claim.ns = least_of(gain_ns, INT64_MAX / adviser->devices) * adviser->devices;
    return adviser_add(adviser, rule, ADVICE_ESTIMATE, &claim);
}

void adviser_quote(const struct adviser *adviser, struct buffer *message, const char *words, uint32_t name)
{
    struct bytes text = catalog_bytes(trace_catalog(adviser->trace), name);
    struct buffer brief = {0};
    for (int depth = 1; text.size > NAME_SIZE_MAX && depth >= -1; depth--) {
        name_simplify(catalog_bytes(trace_catalog(adviser->trace), name), (struct name_style){false, false, depth},
                      &brief);
        text = buffer_bytes(&brief);
    }
    size_t size = text.size > NAME_SIZE_MAX ? NAME_SIZE_MAX : text.size;
    while (size && size < text.size && (text.data[size] & 0xc0) == 0x80)
        size--;
    buffer_printf(message, "%s\"", words);
    buffer_append(message, text.data, size);
    buffer_append_text(message, size < text.size ? "…\"" : "\"");
    buffer_free(&brief);
}

static void sort_by_cost(struct advice *advice)
{
    for (size_t i = 1; i < advice->items.count; i++) {
        struct advice_item item = advice->items.items[i];
        size_t at = i;
        for (; at && advice->items.items[at - 1].cost_ns < item.cost_ns; at--)
            advice->items.items[at] = advice->items.items[at - 1];
        advice->items.items[at] = item;
    }
}

static bool build(struct trace *trace, void *result)
{
    struct adviser adviser = {.trace = trace, .idle = idle_of(trace), .advice = result};
    if (!adviser.idle || !work_table_of(trace))
        return false;
    adviser.advice->may_lack_work = health_may_hide_work(&trace_catalog(trace)->health);
    adviser.advice->lacks_timeline = !catalog_has_timeline(trace_catalog(trace));
    if (!adviser.idle->devices.count)
        return true;
    const struct breakdown *breakdown = adviser.idle->breakdown;
    adviser.advice->has_work = true;
    adviser.devices = (int64_t)breakdown->devices.count;
    for (size_t i = 0; i < breakdown->devices.count; i++)
        adviser.span_ns +=
            (device_span_ns(&breakdown->devices.items[i]) + idle_lead_in_ns(&adviser.idle->devices.items[i])) /
            adviser.devices;
    adviser.least_ns = most_of(LEAST_COST_NS, adviser.span_ns / LEAST_SHARE_DIVISOR);
    for (size_t i = 0; !adviser.failed && i < COUNT_OF(rules); i++)
        rules[i](&adviser);
    for (size_t i = 0; i < adviser.advice->items.count; i++)
        adviser.failed |= adviser.advice->items.items[i].message.failed;
    sort_by_cost(adviser.advice);
    buffer_free(&adviser.discarded);
    return !adviser.failed;
}

static void release(void *result)
{
    struct advice *advice = result;
    for (size_t i = 0; i < advice->items.count; i++)
        buffer_free(&advice->items.items[i].message);
    array_free(&advice->items);
}

const struct advice *advice_of(struct trace *trace)
{
    static const struct derivation derivation = {sizeof(struct advice), build, release};
    return trace_derive(trace, &derivation);
}

static const struct field fields[] = {
    {"rule", FIELD_TEXT, SHOW_ALWAYS, "Rule"},       {"message", FIELD_TEXT, SHOW_LAST, "Advice"},
    {"cost_ns", FIELD_DURATION, SHOW_FIRST, "Cost"}, {"kind", FIELD_TEXT, SHOW_NEVER, NULL},
    {"name", FIELD_SYMBOL, SHOW_NEVER, NULL},        {"count", FIELD_INTEGER, SHOW_NEVER, NULL},
    {"start_ns", FIELD_TIME, SHOW_NEVER, NULL},      CODE_LINE_FIELDS(SHOW_NEVER, NULL),
};

static void fill(struct trace *trace, const void *rows, size_t index, struct cell *cell)
{
    static const char *const kinds[] = {[ADVICE_REPEATED] = "repeated",
                                        [ADVICE_ONE_OFF] = "one_off",
                                        [ADVICE_ESTIMATE] = "estimate",
                                        [ADVICE_NOTE] = "note",
                                        [ADVICE_CAVEAT] = "note"};
    const struct advice_item *item = &((const struct advice *)rows)->items.items[index];
    *cell++ = cell_text(bytes_of(item->rule));
    *cell++ = cell_text(buffer_bytes(&item->message));
    *cell++ = cell_integer(item->cost_ns);
    *cell++ = cell_text(bytes_of(kinds[item->kind]));
    *cell++ = cell_label(catalog_bytes(trace_catalog(trace), item->name));
    *cell++ = cell_integer(item->count);
    *cell++ = cell_integer(item->at_ns == VALUE_NULL ? VALUE_NULL : item->at_ns - trace_origin(trace));
    code_line_cells(trace, item->line, cell);
}

static struct table *open_table(struct trace *trace)
{
    const struct advice *advice = advice_of(trace);
    return advice ? table_over(trace, fields, COUNT_OF(fields), advice, advice->items.count, fill) : NULL;
}

const struct table_spec advice_table = {
    .name = "advice",
    .title = "Advice",
    .summary = "What to fix, by the time that it could save",
    .open_own = open_table,
};
