#include "analysis/idle/idle.h"
#include "analysis/tables.h"

static const struct field fields[] = {
    {"rank", FIELD_INTEGER, SHOW_ALWAYS, "Rank"}, {"device", FIELD_INTEGER, SHOW_ALWAYS, "Device"},
    {"cause", FIELD_TEXT, SHOW_LAST, "Cause"},    {"total_ns", FIELD_DURATION, SHOW_ALWAYS, "Total"},
    {"gaps", FIELD_INTEGER, SHOW_ALWAYS, "Gaps"}, {"percent_of_span", FIELD_PERCENT, SHOW_FIRST, "Span%"},
};

static bool add_rows(struct row_adder *adder)
{
    const struct idle *idle = idle_of(adder->trace);
    for (size_t place = 0; idle && place < idle->devices.count; place++) {
        const struct device_time *time = &idle->breakdown->devices.items[place];
        const struct device_idle *device = &idle->devices.items[place];
        for (int cause = 0; cause < CAUSE_COUNT; cause++) {
            if (!device->total_ns[cause])
                continue;
            struct cell *cell = row_adder_add(adder, (struct sort_key){(int64_t)place, -device->total_ns[cause], 0});
            if (!cell)
                return false;
            *cell++ = cell_integer(time->rank);
            *cell++ = cell_integer(time->number);
            *cell++ = cell_text(bytes_of(cause_names[cause].key));
            *cell++ = cell_integer(device->total_ns[cause]);
            *cell++ = cell_integer(device->gaps[cause]);
            *cell++ = cell_percent((double)device->total_ns[cause], (double)device_span_ns(time));
        }
    }
    return idle != NULL;
}

const struct table_spec idle_table = {
    .name = "idle",
    .title = "Why the device idled",
    .summary = "Each device's idle time, by cause",
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .add_rows = add_rows,
};
