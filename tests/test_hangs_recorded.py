"""Hung jobs of real MPI ranks with no markers, whose source has the lines; and of NCCL's stand-in."""

import contextlib
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from cuda_fakes import fake_environment
from harness import GPULINE, ROOT, gpuline, problems, program, report
from recordings import recording, started, wait_for

pytestmark = [
    pytest.mark.system_program,
    pytest.mark.skipif(os.uname().machine != "x86_64", reason="stacks are taken only on x86-64"),
]
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "plm_rsh_agent", "false", "-n", 3]
RANKS = range(3)
SECOND = 10**9


def line_of(mark, file="hangs/mpi_job.c"):
    lines = (ROOT / "tests" / file).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if line.endswith(f"// {mark}")]
    return number


def children(pid):
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            yield from map(int, listing.read_text().split())


def descendants(pid):
    return [found for child in children(pid) for found in (child, *descendants(child))]


def kill(pids, number=signal.SIGKILL):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


@contextlib.contextmanager
def mpi_job(fault, options=(), is_one_file=False, mpi_options=()):
    """Gives the job's first process once rank 1 has gone wrong. The traces are in the folder "run"."""
    if not (shutil.which("mpirun") and program("mpi_job").exists()):
        pytest.skip("Open MPI or its headers are not installed")
    Path("run").mkdir()
    recorder = [GPULINE, "record", "-q", *options, "-o", f"run/{'job' if is_one_file else '%rank%'}.gpuline", "--"]
    mpirun = [*MPIRUN, *mpi_options]
    with started(*(recorder + mpirun if is_one_file else mpirun + recorder), program("mpi_job"), fault, 1) as job:
        pids = []
        try:
            wait_for(lambda: all(Path(f"reached.{rank}").exists() for rank in RANKS))
            # Each rank has a process group of its own.
            pids = descendants(job.pid)
            yield job
        finally:
            kill(pids if job.poll() is None else [])


def hang(trace="run"):
    return report(trace, "hang")["hang"]


def wait_for_hang(trace="run"):
    """Until it has lasted long enough to show whatever happens to the job next."""

    def is_plain():
        result = report(trace, "hang")
        if "stacks_no_perf" in problems(result):
            pytest.skip("perf events are refused, and Open MPI spins while it waits")
        waits = [row["wait_ns"] for row in result["hang"] if row["wait_ns"]]
        return len(waits) >= 2 and min(waits) > 4 * SECOND

    wait_for(is_plain)


def finding(trace="run"):
    return gpuline("report", *(trace if isinstance(trace, list) else [trace])).stdout.partition("\n\n")[0]


def assert_names(trace, function, mark, state=None):
    rows, text = hang(trace), finding(trace)
    waiting = ("waiting", "MPI_Allreduce", "exchange", line_of("exchange"))
    assert [(row["role"], row["collective"], row["function"], row["line"]) for row in rows] == [
        waiting,
        ("absent", None, function, line_of(mark)),
        waiting,
    ]
    assert re.match(r"(Possible h|H)ang: ranks 0, 2 have waited .* in MPI_Allreduce, at exchange", text)
    assert re.search(
        rf"Rank 1 never entered it: it is {state or ''}.*at {function} \(mpi_job.c:{line_of(mark)}\)", text
    )


@pytest.mark.parametrize(
    ("fault", "function", "state"),
    [("sleep", "read_input", "blocked"), ("spin", "converge", "running"), ("kernel", "solve", "blocked in clFinish")],
)
def test_the_planted_rank_is_named_while_the_job_runs_and_once_it_is_ended(fault, function, state):
    with mpi_job(fault) as job:
        wait_for_hang()
        assert_names("run", function, fault, state)
        job.terminate()
        job.wait()
    assert_names("run", function, fault, state)
    assert ("oldest unfinished work" in finding()) == (fault == "kernel")


def test_launchers_that_were_killed_unread_have_named_the_lines():
    with mpi_job("sleep") as job:

        def are_named():
            """A copy has no spool, so reading it asks nothing of the launchers."""
            Path("copy").mkdir(exist_ok=True)
            for rank in RANKS:
                shutil.copy(f"run/{rank}.gpuline", "copy")
            rows = hang("copy")
            return len(rows) == 3 and all(row["line"] for row in rows) and (rows[0]["wait_ns"] or 0) > 4 * SECOND

        wait_for(are_named)
        kill([*descendants(job.pid), job.pid])
    assert_names("run", "read_input", "sleep")


def test_one_file_for_all_ranks():
    with mpi_job("sleep", is_one_file=True) as job:
        wait_for_hang()
        job.terminate()
        job.wait()
    assert_names("run", "read_input", "sleep")


def test_rings_and_their_saves():
    with mpi_job("sleep", ["--ring=4MB"]) as job:
        wait_for_hang()
        assert_names("run", "read_input", "sleep")
        launchers = list(children(job.pid))
        for pid in launchers * 2:
            gpuline("control", pid, "save")
    assert_names([f"run/{rank}.2.gpuline" for rank in RANKS], "read_input", "sleep")
    assert_names("run", "read_input", "sleep")


def test_a_rank_in_another_collective():
    with mpi_job("mismatch"):
        wait_for_hang()
    assert [row["collective"] for row in hang()] == ["MPI_Allreduce", "MPI_Barrier", "MPI_Allreduce"]
    assert re.search(rf"Rank 1 never .* MPI_Barrier, at checkpoint \(mpi_job.c:{line_of('mismatch')}\)", finding())


def test_a_rank_that_finalized_early_and_one_whose_trace_is_missing():
    with mpi_job("finalize"):
        wait_for_hang()
    assert_names("run", "finish", "finalize", r"\w+ in MPI_Finalize")
    assert [row["role"] for row in hang(["run/0.gpuline"])] == ["waiting", "untraced", "untraced"]


def test_a_rank_that_exited():
    with mpi_job("exit", mpi_options=["--enable-recovery"]):
        wait_for_hang()
    assert re.search("Rank 1 never entered it: it.* exited with status 3", finding())


@pytest.mark.parametrize("fault", ["none", "work"])
def test_a_job_that_works_has_no_hang_when_read_or_killed(fault):
    with mpi_job(fault) as job:
        time.sleep(4)
        assert hang() == []
        kill([*descendants(job.pid), job.pid])
    assert hang() == []


def test_waiting_in_finalize_is_no_hang():
    with mpi_job("finish") as job:
        while job.poll() is None:
            assert hang() == []
    assert job.returncode == 0 and hang() == []


@pytest.mark.skipif(not program("nvtx_nccl_job").exists(), reason="the CUDA 13 headers were missing")
def test_nccls_ranks_wait_in_a_later_call(monkeypatch):
    for name, value in fake_environment().items():
        monkeypatch.delenv(name, raising=False) if value is None else monkeypatch.setenv(name, str(value))
    endless = f"AllReduce,0x22,8,{10**9}"
    calls = [f"Init,0x22,3,0 {endless}", "Init,0x22,3,1 Pause", f"Init,0x22,3,2 {endless}", "Init,0x33,1,0 Pause"]
    Path("run").mkdir()
    with contextlib.ExitStack() as stack:
        for rank, words in enumerate(calls):
            monkeypatch.setenv("RANK", str(rank))
            first, last = words.split()
            step = f"AllReduce,{first.split(',')[1]},8"
            stack.enter_context(recording(program("nvtx_nccl_job"), first, step, last, trace=f"run/{rank}.gpuline"))
        wait_for(lambda: len(list(Path("run").glob("*.gpuline"))) == len(calls))
        wait_for_hang()
    assert [(row["role"], row["collective"]) for row in hang()] == [
        ("waiting", "ncclAllReduce"),
        ("absent", None),
        ("waiting", "ncclAllReduce"),
        ("unrelated", None),
    ]
    assert f"at call (nccl_job.c:{line_of('pause', 'nvtx/nccl_job.c')})" in finding()
