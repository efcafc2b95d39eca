// Watches which GPU drivers the process loads, and leaves a notice for each API that no back end records.
//
// A notice is posted as soon as a driver is seen, and withdrawn when a back end takes the API on. So it is right
// however the process ends.
#include "inject/common/hash.h"
#include "inject/preload/lookup.h"
#include "spool/control.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KNOWN_LIBRARIES 512

static struct recording_address address;
static _Atomic pid_t starter; // 0 until we know of a recording
static uid_t first_user;
static char recorder_path[PATH_MAX];

// Any thread writes these, and then calls witness_review().
static _Atomic uint32_t covered;
static _Atomic bool has_new_library;

static _Atomic uint32_t reviews_wanted;
// Only the thread that is reviewing uses these.
// The mutex is never contended. It shows a program's ThreadSanitizer, which cannot see our atomics, that turns are
// ordered.
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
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

static void add_mapped_files(void)
{
    char text[PATH_MAX + 256];
    int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    ssize_t size;
    for (size_t kept = 0; fd >= 0 && (size = read(fd, text + kept, sizeof text - kept)) > 0;) {
        char *line = text, *end = text + kept + size;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1) {
            *newline = 0;
            evidence_add_library(&evidence, line);
        }
        kept = (size_t)(end - line);
        memmove(text, line, kept);
    }
    if (fd >= 0)
        close(fd);
}

// A forked child may have inherited the lock on the list of libraries from a thread that it does not have.
static bool may_walk_libraries(void)
{
    return starter == getpid();
}

static void update_notices(void)
{
    bool must_look = atomic_exchange(&has_new_library, false);
    if (must_look && may_walk_libraries())
        dl_iterate_phdr(add_object, NULL);
    else if (must_look)
        add_mapped_files();
    evidence.covered = covered;
    vulkan_drivers_describe(&evidence);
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
void witness_review(void)
{
    if (!starter || atomic_fetch_add(&reviews_wanted, 1) != 0)
        return;
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    for (uint32_t wanted = 1; wanted; wanted = atomic_fetch_sub(&reviews_wanted, wanted) - wanted) {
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
        witness_review();
}

// By name as well as by address, since a library that was closed leaves its address to the next.
static bool is_new(const struct link_map *library)
{
    static _Atomic uint64_t known[KNOWN_LIBRARIES];
    uint64_t hash = hash_more(library->l_addr, library->l_name, strlen(library->l_name));
    return atomic_exchange(&known[(hash >> 32) % KNOWN_LIBRARIES], hash) != hash;
}

void witness_lookup(void *handle)
{
    // In glibc a handle is the library's link map.
    const struct link_map *library = handle;
    if (!starter || !is_new(library))
        return;
    has_new_library = true;
    // Reading the mappings takes long, so a forked child leaves most libraries until its exit.
    if (may_walk_libraries() || evidence_role_of(library->l_name) != ROLE_COUNT)
        witness_review();
}

// Another thread may have been reviewing.
static void reset_after_fork(void)
{
    reviews_wanted = 0;
    turn = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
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
        const char *path = getenv(INJECT_LIBRARY_VARIABLE);
        snprintf(recorder_path, sizeof recorder_path, "%s", path ? path : "");
        first_user = geteuid();
        starter = getpid();
        pthread_atfork(NULL, NULL, reset_after_fork);
        show_presence();
    }
    errno = saved_errno;
    has_new_library = true;
    witness_review();
}

// NVTX loads the recorder only at its first call, and says nothing if it cannot.
static void report_if_cut_off(void)
{
    int saved_errno = errno;
    if (geteuid() != first_user && !evidence_has(&evidence, ROLE_RECORDER) &&
        faccessat(AT_FDCWD, recorder_path, R_OK, AT_EACCESS) != 0)
        notice_post(&address, &(struct notice){.api = API_COUNT, .cause = ABSENCE_OTHER_USER});
    errno = saved_errno;
}

__attribute__((destructor)) static void look_at_exit(void)
{
    // A library may have been opened and never asked for anything.
    if (may_walk_libraries())
        has_new_library = true;
    witness_review();
    if (starter)
        report_if_cut_off();
}
