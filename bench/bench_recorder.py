"""The cost of a range, the pace of compaction, and memory that stays flat."""

import math
from collections.abc import Iterator
from pathlib import Path

from measure import GPULINE, Row, Run, Settings, count_events, program, record, run

REPEATS = 5
RANGE_REPEATS = 10


def cost_row(work: str, runs: list[Run], at_most: float, key: str = "ns", share: float = 0.5) -> Row:
    """The cost that this share of the runs stays within."""
    ordered = sorted((one.figures for one in runs), key=lambda figures: figures[key] / figures["floor_ns"])
    best, chosen = ordered[0], ordered[math.ceil(len(runs) * share) - 1]
    detail = f"{chosen[key]:.1f} ns, floor {chosen['floor_ns']:.1f} ns; best {best[key] / best['floor_ns']:.2f}"
    return Row(work, chosen[key] / chosen["floor_ns"], "x floor", at_most=at_most, detail=detail)


def check_count(trace: Path, table: str, expected: float) -> None:
    if (found := count_events(trace, table)) < expected:
        raise RuntimeError(f"{trace} has {found} of {expected} events")


def rows(settings: Settings) -> Iterator[Row]:
    trace = settings.folder / "t.gpuline"
    runs = [record(trace, program("ranges"), 10_000_000) for _ in range(RANGE_REPEATS)]
    check_count(trace, "markers", 10_000_000)
    yield cost_row("a range through our header, in nine runs of ten", runs, 1.15, share=0.9)
    launcher_s = sum(one.cpu_s - one.figures["cpu_ns"] / 1e9 for one in runs)
    yield Row("compaction, per second of its CPU time", RANGE_REPEATS * 10 / launcher_s, "M events", at_least=20)

    if program("nvtx_ranges").exists():
        runs = [record(trace, program("nvtx_ranges"), 5_000_000) for _ in range(RANGE_REPEATS)]
        check_count(trace, "markers", 10_000_000)
        yield cost_row("an NVTX range", runs, 1.4, share=0.9)
        yield cost_row("an NVTX range, registered, in a domain", runs, 1.4, "registered_ns", share=0.9)

    for millions in (10, 100):
        recorded = record(trace, program("ranges"), millions * 1_000_000, 10_000)
        check_count(trace, "markers", millions * 1_000_000)
        size = f"{millions} M ranges, 10,000 names"
        yield Row(f"record's peak memory, {size}", recorded.peak_mb, "MB", at_most=64)
        yield Row("  wait for the file", (recorded.ended_ns - recorded.figures["ended_ns"]) / 1e9, "s", at_most=1)
        reported = run(GPULINE, "report", trace)
        yield Row("  report's peak memory", reported.peak_mb, "MB", at_most=64, detail=f"in {reported.wall_s:.1f} s")
