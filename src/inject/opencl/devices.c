#include "inject/opencl/devices.h"

#include "dialect/device_address.h"
#include "inject/common/hash.h"
#include "inject/opencl/state.h"

#include <stdio.h>
#include <stdlib.h>

#define TEXT_MAX 256
#define DEVICES_MAX 256 // of one platform
#define PARTITION_DEPTH_MAX 16
#define PROPERTIES_MAX 14

// From CL/cl_ext.h, where older headers lack them.
enum {
    DEVICE_UUID = 0x106A,
    DEVICE_PCI_BUS_INFO = 0x410F,
    DEVICE_TOPOLOGY_AMD = 0x4037,
    TOPOLOGY_IS_PCI = 1,
};

struct description {
    char name[TEXT_MAX], vendor[TEXT_MAX], driver_version[TEXT_MAX], version[TEXT_MAX], platform[TEXT_MAX];
    char identity[3 * TEXT_MAX], pci_address[PCI_ADDRESS_SIZE], uuid[UUID_TEXT_SIZE];
    struct arg properties[PROPERTIES_MAX];
    size_t property_count;
};

static struct handle_map devices; // a whole device's handle is never reused

static cl_device_id whole_device(cl_device_id device)
{
    for (int depth = 0; depth < PARTITION_DEPTH_MAX; depth++) {
        cl_device_id parent = NULL;
        if (driver.clGetDeviceInfo(device, CL_DEVICE_PARENT_DEVICE, sizeof(cl_device_id), &parent, NULL) || !parent)
            break;
        device = parent;
    }
    return device;
}

static int64_t index_in_platform(cl_device_id device, cl_platform_id platform)
{
    cl_device_id all[DEVICES_MAX] = {0};
    if (platform && driver.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, DEVICES_MAX, all, NULL) == CL_SUCCESS)
        for (int64_t i = 0; i < DEVICES_MAX; i++)
            if (all[i] == device)
                return i;
    return 0;
}

// Reads an unsigned property of `size` bytes. VALUE_NULL where the driver does not give it.
static int64_t device_number(cl_device_id device, cl_device_info what, size_t size)
{
    int64_t number = 0; // little-endian, so a narrower value lands in the right place
    return driver.clGetDeviceInfo(device, what, size, &number, NULL) == CL_SUCCESS ? number : VALUE_NULL;
}

static const char *device_text(cl_device_id device, cl_device_info what, char text[TEXT_MAX])
{
    if (driver.clGetDeviceInfo(device, what, TEXT_MAX - 1, text, NULL) != CL_SUCCESS)
        text[0] = 0;
    return text;
}

static const char *type_name(int64_t type)
{
    if (type == VALUE_NULL)
        return "";
    if (type & CL_DEVICE_TYPE_GPU)
        return "gpu";
    if (type & CL_DEVICE_TYPE_CPU)
        return "cpu";
    return type & CL_DEVICE_TYPE_ACCELERATOR ? "accelerator" : "custom";
}

static void add_text(struct description *description, const char *key, const char *text)
{
    if (*text)
        description->properties[description->property_count++] = arg_text(key, text);
}

static void add_number(struct description *description, const char *key, int64_t number)
{
    if (number != VALUE_NULL)
        description->properties[description->property_count++] = arg_integer(key, number);
}

static void read_properties(cl_device_id device, struct description *to)
{
    int64_t megahertz = device_number(device, CL_DEVICE_MAX_CLOCK_FREQUENCY, sizeof(cl_uint));
    add_text(to, "api", "opencl");
    add_text(to, "vendor", device_text(device, CL_DEVICE_VENDOR, to->vendor));
    add_text(to, "type", type_name(device_number(device, CL_DEVICE_TYPE, sizeof(cl_device_type))));
    add_text(to, "driver_version", device_text(device, CL_DRIVER_VERSION, to->driver_version));
    add_text(to, "version", device_text(device, CL_DEVICE_VERSION, to->version));
    add_text(to, "platform", to->platform);
    add_number(to, "compute_units", device_number(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof(cl_uint)));
    add_number(to, "clock_khz", megahertz > 0 ? megahertz * 1000 : VALUE_NULL);
    add_number(to, "memory_bytes", device_number(device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof(cl_ulong)));
    add_number(to, "shared_memory_per_block", device_number(device, CL_DEVICE_LOCAL_MEM_SIZE, sizeof(cl_ulong)));
    add_number(to, "max_threads_per_block", device_number(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof(size_t)));
}

// ROCm's driver has only an extension of its own for the address, which leaves out the domain.
static void read_pci_address(cl_device_id device, char text[PCI_ADDRESS_SIZE])
{
    cl_uint parts[4] = {0};
    struct {
        cl_uint type;
        cl_uchar unused[17], bus, device, function;
    } amd = {0};
    if (driver.clGetDeviceInfo(device, DEVICE_PCI_BUS_INFO, sizeof parts, parts, NULL) == CL_SUCCESS)
        pci_address_write(text, parts[0], parts[1], parts[2], parts[3]);
    else if (driver.clGetDeviceInfo(device, DEVICE_TOPOLOGY_AMD, sizeof amd, &amd, NULL) == CL_SUCCESS &&
             amd.type == TOPOLOGY_IS_PCI)
        snprintf(text, PCI_ADDRESS_SIZE, "%02x:%02x.%x", amd.bus, amd.device, amd.function);
}

// Some drivers for the processor give these too.
static void read_gpu_address(cl_device_id device, struct description *to)
{
    uint8_t uuid[16] = {0};
    if (!(device_number(device, CL_DEVICE_TYPE, sizeof(cl_device_type)) & CL_DEVICE_TYPE_GPU))
        return;
    read_pci_address(device, to->pci_address);
    if (driver.clGetDeviceInfo(device, DEVICE_UUID, sizeof uuid, uuid, NULL) == CL_SUCCESS)
        uuid_write(to->uuid, "", uuid);
    add_text(to, PROPERTY_PCI_ADDRESS, to->pci_address);
    add_text(to, PROPERTY_UUID, to->uuid);
}

// A launcher may show each process other devices, so the index serves only where the hardware gives no address.
static void read_address(cl_device_id device, int64_t index, uint64_t address[2])
{
    static const cl_device_info sources[] = {DEVICE_UUID, DEVICE_PCI_BUS_INFO};
    for (size_t i = 0; i < 2; i++) {
        address[0] = address[1] = 0;
        if (driver.clGetDeviceInfo(device, sources[i], 2 * sizeof *address, address, NULL) == CL_SUCCESS &&
            (address[0] || address[1]))
            return;
    }
    address[0] = 0;
    address[1] = (uint64_t)index;
}

// Reads the device's and the platform's names too. Returns the device's index.
static int64_t read_identity(cl_device_id device, struct description *to)
{
    cl_platform_id platform = NULL;
    driver.clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL);
    if (platform)
        driver.clGetPlatformInfo(platform, CL_PLATFORM_NAME, TEXT_MAX - 1, to->platform, NULL);
    device_text(device, CL_DEVICE_NAME, to->name);
    int64_t index = index_in_platform(device, platform);
    uint64_t address[2];
    read_address(device, index, address);
    snprintf(to->identity, sizeof to->identity, "opencl/%s/%s/%llx-%llx", to->platform, to->name,
             (unsigned long long)address[0], (unsigned long long)address[1]);
    return index;
}

uint64_t device_hash(cl_device_id handle)
{
    KEEP_ERRNO;
    struct description description = {0};
    read_identity(whole_device(handle), &description);
    return hash_more(HASH_START, description.identity, strlen(description.identity));
}

static struct device define_device(cl_device_id device)
{
    struct description description = {0};
    int64_t index = read_identity(device, &description);
    read_properties(device, &description);
    read_gpu_address(device, &description);
    int64_t resolution = device_number(device, CL_DEVICE_PROFILING_TIMER_RESOLUTION, sizeof(size_t));
    add_number(&description, "timer_resolution_ns", resolution);
    uint32_t id = recorder_device(description.identity, index, *description.name ? description.name : "OpenCL device",
                                  description.properties, description.property_count);
    return (struct device){.id = id,
                           .has_timer = resolution != 0,
                           .times_only_buffer_ends = strcmp(description.platform, "Portable Computing Language") == 0};
}

struct device device_describe(cl_device_id handle)
{
    handle = whole_device(handle);
    state_lock();
    const struct device *known = handle_map_get(&devices, handle);
    state_unlock();
    if (known)
        return *known;

    struct device device = define_device(handle), *kept = malloc(sizeof *kept);
    if (!kept)
        return device;
    *kept = device;
    state_lock();
    known = handle_map_get(&devices, handle);
    bool added = !known && handle_map_put(&devices, handle, kept);
    state_unlock();
    if (!added)
        free(kept);
    return known ? *known : device;
}
