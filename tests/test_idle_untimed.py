"""Idle time in which the device may have been busy: inside a batch, or with work that has no times."""

import random

import pytest

from harness import gpuline, report
from test_idle import FIRST, MS, US, causes, second

ONE_STREAM = "thread main 1\nthread other 2\nstream gpu 7\n"
TWO_STREAMS = ONE_STREAM + "stream side 8\n"
LAUNCH = "call main 2ms 5us launch correlation=2 flags=launches\n"
# The first kernel ends at 1 ms, and the last is launched at 9 ms.
AROUND = FIRST + second(9000, 9005) + "range main 2100us 6ms load\n"


def untimed(stream="gpu", flags="bad_time,untimed"):
    return LAUNCH + f"kernel {stream} 2ms 0 hidden correlation=2 flags={flags}\n"


def rules(trace):
    return [item["rule"] for item in report(trace, "advice")["advice"]]


@pytest.mark.parametrize(
    "hidden", [untimed(), untimed(flags="bad_time"), LAUNCH, "loss main 2ms 1ms no_space\nproblem full lost 1 Full.\n"]
)
def test_the_host_is_not_blamed_while_hidden_work_may_run(make_trace, hidden):
    trace = make_trace(ONE_STREAM + AROUND + hidden)
    assert causes(trace) == {"host": MS, "untimed": 7005 * US}
    result = report(trace, "gaps", "markers", "advice")
    assert [(gap["cause"], gap["duration_ns"], gap["untimed_ns"]) for gap in result["gaps"]] == [
        ("untimed", 8005 * US, 7005 * US)
    ]
    assert result["markers"][0]["idle_ns"] == 0
    assert [(item["rule"], item["cost_ns"]) for item in result["advice"]] == [
        ("host_stall", MS),
        ("incomplete_trace", 0),
    ]


@pytest.mark.parametrize(
    ("streams", "wait", "untimed_us"),
    [
        (ONE_STREAM, "call main 2010us 990us clFinish", 1000),
        (ONE_STREAM, "call other 1ms 2ms clFinish", 7005),
        (ONE_STREAM, "call main 2010us 990us clWaitForEvents flags=waits", 7005),
        (ONE_STREAM, "call main 2010us 990us clFinish flags=failed", 7005),
        (TWO_STREAMS, "call main 2010us 990us clFinish", 7005),
        (TWO_STREAMS, "call main 2010us 990us cudaDeviceSynchronize", 1000),
        (TWO_STREAMS, "device_range gpu 2100us 900us batch correlation=2 detail=1", 1000),
    ],
)
def test_only_proof_that_it_has_ended_gives_the_time_back_to_the_host(make_trace, streams, wait, untimed_us):
    trace = make_trace(streams + AROUND + untimed() + wait)
    assert causes(trace) == {"untimed": untimed_us * US, "host": (8005 - untimed_us) * US}


def test_later_work_ends_the_doubt_only_on_its_own_stream(make_trace):
    later = "call main 20ms 5us launch correlation=4 flags=launches\nkernel gpu 20005us 1ms third correlation=4\n"
    assert causes(make_trace(TWO_STREAMS + AROUND + untimed() + later))["host"] == 11 * MS
    assert causes(make_trace(TWO_STREAMS + AROUND + untimed("side") + later))["host"] == MS


def test_work_that_failed_hides_nothing(make_trace):
    assert causes(make_trace(ONE_STREAM + AROUND + untimed(flags="bad_time,failed"))) == {"host": 8005 * US}


def test_a_wait_for_hidden_work_is_no_start_up(make_trace):
    assert rules(make_trace(ONE_STREAM + untimed() + "call main 2010us 6ms wait\n" + second(9000, 9005))) == [
        "incomplete_trace"
    ]


def test_with_a_process_missing_nothing_is_said_to_be_known(make_trace):
    problem = "problem process_not_recorded incomplete 1 Missing.\n"
    text = gpuline("report", make_trace(ONE_STREAM + FIRST + problem), env={"COLUMNS": 200}).stdout
    assert "counts only the work that was recorded" in text and "may have been busier" in text
    assert "Nothing is worth fixing" not in text
    assert "what the program did is missing" in gpuline("report", make_trace("process 1\n" + problem)).stdout
    assert "No process used a GPU API." in gpuline("report", make_trace("process 1"), env={"COLUMNS": 200}).stdout


@pytest.mark.parametrize("seed", range(5))
def test_random_traces_agree_with_a_count_of_each_microsecond(make_trace, seed):
    """One in-order stream, whose submits are batches, single kernels, or kernels with no times."""
    rng = random.Random(seed)
    lines, states, host, free, doubted_since = [ONE_STREAM], {}, 0, 0, None
    for correlation in range(1, 60):
        host += rng.randrange(1, 40)
        lines.append(f"call main {host}us 1us submit correlation={correlation} flags=launches")
        form = rng.choice(["batch", "kernel", "hidden"]) if 1 < correlation < 59 else "kernel"
        if form == "hidden":
            lines.append(f"kernel gpu {host}us 0 k correlation={correlation} flags=bad_time,untimed")
            doubted_since = doubted_since or host
            continue
        # Nothing is queued behind, so each launch's work has ended before the next launch.
        start, margin = host + 1, rng.randrange(1, 5) * (form == "batch")
        free = host = start + 2 * margin + 7
        states |= dict.fromkeys(range(doubted_since or start, start), "untimed")
        states |= dict.fromkeys(range(start, free), "batch") | dict.fromkeys(range(start + margin, free - margin), "")
        doubted_since = None
        lines.append(f"kernel gpu {start + margin}us 7us k correlation={correlation}")
        if margin:
            lines.append(f"device_range gpu {start}us {free - start}us b correlation={correlation} detail=1")
    found = [states.get(us, "host") for us in range(min(states), free)]
    assert causes(make_trace("\n".join(lines))) == {c: found.count(c) * US for c in ("host", "batch", "untimed")}
