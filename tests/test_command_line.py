"""Help and usage errors."""

import os
import re

import pytest

from harness import gpuline


def listed_commands():
    listing = gpuline("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return re.findall(r"^  (\w+)", listing, re.MULTILINE)


def test_version():
    assert re.fullmatch(r"gpuline \d+\.\d+\.\d+\n", gpuline("--version").stdout)


def test_each_command_has_help_with_examples():
    assert {"export", "doctor"} <= set(listed_commands())
    for command in listed_commands():
        text = gpuline(command, "--help").stdout
        assert text == gpuline("help", command).stdout == gpuline(command, "-h").stdout
        assert text.startswith(f"Usage: gpuline {command}")
        assert f"gpuline {command}" in text.split("\nExamples:\n")[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name a command"),
        (["exprot"], "Did you mean 'export'?"),
        (["help", "docter"], "Did you mean 'doctor'?"),
        (["./app"], "gpuline record -- PROGRAM"),
        (["export", "--fromat=chrome"], "Did you mean --format?"),
        (["export", "-output", "x"], "Did you mean --output?"),
        (["export", "--outp", "x"], "no option --outp"),
        (["export", "--fo"], "no option --fo"),
        (["export", "-x"], "no option -x"),
        (["export", "-fx"], "no option -fx"),
        (["export", "--force=yes"], "takes no value"),
        (["export", "-o"], "needs a value"),
        (["export", "-fo"], "--output needs a value"),
        (["export", "-o", "--", "t"], "needs a value"),
        (["export", "-o", "x.json"], "name a trace"),
        (["doctor", "--timeout", "soon"], "--timeout: 'soon' is not a duration"),
        (["doctor", "extra"], "no operand"),
    ],
)
def test_wrong_usage(words, message):
    result = gpuline(*words, status=2)
    assert message in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    "words", ["-fo x.json", "-ox.json", "-o=x.json", "-fox.json", "-fo=x.json", "--output=x.json", "--output x.json"]
)
def test_ways_to_write_an_option(make_trace, words):
    make_trace("", "-odd.gpuline")
    gpuline("export", *words.split(), "--", "-odd.gpuline")
    assert os.path.exists("x.json")


@pytest.mark.parametrize(
    ("words", "name"), [("-o =x", "=x"), ("-o==x", "=x"), ("--output==x", "=x"), ("-o -f", "-f"), ("--output=--", "--")]
)
def test_a_value_is_taken_as_written(make_trace, words, name):
    gpuline("export", "--format=chrome", *words.split(), make_trace(""))
    assert os.path.exists(name)


def test_options_may_follow_operands_whatever_the_environment(make_trace):
    gpuline("export", make_trace(""), "-o", "x.json", env={"POSIXLY_CORRECT": 1})
    assert os.path.exists("x.json")


@pytest.mark.system_program
@pytest.mark.parametrize("separator", [[], ["--"]])
def test_the_words_after_a_program_are_its_own(separator):
    assert gpuline("record", "-ot", *separator, "echo", "-o", "x", "--", "-h").stdout == "-o x -- -h\n"
    assert os.path.exists("t")


def test_a_failed_write_of_help_is_a_failure():
    with open("/dev/full", "w") as full:
        assert "No space left" in gpuline("--help", stdout=full, status=1).stderr
