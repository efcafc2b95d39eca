"""Drives tests/live/job.c under `gpuline record`, and reads what is said about it meanwhile."""

import contextlib
import re
from pathlib import Path

import stacks
from harness import GPULINE, ROOT, program, run
from recordings import order, started, wait_for

JOB = program("live_job")
SAMPLE = re.compile(r"(\w+)\{(.*)\} (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def line_of(mark):
    """The line of job.c that has this comment."""
    lines = (ROOT / "tests/live/job.c").read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if line.endswith(f"// {mark}")]
    return f"job.c:{number}"


def settings(changes):
    """As job() takes them."""
    unset = [f"--unset={name}" for name, value in changes.items() if value is None]
    return [*unset, *(f"{name}={value}" for name, value in changes.items() if value is not None)]


class Job:
    def __init__(self, launcher, trace):
        self.launcher = launcher
        self.trace = trace

    def send(self, line):
        print(line, file=self.launcher.stdin, flush=True)

    def answer(self):
        """The program's own count of its kernels, and their time by the driver."""
        count, ns = map(int, self.launcher.stdout.readline().split())
        return count, ns

    def do(self, line):
        self.send(line)
        return self.answer()

    def order(self, line):
        return order(self.launcher, line)

    @property
    def messages(self):
        return Path(f"{self.trace}.log").read_text()

    def wait_for_message(self, text):
        wait_for(lambda: text in self.messages)

    def finish(self):
        self.launcher.stdin.close()
        assert self.launcher.wait() == 0


@contextlib.contextmanager
def job(*options, trace="t.gpuline", command=(JOB,), env=()):
    Path(f"{trace}.log").touch()
    logged = ["sh", "-c", f'exec "$@" 2>{trace}.log', "sh", "env", *env]
    with started(*logged, GPULINE, "record", "-q", "-o", trace, *options, "--", *command) as launcher:
        yield Job(launcher, trace)


def prometheus_tool(name):
    path = stacks.DOWNLOADS / "prometheus" / name
    return path if path.exists() else stacks.absent(f"{name} is not there; `./dev test` fetches it on Debian")


def check_with_promtool(text):
    result = run(prometheus_tool("promtool"), "check", "metrics", input=text)
    assert result.stdout + result.stderr == ""


class Metrics:
    """Prometheus text."""

    def __init__(self, text):
        self.samples = []
        for line in text.split("\n"):
            if found := SAMPLE.fullmatch(line):
                labels = {key: unescape(value) for key, value in LABEL.findall(found[2])}
                self.samples.append((found[1].removeprefix("gpuline_"), labels, float(found[3])))

    def all(self, name, by):
        return {labels[by]: value for own, labels, value in self.samples if own == name}

    def values(self, name, **wanted):
        return [value for own, labels, value in self.samples if own == name and wanted.items() <= labels.items()]

    def one(self, name, **wanted):
        """None where there is no such sample."""
        (value,) = self.values(name, **wanted) or [None]
        return value

    def ns(self, name, **wanted):
        return sum(round(value * 1e9) for value in self.values(name, **wanted))


def unescape(text):
    return re.sub(r"\\(.)", lambda found: "\n" if found[1] == "n" else found[1], text)


def metrics_in(path="m.prom"):
    return Metrics(Path(path).read_text())
