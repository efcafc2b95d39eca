#include "timeline/nccl_calls.h"

#include <math.h>

#define LEFT_TOGETHER                                                                                                  \
    (OPERATION_BIT(NCCL_ALL_REDUCE) | OPERATION_BIT(NCCL_ALL_GATHER) | OPERATION_BIT(NCCL_REDUCE_SCATTER))
#define THROUGH_THE_ROOT (OPERATION_BIT(NCCL_GATHER) | OPERATION_BIT(NCCL_SCATTER))

static const struct meaning {
    const char *name;
    bool size_is_per_rank; // so the larger of the input and the output is that many times the message size
    int passes;            // the bus carries (n-1)/n of the bytes so many times; with 0, all of them once
} meanings[NCCL_OPERATION_COUNT] = {
    [NCCL_ALL_REDUCE] = {"all_reduce", false, 2},
    [NCCL_ALL_GATHER] = {"all_gather", true, 1},
    [NCCL_REDUCE_SCATTER] = {"reduce_scatter", true, 1},
    [NCCL_ALL_TO_ALL] = {"all_to_all", true, 1},
    [NCCL_BROADCAST] = {"broadcast", false, 0},
    [NCCL_REDUCE] = {"reduce", false, 0},
    [NCCL_GATHER] = {"gather", true, 1},
    [NCCL_SCATTER] = {"scatter", true, 1},
    [NCCL_SEND] = {"send", false, 0},
    [NCCL_RECV] = {"recv", false, 0},
};

// ---- Communicators

static int64_t value_in(const struct map *map, int64_t communicator)
{
    const int64_t *value = map_find(map, communicator, 0);
    return value ? *value : 0;
}

static bool set_value(struct map *map, int64_t communicator, int64_t value)
{
    int64_t *slot = map_slot(map, communicator, 0);
    if (slot)
        *slot = value;
    return slot != NULL;
}

// Returns how many numbers the key has.
static size_t parse_key(struct bytes key, int64_t parts[3])
{
    char text[ARG_KEY_MAX + 1] = "";
    bytes_copy((uint8_t *)text, key.data, key.size);
    if (strncmp(text, NCCL_PROPERTY_PREFIX, strlen(NCCL_PROPERTY_PREFIX)) != 0)
        return 0;
    size_t count = 0;
    for (char *at = text + strlen(NCCL_PROPERTY_PREFIX) - 1; count < 3 && *at == ':'; count++)
        parts[count] = (int64_t)strtoull(at + 1, &at, 16);
    return count;
}

static bool add_fact(struct nccl_groups *groups, const int64_t parts[3], bool is_split, int64_t size)
{
    int64_t communicator = parts[0], rank = parts[1], child = parts[2];
    if (!map_find(&groups->ranks_seen, communicator, rank) &&
        !(map_slot(&groups->ranks_seen, communicator, rank) &&
          set_value(&groups->counts_of_seen, communicator, value_in(&groups->counts_of_seen, communicator) + 1)))
        return false;
    if (!is_split)
        return set_value(&groups->sizes, communicator, size);
    return set_value(&groups->split_sizes, communicator, size) && set_value(&groups->parents, child, communicator) &&
           set_value(&groups->split_members, child, value_in(&groups->split_members, child) + 1);
}

bool nccl_groups_read(const struct catalog *catalog, struct nccl_groups *groups)
{
    struct arg property;
    for (struct bytes rest = buffer_bytes(&catalog->properties); args_next(&rest, &property);) {
        int64_t parts[3] = {0};
        size_t count = property.type == ARG_INTEGER && property.number > 0 ? parse_key(property.key, parts) : 0;
        if (count > 1 && !add_fact(groups, parts, count == 3, property.number))
            return false;
    }
    return true;
}

void nccl_groups_free(struct nccl_groups *groups)
{
    map_free(&groups->sizes);
    map_free(&groups->split_sizes);
    map_free(&groups->parents);
    map_free(&groups->split_members);
    map_free(&groups->ranks_seen);
    map_free(&groups->counts_of_seen);
}

static int64_t stated_size(const struct nccl_groups *groups, int64_t communicator)
{
    int64_t size = value_in(&groups->sizes, communicator);
    return size ? size : value_in(&groups->split_sizes, communicator);
}

// A split does not state its child's size. We can count the members, but only if the run has every rank of the parent.
int64_t nccl_group_size(const struct nccl_groups *groups, uint64_t id)
{
    int64_t communicator = (int64_t)id;
    int64_t size = stated_size(groups, communicator), parent = value_in(&groups->parents, communicator);
    if (!size && parent && value_in(&groups->counts_of_seen, parent) == stated_size(groups, parent))
        size = value_in(&groups->split_members, communicator);
    return size ? size : VALUE_NULL;
}

// ---- Calls

bool nccl_call_read(const char *range, struct bytes args, struct nccl_call *call)
{
    *call = (struct nccl_call){.count = 1, .communicator = args_unsigned(args, NCCL_COMMUNICATOR)};
    enum nccl_operation operation = nccl_operation_of(range);
    if (operation != NCCL_OPERATION_COUNT) {
        call->operations = OPERATION_BIT(operation);
        call->sizes[operation] = nccl_message_size(args);
    } else if (strcmp(range, NCCL_GROUP_END) == 0) {
        call->number = args_integer(args, NCCL_GROUP_NUMBER, 0);
        call->count = args_integer(args, NCCL_GROUP_CALLS, 0);
        call->is_mixed = args_integer(args, NCCL_GROUP_IS_MIXED, 0) != 0;
        for (operation = 0; operation < NCCL_OPERATION_COUNT; operation++) {
            struct arg sum;
            if (!args_find(args, nccl_words_of(operation)->sum_key, &sum))
                continue;
            call->operations |= OPERATION_BIT(operation);
            call->sizes[operation] = sum.type == ARG_INTEGER ? sum.number : VALUE_NULL;
        }
    }
    return call->operations != 0;
}

// Of several kernels on a device, any may have done any part of the call.
static const char *operation_name(const struct nccl_call *call, int64_t devices)
{
    if (!(call->operations & (call->operations - 1)))
        return meanings[__builtin_ctz(call->operations)].name;
    if (call->operations == POINT_TO_POINT)
        return "send_recv";
    return devices && !call->is_mixed && !call->may_lack_kernels ? "mixed" : "";
}

// One thread may drive several ranks. All give a collective the same size, but each sends what it likes.
static bool is_evenly_shared(const struct nccl_call *call, int64_t devices)
{
    if (!devices || call->is_mixed || (call->may_lack_kernels && call->count > 1))
        return false;
    return devices == 1 || (call->count % devices == 0 && !(call->operations & POINT_TO_POINT));
}

static double bus_bytes_of(enum nccl_operation operation, int64_t bytes, int64_t ranks)
{
    double share = ranks == VALUE_NULL ? (double)NAN : (double)(ranks - 1) / (double)ranks;
    return (double)bytes * (meanings[operation].passes ? meanings[operation].passes * share : 1);
}

static void couple(struct traffic *traffic, unsigned operations)
{
    if (operations & THROUGH_THE_ROOT)
        traffic->time = TRANSFER_LONGEST;
    else if ((operations & POINT_TO_POINT) && traffic->group_size != 2)
        traffic->time = TRANSFER_OWN;
    if (operations & POINT_TO_POINT)
        traffic->coupling = COUPLING_PAIRS;
    else if (!(operations & ~LEFT_TOGETHER))
        traffic->coupling = COUPLING_TOGETHER;
    else if (!(operations & OPERATION_BIT(NCCL_ALL_TO_ALL)))
        traffic->coupling = COUPLING_LOOSE;
}

static void add_up(const struct nccl_call *call, int64_t devices, struct traffic *traffic)
{
    int64_t ranks = traffic->group_size, total = 0;
    double bus_bytes = 0;
    // Sends are the input and receives the output, of which the larger counts.
    enum nccl_operation smaller = call->sizes[NCCL_SEND] < call->sizes[NCCL_RECV] ? NCCL_SEND : NCCL_RECV;
    for (enum nccl_operation operation = 0; operation < NCCL_OPERATION_COUNT; operation++) {
        const struct meaning *meaning = &meanings[operation];
        int64_t bytes = call->sizes[operation] / devices;
        if (call->sizes[operation] < 0)
            return;
        if (!(call->operations & OPERATION_BIT(operation)) || operation == smaller)
            continue;
        if ((meaning->size_is_per_rank && (ranks == VALUE_NULL || __builtin_mul_overflow(bytes, ranks, &bytes))) ||
            __builtin_add_overflow(total, bytes, &total))
            return;
        bus_bytes += bus_bytes_of(operation, bytes, ranks);
    }
    traffic->bytes = total;
    traffic->bus_bytes = bus_bytes;
}

struct traffic nccl_call_traffic(struct catalog *catalog, const struct nccl_groups *groups,
                                 const struct nccl_call *call, int64_t devices)
{
    struct traffic traffic = TRAFFIC_UNKNOWN;
    traffic.operation = catalog_intern(catalog, operation_name(call, devices));
    if (call->communicator) {
        char digits[DECIMAL_SIZE_MAX];
        traffic.group = strings_intern(&catalog->strings, hex_text(call->communicator, digits));
        traffic.group_size = nccl_group_size(groups, call->communicator);
    }
    couple(&traffic, call->operations);
    if (is_evenly_shared(call, devices))
        add_up(call, devices, &traffic);
    return traffic;
}

void nccl_describe(struct catalog *catalog, unsigned operations, struct traffic *traffic)
{
    if (!operations)
        return;
    traffic->operation = catalog_intern(catalog, operation_name(&(struct nccl_call){.operations = operations}, 1));
    couple(traffic, operations);
    if (traffic->bytes != VALUE_NULL)
        traffic->bus_bytes =
            bus_bytes_of((enum nccl_operation)__builtin_ctz(operations), traffic->bytes, traffic->group_size);
}
