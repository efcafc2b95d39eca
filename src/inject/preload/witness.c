// Watches which GPU drivers the process loads, and leaves a notice for each API that no back end records.
//
// A notice is posted as soon as a driver is seen, and withdrawn when a back end takes the API on. So it is right
// however the process ends.
#include "inject/preload/lookup.h"
#include "spool/evidence.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KNOWN_LIBRARIES 512

static struct recording_address address;
static _Atomic pid_t starter; // 0 until we know of a recording

// Any thread writes these, and then calls review().
static _Atomic uint32_t covered;
static _Atomic bool has_new_library;
static _Atomic(const char *) bypassing_driver; // a Vulkan driver that something other than a loader has opened

static _Atomic uint32_t reviews_wanted;
// Only the thread that is reviewing uses these.
static struct evidence evidence;
static struct notice posted[API_COUNT];

static const char *own_variable(const char *name, const void *unused)
{
    (void)unused;
    return getenv(name);
}

static int add_object(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    evidence_add_library(&evidence, object->dlpi_name);
    return 0;
}

static void update_notices(void)
{
    if (atomic_exchange(&has_new_library, false))
        dl_iterate_phdr(add_object, NULL);
    evidence.covered = covered;
    if (bypassing_driver) {
        evidence.bypasses_vulkan_loader = true;
        notice_set_name(evidence.library[ROLE_VULKAN_DRIVER], bypassing_driver);
    }
    evidence.variable = own_variable;
    for (enum gpu_api api = 0; api < API_COUNT; api++) {
        struct notice notice = evidence_judge(&evidence, api);
        if (notice.cause == posted[api].cause)
            continue;
        if (notice.cause != ABSENCE_NONE)
            notice_post(&address, &notice);
        if (posted[api].cause != ABSENCE_NONE)
            notice_withdraw(&address, &posted[api]);
        posted[api] = notice;
    }
}

// This may run under the dynamic loader's lock, so no thread waits: the one that came first does the others' turns.
static void review(void)
{
    if (!starter || atomic_fetch_add(&reviews_wanted, 1) != 0)
        return;
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    for (uint32_t wanted = 1; wanted; wanted = atomic_fetch_sub(&reviews_wanted, wanted) - wanted) {
        // Never contended. It shows a program's ThreadSanitizer, which cannot see our atomics, that turns are ordered.
        static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
        pthread_mutex_lock(&turn);
        update_notices();
        pthread_mutex_unlock(&turn);
    }
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

__attribute__((visibility("default"))) void gpuline_witness_covers(enum gpu_api api)
{
    if (!(atomic_fetch_or(&covered, 1U << api) >> api & 1))
        review();
}

// By name as well as by address, since a library that was closed leaves its address to the next.
static bool is_new(const struct link_map *library)
{
    static _Atomic uint64_t known[KNOWN_LIBRARIES];
    uint64_t hash = library->l_addr;
    for (const char *letter = library->l_name; *letter; letter++)
        hash = (hash ^ (uint8_t)*letter) * UINT64_C(0x100000001b3);
    return atomic_exchange(&known[(hash >> 32) % KNOWN_LIBRARIES], hash) != hash;
}

static bool is_vulkan_loader(const char *path)
{
    struct evidence of_path = {0};
    evidence_add_library(&of_path, path);
    return evidence_has(&of_path, ROLE_VULKAN_LOADER);
}

// A program may try the name on any library, the loader included, to learn what it has opened.
static bool note_if_bypassing(void *handle, const char *name, const void *caller)
{
    static char driver[NOTICE_NAME_SIZE];
    static atomic_flag is_noted = ATOMIC_FLAG_INIT;
    Dl_info asker;
    if (strcmp(name, "vk_icdGetInstanceProcAddr") != 0 || !dladdr(caller, &asker) || !asker.dli_fname ||
        is_vulkan_loader(asker.dli_fname) || !real_dlsym()(handle, name) || atomic_flag_test_and_set(&is_noted))
        return false;
    notice_set_name(driver, ((const struct link_map *)handle)->l_name);
    bypassing_driver = driver;
    return true;
}

void witness_lookup(void *handle, const char *name, const void *caller)
{
    if (!starter)
        return;
    bool bypasses = note_if_bypassing(handle, name, caller);
    // In glibc a handle is the library's link map.
    if (is_new(handle) || bypasses) {
        has_new_library = true;
        review();
    }
}

// The mapping shows the launcher, in /proc, that this process and those that it forks speak for themselves.
static void show_presence(void)
{
    char name[ADDRESS_TEXT_SIZE];
    address_uid_file(address.uid, name);
    int fd = address_open(&address, name, O_RDONLY);
    if (fd < 0)
        return;
    (void)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
    close(fd);
}

__attribute__((constructor(101))) static void look_at_start(void)
{
    int saved_errno = errno;
    if (address_from_environment(&address)) {
        starter = getpid();
        show_presence();
    }
    errno = saved_errno;
    has_new_library = true;
    review();
}

// For a library that was opened and never asked for anything. A forked child may have inherited the lock on the list
// of libraries from a thread that it does not have, so it leaves that alone.
__attribute__((destructor)) static void look_at_exit(void)
{
    has_new_library = starter == getpid();
    review();
}
