"""Fake sensors, and programs that use a fake GPU until the file "stop" exists. It needs only the standard library.

    machine = FakeSensors("sensors")
    gpu = machine.nvidia(0)                      # for device 0 of the fake CUDA driver; gpu.set(clock=1200) changes it
    record("t.gpuline", program("telemetry_cuda"), 0, env=fake_environment(**machine.environment()))

Any program on the fake CUDA driver will do. For one on the fake OpenCL driver, make `machine.amdgpu()`, `xe()` or
`i915()`, and set FAKE_PCI to `ADDRESS`.
"""

import ctypes
import os
from ctypes import c_uint8, c_uint16, c_uint32, c_uint64
from pathlib import Path

BUILD = (Path(__file__).resolve().parent.parent / os.environ.get("GPULINE_BUILD", "build")).resolve()
NVML = BUILD / "tests/telemetry"
ADDRESS = "0001:c3:00.0"
# In NVML's units: MHz, mW, mJ, degrees and bytes. The driver's counters of throttled time are left unsupported.
H100 = {"clock": 1980, "memory_clock": 2619, "power": 400_000, "mean_power": 390_000, "power_limit": 700_000}
H100 |= {"energy": "123456789 400000", "temperature": 61, "reasons": 0}
H100 |= {"memory_used": 3 << 30, "memory_reserved": 1 << 29, "memory_total": 80 << 30}


def cuda_address(device):
    return f"fa4e:{0x17 + device:02x}:00.0"


def cuda_uuid(device):
    digits = bytes((0x11 * i + device) % 256 for i in range(16)).hex()
    return "-".join([digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]])


class Files:
    """A folder with a value in each file. None removes one."""

    def __init__(self, path, values=()):
        self.path = Path(path).resolve()
        self.path.mkdir(parents=True, exist_ok=True)
        self.set(values)

    def set(self, values=(), **more):
        for name, value in {**dict(values), **more}.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if value is None:
                path.unlink(missing_ok=True)
            else:
                path.with_suffix(".new").write_bytes(value if isinstance(value, bytes) else f"{value}\n".encode())
                path.with_suffix(".new").replace(path)


class FakeSensors:
    def __init__(self, folder, old_driver=False):
        self.nvml, self.sysfs = Files(Path(folder) / "nvml"), Files(Path(folder) / "sys")
        self.library = NVML / ("old" if old_driver else "new")

    def environment(self, **more):
        folders = ":".join(filter(None, [str(self.library), os.environ.get("LD_LIBRARY_PATH")]))
        return {"LD_LIBRARY_PATH": folders, "FAKE_NVML": self.nvml.path, "GPULINE_SYSFS_ROOT": self.sysfs.path, **more}

    def pci(self, address, driver, values=()):
        device = Files(self.sysfs.path / "bus/pci/devices" / address)
        device.set({"power/runtime_status": "active", "power/control": "on", **dict(values)})
        (device.path / "driver").symlink_to(f"../../../bus/pci/drivers/{driver}")
        return device

    def nvidia(self, device, **changes):
        """NVML has the fake CUDA driver's two devices in the other order."""
        values = {"pci": cuda_address(device), "uuid": f"GPU-{cuda_uuid(device)}", **H100, **changes}
        gpu = Files(self.nvml.path / f"gpu{1 - device}", values)
        gpu.sysfs = self.pci(cuda_address(device), "nvidia")
        return gpu

    def amdgpu(self, address=ADDRESS):
        hwmon = {"name": "amdgpu", "freq1_input": 2_100_000_000, "freq2_input": 1_000_000_000, "temp1_input": 55_000}
        hwmon |= {
            "temp2_input": 71_000,
            "temp2_crit": 110_000,
            "power1_average": 250_000_000,
            "power1_cap": 300_000_000,
        }
        values = {"mem_info_vram_used": 1 << 30, "mem_info_vram_total": 16 << 30, "gpu_busy_percent": 99}
        return self.pci(address, "amdgpu", values | below("hwmon/hwmon4/", hwmon))

    def xe(self, address=ADDRESS):
        hwmon = {"name": "xe", "energy2_input": 5_000_000, "power1_max": 0, "power2_max": 190_000_000}
        engine = {"act_freq": 2400, "cur_freq": 2850, "throttle/status": 0, "throttle/reason_pl1": 0}
        return self.pci(address, "xe", below("hwmon/hwmon2/", hwmon) | below("tile0/gt0/freq0/", engine))

    def i915(self, address=ADDRESS):
        card = {"gt_act_freq_mhz": 1300, "gt_cur_freq_mhz": 1450, "gt/gt0/throttle_reason_status": 0}
        hwmon = {"hwmon1/name": "i915_gt0", "hwmon1/energy1_input": 7, "hwmon9/name": "i915_gt1"}
        hwmon |= {"hwmon3/name": "i915", "hwmon3/energy1_input": 5_000_000, "hwmon3/power1_max": 95_000_000}
        return self.pci(address, "i915", below("hwmon/", hwmon) | below("drm/card1/", card) | {"drm/renderD128/dev": 1})


def below(folder, values):
    return {folder + name: value for name, value in values.items()}


# The members of the kernel's struct gpu_metrics_v*, in order, as far as the last that matters. C's rules place them.
MI300_HEAD = [("hotspot", c_uint16), ("temperatures", c_uint16 * 2), ("power", c_uint16), ("activity", c_uint16 * 2)]
ENERGY = [("energy", c_uint64), ("system_clock", c_uint64)]
RESIDENCIES = [(name, c_uint32) for name in ["cycles", "prochot", "ppt", "socket_thm", "vr_thm", "hbm_thm"]]
LAYOUTS = {
    (1, 3): [
        *[("edge", c_uint16), ("hotspot", c_uint16), ("temperatures", c_uint16 * 4), ("activity", c_uint16 * 3)],
        *[("power", c_uint16), *ENERGY, ("clocks", c_uint16 * 14), ("own_status", c_uint32), ("links", c_uint16 * 4)],
        *[("accumulated", c_uint32 * 2), ("hbm", c_uint16 * 4), ("firmware", c_uint64), ("voltages", c_uint16 * 4)],
        ("status", c_uint64),
    ],
    (1, 4): [*MI300_HEAD, ("vcn", c_uint16 * 4), *ENERGY, ("own_status", c_uint32)],
    (1, 5): [*MI300_HEAD, ("vcn", c_uint16 * 4), ("jpeg", c_uint16 * 32), *ENERGY, ("own_status", c_uint32)],
    (1, 6): [*MI300_HEAD, *ENERGY, *RESIDENCIES],
    (1, 7): [*MI300_HEAD, ("bandwidth", c_uint64), *ENERGY, *RESIDENCIES],
    (2, 2): [
        *[("temperatures", c_uint16 * 12), ("activity", c_uint16 * 2), ("system_clock", c_uint64)],
        *[("powers", c_uint16 * 12), ("clocks", c_uint16 * 22), ("own_status", c_uint32), ("fan", c_uint16 * 4)],
        ("status", c_uint64),
    ],
}


def gpu_metrics(version, like=None, **values):
    """The file's bytes. As in the driver, whatever is not set is all ones."""
    header = [("size", c_uint16), ("format", c_uint8), ("content", c_uint8)]
    layout = type("Metrics", (ctypes.Structure,), {"_fields_": header + LAYOUTS[like or version]})
    metrics = layout.from_buffer_copy(b"\xff" * ctypes.sizeof(layout))
    for name, value in {"size": ctypes.sizeof(layout), "format": version[0], "content": version[1], **values}.items():
        setattr(metrics, name, value)
    return bytes(metrics)
