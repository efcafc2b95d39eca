"""OpenCL's extensions, SYCL, and what builds compile. tests/opencl/cases_extensions.c has the programs."""

import re
import shutil

import pytest

import stacks
from harness import by_name, calls, gpuline, problems, program, record, report, run
from opencl_events import end, events

CASES = program("opencl_cases")
FAKE = {"OCL_ICD_VENDORS": program("libopencl_fake_icd.so")}
# As src/schema/events.def numbers them.
LAUNCHES, WAITS, BAD_TIME, FREE, UNTIMED = 1, 2, 64, 256, 1024
TO_DEVICE, TO_HOST, ON_DEVICE, ON_HOST = 1, 2, 3, 4
PAGEABLE, PINNED, DEVICE, MANAGED = 1, 2, 3, 4


def health():
    return report("trace.gpuline", "health")["health"]


@pytest.mark.unsanitized
def test_usm_has_its_directions_kinds_and_bytes():
    assert (
        record("trace.gpuline", CASES, "usm", env=stacks.sycl()).stdout == run(CASES, "usm", env=stacks.sycl()).stdout
    )
    copies = events("trace.gpuline", "Memcpy HtoD", "Memcpy DtoH", "Memcpy DtoD", "Memcpy HtoH", "Migrate")
    assert {copy["value"]: tuple(copy["detail"] >> shift & 15 for shift in (0, 4, 8)) for copy in copies} == {
        101: (TO_DEVICE, PAGEABLE, DEVICE),
        102: (TO_DEVICE, PINNED, DEVICE),
        103: (ON_DEVICE, DEVICE, MANAGED),
        104: (TO_HOST, MANAGED, PAGEABLE),
        105: (TO_HOST, DEVICE, PINNED),
        106: (ON_HOST, PAGEABLE, PINNED),
        4000: (TO_HOST, 0, 0),
    }
    assert [fill["value"] for fill in events("trace.gpuline", "Memset")] == [2000, 3000]
    assert [call["flags"] for call in events("trace.gpuline", "clEnqueueMemcpyINTEL")] == [LAUNCHES | WAITS] + [
        LAUNCHES
    ] * 5
    allocations = events("trace.gpuline", "Host USM", "Device USM", "Shared USM")
    assert [(row["value"], row["detail"], row["flags"]) for row in allocations] == [
        (1024, PINNED, 0),
        (2048, DEVICE, 0),
        (4096, MANAGED, 0),
        (1024, PINNED, FREE),
        (2048, DEVICE, FREE),
    ]
    result = report("trace.gpuline", "api", "errors", "health")
    assert calls(result["api"])["clEnqueueMemAdviseINTEL"] == 1
    assert by_name(result["errors"])["clDeviceMemAllocINTEL"]["code"] == -61
    assert result["health"]["complete"]


def test_usm_belongs_to_the_device_that_it_was_made_for():
    record("trace.gpuline", CASES, "usm_peers", env={**FAKE, "FAKE_DEVICES": 2})
    result = report("trace.gpuline", "transfers", "memory")
    assert [(row["name"], row["bytes"]) for row in result["transfers"]] == [("Memcpy PtoP", 500)]
    assert {row["device"]: row["peak_bytes"] for row in result["memory"]} == {0: 1000, 1: 2000}


def test_each_platform_gets_the_calls_of_its_own_functions(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.icd").write_text(f"{shutil.copy(FAKE['OCL_ICD_VENDORS'], tmp_path / f'{name}.so')}\n")
    record("trace.gpuline", CASES, "two_platforms", env={"OCL_ICD_VENDORS": tmp_path})
    assert [copy["value"] for copy in events("trace.gpuline", "Memcpy HtoH")] == [1, 2]
    assert health()["complete"]


def test_an_unknown_extension_that_enqueues_nothing_leaves_the_trace_complete():
    record("trace.gpuline", CASES, "looks_up_a_novelty", env=FAKE)
    result = report("trace.gpuline", "errors", "health")
    assert by_name(result["errors"])["clEnqueueNoveltyFAKE"]["code"] == -30
    assert result["health"]["complete"]


@pytest.mark.parametrize("command", ["opencl_cases", "opencl_cases_old"], ids=["layer", "fallback"])
def test_an_unknown_extension_gets_its_arguments_and_its_work_is_untimed(command):
    assert record("trace.gpuline", program(command), "calls_a_novelty", env=FAKE).stdout == "70.25\n"
    found = events("trace.gpuline", "clEnqueueNoveltyFAKE")
    work = [event for event in found if event["flags"] == BAD_TIME | UNTIMED]
    assert [row["correlation"] for row in work] == [row["correlation"] for row in found if row["flags"] == LAUNCHES]
    assert [row["track"] for row in work] == [events("trace.gpuline", "first")[0]["track"]] * 2
    result = report("trace.gpuline", "health")
    assert problems(result)["opencl_extension_commands"] == 2
    assert not result["health"]["complete"]
    assert "clEnqueueNoveltyFAKE" in gpuline("report", "trace.gpuline").stdout


def test_a_command_buffer_has_the_drivers_times_on_the_queue_that_ran_it():
    record("trace.gpuline", CASES, "fake_command_buffer", env=FAKE)
    runs = events("trace.gpuline", "Command buffer 1")
    assert [row["duration"] for row in runs] == pytest.approx([50_000] * 2, rel=0.01)
    assert runs[0]["track"] != runs[1]["track"]
    assert health()["complete"]


@pytest.mark.parametrize("case", ["command_buffer", "command_buffer_out_of_order"])
def test_a_command_buffer_on_pocl_lasts_as_long_as_its_kernels(case):
    record("trace.gpuline", CASES, case)
    kernel_ns = min(row["duration"] for row in events("trace.gpuline", "slow"))
    launches = [row for row in events("trace.gpuline", "clEnqueueCommandBufferKHR") if "correlation" in row]
    waits = events("trace.gpuline", "clFinish")[-3:]
    runs = events("trace.gpuline", "Command buffer 1")
    slack = 1_000_000
    for launch, work, wait in zip(launches, runs, waits, strict=True):
        assert work["correlation"] == launch["correlation"]
        assert launch["start"] - slack <= work["start"] <= end(work) <= end(wait) + slack
    # It has two. PoCL's own event lasts a few microseconds.
    assert max(row["duration"] for row in runs) > kernel_ns / 4
    assert calls(report("trace.gpuline", "api")["api"])["clCommandNDRangeKernelKHR"] == 2
    assert health()["complete"]


def pattern(*names):
    """The calls' subjects, as letters in order of first appearance."""
    subjects = [event["id"] for event in events("trace.gpuline", *names)]
    letters = dict(zip(dict.fromkeys(subjects), "abcdefghijklmnop", strict=False))
    return "".join(letters[subject] for subject in subjects)


def test_only_builds_of_the_same_code_and_options_share_a_subject():
    record("trace.gpuline", CASES, "builds")
    assert pattern("clBuildProgram") == "abacded"
    assert pattern("clCreateProgramWithBinary") == "aba"
    assert pattern("clCompileProgram", "clLinkProgram") == "abcdab"


@pytest.mark.unsanitized
def test_a_kernel_lasts_until_those_that_it_enqueued_are_over():
    complete_ns = int(record("trace.gpuline", CASES, "device_side_enqueue", env=stacks.sycl()).stdout)
    assert events("trace.gpuline", "parent")[0]["duration"] == pytest.approx(complete_ns, rel=0.01)


@pytest.mark.unsanitized
def test_a_kernel_with_a_usm_argument_is_not_replayed():
    options = ["--counters", "task-clock,page-faults", "--counters-per-pass", "1"]
    assert record("trace.gpuline", CASES, "usm_argument", options=options, env=stacks.sycl()).stdout == "1\n"
    found = {problem["kind"]: problem["message"] for problem in health()["problems"]}
    if "counters_refused" in found:
        pytest.skip("perf events are refused here")
    assert re.search("USM.*--replay application", found["counters_skipped"])


DPNP = """
import dpnp
print(float(dpnp.linspace(0, 1, 1000003)[-1]), dpnp.asnumpy(dpnp.eye(3, dtype="f4")).sum())
"""


@pytest.mark.system_program
def test_dpnp_has_the_counts_of_sycls_own_log_and_readable_names():
    shown = record("trace.gpuline", stacks.SYCL.python, "-c", DPNP, env={**stacks.sycl(), "SYCL_UR_TRACE": 2})
    log = shown.stdout + shown.stderr
    result = report("trace.gpuline", "kernels", "transfers", "health")
    assert set(calls(result["kernels"])) == {
        "dpnp::tensor::kernels::constructors::linear_sequence_affine_kernel<double, double>",
        "dpnp::tensor::kernels::constructors::eye_kernel<float>",
    }
    assert sum(calls(result["kernels"]).values()) == log.count("<--- urEnqueueKernelLaunch")
    assert sum(calls(result["transfers"]).values()) == len(re.findall("<--- urEnqueueUSM(Memcpy|Fill)", log)) > 0
    assert result["health"]["complete"]
