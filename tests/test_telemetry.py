"""The telemetry table, step energy, advice, diff and exports, on traces that are made up."""

import bisect
import itertools
import random
import sys

import pytest

from export_cases import perfetto
from harness import BUILD, ROOT, gpuline, program, report, run, strict_json

MS = 1_000_000
NAMES = {"clock": "GPU clock (Hz)", "power": "GPU power (W)", "energy": "GPU energy (J)"}
NAMES |= {"capped": "GPU throttled: power (%)", "hot": "GPU throttled: thermal (%)", "limit": "GPU power limit (W)"}
NAMES |= {"celsius": "GPU temperature (C)", "used": "GPU memory used (B)", "total": "GPU memory total (B)"}


def reading(ms, track="sensors", **values):
    return "".join(f'sample {track} {ms}ms 0 "{NAMES[name]}" value={value}\n' for name, value in values.items())


def readings(from_ms, to_ms, track="sensors", watts=None, **values):
    """One each 100 ms, at both ends too. With `watts`, the energy is that times the time since 0."""
    return "".join(
        reading(ms, track, **values, **({"power": watts, "energy": watts * ms / 1000} if watts else {}))
        for ms in range(from_ms, to_ms + 1, 100)
    )


def device(number=0, suffix="", more=""):
    return f"device {number} name=H100 {more}\nstream gpu{suffix} 7\nstream sensors{suffix} 8 name=Telemetry\n"


def only_row(trace, *options):
    (row,) = report(trace, "telemetry", options=options)["telemetry"]
    return row


def subset(row, expected):
    return {key: row[key] for key in expected}


# Two seconds at full speed, and then two at the power limit. The device is busy but for the last second.
CAPPED = (
    device()
    + "kernel gpu 0 3s gemm\n"
    + readings(0, 1900, clock=2e9, watts=300, capped=0, hot=0, limit=700, celsius=60, used=1000, total=8000)
    + reading(2000, clock=2e9, power=700, energy=600, capped=0, hot=0)
    + "".join(
        reading(ms, clock=1.5e9, power=700, energy=600 + 0.7 * (ms - 2000), capped=100, hot=0, limit=700, celsius=80)
        for ms in range(2100, 4001, 100)
    )
)


def test_the_table_has_the_means_the_extremes_and_the_totals(make_trace):
    assert only_row(make_trace(CAPPED)) == {
        "rank": None,
        "device": 0,
        "device_name": "H100",
        "clock_hz": pytest.approx((2.1 * 2e9 + 1.9 * 1.5e9) / 4),
        "min_clock_hz": 1.5e9,
        "power_watts": 500,
        "max_power_watts": 700,
        "energy_joules": 2000,
        "throttled_ns": 2000 * MS,
        "reason": "power",
        "max_temperature_celsius": 80,
        "max_memory_bytes": 1000,
        "measured_ns": 4000 * MS,
        "busy_clock_hz": pytest.approx((2 * 2e9 + 1.5e9) / 3),
        "busy_throttled_ns": 1000 * MS,
        "memory_clock_hz": None,
        "power_limit_watts": 700,
        "temperature_celsius": 69.5,
        "memory_total_bytes": 8000,
    }


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        (["--end=1950ms"], {"min_clock_hz": 2e9, "energy_joules": 585, "throttled_ns": 0, "reason": None}),
        (["--start=2550ms"], {"clock_hz": 1.5e9, "energy_joules": 1015, "busy_throttled_ns": 450 * MS}),
        (["--start=2510ms", "--end=2520ms"], {"power_watts": 700, "energy_joules": None, "throttled_ns": 10 * MS}),
    ],
)
def test_a_part_has_its_own_figures(make_trace, part, expected):
    assert subset(only_row(make_trace(CAPPED), *part), expected) == expected


def test_what_a_device_lacks_is_null(make_trace):
    row = only_row(make_trace(device() + readings(0, 2000, clock=1e9)))
    known = {"device": 0, "device_name": "H100", "clock_hz": 1e9, "min_clock_hz": 1e9, "measured_ns": 2000 * MS}
    assert {key: value for key, value in row.items() if value is not None} == known


def test_a_single_reading_gives_its_values_and_no_time(make_trace):
    row = only_row(make_trace(device() + reading(5, clock=1e9, energy=3, capped=100)))
    assert (row["clock_hz"], row["measured_ns"], row["energy_joules"], row["throttled_ns"]) == (1e9, 0, None, None)


def test_a_programs_own_samples_are_no_telemetry(make_trace):
    trace = make_trace("thread main 101\n" + readings(0, 1000, "main", clock=1e9))
    assert report(trace, "telemetry")["telemetry"] == []
    assert "Telemetry" not in gpuline("report", trace).stdout


def test_gaps_and_pauses_are_not_measured(make_trace):
    windows = "thread main 101\nwindow main 0 7s on\nwindow main 7400ms 1100ms on\n"
    parts = [(0, 1000), (6000, 7000), (7500, 8500)]
    row = only_row(make_trace(windows + device() + "".join(readings(*part, watts=100, hot=50) for part in parts)))
    expected = {"measured_ns": 3000 * MS, "energy_joules": 300, "throttled_ns": 1500 * MS, "reason": "thermal"}
    assert subset(row, expected) == expected


def test_values_that_no_sensor_gives_do_no_harm(make_trace):
    odd = reading(0, clock="nan", power=1e308, energy=5, capped=1e300, used=-4)
    odd += reading(1000, clock="inf", power=-1e308, energy=-1e308, capped=1e300, hot=-7)
    trace = make_trace(device() + "kernel gpu 0 1s gemm\n" + odd)
    expected = {"clock_hz": None, "energy_joules": None, "throttled_ns": 1000 * MS, "max_memory_bytes": None}
    assert subset(only_row(trace), expected) == expected
    gpuline("report", trace)
    gpuline("diff", trace, trace)


@pytest.mark.parametrize("seed", range(6))
def test_the_figures_match_a_count_by_the_millisecond(make_trace, seed):
    rng = random.Random(seed)
    text, truths = "recording 0 9s\n", {}
    start, end = rng.randrange(2000), rng.randrange(6000, 9000)
    for number in rng.sample(range(3), 3):
        times = list(itertools.accumulate(rng.choice([50, 100, 130, 400, 100, 100, 2100]) for _ in range(25)))
        times = [ms for ms in times if ms < 9000]
        clocks, shares, watts = ([rng.randrange(1, 100) for _ in times] for _ in range(3))
        energies = itertools.accumulate(w * (b - a) / 1000 for w, a, b in zip(watts, [0, *times], times, strict=False))
        kernels = [(rng.randrange(8000), rng.randrange(1, 900)) for _ in range(8)]
        text += device(number, number) + "".join(f"kernel gpu{number} {at}ms {length}ms k\n" for at, length in kernels)
        for ms, clock, share, energy in zip(times, clocks, shares, energies, strict=True):
            text += reading(ms, f"sensors{number}", clock=clock * 1e7, capped=share, energy=energy)
        after = {ms: bisect.bisect_right(times, ms) for ms in range(start, end)}
        after = {ms: i for ms, i in after.items() if 0 < i < len(times) and times[i] - times[i - 1] <= 2000}
        busy = {ms for at, length in kernels for ms in range(at, at + length)}
        truths[number] = {
            "measured_ns": len(after) * MS,
            "clock_hz": sum(clocks[i - 1] * 1e7 for i in after.values()) / len(after),
            "throttled_ns": sum(shares[i] for i in after.values()) * MS / 100,
            "busy_throttled_ns": sum(shares[i] for ms, i in after.items() if ms in busy) * MS / 100,
            "energy_joules": round(sum(watts[i] for i in after.values()) / 1000, 2) if len(after) >= 1000 else -1,
        }
    rows = report(make_trace(text), "telemetry", options=[f"--start={start}ms", f"--end={end}ms"])["telemetry"]
    assert [row["device"] for row in rows] == [0, 1, 2]
    for row in rows:
        row["energy_joules"] = row["energy_joules"] or -1
        assert subset(row, truths[0]) == pytest.approx(truths[row["device"]], rel=1e-6, abs=0.011)


def test_text_and_sql_have_the_table(make_trace):
    trace = make_trace(CAPPED)
    text = gpuline("report", trace, env={"COLUMNS": 80}).stdout
    assert "1763 MHz" in text.partition("\nTelemetry\n")[2]
    rows = strict_json(gpuline("query", trace, "--format=json", "SELECT reason, energy_joules FROM telemetry").stdout)
    assert rows["rows"] == [{"reason": "power", "energy_joules": 2000}]


@pytest.mark.system_program
def test_python_has_the_table(make_trace):
    script = f"import gpuline; print(gpuline.open('{make_trace(CAPPED)}').telemetry.to_pylist()[0]['min_clock_hz'])"
    env = {"PYTHONPATH": ROOT / "python", "GPULINE_LIBRARY": BUILD / "lib/libgpuline.so.0"}
    assert float(run(sys.executable, "-c", script, env=env).stdout) == 1.5e9


def test_the_latest_reading_is_that_of_the_whole_trace(make_trace):
    text = device(0, 0) + reading(0, "sensors0", clock=1, power=2, total=9) + reading(3000, "sensors0", limit=7, used=5)
    text += reading(3500, "sensors0", clock=3, power=4, celsius=6) + reading(
        3600, "sensors0", clock=8, capped=10, hot=20
    )
    text += device(1, 1) + reading(50, "sensors1", capped=0) + device(2, 2) + reading(60, "sensors2", power=1)
    assert run(program("telemetry_latest"), make_trace(text + device(3, 3))).stdout.splitlines() == [
        "0 3600000000 8 nan 7 6 5 nan thermal",
        "1 50000000 nan nan nan nan nan nan none",
        "2 60000000 nan 1 nan nan nan nan unknown",
    ]


# ---- Steps


def steps(spans, streams=("gpu",), thread="main"):
    lines, correlations = [], itertools.count(1)
    for number, (start, end) in enumerate(spans):
        lines.append(f"range {thread} {start}ms {end - start}ms ProfilerStep#{number}")
        for stream, correlation in zip(streams, correlations, strict=False):
            lines.append(f"call {thread} {start + 1}ms 5us cudaLaunchKernel correlation={correlation} flags=launches")
            lines.append(f"kernel {stream} {start + 2}ms 10ms gemm correlation={correlation}")
    return "\n".join(lines) + "\n"


def step_energies(trace, *options):
    return [row["energy_joules"] for row in report(trace, "steps", options=options)["steps"]]


def test_a_step_has_energy_if_it_is_long_enough_and_was_read(make_trace):
    spans = [(0, 1050), (1050, 2550), (2550, 3000), (3000, 4050), (4050, 7000)]
    trace = make_trace("thread main 101\n" + device() + steps(spans) + readings(500, 4000, watts=200))
    assert step_energies(trace) == [None, 300, None, 210, None]
    assert step_energies(trace, "--start=1050ms", "--end=2550ms") == [300]


def test_a_steps_energy_is_that_of_the_gpus_that_its_process_used(make_trace):
    def rank(number, text):
        return make_trace(
            f"process {100 + number} rank={number}\nthread main 101\n{text}".replace("10ms", f"{10 + number}ms")
        )

    spans = [(0, 2000), (2000, 3000)]
    first = device(0, 0, "pci_address=a") + device(1, 1, "pci_address=b") + device(2, 2) + device(3, 3, "pci_address=a")
    for number, watts in enumerate([100, 10, 5000, 100]):
        first += readings(0, 3000, f"sensors{number}", watts=watts)
    half_read = device(0, 0) + device(1, 1) + readings(0, 3000, "sensors0", watts=1) + steps(spans, ["gpu0", "gpu1"])
    traces = [
        rank(0, first + steps(spans, ["gpu0", "gpu1", "gpu3"])),
        rank(1, device() + readings(0, 3000, watts=7) + steps(spans)),
        rank(2, half_read),
    ]
    assert step_energies(traces) == [220, 14, None, 110, 7, None]


# ---- Advice and diff


def throttle_advice(trace, *options):
    return [row for row in report(trace, "advice", options=options)["advice"] if row["rule"] == "throttled"]


def test_advice_names_throttled_busy_time(make_trace):
    (item,) = throttle_advice(make_trace(CAPPED))
    assert (item["kind"], item["cost_ns"], item["start_ns"]) == ("note", 0, 2000 * MS)
    for words in ["device 0", "power limit for 1.00 s, 33% of its busy time", "1500 MHz against 2000 MHz", "700 W"]:
        assert words in item["message"]
    assert "was throttled" in " ".join(gpuline("report", make_trace(CAPPED)).stdout.split())


def test_throttling_while_idle_is_no_fault(make_trace):
    assert throttle_advice(make_trace(CAPPED.replace("0 3s gemm", "0 2s gemm"))) == []
    assert throttle_advice(make_trace(CAPPED), "--end=2s") == []


def test_advice_names_the_worst_device_for_each_reason(make_trace):
    text = ""
    for number, shares in enumerate([{"hot": 20}, {"hot": 90, "capped": 30}, {"hot": 4}, {"capped": 50}]):
        text += device(number, number, f"rank={number}") + f"kernel gpu{number} 0 9s gemm\n"
        text += readings(0, 9000, f"sensors{number}", celsius=88, **shares)
    power, heat = throttle_advice(make_trace(text))
    assert power["count"] == 1 and "device 3 of rank 3 was throttled by its power limit for 4.50 s" in power["message"]
    assert heat["count"] == 2 and "device 1 of rank 1 was throttled by heat" in heat["message"]
    assert "88 °C" in heat["message"]


def clocked(busy_clocks, idle_clock=2e8, first_number=0):
    text = ""
    for number, clock in enumerate(busy_clocks, first_number):
        text += device(number, number) + f"kernel gpu{number} 0 1050ms gemm\n"
        text += readings(0, 1000, f"sensors{number}", clock=clock) + readings(
            1100, 3000, f"sensors{number}", clock=idle_clock
        )
    return text


@pytest.mark.parametrize(
    ("before", "after", "warning"),
    [
        (clocked([2e9]), clocked([1.5e9]), "device 0 ran at 2000 MHz before and 1500 MHz after (-25.0%)"),
        (clocked([2e9] * 8), clocked([2e9] * 7 + [1.8e9]), "device 7 ran at 2000 MHz before and 1800 MHz after"),
        (clocked([1e9]), clocked([2e9], first_number=1), "the devices ran at 1000 MHz before and 2000 MHz after"),
        (clocked([2e9]), clocked([1.98e9], idle_clock=1.9e9), None),
        (clocked([2e9]), device(0, 0) + "kernel gpu0 0 1s gemm", None),
    ],
    ids=["slower", "one of eight", "another device", "only when idle", "one has none"],
)
def test_diff_warns_where_the_clocks_under_load_differ(make_trace, before, after, warning):
    traces = make_trace(before), make_trace(after)
    note = strict_json(gpuline("diff", *traces, "--format=json").stdout)["totals"][1]["note"]
    text = " ".join(gpuline("diff", *traces).stdout.split())
    assert (warning in note and warning in text) if warning else (note is None and "clock" not in text)


@pytest.mark.parametrize(("kind", "name"), [("chrome", "t.json"), ("perfetto", "t.pftrace"), ("gpuline", "t.gpuline")])
def test_an_export_gives_the_same_table(make_trace, kind, name):
    trace = make_trace(CAPPED + device(1, 1) + readings(0, 3000, "sensors1", clock=1e9, watts=33.3))
    gpuline("export", trace, f"--format={kind}", "-o", name)
    assert report(name, "telemetry")["telemetry"] == report(trace, "telemetry")["telemetry"] != []


def test_perfetto_has_each_series_under_its_device(make_trace):
    trace = make_trace(CAPPED + device(1, 1) + readings(0, 3000, "sensors1", clock=1e9))
    gpuline("export", trace, "--format=perfetto", "-o", "out")
    statement = (
        "select p.name, min(value) / 1e6, count(*) from counter join counter_track t on track_id = t.id"
        " join track p on p.id = t.parent_id where t.name = 'GPU clock (Hz)' group by 1 order by 1"
    )
    assert perfetto(statement, path="out") == [["H100 [GPU 0]", "1500", "41"], ["H100 [GPU 1]", "1000", "31"]]
