"""gpuline record: short of descriptors, disk space, address space and memory."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import GPULINE, problems, record, report, run
from recordings import (
    SCENARIO,
    after_mounting,
    marker_report,
    on_overlay,
    order,
    recording,
    seen_by,
    started,
    stopped,
    wait_for,
)

MB = 1 << 20
RANGE_BYTES = 24


def kept_and_lost(trace="t.gpuline"):
    result = report(trace, "markers")
    return sum(row["calls"] for row in result["markers"]), result["health"]["lost_records"]


def memory_of(pid, key):
    return 1024 * int(re.search(rf"{key}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1])


def folder_bytes(folder):
    return int(run("du", "--summarize", "--block-size=1", folder, status=None).stdout.split()[0])


@pytest.mark.unsanitized
@pytest.mark.parametrize(("limit", "children"), [("--nofile=32", 2000), (f"--as={100 * MB}", 300)])
def test_a_crowd_of_processes_is_recorded_under_a_low_limit(limit, children):
    run("prlimit", limit, GPULINE, "record", "-q", "-o", "t.gpuline", SCENARIO, "crowd", children)
    assert marker_report()[::2] == ({"work": 20 * children}, True)


@pytest.mark.system_program
def test_processes_of_a_pid_namespace_on_overlayfs_are_closed_out_as_they_end():
    command = ["unshare", "--pid", "--fork", "--mount-proc", SCENARIO, "procession", 1000]
    prefix = [*on_overlay("merged"), "prlimit", "--nofile=64"]
    with recording(
        "sh", "-c", '"$@"; echo; exec sleep 60', "sh", *command, trace="merged/t.gpuline", prefix=prefix
    ) as launcher:
        launcher.stdout.readline()
        wait_for(lambda: not list(Path(seen_by(launcher, "merged/t.gpuline.spool")).glob("process-*")))
        counts, found, _ = marker_report(seen_by(launcher, "merged/t.gpuline"))
    assert (counts, found) == ({"work": 10_000}, {"still_recording": 1})


@pytest.mark.recorder
def test_a_backlog_is_kept_and_then_gives_its_room_back():
    with recording(SCENARIO, "obedient") as launcher:
        order(launcher, "work 1")
        with stopped(launcher):
            order(launcher, "work 1500000")
            assert folder_bytes("t.gpuline.spool") > 1_500_000 * RANGE_BYTES
        wait_for(lambda: folder_bytes("t.gpuline.spool") < 20 * MB)
        launcher.communicate()
    assert marker_report()[::2] == ({"work": 1_500_001}, True)


def test_a_backlog_survives_a_kill():
    with recording(SCENARIO, "obedient") as launcher:
        order(launcher, "work 1")
        launcher.send_signal(signal.SIGSTOP)
        order(launcher, "work 1500000")
    assert marker_report()[0] == {"work": 1_500_001}


@pytest.mark.unsanitized
@pytest.mark.parametrize("options", [[], ["--ring=256M"]])
def test_a_backlog_leaves_the_program_its_address_space(options):
    with recording(SCENARIO, "obedient", prefix=["prlimit", f"--as={200 * MB}"], options=options) as launcher:
        order(launcher, "work 1")
        with stopped(launcher):
            order(launcher, "work 10000000")
            assert order(launcher, "take 140") == "done"
        launcher.communicate()
    kept, lost = kept_and_lost()
    assert kept + lost == 10_000_001
    assert options or not lost


@pytest.fixture
def small_disk():
    """A recording onto a disk of 16 MB, and that disk's path."""
    Path("small").mkdir()
    prefix = after_mounting("mount -t tmpfs -o size=16m none small")
    script = f"{GPULINE} record -q -o small/t.gpuline -- {SCENARIO} obedient; cp small/t.gpuline ."
    with started(*prefix, "sh", "-c", script) as shell:
        order(shell, "work 1")
        yield shell, Path(seen_by(shell, "small"))


def launcher_of(shell):
    return int(Path(f"/proc/{shell.pid}/task/{shell.pid}/children").read_text())


@pytest.mark.system_program
def test_a_backlog_leaves_the_program_its_disk_and_recording_resumes(small_disk):
    shell, disk = small_disk
    os.kill(launcher_of(shell), signal.SIGSTOP)
    order(shell, "work 2000000")
    (disk / "result").write_bytes(bytes(13 * MB))
    os.kill(launcher_of(shell), signal.SIGCONT)
    kept_before = kept_and_lost(disk / "t.gpuline")[0]
    order(shell, "work 5000")
    shell.communicate()
    kept, lost = kept_and_lost()
    assert (kept, kept + lost) == (kept_before + 5000, 2_005_001)
    assert "output_full" not in marker_report()[1]


@pytest.mark.system_program
def test_recording_resumes_once_a_full_disk_has_room(small_disk):
    shell, disk = small_disk
    order(shell, "work 100000")
    run("sh", "-c", f"cat /dev/zero > {disk}/ballast", status=1)
    issued = 100_001
    while "output_full" not in marker_report(disk / "t.gpuline")[1]:
        order(shell, "work 20000")
        issued += 20_000
    (disk / "ballast").unlink()
    kept_before = kept_and_lost(disk / "t.gpuline")[0]
    order(shell, "work 5000")
    shell.communicate()
    kept, lost = kept_and_lost()
    assert (kept, kept + lost) == (kept_before + 5000, issued + 5000)


@pytest.mark.unsanitized
def test_ranges_that_never_end_do_not_fill_the_launchers_memory():
    with recording(SCENARIO, "no-ends", 2_000_000) as launcher:
        launcher.stdout.readline()
        wait_for(lambda: not list(Path("t.gpuline.spool").glob("backlog-*"))[1:])
        assert memory_of(launcher.pid, "VmHWM") < 48 * MB
        launcher.communicate()
    assert marker_report()[1]["unfinished_range"] == 2_000_000


def test_ranges_that_end_late_are_all_kept():
    record("t.gpuline", SCENARIO, "late-ends", 300_000)
    counts, found, complete = marker_report()
    assert (counts, found["unfinished_range"], complete) == ({"ended": 200_000}, 100_000, True)
    assert "unmatched_end" not in found


def test_ranges_that_end_late_survive_a_kill():
    with recording(SCENARIO, "late-ends", 300_000) as launcher:
        launcher.stdout.readline()
        wait_for(lambda: list(Path("t.gpuline.spool").glob("open-ranges-*")))
    counts, found, _ = marker_report()
    assert (counts, found["unfinished_range"]) == ({"ended": 200_000}, 100_000)


def test_ranges_that_are_nested_too_deep_are_counted():
    record("t.gpuline", SCENARIO, "deep", 100_000)
    assert sum(kept_and_lost()) == 100_000
    assert "nested_too_deep" in problems(report("t.gpuline", "health"))


@pytest.mark.system_program
@pytest.mark.parametrize("size", ["16m", "64m", "100m"])
def test_ranges_that_end_late_are_counted_where_there_is_no_room_to_set_them_aside(size):
    Path("small").mkdir()
    prefix = after_mounting(f"mount -t tmpfs -o size={size} none small")
    run(*prefix, GPULINE, "record", "-q", "-o", "t.gpuline", "--spool-dir=small", SCENARIO, "late-ends", 300_000)
    assert sum(kept_and_lost()) + marker_report()[1].get("unfinished_range", 0) == 300_000


@pytest.mark.system_program
def test_the_spools_of_many_processes_leave_the_disk_too():
    Path("small").mkdir()
    prefix = after_mounting("mount -t tmpfs -o size=16m none small")
    job = f"kill -STOP $PPID; for i in $(seq 60); do {SCENARIO} work 3000; done; head -c 13M /dev/zero > small/result"
    script = f"trap 'kill -CONT $PPID' EXIT; {job}"
    run(*prefix, GPULINE, "record", "-q", "-o", "t.gpuline", "--spool-dir=small", "sh", "-c", script)
    assert sum(kept_and_lost()) == 180_000
