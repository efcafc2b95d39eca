#include "launcher/descendants.h"

#include "base/proc.h"
#include "launcher/telemetry/poller.h"
#include "spool/futex.h"
#include "spool/ticks.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>

// Loading any GPU driver takes longer than the first period. The second applies once no process has started for a
// while.
#define BRISK_PERIOD_NS (8 * NS_PER_MS)
#define CALM_PERIOD_NS (50 * NS_PER_MS)
#define CALM_AFTER_NS (2000 * NS_PER_MS)
// Some containers show no newest pid.
#define LIST_PERIOD_MAX_NS (200 * NS_PER_MS)
// Looking takes at most one part in so many of a processor's time, after a first allowance.
#define TIME_SHARE 100
#define ALLOWANCE_NS (30 * NS_PER_MS)

enum standing {
    UNDECIDED,
    DOUBTFUL, // an orphan that did not seem ours, but may have been in the middle of an exec
    STRANGER,
    DESCENDANT,
};

struct listed_process {
    int pid;
    enum standing standing;
    bool is_being_decided;
    struct inspection inspection;
};

void descendants_open(struct descendants *descendants, const struct recording_address *address, notice_taker *take,
                      void *context)
{
    *descendants = (struct descendants){0};
    inspector_open(&descendants->inspector, address, take, context);
}

static int compare_pids(const void *left, const void *right)
{
    return ((const struct listed_process *)left)->pid - ((const struct listed_process *)right)->pid;
}

static struct listed_process *find(const struct descendants *descendants, int pid)
{
    const struct listed_process key = {.pid = pid};
    return descendants->listed.count
               ? bsearch(&key, descendants->listed.items, descendants->listed.count, sizeof key, compare_pids)
               : NULL;
}

static void list_one(void *context, int pid)
{
    struct descendants *descendants = context;
    const struct listed_process *known = find(descendants, pid);
    (void)array_push(&descendants->next, known ? *known : (struct listed_process){.pid = pid});
}

static void list(struct descendants *descendants)
{
    descendants->next.count = 0;
    proc_visit(list_one, descendants);
    descendants->listed.count = 0;
    if (!descendants->next.count || !array_reserve(&descendants->listed, descendants->next.count))
        return;
    descendants->listed.count = descendants->next.count;
    memcpy(descendants->listed.items, descendants->next.items,
           descendants->next.count * sizeof *descendants->next.items);
    qsort(descendants->listed.items, descendants->listed.count, sizeof *descendants->listed.items, compare_pids);
}

// One whose parent has just gone is in doubt too, until the next look shows who has adopted it.
static void decide(struct descendants *descendants, struct listed_process *process)
{
    struct inspector *inspector = &descendants->inspector;
    struct process_facts facts;
    if (process->standing >= STRANGER || process->is_being_decided || !inspector_read(inspector, process->pid, &facts))
        return;
    struct listed_process *parent = find(descendants, facts.parent);
    process->is_being_decided = true;
    if (parent)
        decide(descendants, parent);
    process->is_being_decided = false;
    bool is_ours = facts.parent == inspector->own_pid || (parent && parent->standing == DESCENDANT) ||
                   (descendants->is_detached && inspector_knows_address(inspector, process->pid));
    bool is_sure =
        process->standing == DOUBTFUL || (!descendants->is_detached && parent && parent->standing == STRANGER);
    process->standing = is_ours && process->pid != inspector->own_pid ? DESCENDANT : is_sure ? STRANGER : DOUBTFUL;
}

// Listing /proc is most of the cost of a look, and is needed only if some process has started. One that has only just
// got its pid may not be listed yet, so that holds for the next look too.
static bool may_have_news(struct descendants *descendants, uint64_t now_ns)
{
    int newest_pid = proc_newest_pid();
    bool had_news = descendants->has_news;
    descendants->has_news = newest_pid != descendants->newest_pid;
    descendants->newest_pid = newest_pid;
    return had_news || descendants->has_news || now_ns - descendants->listed_at_ns >= LIST_PERIOD_MAX_NS;
}

static struct headcount look(struct descendants *descendants, bool is_thorough)
{
    struct headcount count = {0};
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
    if (may_have_news(descendants, now_ns) || is_thorough) {
        list(descendants);
        descendants->listed_at_ns = now_ns;
    }
    for (size_t i = 0; i < descendants->listed.count; i++) {
        struct listed_process *process = &descendants->listed.items[i];
        struct process_facts facts;
        decide(descendants, process);
        if (process->standing != DESCENDANT || !inspector_read(&descendants->inspector, process->pid, &facts) ||
            facts.has_exited)
            continue;
        // It loads a GPU's libraries, and is no part of the program.
        if (strcmp(facts.name, POLLER_NAME) == 0)
            continue;
        inspect(&descendants->inspector, &facts, &process->inspection, now_ns);
        if (process->inspection.began_ns > descendants->changed_at_ns)
            descendants->changed_at_ns = process->inspection.began_ns;
        count.alive++;
        count.attached += is_thorough && inspector_finds_recorder(&descendants->inspector, process->pid);
    }
    return count;
}

int64_t descendants_watch(struct descendants *descendants)
{
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
    if (now_ns >= descendants->due_at_ns) {
        uint64_t used_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        look(descendants, false);
        uint64_t cost_ns = (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - used_before_ns) * TIME_SHARE;
        descendants->paid_until_ns =
            (descendants->paid_until_ns > now_ns ? descendants->paid_until_ns : now_ns) + cost_ns;
        descendants->due_at_ns =
            now_ns + (now_ns - descendants->changed_at_ns < CALM_AFTER_NS ? BRISK_PERIOD_NS : CALM_PERIOD_NS);
        if (descendants->paid_until_ns > descendants->due_at_ns + ALLOWANCE_NS * TIME_SHARE)
            descendants->due_at_ns = descendants->paid_until_ns - ALLOWANCE_NS * TIME_SHARE;
    }
    return (int64_t)(descendants->due_at_ns - now_ns);
}

struct headcount descendants_count(struct descendants *descendants)
{
    return look(descendants, true);
}

void descendants_detach(struct descendants *descendants)
{
    descendants->is_detached = true;
    descendants->inspector.own_pid = proc_own_pid();
    setsid();
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    DIR *descriptors = opendir("/proc/self/fd");
    // Our own are all marked close-on-exec, and those that we were given cannot be.
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd <= STDERR_FILENO || fcntl(fd, F_GETFD) == 0)
            dup2(nothing, fd);
    }
    if (descriptors)
        closedir(descriptors);
}

void descendants_close(struct descendants *descendants)
{
    inspector_close(&descendants->inspector);
    array_free(&descendants->listed);
    array_free(&descendants->next);
}
