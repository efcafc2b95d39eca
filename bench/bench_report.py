"""The default report on large and awkward traces, beside the first release's; and how it grows with the trace."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import BUILD, GPULINE, ROOT, Row, Run, Settings, program, record, run

RELEASE = "ec7e92f"
REPEATS = 7
LAUNCHES = 1_000_000
OVERLAPPING = 200_000
NAMES = 5_000_000
GROWTH = 10


def build_release() -> Path | None:
    """The release's command, built from this repository's history. None where that is absent."""
    folder = BUILD / f"release-{RELEASE}"
    command = folder / "build" / "bin" / "gpuline"
    if not command.exists():
        archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True, check=False)
        if archive.returncode:
            return None
        folder.mkdir(exist_ok=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        for step in (["-S", ".", "-B", "build"], ["--build", "build", "--parallel", "2"]):
            subprocess.run(["cmake", *step], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return command


def best(*command: object) -> Run:
    return min((run(*command) for _ in range(REPEATS)), key=lambda each: each.wall_s)


def record_launches(trace: Path, count: int, *mode: str) -> Path:
    record(trace, program("opencl_launches"), count, 100, *mode)
    # Ranges that are never popped leave the trace incomplete, which count_events() refuses.
    kernels = json.loads(run(GPULINE, "report", trace, "--table=kernels", "--format=json").output)["kernels"]
    if (found := sum(row["calls"] for row in kernels)) != count + 1:
        raise RuntimeError(f"{trace} has {found} of {count + 1} kernels")
    return trace


def growth_rows(work: str, small: Run, large: Run) -> Iterator[Row]:
    """A tenth is allowed for the machine's noise."""
    detail = f"{large.wall_s:.2f} s"
    yield Row(f"{work}, {GROWTH} times as many", large.wall_s / small.wall_s, "x", at_most=GROWTH * 1.1, detail=detail)
    yield Row("  its memory", large.peak_mb / small.peak_mb, "x", at_most=GROWTH, detail=f"{large.peak_mb:.0f} MB")


def beside_release(trace: Path, release: Path) -> Iterator[Row]:
    theirs = trace.with_name("release.gpuline")
    run(release, "record", "--quiet", "--force", "-o", theirs, "--", program("opencl_launches"), LAUNCHES, 100)
    turns = [(run(GPULINE, "report", trace).wall_s, run(release, "report", theirs).wall_s) for _ in range(REPEATS)]
    ours_s, whole_s = map(min, zip(*turns, strict=True))
    detail = f"{ours_s:.2f} s, {RELEASE} {whole_s:.2f} s"
    yield Row(f"  beside {RELEASE}", ours_s / whole_s, "x", at_most=0.333, detail=detail)

    middle = f"SELECT start_ns FROM kernel_events LIMIT 1 OFFSET {LAUNCHES // 2}"
    start_ns = json.loads(run(GPULINE, "query", trace, middle, "--format=json").output)["rows"][0]["start_ns"]
    end_ns = start_ns + 1_000_000
    statement = f"SELECT name, count(*) FROM events WHERE start_ns BETWEEN {start_ns} AND {end_ns} GROUP BY name"
    windows = {
        "report": best(GPULINE, "report", trace, f"--start={start_ns}ns", f"--end={end_ns}ns"),
        "query": best(GPULINE, "query", trace, statement),
    }
    for name, window in windows.items():
        share, detail = window.wall_s / whole_s, f"{window.wall_s * 1000:.0f} ms"
        yield Row(f"  {name} of 1 ms, beside that whole report", share, "x", at_most=0.05, detail=detail)


def launch_rows(settings: Settings) -> Iterator[Row]:
    trace = record_launches(settings.folder / "launches.gpuline", LAUNCHES)
    plain = best(GPULINE, "report", trace)
    yield Row("the default report, a million launches", plain.wall_s, "s", detail=f"{plain.peak_mb:.0f} MB")
    if release := build_release():
        yield from beside_release(trace, release)
    else:
        print(f"  skipped: this checkout lacks commit {RELEASE}")
    unpopped = best(GPULINE, "report", record_launches(trace, LAUNCHES, "unpopped"))
    detail = f"{unpopped.wall_s:.2f} s"
    yield Row("each in a range that is never popped", unpopped.wall_s / plain.wall_s, "x plain", 4, detail=detail)
    if settings.full:
        yield from growth_rows("launches", plain, best(GPULINE, "report", record_launches(trace, LAUNCHES * GROWTH)))
        large = best(GPULINE, "report", record_launches(trace, LAUNCHES * GROWTH, "unpopped"))
        yield from growth_rows("ranges never popped", unpopped, large)


def report_overlapping(trace: Path, count: int) -> Run:
    """Each range lasts as long as all the launches take, so none nests in another."""
    with trace.open("w") as out:
        for index in range(count):
            host = {"ph": "X", "pid": 100, "tid": 100, "ts": 1000 + 20 * index}
            launched = {"correlation": index + 1, "device": 0, "stream": 7}
            events = [
                {**host, "cat": "user_annotation", "name": "request", "dur": 20 * count},
                {**host, "cat": "cuda_runtime", "name": "cudaLaunchKernel", "dur": 3, "args": launched},
                {**host, "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "dur": 5, "args": launched},
            ]
            out.write(("," if index else "[") + json.dumps(events)[1:-1])
        out.write("]")
    return best(GPULINE, "report", trace)


def overlap_rows(settings: Settings) -> Iterator[Row]:
    trace = settings.folder / "overlapping.json"
    small = report_overlapping(trace, OVERLAPPING)
    yield Row("200,000 overlapping ranges", small.wall_s, "s", detail=f"{small.peak_mb:.0f} MB")
    yield from growth_rows("overlapping ranges", small, report_overlapping(trace, OVERLAPPING * GROWTH))


def name_rows(settings: Settings) -> Iterator[Row]:
    trace = settings.folder / "names.gpuline"
    # The summary goes to standard error.
    recorded = run("sh", "-c", '"$@" 2>&1', "-", GPULINE, "record", "-o", trace, "--", program("unique_names"), NAMES)
    reported = run(GPULINE, "report", trace)
    for work, each in {"record with its summary": recorded, "report": reported}.items():
        if "request " not in each.output:
            raise RuntimeError(f"{work} names no range")
        yield Row(f"5 million names, {work}", each.peak_mb, "MB", at_most=400, detail=f"{each.wall_s:.1f} s")
    if settings.full:
        record(trace, program("unique_names"), NAMES * GROWTH)
        yield from growth_rows("names", reported, run(GPULINE, "report", trace))


def rows(settings: Settings) -> Iterator[Row]:
    yield from launch_rows(settings)
    yield from overlap_rows(settings)
    yield from name_rows(settings)
