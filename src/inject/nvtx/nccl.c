#include "inject/nvtx/nccl.h"

#include "dialect/nccl_terms.h"
#include "inject/common/keep_errno.h"

#include <stdlib.h>

struct group {
    uint32_t calls;
    uint32_t operations; // a bit for each
    bool is_mixed;
    uint64_t communicator;
    int64_t sums[NCCL_OPERATION_COUNT]; // VALUE_NULL once a call's size is unknown
};

// NCCL's groups belong to a thread, and nest. A loaded library has little room here, so the group is on the heap.
static _Thread_local struct {
    uint32_t depth;
    struct group *group; // NULL also where memory ran out
} own __attribute__((tls_model("initial-exec")));

static _Atomic int64_t last_group;

static void start_group(void)
{
    KEEP_ERRNO;
    if (!own.depth++)
        own.group = calloc(1, sizeof *own.group);
}

static void add_call(struct group *group, enum nccl_operation operation, struct bytes args)
{
    int64_t size = nccl_message_size(args), *sum = &group->sums[operation];
    // NCCL drops an empty collective, though not an empty send.
    if (!size && !nccl_is_point_to_point(operation))
        return;
    uint64_t communicator = args_unsigned(args, NCCL_COMMUNICATOR);
    group->is_mixed |= group->calls++ && communicator != group->communicator;
    group->communicator = communicator;
    group->operations |= 1U << operation;
    if (size < 0 || *sum < 0 || __builtin_add_overflow(*sum, size, sum))
        *sum = VALUE_NULL;
}

static void describe_group(const struct group *group, struct payload_args *args)
{
    char digits[DECIMAL_SIZE_MAX];
    if (group->is_mixed)
        payload_args_add(args, arg_integer(NCCL_GROUP_IS_MIXED, 1));
    else if (group->communicator)
        payload_args_add(args, arg_unsigned(NCCL_COMMUNICATOR, group->communicator, digits));
    payload_args_add(args, arg_integer(NCCL_GROUP_NUMBER, atomic_fetch_add(&last_group, 1) + 1));
    payload_args_add(args, arg_integer(NCCL_GROUP_CALLS, group->calls));
    for (enum nccl_operation operation = 0; operation < NCCL_OPERATION_COUNT; operation++) {
        const char *key = nccl_words_of(operation)->sum_key;
        int64_t sum = group->sums[operation];
        if (group->operations & 1U << operation)
            payload_args_add(args, sum == VALUE_NULL ? arg_text(key, "unknown") : arg_integer(key, sum));
    }
}

static void end_group(struct payload_args *args)
{
    if (!own.depth || --own.depth)
        return;
    KEEP_ERRNO;
    if (own.group && own.group->calls)
        describe_group(own.group, args);
    free(own.group);
    own.group = NULL;
}

static void keep_size(const uint64_t *parts, size_t count, int64_t size)
{
    char key[sizeof NCCL_PROPERTY_PREFIX + 3 * (size_t)DECIMAL_SIZE_MAX] = NCCL_PROPERTY_PREFIX;
    uint8_t *end = (uint8_t *)key + strlen(key);
    for (size_t i = 0; i < count; i++) {
        char digits[DECIMAL_SIZE_MAX];
        struct bytes number = hex_text(parts[i], digits);
        end = bytes_copy(bytes_copy(end, ":", i > 0), number.data, number.size);
    }
    recorder_property(arg_integer(key, size));
}

// The calls that make, shrink, revoke or destroy a communicator tell its size. A split tells only its parent's.
static void learn_size(struct bytes args)
{
    int64_t size = args_integer(args, "No. of ranks", args_integer(args, "No. of devices", 0));
    uint64_t communicator = args_unsigned(args, NCCL_COMMUNICATOR), rank = args_unsigned(args, "Rank");
    if (size <= 0 || !communicator)
        return;
    if (args_integer(args, "Color", VALUE_NULL) != VALUE_NULL)
        keep_size((uint64_t[]){args_unsigned(args, "Parent " NCCL_COMMUNICATOR), rank, communicator}, 3, size);
    else
        keep_size((uint64_t[]){communicator, rank}, 2, size);
}

void nccl_range_begins(const char *name, struct payload_args *args)
{
    if (!name)
        return;
    enum nccl_operation operation = nccl_operation_of(name);
    if (operation != NCCL_OPERATION_COUNT) {
        if (own.group)
            add_call(own.group, operation, payload_args_bytes(args));
    } else if (strcmp(name, "ncclGroupStart") == 0) {
        start_group();
    } else if (strcmp(name, NCCL_GROUP_END) == 0 || strcmp(name, "ncclGroupSimulateEnd") == 0) {
        end_group(args);
    } else {
        learn_size(payload_args_bytes(args));
    }
}

void nccl_range_ends(struct bytes args)
{
    learn_size(args);
}
