#include "inject/cuda/kinds.h"

#include "inject/cuda/counters.h"

#include <pthread.h>

static const struct {
    CUpti_ActivityKind kind;
    const char *content; // NULL where nothing of the program's is lost without it
} other_kinds[] = {
    {CUPTI_ACTIVITY_KIND_MEMCPY, "copies"}, {CUPTI_ACTIVITY_KIND_MEMCPY2, "peer copies"},
    {CUPTI_ACTIVITY_KIND_MEMSET, "fills"},  {CUPTI_ACTIVITY_KIND_MEMORY2, "allocations"},
    {CUPTI_ACTIVITY_KIND_OVERHEAD, NULL},
};
#define OTHER_KIND_COUNT (sizeof other_kinds / sizeof *other_kinds)

static pthread_mutex_t migrations_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic CUptiResult migrations_result = CUPTI_ERROR_NOT_INITIALIZED;
static _Atomic bool migrations_expected;

// Concurrent tracing adds code to each kernel, and counters would count that code.
static CUpti_ActivityKind kernel_kind(void)
{
    return cuda_counters_are_read() ? CUPTI_ACTIVITY_KIND_KERNEL : CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
}

CUptiResult cuda_kinds_enable(void)
{
    CUptiResult result = cupti.cuptiActivityEnable(kernel_kind());
    for (size_t i = 0; i < OTHER_KIND_COUNT && result == CUPTI_SUCCESS; i++) {
        CUptiResult enabled = cupti.cuptiActivityEnable(other_kinds[i].kind);
        if (enabled != CUPTI_SUCCESS && other_kinds[i].content)
            recorder_problem(PROBLEM_CUDA_KIND_REFUSED, 1, "CUPTI refused to trace %s, with %s.",
                             other_kinds[i].content, cupti_result_name(enabled));
    }
    return result;
}

void cuda_kinds_disable(void)
{
    if (cupti.version != CUPTI_VERSION_UNSOUND)
        cupti.cuptiActivityDisable(kernel_kind());
    for (size_t i = 0; i < OTHER_KIND_COUNT; i++)
        cupti.cuptiActivityDisable(other_kinds[i].kind);
}

static CUptiResult ask_for_migrations(void)
{
    // The scope and the device have been ignored since CUDA 7, but must be valid.
    const CUpti_ActivityUnifiedMemoryCounterScope scope =
        CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_SINGLE_DEVICE;
    CUpti_ActivityUnifiedMemoryCounterConfig counters[] = {
        {scope, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD, .enable = 1},
        {scope, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH, .enable = 1},
        {scope, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD, .enable = 1},
    };
    __typeof__(cuptiActivityConfigureUnifiedMemoryCounter) *configure =
        (__typeof__(configure))cupti_function("cuptiActivityConfigureUnifiedMemoryCounter");
    CUptiResult result =
        configure ? configure(counters, sizeof counters / sizeof *counters) : CUPTI_ERROR_NOT_SUPPORTED;
    return result == CUPTI_SUCCESS ? cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) : result;
}

void cuda_migrations_enable(void)
{
    pthread_mutex_lock(&migrations_lock);
    if (migrations_result == CUPTI_ERROR_NOT_INITIALIZED)
        migrations_result = ask_for_migrations();
    pthread_mutex_unlock(&migrations_lock);
}

void cuda_migrations_disable(void)
{
    if (migrations_result == CUPTI_SUCCESS)
        cupti.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
}

void cuda_migrations_expect(void)
{
    if (atomic_exchange(&migrations_expected, true))
        return;
    cuda_migrations_enable();
    if (migrations_result != CUPTI_SUCCESS)
        recorder_problem(PROBLEM_CUDA_NO_MIGRATIONS, 1,
                         "The program uses managed memory, and CUPTI refused to trace its migrations, with %s. It "
                         "cannot under WSL, or where two visible GPUs lack peer access: try CUDA_VISIBLE_DEVICES=0.",
                         cupti_result_name(migrations_result));
}

bool cuda_migrations_are_expected(void)
{
    return migrations_expected && migrations_result == CUPTI_SUCCESS;
}
