"""./dev gpu-test: its checks on the fakes, and its runner under planted hangs and failures."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tarfile
import textwrap
import time
from pathlib import Path

import pytest

from harness import BUILD, ROOT, program, run

pytestmark = pytest.mark.system_program
needs_programs = pytest.mark.skipif(not program("gpu/cuda_workloads").exists(), reason="nvcc of CUDA 13 was not found")
ARCHIVE = "out/run.tar.gz"
# For tests that share the processor with many others.
PATIENT = "--patience=5"


def read_archive():
    assert os.listdir("out") == ["run.tar.gz"]
    assert os.path.getsize(ARCHIVE) < 16_000_000
    with tarfile.open(ARCHIVE) as archive:
        return {member.name.removeprefix("gpu-test/"): archive.extractfile(member).read() for member in archive}


def results():
    return {row["title"]: row for row in json.loads(read_archive()["results.json"])["checks"]}


def outcomes():
    return {title: row["outcome"] for title, row in results().items()}


def gpu_test(*arguments, status=0, env=None):
    archive = f"--archive={Path(ARCHIVE).resolve()}"
    result = run(ROOT / "dev", "gpu-test", archive, *arguments, status=None, env=env, timeout=170)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def plant(**groups):
    """A copy of the runner with only these groups. Returns its command."""
    shutil.copytree(ROOT / "tests/gpu", "tree/tests/gpu", ignore=shutil.ignore_patterns("check_*", "programs", "__*"))
    for group, body in groups.items():
        head = "import os, sys, time\nfrom machine import *\ndef prepare(machine): pass\n"
        Path(f"tree/tests/gpu/check_{group}.py").write_text(head + textwrap.dedent(body))
    return ["env", f"GPULINE_BUILD={BUILD}", sys.executable, "tree/tests/gpu/run.py", f"--archive={ARCHIVE}"]


def has_ended(pid):
    stat = Path(f"/proc/{pid}/stat")
    for _ in range(500):
        try:
            if stat.read_text().rpartition(")")[2].split()[0] == "Z":
                return True
        except OSError:
            return True
        time.sleep(0.01)
    return False


# ---- The checks


@needs_programs
@pytest.mark.parametrize(
    ("groups", "least_passes"),
    [("cuda", 12), ("features migrations", 12), ("endings hangs profilers", 11), ("overhead counters long_run", 9)],
)
def test_the_checks_pass_on_the_fakes(groups, least_passes):
    assert "nothing about hardware" in gpu_test("--fake", PATIENT, *groups.split())
    assert list(outcomes().values()).count("PASS") >= least_passes
    files = read_archive()
    assert files["left-out.txt"] == b"Nothing was left out.\n"
    if groups == "cuda":
        assert json.loads(files["streams/cuda-tapped/expected.json"])["kernels"]["node"] == 30
        assert any(name.startswith("streams/cuda-tapped/") and name.endswith(".cupti") for name in files)
        Path("known.gpuline").write_bytes(files["cuda/known.gpuline"])
        assert "spin" in run(BUILD / "bin/gpuline", "report", "known.gpuline").stdout


@pytest.mark.skipif(not program("telemetry/new").exists(), reason="nvml.h was missing when the tests were built")
def test_telemetry_is_compared_with_both_sources():
    gpu_test("--fake", PATIENT, "telemetry")
    assert list(outcomes().values()) == ["PASS", "PASS"]
    assert [row["figures"]["our clock_hz"] for row in results().values()] == [1.98e9, 2.1e9]


@needs_programs
def test_bad_records_fail_what_they_touch_and_hide_nothing_else():
    gpu_test("--fake", PATIENT, "cuda", status=1, env={"FAKE_CUDA": "untimed"})
    found = outcomes()
    assert "impossible_time" in results()["cuda: health of known.gpuline"]["remark"]
    assert found["cuda: counts and bytes"] == found["cuda: the default clock"] == "FAIL"
    assert found["cuda: each call counts once"] == found["cuda: the stream wait"] == "PASS"


@needs_programs
@pytest.mark.parametrize("fault", ["no_privilege", "late_refusal", "unfit_vgpu"])
def test_a_machine_that_gives_no_counters_skips_them(fault):
    gpu_test("--fake", PATIENT, "counters", status=77, env={"FAKE_CUDA": fault})
    assert outcomes() == {"counters": "SKIP"}


@needs_programs
@pytest.mark.parametrize(("broadcast_bytes", "status"), [(4000, 0), (4004, 1)])
def test_collectives_are_compared_for_each_rank(broadcast_bytes, status):
    calls = f"Init,7,2,$rank AllReduce,7,100 AllGather,7,100 ReduceScatter,7,100 Broadcast,7,{broadcast_bytes}"
    ranks = f"for rank in 0 1; do RANK=$rank {program('nvtx_nccl_job')} {calls} & done; wait"
    body = f"""
        sys.path.append("{ROOT}/tests/gpu")
        from check_nccl import compare
        from nvidia_gpu import need_gpu
        def check_it(machine):
            need_gpu(machine)
            machine.record("t", "sh", "-c", "{ranks}")
            expected = [["all_reduce", 100], ["all_gather", 200], ["reduce_scatter", 200], ["broadcast", 4000]]
            return compare(machine.report("t", "collectives")["collectives"], expected)
    """
    assert "8 kernels in {('0x7', 2)}" in run(*plant(cuda=body), "--fake", PATIENT, status=status).stdout


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has an NVIDIA driver")
def test_no_pass_is_claimed_without_a_gpu():
    assert "no NVIDIA GPU" in gpu_test("cuda", "pytorch", status=77)
    assert outcomes() == {"cuda": "SKIP", "pytorch": "SKIP"}


@needs_programs
def test_a_packed_build_is_small_and_runs_elsewhere():
    gpu_test(f"--pack={Path('carried').resolve()}")
    assert sum(path.stat().st_size for path in Path("carried").rglob("*")) < 40 << 20
    assert {"libisal.so.2", "libzstd.so.1"} <= set(os.listdir("carried/lib/borrowed"))
    # Under this name, no machine has the library.
    command = Path("carried/bin/gpuline")
    command.write_bytes(command.read_bytes().replace(b"libisal.so.2", b"libisaX.so.2"))
    os.rename("carried/lib/borrowed/libisal.so.2", "carried/lib/borrowed/libisaX.so.2")
    # The fakes stand in for the other machine's GPU.
    shutil.copytree(
        BUILD / "tests/cuda",
        "carried/tests/cuda",
        dirs_exist_ok=True,
        symlinks=True,
        ignore=shutil.ignore_patterns("CMakeFiles", "replay"),
    )
    shutil.copy(program("gpu/cuda_workloads_shared"), "carried/tests/gpu")
    gpu_test("--fake", PATIENT, "profilers", env={"GPULINE_BUILD": Path("carried").resolve()})
    assert b"carried/bin/gpuline record" in read_archive()["profilers/commands.txt"]


# ---- The runner


def test_groups_run_by_importance_and_a_broken_one_stops_no_other():
    passes = "def check_it(machine): pass"
    command = plant(counters=passes, long_run=passes, another="syntax error", pytorch=passes, cuda=passes)
    run(*command, "long_run", "counters", "another", "pytorch", "cuda", status=1)
    assert list(outcomes().items()) == [
        ("cuda: it", "PASS"),
        ("pytorch: it", "PASS"),
        ("counters: it", "PASS"),
        ("another", "FAIL"),
        ("long_run: it", "PASS"),
    ]


def test_a_check_lists_all_its_faults_and_figures():
    body = """
        def check_it(machine):
            expect_equal("first", 1, 2)
            measured("ns a call", 7)
            expect(False, "second")
            return [][0]
        def ask_it(machine): return "yes"
    """
    printed = run(*plant(cuda=body), status=1).stdout
    assert "first: expected 2, found 1; second; IndexError" in printed
    assert "ns a call 7" in printed
    assert [row["outcome"] for row in json.loads(read_archive()["results.json"])["checks"]] == ["FAIL", "ANSWER"]
    assert b"Traceback" in read_archive()["cuda/commands.txt"]


HANGS = """
    SCRIPT = '''
    import os, subprocess, time
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    print("last words", os.getpid(), child.pid)
    def stuck_here(): time.sleep(600)
    stuck_here()
    '''
    def hang(machine):
        with machine.started(sys.executable, "-c", SCRIPT) as process:
            machine.wait_until(process, lambda: "last words" in machine.printed(process))
            open(os.environ["HANGING"], "w").write(machine.printed(process))
            process.limit = float(os.environ.get("LIMIT", 0))
            machine.wait_until(process, lambda: False)
    def check_before(machine): pass
    def check_first(machine): machine.once("hang", lambda: hang(machine))
    def check_second(machine): machine.once("hang", lambda: hang(machine))
    def check_after(machine): machine.run("true")
"""


def hanging_pids():
    return Path("hanging").read_text().split()[2:]


def test_a_hang_costs_one_time_out_and_leaves_its_output_and_stacks():
    run(*plant(cuda=HANGS), status=1, env={"HANGING": Path("hanging").resolve()})
    assert list(outcomes().values()) == ["PASS", "FAIL", "FAIL", "PASS"]
    files = read_archive()
    assert files["cuda/commands.txt"].count(b"     status -") == 1
    assert files["cuda/001.out"].startswith(b"last words")
    assert b"in stuck_here" in files["cuda/001.err"]
    for pid in hanging_pids():
        assert f"process {pid} ".encode() in files["cuda/001.stacks.txt"]
        assert has_ended(pid)


@needs_programs
def test_a_hang_in_the_driver_shows_in_the_stacks():
    body = """
        from nvidia_gpu import need_gpu, program
        def check_it(machine):
            need_gpu(machine)
            machine.record("t", program(machine), "launch_forms", env={"FAKE_CUDA": "hang"}, seconds=2)
    """
    run(*plant(cuda=body), "--fake", status=1)
    files = read_archive()
    (stacks,) = (text for name, text in files.items() if name.endswith("stacks.txt"))
    assert b"(gpuline)" in stacks
    assert "cuda/t.gpuline" in files
    # Under load the program may not have got so far, and a sandbox may hide its memory.
    if b"pause\n" in stacks and b"libc.so.6+" in stacks:
        assert b"libcuda.so.1+0x" in stacks


def test_when_everything_hangs_each_group_still_gets_a_turn():
    hangs = "".join(f"def check_{n}(machine): machine.run('sleep', 600, seconds=0.05)\n" for n in range(5))
    command = plant(cuda=hangs, pytorch=hangs, counters="def check_it(machine): pass")
    # No debugger is found, which saves its time.
    os.mkdir("bin")
    os.symlink(shutil.which("sleep"), "bin/sleep")
    printed = run(command[0], f"PATH={Path('bin').resolve()}", *command[1:], status=1).stdout
    assert list(outcomes().values()) == ["FAIL"] * 3 + ["UNRUN"] * 2 + ["FAIL"] + ["UNRUN"] * 4 + ["PASS"]
    assert "./dev gpu-test cuda pytorch\n" in printed


def test_the_end_of_the_time_blames_nobody():
    command = plant(cuda="def check_it(machine): machine.run('sleep', 600)", pytorch="")
    assert "0 failed" in run(*command, "--seconds=1", status=1).stdout
    assert "UNRUN" in outcomes().values()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_its_archive(number):
    environment = {**os.environ, "HANGING": str(Path("hanging").resolve()), "LIMIT": "600", "TMPDIR": os.getcwd()}
    with subprocess.Popen(plant(cuda=HANGS), env=environment, stdout=subprocess.DEVNULL) as runner:
        while not (Path("hanging").exists() and hanging_pids()):
            assert runner.poll() is None
            time.sleep(0.02)
        runner.send_signal(number)
    if number == signal.SIGKILL:
        for pid in hanging_pids():
            os.kill(int(pid), signal.SIGKILL)
    files = read_archive()
    assert outcomes()["cuda: before"] == "PASS"
    state = "cut off in 'cuda: first'" if number == signal.SIGKILL else f"interrupted by {number.name}"
    assert state.encode() in files["results.txt"]
    assert number == signal.SIGKILL or (runner.returncode == 1 and b"in stuck_here" in files["cuda/001.err"])
    assert all(map(has_ended, hanging_pids()))


def test_a_child_that_outlives_the_program_is_waited_for():
    body = """
        def check_it(machine):
            machine.record("t", "sh", "-c", "sleep 1 &")
            machine.report("t")
    """
    run(*plant(cuda=body))
    assert not any(".spool" in name for name in read_archive())


def test_the_archive_fits_and_says_what_it_left_out():
    body = """
        def check_it(machine):
            for name, megabytes in ("small", 1), ("middling", 6), ("large", 7), ("huge", 20):
                (machine.folder / f"{name}.gpuline").write_bytes(os.urandom(megabytes << 20))
            (machine.streams("run") / "1.cupti").write_bytes(os.urandom(4 << 20))
            machine.run("seq", 1000000)
    """
    assert "Left out of the archive: cuda/large.gpuline" in run(*plant(cuda=body)).stdout
    files = read_archive()
    assert {"streams/cuda-run/1.cupti", "cuda/small.gpuline", "cuda/middling.gpuline"} <= set(files)
    assert [line.split(b":")[0] for line in files["left-out.txt"].splitlines()] == [
        b"cuda/large.gpuline",
        b"cuda/huge.gpuline",
    ]
    log = files["cuda/001.out"]
    assert log.startswith(b"1\n2\n") and log.endswith(b"\n1000000\n") and b"bytes are left out here" in log
    assert len(run("tar", "-tzf", ARCHIVE).stdout.split()) == len(files)


def test_the_archive_never_holds_the_environment():
    body = """
        def check_it(machine):
            machine.record("t", "env")
            machine.run("sh", "-c", "echo $SOME_TOKEN >&2; exit 1")
    """
    words = {name: f"{random.Random(name).getrandbits(128):x}" for name in ("SOME_TOKEN", "SOME_SETTING")}
    run(*plant(cuda=body), status=1, env=words)
    files = read_archive()
    assert b"GPULINE_SPOOL=" in files["cuda/001.out"]
    assert not [name for name, data in files.items() for word in words.values() if word.encode() in data]


@pytest.mark.parametrize(
    ("argument", "said"),
    [("nothing", "the groups are"), ("--seconds=0", "positive"), ("--archive=file/run.tar.gz", "cannot write in")],
)
def test_mistakes_are_refused_before_anything_runs(argument, said):
    Path("file").touch()
    assert said in run(*plant(cuda=""), argument, status=2).stderr
