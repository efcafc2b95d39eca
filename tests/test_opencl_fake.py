"""Odd clocks, odd results and heavy loads, on the fake driver in tests/opencl/fake_icd.c."""

import pytest

from harness import by_name, calls, problems, program, record, report, run
from opencl_events import end, events

KERNEL_NS = 50_000
KILLED = 128 + 9


def record_fake(*arguments, status=0, **settings):
    env = {"OCL_ICD_VENDORS": program("libopencl_fake_icd.so"), **settings}
    return record("trace.gpuline", program("opencl_cases"), *arguments, status=status, env=env)


def kernel_calls():
    return calls(report("trace.gpuline", "kernels")["kernels"])


@pytest.mark.parametrize(
    "clock",
    [
        {},
        {"FAKE_START_NS": 2**63 + 12345},
        {"FAKE_DRIFT_PPM": 500},
        {"FAKE_DRIFT_PPM": -500},
        {"FAKE_START_NS": 2**32 - 100_000_000, "FAKE_CLOCK_BITS": 32},
        {"FAKE_START_NS": 2**36 - 100_000_000, "FAKE_CLOCK_BITS": 36, "FAKE_DRIFT_PPM": 200},
        {"FAKE_START_NS": 2**64 - 100_000_000},
    ],
    ids=["offset", "huge", "fast", "slow", "wrap32", "wrap36_drift", "wrap64"],
)
def test_each_kernel_lands_inside_the_wait_in_which_it_ran(clock):
    record_fake("steady", **clock)
    result = report("trace.gpuline", "kernels", "health")
    row = by_name(result["kernels"])["first"]
    assert row["calls"] == 200
    assert KERNEL_NS * 0.998 <= row["min_ns"] <= row["max_ns"] <= KERNEL_NS * 1.002
    assert result["health"]["problems"] == []
    slack = 5000  # drift that went uncorrected would reach 100,000
    columns = [events("trace.gpuline", name) for name in ["clEnqueueNDRangeKernel", "first", "clFinish"]]
    for call, kernel, wait in zip(*columns, strict=True):
        assert kernel["correlation"] == call["correlation"]
        assert call["start"] - slack <= kernel["start"] - kernel["queued_delay"] <= end(call) + slack
        assert wait["start"] - slack <= kernel["start"] - kernel["submitted_delay"] <= kernel["start"]
        assert end(kernel) <= end(wait) + slack


def test_impossible_and_missing_times_are_counted_and_kept_out_of_totals():
    record_fake("mishaps")
    result = report("trace.gpuline", "kernels", "breakdown", "health")
    # Every kernel here has the same handle.
    timed = {row["name"]: row["total_ns"] for row in result["kernels"] if row["total_ns"]}
    assert timed == pytest.approx({"first": 3 * KERNEL_NS, "second": KERNEL_NS}, rel=0.001)
    assert result["breakdown"][0]["busy_ns"] == pytest.approx(4 * KERNEL_NS, rel=0.001)
    assert problems(result) == {
        "impossible_time": 2,
        "untimed_work": 1,
        "failed_work": 1,
        "opencl_command_failed": 1,
        "opencl_no_profiling": 1,
    }
    assert any("CL_OUT_OF_RESOURCES" in problem["message"] for problem in result["health"]["problems"])


def test_a_device_without_a_timer_gives_no_times():
    record_fake("never_waits", FAKE_RESOLUTION=0)
    result = report("trace.gpuline", "kernels", "health")
    assert not any(row["total_ns"] for row in result["kernels"])
    assert problems(result)["opencl_no_timer"] == 1
    assert not result["health"]["complete"]


def test_device_properties_are_those_that_the_driver_gives():
    record_fake("never_waits")
    (device,) = report("trace.gpuline", "devices")["devices"]
    expected = {"name": "Fake GPU", "api": "opencl", "vendor": "Nobody", "type": "gpu", "platform": "Fake"}
    expected |= {"compute_units": 12, "clock_khz": 1_500_000, "memory_bytes": 2**33, "timer_resolution_ns": 1}
    assert device.items() >= expected.items()
    assert device.get("shared_memory_per_block") is None


def test_waits_stay_cheap_behind_a_hundred_thousand_unfinished_commands():
    status_queries = int(record_fake("backlog", "killed", status=KILLED).stdout)
    assert kernel_calls() == {"first": 1000}
    assert status_queries < 5 * 100_000  # looking at each in each wait would take 1000 * 100,000


def test_results_are_collected_at_exit():
    record_fake("never_waits")
    assert kernel_calls() == {"first": 1}


@pytest.mark.recorder
def test_results_are_collected_on_the_timer():
    record_fake("until_released", "killed", status=KILLED)
    assert kernel_calls() == {"first": 1}


@pytest.mark.recorder
def test_a_program_that_never_waits_does_not_pile_up_events():
    assert int(record_fake("keeps_launching").stdout) <= 256
    assert kernel_calls() == {"first": 1000}


def test_a_forked_child_records_only_its_own_work():
    record_fake("forks")
    assert kernel_calls() == {"first": 1, "second": 1}


@pytest.mark.recorder
def test_threads_that_share_a_queue_lose_and_repeat_nothing():
    record_fake("threads")
    result = report("trace.gpuline", "kernels", "health")
    assert calls(result["kernels"]) == {"first": 2000, "second": 2000, "third": 1}
    assert result["health"]["problems"] == []


def test_the_handle_map_agrees_with_an_array():
    assert run(program("opencl_handle_map"), status=None).returncode == 0
