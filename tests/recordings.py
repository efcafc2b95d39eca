"""Runs `gpuline record` in the background, for tests that do things to it meanwhile."""

import contextlib
import os
import signal
import subprocess
import time

import pytest

from harness import GPULINE, calls, problems, program, report, run

SCENARIO = program("scenario")
PRIVATE_MOUNTS = ["unshare", "--mount", "--map-root-user"]
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change user")


@contextlib.contextmanager
def started(*command):
    words = [str(word) for word in command]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(words, text=True, start_new_session=True, **pipes) as launcher:
        try:
            yield launcher
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(launcher.pid, signal.SIGKILL)


def recording(*command, options=(), trace="t.gpuline", prefix=(), gpuline=GPULINE):
    return started(*prefix, gpuline, "record", "-q", "-o", trace, *options, "--", *command)


def order(launcher, line):
    """Has the scenario "obedient" do something, and gives its answer."""
    print(line, file=launcher.stdin, flush=True)
    return launcher.stdout.readline().strip()


@contextlib.contextmanager
def stopped(launcher):
    launcher.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        launcher.send_signal(signal.SIGCONT)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def marker_report(trace="t.gpuline"):
    result = report(trace, "markers")
    return calls(result["markers"]), problems(result), result["health"]["complete"]


def messages(kind, trace="t.gpuline"):
    return [row["message"] for row in report(trace, "health")["health"]["problems"] if row["kind"] == kind]


def after_mounting(mount):
    """The words that run a command once `mount` has run, where only that command sees it."""
    if run(*PRIVATE_MOUNTS, "sh", "-c", mount, status=None).returncode:
        pytest.skip(f"this machine does not allow: {mount}")
    return [*PRIVATE_MOUNTS, "sh", "-c", f'{mount} && exec "$@"', "sh"]


def on_overlay(folder):
    """The same, for making `folder` an overlay file system, as a container's root is."""
    for name in [folder, "lower", "layers"]:
        os.makedirs(name, exist_ok=True)
    return after_mounting(
        "mount -t tmpfs none layers && mkdir layers/upper layers/work && "
        f"mount -t overlay none -o lowerdir=lower,upperdir=layers/upper,workdir=layers/work {folder}"
    )


def seen_by(launcher, path):
    """A path as the launcher sees it, with its own mounts."""
    return f"/proc/{launcher.pid}/cwd/{path}"
