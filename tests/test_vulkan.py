"""Vulkan programs on lavapipe, with Khronos's validation layer beneath ours. tests/vulkan/ has the programs."""

import os
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

import stacks
from harness import BUILD, GPULINE, ROOT, by_name, calls, gpuline, problems, program, record, report, run
from opencl_events import end, events
from vulkan_runs import (
    BAD_TIME,
    CASES,
    COMPILES,
    EXAMPLE,
    FREE,
    LAUNCHES,
    SHARE,
    TRACE,
    UNTIMED,
    WAITS,
    assert_in_turn,
    device_properties,
    inside,
    lavapipe,  # noqa: F401
    layers,
    on_both_stacks,
    passes_in_order,
    record_valid,
    recorded,
)


def needs(*commands):
    for command in commands:
        if not shutil.which(command):
            pytest.skip(f"{command} is not installed")


@on_both_stacks
def test_the_example_has_its_known_counts_and_none_of_our_calls():
    assert "20 rounds, 0 wrong values" in record_valid(EXAMPLE)
    result = report(TRACE, "kernels", "transfers", "api", "launches", "devices", "health")
    assert result["health"]["complete"] and not result["health"]["problems"]
    assert calls(result["kernels"]) == {"triple": 20, "increment": 40}
    assert {row["name"]: row["bytes"] for row in result["transfers"]} == {
        "Memcpy HtoD": 20 << 20,
        "Memcpy DtoH": 20 << 20,
    }
    assert all((row["grid"], row["block"]) == ([4096, 1, 1], [64, 1, 1]) for row in result["launches"])
    api = calls(result["api"])
    assert (api["vkQueueSubmit"], api["vkCmdDispatch"], api["vkAllocateMemory"], api["vkCreateDevice"]) == (20, 3, 2, 1)
    assert not [name for name in api if re.search("Query|Timestamp|Fence", name)]
    assert [row["name"][:8] for row in result["devices"]] == ["llvmpipe"]
    memory = events(TRACE, "Device memory")
    assert [(row["value"], row["flags"]) for row in memory] == [(1 << 20, 0)] * 2 + [(1 << 20, FREE)] * 2


@on_both_stacks
def test_the_validation_layer_sees_what_passes_through_ours():
    assert "SYNC-HAZARD-WRITE-AFTER-WRITE" in record(TRACE, CASES, "hazard", env=layers()).stdout
    assert len(events(TRACE, "Memset")) == 2


def test_batches_and_labels_are_not_counted_as_busy():
    record_valid(EXAMPLE)
    result = report(TRACE, "kernels", "transfers", "breakdown")
    assert result["breakdown"][0]["busy_ns"] == sum(row["total_ns"] for row in result["kernels"] + result["transfers"])


@on_both_stacks
def test_kernels_have_their_names_and_sizes():
    rows = [(row["name"], row["grid"], row["block"]) for row in recorded("kernels", "launches")["launches"]]
    assert rows[:5] == [
        ("pipeline", [5, 1, 1], [32, 2, 1]),
        ("pipeline", [2, 3, 4], [32, 2, 1]),
        ("pipeline", None, [32, 2, 1]),
        ("module", [1, 1, 1], [8, 2, 1]),
        ("late", [1, 1, 1], [8, 2, 1]),
    ]
    hashed = [name for name, _, _ in rows[5:]]
    assert all(re.fullmatch("main#[0-9a-f]{8}", name) for name in hashed) and hashed[0] == hashed[1] != hashed[2]
    os.remove(TRACE)
    assert [row["name"] for row in recorded("kernels", "launches")["launches"][5:]] == hashed


def test_a_submit_and_a_hash_named_pipeline_have_their_lines():
    result = recorded("kernels", "kernels", "call_sites")
    assert result["call_sites"]
    assert all("vkQueueSubmit" in source_line(row["code"]) for row in result["call_sites"])
    built = {"#" in row["name"]: row["built_in"] for row in result["kernels"]}
    assert built[False] is None
    assert "vkCreateComputePipelines" in source_line(built[True])


def source_line(code):
    file, line = re.search(r"\((.*):(\d+)\)$", code).groups()
    return (ROOT / "tests" / "vulkan" / file).read_text().splitlines()[int(line) - 1]


@on_both_stacks
def test_transfers_have_their_directions_and_bytes():
    recorded("transfers")
    expected = [
        ("Memset", 4000),
        ("Memcpy HtoD", 111),
        ("Memcpy DtoD", 222),
        ("Memcpy HtoD", 8),
        ("Memcpy DtoH", 333),
        ("Clear", (8 * 8 + 4 * 4) * 2 * 8),
        ("Memcpy HtoD", 4 * 3 * 2 * 8),
        ("Memcpy DtoD", 5 * 5 * 8),
        ("Blit", 8 * 6 * 4),
        ("Resolve", 8 * 8 * 4),
        ("Memcpy DtoH", 7 * 2 * 4),
    ]
    assert [(row["name"], row["value"]) for row in events(TRACE, *dict(expected))] == expected


@on_both_stacks
def test_a_buffer_that_is_submitted_while_pending_has_times_for_each_run():
    recorded("pending")
    kernels, submits = events(TRACE, "again"), events(TRACE, "vkQueueSubmit")
    assert [row["correlation"] for row in kernels] == [row["correlation"] for row in submits]
    assert len(kernels) == 100 and kernels[0]["start"] > end(submits[-1])
    assert_in_turn(kernels)


@on_both_stacks
def test_batches_that_repeat_a_buffer_or_are_empty():
    recorded("batches")
    kernels = events(TRACE, "once", "twice")
    assert [row["name"] for row in kernels] == ["twice", "once", "twice", "twice", "twice"]
    assert_in_turn(kernels)
    submits = events(TRACE, "vkQueueSubmit", "vkQueueSubmit2")
    assert [row["flags"] for row in submits] == [LAUNCHES, 0, LAUNCHES]
    assert [row["correlation"] for row in events(TRACE, "Submission")] == [
        submits[index]["correlation"] for index in (0, 0, 2)
    ]


@on_both_stacks
def test_secondaries_are_timed_each_time_that_they_run():
    recorded("secondaries")
    kernels = events(TRACE, "outer", "shared", "single")
    shared = ["shared"] * 40
    assert [row["name"] for row in kernels] == ["outer", *shared, "single", *shared, "outer", *shared, *shared] * 2
    assert_in_turn(kernels)


@on_both_stacks
def test_buffers_that_are_reset_or_freed():
    assert calls(recorded("resets", "kernels")["kernels"]) == {"even": 75, "odd": 74 + 2500}
    assert_in_turn(events(TRACE, "even", "odd"))


@on_both_stacks
def test_labels_hold_their_work_across_batches():
    recorded("labels")
    work = events(TRACE, "work")
    ranges = events(TRACE, "inner", "across", "on the queue", "first batch", "Submission")
    assert {row["name"]: [inside(kernel, row) for kernel in work] for row in ranges} == {
        "inner": [False, True, False, False],
        "across": [False, True, True, False],
        "on the queue": [True, True, True, True],
        "first batch": [True, True, False, False],
        "Submission": [False, False, True, True],
    }
    assert {row["name"] for row in ranges if row["detail"]} == {"first batch", "Submission"}
    gpuline("export", TRACE, "--format=chrome", "-o", "trace.json")
    assert "main queue" in Path("trace.json").read_text()


@on_both_stacks
def test_render_passes_of_every_kind():
    recorded("passes")
    plain = "Render pass 64x64 R8G8B8A8_UNORM"
    passes = events(TRACE, plain, "stereo", "filled", "dynamic")
    assert [row["name"] for row in passes] == [plain, "stereo", "filled", "dynamic"]
    assert_in_turn(passes)
    owners = {"in plain": plain, "in stereo": "stereo", "in single": "filled", "in shared": "filled"}
    labels = events(TRACE, *owners)
    assert len(labels) == 5 and all(inside(row, by_name(passes)[owners[row["name"]]]) for row in labels)


@on_both_stacks
def test_a_suspended_pass_is_one_event():
    recorded("suspended")
    (whole,) = events(TRACE, "in parts")
    assert [inside(row, whole) for row in events(TRACE, "middle")] == [True, True]


@on_both_stacks
def test_passes_are_told_apart_by_size_formats_and_shaders():
    recorded("draws")
    rows = passes_in_order()
    assert [row["value"] for row in rows] == [1, 3, 1, 1, 1, 0, 3, 2, 2]
    hashes = {}
    names = [
        re.sub("#[0-9a-f]{8}$", lambda found: hashes.setdefault(found[0], "ABC"[len(hashes) % 3]), row["name"])
        for row in rows
    ]
    usual = "Render pass 64x64 R8G8B8A8_UNORM"
    assert names == [
        *[f"{usual} A"] * 2,
        f"{usual} B",
        "Render pass 64x32 R8G8B8A8_UNORM A",
        "Render pass 64x64 R16G16B16A16_SFLOAT A",
        usual,
        *[f"{usual} C"] * 3,  # both shaders: inline, from secondaries, and in two parts
    ]
    assert len(hashes) == 3
    assert_in_turn(rows)


def test_builds_of_the_same_code_and_state_have_the_same_hash():
    recorded("builds", validate=False, complete=False)
    compute, graphics = (events(TRACE, f"vkCreate{kind}Pipelines") for kind in ("Compute", "Graphics"))
    assert all(row["flags"] == COMPILES for row in compute + graphics)
    hashes = [row["id"] for row in compute + graphics]
    assert [hashes.index(value) for value in hashes] == [0, 0, 2, 3, 3, 5, 6, 7, 8]


def test_neighbours_share_a_timestamp_and_a_wait_leaves_a_gap():
    recorded("held_up", validate=False)
    first, second, third = events(TRACE, "held up")
    (signal_call,) = events(TRACE, "vkSetEvent")
    assert end(first) == second["start"] and end(second) < third["start"]
    assert third["start"] >= signal_call["start"] - device_properties()["clock_error_ns"]


def test_the_cost_of_timestamps_is_measured():
    recorded("batches")
    properties = device_properties()
    assert properties["timing"] == "commands" and 0 <= properties["timestamp_cost_ns"] < 2**31


@on_both_stacks
def test_threads_may_share_a_queue():
    assert calls(recorded("shared_queue", "kernels", fake="")["kernels"]) == {"left": 80, "right": 80}
    assert_in_turn(events(TRACE, "left", "right"))


def test_a_video_queue_does_not_narrow_the_others_timestamps():
    recorded("held_up", fake="video", validate=False)
    (batch,), (signal_call,) = events(TRACE, "Submission"), events(TRACE, "vkSetEvent")
    first, _, third = events(TRACE, "held up")
    assert inside(first, batch) and inside(third, batch)
    assert end(batch) >= signal_call["start"] - device_properties()["clock_error_ns"]


def test_timestamps_that_may_have_wrapped_are_not_believed():
    result = recorded("held_up", fake="narrow", validate=False, complete=False)
    assert problems(result)["vulkan_untimed"] == 3 + 1 and "wrapped" in str(result["health"])


def test_a_structure_that_we_do_not_know_is_passed_on_whole():
    assert "all of this arrives" in record_valid(CASES, "future_features", fake="future transfer_only", validate=False)
    assert [row["flags"] for row in events(TRACE, "Memcpy HtoD")] == [0] * 80


def test_a_command_that_we_do_not_know_is_reported_unless_batches_cover_it():
    result = recorded("future_command", fake="future", validate=False, complete=False)
    assert problems(result) == {"vulkan_unknown_commands": 1} and not result["health"]["complete"]
    assert "vkCmdDoFutureWorkFAKE" in result["health"]["problems"][0]["message"]
    os.remove(TRACE)
    recorded("future_command", fake="future", validate=False, options=["--vulkan-timing=batches"])


def test_each_queue_is_a_stream():
    rows = recorded("queues", "launches", fake="two_queues", validate=False)["launches"]
    assert sorted(row["name"] for row in rows) == ["left"] * 80 + ["right"] * 80
    assert len({(row["name"], row["stream"]) for row in rows}) == len({row["stream"] for row in rows}) == 2


@on_both_stacks
def test_a_device_that_is_opened_twice_is_one_device():
    assert len(recorded("two_devices", "devices")["devices"]) == 1
    pairs = zip(events(TRACE, "vkQueueSubmit"), events(TRACE, "each"), events(TRACE, "vkQueueWaitIdle"), strict=True)
    assert [call["start"] <= kernel["start"] and end(kernel) <= end(wait) for call, kernel, wait in pairs] == [True] * 2


@pytest.mark.parametrize("fake", ["skewed", "skewed uncalibrated"])
def test_a_skewed_clock_is_fitted_to_the_hosts(fake):
    (device,) = recorded("paced", "devices", fake=fake, validate=False)["devices"]
    properties = device.get("properties", device)
    assert properties["clock"] == ("bounded" if "uncalibrated" in fake else "calibrated")
    kernels = events(TRACE, "paced")
    truth = [[int(word) for word in line.split()] for line in Path("true_times").read_text().splitlines()]
    assert len(kernels) == len(truth) == 30
    # Left alone, the drift would put the last kernel out by 2% of the run, which is over 20 ms.
    allowed = 2 * properties["clock_error_ns"] + (truth[-1][0] - truth[0][0]) // 400
    for kernel, (_, start, stop, _), call in zip(kernels, truth, events(TRACE, "vkQueueSubmit"), strict=True):
        assert abs((kernel["start"] - kernels[0]["start"]) - (start - truth[0][1])) <= allowed
        assert kernel["duration"] == pytest.approx(stop - start, rel=0.025, abs=10)
        assert kernel["start"] >= call["start"]
    waits = events(TRACE, "vkQueueWaitIdle")
    assert all(end(kernel) <= end(wait) + allowed for kernel, wait in zip(kernels, waits, strict=True))


@pytest.mark.parametrize(
    ("fake", "kind"), [("no_timestamps", "vulkan_no_timestamps"), ("no_queries", "vulkan_untimed")]
)
def test_work_that_cannot_be_timed_is_counted(fake, kind):
    result = recorded("batches", fake=fake, complete=False)
    assert not result["health"]["complete"] and problems(result)[kind] == 5 + 3  # kernels and batches
    assert [row["flags"] for row in events(TRACE, "once", "twice")] == [BAD_TIME | UNTIMED] * 5
    assert "timestamp_cost_ns" not in device_properties()


@on_both_stacks
def test_a_transfer_queue_is_timed_from_the_host():
    result = recorded("copies", "transfers", fake="transfer_only", complete=False)
    assert calls(result["transfers"]) == {"Memcpy HtoD": 80} and problems(result)["vulkan_untimed"] == 1
    assert_in_turn(events(TRACE, "Memcpy HtoD"))


def test_only_negative_results_are_failures():
    result = recorded("results", "errors", "kernels", fake="refuses")
    assert [(row["name"], row["code"], row["calls"]) for row in result["errors"]] == [("vkQueueSubmit", -2, 1)]
    assert calls(result["kernels"]) == {"accepted": 2}
    assert events(TRACE, "vkWaitForFences")[0]["flags"] == WAITS


@on_both_stacks
def test_awaited_work_survives_a_kill():
    result = recorded("killed", "kernels", validate=False, complete=False, status=128 + signal.SIGKILL)
    assert calls(result["kernels"]) == {"awaited": 1}


def test_the_timer_collects_work_that_nobody_waits_for():
    command = [GPULINE, "record", "-o", TRACE, "--", CASES, "never_waits"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as launcher:
        try:
            while "unawaited" not in gpuline("report", TRACE, "--table=kernels", status=None).stdout:
                assert launcher.poll() is None
                time.sleep(0.1)
        finally:
            launcher.terminate()


@pytest.mark.unsanitized
def test_work_that_never_ran_is_reported():
    assert problems(recorded("stuck", validate=False, complete=False))["launch_without_work"] == 1


@on_both_stacks
def test_the_users_layers_and_paths_stay():
    environment = {**layers(fake=""), "XDG_CONFIG_DIRS": "/mine", "VK_LOADER_LAYERS_DISABLE": "~implicit~"}
    output = record(TRACE, "sh", "-c", f'echo "$XDG_CONFIG_DIRS"; exec {CASES} batches', env=environment)
    assert output.stdout.startswith("/mine:") and "the fake layer is loaded" in output.stderr
    assert calls(report(TRACE, "kernels")["kernels"]) == {"once": 1, "twice": 4}


def test_the_layer_stands_aside_with_no_recording():
    assert "0 wrong" in run(EXAMPLE, env={"XDG_CONFIG_DIRS": BUILD / "lib" / "gpuline"}).stdout
    record(TRACE, EXAMPLE, options=["--trace=nvtx"])
    assert report(TRACE, "api")["api"] == []


def test_doctor():
    assert re.search(r"Vulkan +ready\n.*libvulkan.*\n.*llvmpipe", gpuline("doctor").stdout)
    assert "finds no device" in gpuline("doctor", env={"VK_ICD_FILENAMES": "absent.json"}, status=None).stdout
    assert "not load gpuline's layer" in gpuline("doctor", env={"GPULINE_VULKAN_DISABLE": 1}, status=None).stdout


def test_units():
    run(program("vulkan_units"))


def test_format_sizes_agree_with_the_registry():
    if not (SHARE / "registry/vk.xml").exists():
        pytest.skip("Vulkan's registry is not installed")
    registry = ElementTree.parse(SHARE / "registry/vk.xml")
    numbers = {row.get("name"): int(row.get("value")) for row in registry.findall("enums[@name='VkFormat']/enum")}
    sizes = run(program("vulkan_units"), "formats").stdout.split()
    formats = [row for row in registry.findall("formats/format") if row.get("name") in numbers]
    colours = [row for row in formats if row.find("component[@name='S']") is None]
    assert len(colours) == 180
    for row in colours:
        width, height, _ = map(int, row.get("blockExtent", "1,1,1").split(","))
        expected = -(121 // -width) * -(119 // -height) * 2 * int(row.get("blockSize"))
        assert int(sizes[numbers[row.get("name")] - 1]) == expected, row.get("name")


@pytest.mark.system_program
def test_vkcube():
    needs("xvfb-run", "vkcube")
    command = ["xvfb-run", "-a", GPULINE, "record", "-o", TRACE, "--", "vkcube", "--c", "20"]
    assert "Validation" not in run(*command, env={**layers(), "VK_LAYER_ENABLES": None}).stdout
    result = report(TRACE, "frames", "health")
    assert result["health"]["complete"] and len(result["frames"]) == 20
    (cube,) = report(TRACE, "passes")["passes"]
    assert (
        re.fullmatch(r"Render pass 500x500 B8G8R8A8_\w+\+D16_UNORM #[0-9a-f]{8}", cube["name"]) and cube["calls"] == 20
    )
    assert all(row["gpu_busy_ns"] > 0 for row in result["frames"][:-1])


@pytest.mark.system_program
def test_ffmpeg_gives_the_same_pictures():
    needs("ffmpeg")
    if "libplacebo" not in run("ffmpeg", "-filters").stdout:
        pytest.skip("this ffmpeg has no libplacebo filter")
    filters = "format=yuv420p,hwupload,libplacebo=w=80:h=60,hwdownload,format=yuv420p"
    source = ["-f", "lavfi", "-i", "testsrc=size=160x120", "-frames:v", 3]
    command = ["ffmpeg", "-v", "error", "-init_hw_device", "vulkan", *source, "-vf", filters, "-f", "framecrc", "-"]

    def outcome(output):
        return re.findall(r"^0,.*", output, re.MULTILINE), set(re.findall(r"Validation \w+: \[ (\S+)", output))

    plain = outcome(run(*command, env=layers()).stdout)
    assert len(plain[0]) == 3 and outcome(record(TRACE, *command, env=layers()).stdout) == plain
    result = report(TRACE, "transfers", "health")
    assert result["health"]["complete"]
    assert by_name(result["transfers"])["Memcpy DtoH"]["bytes"] == 3 * 80 * 60 * 3 // 2


@pytest.mark.unsanitized
def test_the_checks_for_hardware_pass_on_the_cpu():
    assert "3 passed, 0 failed" in run(ROOT / "dev", "gpu-test", "--fake", "vulkan").stdout


@pytest.mark.unsanitized
def test_an_installed_tree_can_be_moved():
    run("cmake", "--install", BUILD, "--prefix", "before")
    Path("before").rename("moved here")
    run("moved here/bin/gpuline", "record", "-o", TRACE, "--", CASES, "batches")
    assert calls(report(TRACE, "kernels")["kernels"]) == {"once": 1, "twice": 4}


def test_a_buffer_that_was_recorded_while_paused_is_timed_in_the_capture():
    recorded("paused", options=["--start-paused"], complete=False)
    assert report(TRACE, "health")["health"]["complete"]
    assert [len(events(TRACE, name)) for name in ("before", "kept", "after")] == [0, 2, 1]


def test_a_captures_first_frame_has_the_work_that_was_recorded_ahead():
    result = recorded("frames", "frames", options=["--schedule=skip=15,active=3,repeat=1"], complete=False)
    assert result["health"]["complete"] and [row["launches"] for row in result["frames"]] == [1, 1, 1]


def test_work_that_was_recorded_long_before_its_capture_is_reported():
    result = recorded("frames", options=["--schedule=skip=20,active=1,repeat=1"], complete=False)
    assert problems(result)["vulkan_untimed"] == 1 and "before the capture" in str(result["health"])
    assert {row["name"]: row["flags"] for row in events(TRACE, "ahead", "old")} == {
        "ahead": 0,
        "old": BAD_TIME | UNTIMED,
    }


@pytest.mark.system_program
def test_a_capture_of_opengl_on_zink_has_every_pass():
    command = [stacks.debian_program("glmark2", "glmark2-x11"), "-b", "shadow:nframes=12", "--size", "64x64"]
    options = ["-o", TRACE, "--schedule=skip=7,active=3,repeat=1"]
    run("xvfb-run", "-a", GPULINE, "record", *options, "--", *command, env=stacks.zink())
    assert report(TRACE, "health")["health"]["complete"]
    rows = passes_in_order()
    assert sorted(Counter(row["name"] for row in rows).values()) == [3, 3, 3]
    assert sum(row["value"] for row in rows) == 3 * 3  # the horse twice, and the ground


@on_both_stacks
def test_a_gpu_has_its_address_for_telemetry():
    record_valid(EXAMPLE, fake="addressed")
    assert device_properties()["pci_address"] == "0001:c3:00.0"
