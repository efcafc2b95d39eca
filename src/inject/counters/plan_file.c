// Reads the launcher's plan. What it allocates lasts as long as the process.
#include "inject/common/keep_errno.h"
#include "inject/core/process.h"
#include "inject/counters/collection.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct collection plans[2];
static size_t plan_count;
static bool is_loaded;

static size_t count_key(struct bytes rest, const char *key)
{
    size_t count = 0;
    for (struct arg arg; args_next(&rest, &arg);)
        count += bytes_are(arg.key, key);
    return count;
}

static void read_probe_field(struct probe *probe, const struct arg *arg)
{
    if (bytes_are(arg->key, "kind"))
        probe->kind = (uint32_t)arg->number;
    else if (bytes_are(arg->key, "event"))
        probe->event = (uint64_t)arg->number;
    else if (bytes_are(arg->key, "use"))
        probe->use = (enum counter_use)arg->number;
    else if (bytes_are(arg->key, "input"))
        probe->is_input = arg->number;
}

// `texts` has room for every text with a NUL after it, since each has a longer heading in the file.
static void read_lists(struct collection *plan, struct bytes rest, char *texts)
{
    uint32_t pass = 0;
    for (struct arg arg; args_next(&rest, &arg);) {
        const char *text = texts;
        texts = (char *)bytes_copy((uint8_t *)texts, arg.text.data, arg.text.size) + 1;
        if (bytes_are(arg.key, "pass"))
            pass = (uint32_t)arg.number;
        else if (bytes_are(arg.key, "matcher"))
            plan->matcher = text;
        else if (bytes_are(arg.key, "kernel"))
            plan->patterns[plan->pattern_count++] = text;
        else if (bytes_are(arg.key, "wanted"))
            plan->wanted[plan->wanted_count++].name = text;
        else if (bytes_are(arg.key, "formula") && plan->wanted_count)
            plan->wanted[plan->wanted_count - 1].formula = text;
        else if (bytes_are(arg.key, "probe"))
            plan->probes[plan->probe_count++] = (struct probe){.name = text, .pass = pass, .use = USE_PLAIN};
        else if (plan->probe_count)
            read_probe_field(&plan->probes[plan->probe_count - 1], &arg);
    }
}

static size_t first_probe_of(const struct collection *plan, const char *name)
{
    size_t probe = 0;
    while (probe < plan->probe_count &&
           (plan->probes[probe].use != USE_PLAIN || strcmp(plan->probes[probe].name, name) != 0))
        probe++;
    return probe;
}

static bool parse_plan(struct collection *plan, struct bytes file)
{
    *plan = (struct collection){
        .texts = calloc(file.size, 1),
        .collector = (enum counter_collector)args_integer(file, "collector", COLLECTOR_PERF),
        .user_space_only = args_integer(file, "user_space_only", 0),
        .skip = args_integer(file, "skip", 0),
        .count = args_integer(file, "count", INT64_MAX),
        .probes = calloc(count_key(file, "probe") + 1, sizeof *plan->probes),
        .wanted = calloc(count_key(file, "wanted") + 1, sizeof *plan->wanted),
        .patterns = (const char **)calloc(count_key(file, "kernel") + 1, sizeof *plan->patterns),
    };
    if (!plan->texts || !plan->probes || !plan->wanted || !plan->patterns)
        return false;
    read_lists(plan, file, plan->texts);
    for (size_t i = 0; i < plan->wanted_count; i++)
        plan->wanted[i].probe = first_probe_of(plan, plan->wanted[i].name);
    return true;
}

static bool parse(struct bytes file)
{
    struct arg other;
    bool has_other = args_find(file, "also", &other);
    plan_count = 1 + has_other;
    return parse_plan(&plans[0], file) && (!has_other || parse_plan(&plans[1], other.text));
}

static void load(void)
{
    int fd = address_open(&recorder_address, COUNTER_PLAN_FILE_NAME, O_RDONLY);
    if (fd < 0 && errno == ENOENT)
        return;
    off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    void *file = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    if (file != MAP_FAILED) {
        is_loaded = parse((struct bytes){file, (size_t)size});
        munmap(file, (size_t)size);
    }
    if (fd >= 0)
        close(fd);
    if (!is_loaded)
        recorder_problem(PROBLEM_COUNTERS_FAILED, 1, NULL);
}

const struct collection *collection_for(enum counter_collector collector)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    KEEP_ERRNO;
    pthread_once(&once, load);
    for (size_t i = 0; is_loaded && i < plan_count; i++)
        if (plans[i].collector == collector)
            return &plans[i];
    return NULL;
}

size_t collection_pass_end(const struct collection *collection, size_t first)
{
    size_t end = first;
    while (end < collection->probe_count && collection->probes[end].pass == collection->probes[first].pass)
        end++;
    return end;
}
