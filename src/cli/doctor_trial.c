#include "cli/doctor_trial.h"

#include "timeline/trace.h"
#include "trials/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATH_SIZE (PATH_MAX + 64)
#define LINE_SIZE 2048
// How `record`, like a shell, tells of a fatal signal.
#define SIGNAL_STATUS 128

extern const struct backend markers_backend;

struct trial {
    char program[PATH_SIZE], trace[PATH_SIZE], account[PATH_SIZE], log[PATH_SIZE];
    struct diagnosis *diagnosis;
};

// What the trial says that it did.
struct account {
    int64_t ran;
    struct buffer recorded; // lines to show, if the trace bears them out
    struct buffer failures; // lines
};

struct tally {
    int64_t timed, untimed;
};

// ---- Running

// Returns the status as a shell gives it, or -1 with the error set. Standard error goes to the log.
static int run_to_end(const struct trial *trial, const char *file, char *const *words)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, trial->log, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    pid_t child;
    int status = 0, failure = posix_spawn(&child, file, &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure || waitpid(child, &status, 0) != child) {
        error_set("cannot run %s: %s", words[0], strerror(failure ? failure : errno));
        return -1;
    }
    return WIFSIGNALED(status) ? SIGNAL_STATUS + WTERMSIG(status) : WEXITSTATUS(status);
}

static int run_alone(struct trial *trial)
{
    return run_to_end(trial, trial->program, (char *const[]){trial->program, trial->account, NULL});
}

static int run_recorded(struct trial *trial)
{
    struct buffer output = {0};
    buffer_append_text(&output, "--output=");
    for (const char *at = trial->trace; *at; at++)
        buffer_append(&output, *at == '%' ? "%%" : at, *at == '%' ? 2 : 1);
    char *const words[] = {"gpuline", "record",       "--quiet",      (char *)buffer_text(&output),
                           "--",      trial->program, trial->account, NULL};
    int status = run_to_end(trial, "/proc/self/exe", words);
    buffer_free(&output);
    return status;
}

// ---- Reading what it left

static const char *after(const char *line, const char *prefix)
{
    return strncmp(line, prefix, strlen(prefix)) == 0 ? line + strlen(prefix) : NULL;
}

static void read_account(const struct trial *trial, struct account *account)
{
    FILE *file = fopen(trial->account, "re");
    if (!file)
        return;
    for (char line[LINE_SIZE]; fgets(line, sizeof line, file);) {
        const char *work = after(line, TRIAL_RAN), *failure = after(line, TRIAL_FAILED);
        account->ran += work != NULL;
        if (work)
            buffer_printf(&account->recorded, "recorded %s", work);
        if (failure)
            buffer_append_text(&account->failures, failure);
    }
    fclose(file);
}

// Appends what `record` itself last said, if anything.
static bool quote_record(const struct trial *trial, struct buffer *cause)
{
    char message[LINE_SIZE] = "";
    FILE *file = fopen(trial->log, "re");
    if (!file)
        return false;
    for (char line[LINE_SIZE]; fgets(line, sizeof line, file);) {
        const char *text = after(line, "gpuline: ");
        if (text)
            snprintf(message, sizeof message, "%.*s", (int)strcspn(text, "\n"), text);
    }
    fclose(file);
    buffer_append_text(cause, message);
    return message[0];
}

static bool count_work(void *context, const struct batch *batch)
{
    struct tally *tally = context;
    for (size_t row = 0; row < batch->count; row++)
        ++*(batch->column[COL_FLAGS][row] & FLAGS_UNTIMED ? &tally->untimed : &tally->timed);
    return true;
}

// Appends each message that says what is missing.
static bool quote_health(const struct health *health, const char *prefix, struct buffer *lines)
{
    size_t before = lines->size;
    for (size_t i = 0; i < health->problems.count; i++)
        if (health->problems.items[i].severity != SEVERITY_NOTE)
            buffer_printf(lines, "%s%s\n", prefix, health->problems.items[i].message);
    return lines->size > before;
}

// ---- The verdict

static void advise_repeating(const struct trial *trial)
{
    buffer_printf(&trial->diagnosis->remedy, "See the whole trace with: gpuline record -- %s", trial->program);
}

// Running it again alone tells the driver's fault from ours.
static void explain_death(struct trial *trial, int status)
{
    struct diagnosis *diagnosis = trial->diagnosis;
    if (status > SIGNAL_STATUS)
        buffer_printf(&diagnosis->cause, "A trial program crashed (%s)", strsignal(status - SIGNAL_STATUS));
    else
        buffer_printf(&diagnosis->cause, "A trial program ended with status %d", status);
    if (run_alone(trial) == 0) {
        buffer_append_text(&diagnosis->cause, " when recorded, though it runs without gpuline.");
        buffer_printf(&diagnosis->remedy, "Report this as a fault of gpuline. To repeat it: gpuline record -- %s",
                      trial->program);
    } else {
        buffer_append_text(&diagnosis->cause, ", and fails without gpuline too.");
        buffer_printf(&diagnosis->remedy, "Repair or remove the driver. To repeat it: %s", trial->program);
    }
}

static void explain_no_run(const struct trial *trial, struct account *account)
{
    const char *failure = account->failures.size ? buffer_text(&account->failures) : "it finds no device";
    buffer_printf(&trial->diagnosis->cause, "A trial program cannot run its work: %.*s.", (int)strcspn(failure, "\n"),
                  failure);
    buffer_printf(&trial->diagnosis->remedy, "Check that the device is free and its driver whole. To repeat it: %s",
                  trial->program);
}

static void explain_missing_work(const struct trial *trial, const struct health *health, const struct tally *tally)
{
    struct buffer *cause = &trial->diagnosis->cause;
    if (!quote_health(health, "", cause) && !quote_record(trial, cause))
        buffer_append_text(cause, tally->untimed ? "A trial program's work has no times in its trace."
                                                 : "A trial program's work is missing from its trace.");
    advise_repeating(trial);
}

static void approve(struct diagnosis *diagnosis, struct account *account, const struct health *health)
{
    diagnosis->readiness = READY;
    buffer_append_text(&diagnosis->found, buffer_text(&account->recorded));
    for (const char *line = buffer_text(&account->failures); *line;) {
        size_t size = strcspn(line, "\n");
        buffer_printf(&diagnosis->found, "not tried: %.*s\n", (int)size, line);
        line += size + (line[size] == '\n');
    }
    quote_health(health, "but: ", &diagnosis->found);
}

static void judge_trace(const struct trial *trial, struct account *account, uint32_t kinds)
{
    struct tally tally = {0};
    struct trace *trace = trace_open((const char *const[]){trial->trace}, 1, &TRACE_OPTIONS_DEFAULT);
    if (!trace || !trace_visit(trace, &(struct selection){.kinds = kinds}, FILTER_ALL, count_work, &tally)) {
        buffer_printf(&trial->diagnosis->cause, "A trial program's trace cannot be read: %s", error_message());
        advise_repeating(trial);
    } else if (tally.untimed || tally.timed < account->ran) {
        explain_missing_work(trial, &trace_catalog(trace)->health, &tally);
    } else {
        approve(trial->diagnosis, account, &trace_catalog(trace)->health);
    }
    if (trace)
        trace_close(trace);
}

static void judge(struct trial *trial, uint32_t kinds)
{
    struct diagnosis *diagnosis = trial->diagnosis;
    struct account account = {0};
    int status = run_recorded(trial);
    read_account(trial, &account);
    if (status < 0 || access(trial->trace, F_OK) != 0) {
        buffer_append_text(&diagnosis->cause, "gpuline record fails: ");
        if (status < 0)
            buffer_append_text(&diagnosis->cause, error_message());
        else if (!quote_record(trial, &diagnosis->cause))
            buffer_printf(&diagnosis->cause, "it ends with status %d.", status);
        buffer_printf(&diagnosis->remedy, "To repeat it: gpuline record -- %s", trial->program);
    } else if (status) {
        explain_death(trial, status);
    } else if (!account.ran) {
        explain_no_run(trial, &account);
    } else {
        judge_trace(trial, &account, kinds);
    }
    buffer_free(&account.recorded);
    buffer_free(&account.failures);
}

void doctor_trial(const struct backend *backend, const struct installation *installation, const char *folder,
                  struct diagnosis *diagnosis)
{
    struct trial trial = {.diagnosis = diagnosis};
    snprintf(trial.program, PATH_SIZE, "%s/trials/%s-trial", installation->library_folder, backend->name);
    snprintf(trial.trace, PATH_SIZE, "%s/%s.gpuline", folder, backend->name);
    snprintf(trial.account, PATH_SIZE, "%s/%s.account", folder, backend->name);
    snprintf(trial.log, PATH_SIZE, "%s/%s.log", folder, backend->name);
    diagnosis->readiness = NOT_READY;
    if (access(trial.program, X_OK) != 0) {
        buffer_printf(&diagnosis->cause, "The trial program %s cannot be run: %s.", trial.program, strerror(errno));
        buffer_append_text(&diagnosis->remedy, "Build or install gpuline again.");
        return;
    }
    judge(&trial, backend == &markers_backend ? KINDS_RANGES : KINDS_DEVICE_WORK);
}
