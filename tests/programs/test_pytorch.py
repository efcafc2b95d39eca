"""The real PyTorch, whose CUDA build runs on a CPU: its compilers, --pytorch, and torchrun."""

import json
import re
import socket
from collections import Counter
from pathlib import Path

import pytest

import stacks
from comparison import HERE, TRACE, both_ways, query
from harness import GPULINE, calls, program, record, report, run
from python_package import PACKAGE_PATH

COMPILE = HERE / "torch_compile.py"
LEFT_OUT = "annotations inside code that torch.compile compiles are not recorded"
GAVE_WAY = "profiler of its own"
ON_LOOPBACK = {**PACKAGE_PATH, "GLOO_SOCKET_IFNAME": "lo"}


def compiled(*arguments, options=None, env=None):
    """What torch_compile.py prints, and its messages. With `options` it is recorded."""
    command, environment = [stacks.TORCH.python, COMPILE, *arguments], {**PACKAGE_PATH, **(env or {})}
    if options is None:
        result = run(*command, env=environment, timeout=170)
    else:
        result = record(TRACE, *command, options=options, env=environment, timeout=170)
    return json.loads(result.stdout), result.stderr


def test_annotations_change_no_graph_and_those_outside_the_graphs_are_recorded():
    bare, _ = compiled("bare", "gpuline-first")
    # Dynamo's own rules: one graph for each function, and another after each break.
    counts = {name: len(case["graphs"]) for name, case in bare.items() if len(case["graphs"]) != 1}
    several = {"many_decorated_functions": 12, "decorated_callables": 14, "samples_with_no_value": 3}
    assert counts == several | {"graph_breaks": 5, "export": 2}

    recorded, messages = compiled("annotated", "gpuline-first", options=[])
    assert recorded == bare
    assert messages.count(LEFT_OUT) == 1
    result = report(TRACE, "markers", "frames", options=["--limit=0"])
    assert result["health"]["complete"]
    assert result["frames"] == []
    markers = calls(result["markers"])
    expected = {"around compiled code": 3, "compiled inside": 10, "compiled outside": 1, "early": 3, "not compiled": 2}
    expected |= {"batch": 2, "callable": 6, "patched": 1}
    assert {name: markers[name] for name in expected} == expected
    assert not markers.keys() & {"outer", "mark", "layer 0", "step 0", "block 0", "kept 0", "first"}
    samples = "SELECT name, count(*) FROM sample_events WHERE name != 'rows' GROUP BY 1 ORDER BY 1"
    assert query(samples) == [("loss", 1), ("not compiled", 2)]


@pytest.mark.parametrize("options", [None, ["--pytorch"]], ids=["not recorded", "with operators"])
@pytest.mark.slow_program
def test_graphs_are_the_same_with_torch_imported_first(options):
    annotated, messages = compiled("annotated", "torch-first", options=options)
    assert annotated == compiled("bare", "torch-first")[0]
    assert messages.count(LEFT_OUT) == (options is not None)


@pytest.mark.slow_program
def test_inductor_generates_the_same_code(tmp_path):
    # Only the caches of graphs are off. That of C++ stays, and saves compiling the same kernels again.
    caches = {"TORCHINDUCTOR_CACHE_DIR": tmp_path, "TORCHINDUCTOR_FX_GRAPH_CACHE": 0, "TORCHINDUCTOR_AUTOGRAD_CACHE": 0}
    bare, _ = compiled("bare", "torch-first", "inductor", env=caches)
    assert ["cpp_fused" in source for source in bare["inductor"]["graphs"]] == [True, True]
    assert compiled("annotated", "torch-first", "inductor", options=["--pytorch"], env=caches)[0] == bare


def test_operators_are_those_that_torch_profiler_counts():
    script = [stacks.TORCH.python, HERE / "torch_training.py"]
    plain = run(*script, "kineto.json")
    events = json.loads(Path("kineto.json").read_text())["traceEvents"]
    counted = Counter(event["name"] for event in events if event.get("cat") in ("cpu_op", "user_annotation"))
    assert counted["aten::conv2d"] == counted["ConvolutionBackward0"] == counted["train step"] == 5

    recorded = record(TRACE, *script, options=["--pytorch", "--quiet"])
    assert (recorded.stdout, recorded.stderr) == (plain.stdout, "")
    assert report(TRACE, "health")["health"]["complete"]
    pid = Path("pid").read_text()
    assert dict(query(f"SELECT name, count(*) FROM marker_events WHERE pid = {pid} GROUP BY 1")) == counted
    # The two workers make five batches, of images and of labels.
    workers = f"SELECT count(DISTINCT pid), count(*) FROM marker_events WHERE pid != {pid} AND name = 'aten::stack'"
    assert query(workers) == [(2, 10)]
    numbers = "SELECT payload FROM marker_events WHERE name = '{}' ORDER BY start_ns"
    assert query(numbers.format("ConvolutionBackward0")) == query(numbers.format("aten::convolution"))


def test_shapes_are_those_that_torch_profiler_records():
    script = [stacks.TORCH.python, HERE / "torch_training.py"]
    plain = run(*script, "kineto.json")
    theirs = Counter()
    for event in json.loads(Path("kineto.json").read_text())["traceEvents"]:
        if event.get("cat") == "cpu_op" and event["args"].get("Input Dims"):
            theirs[event["name"], json.dumps(event["args"]["Input Dims"], separators=(",", ":"))] += 1
    assert theirs["aten::addmm", "[[3],[4,144],[144,3],[],[]]"] == 5

    recorded = record(TRACE, *script, options=["--shapes", "--quiet"])
    assert (recorded.stdout, recorded.stderr) == (plain.stdout, "")
    sizes = """SELECT name, json_extract(args, '$."Input Dims"') FROM marker_events WHERE args IS NOT NULL"""
    assert Counter(query(f"{sizes} AND pid = {Path('pid').read_text()}")) == theirs


@pytest.mark.parametrize("profiler", ["scheduled", pytest.param("legacy", marks=pytest.mark.slow_program)])
def test_the_programs_own_profiler_sees_what_it_sees_alone(profiler):
    command = [stacks.TORCH.python, HERE / "torch_own_profiler.py", profiler]
    recorded, _ = both_ways(*command, env={}, options=["--pytorch"])
    assert "aten::cos" in recorded.stdout
    assert recorded.stderr.count(GAVE_WAY) == 1
    assert "ASSERT" not in recorded.stderr
    result = report(TRACE, "markers")
    assert result["health"]["complete"]
    assert calls(result["markers"])["aten::sin"] == 1


def torchrun():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    return [stacks.TORCH.path("bin/torchrun"), "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]


def check_ranks(trace):
    result = report(trace, "ranks", "frames")
    assert result["health"]["complete"]
    assert [row["rank"] for row in result["ranks"]] == [0, 1]
    assert len(result["frames"]) == 6
    counts = "SELECT name, rank, count(*) FROM marker_events WHERE name IN ('aten::cos', 'gloo:all_reduce')"
    assert query(f"{counts} GROUP BY 1, 2 ORDER BY 1, 2", trace) == [
        ("aten::cos", 0, 3),
        ("aten::cos", 1, 6),
        ("gloo:all_reduce", 0, 3),
        ("gloo:all_reduce", 1, 3),
    ]


def test_torchrun_gives_a_trace_for_each_rank():
    Path("run").mkdir()
    recorder = [GPULINE, "record", "--pytorch", "-o", "run/%rank%.gpuline", "--"]
    run(*torchrun(), "--no-python", *recorder, stacks.TORCH.python, HERE / "torch_ranks.py", env=ON_LOOPBACK)
    assert sorted(path.name for path in Path("run").iterdir()) == ["0.gpuline", "1.gpuline"]
    check_ranks("run")


@pytest.mark.slow_program
def test_one_recording_around_torchrun_keeps_the_ranks_apart():
    record(TRACE, *torchrun(), HERE / "torch_ranks.py", options=["--pytorch"], env=ON_LOOPBACK)
    check_ranks(TRACE)


@pytest.mark.slow_program
def test_a_gloo_job_that_timed_out_names_the_rank_that_never_came():
    script = HERE / "torch_hang.py"
    job = [*torchrun(), script, program("libstalls_extension.so"), 10]
    summary = record(TRACE, *job, env=ON_LOOPBACK, status=1).stderr
    assert re.search(r"hang: rank 0 has waited .* in all_reduce, at train.*\n  Rank 1 never entered it", summary)
    source = script.read_text().splitlines()
    rows = report(TRACE, "hang")["hang"]
    assert [(row["role"], source[row["line"] - 1].partition("# ")[2]) for row in rows] == [
        ("waiting", "all_reduce"),
        ("absent", "load"),
    ]


def test_an_unmarked_training_loop_has_its_lines():
    script = HERE / "torch_unmarked.py"
    record(TRACE, stacks.TORCH.python, script, program("libstalls_extension.so"), 30)
    result = report(TRACE, "health", "blame")
    assert result["health"]["problems"] == []
    source = script.read_text().splitlines()
    rows = {
        source[row["line"] - 1].partition("# ")[2]: row
        for row in reversed(result["blame"])
        if row["file"] == str(script)
    }
    assert (rows["loader"]["state"], rows["loader"]["inside"]) == ("blocked", "torch.utils.data.dataloader.__next__")
    assert (rows["mix"]["state"], rows["mix"]["function"]) == ("running", "mix")
    assert re.search(r"> mix \(.*> at::native::sort ", rows["mix"]["stack"])
