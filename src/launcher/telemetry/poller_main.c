// The poller's process. Its first thread only takes orders, so that it ends with the launcher whatever the others do.
#include "base/numbers.h"
#include "launcher/telemetry/poller.h"
#include "spool/futex.h"
#include "spool/ticks.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#define CHANNEL STDIN_FILENO
#define INHERITED_DESCRIPTORS_MAX 1024
#define POLL_PERIOD_NS (100 * NS_PER_MS)
// Each read starts a driver's wait before sleep afresh. So a GPU that has been idle this long is left alone for that
// wait and a margin, or until the launcher sees new work.
#define IDLE_PATIENCE_NS (2000 * NS_PER_MS)
#define SLEEP_MARGIN_NS (2000 * NS_PER_MS)
// A driver refuses for a moment during a reset, or as the GPU wakes.
#define FAILURES_WORTH_TELLING 10

struct gpu_watch {
    uint32_t gpu;
    bool ticks_are_cpu_counter;
    _Atomic bool is_wanted;
    _Atomic uint32_t orders; // so far; a futex

    // The rest is its thread's.
    struct sensors sensors;
    const struct sensor_driver *driver;
    bool is_open;
    int failures; // in a row
    int64_t busy_at_ns, alone_until_ns;
};

static int64_t now_ns(void)
{
    return (int64_t)clock_read_ns(CLOCK_MONOTONIC);
}

// ROCm gives each partition of a GPU a function number of its own, which the kernel's bus does not have.
static bool find_whole_amd_gpu(struct sensors *sensors)
{
    char address[PCI_ADDRESS_SIZE];
    snprintf(address, sizeof address, "%.*s.0", (int)strcspn(sensors->address.pci, "."), sensors->address.pci);
    sysfs_find_device(&sensors->device, address);
    return sysfs_driver_is(&sensors->device, amdgpu_sensors.name);
}

static const struct sensor_driver *find_driver(struct sensors *sensors)
{
    static const struct sensor_driver *const drivers[] = {&nvidia_sensors, &amdgpu_sensors, &xe_sensors, &i915_sensors};
    sysfs_find_device(&sensors->device, sensors->address.pci);
    // WSL and some sandboxes have NVML, and no folder for the GPU.
    if (sensors->address.is_nvidia)
        return &nvidia_sensors;
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (sysfs_driver_is(&sensors->device, drivers[i]->name))
            return drivers[i];
    return find_whole_amd_gpu(sensors) ? &amdgpu_sensors : NULL;
}

// False if there is no value at all, and `trouble` then says why if something failed.
static bool read_values(struct gpu_watch *watch, struct sensor_values *values)
{
    struct sensors *sensors = &watch->sensors;
    for (int series = 0; series < SERIES_COUNT; series++)
        values->series[series] = NAN;
    for (int reason = 0; reason < THROTTLE_REASON_COUNT; reason++)
        values->throttled_time[reason] = NAN;
    values->all_time = NAN;
    sensors->is_idle = false;
    sensors->device.refusal = sensors->hwmon.refusal = sensors->engine.refusal = 0;
    sensors->trouble[0] = 0;
    watch->driver->read(sensors, values);
    int refusal = (int)most_of(sensors->device.refusal, most_of(sensors->hwmon.refusal, sensors->engine.refusal));
    if (refusal)
        snprintf(sensors->trouble, sizeof sensors->trouble,
                 "its files in sysfs could not be read: %s. Let this user read them, and see dmesg.",
                 strerror(refusal));
    for (int series = 0; series < SERIES_COUNT; series++)
        if (!isnan(values->series[series]))
            return true;
    return false;
}

static void let_sleep_if_idle(struct gpu_watch *watch)
{
    if (!watch->sensors.is_idle)
        watch->busy_at_ns = now_ns();
    if (now_ns() - watch->busy_at_ns < IDLE_PATIENCE_NS)
        return;
    int64_t delay_ns = sysfs_sleep_delay_ns(&watch->sensors.device);
    watch->alone_until_ns = delay_ns ? now_ns() + delay_ns + SLEEP_MARGIN_NS : 0;
}

static void start_afresh(struct gpu_watch *watch)
{
    watch->busy_at_ns = now_ns();
    watch->alone_until_ns = 0;
}

static enum poll_outcome poll_once(struct gpu_watch *watch, struct poll_report *report)
{
    if (!watch->driver)
        return POLL_ENDED;
    if (sysfs_is_asleep(&watch->sensors.device)) {
        start_afresh(watch);
        return POLL_SKIPPED;
    }
    if (now_ns() < watch->alone_until_ns)
        return POLL_SKIPPED;
    if (!watch->is_open && !(watch->is_open = watch->driver->open(&watch->sensors)))
        return POLL_ENDED;
    int64_t began_ns = now_ns();
    bool has_values = read_values(watch, &report->values);
    report->ticks = watch->ticks_are_cpu_counter ? cpu_counter_read() : clock_read_ns(CLOCK_MONOTONIC_RAW);
    // Values from before a long wait are not of the time after it.
    if (now_ns() - began_ns >= READING_REACH_NS) {
        snprintf(watch->sensors.trouble, sizeof watch->sensors.trouble,
                 "its driver took seconds over one reading. See whether the vendor's own tool is slow too.");
        return POLL_FAILING;
    }
    let_sleep_if_idle(watch);
    watch->failures = has_values || !*watch->sensors.trouble ? 0 : watch->failures + 1;
    if (has_values)
        return POLL_READ;
    return watch->failures == FAILURES_WORTH_TELLING ? POLL_FAILING : POLL_SKIPPED;
}

static void *watch_gpu(void *argument)
{
    struct gpu_watch *watch = argument;
    watch->driver = find_driver(&watch->sensors);
    struct poll_report report = {.gpu = watch->gpu};
    uint32_t orders_seen = 0;
    for (int64_t due_ns = 0; report.outcome != POLL_ENDED;) {
        uint32_t orders = atomic_load(&watch->orders);
        bool is_wanted = atomic_load(&watch->is_wanted);
        if (orders != orders_seen)
            start_afresh(watch);
        orders_seen = orders;
        if (!is_wanted || now_ns() < due_ns) {
            futex_wait(&watch->orders, orders, is_wanted ? most_of(0, due_ns - now_ns()) : 3600000 * NS_PER_MS);
            continue;
        }
        int64_t began_ns = now_ns();
        report.outcome = poll_once(watch, &report);
        memcpy(report.trouble, watch->sensors.trouble, sizeof report.trouble);
        send(CHANNEL, &report, sizeof report, MSG_NOSIGNAL);
        // A slow driver gets some peace, since the program's own calls may be waiting for the same lock.
        due_ns = most_of(began_ns + POLL_PERIOD_NS, now_ns() + POLL_PERIOD_NS / 2);
    }
    return NULL;
}

static struct gpu_watch *start_watch(const struct poll_order *order)
{
    struct gpu_watch *watch = calloc(1, sizeof *watch);
    pthread_t thread;
    if (watch) {
        watch->gpu = order->gpu;
        watch->ticks_are_cpu_counter = order->ticks_are_cpu_counter;
        watch->sensors.address = order->address;
    }
    int error = watch ? pthread_create(&thread, NULL, watch_gpu, watch) : ENOMEM;
    if (!error)
        return pthread_detach(thread), watch;
    struct poll_report report = {.gpu = order->gpu, .outcome = POLL_ENDED};
    snprintf(report.trouble, sizeof report.trouble,
             "its thread could not start: %s. Raise the limits that ulimit shows.", strerror(error));
    send(CHANNEL, &report, sizeof report, MSG_NOSIGNAL);
    free(watch);
    return NULL;
}

// If we get stuck, nobody must be left waiting for the end of a pipe.
static void drop_descriptors(void)
{
    int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, STDOUT_FILENO);
    dup2(nothing, STDERR_FILENO);
    for (int fd = STDERR_FILENO + 1; fd < INHERITED_DESCRIPTORS_MAX; fd++)
        close(fd);
}

_Noreturn void poller_main(void)
{
    static struct gpu_watch *watches[POLLED_GPUS_MAX];
    prctl(PR_SET_NAME, POLLER_NAME);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    drop_descriptors();
    for (struct poll_order order;
         recv(CHANNEL, &order, sizeof order, 0) == sizeof order && order.gpu < POLLED_GPUS_MAX;) {
        struct gpu_watch *watch = watches[order.gpu] = watches[order.gpu] ? watches[order.gpu] : start_watch(&order);
        if (!watch)
            continue;
        atomic_store(&watch->is_wanted, order.is_wanted);
        atomic_fetch_add(&watch->orders, 1);
        futex_wake(&watch->orders);
    }
    // A driver's exit handlers are one more place to hang.
    _exit(0);
}
