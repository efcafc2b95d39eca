"""record --metrics-file, checked by the real promtool and node_exporter."""

import os
import random
import socket
import subprocess
import urllib.error
import urllib.request
from itertools import pairwise
from pathlib import Path

import pytest

from harness import program, record, report, run
from live_jobs import Metrics, check_with_promtool, job, metrics_in, prometheus_tool
from recordings import SCENARIO, stopped, wait_for

AWKWARD_NAMES = [r"quote\"back\\slash", r"two\nlines", r"bad\xff", r"bad\xfe", r"nul\x00l", "{a=b} 1", "é" * 400]


def scrape(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    options = ["--collector.disable-defaults", "--collector.textfile", f"--collector.textfile.directory={folder}"]
    pages = []

    def answers():
        try:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            pages.append(opener.open(f"http://{address}/metrics", timeout=30).read().decode())
        except urllib.error.URLError:
            assert exporter.poll() is None
        return pages

    command = [prometheus_tool("prometheus-node-exporter"), *options, f"--web.listen-address={address}"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as exporter:
        try:
            wait_for(answers)
        finally:
            exporter.kill()
    assert "\nnode_textfile_scrape_error 0\n" in pages[0]
    return Metrics(pages[0])


def in_parts(trace, edges):
    return run(program("live_parts"), trace, *edges).stdout


@pytest.mark.no_tsan
@pytest.mark.parametrize("options", [[], ["--ring", "256K"]])
def test_the_totals_are_the_drivers_own(options):
    with job("--metrics-file", "m.prom", *options) as running:
        running.do("steps 1")
        running.send("run 10")
        wait_for(lambda: metrics_in().one("all_kernel_calls_total"))
        live = Path("m.prom").read_text()
        running.do("steps 5 300")
        count, ns = running.answer()
        running.finish()
    check_with_promtool(live)
    assert Metrics(live).one("running") == 1
    assert Metrics(live).one("step_seconds") >= 0.010

    check_with_promtool(Path("m.prom").read_text())
    last = metrics_in()
    assert last.all("kernel_calls_total", "kernel") == {"forward": count}
    assert last.ns("kernel_seconds_total") == pytest.approx(ns, rel=1e-3)
    assert last.ns("device_busy_seconds_total") == pytest.approx(ns, rel=1e-3)
    assert last.one("device_idle_seconds_total", cause="host") >= 1.5 + 0.010 * (count - 6)
    ended = ["running", "seconds_since_progress", "lost_records_total", "unexamined_seconds_total"]
    assert [last.one(name) for name in ended] == [0, 0, 0, 0]
    if not options:
        (device,) = report("t.gpuline", "breakdown")["breakdown"]
        assert last.ns("device_idle_seconds_total") == pytest.approx(device["idle_ns"], rel=1e-3)


@pytest.mark.no_tsan
def test_node_exporter_serves_two_ranks_of_which_one_hangs():
    Path("metrics").mkdir()
    option = ["--metrics-file", "metrics/rank%rank%.prom"]
    with (
        job(*option, trace="0.gpuline", env=["RANK=0"]) as first,
        job(*option, trace="1.gpuline", env=["RANK=1"]) as second,
    ):
        first.do("steps 1")
        first.send("run 5")
        second.do("steps 7")
        second.send("hang")
        wait_for(
            lambda: (
                metrics_in("metrics/rank1.prom").ns("seconds_since_progress") > 4e9
                and metrics_in("metrics/rank1.prom").one("all_kernel_calls_total") == 7
            )
        )
        scraped = scrape("metrics")
    quiet = scraped.all("seconds_since_progress", "recording")
    assert quiet["rank0"] < quiet["rank1"]
    assert scraped.one("kernel_calls_total", recording="rank1", kernel="forward") == 7
    # What the unfinished kernel will turn out to have done is not idle time yet.
    assert sum(scraped.values("device_idle_seconds_total", rank="1")) < quiet["rank1"] - 2
    assert scraped.one("device_busy_seconds_total", rank="0") > 0


@pytest.mark.no_tsan
def test_idle_time_grows_while_the_host_launches_nothing_and_no_counter_falls():
    seen = []
    with job("--metrics-file", "m.prom") as running:
        running.do("steps 3")
        wait_for(lambda: seen.append(metrics_in()) or seen[-1].ns("device_idle_seconds_total", cause="host") > 1e9)
    for before, after in pairwise(seen):
        for name, labels, value in before.samples:
            assert not name.endswith("_total") or after.one(name, **labels) >= value


@pytest.mark.recorder
def test_each_file_replaces_the_last_whole_and_lost_records_are_counted():
    options = ["--metrics-file", "m.prom", "--spool-limit", "256K"]
    with job(*options, command=[SCENARIO, "obedient", 0]) as running:
        assert running.order("work 1") == "done"
        with open("m.prom") as held:
            with stopped(running.launcher):
                assert running.order("work 100000") == "done"
            wait_for(lambda: metrics_in().one("lost_records_total"))
            assert Metrics(held.read()).one("lost_records_total") == 0
        running.finish()
    assert metrics_in().one("lost_records_total") == report("t.gpuline", "health")["health"]["lost_records"]
    assert sorted(os.listdir()) == ["m.prom", "t.gpuline", "t.gpuline.log"]


@pytest.mark.recorder
def test_a_folder_that_goes_away_is_said_once_and_the_recording_goes_on():
    Path("metrics").mkdir()
    with job("--metrics-file", "metrics/m.prom", command=[SCENARIO, "obedient", 0]) as running:
        assert running.order("work 5") == "done"
        os.rename("metrics", "gone")
        running.wait_for_message("--metrics-file: cannot write metrics/m.prom")
        Path("metrics").mkdir()
        wait_for(Path("metrics/m.prom").exists)
        running.finish()
    assert running.messages.count("\n") == 1
    assert report("t.gpuline", "markers")["health"]["complete"]


@pytest.mark.recorder
def test_two_recordings_that_share_a_file_are_told():
    option, command = ["--metrics-file", "m.prom"], [SCENARIO, "obedient", 0]
    with job(*option, trace="a.gpuline", command=command) as a, job(*option, trace="b.gpuline", command=command) as b:
        wait_for(lambda: "something else writes m.prom too" in a.messages + b.messages)


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("absent/m.prom", 1, "Make its folder first"),
        (".", 1, "is a folder"),
        ("t.gpuline", 1, "is the trace"),
        ("%z", 2, "unknown %z"),
    ],
)
def test_a_path_that_will_not_do_is_refused_before_the_program_runs(path, status, message):
    assert message in record("t.gpuline", "touch", "ran", options=["--metrics-file", path], status=status).stderr
    assert not os.listdir()


@pytest.mark.no_tsan
def test_every_capture_counts_however_short():
    with job("--metrics-file", "m.prom", "--schedule", "skip=1,wait=4,active=3,repeat=6") as running:
        running.do("steps 60 5")
        running.finish()
    result = report("t.gpuline", "kernels", "breakdown")
    assert metrics_in().one("all_kernel_calls_total") == result["kernels"][0]["calls"] == 18
    assert metrics_in().ns("device_busy_seconds_total") == pytest.approx(result["breakdown"][0]["busy_ns"], rel=1e-3)
    # Each capture has three steps, and each pause four.
    assert metrics_in().ns("device_idle_seconds_total") < 2 * result["breakdown"][0]["idle_ns"]
    assert metrics_in().one("unexamined_seconds_total") == 0


def test_a_program_that_cannot_start_leaves_no_file_that_says_it_runs():
    Path("broken").write_text("#!/absent/interpreter\n")
    Path("broken").chmod(0o755)
    assert record("t.gpuline", "./broken", options=["--metrics-file", "m.prom"], status=None).returncode
    assert metrics_in().one("running") == 0


@pytest.mark.system_program
def test_the_file_goes_on_while_a_child_outlives_the_program():
    script = f"(until [ -e go ]; do sleep 0.05; done; exec {SCENARIO} work 5) >/dev/null 2>&1 </dev/null &"
    record("t.gpuline", "sh", "-c", script, options=["--metrics-file", "m.prom"])
    assert metrics_in().one("running") == 1
    Path("go").touch()
    wait_for(lambda: metrics_in().one("running") == 0)


def test_devices_that_share_a_number_and_a_name_keep_their_own_series(make_trace):
    lines = (f"process {i}\ndevice 0 name=H100 uuid=GPU-{i}\nstream s{i} 7\nkernel s{i} 0 {i}ms k" for i in (1, 2))
    metrics = Metrics(in_parts(make_trace("\n".join(lines)), [0, 2_000_000]))
    assert metrics.all("device_busy_seconds_total", "device_id") == {"GPU-1": 0.001, "GPU-2": 0.002}


def test_a_kernel_counts_once_where_a_part_ends_just_before_it_does(make_trace):
    trace = make_trace("stream gpu 7\nkernel gpu 0 1ms k")
    assert Metrics(in_parts(trace, [0, 999_990])).one("all_kernel_calls_total") == 1
    assert Metrics(in_parts(trace, [999_990, 1_000_000])).one("all_kernel_calls_total") is None


def test_names_stay_text_in_labels(make_trace):
    kernels = "\n".join(f'kernel gpu {100 * i + 10} 50 "{name}"' for i, name in enumerate(AWKWARD_NAMES))
    text = in_parts(make_trace(f'device 0 name="G\\"P\\\\U\\n"\nstream gpu 7\n{kernels}'), [0, 1000])
    check_with_promtool(text)
    Path("metrics").mkdir()
    Path("metrics/m.prom").write_text(text)
    scraped = scrape("metrics")
    assert scraped.all("kernel_calls_total", "kernel") == {
        'quote"back\\slash': 1,
        "two\nlines": 1,
        "bad\ufffd": 2,
        "nul\ufffdl": 1,
        "{a=b} 1": 1,
        "é" * 126 + "…": 1,
    }
    assert list(scraped.all("device_busy_seconds_total", "device_name")) == ['G"P\\U\n']


def test_only_the_twenty_kernels_with_most_time_have_a_series(make_trace):
    kernels = "\n".join(f"kernel gpu {10_000 * i} {i} k{i}" for i in range(1, 3001))
    metrics = Metrics(in_parts(make_trace(f"stream gpu 7\n{kernels}"), range(0, 31_000_001, 1_000_000)))
    assert set(metrics.all("kernel_calls_total", "kernel")) == {f"k{i}" for i in range(2981, 3001)}
    assert metrics.one("all_kernel_calls_total") == 3000


@pytest.mark.parametrize("seed", range(30))
def test_parts_add_up_to_the_whole_wherever_they_are_cut(make_trace, seed):
    chance = random.Random(seed)
    end, lines, busy, correlation = 20_000, ["recording 0 20000us", "thread main 1"], {}, 0
    for device in range(chance.randint(1, 3)):
        lines.append(f"device {device}")
        busy[str(device)] = set()
        for stream in range(chance.randint(1, 3)):
            lines.append(f"stream s{device}{stream} {stream}")
            start = chance.randrange(200, 5000)
            for _ in range(chance.randint(1, 12)):
                length, correlation = chance.choice([1, 20, 900]), correlation + 1
                launch = start - chance.choice([5, 150])
                lines.append(f"call main {launch}us 2us launch correlation={correlation} flags=launches")
                lines.append(f"kernel s{device}{stream} {start}us {length}us k correlation={correlation}")
                busy[str(device)] |= set(range(start, start + length))
                start += length + chance.choice([0, 3, 300])
    edges = [0, *sorted(chance.sample(range(1, end), chance.randint(0, 8))), end]
    metrics = Metrics(in_parts(make_trace("\n".join(lines)), [1000 * edge for edge in edges]))
    for device, moments in busy.items():
        assert metrics.ns("device_busy_seconds_total", device=device) == 1000 * len(moments)
        assert metrics.ns("device_idle_seconds_total", device=device) == 1000 * (end - len(moments))
    assert metrics.one("all_kernel_calls_total") == correlation


def test_a_gap_keeps_its_cause_where_a_part_ends_inside_it(make_trace):
    trace = make_trace("""
        thread main 1
        stream gpu 7
        call   main 0 1us launch correlation=1 flags=launches
        kernel gpu 1us 999us k correlation=1
        call   main 2ms 5ms build flags=compiles
        call   main 9ms 1us launch correlation=2 flags=launches
        kernel gpu 9001us 999us k correlation=2
        recording 0 12ms
    """)
    metrics = Metrics(in_parts(trace, [1000, 3_000_000, 5_000_000, 12_000_000]))
    causes = {cause: round(s * 1e6) for cause, s in metrics.all("device_idle_seconds_total", "cause").items() if s}
    assert causes == {"first_use": 5000, "host": 1000 + 2001 + 2000}


def test_a_part_that_begins_in_a_gap_does_not_give_that_to_the_next_batch(make_trace):
    trace = make_trace("""
        recording 0 12ms
        thread main 1
        stream gpu 7
        call         main 9ms 1ms vkQueueSubmit correlation=1 flags=launches
        device_range gpu 10ms 2ms batch correlation=1 detail=1
        kernel       gpu 11ms 1ms k correlation=1
        device 1
        stream other 8
    """)
    metrics = Metrics(in_parts(trace, [0, 12_000_000]))
    causes = {cause: metrics.ns("device_idle_seconds_total", device="0", cause=cause) for cause in ["host", "batch"]}
    assert causes == {"host": 10_000_000, "batch": 1_000_000}
    assert metrics.ns("device_idle_seconds_total", device="1", cause="unknown") == 12_000_000
