// Turns a command's words into options and operands, and reads their values.
#include "backends/backend.h"
#include "base/nearest.h"
#include "base/quantity.h"
#include "cli/commands.h"

#include <assert.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const struct option_spec help_option = {"help", 'h', NULL, "Show this help"};

// More than any command has.
#define OPTIONS_MAX 64
// getopt_long() gives this for an operand.
#define OPERAND 1

// With --help last. Gives their number.
static size_t list_options(const struct command *command, const struct option_spec *specs[OPTIONS_MAX])
{
    size_t count = 0;
    for (const struct option_spec *spec = command->options; spec && spec->name; spec++) {
        for (size_t i = 0; !*spec->name && i < backend_count; i++)
            for (const struct option_spec *own = backends[i]->options; own && own->name; own++)
                specs[count++] = own;
        if (*spec->name)
            specs[count++] = spec;
        assert(count < OPTIONS_MAX);
    }
    specs[count] = &help_option;
    return count + 1;
}

const struct option_spec *command_option_after(const struct command *command, const struct option_spec *spec)
{
    const struct option_spec *specs[OPTIONS_MAX];
    size_t count = list_options(command, specs), next = 0;
    while (spec && specs[next++] != spec)
        continue;
    return next + 1 < count ? specs[next] : NULL;
}

// Whether `text` is the option's whole name, with or without a value.
static bool spells(const char *text, const struct option_spec *spec)
{
    return bytes_are((struct bytes){(const uint8_t *)text, strcspn(text, "=")}, spec->name);
}

static bool fail_unknown(const struct command *command, const char *word)
{
    char *typed = strndup(word, strcspn(word, "="));
    if (!typed)
        return fail_out_of_memory();
    struct nearest nearest = {.typed = typed + strspn(typed, "-")};
    EACH_OPTION (spec, command)
        nearest_consider(&nearest, spec->name);
    nearest_consider(&nearest, help_option.name);
    if (nearest.name)
        error_set("there is no option %s. Did you mean --%s?", typed, nearest.name);
    else
        error_set("there is no option %s.", typed);
    free(typed);
    return false;
}

// getopt_long() has found `found` in `word`. It allows more than we do: a name's beginning, which a later option could
// come to share, and -output for -o utput.
static bool add_option(struct arguments *arguments, const char *word, int found)
{
    const struct option_spec *specs[OPTIONS_MAX], *spec = NULL;
    bool is_long = word[1] == '-', lacks_a_dash = false;
    for (size_t i = 0, count = list_options(arguments->command, specs); i < count; i++) {
        if (is_long ? spells(word + 2, specs[i]) : specs[i]->letter == (found == ':' ? optopt : found))
            spec = specs[i];
        lacks_a_dash |= spells(word + 1, specs[i]);
    }
    if (!spec || lacks_a_dash)
        return fail_unknown(arguments->command, word);
    if (found == '?')
        return fail("--%s takes no value.", spec->name);
    bool is_attached = optarg > word && optarg <= word + strlen(word);
    if (found == ':' || (spec->value && !is_attached && strcmp(optarg, "--") == 0))
        return fail("--%s needs a value: --%s %s", spec->name, spec->name, spec->value);
    const char *value = spec->value ? optarg + (!is_long && is_attached && *optarg == '=') : NULL;
    return array_push(&arguments->options, (struct given_option){spec, value});
}

bool arguments_parse(const struct command *command, char **words, struct arguments *arguments)
{
    const struct option_spec *specs[OPTIONS_MAX];
    struct option names[OPTIONS_MAX + 1] = {0};
    char letters[2 * OPTIONS_MAX + 3] = {command->operands_are_a_program ? '+' : '-', ':'}, *letter = letters + 2;
    for (size_t i = 0, count = list_options(command, specs); i < count; i++) {
        names[i] = (struct option){specs[i]->name, specs[i]->value ? required_argument : no_argument, NULL, 0};
        if (specs[i]->letter)
            letter += sprintf(letter, "%c%s", specs[i]->letter, specs[i]->value ? ":" : "");
    }
    int count = 0;
    while (words[count])
        count++;
    *arguments = (struct arguments){.command = command, .operands = (char **)allocate((size_t)count, sizeof(char *))};
    if (!arguments->operands)
        return false;
    for (int at = 1, found; (found = getopt_long(count, words, letters, names, NULL)) != -1; at = optind) {
        if (found == OPERAND)
            arguments->operands[arguments->operand_count++] = optarg;
        else if (!add_option(arguments, words[at], found))
            return false;
    }
    while (optind < count)
        arguments->operands[arguments->operand_count++] = words[optind++];
    return true;
}

void arguments_free(struct arguments *arguments)
{
    array_free(&arguments->options);
    free(arguments->operands);
}

static const struct given_option *find_last(const struct arguments *arguments, const char *name)
{
    for (size_t i = arguments->options.count; i-- > 0;)
        if (strcmp(arguments->options.items[i].spec->name, name) == 0)
            return &arguments->options.items[i];
    return NULL;
}

bool option_given(const struct arguments *arguments, const char *name)
{
    return find_last(arguments, name) != NULL;
}

const char *option_value(const struct arguments *arguments, const char *name)
{
    const struct given_option *option = find_last(arguments, name);
    return option ? option->value : NULL;
}

const char *option_next(const struct arguments *arguments, const char *name, size_t *position)
{
    while (*position < arguments->options.count) {
        const struct given_option *option = &arguments->options.items[(*position)++];
        if (strcmp(option->spec->name, name) == 0)
            return option->value;
    }
    return NULL;
}

static bool read_quantity(const struct arguments *arguments, const char *name, bool (*parse)(const char *, int64_t *),
                          int64_t *result)
{
    const char *text = option_value(arguments, name);
    return !text || parse(text, result) || fail("--%s: %s", name, error_message());
}

bool option_duration(const struct arguments *arguments, const char *name, int64_t *ns)
{
    return read_quantity(arguments, name, quantity_parse_duration, ns);
}

bool option_size(const struct arguments *arguments, const char *name, int64_t *bytes)
{
    return read_quantity(arguments, name, quantity_parse_size, bytes);
}

bool option_count(const struct arguments *arguments, const char *name, int64_t *count)
{
    return read_quantity(arguments, name, quantity_parse_count, count);
}
