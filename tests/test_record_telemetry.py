"""What record reads of a fake NVML and a fake sysfs tree. The programs run until a test has seen what it waits for."""

import contextlib
import ctypes
import itertools
import json
import os
import signal
import time
from pathlib import Path

import pytest

import rocm_fakes
import telemetry_fakes as fakes
from cuda_fakes import DRIVER, fake_environment, needs_fakes
from harness import gpuline, problems, program, record, report, strict_json
from recordings import messages, recording, stopped, wait_for
from telemetry_fakes import ADDRESS, FakeSensors, gpu_metrics

CUDA = program("telemetry_cuda")
OPENCL = [program("opencl_cases"), "until_stopped"]
ICD = {"OCL_ICD_VENDORS": program("libopencl_fake_icd.so"), "FAKE_PCI": ADDRESS}
CLOCK, ENERGY, CELSIUS = "GPU clock (Hz)", "GPU energy (J)", "GPU temperature (C)"
pytestmark = [
    needs_fakes,
    pytest.mark.skipif(not fakes.NVML.joinpath("new").exists(), reason="nvml.h was missing when the tests were built"),
]


@pytest.fixture
def machine():
    machine = FakeSensors("sensors")
    machine.nvml.set(calls=b"")
    return machine


@contextlib.contextmanager
def running(machine, *command, options=(), **more):
    """The program is told to stop when the block ends, and record must then end well."""
    settings = fake_environment(**machine.environment(**more))
    prefix = ["env", *(f"{name}={value}" for name, value in settings.items() if value is not None)]
    with recording(*command, options=options, prefix=prefix) as launcher:
        wait_for(lambda: gpuline("report", "t.gpuline", "--table=health", status=None).returncode == 0)
        yield launcher
        Path("stop").touch()
        assert launcher.wait(60) == 0


def query(statement, trace="t.gpuline"):
    return strict_json(gpuline("query", trace, "--format=json", statement).stdout)["rows"]


def samples(name=CLOCK, trace="t.gpuline"):
    return query(f"SELECT * FROM events WHERE kind = 'sample' AND name = '{name}' ORDER BY start_ns", trace)


def rows(trace="t.gpuline"):
    return report(trace, "telemetry")["telemetry"]


def measured(seconds, devices=1):
    wait_for(lambda: sum(row["measured_ns"] >= seconds * 1e9 for row in rows()) == devices)


def more_readings(count=3, name=CLOCK):
    enough = len(samples(name)) + count
    wait_for(lambda: len(samples(name)) >= enough)


def calls(machine):
    return (machine.nvml.path / "calls").read_text().splitlines()


def pollers(launcher):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            name, _, rest = path.read_text().rpartition(")")
            state, _, _, session = rest.split()[:4]
            found += [int(path.parent.name)] * (
                name.endswith("(gpuline-sensors") and int(session) == launcher.pid and state != "Z"
            )
    return found


def assert_has(row, **expected):
    assert {key: row[key] for key in expected} == expected


def assert_healthy():
    assert report("t.gpuline", "health")["health"] == {"complete": True, "lost_records": 0, "problems": []}


def let_time_pass(seconds):
    """For showing that something does not happen, which a busy machine cannot make fail."""
    time.sleep(seconds)


# ---- NVML


@pytest.mark.recorder
@pytest.mark.parametrize("old_driver", [False, True])
def test_only_the_gpu_in_use_is_read_and_it_is_found_by_address(old_driver):
    machine = FakeSensors("sensors", old_driver)
    machine.nvml.set(calls=b"", loads=DRIVER / "libcuda.so.1")
    machine.nvidia(0, clock=111)
    machine.nvidia(1)
    with running(machine, CUDA, 1) as launcher:
        measured(1.5)
    (row,) = rows()
    assert_has(row, device=1, clock_hz=1.98e9, memory_clock_hz=2.619e9, power_limit_watts=700, reason=None)
    assert_has(row, throttled_ns=0, max_temperature_celsius=61, memory_total_bytes=80 << 30)
    assert_has(row, power_watts=390 if old_driver else 400, max_memory_bytes=(7 if old_driver else 6) << 29)
    assert row["energy_joules"] == pytest.approx(400 * row["measured_ns"] / 1e9, rel=0.2)
    assert {line.split()[1] for line in calls(machine)} == {"-1", "0"}
    assert pollers(launcher) == []
    assert not Path("t.gpuline.spool").exists()
    assert_healthy()


def test_each_device_has_its_own_readings_and_a_step_the_energy_of_both(machine):
    machine.nvidia(0, clock=1000, energy="5 100000")
    machine.nvidia(1, clock=1500, reasons=0x4)
    with running(machine, CUDA, 0, 1):
        wait_for(lambda: any(row["energy_joules"] for row in report("t.gpuline", "steps")["steps"][:-1]))
        measured(1, devices=2)
    first, second = rows()
    assert_has(first, device=0, clock_hz=1e9, throttled_ns=0)
    assert_has(second, device=1, clock_hz=1.5e9, throttled_ns=second["measured_ns"], reason="power")
    result = report("t.gpuline", "steps", "advice")
    step = next(row for row in result["steps"] if row["energy_joules"])
    assert step["energy_joules"] == pytest.approx(500 * step["time_ns"] / 1e9, rel=0.25)
    assert any("device 1 was throttled by its power limit" in row["message"] for row in result["advice"])

    gpuline("export", "t.gpuline", "--format=chrome", "-o", "t.json")
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    clocks = {
        (event["pid"], event["args"]["value"]) for event in events if event["ph"] == "C" and event["name"] == CLOCK
    }
    kernels = {event["args"]["device"]: event["pid"] for event in events if event.get("cat") == "kernel"}
    assert clocks == {(kernels[0], 1e9), (kernels[1], 1.5e9)}
    gpuline("export", "t.gpuline", "--format=perfetto", "-o", "t.pftrace")
    assert rows("t.json") == rows("t.pftrace") == rows()


def test_telemetry_changes_no_other_table(machine):
    machine.nvidia(0)
    machine.nvidia(1)
    with running(machine, CUDA, 0, 1):
        measured(0.5, devices=2)
    gpuline("export", "t.gpuline", "--format=chrome", "-o", "with.json")
    trace = json.loads(Path("with.json").read_text())
    trace["traceEvents"] = [event for event in trace["traceEvents"] if event["ph"] != "C"]
    for track in trace["gpuline"]["tracks"]:
        track.pop("device" if track.get("name") == "Telemetry" else "", None)
    Path("without.json").write_text(json.dumps(trace))
    tables = ["breakdown", "idle", "gaps", "queues", "kernels", "critical_path", "advice", "devices", "ranks", "blame"]
    assert report("with.json", *tables) == report("without.json", *tables)
    assert rows("without.json") == []


@pytest.mark.parametrize(
    ("bits", "reason"),
    [(0x1 | 0x2 | 0x100, None), (0x20, "thermal"), (0x48, "thermal"), (0x88, "other"), (0x8, "other")],
)
def test_reasons_have_words_and_idle_is_none(machine, bits, reason):
    machine.nvidia(0, reasons=bits)
    with running(machine, CUDA, 0):
        measured(0.2)
    (row,) = rows()
    assert_has(row, reason=reason, throttled_ns=row["measured_ns"] if reason else 0)


def test_counters_catch_throttling_that_the_flags_miss(machine):
    machine.nvidia(0, power_cap_ns="7000 100000000", soft_thermal_ns="0 300000000", hard_thermal_ns=5, power_brake_ns=0)
    with running(machine, CUDA, 0):
        measured(1.5)
    (row,) = rows()
    assert row["reason"] == "thermal"
    assert row["throttled_ns"] == pytest.approx(0.3 * row["measured_ns"], rel=0.25)


def test_what_nvml_does_not_support_is_null_and_no_problem(machine):
    machine.nvidia(0, **dict.fromkeys(fakes.H100) | {"temperature": 40})
    with running(machine, CUDA, 0):
        more_readings(3, CELSIUS)
    known = {key for key, value in rows()[0].items() if value is not None}
    assert known == {"device", "device_name", "measured_ns", "temperature_celsius", "max_temperature_celsius"}
    assert_healthy()


@pytest.mark.parametrize("counter", ["0 400000", "99999999999999 400000"], ids=["restarts", "leaps"])
def test_an_energy_counter_that_jumps_adds_nothing(machine, counter):
    gpu = machine.nvidia(0)
    with running(machine, CUDA, 0):
        measured(1)
        gpu.set(energy=counter)
        more_readings()
        wait_for(lambda: rows()[0]["energy_joules"])
    (row,) = rows()
    assert row["energy_joules"] is None or row["energy_joules"] == pytest.approx(0.4e-6 * row["measured_ns"], rel=0.2)
    totals = samples(ENERGY)
    assert len(totals) == len(samples()) - 1
    assert [total["value"] for total in totals] == sorted(total["value"] for total in totals)
    assert totals[-1]["value"] < 0.5e-6 * (totals[-1]["start_ns"] - totals[0]["start_ns"])


@pytest.mark.parametrize("has_address", [True, False])
def test_a_mig_instance_has_its_own_memory_and_its_gpus_clock(machine, has_address):
    machine.nvidia(0, uuid="GPU-whole", memory_used="error 4")
    instance = {"uuid": f"MIG-{fakes.cuda_uuid(0)}", "parent": 1, "memory_used": 77, "memory_total": 10 << 30}
    fakes.Files(machine.nvml.path / "gpu5", instance)
    with running(machine, CUDA, 0, FAKE_CUDA="instance" if has_address else "instance no_pci"):
        measured(0.2)
    assert_has(rows()[0], clock_hz=1.98e9, power_watts=400, max_memory_bytes=77, memory_total_bytes=10 << 30)
    assert_healthy()


def test_a_gpu_with_no_address_is_found_by_uuid_and_still_left_to_sleep(machine):
    gpu = machine.nvidia(0)
    with running(machine, CUDA, 0, FAKE_CUDA="no_pci"):
        measured(0.2)
        gpu.sysfs.set({"power/runtime_status": "suspended"})
        wait_until_quiet(lambda: len(calls(machine)), 1)
    assert_has(rows()[0], clock_hz=1.98e9)


def test_ranks_on_one_gpu_each_have_its_readings_once(machine):
    machine.nvidia(0)
    with running(machine, "sh", "-c", f"for rank in 0 1 1; do RANK=$rank {CUDA} 0 & done; wait"):
        measured(0.5, devices=2)
    assert [(row["rank"], row["clock_hz"]) for row in rows()] == [(0, 1.98e9), (1, 1.98e9)]
    moments = [(row["track"], row["start_ns"]) for row in samples()]
    assert len(set(moments)) == len(moments) and len({track for track, _ in moments}) == 2
    assert calls(machine).count("pci 1") == 1


def test_it_can_be_turned_off(machine):
    machine.nvidia(0)
    with running(machine, CUDA, 0, options=["--telemetry=off"]) as launcher:
        wait_for(lambda: len(report("t.gpuline", "steps")["steps"]) > 1)
        assert pollers(launcher) == []
    assert rows() == calls(machine) == []
    assert "on or off" in record("u.gpuline", "true", options=["--telemetry=yes"], status=2).stderr


# ---- Failures


def wait_for_note(words):
    wait_for(lambda: any(words in message for message in messages("telemetry_missing")))


@pytest.mark.parametrize(
    ("library", "values", "words"),
    [
        ({"start": "error 18"}, {}, "NVML did not start: Driver/library version mismatch (error 18)"),
        ({}, {"pci": None, "uuid": None}, "NVML did not find it"),
        ({}, dict.fromkeys(fakes.H100, "error 15"), "GPU is lost"),
        ({}, {"clock": "crash"}, "crashed"),
    ],
    ids=["mismatch", "not found", "lost", "crash"],
)
def test_a_failure_is_a_note_with_its_cause(machine, library, values, words):
    machine.nvml.set(library)
    machine.nvidia(0, **values)
    with running(machine, CUDA, 0):
        wait_for_note(words)
    result = report("t.gpuline", "telemetry", "kernels")
    assert problems(result) == {"telemetry_missing": 1} and result["health"]["complete"]
    assert fakes.cuda_address(0) in result["health"]["problems"][0]["message"]
    assert result["kernels"] and not result["telemetry"]


@pytest.mark.parametrize("driver", ["nvidia", "nouveau"])
def test_a_missing_library_matters_only_under_nvidias_driver(machine, driver):
    Path("broken").mkdir()
    Path("broken/libnvidia-ml.so.1").write_text("no library")
    machine.pci(fakes.cuda_address(0), driver)
    with running(machine, CUDA, 0, LD_LIBRARY_PATH="broken") as launcher:
        wait_for(lambda: len(report("t.gpuline", "steps")["steps"]) > 1 and not pollers(launcher))
        if driver == "nvidia":
            wait_for_note("NVIDIA_DRIVER_CAPABILITIES")
    assert len(messages("telemetry_missing")) == (driver == "nvidia")


def test_a_hung_call_holds_up_neither_the_trace_nor_other_gpus_nor_the_end(machine):
    machine.nvidia(0, energy="hang")
    machine.nvidia(1)
    with running(machine, CUDA, 0, 1) as launcher:
        wait_for(lambda: "energy 1" in calls(machine))
        kernels = report("t.gpuline", "kernels")["kernels"][0]["calls"]
        wait_for(lambda: report("t.gpuline", "kernels")["kernels"][0]["calls"] > kernels + 100)
        wait_for_note("did not answer")
    assert [row["device"] for row in rows()] == [1]
    assert pollers(launcher) == []
    assert not Path("t.gpuline.spool").exists()


def test_a_reading_that_took_seconds_is_left_out_and_reading_goes_on(machine):
    gpu = machine.nvidia(0, clock=111, energy="hang")
    with running(machine, CUDA, 0):
        wait_for(lambda: "energy 1" in calls(machine))
        time.sleep(2.1)
        gpu.set(clock=1000, energy=5)
        measured(0.2)
    assert rows()[0]["min_clock_hz"] == 1e9
    assert len(messages("telemetry_missing")) == 1


def test_a_hung_poller_ends_with_a_killed_launcher(machine):
    machine.nvml.set(start="hang")
    machine.nvidia(0)
    settings = fake_environment(**machine.environment())
    with recording(CUDA, 0, prefix=["env", *(f"{k}={v}" for k, v in settings.items() if v)]) as launcher:
        wait_for(lambda: calls(machine) and pollers(launcher))
        launcher.kill()
        wait_for(lambda: not pollers(launcher))


def test_signals_for_the_program_and_a_stopped_launcher_are_no_failure(machine):
    machine.nvidia(0)
    with running(machine, "sh", "-c", f"trap '' INT TERM; exec {CUDA} 0") as launcher:
        measured(0.2)
        os.killpg(launcher.pid, signal.SIGINT)
        os.killpg(launcher.pid, signal.SIGTERM)
        with stopped(launcher):
            enough = len(calls(machine)) + 100
            wait_for(lambda: len(calls(machine)) > enough)
        more_readings(20)
    assert messages("telemetry_missing") == []


# ---- Sleep


def wait_until_quiet(count_reads, seconds):
    def is_quiet():
        before = count_reads()
        let_time_pass(seconds)
        return count_reads() == before

    wait_for(is_quiet)


def test_nvml_is_not_even_started_for_a_sleeping_gpu(machine):
    gpu, other = machine.nvidia(0), machine.nvidia(1)
    for each in gpu, other:
        each.sysfs.set({"power/runtime_status": "suspended"})
    with running(machine, CUDA, 0) as launcher:
        wait_for(lambda: pollers(launcher))
        let_time_pass(1)
        assert calls(machine) == rows() == []
        gpu.sysfs.set({"power/runtime_status": "active"})
        measured(0.2)
    assert calls(machine)[0] == "start_detached -1"
    assert not any(line.endswith(" 0") for line in calls(machine))
    assert_healthy()


class Openings:
    """Counts how often any file in some folders was opened."""

    def __init__(self, *folders):
        libc, in_open = ctypes.CDLL(None), 0x20
        self.fd, self.total = libc.inotify_init1(os.O_NONBLOCK), 0
        assert all(libc.inotify_add_watch(self.fd, bytes(folder), in_open) > 0 for folder in folders)

    def count(self):
        with contextlib.suppress(BlockingIOError):
            self.total += len(os.read(self.fd, 1 << 20))
        return self.total


@pytest.mark.parametrize("driver", ["amdgpu", "xe"])
def test_no_file_of_a_sleeping_gpu_is_opened(machine, driver):
    gpu = getattr(machine, driver)()
    gpu.set({"power/runtime_status": "suspended"})
    sensors = Openings(*(folder for folder, _, _ in os.walk(bytes(gpu.path)) if not folder.endswith(b"power")))
    status = Openings(gpu.path / "power")
    with running(machine, *OPENCL, **ICD):
        for _ in range(5):
            seen = status.count()
            wait_for(lambda seen=seen: status.count() > seen)
        assert sensors.count() == 0 and rows() == []
        gpu.set({"power/runtime_status": "active"})
        measured(0.2)
        assert sensors.count() > 0
    assert_healthy()


def test_an_idle_gpu_is_let_go_to_sleep_and_read_again_when_work_comes(machine):
    gpu = machine.nvidia(0)
    gpu.sysfs.set({"power/control": "auto", "power/autosuspend_delay_ms": 600_000})
    with running(machine, CUDA, 0):
        measured(0.2)
        Path("idle").touch()
        gpu.set(reasons=0x1)
        wait_until_quiet(lambda: len(calls(machine)), 2)
        gpu.set(reasons=0)
        Path("idle").unlink()
        more_readings()
    assert_healthy()


def test_an_idle_gpu_that_cannot_sleep_is_read_all_the_time(machine):
    machine.nvidia(0, reasons=0x1)
    with running(machine, CUDA, 0):
        measured(0.2)
        Path("idle").touch()
        more_readings(40)
    times = [row["start_ns"] for row in samples(CELSIUS)]
    assert len(times) < len(samples()) / 2, "a value that does not change is stored less often"
    for earlier, later in itertools.pairwise(times):
        assert not any(earlier + 0.9e9 < row["start_ns"] < later for row in samples())


# ---- Captures, the ring and the recording's end


def control(launcher, verb):
    return gpuline("control", launcher.pid, verb)


def test_nothing_is_read_or_kept_in_a_pause(machine):
    machine.nvidia(0)
    with running(machine, CUDA, 0) as launcher:
        measured(0.2)
        control(launcher, "stop")
        wait_until_quiet(lambda: len(calls(machine)), 1)
        control(launcher, "start")
        more_readings()
        control(launcher, "stop")
    windows = query("SELECT start_ns, end_ns FROM events WHERE kind = 'window'")
    assert len(windows) == 2
    for name in CLOCK, CELSIUS:
        inside = [sum(w["start_ns"] <= row["start_ns"] < w["end_ns"] for row in samples(name)) for w in windows]
        assert all(inside) and sum(inside) == len(samples(name))
    assert rows()[0]["measured_ns"] < sum(window["end_ns"] - window["start_ns"] for window in windows)


def test_a_ring_and_its_saves_have_the_latest_readings(machine):
    gpu = machine.nvidia(0, clock=500)
    with running(machine, CUDA, 0, options=["--ring=256K"], KERNEL_MS=2) as launcher:
        measured(0.2)
        gpu.set(clock=1000)
        wait_for(lambda: [row["min_clock_hz"] for row in rows()] == [1e9])
        control(launcher, "save")
    (saved,) = Path().glob("t.*.gpuline")
    for trace in saved, "t.gpuline":
        assert_has(rows(trace)[0], clock_hz=1e9, memory_total_bytes=80 << 30)


def test_reading_goes_on_for_a_child_that_outlives_the_program_and_ends_with_it(machine):
    machine.nvidia(0)
    script = (
        f"({CUDA} 0; until [ -e leave ]; do sleep 0.05; done) >/dev/null 2>&1 & until [ -e end ]; do sleep 0.05; done"
    )
    settings = fake_environment(**machine.environment())
    with recording("sh", "-c", script, prefix=["env", *(f"{k}={v}" for k, v in settings.items() if v)]) as launcher:
        wait_for(lambda: "energy 1" in calls(machine))
        Path("end").touch()
        assert launcher.wait(60) == 0
        more_readings(10)
        Path("stop").touch()
        wait_until_quiet(lambda: len(calls(machine)), 1)
        Path("leave").touch()
        wait_for(lambda: not Path("t.gpuline.spool").exists())
    last_ns = query("SELECT max(end_ns) AS ns FROM events WHERE kind = 'kernel'")[0]["ns"]
    (breakdown,) = report("t.gpuline", "breakdown")["breakdown"]
    assert samples()[-1]["start_ns"] < last_ns + breakdown["after_ns"]
    assert [row["value"] for row in samples(ENERGY)] == sorted(row["value"] for row in samples(ENERGY))
    assert_healthy()


def test_the_gpu_is_let_go_when_its_program_has_ended_and_descriptors_stay_flat(machine):
    machine.nvidia(0)
    machine.amdgpu()
    script = f"{CUDA} 0 & {OPENCL[0]} {OPENCL[1]}; wait; read line; {CUDA} 0"
    with running(machine, "sh", "-c", script, **ICD) as launcher:
        measured(0.2, devices=2)
        (poller,) = pollers(launcher)
        more_readings(40)
        assert len(os.listdir(f"/proc/{poller}/fd")) < 8
        Path("stop").touch()
        wait_for(lambda: not pollers(launcher))
        Path("stop").unlink()
        print(file=launcher.stdin, flush=True)
        more_readings()
    assert_healthy()


# ---- sysfs


def record_opencl(machine, seconds=0.2, **settings):
    with running(machine, *OPENCL, **ICD | settings):
        measured(seconds)
    assert_healthy()
    return rows()[0]


def test_amdgpu(machine):
    machine.amdgpu()
    machine.amdgpu("0000:c3:00.0").set({"hwmon/hwmon4/freq1_input": 5})
    row = record_opencl(machine, 1.1)
    assert_has(row, clock_hz=2.1e9, memory_clock_hz=1e9, power_watts=250, power_limit_watts=300, throttled_ns=None)
    assert_has(
        row, max_temperature_celsius=71, max_memory_bytes=1 << 30, memory_total_bytes=16 << 30, energy_joules=None
    )
    assert report("t.gpuline", "devices")["devices"][0]["pci_address"] == ADDRESS


def test_files_that_hold_no_number_are_null(machine):
    hwmon = {
        "freq1_input": "N/A",
        "freq2_input": b"",
        "power1_average": "9" * 40,
        "temp2_input": "12 34",
        "power1_cap": 0,
    }
    machine.amdgpu().set(fakes.below("hwmon/hwmon4/", hwmon), gpu_metrics=b"\x78\x00\x01\x03short")
    row = record_opencl(machine)
    assert_has(row, clock_hz=None, memory_clock_hz=None, power_watts=None, power_limit_watts=None, throttled_ns=None)
    assert_has(row, max_temperature_celsius=55)


def test_files_that_cannot_be_read_are_a_note(machine):
    gpu = machine.pci(ADDRESS, "amdgpu")
    (gpu.path / "hwmon/hwmon0/freq1_input").mkdir(parents=True)
    with running(machine, *OPENCL, **ICD):
        wait_for_note("could not be read: Is a directory")


@pytest.mark.parametrize(
    ("metrics", "watts", "reason"),
    [
        (gpu_metrics((1, 3), status=1 << 0, hotspot=70), 290, "power"),
        (gpu_metrics((1, 3), status=1 << 0, hotspot=70), 40, None),
        (gpu_metrics((1, 3), status=1 << 36, hotspot=41), 290, None),
        (gpu_metrics((1, 3), status=1 << 36, hotspot=109), 290, "thermal"),
        (gpu_metrics((2, 2), status=1 << 47), 290, "other"),
        (gpu_metrics((2, 4), like=(2, 2), status=1 << 33 | 1 << 21), 290, None),
        (gpu_metrics((1, 3), own_status=2), 290, "unknown"),
        (gpu_metrics((1, 4), own_status=0), 290, "unknown"),
        (gpu_metrics((1, 99), like=(1, 3), status=1), 290, "unknown"),
    ],
    ids=["ppt", "light load", "cool spot", "hot spot", "prochot", "processor", "unset", "always zero", "future"],
)
def test_amdgpus_throttle_status(machine, metrics, watts, reason):
    machine.amdgpu().set({"gpu_metrics": metrics, "hwmon/hwmon4/power1_input": watts * 10**6})
    row = record_opencl(machine)
    throttled_ns = {None: 0, "unknown": None}.get(reason, row["measured_ns"])
    assert_has(row, power_watts=watts, throttled_ns=throttled_ns, reason=reason if throttled_ns else None)


def raise_counter(gpu, values, joules):
    """Until the trace has the change, which it may miss where a busy machine leaves a gap."""
    for times in itertools.count(1):
        more_readings(2, ENERGY)
        gpu.set(values(times))
        more_readings(5, ENERGY)
        if samples(ENERGY)[-1]["value"]:
            assert samples(ENERGY)[-1]["value"] == joules
            return


@pytest.mark.parametrize(("version", "like"), [((1, 4), None), ((1, 5), None), ((1, 6), None), ((1, 8), (1, 7))])
def test_an_instincts_energy_and_residencies(machine, version, like):
    def metrics(times):
        counts = {"cycles": 1000 * times, "ppt": 250 * times, "socket_thm": 100 * times}
        counts |= dict.fromkeys(["prochot", "vr_thm", "hbm_thm"], 3)
        return {"gpu_metrics": gpu_metrics(version, like, energy=(9 + 50 * times) << 16, **counts)}

    gpu = machine.amdgpu()
    gpu.set(metrics(0))
    with running(machine, *OPENCL, **ICD):
        raise_counter(gpu, metrics, 50)
    shares = [{row["value"] for row in samples(f"GPU throttled: {name} (%)")} for name in ("power", "thermal", "other")]
    assert shares == ([{25}, {10}, {0}] if version >= (1, 6) else [set()] * 3)


@pytest.mark.parametrize(
    ("driver", "counter", "flags", "expected"),
    [
        (
            "xe",
            "hwmon2/energy2",
            ["tile0/gt0/freq0/throttle/" + f for f in ("status", "reason_pl1")],
            (2.4e9, 190, "power"),
        ),
        (
            "i915",
            "hwmon3/energy1",
            ["drm/card1/gt/gt0/throttle_reason_" + f for f in ("status", "ratl")],
            (1.3e9, 95, "thermal"),
        ),
    ],
)
def test_intels_power_comes_from_its_energy(machine, driver, counter, flags, expected):
    gpu = getattr(machine, driver)()
    gpu.set(dict.fromkeys(flags, 1))
    with running(machine, *OPENCL, **ICD):
        raise_counter(gpu, lambda times: {f"hwmon/{counter}_input": 5_000_000 + times * 12_000_000}, 12)
    (row,) = rows()
    assert (row["clock_hz"], row["power_limit_watts"], row["reason"], row["max_memory_bytes"]) == (*expected, None)
    pairs = itertools.pairwise(samples(ENERGY))
    seconds = next((b["start_ns"] - a["start_ns"]) / 1e9 for a, b in pairs if b["value"] > a["value"])
    assert max(sample["value"] for sample in samples("GPU power (W)")) == pytest.approx(12 / seconds, abs=0.001)


def test_an_address_with_no_domain_counts_only_where_it_is_one_gpus(machine):
    machine.amdgpu()
    machine.pci("0000:c3:00.0", "nvme")
    assert record_opencl(machine, FAKE_PCI="c3:00.0")["clock_hz"] == 2.1e9
    machine.amdgpu("0002:c3:00.0")
    settings = machine.environment(**ICD | {"FAKE_PCI": "c3:00.0"})
    record("two.gpuline", program("opencl_cases"), "steady", env=settings)
    assert rows("two.gpuline") == []


@rocm_fakes.needs_no_rocm
def test_of_rocms_agents_only_the_one_in_use_is_read(machine):
    script = rocm_fakes.Script([])
    for node, location in [(1, 0x0500), (2, 0xC302)]:  # the second is a partition
        sizes = [0, 1216, 0, 0, 8, 64, 0, 0, 64, 8, 304, 0, 0, 0, 0, 4, 0, 90402, 0x1002, 0x74A1, location, 1]
        script.declare("agent", 2, "gfx942", "AMD", "Fake Instinct", "", node, node, *sizes)
    script.symbol(1, "k")
    with script.inside("hipLaunchKernel"):
        script.add("kernel", 0, 0, 1000, 2, 1, 1, 1, 0, 0, 256, 1, 1, 1024, 1, 1)
    script.call("hipDeviceSynchronize")
    script.add("input")
    machine.amdgpu()
    unused = Openings(machine.amdgpu("0001:05:00.0").path / "power")
    with running(machine, *script.write(), **rocm_fakes.environment()) as launcher:
        measured(0.2)
        print(file=launcher.stdin, flush=True)
    assert_has(rows()[0], device=2, clock_hz=2.1e9)
    assert unused.count() == 0
