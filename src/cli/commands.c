#include "cli/commands.h"

#include "base/nearest.h"

#include <string.h>

extern const struct command record_command;
extern const struct command control_command;
extern const struct command top_command;
extern const struct command report_command;
extern const struct command view_command;
extern const struct command export_command;
extern const struct command diff_command;
extern const struct command query_command;
extern const struct command counters_command;
extern const struct command doctor_command;

// In the order that help lists them.
const struct command *const commands[] = {
    &record_command, &control_command, &top_command,   &report_command,   &view_command,
    &export_command, &diff_command,    &query_command, &counters_command, &doctor_command,
};
const size_t command_count = COUNT_OF(commands);

const struct command *command_find(const char *name)
{
    struct nearest nearest = {.typed = name};
    for (size_t i = 0; i < command_count; i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
        nearest_consider(&nearest, commands[i]->name);
    }
    if (nearest.name)
        error_set("there is no command '%s'. Did you mean '%s'?", name, nearest.name);
    else
        error_set("there is no command '%s'. To profile a program: gpuline record -- PROGRAM", name);
    return NULL;
}
