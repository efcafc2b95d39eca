"""Advice on compiling: what repeats, and what a launching thread waits for."""

import pytest

from harness import by_name, report
from test_advice import MS, Program, advice


def building(subject, name):
    program = Program()
    program.launch(100, "clear")
    for step in range(19):
        program.call("build", 5000, "flags=compiles " + subject(step))
        program.launch(100, "clear")
    for step in range(19):
        program.launch(100, name(step))
    return program


@pytest.mark.parametrize(
    ("subject", "name", "rule", "words"),
    [
        (lambda step: f"id={step + 1}", lambda step: "clear", "first_use", "one-off"),
        (lambda step: "id=7", lambda step: f"k{step}", "recompilation", "had been compiled already"),
        (lambda step: "", lambda step: f"k{step}", "first_use", "one-off"),
        (lambda step: "", lambda step: "clear", "recompilation", "does not say what was built"),
    ],
)
def test_only_the_same_source_is_recompiled(make_trace, subject, name, rule, words):
    first = advice(make_trace, building(subject, name))[0]
    assert (first["rule"], first["name"]) == (rule, "build") and words in first["message"]


def test_each_process_may_build_the_same_source_once(make_trace):
    program = building(lambda step: f"id={step + 1}", lambda step: "clear")
    program.lines += ["process 2", "thread elsewhere 2"]
    program.lines += [f"call elsewhere 0 1 build flags=compiles id={step + 1}" for step in range(19)]
    assert [item["rule"] for item in advice(make_trace, program)] == ["first_use"]


@pytest.mark.parametrize(
    ("builds", "after", "meanwhile", "blamed_ms"),
    [
        # Two at once count once.
        (["w1 2ms 30ms", "w2 12ms 38ms"], "new", "", 48),
        (["w1 2ms 48ms"], "old", "", 48),
        (["w1 2ms 20ms"], "new", "", 20),
        # The thread was at something else, or did not stop for it.
        (["w1 2ms 20ms"], "old", "", 0),
        (["w1 2ms 20ms"], "new", "range main 1ms 49ms load", 0),
        (["w1 2ms 48ms"], "new", "call main 1ms 49ms wait flags=waits", 0),
        (["w1 2ms 90ms"], "new", "", 0),
        (["w1 0 50ms"], "new", "", 0),
        (["stranger 2ms 48ms"], "new", "", 0),
    ],
)
def test_a_build_on_another_thread_is_blamed_while_it_is_waited_for(make_trace, builds, after, meanwhile, blamed_ms):
    program = Program()
    program.lines += ["thread w1 2", "thread w2 3", "process 2", "thread stranger 4", meanwhile]
    program.lines += [f"call {build} build flags=compiles" for build in builds]
    program.host = 10
    program.launch(985, "old")
    program.host = 50_010
    program.launch(1000, after)
    result = report(make_trace("\n".join(program.lines)), "idle", "api", "advice")
    assert {row["cause"]: row["total_ns"] for row in result["idle"]}.get("first_use", 0) == blamed_ms * MS
    assert by_name(result["api"])["build"]["idle_ns"] == blamed_ms * MS
    assert [item["cost_ns"] for item in result["advice"] if item["name"] == "build"] == [blamed_ms * MS] * (
        blamed_ms > 0
    )


def test_a_build_on_another_thread_is_start_up_too(make_trace):
    program = Program()
    program.lines += ["thread worker 2", "call worker 0 40ms build flags=compiles"]
    program.host = 40_100
    program.launch(1000)
    assert [(item["rule"], item["cost_ns"]) for item in advice(make_trace, program)] == [("start_up", 40 * MS)]
