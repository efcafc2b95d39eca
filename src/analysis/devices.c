// Sources name their devices' properties freely, so this table's fields come from the trace.
#include "analysis/tables.h"

#include <inttypes.h>

struct devices {
    struct strings keys; // a field's index plus one is its key's id
    ARRAY(struct field) fields;
    struct cell *cells; // row by row
};

static const struct field fixed_fields[] = {
    {"name", FIELD_TEXT, SHOW_LAST, "Name"},
    {"rank", FIELD_INTEGER, SHOW_ALWAYS, "Rank"},
    {"device", FIELD_INTEGER, SHOW_ALWAYS, "Device"},
};

static enum field_type type_of(const struct arg *property)
{
    if (property->type == ARG_INTEGER)
        return FIELD_INTEGER;
    return property->type == ARG_REAL ? FIELD_REAL : FIELD_TEXT;
}

// Where devices disagree on a property's type, the field takes one that holds both.
static bool add_field(struct devices *devices, struct bytes key, struct field field)
{
    uint32_t id = strings_intern(&devices->keys, key);
    if (!id)
        return !key.size || fail_out_of_memory();
    field.key = strings_text(&devices->keys, id);
    if (id > devices->fields.count)
        return array_push(&devices->fields, field);
    struct field *known = &devices->fields.items[id - 1];
    if (id > COUNT_OF(fixed_fields) && known->type != field.type)
        known->type = known->type == FIELD_TEXT || field.type == FIELD_TEXT ? FIELD_TEXT : FIELD_REAL;
    return true;
}

static bool find_fields(struct devices *devices, const struct catalog *catalog)
{
    for (size_t i = 0; i < COUNT_OF(fixed_fields); i++)
        if (!add_field(devices, bytes_of(fixed_fields[i].key), fixed_fields[i]))
            return false;
    for (size_t i = 1; i < catalog->devices.count; i++) {
        struct arg property;
        for (struct bytes rest = buffer_bytes(&catalog->devices.items[i].properties); args_next(&rest, &property);)
            if (!add_field(devices, property.key, (struct field){.type = type_of(&property), .rank = SHOW_BELOW}))
                return false;
    }
    return true;
}

static struct cell number_as_text(struct catalog *catalog, const struct arg *property)
{
    struct buffer text = {0};
    if (property->type == ARG_INTEGER)
        buffer_printf(&text, "%" PRId64, property->number);
    else
        buffer_printf(&text, "%.15g", value_to_real(property->number));
    uint32_t id = strings_intern(&catalog->strings, buffer_bytes(&text));
    buffer_free(&text);
    return cell_label(catalog_bytes(catalog, id));
}

static struct cell property_cell(struct catalog *catalog, const struct arg *property, enum field_type type)
{
    if (type_of(property) == FIELD_TEXT)
        return cell_text(property->text);
    if (type == FIELD_INTEGER || property->number == VALUE_NULL)
        return cell_integer(property->number);
    if (type == FIELD_TEXT)
        return number_as_text(catalog, property);
    return cell_real(property->type == ARG_REAL ? value_to_real(property->number) : (double)property->number);
}

static bool build(struct trace *trace, void *result)
{
    struct devices *devices = result;
    struct catalog *catalog = trace_catalog(trace);
    if (!find_fields(devices, catalog))
        return false;
    devices->cells = allocate(catalog->devices.count * devices->fields.count + 1, sizeof *devices->cells);
    if (!devices->cells)
        return false;
    for (size_t i = 1; i < catalog->devices.count; i++) {
        const struct device *device = &catalog->devices.items[i];
        struct cell *row = devices->cells + (i - 1) * devices->fields.count;
        row[0] = cell_label(catalog_bytes(catalog, device->name));
        row[1] = cell_integer(device->rank);
        row[2] = cell_integer(device->number);
        struct arg property;
        for (struct bytes rest = buffer_bytes(&device->properties); args_next(&rest, &property);) {
            uint32_t id = strings_find(&devices->keys, property.key);
            if (id > COUNT_OF(fixed_fields))
                row[id - 1] = property_cell(catalog, &property, devices->fields.items[id - 1].type);
        }
    }
    return true;
}

static void release(void *result)
{
    struct devices *devices = result;
    strings_free(&devices->keys);
    array_free(&devices->fields);
    free(devices->cells);
}

static void fill(struct trace *trace, const void *rows, size_t index, struct cell *cell)
{
    const struct devices *devices = rows;
    (void)trace;
    memcpy(cell, devices->cells + index * devices->fields.count, devices->fields.count * sizeof *cell);
}

static struct table *open_table(struct trace *trace)
{
    static const struct derivation derivation = {sizeof(struct devices), build, release};
    const struct devices *devices = trace_derive(trace, &derivation);
    if (!devices)
        return NULL;
    return table_over(trace, devices->fields.items, devices->fields.count, devices,
                      trace_catalog(trace)->devices.count - 1, fill);
}

const struct table_spec devices_table = {
    .name = "devices",
    .title = "Devices",
    .summary = "Each device, with the properties that the source gave",
    .open_own = open_table,
};
