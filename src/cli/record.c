#include "backends/backend.h"
#include "cli/capture_options.h"
#include "cli/progress.h"
#include "cli/record_counters.h"
#include "launcher/recording.h"
#include "launcher/system_time.h"
#include "report/overview.h"
#include "spool/evidence.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define SPOOL_LIMIT_MIN (256 << 10)

static const struct option_spec options[] = {
    {"output", 'o', "FILE", "the trace; expands %p (pid), %h (host), %q{VAR} and %rank%. Default: PROGRAM.gpuline"},
    {"force", 'f', NULL, "replace the trace if it exists"},
    {"quiet", 'q', NULL, "print no summary"},
    {"spool-dir", 0, "FOLDER",
     "where records wait to be compressed. Default: beside the trace, if that is a local disk"},
    {"spool-limit", 0, "SIZE", "the most that may wait per process; past it, records are dropped and counted"},
    {"system-time", 0, NULL, "split each API call into its own time, and time in the kernel driver or asleep"},
    {"stacks", 0, "on|sites|off",
     "call stacks, which name source lines: samples and call sites, only those sites, or none. Default: on"},
    {"metrics-file", 0, "FILE", "replace this file of Prometheus text every two seconds; expands as -o does"},
    {"telemetry", 0, "on|off",
     "read the GPUs' clocks, power, temperature and throttling ten times a second. Default: on"},
    BACKEND_OPTIONS,
    CAPTURE_OPTIONS,
    RECORD_COUNTER_OPTIONS,
    {0},
};

static const struct example examples[] = {
    {"gpuline record -- ./app --size 4096", "record into app.gpuline, and show where the time went"},
    {"gpuline record -o train.gpuline -- python train.py", "choose the trace's name"},
    {"mpirun -n 4 gpuline record -o run.%rank%.gpuline -- ./solver", "a trace per rank"},
    {"gpuline record --delay 60s --duration 5s -- ./server", "five seconds, once it has warmed up"},
    {"gpuline record --frame-marker step --schedule skip=10,active=3 -- python train.py", "three steps"},
    {"gpuline record --ring 64M --save-when 'frame>50ms' -- ./game", "a file for each stutter"},
    {"gpuline record --ring 64M --on-stall 30s -- python train.py", "always on, and say where a hang is"},
    {"gpuline record --counters memory --counter-kernel 'gemm*' -- ./app",
     "collect hardware counters for some kernels"},
    {0},
};

// Otherwise a file of ours could take a closed standard stream's number, and get the summary written into it.
static void hold_closed_streams(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

// Loaders pass over a library that fails without a word, and the run would then be spent on an empty trace.
static bool recorder_loads(const struct installation *installation)
{
    return dlopen(installation->inject_library, RTLD_NOW | RTLD_LOCAL) ||
           fail("the recorder does not load: %s. Build or install gpuline again on this machine.", dlerror());
}

static bool prepare_backends(const struct capture_plan *plan)
{
    struct installation installation;
    if (!installation_find(&installation) || !recorder_loads(&installation))
        return false;
    for (size_t i = 0; i < backend_count; i++)
        if (capture_plan_needs(plan, backends[i]->name) && !backends[i]->prepare(&installation))
            return false;
    if (preload_is_wanted() && !environment_preload(&installation, PRELOAD_LIBRARY))
        return fail("%s Or set GPULINE_OPENCL_FALLBACK=0 to do without it.", error_message());
    // The header's frames, starts and stops work whatever is traced.
    return environment_set(INJECT_LIBRARY_VARIABLE, installation.inject_library);
}

// A batch job should not pay for a long summary that nobody is watching. On a terminal, Ctrl-C skips it.
static bool summarise(struct trace *trace, const char *path)
{
    if (overview_is_quick(trace))
        return overview_print(trace, STDERR_FILENO);
    if (!isatty(STDERR_FILENO))
        return overview_print_brief(trace, STDERR_FILENO);
    fprintf(stderr, "%s is written. Ctrl-C skips its summary.\n", path);
    return overview_print(trace, STDERR_FILENO);
}

static void print_summary(const char *path)
{
    struct trace_options reading = TRACE_OPTIONS_DEFAULT;
    reading.progress = progress_show;
    struct trace *trace = trace_open(&path, 1, &reading);
    progress_clear();
    if (!trace || !summarise(trace, path))
        command_failure();
    if (trace)
        trace_close(trace);
}

static void explain_absences(const struct backend_request *request, uint32_t vendors_seen)
{
    for (size_t i = 0; i < backend_count; i++) {
        const char *explanation =
            backends[i]->explain_absence ? backends[i]->explain_absence(request, vendors_seen) : NULL;
        if (explanation)
            fprintf(stderr, "gpuline: %s\n", explanation);
    }
}

static int record_into(int fd, const char *path, struct program *program, const struct recording_options *settings,
                       const struct counter_runs *counters, bool quiet)
{
    struct recording recording;
    int failure = EXIT_FAILED;
    if (recording_open(&recording, fd, path, settings))
        failure = recording_run(&recording, program);
    else
        program_cancel(program);
    bool is_kept = !failure && recording_finish(&recording);
    if (!is_kept)
        command_failure();
    else if (recording.trace.mishap.size)
        fprintf(stderr, "gpuline: %s\n", buffer_text(&recording.trace.mishap));
    path = recording.trace.path;
    // What is at its path now is another's.
    bool is_lost = !is_kept && recording.trace.mishap.size;
    int status = recording.wait_status;
    uint32_t vendors_seen = 0;
    for (unsigned vendor = 0; !failure && vendor < VENDOR_COUNT; vendor++)
        vendors_seen |= atomic_load(&recording.control->vendor_seen[vendor]) ? 1U << vendor : 0;
    // Keeps the trace's lock through any further runs.
    int lock_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    signals_restore();
    recording_close(&recording, failure != 0);
    if (failure)
        unlink(path);
    else if (!is_lost && !counter_runs_replay(counters, program->argv, settings, path, status))
        command_failure();
    close(lock_fd);
    if (failure)
        return failure;
    if (!quiet && !is_lost)
        print_summary(path);
    explain_absences(&(struct backend_request){.words = program->argv, .traced = settings->capture.traced},
                     vendors_seen);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static int create_trace(const char *path, const struct capture_plan *plan)
{
    bool numbers_files = capture_plan_numbers_files(plan);
    if (numbers_files && !plan->force && !output_numbers_are_free(path))
        return -1;
    int fd = output_create(path, plan->force);
    if (fd >= 0 && numbers_files && plan->force)
        output_remove_numbered(path);
    return fd;
}

static int start(const struct arguments *arguments, struct recording_options *settings,
                 const struct counter_runs *counters)
{
    struct program program;
    hold_closed_streams();
    if (!prepare_backends(&settings->capture) || !program_fork(&program, arguments->operands))
        return command_failure();
    // Neither a closed pipe nor a file size limit may cost the program's exit status.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    struct buffer path = {0}, metrics_path = {0};
    const char *pattern = option_value(arguments, "output"), *metrics = option_value(arguments, "metrics-file");
    bool is_named = (!pattern || output_path_expand(pattern, program.pid, &path)) &&
                    (!metrics || output_path_expand(metrics, program.pid, &metrics_path));
    settings->metrics_path = metrics ? buffer_text(&metrics_path) : NULL;
    int fd = -1, status;
    if (is_named)
        fd = pattern ? create_trace(buffer_text(&path), &settings->capture)
                     : output_create_for(arguments->operands[0], capture_plan_numbers_files(&settings->capture), &path);
    if (fd >= 0) {
        status = record_into(fd, buffer_text(&path), &program, settings, counters, option_given(arguments, "quiet"));
    } else {
        program_cancel(&program);
        status = is_named ? command_failure() : usage_failure(arguments);
    }
    buffer_free(&path);
    buffer_free(&metrics_path);
    return status;
}

struct request {
    struct backend_request shown;
    const struct arguments *arguments;
};

static const char *requested_option(const struct backend_request *request, const char *name)
{
    const struct arguments *arguments = ((const struct request *)request)->arguments;
    const char *value = option_value(arguments, name);
    return value || !option_given(arguments, name) ? value : "";
}

static bool let_backends_choose(const struct arguments *arguments, const char *traced)
{
    struct request request = {{arguments->operands, traced, requested_option}, arguments};
    for (size_t i = 0; i < backend_count; i++)
        if (backends[i]->choose && !backends[i]->choose(&request.shown))
            return false;
    return true;
}

static bool read_stack_mode(const struct arguments *arguments, enum stack_mode *mode)
{
    static const char *const words[] = {[STACKS_OFF] = "off", [STACKS_SITES] = "sites", [STACKS_ON] = "on"};
    const char *word = option_value(arguments, "stacks");
    for (*mode = STACKS_OFF; *mode <= STACKS_ON; ++*mode)
        if (strcmp(word ? word : "on", words[*mode]) == 0)
            return true;
    return fail("--stacks takes on, sites or off, and not '%s'", word);
}

static bool read_telemetry_mode(const struct arguments *arguments, bool *is_on)
{
    const char *word = option_value(arguments, "telemetry");
    *is_on = !word || strcmp(word, "on") == 0;
    return *is_on || strcmp(word, "off") == 0 || fail("--telemetry takes on or off, and not '%s'", word);
}

static int check_and_start(const struct arguments *arguments, struct recording_options *settings)
{
    if (!option_size(arguments, "spool-limit", &settings->spool_limit) ||
        !read_stack_mode(arguments, &settings->stacks) || !read_telemetry_mode(arguments, &settings->telemetry) ||
        !capture_options_read(arguments, &settings->capture))
        return usage_failure(arguments);
    if (option_given(arguments, "spool-limit") && settings->spool_limit < SPOOL_LIMIT_MIN) {
        error_set("--spool-limit must be at least 256K");
        return usage_failure(arguments);
    }
    if (!arguments->operand_count) {
        error_set("give a program to run, as in: gpuline record -- ./app");
        return usage_failure(arguments);
    }
    // Before the counters, whose definitions are those of the chosen SDK.
    if (!let_backends_choose(arguments, settings->capture.traced))
        return usage_failure(arguments);
    if (option_given(arguments, "system-time") && !system_time_prepare(&settings->system_time))
        return command_failure();
    int failure = program_check(arguments->operands[0]);
    if (failure) {
        command_failure();
        return failure;
    }
    struct counter_runs counters = {0};
    int status = counter_runs_plan(arguments, &counters, settings);
    if (status == EXIT_OK)
        status = start(arguments, settings, &counters);
    counter_runs_free(&counters);
    return status;
}

static int run(const struct arguments *arguments)
{
    struct recording_options settings = {.spool_parent = option_value(arguments, "spool-dir")};
    int status = check_and_start(arguments, &settings);
    buffer_free(&settings.capture.kernels);
    return status;
}

const struct command record_command = {
    .name = "record",
    .summary = "run a program and record where its time goes",
    .usage = "[-o FILE] [options] -- PROGRAM [ARG...]",
    .description = "Runs the program, follows its threads and child processes, and writes one trace. What was recorded "
                   "survives a crash or a kill, and the trace can be read while it grows. The summary goes to standard "
                   "error, and the exit status is the program's.",
    .options = options,
    .examples = examples,
    .operands_are_a_program = true,
    .run = run,
};
