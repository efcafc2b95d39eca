#include "launcher/recording.h"

#include "base/destination.h"
#include "base/file.h"
#include "base/proc.h"
#include "launcher/inbox.h"
#include "spool/counter_plan.h"
#include "spool/futex.h"
#include "spool/rank.h"
#include "spool/ticks.h"
#include "store/compact/excerpt.h"
#include "store/define.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#define REAP_PERIOD_NS (50 * NS_PER_MS)
// Ten times what it costs to ask after one, so that thousands do not take all our time.
#define REAP_PERIOD_PER_PROCESS_NS 50000
#define SAVE_PERIOD_NS (500 * NS_PER_MS)
// While records flow we poll, because a wake-up would cost the program a system call per chunk.
#define BUSY_SLEEP_NS NS_PER_MS
#define BUSY_BYTES 4096
// Helpers such as Python's resource tracker end just after their parent.
#define LINGER_GRACE_NS (300 * NS_PER_MS)
#define LINGER_SCAN_PERIOD_NS (1000 * NS_PER_MS)
#define EXEC_WINDOW_NS (30 * NS_PER_MS)
#define FLUSH_TIME_MAX_NS (1000 * NS_PER_MS)

static uint64_t now_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

static void sleep_ns(int64_t ns)
{
    nanosleep(&(struct timespec){0, ns}, NULL);
}

static void process_found(void *context, uint32_t process, int64_t pid)
{
    exit_watch_add(&((struct recording *)context)->exits, process, pid);
}

static void definition_found(void *context, const struct definition_header *header, struct bytes content)
{
    stacks_see_definition(&((struct recording *)context)->stacks, header, content);
    telemetry_see_definition(&((struct recording *)context)->telemetry, header, content);
}

static void stacks_wanted(void *context)
{
    stacks_complete(&((struct recording *)context)->stacks);
}

// A process can be found out both by its own word and through /proc.
static void take_notice(void *context, const struct notice *notice)
{
    struct recording *recording = context;
    int64_t subject = notice->cause < ABSENCE_NO_BACK_END ? API_COUNT : notice->api;
    if (!map_find(&recording->named_missing, notice->pid, subject) &&
        compactor_take_notice(recording->compactor, notice))
        map_slot(&recording->named_missing, notice->pid, subject);
}

static bool write_origin(struct recording *recording, bool spool_is_beside_trace)
{
    // A recording that starts paused begins with its first capture.
    bool starts_later = recording->control->capture.rules.starts_paused;
    const struct arg fields[] = {
        arg_integer("uid", (int64_t)recording->control->recording_uid),
        arg_integer("start_ns", starts_later ? VALUE_NULL : recording->calibration.first_wall_ns),
        arg_text("tool", "gpuline " GPULINE_VERSION),
        arg_text("spool", spool_is_beside_trace ? "" : recording->address.folder),
    };
    struct buffer origin = {0};
    define_fields(&origin, DEFINE_RECORDING, 0, fields, COUNT_OF(fields));
    bool written = !origin.failed && store_write_definitions(recording->writer, buffer_bytes(&origin));
    buffer_free(&origin);
    return written;
}

static bool write_counter_plan(struct recording *recording, struct bytes plan)
{
    int fd = openat(recording->spool.fd, COUNTER_PLAN_FILE_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = (fd >= 0 && file_write(fd, plan.data, plan.size)) ||
                   fail("cannot write in %s: %s. Give --spool-dir a local folder with room.", recording->address.folder,
                        strerror(errno));
    if (fd >= 0)
        close(fd);
    return written;
}

static uint64_t random_number(void)
{
    uint64_t number = clock_read_ns(CLOCK_REALTIME) * (uint64_t)getpid();
    if (getrandom(&number, sizeof number, GRND_NONBLOCK) < 0)
        errno = 0; // the clock will do
    return number & INT64_MAX;
}

static bool open_spool(struct recording *recording, const struct recording_options *options, struct spool_place *place)
{
    struct recording_address *address = &recording->address;
    *address = (struct recording_address){random_number(), random_number(), proc_own_pid(), .folder_fd = -1};
    if (!spool_place_choose(recording->trace.path, options->spool_parent, address->uid, place))
        return false;
    snprintf(address->folder, sizeof address->folder, "%s", buffer_text(&place->folder));
    spool_folder_delete_at(address->folder); // of a killed recording whose trace has just been replaced
    if (!spool_folder_create(&recording->spool, address->folder, address->uid))
        return false;
    address->folder_fd = recording->spool.fd;
    struct control *control = recording->control = recording->spool.control;
    control->system_time = options->system_time;
    control->spool_limit = options->spool_limit ? (uint64_t)options->spool_limit : place->limit;
    host_clock_start(&recording->calibration, control);
    if (!capture_plan_publish(&options->capture, control, recording->spool.fd))
        return false;
    control->magic = CONTROL_MAGIC;
    return true;
}

// Our program gets our address in the place of the one that we were given.
static void tell_outer_recording(void)
{
    struct recording_address outer;
    if (address_from_environment(&outer))
        notice_post(&outer, &(struct notice){.api = API_COUNT, .cause = ABSENCE_OTHER_RECORDING});
}

bool recording_open(struct recording *recording, int fd, const char *path, const struct recording_options *options)
{
    *recording = (struct recording){
        .trace.fd = fd, .wants_counters = options->counter_plan.size != 0, .inbox = -1, .relay = {-1, -1}};
    snprintf(recording->trace.path, sizeof recording->trace.path, "%s", path);
    struct spool_place place = {0};
    bool has_spool = open_spool(recording, options, &place);
    buffer_free(&place.folder);
    if (!has_spool)
        return false;
    recording->writer = store_writer_open(fd, path, STORE_FAST);
    if (!recording->writer || !write_origin(recording, place.is_beside_trace) ||
        !trace_file_note_start(&recording->trace))
        return false;
    if ((options->counter_plan.size && !write_counter_plan(recording, options->counter_plan)) ||
        (options->definitions.size && !store_write_definitions(recording->writer, options->definitions)))
        return false;
    recording->compactor =
        compactor_new(&recording->spool, recording->writer,
                      &(struct compactor_hooks){process_found, definition_found, stacks_wanted, recording});
    if (!recording->compactor)
        return false;
    stacks_open(&recording->stacks, options->stacks, &recording->spool, recording->compactor);
    telemetry_open(&recording->telemetry, options->telemetry, recording->control, recording->compactor);
    captures_open(&recording->captures, &options->capture, recording->control, recording->compactor, &recording->trace);
    if (!live_open(&recording->live, &recording->captures, recording->spool.fd, options->metrics_path))
        return false;
    compactor_save(recording->compactor);
    recording->inbox = inbox_open(&recording->address);
    descendants_open(&recording->descendants, &recording->address, take_notice, recording);
    tell_outer_recording();
    return true;
}

// A program that recorded nothing itself, such as a script, is listed only if it is the only one or was killed.
static void define_silent_program(struct recording *recording)
{
    if (!WIFSIGNALED(recording->wait_status) && atomic_load(&recording->control->spools_made))
        return;
    uint32_t id = atomic_fetch_add(&recording->control->last_process, 1) + 1;
    struct utsname system = {0};
    uname(&system);
    const char *name = recording->program->argv[0], *slash = strrchr(name, '/');
    const struct arg fields[] = {
        arg_integer("uid", (int64_t)((recording->control->recording_uid + id) & INT64_MAX)),
        arg_integer("pid", recording->program->pid),
        arg_integer("rank", rank_from_environment()),
        arg_text("host", system.nodename),
        arg_text("name", slash ? slash + 1 : name),
        exit_status_field(recording->wait_status),
    };
    define_fields(compactor_definitions(recording->compactor), DEFINE_PROCESS, id, fields, COUNT_OF(fields));
}

// Returns whether any child is left. Orphans of the program are our children too.
static bool reap_children(struct recording *recording)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        compactor_drain(recording->compactor); // its spool may not have been found yet
        bool recorded = exit_watch_reaped(&recording->exits, pid, status, compactor_definitions(recording->compactor));
        if (recording->program_ended || pid != recording->program->pid)
            continue;
        recording->program_ended = true;
        recording->wait_status = status;
        compactor_extend_span(recording->compactor);
        if (!recorded)
            define_silent_program(recording);
    }
    return pid == 0;
}

static void reap_spools(struct recording *recording)
{
    for (struct notice notice; inbox_next(recording->inbox, &recording->address, &notice);)
        take_notice(recording, &notice);
    recording->living = compactor_reap(recording->compactor);
    exit_watch_poll(&recording->exits, compactor_definitions(recording->compactor));
    atomic_store(&recording->control->only_bystanders_left,
                 recording->program_ended && !recording->living && !recording->lingering.attached);
    recording->reap_at_ns = now_ns() + REAP_PERIOD_NS + recording->living * REAP_PERIOD_PER_PROCESS_NS;
}

static struct drained drain(struct recording *recording)
{
    struct control *control = recording->control;
    host_clock_refine(&recording->calibration, control, atomic_load(&control->heartbeat_ticks));
    return compactor_drain(recording->compactor);
}

static bool flush_is_wanted(const struct recording *recording)
{
    return atomic_load(&recording->control->flushes_wanted) != atomic_load(&recording->control->flushes_done);
}

static void flush(struct recording *recording)
{
    uint32_t wanted = atomic_load(&recording->control->flushes_wanted);
    uint64_t deadline = now_ns() + FLUSH_TIME_MAX_NS;
    while (!compactor_drain(recording->compactor).caught_up && now_ns() < deadline)
        continue;
    reap_spools(recording);
    compactor_save_with_stacks(recording->compactor);
    atomic_store(&recording->control->heartbeat_ticks, host_clock_ticks(recording->control));
    atomic_store(&recording->control->flushes_done, wanted);
    futex_wake(&recording->control->flushes_done);
}

// Does what is due. Returns how much there was.
static struct drained work(struct recording *recording)
{
    captures_keep_time(&recording->captures);
    struct drained drained = drain(recording);
    live_work(&recording->live, recording->living != 0);
    captures_write_due(&recording->captures);
    int64_t next_look_ns = descendants_watch(&recording->descendants);
    recording->longest_rest_ns = next_look_ns < REAP_PERIOD_NS ? next_look_ns : REAP_PERIOD_NS;
    if (now_ns() >= recording->reap_at_ns)
        reap_spools(recording);
    if (now_ns() - recording->saved_at_ns >= SAVE_PERIOD_NS) {
        recording->saved_at_ns = now_ns();
        compactor_save(recording->compactor);
        // Starts the write-back without waiting for it, so that losing the machine costs only the tail.
        sync_file_range(recording->trace.fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    return drained;
}

// The caller has set `launcher_asleep` before looking for work, so that none can arrive unnoticed in between.
static void rest(struct recording *recording, struct drained drained)
{
    // Every tick converted so far is older than this.
    atomic_store(&recording->control->heartbeat_ticks, host_clock_ticks(recording->control));
    if (!drained.caught_up)
        return;
    if (drained.bytes >= BUSY_BYTES)
        sleep_ns(BUSY_SLEEP_NS);
    else
        futex_wait(&recording->control->launcher_asleep, 1,
                   captures_shorten_sleep(&recording->captures, recording->longest_rest_ns));
}

static struct drained begin_round(struct recording *recording, struct drained last)
{
    atomic_store(&recording->control->launcher_asleep, last.caught_up && last.bytes < BUSY_BYTES);
    stacks_work(&recording->stacks);
    telemetry_work(&recording->telemetry, recording->living != 0);
    return work(recording);
}

int recording_run(struct recording *recording, struct program *program)
{
    recording->program = program;
    char *const *last_argument = program->argv;
    while (last_argument[1])
        last_argument++;
    signals_start(&recording->relay, &recording->spool, recording->trace.fd, *last_argument);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    // Learning how a process ends takes a descriptor.
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

    int failure = program_release(program, &recording->address);
    captures_note_launch(&recording->captures);
    for (struct drained drained = {0}; !failure;) {
        drained = begin_round(recording, drained);
        if (flush_is_wanted(recording))
            flush(recording);
        signals_forward(&recording->relay, program->pid);
        reap_children(recording);
        if (recording->program_ended)
            break;
        rest(recording, drained);
    }
    stacks_stop(&recording->stacks);
    telemetry_stop(&recording->telemetry);
    signals_stop_relay(&recording->relay);
    return failure;
}

// The events of a ring are in the spool folder until now.
static bool replace_with_ring(struct recording *recording)
{
    struct destination destination;
    bool ok = destination_open(&destination, recording->trace.path, DESTINATION_SEEKABLE, true) &&
              excerpt_write_ring(recording->compactor, destination.fd, recording->trace.path) &&
              (fdatasync(destination.fd) == 0 || fail("cannot finish the trace: %s", strerror(errno))) &&
              destination_commit(&destination);
    destination_discard(&destination);
    return ok;
}

static bool write_end(struct recording *recording)
{
    if (recording->wants_counters && !atomic_load(&recording->control->counters_seen))
        define_problem(compactor_definitions(recording->compactor), PROBLEM_COUNTERS_ABSENT, 1, NULL);
    define_problem(compactor_definitions(recording->compactor), PROBLEM_SPOOL_REMOVED,
                   !spool_folder_is_intact(&recording->spool), NULL);
    reap_spools(recording);
    stacks_stop(&recording->stacks);
    telemetry_stop(&recording->telemetry);
    compactor_close(recording->compactor, ENDING_FINISHED);
    live_end(&recording->live);
    captures_write_rest(&recording->captures);
    // If this fails, the spool stays, and readers complete the trace from it.
    if (recording->control->capture.rules.ring_bytes ? !replace_with_ring(recording)
                                                     : !compactor_write_end(recording->compactor))
        return false;
    if (fdatasync(recording->trace.fd) != 0)
        return fail("cannot finish the trace: %s", strerror(errno));
    spool_folder_delete(&recording->spool, recording->address.folder);
    return true;
}

static bool count_lingering(struct recording *recording)
{
    recording->lingering = descendants_count(&recording->descendants);
    reap_spools(recording);
    return recording->living || recording->lingering.alive;
}

static bool anyone_lingers(struct recording *recording)
{
    if (count_lingering(recording))
        return true;
    sleep_ns(EXEC_WINDOW_NS);
    return count_lingering(recording);
}

static _Noreturn void leave_background(struct recording *recording, bool ok)
{
    live_close(&recording->live);
    _exit(!ok);
}

static _Noreturn void finish_in_background(struct recording *recording)
{
    descendants_detach(&recording->descendants);
    signals_restore();
    uint64_t scanned_at_ns = now_ns();
    for (struct drained drained = {0};;) {
        size_t was_living = recording->living;
        drained = begin_round(recording, drained);
        bool asked = flush_is_wanted(recording);
        if (asked || was_living > recording->living || now_ns() - scanned_at_ns >= LINGER_SCAN_PERIOD_NS) {
            scanned_at_ns = now_ns();
            // Whoever deletes the trace now has had it, and its name may be another recording's.
            if (!trace_file_follow(&recording->trace)) {
                spool_folder_delete(&recording->spool, recording->address.folder);
                leave_background(recording, true);
            }
            if (!anyone_lingers(recording) || !spool_folder_is_intact(&recording->spool))
                leave_background(recording, write_end(recording));
        }
        if (asked)
            flush(recording);
        rest(recording, drained);
    }
}

bool recording_finish(struct recording *recording)
{
    uint64_t deadline = now_ns() + LINGER_GRACE_NS;
    bool has_children = reap_children(recording);
    for (; has_children && now_ns() < deadline; has_children = reap_children(recording)) {
        rest(recording, (struct drained){BUSY_BYTES, work(recording).caught_up});
    }
    if (!trace_file_keep(&recording->trace)) {
        spool_folder_delete(&recording->spool, recording->address.folder);
        return fail("%s", buffer_text(&recording->trace.mishap));
    }
    if (!has_children)
        return write_end(recording);
    count_lingering(recording);
    flush(recording);
    live_stop(&recording->live);
    pid_t finisher = fork();
    if (finisher == 0)
        finish_in_background(recording);
    if (finisher > 0)
        live_hand_over(&recording->live);
    // With no finisher, the children's records stay in the spool, where readers find them.
    return true;
}

void recording_close(struct recording *recording, bool discard)
{
    if (discard && recording->control)
        spool_folder_delete(&recording->spool, recording->address.folder);
    live_close(&recording->live);
    stacks_close(&recording->stacks);
    telemetry_close(&recording->telemetry);
    captures_close(&recording->captures);
    compactor_free(recording->compactor);
    store_writer_free(recording->writer);
    spool_folder_close(&recording->spool);
    if (recording->inbox >= 0)
        close(recording->inbox);
    descendants_close(&recording->descendants);
    map_free(&recording->named_missing);
    exit_watch_free(&recording->exits);
    buffer_free(&recording->trace.mishap);
    close(recording->trace.fd);
}
