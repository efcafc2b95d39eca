// A row for each collective and rank.
#include "timeline/collectives.h"
#include "analysis/tables.h"
#include "base/map.h"
#include "timeline/nccl_calls.h"

struct collective_row {
    struct span span;
    int64_t wait_ns, shortest_ns;
    int64_t transfer_ns; // the time that its rates are over; VALUE_NULL where unknown
    uint32_t name, device;
    struct traffic traffic;
};

struct collective_rows {
    struct trace *trace;
    int64_t world_size;
    struct sorter *rows; // by the first arrival, then collective, then rank
    int64_t count;       // of collectives
    struct row_adder *numbered;
    int64_t last_collective, index;
};

// Members that differ in size were in different transfers.
static bool find_shortest_transfers(const struct collective *collective, struct map *shortest)
{
    for (size_t i = 0; i < collective->count; i++) {
        const struct member *member = &collective->members[i];
        size_t known = shortest->count;
        int64_t *ns = map_slot(shortest, member->traffic.bytes, member->traffic.time);
        if (!ns)
            return false;
        if (shortest->count > known || member->span.end_ns - member->span.start_ns < *ns)
            *ns = member->span.end_ns - member->span.start_ns;
    }
    return true;
}

// VALUE_NULL unless every rank of the group is there.
static int64_t longest_of_all(const struct collective *collective)
{
    const struct member *members = collective->members;
    int64_t longest_ns = 0;
    for (size_t i = 0; i < collective->count; i++)
        longest_ns = most_of(longest_ns, members[i].span.end_ns - members[i].span.start_ns);
    return members[0].traffic.group_size == (int64_t)collective->count ? longest_ns : VALUE_NULL;
}

static int64_t transfer_ns_of(const struct member *member, const struct map *shortest, int64_t longest_ns)
{
    if (member->traffic.time == TRANSFER_SHORTEST)
        return *map_find(shortest, member->traffic.bytes, TRANSFER_SHORTEST);
    return member->traffic.time == TRANSFER_OWN ? member->span.end_ns - member->span.start_ns : longest_ns;
}

// One that every rank of the job is in has a group of that size, whether the trace says so or not.
static struct traffic traffic_of(const struct collective_rows *own, const struct collective *collective,
                                 const struct member *member)
{
    struct traffic traffic = member->traffic;
    struct catalog *catalog = trace_catalog(own->trace);
    if (traffic.group || traffic.coupling == COUPLING_PAIRS || (int64_t)collective->count != own->world_size)
        return traffic;
    traffic.group_size = own->world_size;
    nccl_describe(catalog, collective_operations_of(catalog_bytes(catalog, traffic.operation)), &traffic);
    return traffic;
}

static bool add_collective(void *context, const struct collective *collective)
{
    struct collective_rows *own = context;
    if (!collective_is_chosen(own->trace, collective))
        return true;
    struct map transfers = {0};
    bool ok = find_shortest_transfers(collective, &transfers);
    int64_t longest_ns = longest_of_all(collective);
    own->count++;
    for (size_t i = 0; ok && i < collective->count; i++) {
        const struct member *member = &collective->members[i];
        struct collective_row row = {member->span,
                                     collective_wait_ns(collective, member),
                                     collective->shortest_ns,
                                     transfer_ns_of(member, &transfers, longest_ns),
                                     member->name,
                                     member->device,
                                     traffic_of(own, collective, member)};
        if (collective->count == 1 && member->traffic.bytes != VALUE_NULL)
            own->numbered->note = "One rank's trace cannot tell transfer from waiting, so the rates are lower bounds.";
        struct sort_key key = {collective->first_arrival_ns, own->count, (int64_t)i};
        ok = sorter_add(own->rows, key, &row, sizeof row);
    }
    map_free(&transfers);
    return ok;
}

static bool number_row(void *context, const struct sort_record *record)
{
    struct collective_rows *own = context;
    own->index += sorter_count(own->numbered->rows) && record->key.second != own->last_collective;
    own->last_collective = record->key.second;
    return sorter_add(own->numbered->rows, (struct sort_key){.first = own->index}, record->payload, record->size);
}

static bool add_rows(struct row_adder *adder)
{
    struct trace *trace = adder->trace;
    struct collective_rows own = {
        .trace = trace,
        .world_size = args_integer(buffer_bytes(&trace_catalog(trace)->properties), PROPERTY_WORLD_SIZE, 0),
        .rows = sorter_open(),
        .numbered = adder};
    bool ok = own.rows && collectives_visit(trace, add_collective, &own) && sorter_visit(own.rows, number_row, &own);
    sorter_close(own.rows);
    return ok;
}

static const struct field fields[] = {
    {"index", FIELD_INTEGER, SHOW_FIRST, "No."},
    {"name", FIELD_SYMBOL, SHOW_LAST, "Collective"},
    {"rank", FIELD_INTEGER, SHOW_ALWAYS, "Rank"},
    {"arrival_ns", FIELD_TIME, SHOW_ALWAYS, "Arrival"},
    {"duration_ns", FIELD_DURATION, SHOW_IF_ROOM, "Length"},
    {"wait_ns", FIELD_DURATION, SHOW_ALWAYS, "Wait"},
    {"shortest_ns", FIELD_DURATION, SHOW_IF_ROOM, "Shortest"},
    {"operation", FIELD_TEXT, SHOW_ALWAYS, "Operation"},
    {"group", FIELD_TEXT, SHOW_IF_ROOM, "Group"},
    {"group_size", FIELD_INTEGER, SHOW_IF_ROOM, "Ranks"},
    {"bytes", FIELD_BYTES, SHOW_ALWAYS, "Bytes"},
    {"algorithm_bytes_per_second", FIELD_RATE, SHOW_IF_ROOM, "Rate"},
    {"bus_bytes_per_second", FIELD_RATE, SHOW_ALWAYS, "Bus rate"},
    {"device", FIELD_INTEGER, SHOW_IF_NONZERO, "Device"},
};

static void fill(struct trace *trace, const struct sort_record *record, struct cell *cell)
{
    const struct catalog *catalog = trace_catalog(trace);
    const struct collective_row *row = record->payload;
    *cell++ = cell_integer(record->key.first);
    *cell++ = cell_text(catalog_bytes(catalog, row->name));
    *cell++ = cell_integer(catalog->devices.items[row->device].rank);
    *cell++ = cell_integer(row->span.start_ns - trace_origin(trace));
    *cell++ = cell_integer(row->span.end_ns - row->span.start_ns);
    *cell++ = cell_integer(row->wait_ns);
    *cell++ = cell_integer(row->shortest_ns);
    *cell++ = cell_label(catalog_bytes(catalog, row->traffic.operation));
    *cell++ = cell_label(catalog_bytes(catalog, row->traffic.group));
    *cell++ = cell_integer(row->traffic.group_size);
    *cell++ = cell_integer(row->traffic.bytes);
    if (row->traffic.bytes != VALUE_NULL && row->transfer_ns > 0) {
        cell[0] = cell_real((double)row->traffic.bytes * 1e9 / (double)row->transfer_ns);
        cell[1] = cell_real(row->traffic.bus_bytes * 1e9 / (double)row->transfer_ns);
    }
    cell[2] = cell_integer(catalog->devices.items[row->device].number);
}

const struct table_spec collectives_table = {
    .name = "collectives",
    .title = "Collectives",
    .summary = "What each collective moved, when each rank arrived, and how long it waited",
    .only_on_request = true,
    .needs_args = true,
    .is_never_kept = true,
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .add_rows = add_rows,
    .fill_from = fill,
};
