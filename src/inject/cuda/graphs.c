// CUPTI tells of each node on the thread that makes it, inside the API call. A record names a node of the executable
// graph, which is a copy: instantiating, cloning and adding a child graph each tell of a new node, and then of what it
// is a clone of.
#include "inject/cuda/graphs.h"

#include "inject/cuda/correlation.h"
#include "inject/cuda/graph_nodes.h"
#include "inject/cuda/parameters.h"

SAME_PLACE(cuGraphLaunch, hGraph, cudaGraphDestroy_v10000, graph);
SAME_PLACE(cuGraphLaunch, hGraph, cuGraphNodeSetEnabled, hGraphExec);
SAME_PLACE(cuStreamEndCapture, phGraph, cudaStreamEndCapture_v10000, pGraph);
SAME_PLACE(cuGraphInstantiateWithFlags, hGraph, cudaGraphInstantiate_v12000, graph);
SAME_PLACE(cuGraphInstantiateWithFlags, hGraph, cuGraphInstantiateWithParams, hGraph);
SAME_PLACE(cuGraphInstantiateWithFlags, flags, cudaGraphInstantiateWithParams_v12000, instantiateParams);
SAME_PLACE(cuGraphInstantiateWithFlags, hGraph, cudaGraphAddKernelNode_v10000, graph);
SAME_PLACE(cuGraphInstantiateWithFlags, hGraph, cudaGraphClone_v10000, originalGraph);
SAME_PLACE(cuGraphInstantiateWithFlags, hGraph, cudaGraphExecUpdate_v10020, hGraph);
SAME_PLACE(cuGraphInstantiateWithFlags, hGraph, cuGraphAddChildGraphNode, hGraph);
SAME_PLACE(cuGraphAddChildGraphNode, childGraph, cudaGraphAddChildGraphNode_v10000, childGraph);

static __typeof__(cuptiGetGraphNodeId) *get_node_id;
static _Atomic int captures;
static _Atomic bool nodes_are_told, any_origin;

// Its address stands for the graph that the thread's call is making, which has no handle yet.
static _Thread_local struct {
    struct graph_copy copy; // `to` is NULL where the call copies no graph
    bool made_node;         // in this call
    bool captured_work;     // since its capture began
} own __attribute__((tls_model("initial-exec")));

void cuda_graphs_start(CUpti_SubscriberHandle subscriber)
{
    static const CUpti_CallbackId wanted[] = {
        CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,          CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
        CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING, CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_CREATED,
        CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING,
    };
    recorder_want_origins();
    get_node_id = (__typeof__(get_node_id))cupti_function("cuptiGetGraphNodeId");
    for (size_t i = 0; get_node_id && i < sizeof wanted / sizeof *wanted; i++)
        cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, wanted[i]);
}

static void note_once(atomic_flag *reported, enum problem_id id)
{
    if (!atomic_flag_test_and_set(reported))
        recorder_problem(id, 1, NULL);
}

// ---- Nodes

static bool read_id(CUgraphNode node, uint64_t *id)
{
    return node && get_node_id(node, id) == CUPTI_SUCCESS;
}

static const void *handle_of(const CUpti_GraphData *data)
{
    return data->graph ? (const void *)data->graph : &captures;
}

// A child graph's own node, and its edges, are the parent's and no copies.
static bool is_copy(const CUpti_GraphData *data)
{
    return own.copy.to && own.copy.to != data->graph;
}

static void add_node(const CUpti_GraphData *data, uint64_t id)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    struct work_origin origin = recorder_origin();
    if (origin.may_lack_ranges)
        note_once(&reported, PROBLEM_CUDA_GRAPH_EARLY_RANGES);
    if (origin.id)
        atomic_store_explicit(&any_origin, true, memory_order_relaxed);
    cuda_nodes_add(handle_of(data), id, data->nodeType, origin);
    if (data->nodeType == CU_GRAPH_NODE_TYPE_KERNEL)
        cuda_nodes_set_work(handle_of(data), true);
}

void cuda_graphs_observe(CUpti_CallbackId callback, const CUpti_ResourceData *resource)
{
    const CUpti_GraphData *data = resource ? resource->resourceDescriptor : NULL;
    uint64_t id, other;
    if (!data || !get_node_id)
        return;
    switch (callback) {
    case CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED:
        own.made_node = true;
        atomic_store_explicit(&nodes_are_told, true, memory_order_relaxed);
        if (!is_copy(data) && read_id(data->node, &id))
            add_node(data, id);
        break;
    case CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED:
        if (read_id(data->node, &id) && read_id(data->originalNode, &other))
            cuda_nodes_clone(own.copy.to ? &own.copy : &(struct graph_copy){.to = handle_of(data)}, id, other);
        break;
    case CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_CREATED:
        if (!is_copy(data) && read_id(data->node, &id) && read_id(data->dependency, &other))
            cuda_nodes_add_edge(handle_of(data), other, id);
        break;
    case CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING:
        if (!own.copy.to && read_id(data->node, &id))
            cuda_nodes_remove(id);
        break;
    case CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING:
        cuda_nodes_retire(data->graph, false);
        break;
    default:
        break;
    }
}

void cuda_graphs_set_origin(struct event *work, uint64_t node, uint8_t room[ORIGIN_ARGS_MAX])
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    struct work_origin origin;
    if (!cuda_nodes_find_origin(node, event_get(work, COL_CORRELATION), &origin, room)) {
        if (atomic_load_explicit(&any_origin, memory_order_relaxed))
            note_once(&reported, PROBLEM_CUDA_GRAPH_ORIGIN_UNKNOWN);
        return;
    }
    if (origin.id) {
        event_set(work, COL_CAPTURED_IN, origin.id);
        event_set(work, COL_CAPTURED_OPERATOR, origin.id);
    }
    work->args = origin.args;
}

// ---- Calls

bool cuda_graphs_capturing(void)
{
    return atomic_load_explicit(&captures, memory_order_relaxed) > 0;
}

bool cuda_graphs_has_work(const void *executable)
{
    return cuda_nodes_has_work(executable);
}

// Until CUPTI has told of some node, it cannot be known which stream a capture is on.
bool cuda_graphs_took_work(void)
{
    bool is_taken =
        cuda_graphs_capturing() && (own.made_node || !atomic_load_explicit(&nodes_are_told, memory_order_relaxed));
    own.captured_work |= is_taken;
    return is_taken;
}

static const void *second_parameter(const CUpti_CallbackData *call)
{
    const void *graph;
    PARAMETER(call, cuGraphInstantiateWithFlags, hGraph, &graph);
    return graph;
}

void cuda_graphs_enter(const struct cuda_function *function, const CUpti_CallbackData *call)
{
    const void *child;
    recorder_want_origins();
    own.made_node = false;
    own.copy.to = NULL;
    switch (call->functionParams ? function->action : ACTION_NONE) {
    case ACTION_INSTANTIATE:
    case ACTION_CLONE_GRAPH:
    case ACTION_UPDATE_GRAPH:
        own.copy = cuda_nodes_begin_copy(second_parameter(call), &own);
        break;
    case ACTION_ADD_CHILD_GRAPH:
        PARAMETER(call, cuGraphAddChildGraphNode, childGraph, &child);
        own.copy = cuda_nodes_begin_copy(child, second_parameter(call));
        break;
    case ACTION_DESTROY_GRAPH:
        // By the call's exit, another thread may have been given the handle.
        cuda_nodes_retire(pointer_at(call->functionParams), true);
        break;
    default:
        break;
    }
}

static void end_capture(const void *graph)
{
    int count = atomic_load(&captures);
    while (count > 0 && !atomic_compare_exchange_weak(&captures, &count, count - 1))
        ;
    if (graph && own.captured_work)
        cuda_nodes_set_work(graph, true);
    own.captured_work = false;
}

// The oldest forms have an aligned pointer where the others have flags.
static void check_is_launched_by_host(const struct cuda_function *function, const CUpti_CallbackData *call)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    uint64_t flags;
    PARAMETER(call, cuGraphInstantiateWithFlags, flags, &flags);
    if (strstr(function->name, "WithParams"))
        flags = flags ? ((const CUDA_GRAPH_INSTANTIATE_PARAMS *)(uintptr_t)flags)->flags : 0;
    if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
        note_once(&reported, PROBLEM_CUDA_DEVICE_GRAPHS);
}

static void finish_copy(const void *made, bool is_executable)
{
    if (own.copy.to == &own && made)
        cuda_nodes_rename(&own, made, is_executable);
    if (own.copy.to && cuda_nodes_has_work(own.copy.from))
        cuda_nodes_set_work(made, true);
}

static void follow_success(const struct cuda_function *function, const CUpti_CallbackData *call)
{
    switch (function->action) {
    case ACTION_BEGIN_CAPTURE:
        own.captured_work = false;
        atomic_fetch_add(&captures, 1);
        break;
    case ACTION_END_CAPTURE:
        end_capture(pointer_at(second_parameter(call)));
        break;
    case ACTION_END_CAPTURE_WITHOUT_GRAPH:
        end_capture(NULL);
        break;
    case ACTION_ADD_KERNEL_NODE:
        cuda_nodes_set_work(second_parameter(call), true);
        break;
    case ACTION_ADD_CHILD_GRAPH:
        finish_copy(second_parameter(call), false);
        break;
    case ACTION_INSTANTIATE:
        check_is_launched_by_host(function, call);
        finish_copy(pointer_at(pointer_at(call->functionParams)), true);
        break;
    case ACTION_CLONE_GRAPH:
        finish_copy(pointer_at(pointer_at(call->functionParams)), false);
        break;
    case ACTION_UPDATE_GRAPH:
        cuda_nodes_update(pointer_at(call->functionParams), second_parameter(call),
                          cuda_work_correlation(call->correlationId));
        break;
    case ACTION_SWITCH_NODE:
        cuda_nodes_set_work(pointer_at(call->functionParams), false);
        break;
    default:
        break;
    }
}

void cuda_graphs_leave(const struct cuda_function *function, const CUpti_CallbackData *call, int code)
{
    bool ends_capture = function->action == ACTION_END_CAPTURE || function->action == ACTION_END_CAPTURE_WITHOUT_GRAPH;
    // With any other error there was no capture, or it goes on.
    if (ends_capture && (code == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED || code == CUDA_ERROR_STREAM_CAPTURE_UNJOINED))
        end_capture(NULL);
    else if (!code && call->functionParams)
        follow_success(function, call);
    if (own.copy.to == &own)
        cuda_nodes_retire(&own, true);
    own.copy.to = NULL;
}
