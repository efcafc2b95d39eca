"""What the trace knows while a kernel hangs. NVIDIA does not promise what this rests on: see src/inject/cuda/held.h."""

from machine import expect_equal, problems
from nvidia_gpu import expect_tags, need_gpu, program, record_case, tags

WATCH = ["--on-stall", "1s"]
OVERDUE = "SELECT name FROM events WHERE kind = 'overdue'"


def prepare(machine):
    need_gpu(machine)
    program(machine)


def check_a_hung_kernel_is_named_and_the_work_around_it_is_kept(machine):
    machine.record_and_kill("hung", program(machine), "long_kernel", after=1, options=WATCH)
    expect_equal("overdue work", [row["name"] for row in machine.query("hung", OVERDUE)], ["spin"])
    expect_equal("kernels that had ended", tags(machine, "hung"), {1: 20, 4: 10})


def check_nothing_is_lost_or_repeated_when_it_ends(machine):
    record_case(machine, "long_kernel", options=WATCH)
    expect_tags(machine, "long_kernel", [(1, 20), (2, 1), (3, 5), (4, 10)])
    doubts = {"cuda_early_times_changed", "cuda_overdue_unsure", "cuda_duplicates"}
    expect_equal("problems", doubts & set(problems(machine.report("long_kernel"))), set())
    owners = "SELECT k.grid_x FROM events o JOIN kernel_events k USING (correlation, track) WHERE o.kind = 'overdue'"
    expect_equal("tags of the overdue kernels", [row["grid_x"] for row in machine.query("long_kernel", owners)], [2])
