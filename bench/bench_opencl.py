"""What recording adds to OpenCL calls and launches on the first platform, and the size of their traces."""

from collections.abc import Iterator

from bench_recorder import REPEATS, check_count, cost_row
from measure import Row, Settings, program, record, run

CALLS = 5_000_000
LAUNCHES = 20_000
PER_WAIT = 100
PAIRS = 25


def rows(settings: Settings) -> Iterator[Row]:
    trace = settings.folder / "t.gpuline"
    runs = [record(trace, program("opencl_calls"), CALLS) for _ in range(REPEATS)]
    check_count(trace, "api", CALLS)
    yield cost_row("added to a cheap call", runs, 1.5, "added_ns")
    yield Row("file, per call", trace.stat().st_size / CALLS, "bytes", at_most=4)

    untraced_ns = self_timed_ns = traced_ns = size = 0.0
    for _ in range(PAIRS):
        untraced_ns += run(program("opencl_launches"), LAUNCHES).figures["ns"] / PAIRS
        self_timed_ns += run(program("opencl_launches"), LAUNCHES, PER_WAIT, "timed").figures["ns"] / PAIRS
        traced_ns += record(trace, program("opencl_launches"), LAUNCHES).figures["ns"] / PAIRS
        size += trace.stat().st_size / PAIRS
    check_count(trace, "kernels", LAUNCHES)
    detail = f"{traced_ns:.0f} ns, untraced {untraced_ns:.0f} ns"
    yield Row("a kernel launch", traced_ns / untraced_ns, "x untraced", at_most=1.3, detail=detail)
    yield Row("the same, where the program reads the times itself", self_timed_ns / untraced_ns, "x untraced")
    yield Row("file, per launch with its kernel", size / LAUNCHES, "bytes", at_most=8)
