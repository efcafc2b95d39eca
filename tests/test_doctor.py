"""Doctor says "ready" only for what it has recorded. Each back end's own tests cover what it says of drivers."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import rocm_fakes
import stacks
from cuda_fakes import DRIVER, fake_environment, needs_fakes
from harness import BUILD, GPULINE, gpuline, program, run

NO_DRIVERS = {"OCL_ICD_VENDORS": "/absent", "VK_ICD_FILENAMES": "/absent", "VK_DRIVER_FILES": "/absent"}
FAKE_OPENCL = {"OCL_ICD_VENDORS": program("libopencl_fake_icd.so")}
LAVAPIPE = dict.fromkeys(
    ["VK_ICD_FILENAMES", "VK_DRIVER_FILES"], f"/usr/share/vulkan/icd.d/lvp_icd.{os.uname().machine}.json"
)


def finding(title, env, *options, command=GPULINE):
    """The verdict on one back end, and the lines below it. Drivers that `env` does not name are hidden."""
    text = run(command, "doctor", *options, env={**NO_DRIVERS, **env}).stdout
    found = re.search(rf"^{title} +(.*)\n((?: .*\n)*)", text, re.MULTILINE)
    return found[1], found[2]


def cuda(faults=""):
    return fake_environment(faults, LD_LIBRARY_PATH=DRIVER)


def hip(**more):
    return rocm_fakes.environment(FAKE_ROCM_GPU="Fake Instinct", **more)


def installation():
    shutil.copytree(BUILD / "lib/gpuline", "lib/gpuline")
    Path("bin").mkdir()
    return shutil.copy(GPULINE, "bin")


def processes_that_name(folder):
    def names_it(path):
        try:
            return os.fsencode(folder) in path.read_bytes()
        except OSError:
            return False

    return [path.parent.name for path in Path("/proc").glob("[0-9]*/cmdline") if names_it(path)]


def wait_until(condition):
    while not condition():
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("title", "env", "proof"),
    [
        ("Markers", dict, "a range"),
        ("OpenCL", lambda: FAKE_OPENCL, "a kernel on Fake GPU"),
        ("Vulkan", lambda: LAVAPIPE, "a fill on llvmpipe"),
        ("HIP", hip, "a fill on Fake Instinct"),
        pytest.param("CUDA", cuda, "a kernel on Fake H100 0", marks=needs_fakes),
        pytest.param("CUDA", lambda: cuda("no_compiler"), "a fill on Fake H100 0", marks=needs_fakes),
        pytest.param("CUDA", lambda: cuda("first_busy"), "a kernel on Fake H100 1", marks=needs_fakes),
        pytest.param("OpenCL", stacks.sycl, "a kernel on ", marks=pytest.mark.system_program),
        pytest.param("OpenCL", stacks.khronos_loader, "a kernel on ", marks=pytest.mark.system_program),
        pytest.param("Vulkan", stacks.vulkan, "a fill on llvmpipe", marks=pytest.mark.system_program),
    ],
)
def test_ready_comes_with_its_proof(title, env, proof):
    verdict, details = finding(title, env(), "--timeout=150s")
    assert verdict == "ready", details
    assert details.count("recorded ") == 1 and f"recorded {proof}" in details
    assert "but:" not in details


@needs_fakes
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("no_timer", "gpuline_trial"),
        ("all_busy", "cannot run its work: cuDevicePrimaryCtxRetain gives error 101 on Fake H100 0"),
        ("crash_with_tool", "crashed (Aborted) when recorded, though it runs without gpuline"),
        ("crash_always", "crashed (Aborted), and fails without gpuline too"),
    ],
)
def test_a_driver_that_lists_devices_is_not_yet_ready(fault, cause):
    verdict, details = finding("CUDA", cuda(fault))
    assert verdict == "not ready"
    assert "device 1: Fake H100 1" in details and "recorded a" not in details
    assert cause in details.partition("Cause: ")[2].partition("Remedy: ")[0]


def test_a_device_without_a_timer_is_not_ready():
    verdict, details = finding("OpenCL", {**FAKE_OPENCL, "FAKE_RESOLUTION": 0})
    assert verdict == "not ready"
    assert "timer" in details.partition("Cause: ")[2]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"FAKE_HIP_UNREGISTERED": 1}, "rocprofiler"), ({"FAKE_ROCM_REFUSE": "rocprofiler_start_context"}, "rocprofiler")],
)
def test_a_hip_that_the_sdk_does_not_reach_is_not_ready(settings, cause):
    verdict, details = finding("HIP", hip(**settings))
    assert verdict == "not ready"
    assert cause in details.partition("Cause: ")[2].partition("Remedy: ")[0]


def test_it_says_why_record_would_not_start():
    command = installation()
    Path("lib/gpuline/libgpuline-preload.so").unlink()
    verdict, details = finding("OpenCL", FAKE_OPENCL, command=command)
    assert verdict == "not ready"
    assert re.search(r"Cause: gpuline record fails: cannot read \S+/libgpuline-preload.so", details)


def test_nothing_is_ready_without_its_trial():
    command = installation()
    Path("lib/gpuline/trials/nvtx-trial").unlink()
    verdict, details = finding("Markers", {}, command=command)
    assert verdict == "not ready"
    assert "nvtx-trial cannot be run: No such file" in details


@pytest.mark.system_program
def test_it_leaves_nothing_behind(tmp_path):
    folders = {name: tmp_path / f"{name} 100%" for name in ("HOME", "TMPDIR")}
    for folder in folders.values():
        folder.mkdir()
    text = gpuline("doctor", "--timeout=150s", env={**folders, "POCL_CACHE_DIR": None, "XDG_CACHE_HOME": None}).stdout
    assert {"OpenCL", "Vulkan", "Markers"} <= set(re.findall(r"^(\w+) +ready$", text, re.MULTILINE))
    assert sorted(tmp_path.rglob("*")) == sorted(folders.values())


@needs_fakes
def test_a_trial_that_hangs_is_ended(tmp_path):
    verdict, details = finding("CUDA", {**cuda("hang"), "TMPDIR": tmp_path}, "--timeout=3s")
    assert verdict == "not ready"
    assert "gave no answer within 3 s" in details
    assert list(tmp_path.iterdir()) == []
    wait_until(lambda: not processes_that_name(tmp_path))


@needs_fakes
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_ends_the_trial_too(tmp_path, ending):
    settings = {**os.environ, **cuda("hang"), "TMPDIR": tmp_path}
    env = {name: str(value) for name, value in settings.items() if value is not None}
    command = ["env", "--default-signal", GPULINE, "doctor", "--timeout=150s"]
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as doctor:
        wait_until(lambda: list(tmp_path.glob("*/cuda.account")))
        assert processes_that_name(tmp_path)
        doctor.send_signal(ending)
    assert doctor.returncode == -ending
    assert list(tmp_path.iterdir()) == []
    wait_until(lambda: not processes_that_name(tmp_path))


def test_it_finds_this_machine_ready(tmp_path):
    text = gpuline("doctor", env={**NO_DRIVERS, "TMPDIR": tmp_path}).stdout
    assert re.search(r"^Markers +ready$", text, re.MULTILINE)
    assert re.search(rf"^Scratch +{tmp_path}, with [\d.]+ GB free$", text, re.MULTILINE)


def test_it_names_an_unusable_scratch_folder():
    text = gpuline("doctor", env={**NO_DRIVERS, "TMPDIR": "absent"}).stdout
    assert "Set TMPDIR" in text
    assert re.search(r"^Markers +ready$", text, re.MULTILINE)


@pytest.mark.parametrize(
    ("fault", "limit", "cause"),
    [("crash", "200s", "crashed"), ("exit", "200s", "status 3"), ("hang", "50ms", "no answer within 0.05 s")],
)
def test_it_survives_a_faulty_library(tmp_path, fault, limit, cause):
    (tmp_path / "bin").mkdir()
    (tmp_path / "lib/gpuline").mkdir(parents=True)
    shutil.copy(GPULINE, "bin")
    shutil.copy(BUILD / "tests/libfaulty_library.so", "lib/gpuline/libgpuline-inject.so")
    result = run("bin/gpuline", "doctor", "--timeout", limit, env={**NO_DRIVERS, "FAULT": fault})
    assert re.search(rf"^Markers +not ready\n +Cause: .*{cause}.*\n +Remedy: ", result.stdout, re.MULTILINE)
    assert "noise" not in result.stdout + result.stderr


def test_it_notices_a_missing_library():
    shutil.copy(GPULINE, "gpuline")
    assert "side by side" in run("./gpuline", "doctor").stdout
