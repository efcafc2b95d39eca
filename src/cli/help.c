#include "cli/help.h"

#include "cli/commands.h"

#include <stdio.h>
#include <string.h>

#define LINE_WIDTH 80
#define OPTION_COLUMN 26
#define ROW_COLUMN 16

// The cursor is already at `indent`. Newlines in the text are kept.
static void print_wrapped(const char *text, int indent)
{
    int column = indent;
    while (*text) {
        int spaces = (int)strspn(text, " "), size = spaces + (int)strcspn(text + spaces, " \n");
        if (*text == '\n' || (column > indent && column + size > LINE_WIDTH)) {
            text += *text == '\n' ? 1 : spaces;
            if (*text)
                printf("\n%*s", indent, "");
            column = indent;
            continue;
        }
        column += printf("%.*s", size, text);
        text += size;
    }
    putchar('\n');
}

static void print_columns(const char *term, const char *text, int indent)
{
    int column = printf("  %s", term);
    if (column + 2 > indent) {
        putchar('\n');
        column = 0;
    }
    printf("%*s", indent - column, "");
    print_wrapped(text, indent);
}

static void print_heading(const char *text)
{
    printf("\n%s\n", text);
}

static void print_row(const char *term, const char *text)
{
    print_columns(term, text, ROW_COLUMN);
}

static const struct help_layout plain_layout = {print_heading, print_row};
static const struct help_layout *current_layout = &plain_layout;

void help_print_heading(const char *text)
{
    current_layout->heading(text);
}

void help_print_row(const char *term, const char *text)
{
    current_layout->row(term, text);
}

void help_print_lists(const struct command *command, const struct help_layout *layout)
{
    current_layout = layout;
    if (command->print_more_help)
        command->print_more_help();
    current_layout = &plain_layout;
}

static void print_option(const struct option_spec *spec)
{
    char letter[] = {'-', spec->letter, ',', 0}, term[LINE_WIDTH];
    snprintf(term, sizeof term, "%3s --%s%s%s", spec->letter ? letter : "", spec->name, spec->value ? " " : "",
             spec->value ? spec->value : "");
    print_columns(term, spec->help, OPTION_COLUMN);
}

static void print_example(const struct example *example)
{
    printf("  %s\n      ", example->line);
    print_wrapped(example->purpose, 6);
}

void help_print_overview(void)
{
    puts("gpuline shows where a GPU program spent its time.\n\nUsage: gpuline COMMAND [options]\n\nCommands:");
    for (size_t i = 0; i < command_count; i++)
        help_print_row(commands[i]->name, commands[i]->summary);
    puts("\nExamples:");
    for (size_t i = 0; i < command_count; i++)
        if (commands[i]->examples && commands[i]->examples->line)
            printf("  %s\n", commands[i]->examples->line);
    puts("\n'gpuline help COMMAND' gives a command's options and more examples.\n"
         "'gpuline help --format man|bash|zsh' prints the manual page, or completion.\n"
         "'gpuline --version' gives the version.");
}

void help_print_command(const struct command *command)
{
    const char *usage = command->usage ? command->usage : "";
    printf("Usage: gpuline %s%s%s\n\n", command->name, *usage ? " " : "", usage);
    print_wrapped(command->description ? command->description : command->summary, 0);
    puts("\nOptions:");
    EACH_OPTION (spec, command)
        print_option(spec);
    print_option(&help_option);
    help_print_lists(command, &plain_layout);
    if (command->examples)
        puts("\nExamples:");
    for (const struct example *example = command->examples; example && example->line; example++)
        print_example(example);
}
