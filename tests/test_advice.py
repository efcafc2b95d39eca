"""Each rule finds a planted fault at its known cost, is silent on a healthy twin, and leads rightly on real traces."""

import pytest

from harness import gpuline, report, shared

US, MS = 1000, 1_000_000
STEPS = 50


class Program:
    """A host thread and an in-order device, in microseconds. A launch takes 5, and its work starts no sooner."""

    def __init__(self):
        self.lines = ["device 0 compute_units=100", "thread main 1", "stream gpu 7", "stream side 8"]
        self.host, self.free, self.correlation = 0, {"gpu": 0, "side": 0}, 0

    def call(self, name, us, columns=""):
        self.lines.append(f"call main {self.host}us {us}us {name} {columns}")
        self.host += us

    def range(self, name, us):
        self.lines.append(f"range main {self.host}us {us}us {name}")
        self.host += us

    def launch(self, us, name="k", kind="kernel", columns="grid=400,1,1", stream="gpu", call_us=5, blocking=False):
        self.correlation += 1
        start = max(self.host + call_us, self.free[stream])
        self.free[stream] = start + us
        self.lines.append(f"{kind} {stream} {start}us {us}us {name} correlation={self.correlation} {columns}")
        columns = f"correlation={self.correlation} flags=launches" + ",waits" * blocking
        self.call("copy" if kind == "copy" else "launch", start + us - self.host if blocking else call_us, columns)

    def copy(self, us, size, memory="pinned", **options):
        self.launch(us, "upload", "copy", f"value={size} detail=host_to_device,{memory},device", **options)

    def synchronise(self):
        self.call("synchronise", max(self.free["gpu"] - self.host, 1), "flags=waits")


def stall(program, faulty):
    program.launch(1000)
    program.range("load_batch", 4000 if faulty else 500)


def short_stall(program, faulty):
    program.launch(100)
    program.range("load_batch", 495 if faulty else 50)


def host_bound(program, faulty):
    program.lines.append(f"range main {program.host}us 200us update")
    for _ in range(10):
        program.launch(2 if faulty else 30)
        program.host += 15


def synchronising(program, faulty):
    program.launch(200)
    if faulty:
        program.synchronise()
    program.host += 45


def allocating(program, faulty):
    program.launch(100)
    program.call("allocate", 395 if faulty else 1, "flags=allocates")


def copying(size, memory):
    def step(program, faulty):
        program.launch(1000)
        program.copy(1000, size, memory, stream="gpu" if faulty else "side")

    return step


def tiny_copies(program, faulty):
    program.launch(1000)
    for _ in range(20 if faulty else 1):
        program.copy(8, 64)


def blocking_copies(program, faulty):
    program.launch(1000)
    program.copy(4, 100_000, blocking=faulty)
    program.host += 195


def small_grid(program, faulty):
    program.launch(1000, "narrow", columns="grid=10,1,1" if faulty else "grid=100,1,1")


def communicating(program, faulty):
    program.launch(1000)
    program.launch(1000, "ncclAllReduce", columns="grid=2,1,1", stream="gpu" if faulty else "side")


def advice(make_trace, program):
    return report(make_trace("\n".join(program.lines)), "advice")["advice"]


@pytest.mark.parametrize(
    ("step", "rule", "name", "cost_us"),
    [
        (stall, "host_stall", "load_batch", 49 * 3000),
        (short_stall, "host_stall", "load_batch", 49 * 400),
        (host_bound, "host_bound", "update", 499 * 18),
        (synchronising, "synchronisation", "synchronise", 49 * 50),
        (allocating, "allocation", "allocate", 49 * 300),
        (copying(20_000_000, "pinned"), "exposed_copies", "upload", 50 * 1000),
        (copying(8_000_000, "pageable"), "pageable_copies", "upload", 50 * 1000),
        (copying(1_000_000, "pinned"), "slow_copies", "upload", 50 * 1000),
        (tiny_copies, "tiny_copies", "upload", 1000 * 8),
        (blocking_copies, "blocking_copies", "copy", 49 * 200),
        (small_grid, "small_grid", "narrow", 50 * 900),
        (communicating, "exposed_communication", "ncclAllReduce", 50 * 1000),
    ],
)
def test_a_planted_fault_is_found_and_its_twin_is_silent(make_trace, step, rule, name, cost_us):
    faulty, healthy = Program(), Program()
    for _ in range(STEPS):
        step(faulty, True)
        step(healthy, False)
    (item,) = advice(make_trace, faulty)
    assert (item["rule"], item["kind"], item["name"]) == (rule, "repeated", name)
    assert item["cost_ns"] == pytest.approx(cost_us * US, rel=0.005)
    assert f'"{name}"' in item["message"]
    assert advice(make_trace, healthy) == []


def steady(program, steps=STEPS):
    for _ in range(steps):
        program.launch(1000)
    return program


def test_start_up_and_first_use_are_one_off(make_trace):
    program = Program()
    program.call("build", 80_000, "flags=compiles")
    steady(program).synchronise()
    program.launch(1000, "fresh", call_us=9000)
    items = advice(make_trace, steady(program))
    assert [(item["rule"], item["kind"], item["name"], item["cost_ns"]) for item in items] == [
        ("start_up", "one_off", "build", 80 * MS),
        ("first_use", "one_off", "launch", 9 * MS),
    ]


def test_waiting_on_a_busy_device_costs_nothing(make_trace):
    program = steady(Program())
    program.synchronise()
    assert advice(make_trace, program) == []
    assert "Nothing is worth fixing" in gpuline("report", make_trace("\n".join(program.lines))).stdout


def test_where_the_host_was_late_too_communication_claims_nothing(make_trace):
    program = Program()
    for _ in range(STEPS):
        program.launch(100)
        program.launch(2000, "ncclAllReduce")
        program.range("load_batch", 5000)
    assert [item["rule"] for item in advice(make_trace, program)] == ["host_stall"]


@pytest.mark.parametrize(
    ("steps", "stall_us", "reported"), [(2, 90, False), (2, 150, True), (200, 1500, False), (200, 2500, True)]
)
def test_nothing_is_said_under_either_threshold(make_trace, steps, stall_us, reported):
    program = steady(Program(), steps)
    program.host = program.free["gpu"]
    program.range("pause", stall_us)
    assert [item["name"] for item in advice(make_trace, steady(program, 1))] == ["pause"] * reported


def test_managed_pages_that_move_by_themselves_are_migration(make_trace):
    program = steady(Program(), 1)
    program.lines.append(
        "copy gpu 2ms 10us page value=4096 detail=device_to_host,managed,managed repeat=50 every=100us"
    )
    (item,) = advice(make_trace, program)
    assert (item["rule"], item["count"], item["cost_ns"]) == ("page_migration", 50, (6910 - 1005) * US)


def test_costs_are_the_mean_over_devices(make_trace):
    stalled = Program()
    for _ in range(STEPS):
        stall(stalled, True)
    traces = [make_trace("\n".join(program.lines)) for program in (stalled, steady(Program()))]
    (item,) = report(traces, "advice")["advice"]
    assert item["cost_ns"] == pytest.approx(49 * 3000 * US / 2, rel=0.005)


def test_notes_claim_no_time(make_trace):
    program = Program()
    program.lines[0] += " compute_major=8 compute_minor=0 warp_size=32 max_threads_per_unit=2048 api=cuda"
    program.lines[0] += " max_threads_per_block=1024 registers_per_unit=65536 registers_per_block=65536"
    program.lines[0] += (
        " shared_memory_per_unit=167936 shared_memory_per_block=49152 shared_memory_per_block_optin=166912"
    )
    program.call("allocate", 1, "flags=failed value=2")
    program.launch(
        9000, "hungry", columns="grid=400,1,1 block=128,1,1 registers=32 static_shared=0 dynamic_shared=102400"
    )
    notes = {(item["rule"], item["kind"], item["cost_ns"]) for item in advice(make_trace, program)}
    assert notes == {("failed_calls", "note", 0), ("low_occupancy", "note", 0)}


# What should lead is model-labelled. The figures, in ms, were computed from the raw events.
@pytest.mark.parametrize(
    ("trace", "rule", "cost_ms", "words"),
    [
        ("kineto/resnet50_2021-01.json.gz", "host_bound", 398, "zero_grad"),
        ("kineto/a100_alexnet.json.gz", "start_up", 29_900, "one-off"),
        ("kineto/a100_nccl.json.gz", "host_bound", 497, "DistributedDataParallel"),
        ("kineto/a100_cudagraph_nccl.json.gz", "unexplained", 665, "graph"),
        ("kineto/h100_bert.json.gz", "host_bound", 3.5, "use a graph"),
        ("kineto/mi300x_bert.json.gz", "host_bound", 3.11, "use a graph"),
        ("kineto/mi250_rocm62.json.gz", "first_use", 6.54, "Warm up"),
        ("kineto/dlrm_8rank_v100", "host_bound", 7.24, "use a graph"),
        ("nsys/h100_2gpu_1s.sqlite", "exposed_copies", 921, "FSDP::pre_forward"),
        ("nsys/rtx3060_nsys2025.5.sqlite", None, None, None),
        ("rocprof/v3_mi350_stats", "unexplained", 7670, '6.74 s, came before "gemm_prefetch'),
        ("rocprof/legacy_matmul", "start_up", 197, "one-off"),
        ("rocprof/rocpd", "unexplained", 1005, "too little"),
    ],
)
def test_what_leads_on_real_traces(trace, rule, cost_ms, words):
    result = report(shared(f"corpus/{trace}"), "advice", "breakdown", "idle")
    items = [item for item in result["advice"] if item["kind"] != "note"]
    idle_ns = sum(device["idle_ns"] for device in result["breakdown"])
    assert sum(row["total_ns"] for row in result["idle"]) == idle_ns
    assert not any("ProfilerStep" in item["message"] for item in items)
    in_span = sum(item["cost_ns"] for item in items if item["rule"] != "start_up")
    assert in_span <= max(device["span_ns"] for device in result["breakdown"])
    if rule is None:
        assert items == []
        return
    assert items[0]["rule"] == rule
    assert items[0]["cost_ns"] == pytest.approx(cost_ms * MS, rel=0.15 if rule == "unexplained" else 0.04)
    assert words in items[0]["message"]


@pytest.mark.parametrize(
    ("trace", "rules"),
    [
        ("a100_alexnet.json.gz", {"allocation"}),
        ("a100_nccl.json.gz", {"exposed_communication", "small_grid"}),
        ("a100_cudagraph_nccl.json.gz", {"blocking_copies", "tiny_copies", "host_bound"}),
        ("h100_bert.json.gz", {"low_occupancy", "small_grid"}),
        ("dlrm_8rank_v100", {"small_grid"}),
    ],
)
def test_what_is_not_claimed_on_real_traces(trace, rules):
    assert not rules & {item["rule"] for item in report(shared(f"corpus/kineto/{trace}"), "advice")["advice"]}


def test_a_wait_that_returns_late_is_no_work_to_move(make_trace):
    program = Program()
    for _ in range(3):
        program.launch(10_000)
        program.call("synchronise", 15_000, "flags=waits")
    (item,) = report(make_trace("\n".join(program.lines)), "advice")["advice"]
    assert (item["rule"], item["name"]) == ("host_stall", "synchronise")
    assert item["cost_ns"] == pytest.approx(10 * MS, rel=0.01)
    assert "returned long after the device had finished (2 times). Queue the next work" in item["message"]
