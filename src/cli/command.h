// A command is one file that defines one of these, and one row in commands.c. Parsing and help come from its tables.
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "base/array.h"
#include "base/error.h"
#include "base/option_spec.h"

#include <stddef.h>
#include <stdint.h>

enum exit_status {
    EXIT_OK = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
};

// As a row of a table of options, this stands for those of the back ends.
#define BACKEND_OPTIONS                                                                                                \
    {                                                                                                                  \
        "", 0, NULL, NULL                                                                                              \
    }

struct example {
    const char *line; // NULL ends the table
    const char *purpose;
};

struct given_option {
    const struct option_spec *spec;
    const char *value;
};

struct arguments {
    const struct command *command;
    ARRAY(struct given_option) options; // in the order given
    char **operands;                    // ends with NULL
    size_t operand_count;
};

struct command {
    const char *name;
    const char *summary; // one line
    const char *usage;   // what follows the name
    const char *description;
    const struct option_spec *options;
    const struct example *examples;
    bool operands_are_a_program; // options end at the first operand
    // Prints lists that come from other tables, such as the formats; may be NULL.
    void (*print_more_help)(void);
    int (*run)(const struct arguments *arguments);
};

// The option after `spec`, or the first for NULL. --help is not among them.
const struct option_spec *command_option_after(const struct command *command, const struct option_spec *spec);
#define EACH_OPTION(spec, command)                                                                                     \
    for (const struct option_spec *(spec) = NULL; ((spec) = command_option_after(command, spec));)

bool option_given(const struct arguments *arguments, const char *name);
// The last value given, or NULL.
const char *option_value(const struct arguments *arguments, const char *name);
// For an option that repeats: its values in order, then NULL. Start `position` at 0.
const char *option_next(const struct arguments *arguments, const char *name, size_t *position);

// These leave the result alone when the option is absent. On a bad value they set the error, for usage_failure().
bool option_duration(const struct arguments *arguments, const char *name, int64_t *ns);
bool option_size(const struct arguments *arguments, const char *name, int64_t *bytes);
bool option_count(const struct arguments *arguments, const char *name, int64_t *count);

// Print error_message() on standard error, and return the exit status.
int command_failure(void);
int usage_failure(const struct arguments *arguments);

#endif
