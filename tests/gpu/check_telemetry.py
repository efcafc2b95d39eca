"""Telemetry of a busy GPU, against what nvidia-smi or sysfs says meanwhile."""

import contextlib
import shutil
import statistics
import sys
import time
from pathlib import Path

from machine import BUILD, PROGRAMS, ROOT, Skip, expect, expect_equal, measured, problems, require
from nvidia_gpu import UNSUPPORTED, need_gpu

SECONDS = 4
# Each key of the table, with nvidia-smi's name for it and the size of that one's unit.
SMI_FIELDS = {
    "clock_hz": ("clocks.sm", 1e6),
    "memory_clock_hz": ("clocks.mem", 1e6),
    "power_watts": ("power.draw", 1),
    "power_limit_watts": ("enforced.power.limit", 1),
    "temperature_celsius": ("temperature.gpu", 1),
    "max_memory_bytes": ("memory.used", 1 << 20),
    "memory_total_bytes": ("memory.total", 1 << 20),
}
# The same for sysfs, where the first file that gives more than 0 counts.
SYSFS_FILES = {
    "clock_hz": [("hwmon/*/freq1_input", 1), ("tile0/gt0/freq0/act_freq", 1e6), ("drm/card*/gt_act_freq_mhz", 1e6)],
    "memory_clock_hz": [("hwmon/*/freq2_input", 1)],
    "power_watts": [("hwmon/*/power1_average", 1e-6), ("hwmon/*/power1_input", 1e-6)],
    "power_limit_watts": [("hwmon/*/power1_cap", 1e-6), ("hwmon/*/power1_max", 1e-6), ("hwmon/*/power2_max", 1e-6)],
    "temperature_celsius": [("hwmon/*/temp2_input", 1e-3), ("hwmon/*/temp1_input", 1e-3)],
    "max_memory_bytes": [("mem_info_vram_used", 1)],
    "memory_total_bytes": [("mem_info_vram_total", 1)],
}
# The two look at different moments.
TOLERANCE = 0.2


def prepare(machine):
    if not machine.fake:
        return
    sys.path.append(str(ROOT / "tests"))
    import telemetry_fakes

    sensors = telemetry_fakes.FakeSensors(machine.folder / "sensors")
    if not sensors.library.exists():
        raise Skip("the fake NVML was not built")
    sensors.nvidia(0)
    sensors.amdgpu()
    machine.fake_settings = sensors.environment(FAKE_PCI=telemetry_fakes.ADDRESS)
    machine.fake_settings["OCL_ICD_VENDORS"] = BUILD / "tests/libopencl_fake_icd.so"


def read_smi(machine, device):
    if machine.fake:
        line = "1980, 2619, 390.00, 700.00, 61, 3072, 81920"
    else:
        names = ",".join(name for name, _ in SMI_FIELDS.values())
        query = [f"--id={device['pci_address']}", f"--query-gpu={names}", "--format=csv,noheader,nounits"]
        line = machine.run("nvidia-smi", *query, keep_output=False).stdout
    for (key, (_, unit)), text in zip(SMI_FIELDS.items(), line.split(","), strict=True):
        with contextlib.suppress(ValueError):  # "[N/A]"
            yield key, float(text) * unit


def read_sysfs(machine, device):
    root = machine.fake_settings["GPULINE_SYSFS_ROOT"] if machine.fake else Path("/sys")
    for key, files in SYSFS_FILES.items():
        values = []
        for pattern, unit in files:
            for path in root.glob(f"bus/pci/devices/*{device['pci_address']}/{pattern}"):
                with contextlib.suppress(OSError, ValueError):
                    values += filter(None, [int(path.read_text()) * unit])
        yield from [(key, value) for value in values[:1]]


def record_and_ask(machine, api, ask):
    """Gives the table's row for the time in which the other source was asked, and that source's values."""
    settings = dict(machine.fake_settings) if machine.fake else {}
    if machine.fake:
        settings["LD_LIBRARY_PATH"] += f":{machine.environment.get('LD_LIBRARY_PATH', '')}"
    stop, theirs = machine.folder / "stop", {}
    stop.unlink(missing_ok=True)
    command = [*machine.recording(api), sys.executable, PROGRAMS / "keep_busy.py", api]
    with machine.started(*command, env=settings, seconds=60) as process:
        machine.wait_until(process, lambda: machine.printed(process) or process.poll() is not None)
        if process.poll() == UNSUPPORTED:
            raise Skip("OpenCL has no GPU")
        require(process.poll() is None, machine.printed(process, ".err")[-1000:])
        time.sleep(1)  # the clocks rise, and nvidia-smi's power is a mean over a second
        machine.wait_until(process, lambda: machine.report(api, "devices", complete=None)["devices"])
        device = machine.report(api, "devices", complete=None)["devices"][0]
        require(device.get("pci_address"), f"{device['name']} has no PCI address")
        if ask is read_sysfs and "NVIDIA" in device["vendor"]:
            raise Skip("OpenCL's first GPU is NVIDIA's")
        start = time.monotonic() - process.began
        while time.monotonic() - process.began < start + SECONDS:
            for key, value in ask(machine, device):
                theirs.setdefault(key, []).append(value)
            time.sleep(0.1)
        stop.touch()
        machine.wait_until(process, lambda: process.poll() is not None)
    expect_equal("notes", problems(machine.report(api)).get("telemetry_missing"), None)
    part = [f"--start={start:.3f}s", f"--end={start + SECONDS:.3f}s"]
    rows = machine.read("report", api, "--table=telemetry", *part)["telemetry"]
    require(rows, "there is no telemetry")
    return rows[0], theirs


def compare(row, theirs):
    require(theirs, "the other source gave nothing")
    for key, values in theirs.items():
        wanted = max(values) if key.startswith("max_") else statistics.mean(values)
        measured(f"their {key}", wanted)
        if expect(row[key] is not None, f"{key} is null"):
            expect(abs(measured(f"our {key}", row[key]) - wanted) <= TOLERANCE * wanted, f"{key} differs")
    seconds = measured("seconds that the readings cover", row["measured_ns"] / 1e9)
    expect(seconds > SECONDS / 2, "the readings have gaps")
    if row["energy_joules"] is not None:
        watts = measured("watts by the energy counter", row["energy_joules"] / seconds)
        expect(abs(watts - row["power_watts"]) <= TOLERANCE * row["power_watts"], "energy and power disagree")
    return f"throttled_ns is {row['throttled_ns']}, and the reason {row['reason']}"


def check_nvml_agrees_with_nvidia_smi(machine):
    need_gpu(machine)
    if not machine.fake and not shutil.which("nvidia-smi"):
        raise Skip("there is no nvidia-smi")
    return compare(*record_and_ask(machine, "cuda", read_smi))


def check_amd_or_intel_agrees_with_sysfs(machine):
    return compare(*record_and_ask(machine, "opencl", read_sysfs))
