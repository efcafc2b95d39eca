// gpuline doctor: what this machine can record and, for the rest, the cause and the remedy.
#include "backends/backend.h"
#include "base/child_call.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/doctor_scratch.h"
#include "cli/doctor_trial.h"
#include "launcher/output_path.h"
#include "spool/ticks.h"
#include "store/compact/host_clock.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define DEFAULT_TIME_LIMIT_NS INT64_C(20000000000)
#define LABEL_WIDTH 10

struct examination {
    const struct backend *backend;
    struct installation installation;
    const struct doctor_scratch *scratch;
    int64_t limit_ns; // for all checks together
    uint64_t started_ns;
    bool is_interrupted;
};

// A check runs in a child of its own. Its message is the readiness as one byte, then each text with a NUL after it.
struct check {
    void (*run)(const void *examination, struct buffer *message);
    const char *late, *crashed; // how the causes begin
};

static void encode_answer(struct diagnosis *diagnosis, struct buffer *message)
{
    buffer_printf(message, "%c%s%c%s%c%s%c", diagnosis->readiness, buffer_text(&diagnosis->found), 0,
                  buffer_text(&diagnosis->cause), 0, buffer_text(&diagnosis->remedy), 0);
}

static void ask_for_devices(const void *context, struct buffer *message)
{
    const struct examination *examination = context;
    struct diagnosis diagnosis = {.readiness = NOT_READY};
    doctor_scratch_enter(examination->scratch);
    examination->backend->diagnose(&examination->installation, &diagnosis);
    encode_answer(&diagnosis, message);
}

static void record_trial(const void *context, struct buffer *message)
{
    const struct examination *examination = context;
    struct diagnosis diagnosis = {.readiness = NOT_READY};
    if (examination->scratch->folder[0]) {
        doctor_scratch_enter(examination->scratch);
        doctor_trial(examination->backend, &examination->installation, examination->scratch->folder, &diagnosis);
    } else {
        buffer_append_text(&diagnosis.cause, "No folder can be written, so no trial can be recorded.");
        buffer_append_text(&diagnosis.remedy, "Set TMPDIR to a folder with room.");
    }
    encode_answer(&diagnosis, message);
}

static const struct check checks[] = {
    {ask_for_devices, "Its library gave no answer", "Its library crashed when asked for devices"},
    {record_trial, "A recorded trial program gave no answer", "gpuline crashed while it read a trial's trace"},
};

static bool decode_answer(struct bytes message, struct diagnosis *diagnosis)
{
    struct buffer *texts[] = {&diagnosis->found, &diagnosis->cause, &diagnosis->remedy};
    uint8_t readiness;
    if (!bytes_read(&message, &readiness, 1))
        return false;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct bytes text;
        if (!bytes_take(&message, strnlen((const char *)message.data, message.size) + 1, &text))
            return false;
        buffer_append(texts[i], text.data, text.size - 1);
    }
    diagnosis->readiness = (enum readiness)readiness;
    return true;
}

static void run_check(struct examination *examination, const struct check *check, struct diagnosis *diagnosis)
{
    static const char reinstall[] = "Repair or remove its driver: programs that use it will fail without gpuline too.";
    struct buffer message = {0};
    int64_t left_ns = examination->limit_ns - (int64_t)(clock_read_ns(CLOCK_MONOTONIC) - examination->started_ns);
    struct child_result result =
        child_call_in_group(check->run, examination, left_ns, &examination->scratch->held, &message);
    diagnosis->readiness = NOT_READY;
    if (result.outcome == CHILD_INTERRUPTED) {
        examination->is_interrupted = true;
    } else if (result.outcome == CHILD_NOT_STARTED) {
        buffer_printf(&diagnosis->cause, "No process could be started for the check: %s.", strerror(result.detail));
        buffer_append_text(&diagnosis->remedy, "Raise the limits that ulimit -u and ulimit -n show.");
    } else if (result.outcome == CHILD_TIMED_OUT) {
        buffer_printf(&diagnosis->cause, "%s within %g s.", check->late, (double)examination->limit_ns / 1e9);
        buffer_append_text(&diagnosis->remedy, "Look for a hung device in dmesg, or allow longer with --timeout.");
    } else if (result.outcome == CHILD_CRASHED) {
        buffer_printf(&diagnosis->cause, "%s (%s).", check->crashed, strsignal(result.detail));
        buffer_append_text(&diagnosis->remedy, reinstall);
    } else if (result.outcome == CHILD_EXITED || !decode_answer(buffer_bytes(&message), diagnosis)) {
        buffer_printf(&diagnosis->cause, "Its library ended the process with status %d.", result.detail);
        buffer_append_text(&diagnosis->remedy, reinstall);
    }
    buffer_free(&message);
}

static void print_details(const char *prefix, struct buffer *lines)
{
    for (const char *line = buffer_text(lines); *line;) {
        size_t size = strcspn(line, "\n");
        printf("%*s %s%.*s\n", LABEL_WIDTH, "", prefix, (int)size, line);
        line += size + (line[size] == '\n');
    }
    buffer_free(lines);
}

// Returns false if a signal asks us to stop.
static bool print_backend(const struct backend *backend, const struct doctor_scratch *scratch, int64_t limit_ns)
{
    struct examination examination = {
        .backend = backend, .scratch = scratch, .limit_ns = limit_ns, .started_ns = clock_read_ns(CLOCK_MONOTONIC)};
    struct diagnosis diagnosis = {.readiness = READY};
    if (!installation_find(&examination.installation)) {
        diagnosis.readiness = NOT_READY;
        buffer_printf(&diagnosis.cause, "gpuline %s", error_message());
    }
    for (size_t i = 0; i < COUNT_OF(checks) && diagnosis.readiness == READY; i++)
        run_check(&examination, &checks[i], &diagnosis);
    if (examination.is_interrupted) {
        buffer_free(&diagnosis.found);
        return false;
    }
    printf("%-*s %s\n", LABEL_WIDTH, backend->title, diagnosis.readiness == READY ? "ready" : "not ready");
    print_details("", &diagnosis.found);
    print_details("Cause: ", &diagnosis.cause);
    print_details("Remedy: ", &diagnosis.remedy);
    return true;
}

static void print_backends(int64_t limit_ns)
{
    struct doctor_scratch scratch;
    doctor_scratch_open(&scratch);
    for (size_t i = 0; i < backend_count; i++)
        if (backends[i]->diagnose && !print_backend(backends[i], &scratch, limit_ns))
            break;
    doctor_scratch_close(&scratch);
}

// ---- The machine

static void print_clock(void)
{
    printf("%-*s %s\n", LABEL_WIDTH, "Clock",
           host_clock_can_use_cpu_counter()
               ? "the CPU's counter, which is the kernel's clock source too"
               : "clock_gettime, which costs more: the kernel does not use the CPU's counter, or GPULINE_CLOCK is set");
}

static void print_folder(const char *label, const char *place, const char *folder, const char *remedy)
{
    struct statvfs space;
    printf("%-*s %s", LABEL_WIDTH, label, place);
    if (access(folder, W_OK) == 0 && statvfs(folder, &space) == 0)
        printf(", with %.1f GB free\n", (double)space.f_bavail * (double)space.f_frsize / 1e9);
    else
        printf(", which cannot be written: %s. %s\n", strerror(errno), remedy);
}

static void print_spool(void)
{
    struct spool_place place = {0};
    if (spool_place_choose(".", NULL, 0, &place) && !place.is_beside_trace) {
        const char *folder = dirname((char *)buffer_text(&place.folder));
        print_folder("Spool", folder, folder, "Set TMPDIR to a local folder.");
    } else {
        print_folder("Spool", "beside the trace, by default in this folder", ".", "Give record -o a path elsewhere.");
    }
    buffer_free(&place.folder);
}

static int run(const struct arguments *arguments)
{
    int64_t limit_ns = DEFAULT_TIME_LIMIT_NS;
    if (arguments->operand_count) {
        error_set("doctor takes no operand, but was given '%s'.", arguments->operands[0]);
        return usage_failure(arguments);
    }
    if (!option_duration(arguments, "timeout", &limit_ns))
        return usage_failure(arguments);
    // Whoever started us may have ignored it, and then no child's status would reach us.
    signal(SIGCHLD, SIG_DFL);

    puts("gpuline " GPULINE_VERSION "\n");
    print_backends(limit_ns);
    putchar('\n');
    print_clock();
    print_spool();
    print_folder("Scratch", file_scratch_folder(), file_scratch_folder(), "Set TMPDIR to a folder with room.");
    return EXIT_OK;
}

static const struct option_spec options[] = {
    {"timeout", 0, "T", "How long to wait for each back end (default 20s)"},
    {0},
};

static const struct example examples[] = {
    {"gpuline doctor", "Check this machine."},
    {"srun --gpus 1 gpuline doctor", "Check a cluster's compute node, whose drivers the login node may lack."},
    {0},
};

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Say what this machine can record, and how to fix the rest",
    .usage = "[--timeout T]",
    .description =
        "Asks each back end for its drivers and devices, then records a tiny program through it. A back end is ready "
        "only if that program's work is in the trace, with times. For any other, it gives the cause and the remedy. It "
        "also shows the clock, and where temporary data goes. It leaves nothing behind, and exits 0 whatever it finds.",
    .options = options,
    .examples = examples,
    .run = run,
};
