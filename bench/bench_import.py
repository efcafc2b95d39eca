"""The kernel table from a real PyTorch trace, tiled to gigabytes, beside simdjson; and the size of conversions."""

import gzip
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from measure import GPULINE, ROOT, Row, Run, Settings, program, run

CORPUS = Path(os.environ.get("GPULINE_SHARED", ROOT.parent / "shared")) / "corpus"
TILE = CORPUS / "kineto" / "a100_nccl.json.gz"
BASELINE = program("simdjson_kernels")
REPEATS = 5
TILE_US = 1_000_000  # longer than the trace
TILE_IDS = 100_000  # above its correlations


def tile(path: Path, size: float) -> None:
    """Repeats the events in the trace's own layout, each copy later and with ids of its own."""
    head, opening, rest = gzip.decompress(TILE.read_bytes()).partition(b'"traceEvents": [')
    events, closing, tail = rest.rpartition(b"]")
    parts = re.split(rb'(?:(?<="ts": )|(?<="id": )|(?<="correlation": ))(\d+)', events.rstrip())
    numbers = [
        (int(number), TILE_US if before.endswith(b'"ts": ') else TILE_IDS)
        for before, number in zip(parts[::2], parts[1::2], strict=False)
    ]
    with path.open("wb") as out:
        out.write(head + opening)
        for copy in range(round(size / len(events))):
            parts[1::2] = [b"%d" % (number + copy * step) for number, step in numbers]
            out.write((b"," if copy else b"") + b"".join(parts))
        out.write(b"\n  " + closing + tail)


def kernel_table(trace: Path) -> Run:
    return run(GPULINE, "report", trace, "--table=kernels", "--format=json")


def check(ours: Run, expected: dict[str, float]) -> None:
    report = json.loads(ours.output)
    kernels = report["kernels"]
    totals = {"names": len(kernels), **{key: sum(row[key] for row in kernels) for key in ("calls", "total_ns")}}
    if totals != expected or not report["health"]["complete"]:
        raise RuntimeError(f"the table has {totals} and {report['health']}, and the baseline {expected}")


def speed_rows(folder: Path, gigabytes: float) -> Iterator[Row]:
    trace, converted, label = folder / "tiled.json", folder / "tiled.gpuline", f"{gigabytes:g} GB"
    tile(trace, gigabytes * 1e9)
    ours, theirs = zip(*[(kernel_table(trace), run(BASELINE, trace)) for _ in range(REPEATS)], strict=True)
    check(ours[0], theirs[0].figures)
    wall_s, baseline_s = min(each.wall_s for each in ours), min(each.wall_s for each in theirs)
    cpu_s, baseline_cpu_s = min(each.cpu_s for each in ours), min(each.cpu_s for each in theirs)
    detail = f"{wall_s:.2f} s, simdjson {baseline_s:.2f} s"
    yield Row(f"{label} of JSON, kernel table", wall_s / baseline_s, "x simdjson", at_most=1, detail=detail)
    detail = f"{cpu_s:.2f} s, simdjson {baseline_cpu_s:.2f} s"
    yield Row(f"{label}, its CPU time", cpu_s / baseline_cpu_s, "x simdjson", detail=detail)
    yield Row(f"{label}, its memory", max(each.peak_mb for each in ours), "MB", at_most=64)

    whole = min((run(GPULINE, "report", trace) for _ in range(REPEATS)), key=lambda each: each.wall_s)
    detail = f"{whole.wall_s:.2f} s"
    yield Row(f"{label}, the default report", whole.wall_s / baseline_s, "x simdjson", at_most=2.5, detail=detail)
    yield Row(f"{label}, its memory", whole.peak_mb, "MB", at_most=256)
    conversions = [run(GPULINE, "export", trace, "--force", "-o", converted) for _ in range(REPEATS)]
    conversion = min(conversions, key=lambda each: each.wall_s)
    detail = f"{conversion.wall_s:.2f} s, {conversion.peak_mb:.0f} MB"
    yield Row(f"{label}, converting it", conversion.wall_s / baseline_s, "x simdjson", at_most=4, detail=detail)
    again = min((kernel_table(converted) for _ in range(REPEATS)), key=lambda each: each.wall_s)
    check(again, theirs[0].figures)
    detail = f"{again.wall_s:.3f} s"
    yield Row(f"{label}, kernel table from .gpuline", wall_s / again.wall_s, "x faster", at_least=5, detail=detail)


def size_rows(folder: Path) -> Iterator[Row]:
    shares = {}
    for trace in sorted(CORPUS.rglob("*.json*")):
        content = trace.read_bytes()
        gzip_size = len(content if trace.suffix == ".gz" else gzip.compress(content))
        if gzip_size > 50_000:
            run(GPULINE, "export", trace, "--force", "-o", folder / "small.gpuline")
            shares[trace.name] = (folder / "small.gpuline").stat().st_size / gzip_size
    worst = max(shares, key=lambda name: shares[name])
    detail = f"{worst}; the best {min(shares.values()):.2f}"
    yield Row(f"converted size, the worst of {len(shares)} traces", shares[worst], "x gzip", at_most=0.5, detail=detail)


def rows(settings: Settings) -> Iterator[Row]:
    for needed in (TILE, BASELINE):
        if not needed.exists():
            print(f"  skipped: {needed} is absent")
            return
    for gigabytes in (0.5, 5) if settings.full else (0.5,):
        yield from speed_rows(settings.folder, gigabytes)
    yield from size_rows(settings.folder)
