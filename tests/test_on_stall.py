"""record --on-stall, on a real OpenCL program that hangs when it is told to."""

import os
import re
import signal
import time
from pathlib import Path

import pytest

from cuda_fakes import fake_environment, needs_fakes
from harness import gpuline, problems, program, report
from live_jobs import JOB, job, line_of, settings
from recordings import SCENARIO, wait_for

ENDED = "The program is left running."


def reports_of(messages):
    return re.findall(rf"stall: no device work.*?{ENDED}", messages, re.DOTALL)


def set_running(running):
    """On a busy machine compiling is a stall too, so this waits until every stall in the trace has been said to end."""
    running.do("steps 3")
    running.send("run 1")
    wait_for(lambda: problems(report("t.gpuline", "health")).get("stall", 0) == running.messages.count("has ended"))


def hang(running, verb="hang"):
    """Gives the report."""
    set_running(running)
    before = len(running.messages)
    running.send(verb)
    running.answer()
    wait_for(lambda: reports_of(running.messages[before:]))
    return reports_of(running.messages[before:])[0]


@pytest.mark.no_tsan
def test_a_hang_is_reported_once_with_the_call_the_ranges_the_stack_and_the_work():
    with job("--on-stall", "2s") as running:
        text = hang(running)
        assert re.search(rf"blocked in clFinish for [\d.]+ s, at wait_for_gradients \({line_of('WAIT')}\)", text)
        assert "epoch > backward \\x1b[31m" in text
        assert "\x1b" not in running.messages
        assert re.search(r"wait_for_gradients \(job.c:\d+\)\n +obey \(job.c:\d+\)\n +main \(", text)
        (work,) = [line for line in text.splitlines() if "oldest unfinished work" in line]
        assert "stuck_gradients" in work
        assert line_of("STUCK") in work

        so_far = running.messages
        time.sleep(2.5)
        assert running.messages == so_far
        running.do("go")
        running.send("run")
        wait_for(lambda: running.messages != so_far)
        running.finish()
    ended = re.fullmatch(
        r"gpuline: the stall has ended after ([\d.]+) s: device work is finishing again.\n",
        running.messages[len(so_far) :],
    )
    assert float(ended[1]) >= 4.5
    result = report("t.gpuline", "kernels")
    assert result["health"]["complete"]
    assert problems(result)["stall"] == so_far.count("stall:")
    assert not list(Path().glob("t.*.gpuline"))


@pytest.mark.no_tsan
def test_a_thread_that_polls_does_not_hide_the_work_though_it_overwrites_the_ring():
    with job("--on-stall", "2s", "--ring", "256K") as running:
        text = hang(running, "poll")
        assert "stuck_gradients" in text
        assert line_of("STUCK") in text
        assert "wait_for_gradients (job.c:" in text.partition("oldest")[0]


@pytest.mark.no_tsan
def test_the_ring_is_saved_under_the_name_that_is_printed():
    with job("--on-stall", "2s", "--ring", "64M") as running:
        saved = re.search(r"The ring is saved as (t\.\d+\.gpuline)\.", hang(running))[1]
        wait_for(Path(saved).exists)
        result = report(saved, "kernels", "threads")
        assert [row["name"] for row in result["kernels"]] == ["forward"]
        assert "clFinish" in [row["call"] for row in result["threads"]]
        count, _ = running.do("go")
        running.finish()
    result = report("t.gpuline", "kernels")
    assert sum(row["calls"] for row in result["kernels"]) == count
    assert "nothing_slow" not in problems(result)
    Path("t.gpuline.log").unlink()
    folder = report(".", "kernels")
    assert folder["kernels"] == result["kernels"]
    assert problems(folder)["ignored_file"] == len(list(Path().glob("t.*.gpuline")))


@pytest.mark.no_tsan
def test_each_stall_is_reported_and_the_saves_are_bounded():
    with job("--on-stall", "300ms", "--ring", "1M", "--max-files", "2") as running:
        for _ in range(4):
            before = running.messages.count(ENDED)
            running.do("steps 1")
            wait_for(lambda before=before: running.messages.count(ENDED) > before)
        running.finish()
    assert "The ring is not saved, since --max-files allows 2 saves." in running.messages
    assert sorted(path.name for path in Path().glob("t.*.gpuline")) == ["t.1.gpuline", "t.2.gpuline"]
    assert running.messages.count("stall: no") == running.messages.count("the stall has ended")


@pytest.mark.no_tsan
def test_a_host_that_launches_nothing_is_named_with_its_line():
    with job("--on-stall", "2s") as running:
        text = hang(running, "steps 1 100000")
    assert f"load_batch ({line_of('LOAD')})" in text
    assert "oldest unfinished work" not in text


@pytest.mark.no_tsan
def test_with_no_stacks_the_call_and_the_work_are_still_named():
    with job("--on-stall", "2s", "--stacks", "off") as running:
        text = hang(running)
    assert "in clFinish for" in text
    assert "stuck_gradients" in text
    assert "job.c" not in text


@pytest.mark.no_tsan
def test_a_program_that_is_killed_in_a_stall_ends_it():
    with job("--on-stall", "2s") as running:
        hang(running)
        running.launcher.send_signal(signal.SIGTERM)
        assert running.launcher.wait() == 128 + signal.SIGTERM
    assert running.messages.endswith("the program has exited, and finished no more device work.\n")


@pytest.mark.no_tsan
def test_a_job_that_was_suspended_has_not_stalled():
    with job("--on-stall", "6s") as running:
        set_running(running)
        before = running.messages
        os.killpg(running.launcher.pid, signal.SIGSTOP)
        time.sleep(7)
        running.launcher.send_signal(signal.SIGCONT)
        gpuline("top", "--once", "t.gpuline")
        os.killpg(running.launcher.pid, signal.SIGCONT)
        running.finish()
    assert running.messages == before


@pytest.mark.no_tsan
def test_time_in_a_pause_is_no_stall():
    with job("--on-stall", "200ms", "--start-paused") as running:
        running.do("steps 3")
        time.sleep(2.5)
        assert "stall" not in running.messages
        gpuline("control", running.launcher.pid, "start")
        running.do("steps 1")
        running.wait_for_message(ENDED)


@needs_fakes
@pytest.mark.recorder
@pytest.mark.parametrize(
    ("case", "faults", "call"),
    [
        ("among_others", "", "cudaLaunchKernel"),
        ("in_a_graph", "", "cudaGraphLaunch"),
        ("first_launch", "launch_blocking", "cudaLaunchKernel"),
    ],
)
def test_on_cuda_the_kernel_is_named_among_others_in_a_graph_and_where_its_launch_blocks(case, faults, call):
    with job(
        "--on-stall", "2s", command=[program("cuda_hang_cases"), case, 5], env=settings(fake_environment(faults))
    ) as running:
        running.wait_for_message(ENDED)
        running.finish()
    assert re.search(rf"oldest unfinished work: spin_on_flag, launched [\d.]+ s ago by {call}", running.messages)


@pytest.mark.recorder
def test_start_up_may_take_ten_times_as_long_and_a_rank_says_which_it_is():
    with job("--on-stall", "200ms", command=[SCENARIO, "obedient", 0], env=["RANK=3"]) as running:
        assert running.order("work 5") == "done"
        running.wait_for_message(ENDED)
        running.finish()
    assert (
        float(re.match(r"gpuline: rank 3: stall: no device work has finished for ([\d.]+) s", running.messages)[1]) >= 2
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--on-stall", "soon"], "--on-stall"),
        (["--on-stall", "0s"], "at least 200ms"),
        (["--on-stall", "30s", "--trace", "nvtx"], "Add the program's GPU API"),
    ],
)
def test_a_watch_that_could_not_work_is_refused(options, message):
    assert message in gpuline("record", *options, "--", JOB, status=2).stderr
    assert not os.listdir()
