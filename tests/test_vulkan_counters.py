"""Pipeline statistics on lavapipe, and VK_KHR_performance_query on tests/vulkan/fake_performance.c."""

import pytest

from harness import gpuline, problems, report, strict_json
from vulkan_runs import CASES, EXAMPLE, TRACE, lavapipe, layers, on_both_stacks, record_valid, recorded  # noqa: F401

INVOCATIONS = "compute_shader_invocations"
GROUPS, DRAWS, QUARTERS, OWED = "Groups_launched", "Draws_all_kinds", "Quarter_groups", "Groups_owed"


def values(counter):
    return [row["value"] for row in report(TRACE, "counters")["counters"] if row["counter"] == counter]


def counters(verb, *options, fake="performance", **run_options):
    result = gpuline("counters", verb, "--format=json", *options, env=layers(fake, validate=False), **run_options)
    return strict_json(result.stdout) if result.returncode == 0 else result.stderr


def with_performance(case, *options, fake="performance"):
    return recorded(case, fake=fake, validate=False, complete=False, options=options)


@on_both_stacks
def test_each_dispatch_has_its_invocations():
    recorded("kernels", options=["--counters", f"{INVOCATIONS},vertex_shader_invocations"])
    groups_and_widths = [(5, 32), (24, 32), (2, 32), (1, 8), (1, 8), (1, 4), (1, 4), (1, 16)]
    assert values(INVOCATIONS) == [groups * width * 2 for groups, width in groups_and_widths]
    assert values("vertex_shader_invocations") == [0] * 8


@on_both_stacks
def test_each_pass_has_its_vertices_and_fragments():
    recorded("draws", options=["--counters=graphics"])
    draws, heights = [1, 3, 1, 1, 1, 0, 3, 2, 2], [64, 64, 64, 32, 64, 64, 64, 64, 64]
    assert values("input_assembly_vertices") == [3 * count for count in draws]
    assert values("input_assembly_primitives") == draws
    # Debian's lavapipe also counts the helper invocations along the diagonal of a clipped triangle.
    pixels = [64 * count * height for count, height in zip(draws, heights, strict=True)]
    assert values("fragment_shader_invocations") == pytest.approx(pixels, rel=0.13)


@pytest.mark.parametrize(("case", "runs"), [("pending", 100), ("batches", 5)])
def test_a_buffer_that_runs_again_while_pending_has_statistics_for_each_run(case, runs):
    recorded(case, options=["--counters", INVOCATIONS])
    assert values(INVOCATIONS) == [16] * runs


def test_kernels_are_chosen_by_name_and_number():
    options = ["--counters", INVOCATIONS, "--counter-kernel=incr*", "--launch-skip=1", "--launch-count=3"]
    record_valid(EXAMPLE, options=options)
    rows = [(row["dispatch"], row["kernel"], row["value"]) for row in report(TRACE, "counters")["counters"]]
    assert rows == [(number, "increment", 4096 * 64) for number in (3, 5, 6)]


def test_a_set_needs_no_device():
    record_valid(EXAMPLE, options=["--counters=compute"])
    assert values(INVOCATIONS) == [4096 * 64] * 60


@on_both_stacks
def test_the_programs_own_query_comes_first():
    result = recorded("own_statistics", options=["--counters=input_assembly_vertices"], complete=False)
    assert values("input_assembly_vertices") == [None, 3]
    assert problems(result) == {"counters_skipped": 1} and "its own" in str(result["health"])


def test_what_cannot_be_measured_is_null_and_reported():
    result = recorded("secondaries", options=["--counters", INVOCATIONS], complete=False)
    assert sorted(values(INVOCATIONS), key=str) == [16] * 6 + [None] * 320
    assert problems(result) == {"counters_skipped": 320} and not result["health"]["complete"]


def test_counters_need_each_command():
    options = ["--counters", INVOCATIONS, "--vulkan-timing=batches"]
    assert "Leave out one" in gpuline("record", *options, "--", CASES, "kernels", status=1).stderr


def test_the_list_has_statistics_with_no_driver_and_the_drivers_counters_with_one(monkeypatch):
    names = [row["name"] for row in counters("list", "--device=vulkan")["counters"]]
    assert names[10:] == [INVOCATIONS, GROUPS, DRAWS, QUARTERS, OWED, "Whole_buffer"]
    assert "no Vulkan device 7" in counters("list", "--device=vulkan:7", status=1)
    monkeypatch.setenv("VK_ICD_FILENAMES", "absent.json")
    assert [row["name"] for row in counters("list", "--device=vulkan")["counters"]] == names[:11]


def test_the_planner_fills_the_passes_that_the_driver_allows():
    chosen = ["--device=vulkan:0", "--counters", f"{GROUPS},{DRAWS},{INVOCATIONS},{QUARTERS},{OWED},Whole_buffer"]
    plan = counters("plan", *chosen)
    assert plan["plan"] == [[GROUPS, INVOCATIONS, QUARTERS], [DRAWS], [OWED]] and plan["passes"] == 3
    assert counters("plan", *chosen, "--max-passes=1")["left_out"] == [DRAWS, OWED]
    assert "cannot collect" in counters("plan", "--counters=Whole_buffer", status=1)


@on_both_stacks
def test_performance_counters_of_several_passes():
    chosen = ["--counters", f"{GROUPS},{QUARTERS},{OWED},{INVOCATIONS}", "--launch-count=1"]
    refusal = gpuline("record", *chosen, "--", CASES, env=layers("performance", False), status=1).stderr
    assert "2 passes" in refusal and "--replay application" in refusal
    result = with_performance("kernels", *chosen, "--replay=application")
    assert [values(name) for name in (GROUPS, QUARTERS, OWED, INVOCATIONS)] == [[5], [1.25], [-5], [5 * 64]]
    assert result["health"]["complete"] and set(problems(result)) == {"counters_serialised"}


def test_performance_counters_cover_whole_simple_passes():
    result = with_performance("draws", "--counters", DRAWS)
    assert values(DRAWS) == [1, 3, 1, 1, 1, 0, 3, None, None] and problems(result)["counters_skipped"] == 2


def test_performance_counters_that_a_later_run_replaced_are_null():
    assert problems(with_performance("pending", "--counters", GROUPS))["counters_skipped"] == 99
    assert values(GROUPS) == [None] * 99 + [1]


def test_a_refused_profiling_lock_leaves_the_timeline():
    result = with_performance("kernels", "--counters", GROUPS, fake="performance busy")
    assert problems(result)["counters_refused"] == 1 and values(GROUPS) == [None] * 8
    assert len(report(TRACE, "launches")["launches"]) == 8
