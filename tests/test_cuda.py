"""The CUDA back end, on a fake driver and on fake CUPTIs of the oldest and the newest layout."""

import contextlib
import os
import signal
import subprocess
import time

import pytest

from cuda_fakes import fake_environment, needs_fakes, record_case
from harness import GPULINE, by_name, calls, gpuline, problems, program, report
from opencl_events import events

pytestmark = needs_fakes
TRACE = "t.gpuline"
both_versions = pytest.mark.parametrize("major", [12, 13])


def complete_report(*tables):
    result = report(TRACE, "health", *tables)
    assert result["health"]["complete"], result["health"]
    return result


@both_versions
@pytest.mark.parametrize("faults", ["", "longer"])
def test_kernels_have_sizes_resources_and_their_calls(major, faults):
    assert record_case("sizes", major=major, faults=faults).stdout == "done\n"
    result = complete_report("launches", "api")
    gemm, triton, spin = result["launches"]
    assert gemm["name"] == "void gemm<float, 128>(float*)"
    assert (gemm["grid"], gemm["block"], gemm["stream"]) == ([264, 2, 1], [16, 8, 2], 7)
    assert (gemm["registers"], gemm["private_bytes"]) == (40, 8)
    assert (gemm["static_shared_bytes"], gemm["dynamic_shared_bytes"]) == (256, 102400)
    assert (gemm["blocks_per_sm"], gemm["warps_per_sm"], gemm["resident_blocks"]) == (4, 32, 2)
    assert (gemm["occupancy_percent"], gemm["occupancy_limiter"]) == (25, "shared memory")
    assert [row["call"] for row in (gemm, triton)] == ["cudaLaunchKernel", "cuLaunchKernel"]
    assert spin["duration_ns"] == pytest.approx(3_000_000, rel=0.01)
    assert all(row["call_start_ns"] < row["start_ns"] for row in result["launches"])
    # No driver call inside a run time call, no trivial getter, and none of gpuline's own.
    assert calls(result["api"]) == {"cudaLaunchKernel": 2, "cuLaunchKernel": 1, "cudaDeviceSynchronize": 1}


@both_versions
@pytest.mark.parametrize("faults", ["", "longer,reverse"])
def test_copies_fills_and_allocations(major, faults):
    record_case("memory", major=major, faults=faults)
    result = complete_report("transfers", "allocations", "launches")
    assert {row["name"]: (row["calls"], row["bytes"]) for row in result["transfers"]} == {
        "Memcpy HtoD": (1, 4096),
        "Memcpy DtoH": (1, 1 << 20),
        "Memcpy DtoD": (1, 8192),
        "Memcpy PtoP": (1, 512),
        "Memset": (1, 100),
    }
    assert by_name(result["transfers"])["Memcpy DtoH"]["bytes_per_second"] == pytest.approx(16e9, rel=0.01)
    upload, download, peer = events(TRACE, "Memcpy HtoD", "Memcpy DtoH", "Memcpy PtoP")
    # Direction, then the kinds of the source and the destination, as schema/event.h numbers them.
    assert (upload["detail"], download["detail"], peer["detail"], peer["id"]) == (0x311, 0x232, 0x335, 1)
    assert {row["memory"]: (row["calls"], row["frees"], row["bytes"]) for row in result["allocations"]} == {
        "device": (3, 3, (1 << 20) + 8192 + 512),
        "pinned": (1, 1, 1 << 20),
    }
    assert {row["name"]: row["device"] for row in result["launches"]} == {"on_first": 0, "on_second": 1}


@pytest.mark.parametrize("case", ["sizes", "memory"])
def test_kernels_copies_and_fills_have_the_lines_that_launched_them(case):
    record_case(case)
    result = complete_report("call_sites", "work")
    assert sum(row["launches"] for row in result["call_sites"]) == len(result["work"])
    assert all("/tests/cuda/" in row["file"] and row["line"] for row in result["call_sites"])


def test_device_properties():
    record_case("memory")
    devices = by_name(report(TRACE, "devices")["devices"])
    assert set(devices) == {"Fake H100 0", "Fake H100 1"}
    expected = {
        "api": "CUDA",
        "vendor": "NVIDIA",
        "driver_version": "13.0",
        "uuid": "GPU-00112233-4455-6677-8899-aabbccddeeff",
        "compute_major": 9,
        "compute_minor": 0,
        "compute_units": 132,
        "clock_khz": 1980000,
        "memory_bytes": 80 << 30,
        "max_blocks_per_unit": 32,
        "shared_memory_per_block": 49152,
        "shared_memory_per_unit": 233472,
        "shared_memory_per_block_optin": 232448,
    }
    assert {key: devices["Fake H100 0"][key] for key in expected} == expected


def test_failures_are_named_and_not_ready_is_none():
    record_case("errors")
    assert [(row["name"], row["code"], row["code_name"]) for row in complete_report("errors")["errors"]] == [
        ("cudaMalloc", 2, "cudaErrorMemoryAllocation"),
        ("cudaLaunchKernel", 9, "cudaErrorInvalidConfiguration"),
        ("cuLaunchKernel", 1, "CUDA_ERROR_INVALID_VALUE"),
    ]


def test_a_wait_names_both_streams():
    record_case("streams")
    (wait,), (spin,), (consume,), (event,) = (
        events(TRACE, name) for name in ("Stream wait", "spin", "consume", "cudaEventRecord")
    )
    assert (wait["track"], wait["peer"], wait["id"]) == (consume["track"], spin["track"], event["correlation"])


@both_versions
def test_every_kernel_of_a_graph_belongs_to_its_launch(major):
    record_case("graph", 3, major=major)
    launches = complete_report("launches")["launches"]
    assert [row["call"] for row in launches] == ["cudaGraphLaunch"] * 15
    assert len({row["correlation"] for row in launches}) == 5


def test_an_empty_graph_is_no_loss():
    record_case("graph", 0)
    assert calls(complete_report("api")["api"])["cudaGraphLaunch"] == 5


@pytest.mark.parametrize(("nodes", "faults"), [(2, "drop"), (1, "drop,invalid_capture")])
def test_losses_are_still_seen_after_a_capture(nodes, faults):
    record_case("graph", nodes, faults=faults)
    found = problems(report(TRACE, "health"))
    # A graph launch that kept one of its two kernels did reach the device.
    assert found == {"cuda_dropped": 1, **({"launch_without_work": 1} if nodes == 1 else {})}


@both_versions
@pytest.mark.parametrize("faults", ["reverse", "wrap", "longer"])
def test_many_buffers_pair_up(major, faults):
    record_case("kernels", 3000, faults=faults, major=major)
    launches = complete_report("launches")["launches"]
    assert {row["call"] for row in launches} == {"cudaLaunchKernel"}
    first = launches[0]["correlation"]
    assert sorted(row["correlation"] for row in launches) == list(range(first, first + 3000))


def test_duplicates_count_once():
    record_case("kernels", 40, faults="duplicate")
    result = complete_report("kernels")
    assert calls(result["kernels"]) == {"step": 40}
    assert problems(result)["cuda_duplicates"] >= 40


@pytest.mark.parametrize("fault", ["untimed", "backwards", "future", "ancient"])
def test_impossible_times_are_counted_outside_the_totals(fault):
    record_case("kernels", 100, faults=fault)
    result = report(TRACE, "kernels", "health")
    assert calls(result["kernels"]) == {"step": 90}
    assert result["kernels"][0]["total_ns"] == pytest.approx(90 * 2000, rel=0.02)
    assert list(problems(result).values()) == [10]
    assert len(events(TRACE, "step")) == 100


def test_dropped_records_are_lost_records():
    record_case("kernels", 100, faults="drop")
    result = report(TRACE, "kernels", "health")
    assert calls(result["kernels"]) == {"step": 90}
    assert (result["health"]["complete"], result["health"]["lost_records"]) == (False, 10)


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("count_fails", "cuda_dropped_unknown"),
        ("unreadable", "cuda_unreadable_records"),
        ("fatal", "cuda_cupti_failed"),
    ],
)
def test_a_failing_cupti_leaves_the_trace_incomplete(fault, kind):
    assert record_case("kernels", 20, faults=fault).stdout == "done\n"
    result = report(TRACE, "health")
    assert problems(result)[kind] == 1
    assert not result["health"]["complete"]


@pytest.mark.recorder
def test_threads():
    record_case("threads", 500)
    launches = complete_report("launches")["launches"]
    assert len(launches) == 2000
    assert len({row["thread"] for row in launches}) == 4


def test_flushes_at_synchronisation_are_rationed_and_recorded_as_ours():
    began = time.monotonic()
    output = record_case("syncs", 1000, faults="slow_flush", env={"FAKE_CUPTI_FLUSHES": 1}).stdout
    seconds = time.monotonic() - began
    assert calls(complete_report("kernels")["kernels"]) == {"step": 1000}
    # Each takes 2 ms: three for the burst, one per 400 ms after it, the timer's ten a second, and two at exit.
    assert int(output.split()[-1]) <= 7 + 13 * seconds
    for name in ("Starting CUPTI", "Flushing CUPTI", "CUPTI instrumenting kernels"):
        assert events(TRACE, name), name


@pytest.mark.recorder
def test_forked_workers_repeat_nothing():
    record_case("forks")
    result = complete_report("kernels", "api")
    assert calls(result["kernels"]) == {"parent": 3}
    assert calls(result["api"]) == {"cudaLaunchKernel": 3}


def test_work_that_was_waited_for_survives_a_kill():
    record_case("killed_after_wait", 25, status=137)
    result = report(TRACE, "kernels", "health")
    assert calls(result["kernels"]) == {"step": 25}
    assert problems(result)["launch_without_work"] == 1


def test_the_timer_collects_while_the_program_hangs():
    environment = {name: str(value) for name, value in {**os.environ, **fake_environment()}.items() if value}
    command = [GPULINE, "record", "-o", TRACE, "--", program("cuda_cases"), "busy", "80"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            deadline = time.monotonic() + 60
            while "spin" not in gpuline("report", TRACE, "--table=kernels", status=None).stdout:
                assert time.monotonic() < deadline
                time.sleep(0.1)
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(30)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    result = report(TRACE, "kernels", "health", "errors")
    kept = calls(result["kernels"])["spin"]
    # Those that share a buffer with the endless kernel come some seconds later.
    assert kept >= 70
    assert kept + problems(result)["launch_without_work"] == 81
    assert [(row["name"], row["outcome"]) for row in result["errors"]] == [("cudaDeviceSynchronize", "never returned")]


def test_exit_gives_running_work_a_moment():
    record_case("exits_early", 50)
    assert calls(complete_report("kernels")["kernels"]) == {"step": 1, "spin": 1}


def test_exit_does_not_wait_for_an_endless_kernel():
    record_case("exits_early", 10**9, timeout=60)
    result = report(TRACE, "kernels", "health")
    assert calls(result["kernels"]) == {"step": 1}
    assert problems(result) == {"cuda_work_unfinished": 1, "untimed_work": 1}


def test_cuda_calls_after_cupti_has_gone_are_harmless():
    record_case("late_destructor", 5)
    assert calls(complete_report("kernels")["kernels"]) == {"step": 5}


@pytest.mark.parametrize(("number", "call"), [(0, "cuDeviceGetName"), (1, "cuDeviceTotalMem"), (2, "cuDeviceGetUuid")])
def test_a_driver_program_may_ask_about_its_device_first(number, call):
    record_case("asks_for_device_first", number, timeout=60)
    result = complete_report("api", "launches")
    assert calls(result["api"])[call] == 1
    assert [row["device_name"] for row in result["launches"]] == ["Fake H100 0"]


def assert_spins_are_right(count):
    result = complete_report("launches")
    assert [row["duration_ns"] for row in result["launches"]] == pytest.approx([1_000_000] * count, rel=0.01)
    waits = [wait["start"] + wait["duration"] for wait in events(TRACE, "cudaDeviceSynchronize")]
    for index, (row, spin) in enumerate(zip(result["launches"], events(TRACE, "spin"), strict=True)):
        # The fake device takes 20 us to start.
        assert row["start_ns"] - row["call_start_ns"] > 15_000
        assert spin["start"] + spin["duration"] < waits[index // 4] + 5_000
    return result


@pytest.mark.parametrize(
    ("faults", "env"),
    [
        ("clock_callback", {}),
        ("wsl", {}),
        ("drift", {}),
        ("", {"GPULINE_CLOCK": "system"}),
        ("", {"GPULINE_CUPTI_CLOCK": "ticks"}),
    ],
)
def test_kernels_lie_between_their_launch_and_the_wait_on_every_clock(faults, env):
    record_case("spins", 20, faults=faults, env=env)
    assert problems(assert_spins_are_right(20)) == {}


def test_only_the_switch_registers_a_clock():
    record_case("spins", 4, faults="clock_callback", env={"GPULINE_CUPTI_CLOCK": "ticks"})
    assert report(TRACE, "kernels")["kernels"] == []


@pytest.mark.parametrize("seconds", [3600, -3600, 30, -30])
def test_setting_the_systems_clock_moves_no_kernel(seconds):
    record_case("spins", 20, env={"FAKE_CLOCK_STEP_NS": seconds * 10**9})
    assert problems(assert_spins_are_right(20)) == {"cuda_clock_stepped": 1}


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("ends_at_once", {"step": 500, "spin": 1}),
        ("ends_in_handler", {"step": 500}),
        ("ends_quickly", {"step": 500}),
        ("execs", {"step": 1000}),
        ("children_end_at_once", {"spin": 1}),
    ],
)
def test_an_end_without_exit_handlers_keeps_the_last_kernels(case, expected):
    record_case(case, 500, faults="slow_flush")
    assert calls(complete_report("kernels")["kernels"]) == expected


def test_a_variable_that_once_held_exit_is_left_alone():
    assert record_case("keeps_own_pointer").stdout == "7\ndone\n"


def test_a_run_of_polls_keeps_its_first_and_its_answer():
    asked = int(record_case("polls", 2).stdout.split()[0])
    result = complete_report("api")
    kept = {name: count for name, count in calls(result["api"]).items() if "Query" in name}
    # On a busy machine the first may be the answer.
    assert set(kept) == {"cudaStreamQuery", "cuStreamQuery"}
    assert max(kept.values()) <= 2
    assert problems(result) == {"cuda_polls_left_out": asked - sum(kept.values())}
    spin = events(TRACE, "spin")[0]
    answer = events(TRACE, "cudaStreamQuery")[-1]
    assert answer["start"] + answer["duration"] > spin["start"] + spin["duration"] - 5_000


def test_a_poll_that_fails_is_kept():
    record_case("polls", 1, faults="bad_address")
    errors = report(TRACE, "errors")["errors"]
    assert [(row["name"], row["code"]) for row in errors] == [("cuStreamQuery", 700)]


@both_versions
def test_occupancy_allows_for_clusters_and_the_carve_out(major):
    record_case("placements", major=major)
    found = {
        row["name"]: (row["resident_blocks"], row["occupancy_percent"], row["occupancy_limiter"])
        for row in complete_report("launches")["launches"]
    }
    assert found == {
        # 30 clusters of four use 120 of the 132 units.
        "in_fours": (1, pytest.approx(25 * 120 / 132), "clusters"),
        "in_pairs": (1, 25, "shared memory"),
        # A quarter of 228 KiB is rounded up to 64, which holds three blocks of 21.25 KiB.
        "wishful": (3, 18.75, "shared memory"),
        "plain": (10, 62.5, "shared memory"),
    }


@both_versions
@pytest.mark.parametrize("idle_ms", [0, 600])
def test_migrations_of_unified_memory(major, idle_ms):
    record_case("migrations", idle_ms, major=major)
    result = complete_report("transfers")
    assert {row["name"]: (row["calls"], row["bytes"]) for row in result["transfers"]} == {
        "Migration HtoD": (3, 5 << 20),
        "Migration DtoD": (3, 5 << 20),
        "Migration DtoH": (1, 4096),
    }
    assert problems(result) == {}


def test_refused_migrations_matter_only_with_managed_memory():
    record_case("migrations", faults="no_peers")
    assert problems(report(TRACE, "health")) == {"cuda_no_migrations": 1}
    record_case("kernels", 1, faults="no_peers", options=["--force"])
    assert problems(complete_report()) == {}


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        ("no_ids", "cuda_no_correlation", "correlation id"),
        ("warning", "cuda_cupti_warning", "a fake warning"),
        ("first_13", "cuda_cupti_unsound", "13.0"),
    ],
)
def test_what_is_amiss_with_cupti_is_said(fault, kind, words):
    record_case("kernels", 20, faults=fault)
    result = report(TRACE, "health", "kernels")
    (problem,) = result["health"]["problems"]
    assert (problem["kind"], calls(result["kernels"])) == (kind, {"step": 20})
    assert words in problem["message"]


def test_a_mig_instance_is_named_as_nvidia_smi_does():
    record_case("kernels", 1, faults="instance")
    assert report(TRACE, "devices")["devices"][0]["uuid"] == "MIG-00112233-4455-6677-8899-aabbccddeeff"
