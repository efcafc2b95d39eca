#include "analysis/counter_values.h"

#include "analysis/counter_rows.h"
#include "analysis/keyed_array.h"
#include "counters/formula.h"

#include <math.h>

#define ANY_PASS (-1)

struct parsed_formula {
    bool is_parsed, is_sound;
    struct formula formula;
};

// Where a name was last seen.
struct sighting {
    uint64_t visit;
    size_t value, event;
};

struct counter_values {
    struct catalog *catalog;
    struct dispatch_events dispatch;
    ARRAY(struct counter_value) values;
    ARRAY(struct sighting) sightings; // by name
    uint64_t visit;                   // rises with each dispatch
    int64_t ordinal;
    KEYED_ARRAY(struct parsed_formula) formulas; // by text
    int64_t pass;                                // that the formula being evaluated reads
};

static double value_of(const struct event *event)
{
    int64_t bits = event_get(event, COL_VALUE);
    return bits == VALUE_NULL ? NAN : value_to_real(bits);
}

// ---- Derived counters

static uint32_t name_of_input(const struct counter_values *walk, const struct formula *formula,
                              const struct formula_step *input)
{
    return strings_find(&walk->catalog->strings, strings_bytes(&formula->names, input->name));
}

static bool is_input(const struct event *event, uint32_t name, enum counter_use use, int64_t pass)
{
    struct input_detail detail = input_detail_unpack(event_get(event, COL_DETAIL));
    return event_get(event, COL_NAME) == name && detail.use == use && (pass == ANY_PASS || detail.pass == pass);
}

static int64_t find_pass(const struct counter_values *walk, uint32_t name, enum counter_use use, int64_t pass)
{
    for (size_t i = 0; i < walk->dispatch.list.count; i++)
        if (is_input(&walk->dispatch.list.items[i], name, use, pass))
            return input_detail_unpack(event_get(&walk->dispatch.list.items[i], COL_DETAIL)).pass;
    return ANY_PASS;
}

static bool pass_has_inputs(const struct counter_values *walk, const struct formula *formula, int64_t pass)
{
    for (size_t i = 0; i < formula->steps.count; i++) {
        const struct formula_step *step = &formula->steps.items[i];
        uint32_t name = step->operation == OPERATION_INPUT ? name_of_input(walk, formula, step) : 0;
        if (name && find_pass(walk, name, step->use, pass) == ANY_PASS &&
            find_pass(walk, name, step->use, ANY_PASS) != ANY_PASS)
            return false;
    }
    return true;
}

// The first pass that has them all, so that a ratio is of one execution; failing that, ANY_PASS.
static int64_t common_pass(const struct counter_values *walk, const struct formula *formula)
{
    int64_t tried = ANY_PASS;
    for (size_t i = 0; i < walk->dispatch.list.count; i++) {
        struct input_detail detail = input_detail_unpack(event_get(&walk->dispatch.list.items[i], COL_DETAIL));
        if (!detail.use || detail.pass == tried)
            continue;
        tried = detail.pass;
        if (pass_has_inputs(walk, formula, tried))
            return tried;
    }
    return ANY_PASS;
}

static bool read_property(const struct counter_values *walk, const char *name, struct instance_values *out)
{
    const struct track *track = &walk->catalog->tracks.items[event_get(&walk->dispatch.list.items[0], COL_TRACK)];
    struct arg property;
    if (!args_find(buffer_bytes(&walk->catalog->devices.items[track->device].properties), name, &property) ||
        property.type > ARG_REAL)
        return true;
    double value = property.type == ARG_REAL ? value_to_real(property.number) : (double)property.number;
    return array_push(&out->list, (struct instance_value){0, value});
}

static bool read_input(void *context, const struct formula *formula, const struct formula_step *input,
                       struct instance_values *out)
{
    const struct counter_values *walk = context;
    uint32_t name = name_of_input(walk, formula, input);
    int64_t pass = name ? find_pass(walk, name, input->use, walk->pass) : ANY_PASS;
    if (pass == ANY_PASS)
        return read_property(walk, strings_text(&formula->names, input->name), out);
    for (size_t i = 0; i < walk->dispatch.list.count; i++) {
        const struct event *event = &walk->dispatch.list.items[i];
        struct instance_value value = {input_detail_unpack(event_get(event, COL_DETAIL)).place, value_of(event)};
        if (is_input(event, name, input->use, pass) && !array_push(&out->list, value))
            return false;
    }
    return true;
}

static bool derive(struct counter_values *walk, int64_t text, double *value)
{
    struct parsed_formula *found = keyed_array_at(&walk->formulas, text, 0);
    if (found && !found->is_parsed) {
        found->is_parsed = true;
        found->is_sound = formula_parse(strings_text(&walk->catalog->strings, text), &found->formula);
    }
    if (!found || !found->is_sound)
        return found != NULL;
    walk->pass = common_pass(walk, &found->formula);
    return formula_evaluate(&found->formula, read_input, walk, value);
}

// ---- The walk

// Some tools give a row for each instance of a block, and those add up. A row from another execution never does.
static bool add_event(struct counter_values *walk, size_t index)
{
    const struct event *event = &walk->dispatch.list.items[index];
    struct counter_value value = {(uint32_t)event_get(event, COL_NAME), value_of(event)};
    int64_t formula = event_get(event, COL_CATEGORY);
    if (!array_cover(&walk->sightings, value.name) ||
        (formula && isnan(value.value) && !derive(walk, formula, &value.value)))
        return false;
    struct sighting *sighting = &walk->sightings.items[value.name];
    if (sighting->visit != walk->visit) {
        *sighting = (struct sighting){walk->visit, walk->values.count, index};
        return array_push(&walk->values, value);
    }
    const struct event *first = &walk->dispatch.list.items[sighting->event];
    double *known = &walk->values.items[sighting->value].value;
    if (isnan(*known)) {
        *known = value.value;
        sighting->event = index;
    } else if (!isnan(value.value) && event_get(first, COL_START) == event_get(event, COL_START) &&
               event_get(first, COL_TRACK) == event_get(event, COL_TRACK)) {
        *known += value.value;
    }
    return true;
}

static bool visit_dispatch(struct counter_values *walk, dispatch_visitor visit, void *context)
{
    walk->visit++;
    walk->values.count = 0;
    for (size_t i = 0; i < walk->dispatch.list.count; i++)
        if (!event_is_counter_input(&walk->dispatch.list.items[i]) && !add_event(walk, i))
            return false;
    if (!walk->values.count)
        return true;
    const struct event *about = &walk->dispatch.list.items[0];
    int64_t number = event_get(about, COL_ID);
    walk->ordinal++;
    return visit(context, &(struct dispatch_values){about, number == VALUE_NULL ? walk->ordinal : number,
                                                    walk->values.items, walk->values.count});
}

bool counter_values_visit(struct trace *trace, dispatch_visitor visit, void *context)
{
    struct counter_values walk = {.catalog = trace_catalog(trace)};
    struct counter_rows rows;
    enum step step = counter_rows_open(&rows, trace) ? counter_rows_next(&rows, &walk.dispatch) : STEP_FAILED;
    while (step == STEP_ITEM)
        step = visit_dispatch(&walk, visit, context) ? counter_rows_next(&rows, &walk.dispatch) : STEP_FAILED;
    counter_rows_close(&rows);
    for (size_t i = 0; i < walk.formulas.count; i++)
        formula_free(&walk.formulas.items[i].formula);
    keyed_array_free(&walk.formulas);
    array_free(&walk.sightings);
    array_free(&walk.values);
    array_free(&walk.dispatch.list);
    return step == STEP_END;
}
