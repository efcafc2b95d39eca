// The manual page, in roff, from the tables that --help prints.
#include "cli/commands.h"

#include <stdio.h>

// Nothing in the text can act as a request, and what is copied from the page works in a shell.
static void print_escaped(const char *text)
{
    for (const char *next = text; *next; next++) {
        if (*next == '.' && (next == text || next[-1] == '\n'))
            fputs("\\&", stdout);
        const char *escape = *next == '\\'   ? "\\e"
                             : *next == '-'  ? "\\-"
                             : *next == '\'' ? "\\(aq"
                             : *next == '`'  ? "\\(ga"
                             : *next == '"'  ? "\\(dq"
                             : *next == '\n' ? "\n.br\n"
                                             : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*next);
    }
}

static void print_between(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    print_escaped(text);
    fputs(after, stdout);
}

static void print_heading(const char *text)
{
    print_between(".PP\n", text, "\n");
}

static void print_row(const char *term, const char *text)
{
    print_between(".TP\n\\fB", term, "\\fR\n");
    print_between("", text, "\n");
}

static void print_option(const struct option_spec *spec)
{
    puts(".TP");
    if (spec->letter)
        printf("\\fB\\-%c\\fR, ", spec->letter);
    print_between("\\fB\\-\\-", spec->name, "\\fR");
    if (spec->value)
        print_between(" \\fI", spec->value, "\\fR");
    print_between("\n", spec->help, "\n");
}

static void print_usage(const struct command *command)
{
    print_between("\\fBgpuline ", command->name, "\\fR");
    print_between(command->usage ? " " : "", command->usage ? command->usage : "", "\n");
}

static void print_command(const struct command *command)
{
    static const struct help_layout layout = {print_heading, print_row};
    print_between(".SS ", command->name, "\n");
    print_usage(command);
    print_heading(command->description ? command->description : command->summary);
    EACH_OPTION (spec, command)
        print_option(spec);
    help_print_lists(command, &layout);
    if (command->examples)
        print_heading("Examples:");
    for (const struct example *example = command->examples; example && example->line; example++)
        print_row(example->line, example->purpose);
}

void manual_print(void)
{
    puts(".TH GPULINE 1 \"\" \"gpuline " GPULINE_VERSION "\" \"User Commands\"\n.nh\n.ad l\n"
         ".SH NAME\ngpuline \\- show where a GPU program spent its time\n.SH SYNOPSIS");
    for (size_t i = 0; i < command_count; i++) {
        print_usage(commands[i]);
        puts(".br");
    }
    puts("\\fBgpuline help\\fR [COMMAND | \\-\\-format man|bash|zsh]\n.br\n\\fBgpuline \\-\\-version\\fR\n"
         ".SH DESCRIPTION\ngpuline records the API calls, kernels, copies and markers of a GPU program,\n"
         "with no recompile. It reports on its own traces and on other profilers\\(aq,\n"
         "and says so whenever data is missing. Every command takes \\fB\\-\\-help\\fR.");
    for (size_t i = 0; i < command_count; i++)
        print_row(commands[i]->name, commands[i]->summary);
    puts(".SH COMMANDS");
    for (size_t i = 0; i < command_count; i++)
        print_command(commands[i]);
    puts(".SH EXIT STATUS\n0 on success, 1 on a failure, and 2 for a mistake on the command line.\n"
         "\\fBgpuline record\\fR exits as the program did.\n"
         ".SH SEE ALSO\nThe full manual is in \\fIshare/doc/gpuline\\fR, below the folder where gpuline is installed.");
}
