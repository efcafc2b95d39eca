"""What watching a job costs, and whether a recording that is always on stays the same size."""

import contextlib
import mmap
import os
import resource
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from measure import BUILD, GPULINE, ROOT, Row, Settings, program, run

TOP_SECONDS = 10
RING_MB = 64
# Ranges are the quickest events, so many of them make the soak short. The fake takes 50 µs for a kernel.
POCL_RANGES_PER_LAUNCH, FAKE_RANGES_PER_LAUNCH = 20, 250
SOAK_EVENTS = 1_000_000_000
SOAK_POINTS = 100
FAKE_SENSORS = "import sys, telemetry_fakes as f; f.FakeSensors(sys.argv[1]).amdgpu(); print(f.ADDRESS)"


@dataclass
class Job:
    launcher: subprocess.Popen[bytes]
    folder: Path
    counter: mmap.mmap

    @property
    def trace(self) -> Path:
        return self.folder / "job.gpuline"

    @property
    def events(self) -> int:
        return int.from_bytes(self.counter[:8], sys.byteorder)

    def wait_for(self, events: int) -> None:
        while self.events < events:
            if self.launcher.poll() is not None:
                raise RuntimeError("the recording ended early")
            time.sleep(0.05)


@contextlib.contextmanager
def job(folder: Path, ranges_per_launch: int, *options: object, env: dict[str, str] | None = None) -> Iterator[Job]:
    folder.mkdir()
    count_file = folder.with_suffix(".count")
    count_file.write_bytes(bytes(8))
    record = [GPULINE, "record", "-q", "-o", folder / "job.gpuline", *options]
    words = [str(word) for word in [*record, "--", program("opencl_soak"), ranges_per_launch, count_file]]
    with (
        count_file.open("r+b") as file,
        subprocess.Popen(words, stdin=subprocess.PIPE, env={**os.environ, **(env or {})}) as launcher,
    ):
        yield Job(launcher, folder, mmap.mmap(file.fileno(), 8))


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def own_cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def top_rows(running: Job, age: str) -> Iterator[Row]:
    events, before_s = running.events, children_cpu_s()
    with subprocess.Popen([GPULINE, "top", running.trace], stdout=subprocess.DEVNULL) as top:
        time.sleep(TOP_SECONDS - 0.5)
        top.send_signal(signal.SIGTERM)
    percent = 100 * (children_cpu_s() - before_s) / TOP_SECONDS
    detail = f"at {(running.events - events) / 3 / TOP_SECONDS:,.0f} launches a second"
    yield Row(f"top, {age}", percent, "% of a core", at_most=2, detail=detail)
    once_ms = statistics.median(1000 * run(GPULINE, "top", "--once", running.trace).wall_s for _ in range(9))
    yield Row(f"top --once, {age}", once_ms, "ms", detail=f"the trace has {running.trace.stat().st_size / 1e6:.0f} MB")


def launcher_ns_per_launch(folder: Path, *options: object) -> float:
    with job(folder, 1, *options) as running:
        running.wait_for(1_000_000)
        events, cpu_s = running.events, own_cpu_s(running.launcher.pid)
        time.sleep(TOP_SECONDS)
        return 1e9 * (own_cpu_s(running.launcher.pid) - cpu_s) / ((running.events - events) / 3)


def family_of(launcher: int) -> tuple[list[Path], Path]:
    """The launcher with its helpers, and the program."""
    tasks = Path(f"/proc/{launcher}/task")
    children = [Path("/proc") / pid for path in tasks.glob("*/children") for pid in path.read_text().split()]
    (soak,) = [child for child in children if (child / "comm").read_text().startswith("opencl_soak")]
    return [tasks.parent, *(child for child in children if child != soak)], soak


def resident_mb(process: Path) -> float:
    return int((process / "statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6


def sizes_of(running: Job) -> dict[str, float]:
    """A thread, a child or a file may go while it is looked at."""
    while True:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            launchers, soak = family_of(running.launcher.pid)
            return {
                "the launcher's memory, MB": sum(map(resident_mb, launchers)),
                "the program's memory, MB": resident_mb(soak),
                "disk, MB": sum(path.stat().st_blocks for path in running.folder.rglob("*")) * 512 / 1e6,
                "the launcher's descriptors": sum(len(os.listdir(process / "fd")) for process in launchers),
                "the program's descriptors": len(os.listdir(soak / "fd")),
            }


def fake_gpu(folder: Path) -> dict[str, str]:
    """The environment for a fake OpenCL driver whose device has sensors."""
    address = subprocess.check_output([sys.executable, "-c", FAKE_SENSORS, folder], cwd=ROOT / "tests", text=True)
    driver = BUILD / "tests" / "libopencl_fake_icd.so"
    return {"OCL_ICD_VENDORS": str(driver), "FAKE_PCI": address.strip(), "GPULINE_SYSFS_ROOT": str(folder / "sys")}


def soak_rows(folder: Path, events: int, env: dict[str, str], name: str) -> Iterator[Row]:
    options = ["--ring", f"{RING_MB}M", "--on-stall", "30s", "--metrics-file", folder / "job.prom"]
    points, started = [], time.monotonic()
    with job(folder, FAKE_RANGES_PER_LAUNCH if env else POCL_RANGES_PER_LAUNCH, *options, env=env) as running:
        for point in range(1, SOAK_POINTS + 1):
            running.wait_for(events * point // SOAK_POINTS)
            points.append(sizes_of(running))
        metrics = (folder / "job.prom").read_text()
        screen = run(GPULINE, "top", "--once", running.trace).output
    if 'lost_records_total{recording="job"} 0\n' not in metrics or "opencl_soak.c" not in screen:
        raise RuntimeError(f"the soak lost records, or had no stacks:\n{screen}")
    if env and "device_power_watts" not in metrics:
        raise RuntimeError("the soak had no telemetry")
    yield Row(f"soak on {name}", events / 1e6, "M events", detail=f"in {time.monotonic() - started:.0f} s")
    # The first fifth fills the ring, and the blocks that the launcher keeps.
    fifth = SOAK_POINTS // 5
    for what in points[0]:
        early, late = ([point[what] for point in part] for part in (points[fifth : 2 * fifth], points[-fifth:]))
        ratio = statistics.median(late) / statistics.median(early)
        detail = f"{statistics.median(early):.1f}, then {statistics.median(late):.1f}"
        yield Row(f"  {what}", ratio, "x", at_most=1.1, detail=f"{detail}; at most {max(p[what] for p in points):.1f}")


def rows(settings: Settings) -> Iterator[Row]:
    folder = settings.folder
    with job(folder / "top", 1) as running:
        running.wait_for(1_000_000)
        yield from top_rows(running, "after a million events")
        millions = 300 if settings.full else 50
        running.wait_for(millions * 1_000_000)
        yield from top_rows(running, f"after {millions} million")
    yield Row("the launcher, for each launch", launcher_ns_per_launch(folder / "plain"), "ns")
    with_metrics = launcher_ns_per_launch(folder / "metrics", "--metrics-file", folder / "metrics.prom")
    yield Row("the same with --metrics-file", with_metrics, "ns")
    if settings.full:
        yield from soak_rows(folder / "fake", SOAK_EVENTS, fake_gpu(folder / "sensors"), "a fake GPU with sensors")
        yield from soak_rows(folder / "pocl", SOAK_EVENTS, {}, "PoCL")
