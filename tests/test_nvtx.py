"""Unchanged NVTX programs, built on NVIDIA's headers."""

import sys
from collections import Counter

import pytest

from harness import BUILD, calls, gpuline, program, record, report, run, strict_json

pytestmark = pytest.mark.skipif(not program("nvtx_scenarios").exists(), reason="the NVTX headers were not found")


def timeline():
    return strict_json(gpuline("export", "t.gpuline", "--format=chrome", "-o", "-").stdout)["traceEvents"]


def recorded(*command):
    """The numbers that the program printed, and its markers in order of start."""
    levels = [int(word) for word in record("t.gpuline", *command).stdout.split()]
    markers = [event for event in timeline() if event.get("cat") in ("user_annotation", "async_range", "mark")]
    assert not [event for event in markers if "unfinished" in event["args"]]
    return levels, markers


def scenario(*words):
    return recorded(program("nvtx_scenarios"), *words)


def labels(markers):
    return [(event["name"], event["args"].get("category")) for event in markers]


def ends(markers):
    return {event["name"]: event["ts"] + event.get("dur", 0) for event in markers}


def test_ranges_and_marks():
    levels, markers = scenario("ranges")
    assert levels == [0, 1, 1, 1, 1, 1, 1, 0]
    assert [(event["name"], event["cat"]) for event in markers] == [
        ("handed over", "async_range"),
        ("outer", "user_annotation"),
        ("crossing", "async_range"),
        ("inner 0", "user_annotation"),
        ("inner 1", "user_annotation"),
        ("inner 0", "user_annotation"),
        ("plain mark", "mark"),
        ("full mark", "mark"),
    ]
    end = ends(markers)
    assert end["full mark"] < end["outer"] < end["crossing"] < end["handed over"]
    result = report("t.gpuline", "markers")
    assert calls(result["markers"]).items() >= {"outer": 1, "inner 0": 2, "inner 1": 1, "crossing": 1}.items()
    assert result["health"]["complete"]


def test_domains_have_their_own_stacks_and_categories():
    levels, markers = scenario("domains")
    assert levels == [0, 0, 0, 1, 0, 1, 0, 0]
    assert labels(markers) == [
        *[("read", "io"), ("send", "nét"), ("default", None), ("retry", "nét"), ("async", "io")],
        *[("sorted", category) for category in ("one", "io/disk", "two", "io/tape", "3", "io/3")],
    ]
    end = ends(markers)
    assert end["read"] < end["retry"] < end["send"] < end["default"]


def test_many_open_domains():
    assert labels(scenario("many_domains")[1]) == [("open", f"domain {i}") for i in range(40)]


def test_registered_and_wide_strings(monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    names = [event["name"] for event in scenario("strings")[1]]
    assert names == ["registered", "registered µ", "日本", "pushed 😀", "started", "x\ufffd\ufffd", "€" * 1000]


def test_payloads():
    payloads = [event["args"].get("payload") for event in scenario("payloads")[1]]
    assert payloads == [2**63 - 1, 3 * 2**62, -5, -(2**63), 0.1, 2**32 - 1, -7, 1.5, None]


def test_odd_arguments_do_no_harm():
    (stray_pop, errno_kept), markers = scenario("odd_arguments")
    assert stray_pop < 0 and errno_kept
    assert [event["name"] for event in markers] == [""] * 5 + ["no size"]


@pytest.mark.recorder
def test_threads_start_together_and_keep_their_names():
    _, markers = scenario("threads")
    names = {event["tid"]: event["args"]["name"] for event in timeline() if event["name"] == "thread_name"}
    assert Counter(labels(markers)) == {(f"worker {i}", "shared/jobs"): 500 for i in range(8)}
    assert all(names[event["tid"]] == event["name"] for event in markers)


def test_modules_share_stacks_and_domains():
    levels, markers = scenario("modules", program("libnvtx_plugin.so"))
    assert levels == [0, 0]
    assert labels(markers) == [("default", None), ("in a domain", "both"), *[("from the plugin", None)] * 2]


def test_handles_outlive_a_fork():
    _, markers = scenario("forks")
    assert labels(markers) == [("in both", "inherited")] * 2
    assert markers[0]["pid"] != markers[1]["pid"]


def test_outside_a_recording_the_library_declines():
    library = BUILD / "lib/gpuline/libgpuline-inject.so"
    printed = run(program("nvtx_scenarios"), "ranges", env={"NVTX_INJECTION64_PATH": library}).stdout
    assert printed == run(program("nvtx_scenarios"), "ranges").stdout


def test_the_cpp_wrapper():
    _, markers = recorded(program("nvtx_scoped"))
    iteration = [("iterate", "solver"), ("sweep", "solver/sweeps")]
    assert labels(markers) == [("whole", None), ("movable", None), *iteration, *iteration, ("done", None)]
    assert markers[3]["args"]["payload"] == 42


PYTHON_PROGRAM = """
import nvtx

@nvtx.annotate()
def step(number):
    with nvtx.annotate("inner", domain="model", category="layers", payload=number):
        nvtx.mark("tick")

epoch = nvtx.start_range("epoch")
step(7)
nvtx.end_range(epoch)
"""


@pytest.mark.system_program
def test_the_python_package():
    pytest.importorskip("nvtx")
    _, markers = recorded(sys.executable, "-c", PYTHON_PROGRAM)
    assert labels(markers) == [("epoch", None), ("step", None), ("inner", "model/layers"), ("tick", None)]
    assert markers[2]["args"]["payload"] == 7


def test_a_buffer_that_is_reused_gives_each_range_its_own_name():
    names = [event["name"] for event in scenario("reused_buffers")[1]]
    assert names == ["a" * size + last for size in range(40) for last in "aabbaabb"]
