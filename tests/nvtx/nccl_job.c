// nvtx_nccl_job CALL... is a program and its NCCL in one, on the fake CUDA driver. Its ranges, schemas and launches are
// those of NCCL 2.26, or with OLD_NCCL set in the environment, of 2.21. Each CALL is one word:
//
//   Init,ID,RANKS,RANK   Destroy,ID,RANKS,RANK   Split,ID,PARENT,PARENT_RANKS,PARENT_RANK
//   AllReduce,ID,SIZE[,MICROSECONDS], and the other operations likewise
//   GroupStart   GroupEnd   Device,NUMBER   BeginCapture   EndCapture   Replay   ProfilerStart   ProfilerStop
//   Pause, which never returns
#include <cuda_profiler_api.h>
#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define ENTRY(kind, text) ((nvtxPayloadSchemaEntry_t){.type = NVTX_PAYLOAD_ENTRY_TYPE_##kind, .name = (text)})
#define COMMUNICATOR ENTRY(UINT64, "NCCL communicator ID")
#define DEVICES 2

// The kernel that a communicator needs on a device.
struct plan {
    uint64_t communicator, ns;
    int device;
};

static nvtxDomainHandle_t domain;
static bool is_old;
static int device, group_depth;
static struct plan plans[8];
static size_t plan_count;
static cudaStream_t streams[DEVICES];
static cudaGraphExec_t graphs[DEVICES];

static nvtxPayloadData_t describe(const nvtxPayloadSchemaEntry_t *entries, size_t count, const void *data, size_t size)
{
    nvtxPayloadSchemaAttr_t schema = {
        .fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE |
                     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID,
        .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
        .entries = entries,
        .numEntries = count,
        .payloadStaticSize = size,
        .schemaId = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + count,
    };
    static bool registered[8];
    if (!registered[count])
        nvtxPayloadSchemaRegister(domain, &schema);
    registered[count] = true;
    return (nvtxPayloadData_t){schema.schemaId, size, data};
}

static void push(const char *function, const nvtxPayloadData_t *payload)
{
    char name[64];
    snprintf(name, sizeof name, "nccl%s", function);
    nvtxEventAttributes_t attributes = {.version = NVTX_VERSION,
                                        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                        .payloadType = payload ? NVTX_PAYLOAD_TYPE_EXT : 0,
                                        .reserved0 = payload != NULL,
                                        .payload.ullValue = (uintptr_t)payload,
                                        .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
                                        .message.registered = nvtxDomainRegisterStringA(domain, name)};
    CHECK(nvtxDomainRangePushEx(domain, &attributes) == 0);
}

static cudaStream_t stream_on(int number)
{
    CHECK(!cudaSetDevice(number));
    CHECK(streams[number] || !cudaStreamCreate(&streams[number]));
    return streams[number];
}

// The fake gives a length only to a kernel with "spin" in its name.
static void launch_plans(void)
{
    for (size_t i = 0; i < plan_count; i++)
        CHECK(!cudaLaunchKernel("ncclDevKernel_spin", (dim3){1, 1, 1}, (dim3){32, 1, 1}, (void *[]){&plans[i].ns}, 0,
                                stream_on(plans[i].device)));
    plan_count = 0;
}

static void communicate(const char *function, const uint64_t *numbers)
{
    const nvtxPayloadSchemaEntry_t entries[] = {COMMUNICATOR, ENTRY(SIZE, "Message size [bytes]")};
    nvtxPayloadData_t payload = is_old ? describe(entries + 1, 1, numbers + 1, 8) : describe(entries, 2, numbers, 16);
    push(function, &payload);
    size_t i = 0;
    while (i < plan_count && (plans[i].communicator != numbers[0] || plans[i].device != device))
        i++;
    if (i == plan_count && numbers[1])
        plans[plan_count++] = (struct plan){numbers[0], 1000 * (numbers[2] ? numbers[2] : 10), device};
    if (!group_depth)
        launch_plans();
    CHECK(nvtxDomainRangePop(domain) == 0);
}

static void change_group(const char *function, int change)
{
    push(function, NULL);
    group_depth += change;
    if (!group_depth)
        launch_plans();
    nvtxDomainRangePop(domain);
}

static void init_or_destroy(bool is_init, const uint64_t *numbers)
{
    const nvtxPayloadSchemaEntry_t entries[] = {COMMUNICATOR, ENTRY(INT, "No. of ranks"), ENTRY(INT, "Rank"),
                                                ENTRY(INT, "CUDA device")};
    struct {
        uint64_t communicator;
        int ranks, rank, device;
    } data = {numbers[0], (int)numbers[1], (int)numbers[2], device};
    nvtxPayloadData_t payload =
        is_old ? describe(entries + 1, 3, &data.ranks, 3 * sizeof(int)) : describe(entries, 4, &data, sizeof data);
    bool comes_last = is_init && !is_old;
    push(is_init ? "CommInitRank" : "CommDestroy", comes_last ? NULL : &payload);
    CHECK((comes_last ? nvtxRangePopPayload(domain, &payload, 1) : nvtxDomainRangePop(domain)) == 0);
}

static void split(const uint64_t *numbers)
{
    const nvtxPayloadSchemaEntry_t entries[] = {COMMUNICATOR,
                                                ENTRY(UINT64, "Parent NCCL communicator ID"),
                                                ENTRY(INT, "No. of ranks"),
                                                ENTRY(INT, "Rank"),
                                                ENTRY(INT, "CUDA device"),
                                                ENTRY(INT, "Color"),
                                                ENTRY(INT, "Key")};
    struct {
        uint64_t communicator, parent;
        int parent_ranks, parent_rank, device, color, key;
    } data = {numbers[0], numbers[1], (int)numbers[2], (int)numbers[3], device, (int)(numbers[0] % 100), 0};
    nvtxPayloadData_t payload = describe(entries, COUNT_OF(entries), &data, sizeof data);
    push("CommSplit", NULL);
    nvtxRangePopPayload(domain, &payload, 1);
}

static bool call_cuda(const char *word, const uint64_t *numbers)
{
    cudaGraph_t graph;
    if (strcmp(word, "Device") == 0)
        device = (int)numbers[0];
    else if (strcmp(word, "BeginCapture") == 0)
        CHECK(!cudaStreamBeginCapture(stream_on(device), cudaStreamCaptureModeRelaxed));
    else if (strcmp(word, "EndCapture") == 0)
        CHECK(!cudaStreamEndCapture(stream_on(device), &graph) && !cudaGraphInstantiate(&graphs[device], graph, 0) &&
              !cudaGraphDestroy(graph));
    else if (strcmp(word, "Replay") == 0)
        CHECK(!cudaGraphLaunch(graphs[device], stream_on(device)));
    else if (strcmp(word, "ProfilerStart") == 0)
        CHECK(!cudaProfilerStart());
    else if (strcmp(word, "ProfilerStop") == 0)
        CHECK(!cudaProfilerStop());
    else
        return false;
    return true;
}

static void call(char *word)
{
    uint64_t numbers[4] = {0};
    char *rest = word + strcspn(word, ",");
    for (size_t i = 0; *rest && i < COUNT_OF(numbers); i++) {
        *rest = 0;
        numbers[i] = strtoull(rest + 1, &rest, 0);
    }
    if (strcmp(word, "Init") == 0 || strcmp(word, "Destroy") == 0)
        init_or_destroy(*word == 'I', numbers);
    else if (strcmp(word, "Split") == 0)
        split(numbers);
    else if (strcmp(word, "GroupStart") == 0 || strcmp(word, "GroupEnd") == 0)
        change_group(word, strcmp(word, "GroupStart") == 0 ? 1 : -1);
    else if (strcmp(word, "Pause") == 0)
        pause(); // pause
    else if (!call_cuda(word, numbers))
        communicate(word, numbers);
}

int main(int count, char **words)
{
    is_old = getenv("OLD_NCCL") != NULL;
    stream_on(0);
    domain = nvtxDomainCreateA("NCCL");
    for (int i = 1; i < count; i++)
        call(words[i]);
    for (int i = 0; i < DEVICES; i++)
        CHECK(!streams[i] || !cudaStreamSynchronize(stream_on(i)));
    return 0;
}
