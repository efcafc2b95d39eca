"""What recording adds to the calling thread's time for Vulkan calls, dispatches and submits on the first device, and
what it leaves of llama.cpp's speed on lavapipe 26, once `./dev programs` has installed those.
"""

import importlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench_recorder import REPEATS, check_count
from measure import ROOT, Row, Settings, count_events, program, record, run

sys.path.append(str(ROOT / "tests"))
stacks = importlib.import_module("stacks")  # which, like the tests, has no types

CALLS = 3_000_000
DISPATCHES = 20_000
SUBMITS = 2_000
LLAMA_ROUNDS = 7


def compare(trace: Path, kind: str, count: int) -> tuple[float, float, float]:
    """The medians of the time added, the time untraced and the floor."""
    command = (program("vulkan_work"), kind, count)
    pairs = [(record(trace, *command).figures, run(*command).figures) for _ in range(REPEATS)]
    check_count(trace, "api" if kind == "calls" else "kernels", count)
    return (
        median(traced["ns"] - plain["ns"] for traced, plain in pairs),
        median(plain["ns"] for _, plain in pairs),
        median(plain["floor_ns"] for _, plain in pairs),
    )


def tokens_per_second(output: str) -> float:
    return float(median(json.loads(output)["samples_ts"]))


def llama_rows(folder: Path) -> Iterator[Row]:
    if not all(stack.installed for stack in (stacks.LLAMA, stacks.VULKAN, stacks.PYTHON_PROGRAMS)):
        print("  llama.cpp is not measured: `./dev programs` installs it")
        return
    model, trace = folder / "model.gguf", folder / "llama.gpuline"
    run(stacks.PYTHON_PROGRAMS.folder / "bin/python", ROOT / "tests/programs/make_gguf.py", model)
    (driver,) = stacks.VULKAN.folder.glob("share/vulkan/icd.d/lvp*.json")
    settings = [f"LD_LIBRARY_PATH={stacks.VULKAN.folder}/lib", f"VK_DRIVER_FILES={driver}", "GGML_VK_VISIBLE_DEVICES=0"]
    command = ["env", *settings, stacks.LLAMA.folder / "bin/llama-bench", "-m", model]
    command += ["-ngl", "99", "-p", "0", "-n", "20", "-r", "10", "-o", "jsonl"]
    quiet = ["sh", "-c", 'exec "$@" 2>/dev/null', "sh", *command]
    run(*quiet)  # fills lavapipe's shader cache
    plain: list[float] = []
    recorded: dict[str, list[float]] = {"batches": [], "commands": []}
    for _ in range(LLAMA_ROUNDS):
        plain.append(tokens_per_second(run(*quiet).output))
        for mode, speeds in recorded.items():
            speeds.append(tokens_per_second(record(trace, *quiet, options=(f"--vulkan-timing={mode}",)).output))
            if not count_events(trace, "passes" if mode == "batches" else "kernels"):
                raise RuntimeError(f"{trace} has no work")
    for mode, speeds in recorded.items():
        share = median(100 * speed / untraced for speed, untraced in zip(speeds, plain, strict=True))
        detail = f"{median(speeds):.0f} tokens a second, untraced {median(plain):.0f}"
        target = 95 if mode == "batches" else None
        yield Row(f"llama.cpp's speed, timing {mode}", share, "% untraced", at_least=target, detail=detail)


def rows(settings: Settings) -> Iterator[Row]:
    if not program("vulkan_work").exists():
        return
    trace = settings.folder / "t.gpuline"
    added, _, floor = compare(trace, "calls", CALLS)
    detail = f"{added:.1f} ns, floor {floor:.1f} ns"
    yield Row("added to a cheap call", added / floor, "x floor", at_most=1.5, detail=detail)
    added, plain, _ = compare(trace, "dispatches", DISPATCHES)
    yield Row("added to a bind and dispatch, 100 to a submit", added, "ns", detail=f"untraced {plain:.0f} ns")
    yield Row("file, per bind and dispatch with its kernel", trace.stat().st_size / DISPATCHES, "bytes")
    added, plain, _ = compare(trace, "submits", SUBMITS)
    yield Row("added to a submit of one dispatch and its wait", added, "ns", detail=f"untraced {plain:.0f} ns")
    yield from llama_rows(settings.folder)
