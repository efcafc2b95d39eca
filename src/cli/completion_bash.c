// Completion for bash, from the tables that --help prints. It needs no bash-completion package, but uses one.
#include "cli/commands.h"
#include "cli/option_values.h"

#include <stdio.h>

static const char *const driver =
    "_gpuline_offer() {\n"
    "    mapfile -t COMPREPLY < <(compgen \"$@\")\n"
    "}\n"
    "\n"
    "_gpuline_paths() {\n"
    "    compopt -o filenames 2>/dev/null\n"
    "    _gpuline_offer \"$1\" -- \"$current\"\n"
    "}\n"
    "\n"
    "# The program's name is word $1.\n"
    "_gpuline_program() {\n"
    "    if declare -F _command_offset >/dev/null; then\n"
    "        _command_offset \"$1\"\n"
    "    elif (($1 == COMP_CWORD)); then\n"
    "        _gpuline_paths -c\n"
    "    else\n"
    "        _gpuline_paths -f\n"
    "    fi\n"
    "}\n"
    "\n"
    "_gpuline() {\n"
    "    local command=${COMP_WORDS[1]} current=${COMP_WORDS[COMP_CWORD]} i word kind= words ended= operand=1\n"
    "    local commands options= program= choices= choice_operand=0\n"
    "    COMPREPLY=()\n"
    "    _gpuline_command \"$command\"\n"
    "    if ((COMP_CWORD == 1)); then\n"
    "        _gpuline_offer -W \"$commands help --help --version\" -- \"$current\"\n"
    "        return\n"
    "    fi\n"
    "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
    "        word=${COMP_WORDS[i]}\n"
    "        if [[ $kind ]]; then\n"
    "            [[ $word == = ]] || kind=\n"
    "        elif [[ $word == [=:\\>] ]]; then # bash splits a value at these\n"
    "            kind=free\n"
    "        elif [[ ! $ended && $word == -- ]]; then\n"
    "            ended=1\n"
    "        elif [[ ! $ended && $word == -?* ]]; then\n"
    "            _gpuline_option \"$command $word\"\n"
    "        elif [[ $program ]]; then\n"
    "            _gpuline_program \"$i\"\n"
    "            return\n"
    "        else\n"
    "            operand=$((operand + 1))\n"
    "        fi\n"
    "    done\n"
    "    [[ $current == = ]] && current=\n"
    "    case $kind in\n"
    "    free) ;;\n"
    "    file) _gpuline_paths -f ;;\n"
    "    folder) _gpuline_paths -d ;;\n"
    "    word) _gpuline_offer -W \"$words\" -- \"$current\" ;;\n"
    "    list) _gpuline_offer -P \"${current%\"${current##*,}\"}\" -W \"$words\" -- \"${current##*,}\" ;;\n"
    "    *)\n"
    "        if [[ ! $ended && $current == -* ]]; then\n"
    "            _gpuline_offer -W \"$options\" -- \"$current\"\n"
    "        elif [[ $program ]]; then\n"
    "            _gpuline_program \"$COMP_CWORD\"\n"
    "        elif ((operand == choice_operand)); then\n"
    "            _gpuline_offer -W \"$choices\" -- \"$current\"\n"
    "        else\n"
    "            _gpuline_paths -f\n"
    "        fi\n"
    "        ;;\n"
    "    esac\n"
    "}\n"
    "\n"
    "complete -F _gpuline gpuline";

static bool print_command(const struct command *command)
{
    struct buffer words = {0};
    int position = operand_values(command, &words);
    printf("    %s) options='", command->name);
    EACH_OPTION (spec, command)
        printf("--%s ", spec->name);
    printf("--%s'%s", help_option.name, command->operands_are_a_program ? " program=1" : "");
    if (position)
        printf(" choice_operand=%d choices='%s'", position, buffer_text(&words));
    puts(" ;;");
    bool ok = !words.failed;
    buffer_free(&words);
    return ok;
}

static bool print_option(const struct command *command, const struct option_spec *spec)
{
    static const char *const kinds[] = {
        [VALUE_FREE] = "free", [VALUE_FILE] = "file",      [VALUE_FOLDER] = "folder",
        [VALUE_WORD] = "word", [VALUE_WORD_LIST] = "list",
    };
    struct buffer words = {0};
    enum value_kind kind = option_values(command, spec, &words);
    printf("    '%s --%s'", command->name, spec->name);
    if (spec->letter)
        printf(" | '%s -%c'", command->name, spec->letter);
    printf(") kind=%s", kinds[kind]);
    if (words.size)
        printf(" words='%s'", buffer_text(&words));
    puts(" ;;");
    bool ok = !words.failed;
    buffer_free(&words);
    return ok;
}

bool completion_print_bash(void)
{
    bool ok = true;
    fputs("# Made by: gpuline help --format bash\n\n_gpuline_command() {\n    commands='", stdout);
    for (size_t i = 0; i < command_count; i++)
        printf("%s%s", i ? " " : "", commands[i]->name);
    puts("'\n    case $1 in\n    help) options=--format choice_operand=1 choices=$commands ;;");
    for (size_t i = 0; i < command_count; i++)
        ok = print_command(commands[i]) && ok;
    puts("    esac\n}\n\n_gpuline_option() {\n    case $1 in\n    'help --format') kind=word words='man bash zsh' ;;");
    for (size_t i = 0; i < command_count; i++)
        EACH_OPTION (spec, commands[i])
            ok = (!spec->value || print_option(commands[i], spec)) && ok;
    printf("    esac\n}\n\n%s\n", driver);
    return ok || fail_out_of_memory();
}
