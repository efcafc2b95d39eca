// The SDK writes a record when the work has ended, and hands the buffer over on a thread of its own. A flush is a round
// trip to that thread, so only the helper thread and the exit ever ask for one.
#include "inject/rocm/buffer.h"

#include "inject/common/keep_errno.h"
#include "inject/core/exits.h"
#include "inject/rocm/calls.h"
#include "inject/rocm/in_flight.h"
#include "inject/rocm/records.h"

// The SDK keeps 32 bytes of headers for each byte of this, and clears half of them in every flush.
#define BUFFER_SIZE (128U << 10)
#define WATERMARK (BUFFER_SIZE / 8 * 7)
#define KINDS_MAX 64
#define LAST_POLL_MS 50

static rocp_id buffer;
static uint32_t scratch_kind, allocation_kind; // 0 where the SDK has none
static _Atomic int64_t outstanding;
static _Atomic bool is_open, was_forked;
static uint64_t dropped_before; // under the records' lock

static bool read_record(const struct rocp_header *header, const struct device_times *clocks)
{
    if (!header->payload)
        return false;
    if (header->kind == ROCP_BUFFER_TRACING_KERNEL_DISPATCH) {
        rocm_in_flight_remove(header->payload);
        return rocm_record_kernel(header->payload, clocks);
    }
    if (header->kind == ROCP_BUFFER_TRACING_MEMORY_COPY)
        return rocm_record_copy(header->payload, clocks);
    if (scratch_kind && header->kind == scratch_kind)
        return rocm_record_scratch(header->payload, clocks);
    return allocation_kind && header->kind == allocation_kind && rocm_record_allocation(header->payload, clocks);
}

static void receive(rocp_id context, rocp_id from, struct rocp_header **headers, size_t count, void *data,
                    uint64_t dropped_so_far)
{
    KEEP_ERRNO;
    (void)context, (void)from, (void)data;
    struct device_times clocks = rocm_read_clocks();
    uint64_t unreadable = 0, work = 0;
    rocm_records_lock();
    for (size_t i = 0; i < count; i++) {
        unreadable += headers[i]->category != ROCP_BUFFER_CATEGORY_TRACING || !read_record(headers[i], &clocks);
        work += headers[i]->kind == ROCP_BUFFER_TRACING_KERNEL_DISPATCH ||
                headers[i]->kind == ROCP_BUFFER_TRACING_MEMORY_COPY;
    }
    uint64_t dropped = dropped_so_far > dropped_before ? dropped_so_far - dropped_before : 0;
    dropped_before += dropped;
    if (dropped)
        rocm_in_flight_forget();
    rocm_records_unlock();
    atomic_fetch_sub(&outstanding, (int64_t)(work + dropped));
    if (dropped)
        recorder_problem(PROBLEM_ROCM_DROPPED, dropped, NULL);
    if (unreadable)
        recorder_problem(PROBLEM_ROCM_UNREADABLE_RECORDS, unreadable, NULL);
}

static bool poll_results(void)
{
    if (!atomic_load(&is_open))
        return false;
    bool is_flushed = rocm_sdk.flush_buffer(buffer) == ROCP_STATUS_SUCCESS;
    // The program's wait for its work may return before the SDK's thread has written the record.
    for (int ms = 0; recorder_poll_is_last() && atomic_load(&outstanding) > 0 && ms < LAST_POLL_MS; ms++) {
        nanosleep(&(struct timespec){0, 1000000}, NULL);
        rocm_sdk.flush_buffer(buffer);
    }
    if (atomic_load(&outstanding) <= 0)
        return false;
    if (is_flushed) {
        rocm_records_lock();
        rocm_in_flight_name_overdue();
        rocm_records_unlock();
    }
    return true;
}

void rocm_buffer_expect(unsigned work_count)
{
    static struct poller poller = {.poll = poll_results};
    if (UNLIKELY(atomic_load_explicit(&was_forked, memory_order_relaxed)))
        atomic_store(&was_forked, false);
    atomic_fetch_add_explicit(&outstanding, work_count, memory_order_relaxed);
    recorder_arm(&poller);
}

// These kinds' numbers changed in ROCm 7.0, and their names did not.
static uint32_t kind_named(const char *wanted)
{
    const char *name = NULL;
    for (uint32_t kind = 1; kind < KINDS_MAX; kind++)
        if (rocm_sdk.query_buffer_tracing_kind_name(kind, &name, NULL) == ROCP_STATUS_SUCCESS && name &&
            strcmp(name, wanted) == 0)
            return kind;
    return 0;
}

static bool trace_kind(uint32_t kind, const char *step)
{
    return rocm_sdk_agrees(rocm_sdk.configure_buffer_tracing_service(rocm_sdk.work_context, kind, NULL, 0, buffer),
                           step);
}

bool rocm_buffer_start(void)
{
    uint32_t tagged[] = {ROCP_EXTERNAL_CORRELATION_REQUEST_KERNEL_DISPATCH,
                         ROCP_EXTERNAL_CORRELATION_REQUEST_MEMORY_COPY};
    if (!rocm_sdk_agrees(rocm_sdk.create_buffer(rocm_sdk.work_context, BUFFER_SIZE, WATERMARK,
                                                ROCP_BUFFER_POLICY_LOSSLESS, receive, NULL, &buffer),
                         "make a buffer"))
        return false;
    scratch_kind = kind_named("SCRATCH_MEMORY");
    allocation_kind = kind_named("MEMORY_ALLOCATION");
    trace_kind(ROCP_BUFFER_TRACING_KERNEL_DISPATCH, "trace kernels");
    trace_kind(ROCP_BUFFER_TRACING_MEMORY_COPY, "trace copies");
    if (scratch_kind)
        trace_kind(scratch_kind, "trace scratch memory");
    if (allocation_kind)
        trace_kind(allocation_kind, "trace allocations");
    rocm_sdk_agrees(rocm_sdk.configure_external_correlation_id_request_service(rocm_sdk.work_context, tagged, 2,
                                                                               rocm_calls_tag_work, NULL),
                    "tie device work to its calls");
    atomic_store(&is_open, true);
    recorder_poll_before_exits();
    return true;
}

// The SDK has waited for running work by now. A child that never used the GPU holds only its parent's records.
void rocm_buffer_finish(void)
{
    if (!atomic_exchange(&is_open, false) || atomic_load(&was_forked))
        return;
    recorder_stop_polling();
    rocm_sdk_agrees(rocm_sdk.flush_buffer(buffer), "deliver its last records");
}

void rocm_buffer_forget_after_fork(void)
{
    atomic_store(&was_forked, true);
    atomic_store(&outstanding, 0);
}
