// The route for an OpenCL library that does not take our layer: an old loader, one that rejects it, or a vendor's
// library linked directly.
//
// Nothing in a library's file shows whether it will take the layer, and calling it to find out would start its drivers
// before the program is ready. So the program's imports and lookups first get closures. The first call through one
// settles it: if the library's clGetPlatformIDs comes to our wrapper, the imports are put back as they were, and
// otherwise they are bound to the wrappers.
//
// This runs inside dlsym(), perhaps under the dynamic loader's lock, so it never waits for another thread. Threads
// that race here do the same work twice.
#include "inject/opencl/fallback.h"

#include "inject/common/loaded_objects.h"
#include "inject/opencl/closures.h"
#include "inject/opencl/layer.h"
#include "inject/opencl/route.h"
#include "inject/opencl/state.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LIBRARIES_MAX 32

enum verdict {
    UNDECIDED,
    LEAVE_ALONE,
    REBIND,
};

struct library {
    union dispatch exports;
    _Atomic enum verdict verdict;
    atomic_bool is_driver; // a loader has asked for its platforms
};

// Added to under the state lock, in load order.
static struct library libraries[LIBRARIES_MAX];
static atomic_size_t library_count;
// Some call bypasses the closures. That is no loss while a layer sees it.
static atomic_bool missed_an_import;
static _Atomic uint64_t seen_generation;
static _Atomic pid_t rebinding_process;

static _Thread_local struct {
    bool is_looking;      // so the lookups are our own
    uint32_t trying_mask; // of the libraries whose first call is under way
    const struct loaded_object *rebinding;
} thread __attribute__((tls_model("initial-exec")));

static void report_unseen(const void *address, const char *cause)
{
    recorder_covers(API_OPENCL);
    recorder_problem(PROBLEM_OPENCL_NOT_TRACED, 1,
                     "The OpenCL library in %.300s does not take gpuline's layer, and %s.",
                     loaded_object_at(address).path, cause);
}

static void report_missed_imports(void)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    for (size_t i = 0; missed_an_import && i < library_count; i++)
        if (libraries[i].verdict == REBIND && !atomic_flag_test_and_set(&reported))
            report_unseen(
                (void *)libraries[i].exports.named.clGetPlatformIDs,
                "some calls to it could not be redirected, such as those from a library's constructor or a plugin");
}

// ---- Finding libraries

static void visit_objects(bool (*visit)(const struct loaded_object *object, void *context), void *context)
{
    thread.is_looking = true;
    loaded_objects_visit(visit, context);
    dlerror(); // our failed lookups are not the program's
    thread.is_looking = false;
}

static struct library *library_with(size_t slot, const void *function)
{
    for (size_t i = 0; i < library_count; i++)
        if (libraries[i].exports.slots[slot] == function)
            return &libraries[i];
    return NULL;
}

static union dispatch read_exports(const struct loaded_object *object, const void *get_platforms)
{
    // A preloaded library may define only some, and leave the rest to the loader behind it.
    bool is_global = get_platforms == dlsym(RTLD_DEFAULT, "clGetPlatformIDs");
    union dispatch exports = {0};
    for (size_t i = 0; i < opencl_function_count; i++) {
        void *function = dlsym(object->handle, opencl_functions[i].name);
        exports.slots[opencl_functions[i].slot] =
            function || !is_global ? function : dlsym(RTLD_DEFAULT, opencl_functions[i].name);
    }
    return exports;
}

static bool list_if_opencl(const struct loaded_object *object, void *context)
{
    (void)context;
    const void *function = dlsym(object->handle, "clGetPlatformIDs");
    if (!function || !loaded_object_contains(object, function) || loaded_object_is_stub(function) ||
        library_with(SLOT_OF(clGetPlatformIDs), function))
        return true;
    union dispatch exports = read_exports(object, function);
    bool is_static = !*object->path; // so there are no imports
    loaded_object_keep(function);
    state_lock();
    bool is_new = !library_with(SLOT_OF(clGetPlatformIDs), function) && library_count < LIBRARIES_MAX;
    if (is_new) {
        libraries[library_count].exports = exports;
        libraries[library_count].verdict = is_static ? LEAVE_ALONE : UNDECIDED;
        library_count++;
    }
    state_unlock();
    if (is_new && is_static && !loaded_object_mentions(object, "OPENCL_LAYERS"))
        report_unseen(function, "is linked statically, so its calls cannot be redirected");
    return true;
}

// ---- Binding

static any_handler enter_library;

// What the program should call in place of `real`, which is one of the library's exports.
static void *stand_in(struct library *library, const struct function *function, void *real)
{
    if (library->verdict != UNDECIDED)
        return library->verdict == REBIND ? function->wrapper : real;
    void *closure = closure_pointer((struct closure){(void *)enter_library, real, (void *)function});
    if (!closure)
        missed_an_import = true;
    return closure ? closure : real;
}

// Where the dynamic loader would bind an import that has not been called yet.
static void *resolve(const struct loaded_object *object, const struct function *function)
{
    void *found = dlsym(RTLD_DEFAULT, function->name);
    if (found && loaded_object_is_stub(found))
        return libraries[0].exports.slots[function->slot];
    return found ? found : dlsym(object->handle, function->name);
}

static void *choose_import(const char *name, const void *bound)
{
    const struct loaded_object *object = thread.rebinding;
    const struct function *function = opencl_function_named(name);
    if (!function || bound == function->wrapper)
        return NULL;
    const struct closure *closure = closure_behind(bound);
    void *real = closure ? closure->function : bound ? (void *)bound : resolve(object, function);
    struct library *library = real ? library_with(function->slot, real) : NULL;
    if (!library) {
        // Another library stands before this function, and calls the real one in a way of its own.
        if (real && !loaded_object_is_stub(real))
            missed_an_import = true;
        return NULL;
    }
    if (loaded_object_contains(object, (void *)library->exports.named.clGetPlatformIDs))
        return NULL;
    void *chosen = stand_in(library, function, real);
    return chosen == (bound ? bound : real) ? NULL : chosen;
}

static bool rebind_object(const struct loaded_object *object, void *chooser)
{
    thread.rebinding = object;
    if (!loaded_object_rebind(object, (import_chooser *)chooser))
        missed_an_import = true;
    thread.rebinding = NULL;
    return true;
}

static void rebind_all(void)
{
    visit_objects(rebind_object, (void *)choose_import);
    report_missed_imports();
}

static bool new_imports_need_binding(void)
{
    for (size_t i = 0; i < library_count; i++)
        if (libraries[i].verdict == REBIND || (libraries[i].verdict == UNDECIDED && !libraries[i].is_driver))
            return true;
    return false;
}

static void *notice_import(const char *name, const void *bound)
{
    if (choose_import(name, bound))
        missed_an_import = true;
    return NULL;
}

// A plugin that registers itself is never looked into, so nothing told us to bind it. A forked child may have
// inherited the lock on the list of libraries from a thread that it does not have.
static void notice_unbound_objects(void)
{
    if (getpid() != rebinding_process || loaded_objects_generation() == seen_generation)
        return;
    visit_objects(rebind_object, (void *)notice_import);
    report_missed_imports();
}

// ---- A library's first call

static bool stop_at_driver(const struct loaded_object *object, void *found)
{
    const void *lookup = dlsym(object->handle, "clGetExtensionFunctionAddress");
    if (!loaded_object_contains(object, lookup) || loaded_object_is_stub(lookup))
        return true;
    // One that has the whole API may be the very library that the program calls.
    const struct library *library = library_with(SLOT_OF(clGetExtensionFunctionAddress), lookup);
    bool may_be_called = library && !library->is_driver;
    *(bool *)found = !may_be_called;
    return may_be_called;
}

// A library's constructor may call OpenCL before its imports are ours. A driver that is loaded already gives that away.
static void notice_earlier_calls(void)
{
    static atomic_bool any_was_tried;
    KEEP_ERRNO;
    bool found = false;
    if (!any_was_tried)
        visit_objects(stop_at_driver, &found);
    if (!atomic_exchange(&any_was_tried, true) && found)
        missed_an_import = true;
}

// True if that has also answered the query for the program.
static bool decide(struct library *library, struct platform_query *query)
{
    __typeof__(clGetPlatformIDs) *get_platforms = library->exports.named.clGetPlatformIDs;
    uint32_t own_bit = UINT32_C(1) << (library - libraries);
    notice_earlier_calls();
    thread.trying_mask |= own_bit;
    bool carried = route_carries(get_platforms, query);
    thread.trying_mask &= ~own_bit;

    KEEP_ERRNO;
    bool has_layer = carried || layer_is_in((void *)get_platforms);
    enum verdict verdict = !has_layer && route_claim(&library->exports) ? REBIND : LEAVE_ALONE, undecided = UNDECIDED;
    if (atomic_compare_exchange_strong(&library->verdict, &undecided, verdict)) {
        if (!has_layer && verdict == LEAVE_ALONE)
            route_report_second_library((void *)get_platforms);
        rebind_all();
        if (verdict == REBIND) {
            rebinding_process = getpid();
            atexit(notice_unbound_objects);
        }
    }
    return query->is_programs && library->verdict == LEAVE_ALONE;
}

// A loader looks these two up in each driver, and first of all asks for clIcdGetPlatformIDsKHR.
static bool is_loaders_call(struct library *library, size_t slot, word first_argument)
{
    if (slot == SLOT_OF(clGetExtensionFunctionAddress) && first_argument &&
        strncmp((const char *)first_argument, "clIcd", strlen("clIcd")) == 0)
        library->is_driver = true;
    return library->is_driver && (slot == SLOT_OF(clGetExtensionFunctionAddress) || slot == SLOT_OF(clGetPlatformInfo));
}

static word enter_library(const struct closure *call, ANY_PARAMETERS)
{
    const struct function *function = call->context;
    struct library *library = library_with(function->slot, call->function);
    // A driver that is being loaded may call back into its loader.
    if (library->verdict == UNDECIDED && !(thread.trying_mask >> (library - libraries) & 1) &&
        !is_loaders_call(library, function->slot, w0)) {
        cl_uint count;
        struct platform_query query = {.count = &count};
        if (function->slot == SLOT_OF(clGetPlatformIDs))
            query = (struct platform_query){(cl_uint)w0, (cl_platform_id *)w1, (cl_uint *)w2, true, CL_SUCCESS};
        if (decide(library, &query))
            return (word)query.status;
    }
    return CALL_ANY(library->verdict == REBIND ? function->wrapper : call->function);
}

// ---- The probe's call

static void look_at_new_objects(void)
{
    uint64_t generation = loaded_objects_generation();
    if (generation == seen_generation)
        return;
    visit_objects(list_if_opencl, NULL);
    if (new_imports_need_binding())
        rebind_all();
    seen_generation = generation;
}

ENTRY_POINT fallback_entry gpuline_opencl_fallback;

void *gpuline_opencl_fallback(const char *name, void *found)
{
    if (thread.is_looking || !recorder_attach() || !recorder_traces("opencl"))
        return NULL;
    state_guard_forks();
    look_at_new_objects();
    const struct function *function = found ? opencl_function_named(name) : NULL;
    struct library *library = function ? library_with(function->slot, found) : NULL;
    void *chosen = library ? stand_in(library, function, found) : NULL;
    return chosen == found ? NULL : chosen;
}
