#include "analysis/running_totals.h"

#include "base/utf8.h"
#include "dialect/device_address.h"
#include "timeline/work/work.h"

#define CUT_MARK "…"
#define FIT_DOUBT_NS 100000

static struct short_name short_name_of(struct bytes name)
{
    struct short_name result = {0};
    struct buffer room = {0};
    struct bytes text = utf8_repaired(name, &room);
    size_t size = text.size < sizeof result.text ? text.size : sizeof result.text - sizeof CUT_MARK;
    while (size < text.size && (text.data[size] & 0xc0) == 0x80)
        size--;
    bytes_copy(bytes_copy((uint8_t *)result.text, text.data, size), CUT_MARK, size < text.size ? strlen(CUT_MARK) : 0);
    buffer_free(&room);
    return result;
}

// ---- Devices

struct device_key device_key_of(const struct catalog *catalog, uint32_t device)
{
    const struct device *own = &catalog->devices.items[device];
    struct bytes properties = buffer_bytes(&own->properties), uuid = args_text(properties, PROPERTY_UUID);
    return (struct device_key){own->rank, own->number, short_name_of(catalog_bytes(catalog, own->name)),
                               short_name_of(uuid.size ? uuid : args_text(properties, PROPERTY_PCI_ADDRESS))};
}

static struct device_totals *totals_of_device(struct running_totals *totals, const struct device_key *key)
{
    for (size_t i = 0; i < totals->devices.count; i++)
        if (device_keys_equal(&totals->devices.items[i].key, key))
            return &totals->devices.items[i];
    return array_push(&totals->devices, (struct device_totals){.key = *key})
               ? &totals->devices.items[totals->devices.count - 1]
               : NULL;
}

static bool add_devices(struct running_totals *totals, struct trace *trace)
{
    const struct idle *idle = idle_of(trace);
    for (size_t i = 0; idle && i < idle->devices.count; i++) {
        const struct device_time *time = &idle->breakdown->devices.items[i];
        struct device_key key = device_key_of(trace_catalog(trace), time->id);
        struct device_totals *device = totals_of_device(totals, &key);
        if (!device)
            return false;
        device->busy_ns += time->busy_ns;
        for (int cause = 0; cause < CAUSE_COUNT; cause++)
            device->idle_ns[cause] += idle->devices.items[i].total_ns[cause];
    }
    return idle != NULL;
}

// ---- Kernels

struct kernel_tally {
    struct running_totals *totals;
    struct trace *trace;
    struct span part;
    struct map places; // by the trace's name: in the totals, plus one
};

static size_t place_of_kernel(struct running_totals *totals, const struct short_name *name)
{
    size_t place = 0;
    while (place < totals->kernels.count && strcmp(totals->kernels.items[place].name.text, name->text) != 0)
        place++;
    return place;
}

// A kernel counts whole, in the part that has this moment. A part often ends where a kernel does, and the next
// glimpse's clock fit may put that a little later.
static int64_t counted_at(const struct work *kernel)
{
    return kernel->span.end_ns - least_of(work_ns(kernel) / 2, FIT_DOUBT_NS);
}

static bool add_kernel(void *context, const struct work *work)
{
    struct kernel_tally *tally = context;
    struct running_totals *totals = tally->totals;
    if (work->kind != EVENT_KERNEL || counted_at(work) <= tally->part.start_ns || counted_at(work) > tally->part.end_ns)
        return true;
    int64_t *place = map_slot(&tally->places, work->name, 0);
    if (!place)
        return false;
    if (!*place) {
        struct short_name name = short_name_of(names_bytes(trace_names(tally->trace), work->name));
        *place = (int64_t)place_of_kernel(totals, &name) + 1;
        // There is room for as many new names as are kept, so that a late one can still rise.
        if ((size_t)*place > totals->kernels.count && *place <= (int64_t)2 * TOTALS_KERNELS_MAX &&
            !array_push(&totals->kernels, (struct kernel_totals){.name = name}))
            return false;
    }
    totals->all_kernels.calls++;
    totals->all_kernels.total_ns += work_ns(work);
    if ((size_t)*place <= totals->kernels.count) {
        totals->kernels.items[*place - 1].calls++;
        totals->kernels.items[*place - 1].total_ns += work_ns(work);
    }
    return true;
}

static int compare_kernels(const void *left, const void *right)
{
    const struct kernel_totals *a = left, *b = right;
    return a->total_ns != b->total_ns ? compare_int64(&b->total_ns, &a->total_ns) : strcmp(a->name.text, b->name.text);
}

static bool add_kernels(struct running_totals *totals, struct trace *trace)
{
    struct kernel_tally tally = {totals, trace, .part = trace_part(trace)};
    bool ok = work_visit(trace, 0, add_kernel, &tally);
    map_free(&tally.places);
    array_sort(&totals->kernels, compare_kernels);
    totals->kernels.count = least_of(totals->kernels.count, TOTALS_KERNELS_MAX);
    return ok;
}

// ---- Steps

static void add_step(struct running_totals *totals, const struct catalog *catalog, uint32_t kind, int64_t median_ns)
{
    struct step_figure step = {short_name_of(catalog_bytes(catalog, kind)), median_ns};
    size_t place = 0;
    while (place < totals->step_count && strcmp(totals->steps[place].kind.text, step.kind.text) != 0)
        place++;
    // A server's prefill steps may be rare, so each kind stays until newer ones need its room.
    place = least_of(place, STEP_KINDS_KEPT - 1);
    totals->step_count = most_of(totals->step_count, place + 1);
    memmove(totals->steps + 1, totals->steps, place * sizeof step);
    totals->steps[0] = step;
}

bool running_totals_add(struct running_totals *totals, const struct pulse *pulse)
{
    const struct catalog *catalog = trace_catalog(pulse->trace);
    for (size_t i = 0; pulse->steps && i < pulse->steps->kept_count; i++)
        add_step(totals, catalog, pulse->steps->kept[i].name, pulse->steps->kept[i].median_ns);
    if (pulse->period.count)
        add_step(totals, catalog, pulse->period.kind, pulse->period.median_ns);

    struct span part = trace_part(pulse->trace);
    if (span_length(part) && !pulse->begins_with_first_work)
        totals->unexamined_ns += most_of(0, part.start_ns - most_of(totals->until_ns, pulse->vitals.capture_start_ns));
    if (pulse->vitals.capture == CAPTURE_FOLLOWED)
        totals->until_ns = most_of(totals->until_ns, pulse->vitals.known.end_ns);
    if (!span_length(part))
        return true;
    totals->until_ns = most_of(totals->until_ns, part.end_ns);
    return add_devices(totals, pulse->trace) && add_kernels(totals, pulse->trace);
}

void running_totals_free(struct running_totals *totals)
{
    array_free(&totals->devices);
    array_free(&totals->kernels);
}
