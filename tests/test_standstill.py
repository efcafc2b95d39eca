"""Where each thread stands at a trace's end, and which work is unfinished."""

import random

import pytest

from harness import program, report, run

SECOND = 10**9
STUCK = """
    recording 0 40s
    process 100 name=solver rank=3
    thread main 100 name=main
    thread one 101
    thread two 102
    thread early 103
    stream gpu 7
    call early 1s 1ms clCreateContext
    stack_sample early 2s 0 "" stack=start:app.c:90 detail=running
    call main 1s 1ms clEnqueueNDRangeKernel flags=launches correlation=1
    kernel gpu 2s 1ms done correlation=1
    call main 9s 1ms clEnqueueNDRangeKernel flags=launches correlation=2{cut} stack=main:app.c:10,step:app.c:20
    call main 9500ms 1ms clEnqueueNDRangeKernel flags=launches correlation=3{cut}
    overdue gpu 10s 0 endless correlation=2
    range main 8s 32s step flags={open}
    range main 5s 35s epoch flags={open}
    call main 10s 30s clFinish flags=waits,{open} stack=main:app.c:10,step:app.c:21
    stack_sample main 3s 0 "" stack=main:app.c:5 detail=running
    stack_sample main 39990ms 0 "" stack=main:app.c:10,step:app.c:21,!clFinish:libcl.so,!futex:libc.so detail=blocked
    stack_sample one 39990ms 0 "" stack=work:app.c:50,!read:libc.so detail=blocked
    stack_sample two 39990ms 0 "" stack=work:app.c:50,!read:libc.so detail=blocked
"""
KILLED = STUCK.format(open="unfinished", cut="")
SAVED = STUCK.format(open="cut", cut=" flags=launches,cut")


def standstill(form, trace, *end_ns):
    return run(program("standstill"), form, trace, *end_ns).stdout.splitlines()


def threads(trace, *options):
    return {row["tid"]: row for row in report(trace, "threads", options=options)["threads"]}


@pytest.mark.parametrize("text", [KILLED, SAVED], ids=["killed", "saved"])
@pytest.mark.parametrize("part", [(), (3 * SECOND,)], ids=["whole", "part"])
def test_the_text_gives_each_thread_and_the_oldest_work(make_trace, text, part):
    trace = make_trace(text)
    assert standstill("full", trace, *part) == [
        'rank 3, solver (pid 100), thread 100 "main": blocked in clFinish for 30.0 s, at step (app.c:21)',
        "  ranges: epoch > step",
        "  stack:",
        "    futex (libc.so)",
        "    clFinish (libcl.so)",
        "    step (app.c:21)",
        "    main (app.c:10)",
        "rank 3, solver (pid 100), threads 101, 102: blocked in read, at work (app.c:50)",
        "  stack:",
        "    read (libc.so)",
        "    work (app.c:50)",
        "rank 3, solver (pid 100), oldest unfinished work: endless, launched 31.0 s ago by clEnqueueNDRangeKernel at "
        "step (app.c:20), on stream 7; 2 launches have no result",
    ]
    assert standstill("brief", trace, *part) == [
        "rank 3, thread 100: blocked in clFinish for 30.0 s, at step (app.c:21), in range step",
        "rank 3, threads 101 and 1 more: blocked in read, at work (app.c:50)",
        "rank 3, oldest unfinished work: endless, launched 31.0 s ago by clEnqueueNDRangeKernel at step (app.c:20); "
        "2 launches have no result",
    ]


@pytest.mark.parametrize("options", [(), ("--end=3s",)])
def test_the_table_has_each_thread_whatever_the_part(make_trace, options):
    rows = threads(make_trace(KILLED), *options)
    keys = "rank", "state", "call", "call_ns", "ranges", "function", "line", "inside", "seen_ns"
    assert {tid: [row[key] for key in keys] for tid, row in rows.items()} == {
        100: [3, "blocked", "clFinish", 30 * SECOND, "epoch > step", "step", 21, "clFinish", 40 * SECOND],
        101: [3, "blocked", None, None, None, "work", 50, "read", 40 * SECOND],
        102: [3, "blocked", None, None, None, "work", 50, "read", 40 * SECOND],
        103: [3, "ended", None, None, None, "start", 90, None, 2 * SECOND],
    }


def test_without_samples_there_are_the_site_and_the_last_call(make_trace):
    trace = make_trace("""
        recording 0 60s
        thread main 1
        thread other 2
        window main 20s 40s ""
        call main 20s 40s clFinish flags=cut stack=main:app.c:10
        range other 20s 1s ended flags=cut
        call other 22s 1s clFlush
    """)
    assert standstill("full", trace) == [
        "process (pid 100), thread 1: in clFinish for at least 40.0 s, at main (app.c:10)",
        "  called from:",
        "    main (app.c:10)",
        "process (pid 100), thread 2: in no API call since clFlush, 37.0 s ago",
        "No launched work is unfinished.",
    ]


def test_a_stack_from_before_the_last_call_is_not_the_threads_own(make_trace):
    trace = make_trace("""
        thread main 1
        stack_sample main 1ms 0 "" stack=load:app.c:5 detail=blocked
        call main 2ms 1ms clFlush
    """)
    assert [threads(trace)[1][key] for key in ("state", "stack")] == [None, None]


def test_only_the_last_numbered_file_of_a_process_counts(make_trace):
    text = "process 100 uid=5\nthread main 1\ncall main {0}s 1s call{0} flags=cut"
    files = [make_trace(text.format(second), name=f"{second}.gpuline") for second in (1, 7, 3)]
    assert [row["call"] for row in report(files, "threads")["threads"]] == ["call7"]


@pytest.mark.parametrize("seed", range(5))
def test_the_innermost_ranges_are_kept_in_order(make_trace, seed):
    generator = random.Random(seed)
    starts = generator.sample(range(100), generator.choice([3, 16, 17, 60]))
    trace = make_trace(
        "thread main 1\n" + "".join(f"range main {at} {100 - at} r{at} flags=unfinished\n" for at in starts)
    )
    names = ["…"] * (len(starts) > 16) + [f"r{at}" for at in sorted(starts)[-16:]]
    assert threads(trace)[1]["ranges"] == " > ".join(names)


GRAPH = """
    recording 0 40s
    thread main 100
    stream gpu 7
    call main 1s 1ms cudaGraphLaunch flags=launches correlation=1
    kernel gpu 2s 1ms layer correlation=1
    overdue gpu 3s 0 layer correlation=1
"""
BLOCKED = """
    recording 0 40s
    thread main 100
    stream gpu 7
    call main 1s 39s cudaLaunchKernel flags=unfinished
    overdue gpu 3s 0 layer correlation=1
"""


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (GRAPH, "layer, launched 39.0 s ago by cudaGraphLaunch"),
        (GRAPH + "kernel gpu 2001ms 5s layer correlation=1", None),
        (GRAPH + "kernel gpu 2001ms 950ms layer correlation=1", None),
        (GRAPH + "kernel gpu 0 0 layer correlation=1 flags=bad_time", None),
        (GRAPH.replace("call", "#"), None),
        (BLOCKED, "layer, launched 39.0 s ago by cudaLaunchKernel"),
        (BLOCKED.replace("1s 39s", "4s 36s"), None),
    ],
    ids=["node", "ended later", "ended just before", "untimed", "launch is gone", "blocked launch", "a later launch"],
)
def test_overdue_work_is_unfinished_though_its_launch_has_results_or_no_correlation(make_trace, text, found):
    last = standstill("brief", make_trace(text))[-1]
    assert last == (f"process, oldest unfinished work: {found}" if found else "No launched work is unfinished.")


@pytest.mark.parametrize(("last_call", "function"), [("9999ms", "poll"), ("9900ms", None)])
def test_a_thread_that_polls_keeps_the_stack_from_before_its_last_call(make_trace, last_call, function):
    trace = make_trace(f"""
        recording 0 10s
        thread main 100
        stack_sample main 9890ms 0 "" stack=main:app.c:10,poll:app.c:30 detail=running
        call main {last_call} 1us clGetEventInfo repeat=2 every=2us
    """)
    assert threads(trace)[100]["function"] == function
