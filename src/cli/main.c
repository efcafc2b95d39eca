#include "base/output.h"
#include "cli/commands.h"
#include "cli/progress.h"
#include "launcher/telemetry/poller.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

int command_failure(void)
{
    progress_clear();
    if (output_reader_left())
        return EXIT_OK;
    fprintf(stderr, "gpuline: %s\n", error_message());
    return EXIT_FAILED;
}

int usage_failure(const struct arguments *arguments)
{
    const struct command *command = arguments->command;
    progress_clear();
    fprintf(stderr, "gpuline: %s\nUsage: gpuline %s %s\n'gpuline %s --help' gives the options and examples.\n",
            error_message(), command->name, command->usage ? command->usage : "", command->name);
    return EXIT_USAGE;
}

static int overall_usage_failure(void)
{
    fprintf(stderr, "gpuline: %s\n'gpuline --help' lists the commands.\n", error_message());
    return EXIT_USAGE;
}

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

// A closed pipe or a file size limit then fails the write, and the command cleans up. Unlike ignoring a signal,
// handling it does not pass to the programs that we start.
static void survive_failed_writes(void)
{
    struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_RESTART};
    sigaction(SIGPIPE, &action, NULL);
    sigaction(SIGXFSZ, &action, NULL);
}

static int run_command(const struct command *command, char **words)
{
    struct arguments arguments;
    int status = EXIT_OK;
    if (!command->operands_are_a_program)
        survive_failed_writes();
    if (!arguments_parse(command, words, &arguments))
        status = usage_failure(&arguments);
    else if (option_given(&arguments, help_option.name))
        help_print_command(command);
    else
        status = command->run(&arguments);
    progress_clear();
    arguments_free(&arguments);
    return status;
}

static bool asks_for_help(const char *word)
{
    return strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static int run_help_format(const char *format)
{
    if (strcmp(format, "bash") == 0)
        return completion_print_bash() ? EXIT_OK : command_failure();
    if (strcmp(format, "zsh") == 0)
        return completion_print_zsh() ? EXIT_OK : command_failure();
    if (strcmp(format, "man") == 0) {
        manual_print();
        return EXIT_OK;
    }
    error_set("help has no format '%s'. Choose man, bash or zsh.", format);
    return overall_usage_failure();
}

static int run_help(char **words)
{
    static const char joined[] = "--format=";
    const char *topic = words[0];
    survive_failed_writes();
    if (topic && strcmp(topic, "--format") == 0)
        return run_help_format(words[1] ? words[1] : "");
    if (topic && strncmp(topic, joined, strlen(joined)) == 0)
        return run_help_format(topic + strlen(joined));
    if (!topic || asks_for_help(topic)) {
        help_print_overview();
        return EXIT_OK;
    }
    const struct command *command = command_find(topic);
    if (!command)
        return overall_usage_failure();
    help_print_command(command);
    return EXIT_OK;
}

static int run(char **words)
{
    if (!words[0]) {
        error_set("name a command. To profile a program: gpuline record -- PROGRAM");
        return overall_usage_failure();
    }
    if (asks_for_help(words[0]))
        return run_help(words + 1);
    if (strcmp(words[0], "--version") == 0 || strcmp(words[0], "-V") == 0) {
        puts("gpuline " GPULINE_VERSION);
        return EXIT_OK;
    }
    const struct command *command = command_find(words[0]);
    return command ? run_command(command, words) : overall_usage_failure();
}

int main(int argc, char **argv)
{
    if (argc == 1 && strcmp(argv[0], POLLER_NAME) == 0)
        poller_main();
    int status = run(argv + (argc > 0));
    if (fflush(stdout) == 0 || errno == EPIPE || status != EXIT_OK)
        return status;
    error_set("cannot write standard output: %s.", strerror(errno));
    return command_failure();
}
