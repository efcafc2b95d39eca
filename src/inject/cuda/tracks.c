#include "inject/cuda/tracks.h"

#include "dialect/device_address.h"
#include "inject/cuda/buffers.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define DEVICES_MAX 256
#define TRACK_SLOTS 8192
#define PROBES_MAX 16
// No context has this id.
#define OWNER_THREADS UINT32_MAX

static const struct {
    const char *key;
    CUdevice_attribute attribute;
} attributes[] = {
    {"compute_major", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
    {"compute_minor", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
    {"compute_units", CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
    {"clock_khz", CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
    {"warp_size", CU_DEVICE_ATTRIBUTE_WARP_SIZE},
    {"max_threads_per_block", CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
    {"max_threads_per_unit", CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR},
    {"max_blocks_per_unit", CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR},
    {"registers_per_block", CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK},
    {"registers_per_unit", CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR},
    {"shared_memory_per_block", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK},
    {"shared_memory_per_unit", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR},
    {"shared_memory_per_block_optin", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
};
#define ATTRIBUTE_COUNT (sizeof attributes / sizeof *attributes)

struct description {
    char name[256], uuid[UUID_TEXT_SIZE], pci_address[PCI_ADDRESS_SIZE];
    struct arg numbers[ATTRIBUTE_COUNT + 1];
    size_t number_count;
};

static struct description *_Atomic descriptions[DEVICES_MAX];

// Guards the rest. Only the recorder is called under it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    uint32_t id, any_track, migrations_track;
} devices[DEVICES_MAX];
// Bounded, since a program may make streams without end. One that is forgotten and used again is defined again.
static struct track_slot {
    uint64_t key;
    uint32_t track;
} slots[TRACK_SLOTS];

// ---- Devices

static void read_pci_address(CUdevice device, char text[PCI_ADDRESS_SIZE])
{
    int domain, bus, slot;
    if (!cuda_driver.cuDeviceGetAttribute(&domain, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, device) &&
        !cuda_driver.cuDeviceGetAttribute(&bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, device) &&
        !cuda_driver.cuDeviceGetAttribute(&slot, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, device))
        pci_address_write(text, (uint32_t)domain, (uint32_t)bus, (uint32_t)slot, 0);
}

static struct description *describe(int number)
{
    CUdevice device;
    struct description *description = cuda_driver.cuDeviceGet(&device, number) ? NULL : calloc(1, sizeof *description);
    if (!description)
        return NULL;
    cuda_driver.cuDeviceGetName(description->name, sizeof description->name - 1, device);
    CUuuid uuid;
    if (cuda_driver.cuDeviceGetUuid_v2 && cuda_driver.cuDeviceGetUuid_v2(&uuid, device) == CUDA_SUCCESS)
        uuid_write(description->uuid, strstr(description->name, " MIG ") ? "MIG-" : "GPU-",
                   (const uint8_t *)uuid.bytes);
    read_pci_address(device, description->pci_address);
    size_t bytes;
    if (cuda_driver.cuDeviceTotalMem_v2 && cuda_driver.cuDeviceTotalMem_v2(&bytes, device) == CUDA_SUCCESS)
        description->numbers[description->number_count++] = arg_integer("memory_bytes", (int64_t)bytes);
    for (size_t i = 0; i < ATTRIBUTE_COUNT; i++) {
        int value;
        if (cuda_driver.cuDeviceGetAttribute(&value, attributes[i].attribute, device) == CUDA_SUCCESS)
            description->numbers[description->number_count++] = arg_integer(attributes[i].key, value);
    }
    return description;
}

void cuda_devices_describe(void)
{
    static _Atomic bool described;
    static pthread_mutex_t describing = PTHREAD_MUTEX_INITIALIZER;
    if (atomic_load_explicit(&described, memory_order_relaxed))
        return;
    // Other threads wait, so that no work runs on a device that is not yet described.
    pthread_mutex_lock(&describing);
    uint64_t began = recorder_ticks();
    int count = 0;
    if (!atomic_load(&described) && cuda_driver.cuDeviceGetCount && cuda_driver.cuDeviceGet &&
        cuda_driver.cuDeviceGetName && cuda_driver.cuDeviceGetAttribute &&
        cuda_driver.cuDeviceGetCount(&count) == CUDA_SUCCESS) {
        for (int number = 0; number < count && number < DEVICES_MAX; number++)
            atomic_store(&descriptions[number], describe(number));
        cuda_record_overhead("Describing CUDA devices", began);
    }
    atomic_store(&described, true);
    pthread_mutex_unlock(&describing);
}

static uint32_t define_device(uint32_t number)
{
    static struct description unknown = {.name = "CUDA device"};
    const struct description *description = number < DEVICES_MAX ? atomic_load(&descriptions[number]) : NULL;
    description = description ? description : &unknown;
    char identity[64], version[32];
    // Without a UUID, nothing says that another process's device of this number is the same one.
    if (*description->uuid)
        snprintf(identity, sizeof identity, "cuda %s", description->uuid);
    else
        snprintf(identity, sizeof identity, "cuda %u in %u", number, recorder_process_id());
    snprintf(version, sizeof version, "%d.%d", cuda_driver.version / 1000, cuda_driver.version % 1000 / 10);

    struct arg properties[ATTRIBUTE_COUNT + 7] = {arg_text("api", "CUDA"), arg_text("vendor", "NVIDIA"),
                                                  arg_integer("cupti_version", cupti.version)};
    size_t count = 3;
    if (cuda_driver.version)
        properties[count++] = arg_text("driver_version", version);
    if (*description->uuid)
        properties[count++] = arg_text(PROPERTY_UUID, description->uuid);
    if (*description->pci_address)
        properties[count++] = arg_text(PROPERTY_PCI_ADDRESS, description->pci_address);
    for (size_t i = 0; i < description->number_count; i++)
        properties[count++] = description->numbers[i];
    return recorder_device(identity, number, description->name, properties, count);
}

static uint32_t device_id(uint32_t number)
{
    if (number >= DEVICES_MAX)
        return define_device(number);
    if (!devices[number].id)
        devices[number].id = define_device(number);
    return devices[number].id;
}

// ---- Tracks

// The key's slot, whose track is 0 if it has none yet.
static struct track_slot *slot_of(uint32_t owner, uint32_t number)
{
    uint64_t key = record_pair(number, owner), home = key * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    struct track_slot *oldest = &slots[home % TRACK_SLOTS];
    for (uint64_t probe = 0; probe < PROBES_MAX; probe++) {
        struct track_slot *slot = &slots[(home + probe) % TRACK_SLOTS];
        if (slot->key == key)
            return slot;
        oldest = slot->track < oldest->track ? slot : oldest;
    }
    *oldest = (struct track_slot){key, 0};
    return oldest;
}

uint32_t cuda_stream_track(uint32_t device, uint32_t context, uint32_t stream)
{
    pthread_mutex_lock(&lock);
    struct track_slot *slot = slot_of(context, stream);
    if (!slot->track)
        slot->track = recorder_stream(device_id(device), stream, NULL);
    uint32_t track = slot->track;
    if (device < DEVICES_MAX)
        devices[device].any_track = track;
    pthread_mutex_unlock(&lock);
    return track;
}

uint32_t cuda_device_track(uint32_t device)
{
    if (device >= DEVICES_MAX)
        return 0;
    pthread_mutex_lock(&lock);
    if (!devices[device].any_track)
        devices[device].any_track = recorder_stream(device_id(device), 0, "Memory");
    uint32_t track = devices[device].any_track;
    pthread_mutex_unlock(&lock);
    return track;
}

uint32_t cuda_migrations_track(uint32_t device)
{
    if (device >= DEVICES_MAX)
        return 0;
    pthread_mutex_lock(&lock);
    if (!devices[device].migrations_track)
        devices[device].migrations_track = recorder_stream(device_id(device), VALUE_NULL, "Unified memory");
    uint32_t track = devices[device].migrations_track;
    pthread_mutex_unlock(&lock);
    return track;
}

uint32_t cuda_thread_track(uint32_t thread_id)
{
    pthread_mutex_lock(&lock);
    struct track_slot *slot = slot_of(OWNER_THREADS, thread_id);
    if (!slot->track)
        slot->track = recorder_foreign_thread(thread_id);
    uint32_t track = slot->track;
    pthread_mutex_unlock(&lock);
    return track;
}
