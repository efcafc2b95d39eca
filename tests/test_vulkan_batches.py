"""--vulkan-timing batches: from the host on lavapipe, and with timestamps where the fake layer makes it a GPU."""

import signal

import pytest

from harness import calls, problems
from opencl_events import end, events
from vulkan_runs import TRACE, device_properties, inside, lavapipe, on_both_stacks, recorded  # noqa: F401

BATCHES = ["--vulkan-timing=batches"]


def batches(*names):
    return events(TRACE, "Submission", *names)


def slack():
    return device_properties().get("clock_error_ns") or 0


@on_both_stacks
@pytest.mark.parametrize(("fake", "timer"), [(None, "host"), ("discrete", "device")])
def test_each_batch_is_one_piece_of_work(fake, timer):
    result = recorded("batches", "kernels", "breakdown", "api", fake=fake, options=BATCHES)
    assert result["kernels"] == [] and calls(result["api"])["vkCmdDispatch"] == 2
    submits = events(TRACE, "vkQueueSubmit", "vkQueueSubmit2")
    rows = batches()
    assert sorted(row["correlation"] for row in rows) == [submits[index]["correlation"] for index in (0, 0, 2)]
    assert (
        max(row["duration"] for row in rows)
        <= result["breakdown"][0]["busy_ns"]
        <= sum(row["duration"] for row in rows)
    )
    assert (device_properties()["timing"], device_properties()["batch_timer"]) == ("batches", timer)


@on_both_stacks
def test_a_batch_lies_between_its_submit_and_the_end_of_its_wait():
    recorded("resets", options=BATCHES)
    rows = list(zip(events(TRACE, "vkQueueSubmit"), batches(), events(TRACE, "vkWaitForFences"), strict=True))
    assert len(rows) == 150
    assert all(call["start"] <= batch["start"] and end(batch) <= end(wait) for call, batch, wait in rows)


def test_a_batch_lasts_until_its_work_is_done():
    recorded("held_up", validate=False, options=BATCHES)
    assert inside({**events(TRACE, "vkSetEvent")[0], "duration": 0}, *batches())


@on_both_stacks
@pytest.mark.parametrize(("case", "count"), [("pending", 100), ("behind_a_wait", 2)])
def test_waiting_for_a_semaphore_is_not_work(case, count):
    recorded(case, options=BATCHES)
    rows, (signal_call,) = batches(), events(TRACE, "vkSignalSemaphore")
    assert len(rows) == count and rows[0]["start"] >= signal_call["start"] - slack()


def test_a_queues_labels_remain():
    recorded("labels", options=BATCHES)
    (label,) = events(TRACE, "on the queue", "inner", "across")
    assert [inside(row, label) for row in batches("first batch")] == [True, True]


def test_threads_on_two_queues():
    recorded("queues", fake="two_queues", validate=False, options=BATCHES)
    assert len(events(TRACE, "Submission")) == 160


def test_awaited_batches_survive_a_kill():
    recorded("killed", validate=False, complete=False, status=128 + signal.SIGKILL, options=BATCHES)
    assert len(batches()) == 1


def test_a_refused_submit_leaves_no_batch():
    assert not problems(recorded("results", fake="refuses", options=BATCHES))
    assert len(batches()) == 2
