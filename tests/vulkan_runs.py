"""Records the Vulkan test programs on lavapipe, with Khronos's validation layer beneath ours.

A test file imports the fixture `lavapipe`. Its tests run on Debian's loader and driver unless they are marked.
"""

import itertools
import json
import os
from pathlib import Path

import pytest

import stacks
from harness import BUILD, SANITIZERS, program, record, report
from opencl_events import end, events

CASES = program("vulkan_cases")
EXAMPLE = BUILD / "examples" / "vulkan_compute"
TRACE = "trace.gpuline"
SHARE = Path("/usr/share/vulkan")
VALIDATION, FAKE = "VK_LAYER_KHRONOS_validation", "VK_LAYER_GPULINE_fake"
# As src/schema/events.def numbers them.
LAUNCHES, WAITS, COMPILES, BAD_TIME, FREE, UNTIMED = 1, 2, 4, 64, 256, 1024

on_both_stacks = pytest.mark.parametrize("lavapipe", ["debian", "1.4"], indirect=True)
on_vulkan_1_4 = pytest.mark.parametrize("lavapipe", ["1.4"], indirect=True)


@pytest.fixture(autouse=True)
def lavapipe(request, monkeypatch):
    drivers = sorted(SHARE.glob("icd.d/lvp_icd*.json"))
    if not CASES.exists() or not drivers or not list(SHARE.glob("explicit_layer.d/*validation.json")):
        pytest.skip("needs libvulkan-dev, glslang-tools, mesa-vulkan-drivers and vulkan-validationlayers")
    for name in [name for name in os.environ if name.startswith("VK_")]:
        monkeypatch.delenv(name)
    driver, validation = drivers[0], SHARE / "explicit_layer.d"
    if getattr(request, "param", None) == "1.4":
        stack = stacks.vulkan_validation()
        driver, validation = stack["VK_DRIVER_FILES"], stack["VK_ADD_LAYER_PATH"]
        monkeypatch.setenv("LD_LIBRARY_PATH", stack["LD_LIBRARY_PATH"])
    monkeypatch.setenv("VK_ICD_FILENAMES", str(driver))
    monkeypatch.setenv("VK_LAYER_PATH", f"{program('vulkan_layers')}:{validation}")
    monkeypatch.setenv("NODEVICE_SELECT", "1")
    if SANITIZERS:  # a leak can be suppressed only while its library is loaded
        monkeypatch.setenv("LD_PRELOAD", json.loads(driver.read_text())["ICD"]["library_path"])


def layers(fake=None, validate=True):
    checks = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"
    synchronisation = {"VK_LAYER_ENABLES": f"{checks}:VALIDATION_CHECK_ENABLE_SYNCHRONIZATION_VALIDATION_QUEUE_SUBMIT"}
    if str(SHARE) not in os.environ["VK_LAYER_PATH"]:
        synchronisation = {"VK_LAYER_VALIDATE_SYNC": "1"}
    names = [FAKE] * (fake is not None) + [VALIDATION] * validate
    return {"VK_INSTANCE_LAYERS": ":".join(names), "FAKE_VULKAN": fake, **synchronisation}


def record_valid(*command, fake=None, validate=True, **options):
    output = record(TRACE, *command, env=layers(fake, validate), **options).stdout
    assert "Validation" not in output, output[:3000]
    return output


def recorded(case, *tables, complete=True, cases=CASES, **options):
    record_valid(cases, case, **options)
    result = report(TRACE, "health", *tables)
    assert not complete or (result["health"]["complete"] and not result["health"]["problems"]), result["health"]
    return result


def device_properties():
    (device,) = report(TRACE, "devices")["devices"]
    return device.get("properties", device)


def passes_in_order():
    return events(TRACE, *(row["name"] for row in report(TRACE, "passes")["passes"] if "Render pass" in row["name"]))


def inside(inner, outer):
    return outer["start"] <= inner["start"] and end(inner) <= end(outer)


def assert_in_turn(work):
    """Each execution has times of its own."""
    assert all(end(a) <= b["start"] and a["start"] < b["start"] for a, b in itertools.pairwise(work))
