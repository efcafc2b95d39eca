#include "launcher/telemetry/used_gpus.h"

#include "launcher/telemetry/poller.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define TRACED_DEVICES_MAX 1024
#define NVIDIA_VENDOR_ID 0x10de

// The program wrote the text, and it becomes part of a path.
static void copy_if_plain(char *to, size_t room, struct bytes text, const char *allowed)
{
    if (text.size >= room)
        return;
    bytes_copy((uint8_t *)to, text.data, text.size);
    if (strspn(to, allowed) != text.size || to[0] == '.')
        memset(to, 0, room);
}

static bool read_address(struct bytes properties, struct gpu_address *address)
{
    memset(address, 0, sizeof *address);
    copy_if_plain(address->pci, sizeof address->pci, args_text(properties, PROPERTY_PCI_ADDRESS), "0123456789abcdef:.");
    address->is_nvidia = bytes_start_with(args_text(properties, "vendor"), "NVIDIA") ||
                         args_integer(properties, "vendor_id", 0) == NVIDIA_VENDOR_ID;
    // Only NVML can look for one.
    if (address->is_nvidia)
        copy_if_plain(address->uuid, sizeof address->uuid, args_text(properties, PROPERTY_UUID),
                      "0123456789abcdef-GPUMI");
    return *address->pci || *address->uuid;
}

static bool find_or_add_gpu(struct used_gpus *used, const struct gpu_address *address, uint32_t *gpu)
{
    for (*gpu = 0; *gpu < used->gpus.count; ++*gpu)
        if (memcmp(&used->gpus.items[*gpu].address, address, sizeof *address) == 0)
            return true;
    return used->gpus.count < POLLED_GPUS_MAX && array_push(&used->gpus, (struct polled_gpu){.address = *address});
}

static void learn_device(struct used_gpus *used, uint32_t id, struct bytes fields)
{
    struct gpu_address address;
    if (!read_address(args_text(fields, "properties"), &address) ||
        !(used->recent || (used->recent = calloc(RECENT_DEVICES, sizeof *used->recent))))
        return;
    struct bytes name = args_text(fields, "identity");
    struct traced_device device = {
        .identity = XXH3_64bits_withSeed(name.data, name.size, (uint64_t)args_integer(fields, "rank", VALUE_NULL)),
        .id = id};
    uint32_t index = 0;
    while (index < used->devices.count && used->devices.items[index].identity != device.identity)
        index++;
    if (index < used->devices.count || (index < TRACED_DEVICES_MAX && find_or_add_gpu(used, &address, &device.gpu) &&
                                        array_push(&used->devices, device)))
        used->recent[id % RECENT_DEVICES] = (struct recent_device){id, index};
}

bool used_gpus_learn(struct used_gpus *used, const struct definition_header *header, struct bytes content)
{
    if (header->tag == DEFINE_DEVICE)
        learn_device(used, header->id, content);
    uint32_t id = header->tag == DEFINE_TRACK && used->recent ? (uint32_t)args_integer(content, "device", 0) : 0;
    if (!id || used->recent[id % RECENT_DEVICES].id != id)
        return false;
    struct traced_device *device = &used->devices.items[used->recent[id % RECENT_DEVICES].index];
    device->is_used = used->gpus.items[device->gpu].is_used = true;
    return true;
}

void used_gpus_free(struct used_gpus *used)
{
    array_free(&used->gpus);
    array_free(&used->devices);
    free(used->recent);
}
