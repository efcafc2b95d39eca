"""The hung ranks of described jobs. test_hangs_recorded.py has real ones."""

import itertools
import random
import re

import pytest

from harness import gpuline, report, shared, strict_json

SECOND = 10**9
ALLREDUCE = "main:app.c:10,exchange:app.c:20,!PMPI_Allreduce:libmpi.so,!opal_progress:libopen-pal.so"
BARRIER = "main:app.c:11,checkpoint:app.c:30,!MPI_Barrier:libmpi.so"
ASLEEP = "main:app.c:12,load:app.c:40,!nanosleep:libc.so"
MAY_BE_NO_MEMBER = "may be no member"


def samples(stack, start=10, end=30, state="running"):
    return f'stack_sample main {start * 1000 + 50:.0f}ms 0 "" stack={stack} detail={state} ' + (
        f"repeat={round((end - start) * 10)} every=100ms\n"
    )


def steps(start=1, end=10, every=0.1):
    repeat = f"correlation={start * 1000 + 1:.0f} repeat={round((end - start) / every)} every={every * 1000:.0f}ms"
    return (
        f"call main {start * 1000:.0f}ms 10us launch flags=launches {repeat}\n"
        f"kernel gpu {start * 1000 + 1:.0f}ms 10us work {repeat}\n"
    )


def process(rank, body, ending="signal=9", before=None):
    head = f"process {100 + rank} rank={rank} {ending}\ndevice {rank} rank={rank}\n"
    head += f"thread main {100 + rank}\nstream gpu 7\n"
    text = head + (steps() if before is None else before) + body + "\n"
    return re.sub(r"^(\s*\w+ (?:main|gpu|side))\b", rf"\g<1>{rank}", text, flags=re.MULTILINE)


@pytest.fixture(params=["one file", "a file each"])
def job(request, make_trace):
    """Takes each rank's events, or its whole text, or None for a rank with no trace."""

    def make(*ranks, end=30, size=None, extra=""):
        head = f"recording 0 {end * 1000:.0f}ms world_size={len(ranks) if size is None else size} {extra}\n"
        texts = [
            body if body.startswith("process") else process(rank, body)
            for rank, body in enumerate(ranks)
            if body is not None
        ]
        return [make_trace(head + text) for text in (["".join(texts)] if request.param == "one file" else texts)]

    return make


def finding(traces, *options):
    """The sentences and the rows, which the text, health and the table must agree on."""
    result = report(traces, options=["--limit=0", *options])
    notes = [problem["message"] for problem in result["health"]["problems"] if problem["kind"] == "hang"]
    text = gpuline("report", *traces, *options).stdout
    assert len(notes) == bool(result["hang"]) == bool(re.match("(Possible h|H)ang: ", text))
    if notes:
        lines = text.partition("  Whole stacks")[0].splitlines()
        assert " ".join(line.strip() for line in lines if "called from" not in line).startswith(notes[0])
        assert text.count(lines[0]) == 1
    return "".join(notes), result["hang"]


def roles(rows):
    return [row["role"] for row in rows]


def assert_no_hang(traces):
    assert finding(traces) == ("", [])


@pytest.mark.parametrize("options", [(), ("--start=2s", "--end=3s")])
def test_the_collective_and_the_absent_rank_lead_the_report(job, options):
    waits = samples(ALLREDUCE)
    traces = job(waits, waits, samples(ASLEEP, state="blocked"), waits)
    assert gpuline("report", *traces, *options).stdout.splitlines()[:4] == [
        "Possible hang: ranks 0-1, 3 have waited 19.9 s in MPI_Allreduce, at exchange (app.c:20).",
        "  Rank 2 never entered it: it is blocked in nanosleep, at load (app.c:40).",
        "    called from main (app.c:12)",
        "  The traces do not say which ranks the communicator holds, so a rank outside it may be no member.",
    ]
    keys = "rank", "role", "collective", "wait_ns", "state", "function", "line"
    assert [[row[key] for key in keys] for row in finding(traces, *options)[1][1:3]] == [
        [1, "waiting", "MPI_Allreduce", 19_900_000_000, "running", "exchange", 20],
        [2, "absent", None, None, "blocked", "load", 40],
    ]


def test_a_long_wait_of_two_ranks_leaves_no_doubt(job):
    text, _ = finding(job(samples(ALLREDUCE, end=100), samples(ASLEEP, end=100), end=100))
    assert text.startswith("Hang: rank 0 has waited") and MAY_BE_NO_MEMBER not in text


@pytest.mark.parametrize("seed", range(3))
def test_many_ranks_are_listed_in_runs(make_trace, seed):
    generator = random.Random(seed)
    absent = set(generator.sample(range(64), generator.randint(1, 5)))
    ranks = [process(rank, samples(ASLEEP if rank in absent else ALLREDUCE)) for rank in range(64)]
    text, rows = finding([make_trace("".join(ranks))])

    def listed(pattern):
        runs = [run.split("-") for run in re.search(rf"[Rr]anks? ([\d, -]+) {pattern}", text)[1].split(", ")]
        assert all(int(after[0]) > int(run[-1]) + 1 for run, after in itertools.pairwise(runs))
        return {rank for run in runs for rank in range(int(run[0]), int(run[-1]) + 1)}

    assert listed("never") == absent == {row["rank"] for row in rows if row["role"] == "absent"}
    assert listed("have waited") == set(range(64)) - absent


def test_absent_ranks_in_different_places_each_have_their_own(job):
    stuck = """
        call main 10s 10us launch flags=launches correlation=99999 stack=main:app.c:13,solve:app.c:50
        overdue gpu 12s 0 endless correlation=99999
        call main 10001ms 19999ms clFinish flags=waits,unfinished stack=main:app.c:13,solve:app.c:51
    """
    text, rows = finding(job(samples(ALLREDUCE), samples("spin:app.c:60"), stuck))
    assert "Rank 1 never entered it: it is running, at spin (app.c:60)." in text
    assert "Rank 2 never entered it: it is in clFinish, at solve (app.c:51)." in text
    assert "work, endless, was launched 20.0 s ago by launch, at solve (app.c:50)." in text
    assert (rows[2]["call"], rows[2]["work"]) == ("clFinish", "endless")


def test_a_mismatch_names_both_collectives(job):
    text, rows = finding(job(samples(ALLREDUCE), samples(BARRIER), samples(ALLREDUCE)))
    assert "ranks 0, 2 have waited 19.9 s in MPI_Allreduce" in text
    assert "Rank 1 never entered it: it has waited 19.9 s in MPI_Barrier, at checkpoint (app.c:30)." in text
    assert [row["collective"] for row in rows] == ["MPI_Allreduce", "MPI_Barrier", "MPI_Allreduce"]


def test_nobody_is_blamed_where_all_are_inside(job):
    text, rows = finding(job(samples(ALLREDUCE), samples(ALLREDUCE)))
    assert "none is to blame" in text and roles(rows) == ["waiting"] * 2
    assert "there may be others" in finding(job(samples(ALLREDUCE), samples(ALLREDUCE), size=0))[0]


def test_ranks_with_no_trace_are_named(job):
    text, rows = finding(job(samples(ALLREDUCE), None, samples(ALLREDUCE), None))
    assert "Ranks 1, 3 have no trace here" in text and roles(rows) == ["waiting", "untraced"] * 2


@pytest.mark.parametrize(
    ("ending", "words"), [("signal=11", "died by signal 11"), ("exit_code=0", "exited with status 0")]
)
def test_a_rank_that_has_ended(make_trace, ending, words):
    dead = process(1, samples("crash:app.c:70", 10, 10.2), ending)
    waits = process(0, samples(ALLREDUCE))
    for traces in [make_trace(waits + dead)], [make_trace(waits), make_trace(dead)]:
        text, rows = finding(traces)
        assert f"Rank 1 never entered it: it was running, at crash (app.c:70), and {words}, 19.8 s before" in text
        assert (rows[1]["role"], rows[1]["state"]) == ("absent", "ended")


def test_a_rank_that_was_not_sampled_is_not_said_to_be_outside(job):
    text, rows = finding(job(samples(ALLREDUCE), ""))
    assert roles(rows) == ["waiting", "unknown"] and "never" not in text


UNCLEAR = {
    "its trace ends just inside": process(1, samples(ALLREDUCE, 10, 10.9), ""),
    "or inside a range": process(
        1, "range main 15s 500ms MPI_Allreduce flags=cut\n" + samples("f:a.c:1", 10, 15.5), ""
    ),
    "or while it works": process(1, steps(10, 15) + samples(ASLEEP, 10, 15), ""),
    "MPI has no names yet": process(1, samples("f:a.c:1,!libmpi.so+0x10:libmpi.so"), ""),
    "its stacks are cut short": process(1, samples("!poll:libc.so"), ""),
}


@pytest.mark.parametrize("case", UNCLEAR)
def test_a_rank_that_may_be_inside_is_not_blamed(make_trace, case):
    text, rows = finding([make_trace(process(0, samples(ALLREDUCE))), make_trace(UNCLEAR[case])])
    assert roles(rows) == ["waiting", "unknown"] and "never" not in text


def test_a_rank_that_died_inside_did_enter(make_trace):
    dead = process(1, samples(ALLREDUCE, 10, 10.3), "signal=11")
    text, _ = finding([make_trace(process(0, samples(ALLREDUCE)) + dead)])
    assert "Rank 1 is not in it: it was running in MPI_Allreduce, at exchange (app.c:20), and died by signal 11" in text


def test_an_mpi_in_a_folder_of_the_users_is_not_their_code(job):
    inner = [f"f:a.c:1,MPI_Allreduce:allreduce.c:9,progress:opal.c:{at}" for at in range(10, 30)]
    waits = "".join(samples(stack, at, at + 1) for at, stack in enumerate(inner, 10))
    assert "19.9 s in MPI_Allreduce, at f (a.c:1)." in finding(job(waits, samples(ASLEEP)))[0]


def test_a_collective_that_timed_out_is_still_found(job):
    waits = "train:t.py:9,!MPI_Barrier:libmpi.so"
    failed = process(0, samples(waits, 10, 27) + samples("report:t.py:99", 27, 30), "exit_code=1")
    assert roles(finding(job(failed, samples(ASLEEP)))[1]) == ["waiting", "absent"]


def test_a_killed_launcher_loses_its_last_samples(job):
    assert roles(finding(job(samples(ALLREDUCE, end=29.3), samples(ASLEEP, end=29.6)))[1]) == ["waiting", "absent"]


def test_a_rank_whose_script_failed_waits_in_its_exit_handler(job):
    text, _ = finding(job(samples(ALLREDUCE), samples("!ompi_mpi_finalize:libmpi.so,!usleep:libc.so")))
    assert text.endswith("Rank 1 never entered it: it is running in MPI_Finalize.")


def test_names_stay_text(job):
    ranks = r'range main 10s 20s "barrier\x1b[2J\n%s" flags=unfinished', r'range main 10s 20s "\xff%n" flags=unfinished'
    text = gpuline("report", *job(*ranks)).stdout
    assert r"in barrier\x1b[2J" in text and r"in range \xff%n" in text and "\x1b" not in text


def test_samples_that_say_nothing_do_not_end_a_wait(job):
    waits = "".join(
        samples(ALLREDUCE, at, at + 0.5) + samples("!poll:libc.so", at + 0.5, at + 0.6) for at in range(10, 30)
    )
    assert finding(job(waits + samples(ALLREDUCE, 29.6, 30), samples(ASLEEP)))[1][0]["wait_ns"] > 19 * SECOND


@pytest.mark.parametrize("flag", ["unfinished", "cut"])
@pytest.mark.parametrize("name", ["MPI_Allreduce", "gloo:all_reduce", "nccl:all_reduce", "my barrier"])
def test_open_ranges_tell_without_samples(job, name, flag):
    text, _ = finding(job(f'range main 10s 20s "{name}" flags={flag}', f"range main 10s 20s load flags={flag}"))
    assert f"rank 0 has waited 20.0 s in {name}. Rank 1 never entered it: it is in no API call since launch" in text
    assert "in range load" in text


def test_the_root_of_a_broadcast_may_have_left_it(job):
    assert "Rank 1 is not in it" in finding(job(samples("f:a.c:1,!MPI_Bcast:libmpi.so"), samples(ASLEEP)))[0]


def test_a_ring_that_holds_only_the_hang(job):
    ranks = [
        process(0, 'window main 20s 10s ""\n' + samples(ALLREDUCE, 20), before=""),
        process(1, samples(ASLEEP, 20), before=""),
    ]
    assert "rank 0 has waited at least 9.90 s in MPI_Allreduce" in finding(job(*ranks))[0]


def test_a_working_rank_is_not_blamed_beside_a_stuck_one(job):
    text, rows = finding(job(samples(ALLREDUCE), samples(ASLEEP), steps(10, 30) + samples("f:a.c:1")))
    assert roles(rows) == ["waiting", "absent", "working"] and MAY_BE_NO_MEMBER in text


HEALTHY = {
    "a rank is validating": (samples(ALLREDUCE), steps(10, 30) + samples("validate:app.c:5")),
    "all step, and mostly wait": (steps(10, 30) + samples(ALLREDUCE),) * 2,
    "the wait has just begun": (samples("f:a.c:1", 10, 29.5) + samples(ALLREDUCE, 29.5), samples(ASLEEP)),
    "the wait is over": (samples(ALLREDUCE, 10, 25) + samples("f:a.c:1", 25), samples(ASLEEP)),
    "finalize": (samples("f:a.c:1,!MPI_Finalize:libmpi.so,!MPI_Barrier:libmpi.so"), samples(ASLEEP)),
    "destroying a communicator": ("range main 10s 20s ncclCommDestroy flags=unfinished", samples(ASLEEP)),
    "it ended well": (process(0, samples(BARRIER), "exit_code=0"), process(1, samples(ASLEEP), "exit_code=0")),
    "the slow rank keeps coming": (
        samples(ALLREDUCE),
        samples(ASLEEP, 10, 28) + samples(ALLREDUCE, 28, 28.1) + samples(ASLEEP, 28.1),
    ),
    "a build": (samples(ALLREDUCE), "call main 10s 20s clBuildProgram flags=compiles,unfinished"),
    "a thread serves messages": (
        "thread side 5\n" + samples("f:a.c:1,!MPI_Recv:libmpi.so").replace("main", "side"),
        samples(ASLEEP),
    ),
    "the others are being ended": (
        process(0, samples(ALLREDUCE, 28), before=steps(1, 28)),
        process(1, samples(ASLEEP, 27, 28), before=steps(1, 28)),
    ),
    "every step is that slow": tuple(
        process(rank, samples(stack, 1), before=steps(1, 31, 10)) for rank, stack in enumerate([ALLREDUCE, ASLEEP])
    ),
    "every range is that slow": (
        "range main 1100ms 15s gloo:barrier\nrange main 17s 13s gloo:barrier flags=unfinished",
        samples(ASLEEP),
    ),
    "a rank is starting": (process(0, samples(BARRIER, 25)), process(1, samples(ASLEEP, 25), before="")),
}


@pytest.mark.parametrize("case", HEALTHY)
def test_no_false_alarm(job, case):
    assert_no_hang(job(*HEALTHY[case]))


def test_short_steps_and_a_slow_start_excuse_no_hang(job):
    waits = process(0, samples(ALLREDUCE, 1), before=steps(1, 1.1) + steps(15, 27))
    assert roles(finding(job(waits, process(1, samples(ASLEEP, 27), before=steps(15, 27))))[1]) == ["waiting", "absent"]


def test_a_process_with_no_rank_has_no_hang(make_trace):
    assert_no_hang([make_trace("thread main 1\n" + samples(ALLREDUCE))])


def nccl(function, communicator, at, correlation, is_overdue=True):
    text = (
        f'range main {at}s 1ms nccl{function} category=NCCL "args.NCCL communicator ID={communicator}"\n'
        f"call main {at * 10**6 + 100}us 10us launch flags=launches correlation={correlation} stack=sync:t.py:7\n"
    )
    return text + f"overdue gpu {at + 2}s 0 ncclDevKernel correlation={correlation}\n" * is_overdue


def member(communicator):
    return f'range main 1ms 1ms ncclCommInitRank category=NCCL "args.NCCL communicator ID={communicator}"\n'


@pytest.mark.parametrize("is_overdue", [True, False])
def test_nccl_blames_only_the_communicators_members(job, is_overdue):
    asleep = samples(ASLEEP, state="blocked")
    ranks = nccl("AllReduce", 0x22, 10, 50000, is_overdue), member(0x22) + asleep, member(0x33) + asleep
    text, rows = finding(job(*ranks, extra="nccl:22:0=2"))
    assert text == (
        "Possible hang: rank 0 has waited 20.0 s in ncclAllReduce on communicator 0x22, at sync (t.py:7). "
        "Rank 1 never entered it: it is blocked in nanosleep, at load (app.c:40). Rank 2 is no member."
    )
    assert [(row["role"], row["group"]) for row in rows] == [("waiting", "0x22"), ("absent", None), ("unrelated", None)]
    text, rows = finding(job(*ranks))
    assert MAY_BE_NO_MEMBER in text


def test_a_collective_behind_a_ranks_own_hung_kernel_was_not_entered(job):
    own = "call main 10s 10us cuLaunchKernel flags=launches correlation=40000\n"
    own += "overdue gpu 12s 0 endless correlation=40000\n"
    text, rows = finding(job(nccl("AllGather", 1, 10, 50000), own + nccl("AllGather", 1, 11, 50000, False)))
    assert roles(rows) == ["waiting", "absent"] and "unfinished work, endless," in text


def test_launches_that_go_on_without_results_are_no_nccl_hang(job):
    launches = "".join(nccl("AllReduce", 1, at, 50000 + at, False) for at in range(10, 31))
    assert_no_hang(job(launches, launches))


def test_no_public_trace_has_a_hang():
    paths = [path for folder in shared("corpus").glob("*/") for path in folder.rglob("*")]
    results = [gpuline("report", path, "--table=hang", "--format=json", status=None) for path in paths]
    read = [strict_json(result.stdout) for result in results if result.returncode == 0]
    assert len(read) > 40 and all(result["hang"] == [] for result in read)
