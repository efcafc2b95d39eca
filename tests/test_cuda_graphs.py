"""A graph's work has the operator and the ranges that were open when each node was captured."""

import random
from collections import Counter
from pathlib import Path

import pytest

import cuda_streams
from cuda_fakes import fake_environment
from harness import by_name, gpuline, problems, program, record, report, strict_json

needs_fakes = pytest.mark.skipif(
    not program("cuda_graph_cases").exists(),
    reason="the CUDA 13 or NVTX headers were missing when the tests were built",
)
TRACE = "t.gpuline"
ON_REQUEST = ("--start-paused",)
paused_or_not = pytest.mark.parametrize("options", [(), ON_REQUEST], ids=["recording", "paused"])
SERVER = {
    ("gemm", "warm up > layer > aten::mm", "aten::mm"),
    ("add", "warm up > layer > fused_add", "fused_add"),
    ("Memset", "warm up > layer > layer", None),
    ("Memcpy DtoH", "warm up", None),
    ("bare", None, None),
}


def record_case(*case, options=(), faults="", major=13):
    return record(TRACE, program("cuda_graph_cases"), *case, options=options, env=fake_environment(faults, major))


def query(trace, statement):

    return [tuple(row.values()) for row in cuda_streams.query(trace, statement)]


def origins(trace=TRACE):
    return Counter(query(trace, "SELECT name, captured_in, captured_operator FROM work_events"))


def ranges_by_kernel(trace=TRACE):
    return Counter((name, ranges) for name, ranges, _ in origins(trace).elements())


def check_server(trace, options=()):
    """Each table must agree with the durations of the work itself."""
    result = report(trace, "markers", "operators", "launches", "kernels", "transfers", options=options)
    total = {row["name"]: row["total_ns"] for row in result["kernels"] + result["transfers"]}
    markers = by_name(result["markers"])
    assert markers["aten::mm"]["device_ns"] == total["gemm"] > 0
    assert markers["layer"]["device_ns"] == total["gemm"] + total["add"] + total["Memset"]
    assert markers["warm up"]["device_ns"] == sum(total.values()) - total["bare"]
    assert {(row["name"], row["kernel"], row["total_ns"]) for row in result["operators"]} == {
        ("aten::mm", "gemm", total["gemm"]),
        ("fused_add", "add", total["add"]),
        (None, None, sum(total.values()) - total["gemm"] - total["add"]),
    }
    assert {(row["name"], row["operator"]) for row in result["launches"]} == {
        ("gemm", "aten::mm"),
        ("add", "fused_add"),
        ("bare", None),
    }
    return markers, sum(total.values())


@needs_fakes
@pytest.mark.parametrize("major", [12, 13])
def test_work_counts_for_the_ranges_of_its_capture_and_of_its_replay(major):
    record_case("server", 3, major=major)
    assert origins() == dict.fromkeys(SERVER, 3)
    markers, total_ns = check_server(TRACE)
    assert markers["replay"]["device_ns"] == total_ns
    assert markers["instantiate"]["device_ns"] == 0
    health = report(TRACE, "health")["health"]
    assert health["complete"] and not [problem for problem in health["problems"] if "graph" in problem["kind"]]


@needs_fakes
@paused_or_not
def test_work_has_the_shapes_of_its_own_operator(options):
    record_case("shapes", options=options)
    assert dict(query(TRACE, "SELECT name, args FROM kernel_events")) == {
        "inner": '{"Input Dims":[[2,3],[3,4]]}',
        "none": None,
        "outer": '{"Input Dims":[[2,3],[4,3]]}',
    }


@needs_fakes
@pytest.mark.parametrize(
    "options", [ON_REQUEST, ("--capture-range=replay",), ("--schedule=skip=1,active=1,repeat=1",)], ids=str
)
def test_a_graph_that_was_captured_while_paused_has_its_origins_in_every_file(options):
    record_case("server", 3, options=options)
    files = list(Path().glob("*.gpuline"))
    assert Path(TRACE) in files
    for file in files:
        assert set(origins(file)) == SERVER
        markers, _ = check_server(file)
        assert markers["layer"]["calls"] == 0


@needs_fakes
def test_a_numbered_file_waits_for_a_graph_that_was_captured_while_paused():
    record_case("outlasts", options=ON_REQUEST)
    assert ranges_by_kernel("t.1.gpuline") == {("spin", "slow"): 1}
    assert query("t.1.gpuline", "SELECT name FROM call_events WHERE launches") == [("cudaGraphLaunch",)]


@needs_fakes
def test_kernels_that_were_left_out_still_count_for_their_ranges():
    record_case("server", 1, options=("--kernel=gemm",))
    assert sorted(ranges or "" for _, ranges, _ in origins()) == sorted(ranges or "" for _, ranges, _ in SERVER)


@needs_fakes
def test_origins_outlive_the_ring_that_held_their_capture():
    record_case("server", 3000, options=("--ring=1M",))
    assert query(TRACE, "SELECT count(*) FROM call_events WHERE name = 'cudaStreamBeginCapture'") == [(0,)]
    assert set(origins()) == SERVER
    check_server(TRACE)


@needs_fakes
def test_a_part_after_the_capture_has_the_origins_of_its_own_work():
    record_case("server", 4)
    start_ns = query(TRACE, "SELECT start_ns FROM marker_events WHERE name = 'replay' ORDER BY 1")[2][0]
    markers, total_ns = check_server(TRACE, (f"--start={start_ns}ns",))
    assert (markers["layer"]["calls"], markers["replay"]["calls"], markers["replay"]["device_ns"]) == (0, 2, total_ns)


@needs_fakes
@pytest.mark.parametrize("form", ["chrome", "sqlite", "gpuline"])
def test_origins_survive_an_export(form):
    record_case("server", 1, options=ON_REQUEST)
    gpuline("export", TRACE, "--format", form, "-o", "exported")
    assert set(origins("exported")) == SERVER
    check_server("exported")


@needs_fakes
def test_chrome_and_perfetto_show_the_origin():
    record_case("server", 1)
    gpuline("export", TRACE, "--format=chrome", "-o", "t.json")
    events = strict_json(Path("t.json").read_bytes())["traceEvents"]
    (gemm,) = [event for event in events if event["name"] == "gemm" and event["cat"] == "kernel"]
    assert (gemm["args"]["captured in"], gemm["args"]["captured operator"]) == (
        "warm up > layer > aten::mm",
        "aten::mm",
    )
    gpuline("export", TRACE, "--format=perfetto", "-o", "t.pftrace")
    assert b"warm up > layer > aten::mm" in Path("t.pftrace").read_bytes()


@needs_fakes
@paused_or_not
def test_every_kind_of_range_is_part_of_an_origin(options):
    record_case("markers", options=options)
    found = {name: ranges for name, ranges, _ in origins()}
    assert found.pop("deep").endswith("deep > deep > innermost")
    assert found == {
        "all": "registered > async > header > a \\> b\\\\",
        "long": "header > long" + "." * 300,
        "bare": None,
    }
    assert by_name(report(TRACE, "markers")["markers"])["a > b\\"]["device_ns"] > 0


def random_script(seed):
    """Lines for the case "scripted", each kernel's ranges, and the ranges that begin while recording is on."""
    chance = random.Random(seed)
    lines, open_ranges, expected, recorded, is_on = [], [], Counter(), Counter(), True
    for step in range(5000):
        roll = chance.random()
        if roll < 0.005:
            is_on = not is_on
            lines.append(f"P{is_on:d}")
        elif roll < 0.1:
            lines.append(f"k{step}")
            expected[lines[-1], " > ".join([*(name for _, name in open_ranges), "node"])] += 1
            recorded["node"] += is_on
        elif chance.randrange(12) >= len(open_ranges):
            size, domain = chance.choice([1, 5, 15, 16, 30, 31, 32, 33, 40]), chance.randrange(2)
            line, ending, name = chance.choice(
                [(f"T{size}", "t", "a" * size), (f"D{domain}", f"d{domain}", f"d{domain}"), ("H", "h", "site")]
            )
            lines.append(line)
            open_ranges.append((ending, name))
            recorded[name] += is_on
        else:
            # Ranges of different kinds need not nest, and each kind ends its own innermost.
            ending, _ = chance.choice([open_ranges[-1], chance.choice(open_ranges)])
            lines.append(ending)
            del open_ranges[max(at for at, (other, _) in enumerate(open_ranges) if other == ending)]
    return [*lines, *(ending for ending, _ in reversed(open_ranges)), "P1"], expected, recorded


@needs_fakes
@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_ranges_and_pauses_gives_each_node_its_ranges(seed):
    lines, expected, recorded = random_script(seed)
    Path("script").write_text("".join(f"{line}\n" for line in ["P1", *lines]))
    record_case("scripted", options=ON_REQUEST)
    assert ranges_by_kernel() == expected
    result = report(TRACE, "markers")
    assert {row["name"]: row["calls"] for row in result["markers"]} == {**recorded, "instantiate": 1, "replay": 1}
    assert set(problems(result)) == {"numbered_files"}


@needs_fakes
def test_a_range_from_before_a_flood_of_ranges_is_there_or_said_to_be_missing():
    record_case("flat_out", options=ON_REQUEST)
    is_noted = "cuda_graph_early_ranges" in problems(report(TRACE, "health"))
    assert ranges_by_kernel() == {("late", "late" if is_noted else "early > late"): 1}


@needs_fakes
@paused_or_not
def test_clones_children_and_added_nodes_keep_their_own_ranges(options):
    record_case("copies", options=options)
    assert ranges_by_kernel() == {("added", "added"): 3, ("child", "child"): 4, ("extra", "extra"): 1}
    assert report(TRACE, "health")["health"]["complete"]


@needs_fakes
def test_an_update_gives_later_launches_the_new_ranges():
    record_case("updates", 0)
    assert ranges_by_kernel() == {(f"{g}{n}", f"{g}{n}"): 1 + (g == "b") for g in "abc" for n in "123"}


@needs_fakes
def test_an_update_from_a_graph_built_in_another_order_gives_no_wrong_range():
    record_case("updates", 1)
    assert {ranges for name, ranges in ranges_by_kernel() if name.startswith("c")} == {None}
    assert ranges_by_kernel()["b2", "b2"] == 2
    assert "cuda_graph_origin_unknown" in problems(report(TRACE, "health"))


@needs_fakes
@pytest.mark.recorder
def test_each_node_has_the_ranges_of_the_thread_that_captured_it():
    record_case("threads")
    assert ranges_by_kernel() == {
        ("forward", "forward"): 1,
        ("backward", "backward"): 1,
        ("eager", None): 10,
        ("left", "left"): 20,
        ("right", "right"): 20,
    }


@needs_fakes
def test_a_launch_beside_a_capture_is_still_awaited():
    record_case("threads")
    assert query(TRACE, "SELECT count(*) FROM call_events WHERE name = 'cudaLaunchKernel' AND launches") == [(10,)]


@needs_fakes
def test_each_of_many_graphs_is_known_to_have_work():
    record_case("many", 3000)
    assert query(TRACE, "SELECT count(*) FROM call_events WHERE name = 'cudaGraphLaunch' AND launches") == [(3000,)]


@needs_fakes
def test_a_graph_whose_kernel_is_disabled_or_destroyed_is_no_loss():
    record_case("disabled")
    assert report(TRACE, "health")["health"]["complete"]


@needs_fakes
def test_a_cupti_that_tells_of_no_node_still_gives_a_whole_trace():
    record_case("server", 2, faults="silent_graphs")
    assert origins() == {(name, None, None): 2 for name, _, _ in SERVER}
    assert query(TRACE, "SELECT name FROM call_events WHERE launches") == [("cudaGraphLaunch",)] * 2


@needs_fakes
def test_a_graph_that_the_device_may_launch_is_reported():
    record_case("device_launch")
    assert problems(report(TRACE, "health"))["cuda_device_graphs"] == 1


@needs_fakes
@pytest.mark.unsanitized
def test_memory_stays_flat_while_graphs_come_and_go():
    grown_kilobytes = int(record_case("churn", 2400, options=ON_REQUEST).stdout.split()[0])
    assert grown_kilobytes < 4000  # keeping those 360,000 nodes would take over 30 MB
    assert ranges_by_kernel() == {("kept", "kept"): 1}


def test_the_capture_is_inside_the_replay_for_operators_and_passes(make_trace):
    trace = make_trace("""
        thread main 1
        stream gpu 7
        range main 0 100 GraphedBackward category=cpu_op
        call main 10 5 cudaGraphLaunch correlation=1
        kernel gpu 200 10 a correlation=1 captured_in=aten::mm captured_operator=aten::mm
        kernel gpu 210 20 b correlation=1 captured_in="Optimizer.step > aten::add_" captured_operator=aten::add_
        kernel gpu 230 40 c correlation=1 captured_in=layer
        kernel gpu 300 80 d correlation=2 captured_in=aten::mm captured_operator=aten::mm
    """)
    assert {row["kernel"]: (row["name"], row["pass"]) for row in report(trace, "operators")["operators"]} == {
        "a": ("aten::mm", "backward"),
        "b": ("aten::add_", "optimizer"),
        "c": ("GraphedBackward", "backward"),
        "d": ("aten::mm", "forward"),
    }


@pytest.mark.parametrize("seed", range(5))
def test_a_name_gains_each_piece_of_work_once(make_trace, seed):
    chance = random.Random(seed)
    lines, expected = ["thread main 1", "stream gpu 7"], Counter()
    for launch in range(1, 30):
        around, captured = (chance.choices("abcdef", k=chance.randrange(4)) for _ in range(2))
        duration, is_recorded = chance.randrange(1, 90), chance.random() < 0.8
        lines += [f"range main {100 * launch + i} {50 - 2 * i} {name}" for i, name in enumerate(around)]
        lines += [f"call main {100 * launch + 10} 5 cudaGraphLaunch correlation={launch}"] * is_recorded
        lines += [
            f'kernel gpu {100 * launch + 20} {duration} k correlation={launch} captured_in="{" > ".join(captured)}"'
        ]
        expected.update(dict.fromkeys(captured + around * is_recorded, duration))
    markers = report(make_trace("\n".join(lines)), "markers")["markers"]
    assert {row["name"]: row["device_ns"] for row in markers if row["device_ns"]} == expected
