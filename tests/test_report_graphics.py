"""Reports of Vulkan programs: render passes, batches, labels and kernels with no names."""

import pytest

from export_cases import export
from harness import by_name, gpuline, report
from test_idle import MS, US, causes

QUEUE = "thread main 1\nstream q 0\n"
VULKAN = "device 0 api=vulkan timing=commands {}\n" + QUEUE
# Each batch has two commands, with 200 us between them and 50 us at each end. The next batch follows at once.
BATCHES = """
    call         main 0     1us   submit correlation=1 flags=launches repeat=20 every=2us
    device_range q    1ms   500us Submission correlation=1 detail=1 repeat=20 every=500us
    kernel       q    1050us 100us a correlation=1 repeat=20 every=500us
    kernel       q    1350us 100us b correlation=1 repeat=20 every=500us
"""


def text(trace, *options):
    return " ".join(gpuline("report", trace, *options, env={"COLUMNS": 160}).stdout.split())


def test_render_time_is_the_union_of_the_passes(make_trace):
    trace = make_trace(f"""{QUEUE}
        stream other 1
        render_pass q     0   3ms shadow grid=1024,1024,6 value=10 repeat=2 every=5ms
        render_pass other 2ms 2ms scene  grid=800,600,1 value=0
        kernel      other 7ms 2ms blur
    """)
    result = report(trace, "breakdown", "passes")
    assert [result["breakdown"][0][key] for key in ("render_ns", "compute_ns", "busy_ns")] == [7 * MS, 2 * MS, 8 * MS]
    assert [(row["size"], row["draws"]) for row in result["passes"]] == [([1024, 1024, 6], 20), ([800, 600, 1], 0)]
    assert "Render" in text(trace, "--table=breakdown") and "800x600 0 scene" in text(trace)


def test_kernels_with_no_names_show_their_sizes_and_labels(make_trace):
    trace = make_trace(f"""{QUEUE}
        device_range q 0    9ms frame
        device_range q 0    2ms bloom
        device_range q 0    2ms Submission detail=1
        kernel       q 0    2ms "main#0123abcd" grid=60,34,1 block=8,8,1
        kernel       q 3ms  1ms "main#0123abcd" grid=1,1,1 block=8,8,1
        kernel       q 10ms 1ms "main#ffffffff" grid=5,1,1 block=64,1,1
        kernel       q 5ms  1us named grid=5,1,1 block=64,1,1
    """)
    rows = [(row["grid"], row["block"], row["label"]) for row in report(trace, "kernels")["kernels"]]
    assert rows == [([60, 34, 1], [8, 8, 1], "bloom"), ([5, 1, 1], [64, 1, 1], None), (None, None, None)]
    assert "60x34 8x8 bloom main#0123abcd" in text(trace) and "vkSetDebugUtilsObjectNameEXT" in text(trace)
    assert "vkSetDebugUtils" not in text(trace, "--kernel=named")


@pytest.mark.parametrize("format", [None, "gpuline", "chrome", "sqlite"])
@pytest.mark.parametrize(
    ("device", "mark"), [("timing=commands", "detail=1"), ("", "")], ids=["marked", "first release"]
)
def test_a_batch_is_not_added_to_its_label(make_trace, device, mark, format):
    batches = "".join(
        f"device_range q {at}ms 9ms draw {mark}\ndevice_range q {at + 1}ms 7ms draw\nkernel q {at + 1}ms 7ms k\n"
        for at in (10, 0, 20)
    )
    trace = make_trace(f"device 0 api=vulkan {device}\n{QUEUE}{batches}device_range q 0 29ms whole")
    if format:
        export(trace, format)
    rows = by_name(report("out" if format else trace, "device_ranges")["device_ranges"])
    assert {name: (row["role"], row["total_ns"]) for name, row in rows.items()} == {
        "draw": ("label", 21 * MS),
        "draw (batch)": ("batch", 27 * MS),
        "whole": ("label", 29 * MS),
    }


@pytest.mark.parametrize(
    ("cost", "rule", "cost_us"),
    [("timestamp_cost_ns=1000", "batch_gaps", 5900 - 40), ("timestamp_cost_ns=90000", "timestamp_overhead", 0)],
)
def test_a_gap_inside_a_batch_is_a_cause_of_its_own(make_trace, cost, rule, cost_us):
    trace = make_trace(VULKAN.format(cost) + BATCHES)
    assert causes(trace) == {"batch": (20 * 200 + 19 * 100) * US}
    assert [(item["rule"], item["cost_ns"]) for item in report(trace, "advice")["advice"]] == [(rule, cost_us * US)]
    assert ("--vulkan-timing batches" in text(trace)) == (rule == "timestamp_overhead")


def test_the_host_is_late_only_between_batches(make_trace):
    trace = make_trace(f"""{VULKAN.format("")}
        call         main 0     10us submit correlation=1 flags=launches repeat=2 every=10ms
        device_range q    15us  3ms  Submission correlation=1 detail=1 repeat=2 every=10ms
        kernel       q    1015us 1ms k correlation=1 repeat=2 every=10ms
    """)
    assert causes(trace) == {"batch": 2 * MS, "host": 6995 * US, "launch_latency": 5 * US}


@pytest.mark.parametrize("kind", ["render_pass", "kernel", "graph"])
def test_a_vulkan_program_is_not_told_to_use_a_graph(make_trace, kind):
    trace = make_trace(f"""device 0 api=vulkan timing=batches\n{QUEUE}
        call   main 0    10us submit correlation=1 flags=launches repeat=50 every=100us
        {kind} q    10us 10us work correlation=1 repeat=50 every=100us
    """)
    (item,) = report(trace, "advice")["advice"]
    assert item["rule"] == "host_bound" and "graph" not in item["message"] and "command buffer" in item["message"]
    assert ("--vulkan-timing commands" in text(trace)) == (kind != "kernel")


def test_a_wait_for_the_display_is_no_work_to_move(make_trace):
    trace = make_trace(f"""{VULKAN.format("")}
        call        main 0    10us submit correlation=1 flags=launches repeat=9 every=16ms
        render_pass q    10us 2ms  scene correlation=1 repeat=9 every=16ms
        call        main 20us 15ms vkAcquireNextImageKHR flags=waits repeat=9 every=16ms
    """)
    assert "The display sets the pace" in report(trace, "advice")["advice"][0]["message"]
