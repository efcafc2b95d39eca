"""gpuline top, on real recordings, and in a real terminal."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import GPULINE, calls, gpuline, report, run
from live_jobs import job, line_of
from recordings import SCENARIO, stopped, wait_for

pytestmark = pytest.mark.no_tsan
UNITS = {"ns": 1e-6, "µs": 1e-3, "ms": 1, "s": 1e3}


def once(*operands):
    return gpuline("top", "--once", *(operands or ["t.gpuline"])).stdout


def screen_with(text, *operands):
    screens = []
    wait_for(lambda: screens.append(once(*operands)) or text in screens[-1])
    return screens[-1]


def ms_after(words, screen):
    number, unit = re.search(rf"{words} ([\d.]+) (\w+)", screen).groups()
    return float(number) * UNITS[unit]


def test_a_screen_has_the_step_the_device_the_kernels_and_the_lines():
    with job() as running:
        running.do("steps 1")
        running.send("run 40")
        screen_with("figures of the last 4.")
        screen = screen_with(f"load_batch ({line_of('LOAD')})")
        running.finish()
    assert "\x1b" not in screen
    assert re.match(r"t.gpuline  live_job \(pid \d+\)  running, at ", screen)
    assert ms_after("step time", screen) >= 40
    assert int(re.search(r"busy (\d+)% of", screen)[1]) < 50
    assert re.search(r"idle [\d.]+ s: host code", screen)
    assert re.search(r"100.0 .* forward\n", screen)
    assert f"compute ({line_of('LAUNCH')})" in screen
    assert "No device work" not in screen


def test_figures_are_of_the_last_seconds_alone():
    with job() as running:
        running.do("kernels 2")
        running.send("run 10")
        wait_for(lambda: "k1" not in (screen := once()) and "forward" in screen)


def test_with_many_calls_for_each_launch_the_figures_are_shorter_and_idle_time_keeps_its_cause():
    with job() as running:
        running.do("steps 1")
        running.send("chatty 20000")
        screen_with(" forward\n")
        wait_for(lambda: float(re.search(r"running, at ([\d.]+) s|$", once())[1] or 0) > 4)
        wait_for(lambda: re.search(r"% of [\d.]+ ms .*: (host code|launch latency)", once()))


def test_a_frameworks_steps_have_the_reports_step_time():
    with job() as running:
        running.do("steps 0")
        running.do("marked 30 20")
        screen = screen_with("device busy")
    assert ms_after("step time", screen) >= 20


def test_a_step_that_is_longer_than_the_figures_still_has_a_time():
    with job() as running:
        running.do("steps 1")
        running.do("steps 1 5500")
        running.do("steps 1")
        wait_for(lambda: "step time" in (screen := once()) and ms_after("step time", screen) >= 5500)


def test_a_hang_that_began_long_before_is_shown_with_its_call_and_its_work():
    with job("--ring", "256K") as running:
        running.do("steps 5")
        running.send("hang")
        wait_for(lambda: re.search(r"No device work has finished for ([6-9]|\d\d)\.", once()))
        screen = screen_with("stuck_gradients")
    assert re.search(rf"blocked in clFinish for [\d.]+ s, at wait_for_gradients \({line_of('WAIT')}\)", screen)
    assert "backward \\x1b[31m" in screen
    assert "busy" not in screen


def test_names_are_found_among_millions_of_others_by_top_and_in_the_ring():
    with job("--ring", "256K") as running:
        running.do("steps 1")
        running.do("names 4000000")
        running.send("run 5")
        screen = screen_with(f"compute ({line_of('LAUNCH')})")
        running.send("names 3")
        running.finish()
    assert " forward\n" in screen
    assert "request 4000002" in calls(report("t.gpuline", "markers")["markers"])


def test_a_recording_is_found_by_either_pid_and_after_its_trace_has_moved():
    with job() as running:
        running.do("steps 3")
        program_pid = re.search(r"\(pid (\d+)\)", screen_with("pid"))[1]
        os.rename("t.gpuline", "moved.gpuline")
        for pid in [running.launcher.pid, program_pid]:
            assert once(pid).startswith(f"moved.gpuline  live_job (pid {program_pid})  running")


def test_a_folder_gives_those_that_are_running():
    Path("run").mkdir()
    assert "no recording on this host is writing to run" in gpuline("top", "run", status=1).stderr
    with job(trace="run/r10.gpuline", env=["RANK=10"]) as tenth, job(trace="run/r9.gpuline", env=["RANK=9"]) as ninth:
        for running in [tenth, ninth]:
            running.do("steps 3")
            running.send("run 5")
        wait_for(lambda: once("run").count("busy") == 2)
        assert re.findall(r"^rank (\d+) .*busy", once("run"), re.MULTILINE) == ["9", "10"]
        tenth.finish()
        assert "r10" not in once("run")


def test_a_pause_and_lost_records_are_said():
    with job("--start-paused", "--spool-limit", "256K", command=[SCENARIO, "obedient", 0]) as running:
        assert running.order("work 1") == "done"
        assert "  paused, at" in once()
        gpuline("control", running.launcher.pid, "start")
        with stopped(running.launcher):
            assert "does not answer: it is stopped" in gpuline("top", "t.gpuline", status=1).stderr
            assert running.order("work 100000") == "done"
        assert re.search(r"lost \d+: The spool had no room", screen_with("lost"))


def test_a_trace_that_has_ended_shows_its_last_seconds(make_trace):
    trace = make_trace("""
        thread main 1
        stream gpu 7
        kernel gpu 0 1s early
        kernel gpu 10s 25ms late repeat=100 every=100ms
        frame main 10s 0 frame repeat=100 every=100ms
    """)
    screen = gpuline("top", trace).stdout
    assert "  ended, at 19.9 s; figures of the last 5.00 s\nstep time 100 ms" in screen
    assert "busy 25% of" in screen
    assert "late" in screen
    assert "early" not in screen


def test_a_killed_recording_is_read_from_its_spool():
    with job() as running:
        running.do("steps 5")
        screen_with("forward")
        os.killpg(running.launcher.pid, signal.SIGKILL)
        running.launcher.wait()
    screen = once()
    assert "ended" in screen
    assert re.search(r" 5 .* forward\n", screen)


def test_into_a_pipe_it_prints_plain_screens_until_the_recording_ends():
    with job() as running:
        running.do("steps 3")
        with subprocess.Popen([GPULINE, "top", "t.gpuline"], stdout=subprocess.PIPE, text=True) as top:
            for _ in range(2):
                next(line for line in top.stdout if "  running, at" in line)
            running.finish()
            rest = top.stdout.read()
    assert top.returncode == 0
    assert "ended; last seen, at" in rest
    assert "\x1b" not in rest


@pytest.mark.parametrize(
    ("operands", "status", "message"),
    [
        ([], 2, "give the trace or the pid"),
        (["absent.gpuline"], 1, "absent.gpuline"),
        ([os.getpid()], 1, "is not being recorded"),
    ],
    ids=["nothing", "no file", "another process"],
)
def test_what_is_no_recording_gets_a_message(operands, status, message):
    assert message in gpuline("top", *operands, status=status).stderr


class Terminal:
    def tmux(self, *words, **options):
        return run("tmux", "-u", "-f", "/dev/null", "-S", "tmux.socket", *words, env={"TMUX": None}, **options).stdout

    def wait_for(self, text):
        screens = []
        wait_for(lambda: screens.append(self.tmux("capture-pane", "-p")) or text in screens[-1])
        return screens[-1]

    def type(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)


@contextlib.contextmanager
def terminal(columns, rows):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    made = Terminal()
    made.tmux("new-session", "-d", "-x", columns, "-y", rows, "env PS1=ready: bash --norc")
    try:
        made.wait_for("ready:")
        yield made
    finally:
        made.tmux("kill-server", status=None)


def test_in_a_terminal_it_fits_any_size_and_gives_the_screen_back():
    with job(trace="a.gpuline") as first, job(trace="b.gpuline") as second, terminal(150, 60) as shell:
        for running in [first, second]:
            running.do("steps 1")
            running.send("run 10")
        shell.type(f"{GPULINE} top a.gpuline b.gpuline", "Enter")
        wait_for(lambda: shell.wait_for("b.gpuline  live_job").count(" forward\n") == 4)

        shell.resize(40, 20)
        wait_for(
            lambda: "Kernel" not in (screen := shell.wait_for("b.gpuline  live_job")) and screen.count("busy") == 2
        )
        shell.resize(60, 3)
        wait_for(lambda: re.match(r"(\w.gpuline  running  busy +\d+%  step time .*\n){2}", shell.wait_for("")))

        shell.resize(150, 60)
        shell.type("C-z")
        assert "busy" not in shell.wait_for("Stopped")
        shell.type("fg", "Enter")
        shell.wait_for("busy")
        shell.type("q")
        shell.wait_for("Stopped")
        shell.type("echo status $? $(stty -a | grep -cE -- '-(icanon|echo) ')", "Enter")
        assert "busy" not in shell.wait_for("status 0 0")
