// A rocprofiler-sdk for one active tool. fake.h has its settings.
#include "fake.h"

#include "spool/ticks.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_CONTEXT 77
#define CONTEXTS_MAX 2
#define BUFFER 88
#define KINDS 32
#define NAMES_MAX 256
#define RECORDS_MAX 4096
#define RECORD_WORDS 32
#define DEPTH_MAX 8
#define ERROR 1
#define STREAMS_MAX 64
#define BUFFER_SIZE_MOST (256U << 10) // the real one takes 32 times as much

#define DECLARE(name, parameters) int rocprofiler_##name parameters;
ROCP_FUNCTIONS(DECLARE)

static enum {
    LOADED,
    CONFIGURING,
    RUNNING,
    FINALIZED
} state;
static struct rocp_tool tool;
static struct context {
    _Atomic bool is_started;
    rocp_any_function *callbacks[KINDS];
    bool omits[KINDS][NAMES_MAX];
    rocp_external_callback *requests[KINDS];
} contexts[CONTEXTS_MAX];
static size_t context_count;
static struct rocp_agent agents[16];
static size_t agent_count;
static const char *names[KINDS][NAMES_MAX];
static bool known_streams[STREAMS_MAX] = {true};
static _Atomic uint64_t last_correlation;

static struct {
    pthread_mutex_t lock;
    rocp_buffer_callback *receive;
    rocp_id context;
    bool kinds[KINDS];
    uint64_t words[RECORDS_MAX][RECORD_WORDS], ends[RECORDS_MAX];
    bool is_wanted[RECORDS_MAX]; // the context was on when its work was submitted
    size_t count, watermark;
    uint64_t dropped, to_drop;
    int64_t resize;
} buffer = {.lock = PTHREAD_MUTEX_INITIALIZER, .watermark = RECORDS_MAX / 2};

static _Thread_local struct open_call {
    struct rocp_callback call;
    unsigned listeners; // a bit for each context that was on at its entry
    uint64_t correlation, payload[24];
} calls[DEPTH_MAX];
static _Thread_local size_t depth;
static _Thread_local bool is_submitted_traced;

uint32_t fake_version(void)
{
    static uint32_t version;
    const char *chosen = version ? NULL : getenv("FAKE_ROCM_VERSION");
    if (!version)
        version = chosen ? (uint32_t)strtoul(chosen, NULL, 10) : ROCP_7_0;
    return version;
}

static uint64_t thread_id(void)
{
    static _Thread_local uint64_t id;
    return id ? id : (id = (uint64_t)syscall(SYS_gettid));
}

static uint32_t scratch_kind(void)
{
    return fake_version() < ROCP_7_0 ? 13 : 12;
}

static uint32_t allocation_kind(void)
{
    return fake_version() < ROCP_6_4 ? 0 : fake_version() < ROCP_7_0 ? 17 : 16;
}

// ---- What tools call

static struct context *context_of(rocp_id id)
{
    require(id - FIRST_CONTEXT < context_count, "a context that was made");
    return &contexts[id - FIRST_CONTEXT];
}

bool fake_is_started(rocp_id context)
{
    return context && context_of(context)->is_started;
}

static int status_for(const char *function)
{
    const char *refused = getenv("FAKE_ROCM_REFUSE");
    return refused && strcmp(refused, function) == 0 ? ERROR : 0;
}

int fake_configuring(const char *function, rocp_id context)
{
    require(state == CONFIGURING && context_of(context), "services are configured only in a tool's initialize");
    return status_for(function);
}

int rocprofiler_get_version(uint32_t *major, uint32_t *minor, uint32_t *patch)
{
    *major = fake_version() / 10000;
    *minor = fake_version() / 100 % 100;
    *patch = fake_version() % 100;
    return 0;
}

const char *rocprofiler_get_status_string(int status)
{
    return status == 38 ? "Request exceeds the capabilities of the hardware" : "General error";
}

int rocprofiler_get_timestamp(uint64_t *ns)
{
    *ns = clock_read_ns(CLOCK_BOOTTIME);
    return 0;
}

int rocprofiler_create_context(rocp_id *context)
{
    require(*context == 0 && context_count < CONTEXTS_MAX, "a new context's id starts as 0");
    *context = FIRST_CONTEXT + context_count++;
    return fake_configuring(__func__, *context);
}

int rocprofiler_start_context(rocp_id context)
{
    int status = status_for(__func__);
    context_of(context)->is_started = status == 0;
    return status;
}

// From 1.3, switching the tracing of kernels races with every launch, and crashes a forked child.
int rocprofiler_stop_context(rocp_id context)
{
    require(fake_version() < 10300 || context != buffer.context, "kernel tracing is never stopped");
    return status_for(__func__) || !atomic_exchange(&context_of(context)->is_started, false) ? ERROR : 0;
}

int rocprofiler_query_available_agents(uint32_t version, rocp_agents_callback *callback, size_t agent_size, void *data)
{
    const void *list[sizeof agents / sizeof *agents] = {0};
    require(version == ROCP_AGENT_INFO_VERSION_0 && agent_size <= sizeof *agents, "an agent's size is compatible");
    for (size_t i = 0; i < agent_count; i++)
        list[i] = &agents[i];
    return callback(version, list, agent_count, data);
}

// NOLINTBEGIN(readability-non-const-parameter): the signatures are the SDK's
int rocprofiler_configure_callback_tracing_service(rocp_id context, uint32_t kind, int32_t *operations, size_t count,
                                                   rocp_any_function *callback, void *data)
{
    struct context *owner = context_of(context);
    require(kind && kind <= (fake_version() < ROCP_7_0 ? 13U : 21U) && !owner->callbacks[kind],
            "a callback kind, once");
    require(!data, "the fake passes no data");
    memset(owner->omits[kind], count != 0, sizeof *owner->omits);
    for (size_t i = 0; i < count; i++)
        owner->omits[kind][operations[i] % NAMES_MAX] = false;
    int status = fake_configuring(__func__, context);
    owner->callbacks[kind] = status ? NULL : callback;
    return status;
}

int rocprofiler_query_callback_tracing_kind_operation_name(uint32_t kind, int32_t operation, const char **name,
                                                           uint64_t *length)
{
    (void)length;
    *name = kind < KINDS && operation < NAMES_MAX ? names[kind][operation] : NULL;
    return *name ? 0 : ERROR;
}

int rocprofiler_query_buffer_tracing_kind_name(uint32_t kind, const char **name, uint64_t *length)
{
    (void)length;
    if (kind > 14 && kind > allocation_kind())
        return ERROR;
    *name = kind == scratch_kind() ? "SCRATCH_MEMORY" : kind == allocation_kind() ? "MEMORY_ALLOCATION" : "OTHER";
    return 0;
}

int rocprofiler_create_buffer(rocp_id context, size_t size, size_t watermark, uint32_t policy,
                              rocp_buffer_callback *callback, void *data, rocp_id *id)
{
    require(!*id && !data && watermark <= size && policy == ROCP_BUFFER_POLICY_LOSSLESS, "a new, lossless buffer");
    require(size <= BUFFER_SIZE_MOST, "a small buffer");
    buffer.context = context;
    buffer.receive = callback;
    buffer.watermark = watermark / sizeof *buffer.words;
    *id = BUFFER;
    return fake_configuring(__func__, context);
}

int rocprofiler_configure_buffer_tracing_service(rocp_id context, uint32_t kind, int32_t *operations, size_t count,
                                                 rocp_id id)
{
    bool is_known = kind == ROCP_BUFFER_TRACING_MEMORY_COPY || kind == ROCP_BUFFER_TRACING_KERNEL_DISPATCH ||
                    kind == scratch_kind() || (kind && kind == allocation_kind());
    require(is_known && id == BUFFER && context == buffer.context && !buffer.kinds[kind] && !operations && !count,
            "a buffer kind, once");
    buffer.kinds[kind] = fake_configuring(__func__, context) == 0;
    return buffer.kinds[kind] ? 0 : ERROR;
}

int rocprofiler_configure_external_correlation_id_request_service(rocp_id context, uint32_t *kinds, size_t count,
                                                                  rocp_external_callback *callback, void *data)
{
    require(!data, "the fake passes no data");
    for (size_t i = 0; i < count; i++)
        context_of(context)->requests[kinds[i] % KINDS] = callback;
    return fake_configuring(__func__, context);
}
// NOLINTEND(readability-non-const-parameter)

// Work that has not ended has no record yet. An empty buffer gives no callback, even if records were dropped.
static void deliver_locked(void)
{
    static struct rocp_header headers[RECORDS_MAX], *list[RECORDS_MAX];
    uint64_t now = clock_read_ns(CLOCK_BOOTTIME);
    size_t ready = 0, kept = 0;
    for (size_t i = 0; i < buffer.count; i++) {
        if (buffer.ends[i] > now || !buffer.is_wanted[i] || !buffer.kinds[(uint32_t)buffer.words[i][1]])
            continue;
        headers[ready] =
            (struct rocp_header){ROCP_BUFFER_CATEGORY_TRACING, (uint32_t)buffer.words[i][1], buffer.words[i]};
        list[ready] = &headers[ready];
        ready++;
    }
    if (ready)
        buffer.receive(buffer.context, BUFFER, list, ready, NULL, buffer.dropped);
    for (size_t i = 0; i < buffer.count; i++) {
        if (buffer.ends[i] <= now)
            continue;
        memmove(buffer.words[kept], buffer.words[i], sizeof *buffer.words);
        buffer.is_wanted[kept] = buffer.is_wanted[i];
        buffer.ends[kept++] = buffer.ends[i];
    }
    buffer.count = kept;
}

int rocprofiler_flush_buffer(rocp_id id)
{
    require(id == BUFFER && state == RUNNING, "no flush after finalization");
    pthread_mutex_lock(&buffer.lock);
    deliver_locked();
    pthread_mutex_unlock(&buffer.lock);
    return 0;
}

// ---- Starting and ending

static void finalize(void)
{
    if (tool.finalize)
        tool.finalize(tool.tool_data);
    state = FINALIZED;
}

static void lock_buffer(void)
{
    pthread_mutex_lock(&buffer.lock);
}

static void unlock_buffer(void)
{
    pthread_mutex_unlock(&buffer.lock);
}

static void configure(void *function)
{
    static void *last;
    static uint32_t priority;
    uint64_t client[3] = {0};
    if (!function || function == last)
        return;
    last = function;
    const struct rocp_tool *result = ((struct rocp_tool * (*)(uint32_t, const char *, uint32_t, void *))
                                          function)(fake_version(), "fake", priority++, client);
    if (result)
        tool = *result;
}

// As the real one does, this passes over whatever follows a list's last colon.
static void configure_tools(void)
{
    static char list[8192];
    const char *tools = getenv("ROCP_TOOL_LIBRARIES");
    snprintf(list, sizeof list, "%s%s", tools ? tools : "", tools && strchr(tools, ':') ? "" : ":");
    for (char *item = list, *colon; (colon = strchr(item, ':')); item = colon + 1) {
        *colon = 0;
        void *library = *item ? dlopen(item, RTLD_LAZY | RTLD_LOCAL) : NULL;
        void *function = library ? dlsym(library, "rocprofiler_configure") : NULL;
        require(function || !*item, "a listed tool exports rocprofiler_configure");
        configure(function);
    }
    configure(dlsym(RTLD_DEFAULT, "rocprofiler_configure"));
}

void rocprofiler_set_api_table(void)
{
    if (state != LOADED)
        return;
    state = CONFIGURING;
    atexit(finalize);
    configure_tools();
    if (tool.initialize)
        tool.initialize(NULL, tool.tool_data);
    pthread_atfork(lock_buffer, unlock_buffer, unlock_buffer);
    state = RUNNING;
}

// ---- What the player calls

static void add_agent(const struct rocp_agent *agent)
{
    require(agent_count < sizeof agents / sizeof *agents, "few agents");
    agents[agent_count++] = *agent;
}

// The real one reads the machine's topology when it is loaded, with or without a run time.
__attribute__((constructor)) static void find_gpu(void)
{
    const char *name = getenv("FAKE_ROCM_GPU");
    if (name)
        add_agent(&(struct rocp_agent){.size = sizeof(struct rocp_agent),
                                       .id = FAKE_AGENT_ID(0),
                                       .type = ROCP_AGENT_TYPE_GPU,
                                       .name = "gfx942",
                                       .product_name = name});
}

// A recent one writes its own path into this variable. Some builds abort if they may not, and another is there.
__attribute__((constructor)) static void claim_process(void)
{
    char own[PATH_MAX], other[PATH_MAX];
    Dl_info file;
    if (fake_version() < ROCP_7_1 || !dladdr(&state, &file) || !realpath(file.dli_fname, own))
        return;
    const char *named = getenv("ROCPROFILER_REGISTER_LIBRARY");
    if (!named || getenv("ROCPROFILER_FORCE_ROCPROFILER_REGISTER_LIBRARY"))
        setenv("ROCPROFILER_REGISTER_LIBRARY", own, 1);
    else
        require(*named != '/' || (realpath(named, other) && strcmp(own, other) == 0), "no other SDK is named");
}

static int32_t operation_of(uint32_t kind, const char *name)
{
    int32_t operation = 0;
    while (names[kind][operation] && strcmp(names[kind][operation], name) != 0)
        require(++operation < NAMES_MAX - 1, "few names");
    if (!names[kind][operation] && state == LOADED)
        names[kind][operation] = strdup(name);
    return operation;
}

static unsigned listeners_of(const struct rocp_callback *call)
{
    unsigned listeners = 0;
    for (size_t i = 0; i < context_count; i++)
        if (contexts[i].is_started && contexts[i].callbacks[call->kind] &&
            !contexts[i].omits[call->kind][call->operation])
            listeners |= 1U << i;
    return listeners;
}

// Inline, or the benchmark would charge gpuline for a stall in copying the call.
static inline __attribute__((always_inline)) void notify(unsigned listeners, struct rocp_callback call,
                                                         struct rocp_correlation correlation)
{
    for (; listeners; listeners &= listeners - 1) {
        rocp_id context = FIRST_CONTEXT + (rocp_id)__builtin_ctz(listeners);
        rocp_any_function *callback = context_of(context)->callbacks[call.kind];
        uint64_t call_data = 0;
        if (fake_version() < ROCP_7_0)
            ((void (*)(struct rocp_callback_6, void *, void *))callback)(
                (struct rocp_callback_6){context, thread_id(), correlation, call}, &call_data, NULL);
        else
            ((void (*)(struct rocp_callback_7, void *, void *))callback)(
                (struct rocp_callback_7){context, thread_id(), correlation, 0, call}, &call_data, NULL);
    }
}

// The size of the arguments differs between versions.
static void enter(uint32_t kind, int32_t operation, uint64_t correlation, uint64_t argument)
{
    require(depth < DEPTH_MAX, "shallow calls");
    struct open_call *open = &calls[depth++];
    open->call = (struct rocp_callback){kind, operation, ROCP_CALLBACK_PHASE_ENTER, open->payload};
    open->listeners = listeners_of(&open->call);
    open->correlation = correlation ? correlation : open->listeners ? ++last_correlation : 0;
    open->payload[0] = fake_version() < ROCP_7_0 ? 128 : 160;
    open->payload[1] = argument;
    notify(open->listeners, open->call, (struct rocp_correlation){open->correlation, 0});
}

static void leave(uint64_t result)
{
    require(depth, "a call to leave");
    struct open_call *open = &calls[depth - 1];
    bool is_hip = open->call.kind == ROCP_CALLBACK_TRACING_HIP_RUNTIME_API ||
                  open->call.kind == ROCP_CALLBACK_TRACING_HIP_COMPILER_API;
    open->payload[(open->payload[0] - (is_hip ? ROCP_HIP_RESULT_SIZE : ROCP_RESULT_SIZE)) / 8] = result;
    open->call.phase = ROCP_CALLBACK_PHASE_EXIT;
    notify(open->listeners, open->call, (struct rocp_correlation){open->correlation, 0});
    depth--;
}

// While a tool listens, the real one looks each stream up among those that it has seen being made.
static void set_stream(uint32_t phase, uint64_t stream)
{
    struct rocp_stream payload = {sizeof payload, stream};
    struct rocp_callback call = {ROCP_CALLBACK_TRACING_HIP_STREAM, ROCP_HIP_STREAM_SET, phase, &payload};
    unsigned listeners = listeners_of(&call);
    if (!listeners)
        return;
    if (phase == FAKE_STREAM_IS_MADE) {
        known_streams[stream % STREAMS_MAX] = true;
        return;
    }
    require(stream == FAKE_STREAM_PER_THREAD ? fake_version() >= ROCP_7_1 : known_streams[stream % STREAMS_MAX],
            "std::out_of_range, for a stream that is not in the map");
    notify(listeners, call, (struct rocp_correlation){0, 0});
}

// The code is unloaded before any record of it is delivered.
static void load(struct rocp_symbol symbol)
{
    symbol.size = sizeof symbol;
    struct rocp_callback call = {ROCP_CALLBACK_TRACING_CODE_OBJECT, ROCP_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER,
                                 ROCP_CALLBACK_PHASE_ENTER, &symbol};
    for (; call.phase <= ROCP_CALLBACK_PHASE_EXIT; call.phase++)
        notify(listeners_of(&call), call, (struct rocp_correlation){0, 0});
}

static bool is_tracing_work(void)
{
    return fake_is_started(buffer.context);
}

// Each context has external ids of its own, and a record gets those of its buffer's.
static struct rocp_correlation correlate(struct fake_timing timing, uint32_t request)
{
    struct rocp_correlation id = {timing.correlation, 0};
    for (size_t i = depth; !id.internal && i--;)
        id.internal = calls[i].correlation;
    if (!id.internal)
        id.internal = ++last_correlation;
    is_submitted_traced = is_tracing_work();
    rocp_external_callback *ask = is_submitted_traced ? context_of(buffer.context)->requests[request] : NULL;
    if (ask)
        ask(thread_id(), buffer.context, request, 0, id.internal, &id.external, NULL);
    return id;
}

static struct rocp_span span_of(struct fake_timing timing)
{
    struct rocp_span span = {thread_id(), timing.start, timing.end};
    if (timing.start > 1)
        return span;
    span.start_timestamp = clock_read_ns(CLOCK_BOOTTIME);
    span.end_timestamp += span.start_timestamp;
    while (!timing.start && clock_read_ns(CLOCK_BOOTTIME) < span.end_timestamp)
        continue;
    return span;
}

// What lies beyond the record's size is poison. Unwanted records are buffered too, so that a benchmark can take off
// the fake's own cost.
static void put(const void *record, struct rocp_record head, uint64_t end)
{
    pthread_mutex_lock(&buffer.lock);
    if (buffer.to_drop) {
        buffer.to_drop--;
        buffer.dropped++;
    } else {
        require(buffer.count < RECORDS_MAX, "little work is running");
        uint64_t *words = buffer.words[buffer.count];
        memset(words, 0xa5, sizeof *buffer.words);
        memcpy(words, record, head.size + (uint64_t)(buffer.resize < 0 ? buffer.resize : 0));
        head.size += (uint64_t)buffer.resize;
        memcpy(words, &head, sizeof head);
        buffer.resize = 0;
        buffer.is_wanted[buffer.count] = is_submitted_traced;
        buffer.ends[buffer.count++] = end;
    }
    if (buffer.count >= buffer.watermark)
        deliver_locked();
    pthread_mutex_unlock(&buffer.lock);
}

// Both phases come before the packet is written, and after the external id was asked for.
static void announce(const struct rocp_kernel *kernel)
{
    struct rocp_dispatch payload = {.size = sizeof payload, .dispatch_info = kernel->dispatch_info};
    struct rocp_callback call = {ROCP_CALLBACK_TRACING_KERNEL_DISPATCH, ROCP_KERNEL_DISPATCH_ENQUEUE,
                                 ROCP_CALLBACK_PHASE_ENTER, &payload};
    unsigned listeners = is_submitted_traced ? listeners_of(&call) : 0;
    require(!listeners || listeners == 1U << (buffer.context - FIRST_CONTEXT),
            "the fake has external ids for one context");
    const struct rocp_correlation id = {kernel->correlation_id.internal, kernel->correlation_id.external};
    notify(listeners, (struct rocp_callback){call.kind, call.operation, ROCP_CALLBACK_PHASE_ENTER, &payload}, id);
    notify(listeners, (struct rocp_callback){call.kind, call.operation, ROCP_CALLBACK_PHASE_EXIT, &payload}, id);
}

static void kernel(struct fake_timing timing, struct rocp_dispatch_info info)
{
    info.size = sizeof info;
    struct rocp_kernel record = {.head = {sizeof record, ROCP_BUFFER_TRACING_KERNEL_DISPATCH, 2},
                                 .dispatch_info = info};
    record.correlation_id = correlate(timing, ROCP_EXTERNAL_CORRELATION_REQUEST_KERNEL_DISPATCH);
    announce(&record);
    record.span = span_of(timing);
    put(&record, record.head, record.span.end_timestamp);
    fake_count(&record);
}

static void copy(struct fake_timing timing, int32_t operation, rocp_id from, rocp_id to, uint64_t bytes)
{
    struct rocp_copy record = {{sizeof record, ROCP_BUFFER_TRACING_MEMORY_COPY, operation}, {0}, {0}, to, from, bytes};
    record.correlation_id = correlate(timing, ROCP_EXTERNAL_CORRELATION_REQUEST_MEMORY_COPY);
    record.span = span_of(timing);
    put(&record, record.head, record.span.end_timestamp);
}

static void allocate(struct fake_timing timing, int32_t operation, rocp_id agent, uint64_t address, uint64_t bytes)
{
    struct rocp_allocation allocation = {span_of(timing), agent, address, bytes};
    uint64_t words[RECORD_WORDS] = {0};
    words[ROCP_ALLOCATION_CORRELATION / 8] = correlate(timing, 0).internal;
    memcpy(&words[ROCP_ALLOCATION_AT(fake_version()) / 8], &allocation, sizeof allocation);
    put(words,
        (struct rocp_record){ROCP_ALLOCATION_AT(fake_version()) + sizeof allocation, allocation_kind(), operation},
        allocation.span.end_timestamp);
}

static void scratch(struct fake_timing timing, int32_t operation, rocp_id agent, uint64_t flags, uint64_t bytes)
{
    struct rocp_scratch given = {agent, 3, span_of(timing)};
    uint64_t words[RECORD_WORDS] = {0};
    memcpy(&words[ROCP_SCRATCH_AT(fake_version()) / 8], &given, sizeof given);
    words[ROCP_SCRATCH_CORRELATION_AT(fake_version()) / 8] = correlate(timing, 0).internal;
    words[ROCP_SCRATCH_FLAGS_AT(fake_version()) / 8] = flags;
    words[ROCP_SCRATCH_FLAGS_AT(fake_version()) / 8 + 1] = bytes;
    size_t size = ROCP_SCRATCH_FLAGS_AT(fake_version()) + (fake_version() > ROCP_7_0 ? 16 : 8);
    put(words, (struct rocp_record){size, scratch_kind(), operation}, given.span.end_timestamp);
}

static void drop(uint64_t count)
{
    buffer.to_drop = count;
}

static void resize(int64_t bytes)
{
    buffer.resize = bytes;
}

const struct fake_sdk fake_sdk = {add_agent, operation_of, enter,   leave, set_stream, load,           kernel,
                                  copy,      allocate,     scratch, drop,  resize,     is_tracing_work};
