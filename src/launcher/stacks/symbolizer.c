#include "launcher/stacks/symbolizer.h"

#include "dialect/code.h"
#include "dialect/rank_waits.h"
#include "spool/futex.h"
#include "spool/ticks.h"
#include "symbols/symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>

// Naming gets one part in so many of the time.
#define TIME_SHARE 200
#define PERIOD_LEAST_NS (1000 * NS_PER_MS)
#define PERIOD_MOST_NS (60000 * NS_PER_MS)
// A hung job's launcher often kills us, and leaves no time to name what says where each rank is: the program's own
// code, and MPI's. So those modules are named every second, from an allowance that is this large when full, and that
// gets one part in so many of the time.
#define ALLOWANCE_MOST_NS (1000 * NS_PER_MS)
#define ALLOWANCE_SHARE 1000
// A failure may pass, as for want of a descriptor.
#define FAILURES_MAX 3
// Of the descriptors that we may have, one in so many may hold a module.
#define FILE_SHARE 8

struct unnamed {
    ARRAY(uint64_t) addresses;
    ARRAY(uint32_t) ids;
};

struct named_module {
    struct buffer path, build_id;
    enum code_owner owner;
    int fd; // held, since the file may be deleted or built again; or -1
    int failures;
    struct unnamed unnamed;
};

struct naming {
    struct outbox *outbox;
    struct named_module *module;
    struct unnamed unnamed;
    struct buffer fields;
};

static void add_frame(struct naming *naming, const struct symbol_frame *frame)
{
    struct named_module *module = naming->module;
    enum code_owner owner = frame->file ? code_owner_of(bytes_of(frame->file)) : CODE_OWN;
    struct buffer *fields = &naming->fields;
    buffer_append_arg(fields, arg_text(PLACE_FUNCTION, frame->function));
    buffer_append_arg(fields, arg_bytes(PLACE_FILE, frame->file ? bytes_of(frame->file) : buffer_bytes(&module->path)));
    buffer_append_arg(fields, arg_integer(PLACE_LINE, frame->file ? frame->line : 0));
    buffer_append_arg(fields, arg_integer(PLACE_OWNER, most_of(owner, module->owner)));
}

static void name_place(void *context, size_t index, const struct symbol_frame *frames, size_t count)
{
    struct naming *naming = context;
    bool is_python = module_is_python(buffer_bytes(&naming->module->path));
    if (!is_python && (!count || !frames[0].function))
        return;
    naming->fields.size = 0;
    for (const struct symbol_frame *frame = frames; count--; frame++)
        if (frame->function && !(is_python && function_is_python_plumbing(bytes_of(frame->function))))
            add_frame(naming, frame);
    outbox_define(naming->outbox, DEFINE_PLACE, naming->unnamed.ids.items[index], buffer_bytes(&naming->fields));
}

static int open_module(struct named_module *module)
{
    return open(buffer_text(&module->path), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static void report_failure(struct naming *naming, const char *cause)
{
    char message[PROBLEM_MESSAGE_MAX];
    snprintf(message, sizeof message, "The frames of %.200s have addresses in place of names: %.250s.",
             buffer_text(&naming->module->path), cause);
    if (!naming->module->failures++)
        outbox_add_problem(naming->outbox, PROBLEM_STACKS_UNNAMED, message);
}

static void name_module(struct naming *naming)
{
    struct named_module *module = naming->module;
    struct module_file file = {module->fd >= 0 ? module->fd : open_module(module), buffer_bytes(&module->build_id)};
    if (file.fd < 0) {
        report_failure(naming, strerror(errno));
        return;
    }
    enum symbols_outcome outcome =
        symbols_find(&file, naming->unnamed.addresses.items, naming->unnamed.addresses.count, name_place, naming);
    if (outcome != SYMBOLS_READ)
        report_failure(naming,
                       outcome == SYMBOLS_OTHER_BUILD ? "the file has changed since it was loaded" : error_message());
    if (file.fd != module->fd)
        close(file.fd);
}

static void unnamed_free(struct unnamed *unnamed)
{
    array_free(&unnamed->addresses);
    array_free(&unnamed->ids);
}

static bool is_urgent(const struct named_module *module)
{
    return module->owner == CODE_OWN || module_is_mpi(buffer_bytes(&module->path));
}

static bool take_module(struct symbolizer *symbolizer, size_t index, bool only_urgent, struct naming *naming)
{
    pthread_mutex_lock(&symbolizer->lock);
    naming->module = index < symbolizer->modules.count ? symbolizer->modules.items[index] : NULL;
    if (naming->module && (!only_urgent || is_urgent(naming->module))) {
        naming->unnamed = naming->module->unnamed;
        naming->module->unnamed = (struct unnamed){0};
    }
    pthread_mutex_unlock(&symbolizer->lock);
    return naming->module != NULL;
}

// Returns how long it took.
static int64_t name_modules(struct symbolizer *symbolizer, bool only_urgent)
{
    struct naming naming = {.outbox = symbolizer->outbox};
    uint64_t start_ns = clock_read_ns(CLOCK_MONOTONIC);
    pthread_mutex_lock(&symbolizer->naming);
    for (size_t i = 0; take_module(symbolizer, i, only_urgent, &naming); i++) {
        if (naming.unnamed.ids.count && naming.module->failures < FAILURES_MAX)
            name_module(&naming);
        unnamed_free(&naming.unnamed);
    }
    pthread_mutex_unlock(&symbolizer->naming);
    buffer_free(&naming.fields);
    return (int64_t)(clock_read_ns(CLOCK_MONOTONIC) - start_ns);
}

void symbolizer_name_all(struct symbolizer *symbolizer)
{
    name_modules(symbolizer, false);
}

static void *run(void *argument)
{
    struct symbolizer *symbolizer = argument;
    prctl(PR_SET_NAME, "gpuline-symbols");
    int64_t due_in_ns = 0, allowance_ns = ALLOWANCE_MOST_NS;
    while (worker_sleep(&symbolizer->worker, PERIOD_LEAST_NS)) {
        due_in_ns -= PERIOD_LEAST_NS;
        allowance_ns = least_of(allowance_ns + PERIOD_LEAST_NS / ALLOWANCE_SHARE, ALLOWANCE_MOST_NS);
        if (due_in_ns <= 0)
            due_in_ns = least_of(name_modules(symbolizer, false) * TIME_SHARE, PERIOD_MOST_NS);
        else if (allowance_ns > 0)
            allowance_ns -= name_modules(symbolizer, true);
    }
    return NULL;
}

static struct named_module *module_of(struct symbolizer *symbolizer, struct bytes fields)
{
    struct bytes path = args_text(fields, PLACE_FILE), build_id = args_text(fields, PLACE_BUILD_ID);
    for (size_t i = symbolizer->modules.count; i--;) {
        struct named_module *module = symbolizer->modules.items[i];
        if (bytes_equal(buffer_bytes(&module->path), path) && bytes_equal(buffer_bytes(&module->build_id), build_id))
            return module;
    }
    struct named_module *module = allocate(1, sizeof *module);
    if (!module || !array_push(&symbolizer->modules, module))
        return free(module), NULL;
    buffer_append(&module->path, path.data, path.size);
    buffer_append(&module->build_id, build_id.data, build_id.size);
    module->owner = (enum code_owner)args_integer(fields, PLACE_OWNER, CODE_SYSTEM);
    struct rlimit files;
    bool may_hold = getrlimit(RLIMIT_NOFILE, &files) == 0 && symbolizer->open_files < files.rlim_cur / FILE_SHARE;
    module->fd = may_hold ? open_module(module) : -1;
    symbolizer->open_files += module->fd >= 0;
    return module;
}

void symbolizer_add(struct symbolizer *symbolizer, uint32_t id, struct bytes fields)
{
    int64_t address = args_integer(fields, PLACE_ADDRESS, VALUE_NULL);
    // The kernel's own library has no file.
    if (address == VALUE_NULL || !bytes_contain(args_text(fields, PLACE_FILE), "/"))
        return;
    pthread_mutex_lock(&symbolizer->lock);
    struct named_module *module = module_of(symbolizer, fields);
    struct unnamed *unnamed = module ? &module->unnamed : NULL;
    if (unnamed && array_reserve(&unnamed->ids, unnamed->ids.count + 1) &&
        array_push(&unnamed->addresses, (uint64_t)address))
        unnamed->ids.items[unnamed->ids.count++] = id;
    pthread_mutex_unlock(&symbolizer->lock);
}

void symbolizer_start(struct symbolizer *symbolizer)
{
    // Without it, the names come at the end.
    if (!symbolizer->worker.is_running && symbolizer->modules.count)
        worker_start(&symbolizer->worker, run, symbolizer);
}

void symbolizer_stop(struct symbolizer *symbolizer)
{
    worker_stop(&symbolizer->worker);
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    symbolizer_stop(symbolizer);
    for (size_t i = 0; i < symbolizer->modules.count; i++) {
        struct named_module *module = symbolizer->modules.items[i];
        if (module->fd >= 0)
            close(module->fd);
        buffer_free(&module->path);
        buffer_free(&module->build_id);
        unnamed_free(&module->unnamed);
        free(module);
    }
    array_free(&symbolizer->modules);
}
