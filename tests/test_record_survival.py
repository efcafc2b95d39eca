"""gpuline record: crashes, kills, signals, live reading and lingering children."""

import contextlib
import os
import platform
import pty
import random
import shutil
import signal
from pathlib import Path

import pytest

from harness import GPULINE, calls, gpuline, record, report
from recordings import SCENARIO, marker_report, recording, wait_for

pytestmark = pytest.mark.recorder


@pytest.mark.parametrize(
    ("ending", "status"),
    [("return", 3), ("_exit", 4), ("pthread_exit", 0), ("abort", 134), ("crash", 139), ("kill", 137)],
)
def test_every_finished_range_survives_the_program(ending, status):
    record("t.gpuline", SCENARIO, ending, 123_456, status=status)
    counts, found, complete = marker_report()
    assert counts == {"work": 123_456}
    assert found["unfinished_range"] == 1
    assert complete == (status < 128) == ("process_killed" not in found)


def test_a_script_does_not_hide_the_crash_of_its_child():
    if tuple(map(int, platform.release().split(".")[:2])) < (6, 15):
        pytest.skip("the kernel tells how a grandchild ended only from Linux 6.15 on")
    record("t.gpuline", "sh", "-c", f"{SCENARIO} abort 5; true")
    counts, found, complete = marker_report()
    assert (counts, found["process_killed"], complete) == ({"work": 5}, 1, False)


@pytest.mark.parametrize("count", [10, 1_000_000])
@pytest.mark.parametrize("options", [[], ["--spool-dir=."]])
def test_every_finished_range_survives_a_kill_of_the_launcher_too(count, options):
    record("t.gpuline", SCENARIO, "kill-group", count, status=-signal.SIGKILL, options=options)
    counts, found, complete = marker_report()
    assert counts == {"work": count}
    assert (found["recording_interrupted"], found["unfinished_range"], complete) == (1, 1, False)

    gpuline("export", "t.gpuline", "--format=gpuline", "-o", "joined.gpuline")
    shutil.rmtree(next(Path().glob("*.spool")))
    assert calls(report("joined.gpuline", "markers")["markers"]) == counts
    assert "cut_short" in marker_report()[1]


@pytest.mark.parametrize("seed", range(6))
def test_a_kill_at_any_moment_neither_loses_nor_repeats(seed):
    batch = 1000
    with recording(SCENARIO, "endless", batch) as launcher:
        lines = [launcher.stdout.readline() for _ in range(random.Random(seed).randint(1, 1500))]
        os.killpg(launcher.pid, signal.SIGKILL)
        finished = int((lines + launcher.stdout.readlines())[-1])
    assert finished <= marker_report()[0]["work"] <= finished + batch


def test_a_program_that_outlives_its_launcher_keeps_recording():
    with recording(SCENARIO, "pausing", 100_000) as launcher:
        launcher.stdout.readline()
        launcher.kill()
        launcher.wait()
        launcher.communicate()
    assert marker_report()[0] == {"whole": 1, "before": 100_000, "after": 100_000}


def test_a_new_recording_does_not_inherit_a_killed_one():
    record("t.gpuline", SCENARIO, "kill-group", 9, status=-signal.SIGKILL)
    record("t.gpuline", SCENARIO, "return", 2, status=3, options=["--force"])
    assert marker_report()[0] == {"work": 2}
    assert os.listdir() == ["t.gpuline"]


def test_a_live_trace_grows_and_can_be_read():
    with recording(SCENARIO, "pausing", 50_000) as launcher:
        launcher.stdout.readline()

        def copy_is_current():
            shutil.copy("t.gpuline", "copy.gpuline")
            return calls(report("copy.gpuline", "markers")["markers"]) == {"before": 50_000}

        wait_for(copy_is_current)
        assert marker_report() == ({"before": 50_000}, {"still_recording": 1, "unfinished_range": 1}, False)
        assert "being recorded" in record("t.gpuline", "true", options=["--force"], status=1).stderr
        launcher.communicate()
    assert marker_report()[::2] == ({"whole": 1, "before": 50_000, "after": 50_000}, True)


def spool_bytes():
    return sum(path.stat().st_size for path in Path("t.gpuline.spool").iterdir())


@pytest.mark.unsanitized
def test_chunks_are_reused():
    burst, bursts = 50_000, 20
    with recording(SCENARIO, "bursts", burst) as launcher:
        for done in range(1, bursts + 1):
            print(file=launcher.stdin, flush=True)
            launcher.stdout.readline()
            assert marker_report()[0] == {"work": done * burst}
        # A range takes 24 bytes, so keeping them all would take 20 times one burst's room.
        assert spool_bytes() < 4 * 24 * burst


def test_short_threads_share_their_room():
    with recording(SCENARIO, "short-threads", 3000) as launcher:
        launcher.stdout.readline()
        assert spool_bytes() < 2 << 20
        launcher.communicate()
    assert marker_report()[0] == {"thread": 3000, "work": 3000}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.no_tsan
def test_a_signal_reaches_the_program_exactly_once(number, send):
    with recording(SCENARIO, "signal-counter", int(number)) as launcher:
        launcher.stdout.readline()
        send(launcher.pid, number)
        assert launcher.communicate()[0] == "1\n"
    assert launcher.returncode == 0
    assert marker_report()[::2] == ({"work": 1}, True)


def test_a_terminated_program_still_gets_a_finished_trace():
    with recording(SCENARIO, "pausing", 7) as launcher:
        launcher.stdout.readline()
        launcher.terminate()
        assert launcher.wait() == 128 + signal.SIGTERM
    assert os.listdir() == ["t.gpuline"]
    assert marker_report()[::2] == ({"before": 7}, False)


@pytest.mark.filterwarnings("ignore:.*forkpty")
@pytest.mark.no_tsan
def test_control_c_on_a_terminal_reaches_the_program_once():
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(GPULINE, [GPULINE, "record", "-o", "t.gpuline", SCENARIO, "signal-counter", "2"])
    screen = os.read(terminal, 100)
    os.write(terminal, b"\x03")
    with contextlib.suppress(OSError):
        while more := os.read(terminal, 4096):
            screen += more
    assert os.waitpid(pid, 0)[1] == 0
    assert b"^C1\r\n" in screen
    assert b"complete" in screen


@pytest.mark.parametrize("early", [f"{SCENARIO} nested 1;", ""])
def test_a_lingering_child_neither_holds_us_nor_loses_its_work(early):
    os.mkfifo("go")
    record("t.gpuline", "sh", "-c", f"{early} (read line < go; exec {SCENARIO} nested 50000) > /dev/null 2>&1 &")
    assert marker_report()[1:] == ({"child_still_running": 1}, True)
    Path("go").write_text("\n")
    wait_for(lambda: not Path("t.gpuline.spool").exists())
    counts, _, complete = marker_report()
    assert (counts["outer"], complete) == (50_000 + bool(early), True)


@pytest.mark.parametrize("seed", range(8))
def test_a_scribbled_spool_is_read_safely(seed):
    record("t.gpuline", SCENARIO, "kill-group", 3000, status=-signal.SIGKILL)
    chance = random.Random(seed)
    for path in Path("t.gpuline.spool").glob("process-*"):
        content = bytearray(path.read_bytes())
        for _ in range(20):
            content[chance.randrange(len(content) if seed % 2 else 12_500)] = chance.randrange(256)
        path.write_bytes(content)
    counts, _, complete = marker_report()
    assert sum(counts.values()) <= 3001
    assert not complete
