// The table of commands, and what main() does with it. A command itself needs only command.h.
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "cli/command.h"

extern const struct command *const commands[];
extern const size_t command_count;

// NULL, with the error set, if there is none of that name.
const struct command *command_find(const char *name);

// Every command takes this one.
extern const struct option_spec help_option;

// `words` begins with the command's name, and ends with NULL. Free `arguments` whatever the result.
bool arguments_parse(const struct command *command, char **words, struct arguments *arguments);
void arguments_free(struct arguments *arguments);

void help_print_overview(void);
void help_print_command(const struct command *command);

struct help_layout {
    void (*heading)(const char *text);
    void (*row)(const char *term, const char *text);
};

// Prints the command's own lists, if it has any.
void help_print_lists(const struct command *command, const struct help_layout *layout);

// The same tables, as a manual page and as completion for a shell.
void manual_print(void);
bool completion_print_bash(void);
bool completion_print_zsh(void);

#endif
