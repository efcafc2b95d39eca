// Completion for zsh, from the tables that --help prints.
#include "cli/commands.h"
#include "cli/option_values.h"

#include <stdio.h>
#include <string.h>

// For a field of an _arguments specification, inside single quotes.
static void print_escaped(const char *text)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr("[]:\\", *text) ? "\\" : "", *text == '\n' ? ' ' : *text);
    }
}

static bool print_value(const struct command *command, const struct option_spec *spec)
{
    struct buffer words = {0};
    enum value_kind kind = option_values(command, spec, &words);
    putchar(':');
    print_escaped(spec->value);
    if (kind == VALUE_WORD)
        printf(":(%s)", buffer_text(&words));
    else if (kind == VALUE_WORD_LIST)
        printf(":_sequence compadd - %s", buffer_text(&words));
    else
        fputs(kind == VALUE_FILE ? ":_files" : kind == VALUE_FOLDER ? ":_files -/" : ": ", stdout);
    bool ok = !words.failed;
    buffer_free(&words);
    return ok;
}

// Every option is marked as one that may repeat, since the parser takes any of them twice.
static bool print_option(const struct command *command, const struct option_spec *spec)
{
    const char *joined = spec->value ? "=" : "";
    if (spec->letter)
        printf("            '*'{-%c%s,--%s%s}'[", spec->letter, spec->value ? "+" : "", spec->name, joined);
    else
        printf("            '*--%s%s[", spec->name, joined);
    print_escaped(spec->help);
    putchar(']');
    bool ok = !spec->value || print_value(command, spec);
    puts("' \\");
    return ok;
}

static bool print_command(const struct command *command)
{
    struct buffer words = {0};
    int position = operand_values(command, &words);
    bool ok = !words.failed;
    printf("    %s)\n        _arguments -s -S%s \\\n", command->name,
           command->operands_are_a_program ? " -A '-*'" : "");
    EACH_OPTION (spec, command)
        ok = print_option(command, spec) && ok;
    ok = print_option(command, &help_option) && ok;
    for (int i = 1; i < position; i++)
        printf("            '%d:file:_files' \\\n", i);
    if (position)
        printf("            '%d:action:(%s)' \\\n", position, buffer_text(&words));
    if (command->operands_are_a_program)
        puts("            '(-)1:program:{_command_names -e}' '*::argument:_normal'\n        ;;");
    else
        puts("            '*:file:_files'\n        ;;");
    buffer_free(&words);
    return ok;
}

bool completion_print_zsh(void)
{
    bool ok = true;
    puts("#compdef gpuline\n# Made by: gpuline help --format zsh\n\n_gpuline() {\n    local -a verbs=(");
    for (size_t i = 0; i < command_count; i++) {
        printf("        '%s:", commands[i]->name);
        print_escaped(commands[i]->summary);
        puts("'");
    }
    puts("    )\n"
         "    if ((CURRENT == 2)); then\n"
         "        verbs+=('help:Show the options of a command' '--version:Show the version')\n"
         "        _describe command verbs\n"
         "        return\n"
         "    fi\n"
         "    shift words\n"
         "    ((CURRENT--))\n"
         "    case $words[1] in\n"
         "    help)\n"
         "        _arguments '--format=[Print the manual page, or completion]:FORMAT:(man bash zsh)' \\\n"
         "            '1:command:{_describe command verbs}'\n"
         "        ;;");
    for (size_t i = 0; i < command_count; i++)
        ok = print_command(commands[i]) && ok;
    puts("    esac\n}\n\n"
         "# This file is either loaded from fpath, or sourced.\n"
         "if [[ $funcstack[1] == _gpuline ]]; then _gpuline \"$@\"; else compdef _gpuline gpuline; fi");
    return ok || fail_out_of_memory();
}
