// Does what its arguments say, in turn, on the fake OpenCL driver.
//
//   ( ... )          inside an API call          ioctl=REQUEST ... )   inside an ioctl
//   repeat=N ... )   N times                     threads=N ... )       on N threads, all alive at once
//   fork ... )       in a child, and then in the parent
//   spin=MS          uses that much CPU time     sleep=US
//   pipe             a real ioctl                fail                  an API call that fails
//   rival            starts a thread that competes for this one's CPU
//   descriptors      prints how many are open    rings                 prints how many perf rings are mapped
//   refuse, kill     what seccomp does about perf_event_open from here on
//   exec ...         runs the rest as a command
#include "../opencl/fake_icd.h"
#include "fake_driver.h"
#include "spool/ticks.h"
#include "vendor/opencl_api.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static _Thread_local char **next_word;
static pthread_barrier_t all_alive;

static void run_block(void);
static void (*block_runner)(void) = run_block;

static void require(bool condition, const char *what)
{
    if (!condition) {
        perror(what);
        _exit(3);
    }
}

static cl_platform_id platform(void)
{
    static cl_platform_id found;
    require(found || clGetPlatformIDs(1, &found, NULL) == CL_SUCCESS, "platform");
    return found;
}

static void call(long unused)
{
    (void)unused;
    require(clGetPlatformInfo(platform(), FAKE_RUN, sizeof block_runner, (void *)&block_runner, NULL) == 0, "call");
}

static void failing_call(long unused)
{
    (void)unused;
    char small;
    require(clGetPlatformInfo(platform(), CL_PLATFORM_NAME, 1, &small, NULL) == CL_INVALID_VALUE, "fail");
}

static void fake_ioctl(long request)
{
    require(ioctl(FAKE_DEVICE, (unsigned long)request, &block_runner) == -1 && errno == EAGAIN, "ioctl");
}

static void real_ioctl(long unused)
{
    (void)unused;
    int ends[2], waiting = 0;
    require(pipe(ends) == 0 && write(ends[1], "abc", 3) == 3, "pipe");
    errno = EDOM;
    require(ioctl(ends[0], FIONREAD, &waiting) == 0 && waiting == 3 && errno == EDOM, "FIONREAD");
    close(ends[0]);
    close(ends[1]);
}

static void repeat(long count)
{
    for (char **block = next_word; count--; run_block())
        next_word = block;
}

static void *run_thread(void *block)
{
    next_word = (char **)block;
    run_block();
    pthread_barrier_wait(&all_alive);
    return (void *)next_word;
}

static void threads(long count)
{
    static pthread_t started[8192];
    pthread_attr_t small;
    void *after = NULL;
    platform();
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 20);
    pthread_barrier_init(&all_alive, NULL, (unsigned)count);
    for (long i = 0; i < count; i++)
        require(pthread_create(&started[i], &small, run_thread, (void *)next_word) == 0, "thread");
    for (long i = 0; i < count; i++)
        pthread_join(started[i], &after);
    next_word = (char **)after;
}

// The parent waits, and then runs the block too.
static void in_child(long unused)
{
    (void)unused;
    int status = 0;
    pid_t child = fork();
    require(child == 0 || (waitpid(child, &status, 0) == child && status == 0), "child");
    run_block();
    if (child == 0)
        _exit(0);
}

static void spin(long ms)
{
    uint64_t end_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + (uint64_t)ms * 1000000;
    while (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
        continue;
}

static void sleep_for(long us)
{
    nanosleep(&(struct timespec){us / 1000000, us % 1000000 * 1000}, NULL);
}

static void *spin_on(void *unused)
{
    spin(100000);
    return unused;
}

static void start_rival(long unused)
{
    (void)unused;
    cpu_set_t one;
    pthread_t rival = 0;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    require(sched_setaffinity(0, sizeof one, &one) == 0 && pthread_create(&rival, NULL, spin_on, NULL) == 0, "rival");
    pthread_detach(rival);
}

static void print_descriptors(long unused)
{
    (void)unused;
    int count = 0;
    for (int fd = 0; fd < 1024; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    printf("%d\n", count);
}

static void print_rings(long unused)
{
    (void)unused;
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    require(maps != NULL, "maps");
    for (char line[512]; fgets(line, sizeof line, maps);)
        count += strstr(line, "[perf_event]") != NULL;
    fclose(maps);
    printf("%d\n", count);
}

static void filter_perf(unsigned verdict)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, verdict),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0,
            "seccomp");
}

static void refuse_perf(long unused)
{
    (void)unused;
    filter_perf(SECCOMP_RET_ERRNO | EPERM);
}

static void kill_for_perf(long unused)
{
    (void)unused;
    filter_perf(SECCOMP_RET_KILL_PROCESS);
}

static void execute(long unused)
{
    (void)unused;
    execv(*next_word, next_word);
    require(false, "exec");
}

static const struct {
    const char *word;
    void (*run)(long number);
} actions[] = {
    {"(", call},
    {"ioctl", fake_ioctl},
    {"repeat", repeat},
    {"threads", threads},
    {"fork", in_child},
    {"spin", spin},
    {"sleep", sleep_for},
    {"pipe", real_ioctl},
    {"fail", failing_call},
    {"rival", start_rival},
    {"descriptors", print_descriptors},
    {"rings", print_rings},
    {"refuse", refuse_perf},
    {"kill", kill_for_perf},
    {"exec", execute},
};

static void run_block(void)
{
    while (*next_word) {
        const char *word = *next_word++;
        size_t length = strcspn(word, "="), count = sizeof actions / sizeof *actions, i = 0;
        if (*word == ')')
            return;
        while (i < count && (strlen(actions[i].word) != length || strncmp(actions[i].word, word, length) != 0))
            i++;
        require(i < count, word);
        actions[i].run(word[length] ? strtol(word + length + 1, NULL, 0) : 0);
    }
}

int main(int count, char **words)
{
    (void)count;
    fake_driver_link();
    next_word = words + 1;
    run_block();
    return 0;
}
