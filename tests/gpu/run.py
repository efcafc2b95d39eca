"""Checks gpuline on this machine's GPU, and leaves everything in one archive. See docs/hardware.md.

A group is a file check_GROUP.py. Its `prepare(machine)` raises Skip if the group cannot run here. Each of its
`check_*(machine)` functions returns a line about what it saw, and reports faults through verdicts.py. An `ask_*`
function settles a question that has no right answer yet.

Exit status: 0 if checks ran and none failed, 1 if one failed or was not reached, and 77 if none could run.
"""

import argparse
import collections
import contextlib
import importlib
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import carry
import verdicts
import versions
from archive import Archive
from machine import BUILD, GPULINE, Machine
from verdicts import Hang, OutOfTime, Skip

# The most important first. A group that is not named here runs before the last, which takes the time that is left.
ORDER = [
    "cuda",
    "hip",
    "pytorch",
    "endings",
    "hangs",
    "overhead",
    "features",
    "telemetry",
    "counters",
    "profilers",
    "nccl",
    "python_cuda",
    "torch_compile",
    "vulkan",
    "migrations",
    "long_run",
]
GROUPS = sorted(
    (path.stem.removeprefix("check_") for path in Path(__file__).parent.glob("check_*.py")),
    key=lambda group: (ORDER.index(group) if group in ORDER else len(ORDER) - 1.5, group),
)
RUN_SECONDS = 540
# A check's own code gets this long beyond the end of the run.
GRACE_SECONDS = 20
HANGS_IN_A_ROW = 3
STOPPING_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
OUTCOMES = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped", "ANSWER": "answered", "UNRUN": "not reached"}


def say(text):
    """The run outlives its terminal."""
    with contextlib.suppress(OSError):
        print(text, flush=True)


def line_of(result):
    return f"{result['outcome']:6} {result['at_seconds']:3.0f} s  {result['title']}. {result['remark']}"


def figures_of(result):
    return f"{result['title']}: " + "; ".join(f"{name} {value:g}" for name, value in result["figures"].items())


def steps_of(module):
    for name, step in vars(module).items():
        kind, _, words = name.partition("_")
        if kind in ("check", "ask") and getattr(step, "__module__", None) == module.__name__:
            yield words.replace("_", " "), step, "PASS" if kind == "check" else "ANSWER"


def start_gpuline(machine):
    machine.run(GPULINE, "--version")


class Run:
    def __init__(self, arguments, folder):
        self.arguments, self.folder = arguments, folder
        self.began = time.monotonic()
        self.deadline = self.began + arguments.seconds
        self.archive = Archive(arguments.archive, folder)
        self.results, self.versions, self.shared, self.groups = [], {}, {}, []
        self.state, self.hangs = "finished", 0

    def machine_for(self, group):
        for earlier in [self.folder / group, *self.folder.glob(f"streams/{group}-*")]:
            shutil.rmtree(earlier, ignore_errors=True)
        (self.folder / group).mkdir()
        self.groups.append(group)
        return Machine(self.folder / group, self.arguments.fake, self.deadline, self.shared, self.arguments.patience)

    def add(self, machine, title, outcome, remark, figures=None):
        result = {"group": machine.folder.name, "title": title, "outcome": outcome, "remark": remark[:4000]}
        self.results.append({**result, "figures": figures or {}, "at_seconds": round(time.monotonic() - self.began, 1)})
        say(line_of(self.results[-1])[:600])

    def attempt(self, machine, title, step, success):
        """Returns the outcome, which is not listed if it is None."""
        verdicts.faults.clear()
        verdicts.figures.clear()
        self.save(f"cut off in '{title}'")
        machine.note(f"# {title}")
        outcome, remark, has_hung = success, "", False
        try:
            if machine.seconds_left() <= 0:
                raise OutOfTime("the time ran out")
            remark = step(machine) or ""
        except (Skip, OutOfTime) as reason:
            outcome, remark = "SKIP" if isinstance(reason, Skip) else "UNRUN", str(reason)
        except Exception as error:
            has_hung = isinstance(error, Hang)
            verdicts.faults.append(f"{type(error).__name__}: {error}".removeprefix("AssertionError: "))
            machine.note(traceback.format_exc())
        except KeyboardInterrupt:
            self.add(machine, title, "UNRUN", "; ".join([*verdicts.faults, "interrupted"]))
            raise
        if verdicts.faults:
            outcome, remark = "FAIL", "; ".join(dict.fromkeys(filter(None, [*verdicts.faults, remark])))
        self.hangs = self.hangs + 1 if has_hung else 0 if outcome == "PASS" else self.hangs
        if outcome:
            self.add(machine, title, outcome, remark, dict(verdicts.figures))
        while machine.unhealthy:
            name, said = machine.unhealthy.pop(0)
            self.add(machine, f"{machine.folder.name}: health of {name}.gpuline", "FAIL", said)
        return outcome

    def run_group(self, group):
        machine, steps = self.machine_for(group), []

        def prepare(machine):
            module = importlib.import_module(f"check_{group}")
            module.prepare(machine)
            steps.extend(steps_of(module))

        self.attempt(machine, group, prepare, None)
        gives_up = False
        for words, step, success in steps:
            if gives_up:
                self.add(machine, f"{group}: {words}", "UNRUN", "everything hangs, so the next group gets the time")
                continue
            hangs_before = self.hangs
            self.attempt(machine, f"{group}: {words}", step, success)
            gives_up = self.hangs > hangs_before and self.hangs >= HANGS_IN_A_ROW

    def run_all(self):
        self.save("cut off before the first check")
        machine = self.machine_for("versions")
        self.versions = self.shared["versions"] = versions.collect(machine)
        if self.attempt(machine, "gpuline starts", start_gpuline, None):
            return
        for group in GROUPS:
            if group in (self.arguments.groups or GROUPS):
                self.run_group(group)

    def counts(self):
        return collections.Counter(result["outcome"] for result in self.results)

    def summary(self, state):
        counts = self.counts()
        lines = [figures_of(result) for result in self.results if result["figures"]]
        lines += [f"Failed: {row['title']}" for row in self.results if row["outcome"] == "FAIL"]
        lines.append(", ".join(f"{counts[outcome]} {word}" for outcome, word in OUTCOMES.items()) + ".")
        again = [row["group"] for row in self.results if row["outcome"] == "UNRUN"]
        again += [group for group in GROUPS if group in (self.arguments.groups or GROUPS) and group not in self.groups]
        if state != "finished":
            lines.append(f"The run was {state}.")
        if again:
            lines.append(f"For what was not reached: ./dev gpu-test {' '.join(dict.fromkeys(again))}")
        if self.arguments.fake:
            lines.append("These ran on fake drivers, and say nothing about hardware.")
        if not counts["PASS"] and not counts["FAIL"]:
            lines.append("Nothing was checked.")
        return "\n".join(lines)

    def save(self, state):
        """`state` is how the run will have ended if this is the last time."""
        results = {"state": state, "fake": self.arguments.fake, "versions": self.versions, "checks": self.results}
        text = "\n".join([*map(line_of, self.results), "", self.summary(state), ""])
        failed = {result["group"] for result in self.results if result["outcome"] == "FAIL"}
        try:
            self.archive.write(results, text, self.groups, failed)
        except OSError as error:
            say(f"Could not write {self.archive.path}: {error.strerror}")
            return False
        return True

    def finish(self):
        is_saved = self.save(self.state)
        say(f"\n{self.summary(self.state)}")
        for line in self.archive.left_out[:10]:
            say(f"Left out of the archive: {line}")
        if is_saved:
            say(f"The archive is {self.archive.path} ({self.archive.path.stat().st_size / 1e6:.1f} MB).")
        counts = self.counts()
        if counts["FAIL"] or counts["UNRUN"] or self.state != "finished" or not is_saved:
            return 1
        return 0 if counts["PASS"] else 77


def set_handlers(handler):
    for number in [*STOPPING_SIGNALS, signal.SIGALRM]:
        # Under nohup, a hang-up stays ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


def interrupt(number, _frame):
    set_handlers(signal.SIG_IGN)
    raise KeyboardInterrupt("its time limit" if number == signal.SIGALRM else signal.Signals(number).name)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="./dev gpu-test", description="Checks gpuline on this machine's GPU.")
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)}; all by default")
    parser.add_argument("--archive", type=Path, metavar="FILE", help="by default gpu-test.tar.gz in the build folder")
    parser.add_argument("--seconds", type=float, default=RUN_SECONDS, help="the time for all checks (%(default)s)")
    parser.add_argument("--patience", type=float, default=1, metavar="FACTOR", help="scales each command's time limit")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="also leave everything here, unpacked")
    parser.add_argument("--fake", action="store_true", help="run what can run on the tests' fake drivers")
    parser.add_argument("--pack", type=Path, metavar="FOLDER", help="only copy there what a GPU machine needs")
    arguments = parser.parse_intermixed_args()
    if set(arguments.groups) - set(GROUPS):
        parser.error(f"the groups are {', '.join(GROUPS)}")
    if not (0 < arguments.seconds < 1e6 and arguments.patience > 0):
        parser.error("--seconds and --patience take a positive number")
    if not GPULINE.exists():
        parser.error(f"{GPULINE} is missing. Build first, and carry the build as docs/hardware.md says.")
    if arguments.pack and arguments.pack.resolve() == BUILD.resolve():
        parser.error("--pack takes a folder other than the build's")
    arguments.archive = (arguments.archive or (arguments.keep or BUILD) / "gpu-test.tar.gz").resolve()
    if arguments.archive.is_dir():
        arguments.archive /= "gpu-test.tar.gz"
    try:
        for folder in filter(None, [arguments.keep, arguments.pack or arguments.archive.parent]):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        parser.error(f"cannot write in {folder}: {error.strerror}. Name another place.")
    return arguments


def pack(target):
    size, absent = carry.pack(target)
    for part in absent:
        say(f"{part} was not built, so its checks will skip or need a compiler. ./dev test builds it.")
    say(f"Packed {size / 1e6:.0f} MB. Carry it with the tree, and run: GPULINE_BUILD={target} ./dev gpu-test")
    return 0


def main():
    arguments = parse_arguments()
    if arguments.pack:
        return pack(arguments.pack)
    # A core of a CUDA process is huge, and holds the environment.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.stdout.reconfigure(errors="replace")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        # A folder of our own inside --keep, since each run empties its groups' folders.
        folder = arguments.keep.resolve() / "gpu-test" if arguments.keep else Path(scratch)
        folder.mkdir(exist_ok=True)
        carry.supply_libraries(Path(scratch) / "libraries")
        run = Run(arguments, folder)
        try:
            set_handlers(interrupt)
            signal.alarm(int(arguments.seconds) + GRACE_SECONDS)
            run.run_all()
            set_handlers(signal.SIG_IGN)
        except KeyboardInterrupt as cause:
            run.state = f"interrupted by {cause}"
        return run.finish()


if __name__ == "__main__":
    sys.exit(main())
