"""The name of work that hangs, and the results of the work around it, on PoCL and on the fake CUDA and ROCm.

On a busy machine any work can be overdue, so these look only at the work that hangs and what is behind it.
"""

import itertools
import re
import time

import pytest

import rocm_fakes
from cuda_fakes import fake_environment, needs_fakes
from export_cases import export
from hangs import TRACE, hung, launch_of, matches_its_result, open_calls, overdue, results, rows
from harness import gpuline, problems, program, report

OPENCL, CUDA = program("opencl_cases"), program("cuda_hang_cases")
SECOND = 10**9


def named(*names):
    return lambda: set(names) <= set(overdue())


def named_while_waiting(name):
    return lambda: name in overdue() and open_calls() in (["cudaDeviceSynchronize"], ["hipDeviceSynchronize"])


def stay_hung():
    """For long enough that an event which repeats would have done so."""
    time.sleep(0.7)


def assert_healthy():
    health = report(TRACE, "health")["health"]
    assert health["complete"] and not health["problems"], health


# ---- Reading


def test_it_changes_no_table_and_no_health(make_trace):
    run = """
        thread t 1
        stream s 1
        range t 0 9ms step repeat=3 every=10ms
        call t 1ms 10us launch flags=launches correlation=1 repeat=4 every=7ms
        kernel s 2ms 3ms gemm correlation=1 repeat=3 every=7ms
        call t 23ms 20ms wait flags=waits,unfinished
    """
    notes = "overdue s 3ms 0 gemm correlation=1\noverdue s 30ms 0 stuck correlation=4\noverdue t 31ms 0 x correlation=4"
    trace = make_trace(run)
    listed = gpuline("report", trace, "--table=?", status=2).stderr
    tables = re.search(r"The tables are (.*)\.", listed)[1].split(", ")
    without = report(trace, *tables)
    trace = make_trace(run + notes)
    assert report(trace, *tables) == without
    assert problems(without) == {"launch_without_work": 1, "unfinished_call": 1}
    assert "overdue" not in gpuline("export", trace, "--format=paddle", "-o", "plain").stderr


@pytest.mark.parametrize("format", ["gpuline", "chrome", "sqlite", "perfetto"])
def test_our_own_formats_keep_its_place_and_its_launch(make_trace, format):
    trace = make_trace(
        "thread t 1\nstream s 7\noverdue s 5us 0 stuck correlation=4\noverdue t 6us 0 other correlation=5"
    )
    export(trace, format, output=TRACE)
    assert rows("SELECT kind, name, start_ns, duration_ns, stream, correlation FROM events ORDER BY start_ns") == [
        ("overdue", "stuck", 0, 0, 7, 4),
        ("overdue", "other", 1000, 0, None, 5),
    ]


# ---- OpenCL


@pytest.mark.no_tsan
def test_opencl_names_the_head_of_a_queue_that_the_program_waits_for():
    with hung(OPENCL, "hangs_in_finish", until=lambda: "second" in overdue() and results()["first"] == 8):
        stay_hung()
        assert results() == {"first": 8} and "third" not in overdue()
        assert launch_of("second") == [("clEnqueueNDRangeKernel",)]
    assert results() == {"first": 8, "second": 1, "third": 200}
    assert matches_its_result("second")
    assert_healthy()


@pytest.mark.no_tsan
def test_opencl_names_a_transfer_whose_own_call_blocks():
    with hung(OPENCL, "hangs_in_read", until=named("Memcpy DtoH")):
        stay_hung()
    assert matches_its_result("Memcpy DtoH") and launch_of("Memcpy DtoH") == [("clEnqueueReadBuffer",)]
    assert_healthy()


@pytest.mark.no_tsan
@pytest.mark.parametrize(("driver", "call"), [("pthread", "clEnqueueReadBuffer"), ("basic", "clEnqueueNDRangeKernel")])
def test_opencl_names_a_kernel_that_spins_and_not_the_read_behind_it(driver, call):
    with hung(OPENCL, "spins_before_read", until=named("spin_on_flag"), env={"POCL_DEVICES": driver}):
        stay_hung()
        assert overdue() == ["spin_on_flag"]
        assert open_calls() == [call]
    assert matches_its_result("spin_on_flag")
    assert_healthy()


@pytest.mark.no_tsan
def test_a_ring_keeps_it():
    with hung(OPENCL, "hangs_in_finish", until=named("second"), options=["--ring=8M"]):
        pass
    assert matches_its_result("second")


# ---- CUDA


def cuda_problems():
    """The program exits while its main thread still waits."""
    return {kind: count for kind, count in problems(report(TRACE, "health")).items() if kind != "unfinished_call"}


def cuda_hung(*case, until, faults="", major=13, **env):
    return hung(CUDA, *case, until=until, env=fake_environment(faults, major, **env), options=["--on-stall", "600s"])


@needs_fakes
@pytest.mark.recorder
@pytest.mark.parametrize(
    ("major", "faults", "count"),
    [(13, "", 5), (12, "longer", 5), (13, "", 3000), (13, "duplicate", 5), (13, "wrap", 60)],
)
def test_cuda_gives_the_work_that_shares_a_buffer_with_a_hung_kernel(major, faults, count):
    finished = {"before": count, "beside": count, "Memset": 1}
    with cuda_hung("among_others", count, major=major, faults=faults, until=named_while_waiting("spin_on_flag")):
        stay_hung()
        assert (results(), overdue()) == (finished, ["spin_on_flag"])
        assert launch_of("spin_on_flag") == [("cudaLaunchKernel",)]
    assert results() == {**finished, "spin_on_flag": 1} and matches_its_result("spin_on_flag")
    assert rows("SELECT bytes FROM allocation_events") == [(64,)]
    assert set(cuda_problems()) == ({"cuda_duplicates"} if faults == "duplicate" else set())
    assert rows("SELECT count(*) FROM kernel_events WHERE name = 'before' AND abs(duration_ns - 2000) < 200") == [
        (count,)
    ]


@needs_fakes
def test_cuda_names_a_kernel_whose_own_launch_blocks():
    with cuda_hung("first_launch", faults="launch_blocking", until=named("spin_on_flag")):
        assert open_calls() == ["cudaLaunchKernel"]


@needs_fakes
def test_cuda_names_a_kernel_that_hangs_for_long_with_no_watch_for_stalls():
    with hung(CUDA, "among_others", 5, until=named_while_waiting("spin_on_flag"), env=fake_environment()):
        times = "SELECT o.start_ns - c.start_ns FROM events o JOIN call_events c USING (pid, correlation)"
        assert rows(f"{times} WHERE o.kind = 'overdue'")[0][0] >= 5e9


@needs_fakes
def test_cuda_names_the_head_of_each_stream():
    with cuda_hung("two_streams", 500, until=named("spin", "spin_elsewhere")):
        stay_hung()
        assert rows("SELECT name, stream FROM events WHERE kind = 'overdue' ORDER BY 1") == [
            ("spin", 13),
            ("spin_elsewhere", 7),
        ]


@needs_fakes
def test_cuda_names_the_node_of_a_graph():
    with cuda_hung("in_a_graph", until=named("spin_on_flag")):
        assert (results(), overdue()) == ({"before": 1}, ["spin_on_flag"])
        assert launch_of("spin_on_flag") == [("cudaGraphLaunch",)]


@needs_fakes
def test_cuda_does_not_blame_a_kernel_that_cupti_could_not_time():
    with cuda_hung("among_others", 15, faults="untimed", until=overdue):
        assert overdue()[0] == "spin_on_flag"


@needs_fakes
@pytest.mark.parametrize(
    ("faults", "name", "early", "problem"),
    [
        ("held_raw", "spin_on_flag", 0, {}),
        ("held_offset", "spin_on_flag", 5, {"cuda_early_times_changed": 11}),
        ("held_stale", "before", 0, {"cuda_overdue_unsure": 11}),
    ],
)
def test_cuda_loses_and_repeats_nothing_whatever_a_held_buffer_shows(faults, name, early, problem):
    with cuda_hung("among_others", 5, faults=faults, until=named_while_waiting(name)):
        stay_hung()
        assert results()["before"] == early
    assert results() == {"before": 5, "beside": 5, "Memset": 1, "spin_on_flag": 1}
    assert cuda_problems() == problem


@needs_fakes
@pytest.mark.parametrize("setting", [{"faults": "held_blank"}, {"GPULINE_CUPTI_EARLY": 0}])
def test_cuda_names_nothing_where_it_cannot_look(setting):
    with cuda_hung("among_others", 5, until=lambda: open_calls() == ["cudaDeviceSynchronize"], **setting):
        time.sleep(1)
    assert (results(), overdue()) == ({"before": 5, "beside": 5, "Memset": 1, "spin_on_flag": 1}, [])
    assert cuda_problems() == {}


# ---- ROCm


class HipScript(rocm_fakes.Script):
    def __init__(self):
        super().__init__()
        for number, name in enumerate(["before", "stuck", "behind", "beside"], 1):
            self.symbol(number, name)

    def enqueue(self, number, ns, queue=1):
        """The kernel runs from now, and nothing waits for it."""
        self.add("kernel", 0, 1, ns, 1, queue, number, next(self.dispatches), 0, 0, 64, 1, 1, 64, 1, 1)

    def hung(self, until, version="7.1"):
        return hung(*self.write(), until=until, env=rocm_fakes.environment(version))


@pytest.mark.recorder
@pytest.mark.parametrize("version", ["6.2", "7.0", "7.1"])
def test_rocm_names_the_head_of_a_stream(version):
    script = HipScript()
    for number, ns, stream in [(1, 1000, 1), (2, 1000 * SECOND, 1), (3, 1001 * SECOND, 1), (4, 1000, 2)]:
        with script.inside("hipLaunchKernel", stream=stream):
            script.enqueue(number, ns, queue=stream)
    with script.inside("hipDeviceSynchronize"):
        script.add("input")
    with script.hung(named_while_waiting("stuck"), version):
        stay_hung()
        assert results() == {"before": 1, "beside": 1}
        assert rows("SELECT name, stream FROM events WHERE kind = 'overdue'") == [("stuck", 1)]
        assert launch_of("stuck") == [("hipLaunchKernel",)]


def test_rocm_names_a_kernel_whose_own_launch_blocks():
    script = HipScript()
    with script.inside("hipLaunchKernel"):
        script.enqueue(2, 1000 * SECOND)
        script.add("input")
    with script.hung(named("stuck")):
        assert open_calls() == ["hipLaunchKernel"]


def test_rocm_remembers_a_kernel_however_many_pass_it():
    script = HipScript()
    with script.inside("hipLaunchKernel", stream=1):
        script.enqueue(2, 1000 * SECOND)
    with script.inside("hipGraphLaunch", stream=2):
        for _ in range(40_000):
            script.enqueue(4, 1)
    script.add("input")
    with script.hung(lambda: overdue() and results()["beside"] == 40_000):
        stay_hung()
        assert overdue() == ["stuck"]


def test_rocm_does_not_blame_a_kernel_whose_record_was_dropped():
    script = HipScript()
    script.add("drop", 1)
    script.launch(1)
    script.launch(4)
    script.add("sleep", 1000)
    with script.inside("hipLaunchKernel"):
        script.enqueue(2, 1000 * SECOND)
    script.add("input")
    with script.hung(overdue):
        assert overdue() == ["stuck"]


def test_a_deep_queue_that_moves_is_not_overdue():
    script = HipScript()
    with script.inside("hipGraphLaunch"):
        for ms in itertools.islice(itertools.count(5, 5), 300):
            script.enqueue(1, ms * SECOND // 1000)
    script.add("sleep", 1700)
    script.record("7.1")
    assert (results(), overdue()) == ({"before": 300}, [])
