// What the fake driver, run time and CUPTI share. The devices run nothing: work only takes time, on the host's clock.
#ifndef TESTS_CUDA_FAKE_H
#define TESTS_CUDA_FAKE_H

#include <cupti.h>
#include <stdbool.h>

#define FAKE_DEVICE_COUNT 2
#define FAKE_REGISTERS 40
#define FAKE_STATIC_SHARED 256
#define FAKE_UNTIL_RELEASED UINT64_C(1000000000000000000) // a duration, for the last work of a stream

struct fake_work {
    CUpti_ActivityKind kind;
    uint32_t device, stream, correlation, graph, peer_device;
    uint64_t node, duration_ns, start_ns;
    const char *name;
    unsigned grid[3], block[3], dynamic_shared;
    unsigned cluster[3], active_clusters, carveout_bytes, carveout_wish; // the wish is 1 more than its percentage
    uint64_t bytes, address;
    uint8_t direction, from, to;
    bool frees;
    bool has_times; // in its place in a buffer, for good
};

struct CUstream_st {
    uint32_t device, id;
    uint64_t free_ns;
    struct CUgraph_st *capture;
};

struct CUctx_st {
    uint32_t device, id;
    struct CUstream_st null_stream;
};

struct CUevent_st {
    uint64_t at_ns;
    struct CUgraph_st *capture; // that it was recorded in
};

// What CUPTI hooks into the driver.
struct fake_tool {
    void (*call)(CUpti_CallbackDomain domain, CUpti_CallbackId id, CUpti_CallbackData *data);
    void (*work)(const struct fake_work *work);
    void (*resource)(CUpti_CallbackId id, const CUpti_ResourceData *data);
};

struct fake_call {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
    CUpti_CallbackData data;
    uint64_t shared;
};

// What the tool has cost the program so far.
extern struct fake_tally {
    _Atomic uint64_t callbacks, records;
    _Atomic bool instruments_kernels;
} fake_tally;

// When the program set the flag that such work spins on, or 0.
extern _Atomic uint64_t fake_released_ns;

// The driver takes one copy of CUPTI at a time. NULL detaches it.
bool fake_attach(const struct fake_tool *tool);
bool fake_has_started(void);
void fake_announce(CUpti_CallbackId id, void *descriptor);
// The profiler sees each launch, and says how many times the kernel runs.
void fake_count_kernels(unsigned (*count)(const struct fake_work *kernel));
void fake_enter(struct fake_call *call, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *parameters);
int fake_leave(struct fake_call *call, int result);

// Ends the process, for what would crash or hang the real library.
_Noreturn void fake_refuse(const char *what);
// Whether FAKE_CUDA lists this fault.
bool fake_has_fault(const char *fault);
void fake_forbid_driver_calls(bool forbidden);

uint64_t fake_now_ns(void);
void fake_sleep_until(uint64_t ns);
CUresult fake_start(void);
CUresult fake_set_device(int device);
CUstream fake_stream(CUstream stream);
CUstream fake_new_stream(void);
CUresult fake_submit(CUstream stream, struct fake_work work);
CUresult fake_allocate(void **pointer, size_t bytes, CUpti_ActivityMemoryKind kind);
CUresult fake_free(void *pointer);
CUpti_ActivityMemoryKind fake_memory_kind(const void *pointer);
// Moves managed memory to a device, or to the host with CU_DEVICE_CPU, as a fault or a prefetch does.
CUresult fake_migrate(const void *pointer, size_t bytes, int device);
void fake_count_captures(int change);
bool fake_is_capturing(void);

// The body of an API function: `work` runs between the callbacks, and the rest are its parameters.
#define FAKE_CALL(domain, id, type, work, ...)                                                                         \
    struct fake_call call;                                                                                             \
    type parameters = {__VA_ARGS__};                                                                                   \
    fake_enter(&call, domain, id, &parameters);                                                                        \
    return fake_leave(&call, (int)(work))
#define DRIVER(name, work, ...)                                                                                        \
    FAKE_CALL(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name, name##_params, work, __VA_ARGS__)
// The run time starts the driver at its first call.
#define STARTED(work) (fake_start() ? (int)cudaErrorInitializationError : (int)(work))
#define RUNTIME(name, work, ...)                                                                                       \
    FAKE_CALL(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_##name, name##_params, STARTED(work), __VA_ARGS__)

#endif
