"""Debian's loader and Khronos's: at exit, beside other layers, and beside each other."""

import os
import shutil

import pytest

import stacks
from harness import BUILD, calls, cmake_setting, problems, program, record, report, run
from opencl_events import events

CASES, HOST = program("opencl_cases"), program("opencl_host")
FAKE_DRIVER = program("libopencl_fake_icd.so")
DEBIAN = cmake_setting("OpenCL_LIBRARY")
OLD = program("old_loader/libOpenCL.so.1")
OTHER_LAYER = program("libopencl_other_layer.so")
RECORDER = BUILD / "lib/gpuline/libgpuline-inject.so"
BAD_TIME, UNTIMED = 64, 1024


@pytest.fixture(params=["debian", "khronos"])
def loader(request):
    return DEBIAN if request.param == "debian" else khronos()


def khronos():
    return stacks.SYCL.path("lib/libOpenCL.so.1")


def through(loader):
    """The environment in which a linked program gets this loader, and the loader the libraries that it needs."""
    return {} if loader == DEBIAN else stacks.khronos_loader()


def fake_driver(folder="vendors", driver=FAKE_DRIVER):
    """In the form that both loaders take."""
    os.mkdir(folder)
    with open(f"{folder}/fake.icd", "w") as listing:
        print(driver, file=listing)
    return {"OCL_ICD_VENDORS": os.path.abspath(folder)}


def assert_whole(kernels):
    result = report("trace.gpuline", "kernels", "health")
    assert calls(result["kernels"]) == kernels
    assert all(row["total_ns"] for row in result["kernels"])
    assert result["health"]["problems"] == []


@pytest.mark.parametrize("legacy", [None, 1], ids=["plain", "legacy_termination"])
def test_khronos_loader_on_pocl(legacy):
    record(
        "trace.gpuline",
        CASES,
        "basic",
        env={**through(khronos()), "OCL_ICD_FORCE_LEGACY_TERMINATION": legacy, "GPULINE_OPENCL_FALLBACK": 0},
    )
    assert_whole({"first": 3, "second": 2})


@pytest.mark.parametrize("case, count", [("never_waits", 1), ("launches_at_exit", 3), ("waits_in_destructor", 1)])
def test_work_that_finishes_while_the_program_exits_is_kept(loader, case, count):
    record("trace.gpuline", CASES, case, env={**through(loader), **fake_driver()})
    assert_whole({"first": count})


def test_work_that_is_unfinished_at_exit_is_counted_and_said(loader):
    record("trace.gpuline", CASES, "leaves_work_behind", env=through(loader))
    found = sorted(
        (row["name"], row["flags"] & (BAD_TIME | UNTIMED)) for row in events("trace.gpuline", "first", "second")
    )
    assert found == [("first", 0)] + [("second", BAD_TIME | UNTIMED)] * 2
    result = report("trace.gpuline", "health")
    assert problems(result)["opencl_unfinished_at_exit"] == 2
    assert not result["health"]["complete"]


def test_calls_after_the_loader_has_unloaded_its_layers_do_no_harm():
    env = {**through(khronos()), **fake_driver(), "OPENCL_LAYERS": OTHER_LAYER}
    alone = run(CASES, "outlives_the_loader", env=env).stdout
    assert "copy 0, core -59" in alone
    assert record("trace.gpuline", CASES, "outlives_the_loader", env=env).stdout == alone
    result = report("trace.gpuline", "kernels", "health")
    assert calls(result["kernels"]) == {"first": 1}
    assert problems(result)["opencl_extension_commands"] == 1


@pytest.mark.parametrize("layers", [[OTHER_LAYER, RECORDER], [RECORDER, OTHER_LAYER]], ids=["beneath", "above"])
def test_another_layer_sees_what_it_would_without_us(loader, layers):
    command = ["env", "OPENCL_LAYERS=" + ":".join(map(str, layers)), CASES, "never_waits"]
    shown = record("trace.gpuline", *command, env={**through(loader), **fake_driver()}).stdout
    assert shown == "platforms\nlaunch\n"
    assert_whole({"first": 1})


@pytest.mark.parametrize("layers", [None, OTHER_LAYER], ids=["alone", "other_layer"])
def test_a_loader_that_is_closed_and_opened_again(loader, layers):
    record(
        "trace.gpuline",
        HOST,
        "launch",
        loader,
        loader,
        loader,
        env={**through(loader), **fake_driver(), "OPENCL_LAYERS": layers},
    )
    assert_whole({"first": 3})


@pytest.mark.parametrize("order", [1, -1], ids=["debian_first", "khronos_first"])
def test_two_loaders_with_a_driver_each_are_both_recorded(order):
    first, second = [DEBIAN, khronos()][::order]
    other = fake_driver("others", os.path.abspath(shutil.copy(FAKE_DRIVER, "other.so")))
    switch = f"OCL_ICD_VENDORS={other['OCL_ICD_VENDORS']}"
    record("trace.gpuline", HOST, "launch", first, switch, second, first, env={**through(khronos()), **fake_driver()})
    assert_whole({"first": 3})
    assert set(calls(report("trace.gpuline", "api")["api"]).values()) == {3}


@pytest.mark.parametrize("order", [1, -1], ids=["old_first", "old_second"])
def test_a_second_library_that_cannot_be_recorded_is_named(order):
    first, second = [OLD, DEBIAN][::order]
    record("trace.gpuline", HOST, "launch", first, second, env={"OCL_ICD_VENDORS": FAKE_DRIVER})
    result = report("trace.gpuline", "kernels", "health")
    assert calls(result["kernels"]) == {"first": 1}
    (problem,) = result["health"]["problems"]
    assert problem["kind"] == "opencl_second_library"
    assert str(second) in problem["message"]
    assert not result["health"]["complete"]


def test_a_second_library_that_is_never_called_costs_nothing():
    shutil.copy(OLD, "unused.so")
    record(
        "trace.gpuline",
        HOST,
        "launch",
        DEBIAN,
        env={"OCL_ICD_VENDORS": FAKE_DRIVER, "LD_PRELOAD": os.path.abspath("unused.so")},
    )
    assert_whole({"first": 1})


@pytest.mark.unsanitized
@pytest.mark.parametrize("loader", [DEBIAN, OLD], ids=["debian", "old"])
def test_a_driver_that_exports_the_whole_api_is_no_second_library(loader):
    intel = stacks.sycl()
    record("trace.gpuline", HOST, "launch", loader, env={**intel, "OCL_ICD_VENDORS": intel["OCL_ICD_FILENAMES"]})
    assert_whole({"first": 1})
