#include "inject/core/capture.h"

#include "spool/futex.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

struct control *recorder_control;
struct process_state *recorder_process;
char recorder_folder[PATH_MAX];
bool recorder_uses_cpu_counter;

enum {
    UNLOCKED,
    LOCKED,
    CONTENDED,
};

void process_lock(struct cold_section *section)
{
    section->saved_errno = errno;
    section->was_busy = recorder_thread.busy;
    recorder_thread.busy = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &section->cancel_state);
    uint32_t unlocked = UNLOCKED;
    if (atomic_compare_exchange_strong(&recorder_process->lock, &unlocked, LOCKED))
        return;
    while (atomic_exchange(&recorder_process->lock, CONTENDED) != UNLOCKED)
        futex_wait(&recorder_process->lock, CONTENDED, 1000 * NS_PER_MS);
}

void process_unlock(const struct cold_section *section)
{
    if (atomic_exchange(&recorder_process->lock, UNLOCKED) == CONTENDED)
        syscall(SYS_futex, &recorder_process->lock, FUTEX_WAKE, 1, NULL, NULL, 0);
    pthread_setcancelstate(section->cancel_state, NULL);
    recorder_thread.busy = section->was_busy;
    errno = section->saved_errno;
}

void *process_map_wiped(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    // This also covers _Fork() and clone(), which run no fork handler.
    madvise(memory, size, MADV_WIPEONFORK);
    return memory;
}

// For kernels before 4.14, which cannot wipe on fork.
static void wipe_after_fork(void)
{
    memset(recorder_process, 0, sizeof *recorder_process);
    writer_forget_after_fork();
}

static struct control *map_control(const char *folder)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/" CONTROL_FILE_NAME, folder) >= (int)sizeof path - 32)
        return NULL;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct control *control = MAP_FAILED;
    if (lseek(fd, 0, SEEK_END) >= CONTROL_SIZE)
        control = mmap(NULL, CONTROL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (control == MAP_FAILED)
        return NULL;
    if (control->magic == CONTROL_MAGIC)
        return control;
    munmap(control, CONTROL_SIZE);
    return NULL;
}

static void attach_once(void)
{
    const char *folder = secure_getenv(SPOOL_FOLDER_VARIABLE);
    struct control *control = folder ? map_control(folder) : NULL;
    if (!control)
        return;
    memcpy(recorder_folder, folder, strlen(folder) + 1);
    recorder_uses_cpu_counter = control->ticks_are_cpu_counter;
    recorder_process = process_map_wiped(sizeof *recorder_process);
    if (recorder_process && intern_init() && gate_init() && writer_init() &&
        pthread_atfork(NULL, NULL, wipe_after_fork) == 0) {
        watches_init(&control->capture.rules);
        recorder_control = control;
        system_time_init();
    } else {
        atomic_store(&control->spool_errno, ENOMEM);
        atomic_fetch_add(&control->lost[LOSS_NO_SPACE], 1);
    }
}

bool recorder_attach(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, attach_once);
    errno = saved_errno;
    return recorder_control != NULL;
}

// In the preloaded library, if that is here.
__attribute__((weak, visibility("default"))) void gpuline_witness_covers(enum gpu_api api);

void recorder_covers(enum gpu_api api)
{
    if (gpuline_witness_covers)
        gpuline_witness_covers(api);
}

uint32_t recorder_process_id(void)
{
    uint32_t id = atomic_load_explicit(&recorder_process->id, memory_order_relaxed);
    if (UNLIKELY(!id)) {
        uint32_t drawn = atomic_fetch_add(&recorder_control->last_process, 1) + 1;
        if (atomic_compare_exchange_strong(&recorder_process->id, &id, drawn))
            id = drawn;
    }
    return id;
}

int64_t recorder_new_correlation(void)
{
    return (int64_t)atomic_fetch_add_explicit(&recorder_process->last_correlation, 1, memory_order_relaxed) + 1;
}

void recorder_count_lost(uint64_t records)
{
    atomic_fetch_add(&recorder_control->lost[LOSS_BACKEND], records);
}
