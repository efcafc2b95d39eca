"""The name of a Vulkan batch that hangs, and the results of those before it."""

import time

import pytest

from hangs import TRACE, hung, launch_of, matches_its_result, overdue, results
from harness import report
from vulkan_runs import CASES, lavapipe, layers, on_both_stacks  # noqa: F401

pytestmark = pytest.mark.no_tsan


@on_both_stacks
@pytest.mark.parametrize(
    ("case", "timing", "name", "call", "finished"),
    [
        ("hangs_on_semaphore", "commands", "gated", "vkQueueSubmit2", {"before": 3}),
        ("hangs_on_semaphore", "batches", "Submission", "vkQueueSubmit2", {"Submission": 1}),
        ("hangs_on_event", "commands", "two halves", "vkQueueSubmit", {"before": 3}),
        ("hangs_on_event", "batches", "two halves", "vkQueueSubmit", {"Submission": 1}),
    ],
)
def test_the_oldest_batch_is_named_while_the_program_waits(case, timing, name, call, finished):
    def is_named():
        return (call,) in (launch_of(name) or [])

    # The validation layer does not allow an event to be set after its submit.
    env = layers(validate=case == "hangs_on_semaphore")
    with hung(CASES, case, until=is_named, env=env, options=[f"--vulkan-timing={timing}"]):
        time.sleep(0.7)
        assert results() == finished
        assert launch_of(name).count((call,)) == 1 and "behind" not in overdue()
    assert name == "Submission" or matches_its_result(name)
    assert report(TRACE, "health")["health"]["complete"]
