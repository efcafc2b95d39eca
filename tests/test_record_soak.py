"""Mixes the recorder's hardships at random. Kept plus lost equals issued, or the trace says why it cannot know.

GPULINE_SOAK_SEEDS=500 runs more seeds.
"""

import os
import random
import shlex
from pathlib import Path

import pytest

from harness import problems, report, run
from recordings import AS_NOBODY, SCENARIO, recording, wait_for

pytestmark = pytest.mark.system_program
SEEDS = int(os.environ.get("GPULINE_SOAK_SEEDS", "24"))
SPOOL_IS_GONE = {"spool_removed", "spool_unread", "damaged_spool", "process_not_recorded"}


class Run:
    """A shell script, what it issues, and the problems that may stand in for a count."""

    def __init__(self, chance):
        self.chance = chance
        self.lines = []
        self.issued = 0
        self.excuses = set()
        self.folder = "d0"

    def scenario(self, name, number, issued, prefix="", suffix=""):
        self.lines.append(f"{prefix} {SCENARIO} {name} {number} < /dev/null > /dev/null {suffix}")
        self.issued += issued

    def size(self):
        return self.chance.choice([1, 100, 3000, 100_000, 600_000])

    def work(self, prefix="", suffix=""):
        count = self.size()
        self.scenario("work", count, count, prefix, suffix)

    def in_the_background(self):
        self.work(suffix="&")

    def orphan(self):
        self.work(f"(sleep {self.chance.choice([0, 0.1, 0.5])};", "&) > /dev/null 2>&1 < /dev/null &")

    def threads(self):
        count = self.size() // 16
        self.scenario("threads", count, 16 * count + 16)

    def crowd(self):
        children = self.chance.randint(1, 150)
        self.scenario("crowd", children, 20 * children)

    def pid_namespace(self):
        children = self.chance.randint(1, 50)
        if not run("unshare", "--pid", "--fork", "true", status=None).returncode:
            self.scenario("procession", children, 10 * children, "unshare --pid --fork")

    def deep(self):
        self.scenario("deep", 40_000, 40_000)

    def crash(self):
        count = self.size()
        # Its one open range counts as lost if the process was dropping records, and else as unfinished.
        self.scenario(self.chance.choice(["abort", "kill"]), count, count + 1, "(ulimit -c 0;", ") 2> /dev/null")

    def limited(self):
        self.work(f"prlimit {self.chance.choice(['--fsize=100000', '--nofile=8', '--as=60000000'])}")

    def forked_as_nobody(self):
        if os.geteuid() == 0:
            count = self.size()
            self.scenario("worker-as-nobody", count, 2 * count)

    def started_as_nobody(self):
        if os.geteuid() == 0 and not run(*AS_NOBODY, SCENARIO, "work", status=None).returncode:
            self.work(shlex.join(AS_NOBODY))
            self.excuses.add("process_not_recorded")

    def stall(self):
        self.lines.append("kill -STOP $PPID")
        self.work()
        self.lines.append("kill -CONT $PPID")

    def move(self):
        moved = f"d{len(self.lines) + 1}"
        self.lines.append(f"mv {self.folder} {moved}")
        self.folder = moved
        # Once the launcher that they were told of has gone, processes cannot follow the folder.
        self.excuses.add("process_not_recorded")

    def remove_spool(self):
        self.lines.append(f"rm -rf {self.folder}/*.spool")
        self.excuses |= SPOOL_IS_GONE

    def delete_trace(self):
        self.lines.append(f"rm -f {self.folder}/t.gpuline")


STEPS = [Run.work, Run.in_the_background, Run.orphan, Run.threads, Run.crowd, Run.pid_namespace, Run.deep, Run.crash]
STEPS += [Run.limited, Run.forked_as_nobody, Run.stall, Run.stall]
MISHAPS = [Run.started_as_nobody, Run.move, Run.remove_spool, Run.delete_trace]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_kept_plus_lost_equals_issued(seed):
    chance = random.Random(seed)
    job = Run(chance)
    steps = chance.choices(STEPS, k=chance.randint(2, 6)) + chance.choices(MISHAPS, k=chance.choice([0, 0, 1, 2]))
    chance.shuffle(steps)
    for step in steps:
        step(job)
    limit = chance.choice([[], [], ["prlimit", "--nofile=40"], ["prlimit", "--as=150000000", "--stack=1000000"]])
    options = chance.choice([[], [], ["--spool-limit=512K"], ["--spool-dir=."]])
    Path("d0").mkdir()
    script = "\n".join([*job.lines, "wait"])
    with recording("sh", "-c", script, trace="d0/t.gpuline", prefix=limit, options=options) as launcher:
        launcher.communicate()
        assert launcher.returncode == 0
        (trace,) = Path().glob("**/*.gpuline")
        wait_for(lambda: not {"still_recording", "child_still_running", "cut_short"} & set(problems(report(trace))))

    result = report(trace, "markers")
    found = problems(result)
    kept = sum(row["calls"] for row in result["markers"])
    lost = result["health"]["lost_records"]
    # A range that was nested too deep is both lost and unfinished.
    unfinished = found.get("unfinished_range", 0) - found.get("nested_too_deep", 0)
    accounted = kept + lost + unfinished
    assert accounted == job.issued or (accounted < job.issued and job.excuses & set(found)), (script, found)
    assert not result["health"]["complete"] or (accounted == job.issued and not lost)
