#include "model/catalog.h"

#include <inttypes.h>

bool catalog_init(struct catalog *catalog)
{
    *catalog = (struct catalog){.start_ns = VALUE_NULL, .end_ns = VALUE_NULL};
    catalog_add_process(catalog, VALUE_NULL);
    catalog_add_device(catalog, VALUE_NULL);
    catalog_add_track(catalog, 0, 0, VALUE_NULL);
    if (catalog->processes.count && catalog->devices.count && catalog->tracks.count && array_cover(&catalog->stacks, 0))
        return true;
    catalog_free(catalog);
    return false;
}

void catalog_free(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->devices.count; i++)
        buffer_free(&catalog->devices.items[i].properties);
    array_free(&catalog->processes);
    array_free(&catalog->devices);
    array_free(&catalog->tracks);
    array_free(&catalog->stacks);
    map_free(&catalog->stack_ids);
    strings_free(&catalog->strings);
    health_free(&catalog->health);
    buffer_free(&catalog->properties);
    strings_free(&catalog->property_keys);
}

uint32_t catalog_add_process(struct catalog *catalog, int64_t pid)
{
    struct process process = {
        .uid = VALUE_NULL, .pid = pid, .rank = VALUE_NULL, .exit_code = VALUE_NULL, .signal = VALUE_NULL};
    return array_push(&catalog->processes, process) ? (uint32_t)catalog->processes.count - 1 : 0;
}

uint32_t catalog_add_device(struct catalog *catalog, int64_t number)
{
    struct device device = {.number = number, .rank = VALUE_NULL};
    return array_push(&catalog->devices, device) ? (uint32_t)catalog->devices.count - 1 : 0;
}

uint32_t catalog_add_track(struct catalog *catalog, uint32_t process, uint32_t device, int64_t number)
{
    struct track track = {.number = number, .process = process, .device = device};
    return array_push(&catalog->tracks, track) ? (uint32_t)catalog->tracks.count - 1 : 0;
}

uint32_t catalog_add_stack(struct catalog *catalog, struct stack_frame frame)
{
    frame.depth = catalog->stacks.items[frame.caller].depth + 1;
    if (frame.depth > STACK_DEPTH_MAX)
        return frame.caller;
    uint32_t rest = frame.line << 3 | (uint32_t)frame.owner << 1 | frame.is_python;
    int64_t *id = map_slot(&catalog->stack_ids, (int64_t)((uint64_t)frame.caller << 32 | frame.function),
                           (int64_t)((uint64_t)frame.file << 32 | rest));
    if (id && !*id && array_push(&catalog->stacks, frame))
        *id = (int64_t)catalog->stacks.count - 1;
    return id ? (uint32_t)*id : 0;
}

void device_append_title(struct buffer *text, const struct device *device)
{
    if (device->number == VALUE_NULL)
        buffer_append_text(text, "the device");
    else
        buffer_printf(text, "device %" PRId64, device->number);
    if (device->rank != VALUE_NULL)
        buffer_printf(text, " of rank %" PRId64, device->rank);
}

static bool run_has_property(struct catalog *catalog, struct bytes key)
{
    struct bytes rest = buffer_bytes(&catalog->properties), indexed;
    bytes_take(&rest, catalog->properties_indexed, &indexed);
    for (struct arg known; args_next(&rest, &known);)
        strings_intern(&catalog->property_keys, known.key);
    catalog->properties_indexed = catalog->properties.size;
    return strings_find(&catalog->property_keys, key) != 0;
}

bool catalog_add_property(struct catalog *catalog, uint32_t device, struct arg property)
{
    struct buffer *properties = device ? &catalog->devices.items[device].properties : &catalog->properties;
    struct arg known;
    bool is_known = device ? args_find_bytes(buffer_bytes(properties), property.key, &known)
                           : run_has_property(catalog, property.key);
    if (!is_known)
        buffer_append_arg(properties, property);
    return !properties->failed && !catalog->property_keys.failed;
}
