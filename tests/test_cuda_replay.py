"""The CUPTI tap and its player: the round trip on the fakes, and the streams that are kept in cuda/replay/streams."""

import io
import json
import lzma
import random
import re
import struct
import sys
import tarfile
from pathlib import Path

import pytest

from cuda_fakes import fake_environment, record_case
from cuda_streams import (
    KILLED,
    PLAYER,
    REPLAY,
    TAP,
    check_against_stream,
    query,
    replay,
    tap_environment,
    tapped_stream,
)
from harness import BUILD, ROOT, by_name, calls, problems, program, record, report, run

from cupti_stream import HEAD, HEADER, Stream, Type, with_header  # isort: skip

pytestmark = pytest.mark.skipif(not PLAYER.exists(), reason="the CUDA 13 or NVTX headers were missing at the build")
DIRECT, REPLAYED = "t.gpuline", "replayed.gpuline"
KEPT_RUNS = sorted(path for path in (REPLAY / "streams").glob("*/*") if path.is_dir())
TABLES = [
    "kernels",
    "launches",
    "transfers",
    "api",
    "errors",
    "allocations",
    "memory",
    "markers",
    "operators",
    "devices",
]
# The tap reads the clock a little before the back end does, and the player's process has other ids and stacks.
VARYING = re.compile(r".*_ns|percent(_of_run)?|.*_per_second|sketch|pid|thread|process|track|stack|site")


def tap_case(*case, env=None, **options):
    record_case(*case, env=tap_environment(**(env or {})), **options)
    return tapped_stream()


def tap_program(name, *arguments, ranges=False, env=None, **options):
    prefix = ["env", f"NVTX_INJECTION64_PATH={TAP}"] if ranges else []
    environment = fake_environment(**tap_environment(**(env or {})))
    record(DIRECT, *prefix, program(name), *arguments, env=environment, **options)
    return tapped_stream()


def rewritten(stream, change):
    """`change` gives each entry's replacement, or None to leave it out."""
    entries = filter(None, map(change, stream.entries))
    packed = (HEAD.pack(HEAD.size + len(entry.body), *entry[:-1]) + entry.body for entry in entries)
    return Stream(with_header(b"".join(packed), stream.process))


def without_times(rows):
    return sorted(json.dumps({key: row[key] for key in row if not VARYING.fullmatch(key)}) for row in rows)


def findings(trace):
    """The tables, the problems and every event, less what differs from run to run."""
    result = report(trace, "health", *TABLES)
    events = query(
        trace, "SELECT * FROM events WHERE kind NOT IN ('overhead', 'overdue', 'stack_sample') OR name LIKE 'CUPTI %'"
    )
    threads = {}
    for event in events:
        threads.setdefault(event["thread"], []).append(event)
    return {
        **{table: without_times(result[table]) for table in TABLES},
        "health": (result["health"]["complete"], problems(result)),
        "events by thread": sorted(map(without_times, threads.values())),
    }


def check_round_trip(stream, options=(), **how):
    assert replay(stream, options=options, **how) == []
    assert findings(REPLAYED) == findings(DIRECT)
    durations = "SELECT duration_ns FROM work_events ORDER BY correlation, start_ns"
    direct, replayed = ([row["duration_ns"] for row in query(trace, durations)] for trace in (DIRECT, REPLAYED))
    assert replayed == pytest.approx(direct, rel=0.01, abs=5)
    if not options:
        check_against_stream(REPLAYED, stream)


# ---- The round trip


@pytest.mark.parametrize("major", [12, 13])
@pytest.mark.parametrize(
    "case", ["sizes", "memory", "streams", "graph 3", "threads 60", "errors", "placements", "migrations"]
)
def test_a_replay_gives_the_tables_of_the_recording(case, major):
    stream = tap_case(*case.split(), major=major)
    assert stream.work()
    check_round_trip(stream)


@pytest.mark.parametrize(
    ("faults", "problem"),
    [
        ("longer,reverse,wrap", None),
        ("drop", "cuda_dropped"),
        ("duplicate", "cuda_duplicates"),
        ("count_fails", "cuda_dropped_unknown"),
        ("unreadable", "cuda_unreadable_records"),
        ("untimed", "impossible_time"),
        ("backwards", "impossible_time"),
        ("future", "impossible_time"),
        ("ancient", "impossible_time"),
        ("warning", "cuda_cupti_warning"),
        ("no_ids", "cuda_no_correlation"),
        ("wsl,instance", None),
        ("fatal", "cuda_cupti_failed"),
        ("unsupported", "cuda_cupti_failed"),
        ("taken", "cuda_other_profiler"),
        ("old", "cuda_no_cupti"),
    ],
)
def test_a_fault_of_cuptis_comes_again(faults, problem):
    check_round_trip(tap_case("kernels", 100, faults=faults))
    found = problems(report(REPLAYED, "health"))
    assert problem in found if problem else not found


@pytest.mark.parametrize(
    "case", ["exits_early 60000", "late_destructor 3", "ends_at_once 20", "execs 20", "killed_after_wait 5"]
)
def test_a_replay_ends_as_the_program_did(case):
    killed = case.startswith("killed")
    check_round_trip(tap_case(*case.split(), status=KILLED if killed else 0), killed=killed)


def test_work_that_is_unfinished_when_no_exit_handler_runs():
    check_round_trip(tap_program("cuda_tap_cases", "abandons_work"))
    assert "cuda_work_unfinished" in problems(report(REPLAYED, "health"))


def test_captures_are_replayed():
    options = ["--start-paused"]
    check_round_trip(tap_case("profiler_api", 2, options=options), options=options)


def test_the_taps_own_questions_do_not_reach_the_back_end():
    check_round_trip(tap_case("asks_for_device_first", 0))
    assert calls(report(REPLAYED, "api")["api"])["cuDeviceGetName"] == 1


def test_the_programs_own_cupti_is_tapped_until_its_profiler_takes_over():
    check_round_trip(tap_program("cuda_own_profiler", env={"GPULINE_CUPTI": None}))
    assert "cuda_other_profiler" in problems(report(REPLAYED, "health"))


@pytest.mark.system_program
def test_ranges_are_replayed():
    check_round_trip(tap_program("cuda_tap_cases", "ranges", ranges=True))
    assert calls(report(REPLAYED, "markers")["markers"]) == {"before CUDA": 1, "encoder/layer1": 1}


@pytest.mark.system_program
@pytest.mark.parametrize("case", ["copies", "updates", "threads"])
def test_a_graphs_work_keeps_the_ranges_of_its_capture(case):
    check_round_trip(tap_program("cuda_graph_cases", case, ranges=True))
    assert query(REPLAYED, "SELECT name FROM kernel_events WHERE captured_in IS NOT NULL")


def test_the_flags_behind_a_pointer_are_replayed():
    check_round_trip(tap_program("cuda_tap_cases", "device_graph"))
    assert "cuda_device_graphs" in problems(report(REPLAYED, "health"))


def test_the_tap_changes_nothing_that_is_recorded():
    def recorded():
        # The tap's own questions take correlation numbers.
        return re.sub(r'correlation": \d+', "", str(findings(DIRECT)))

    record_case("streams")
    untapped = recorded()
    tap_case("streams", options=["--force"])
    assert recorded() == untapped


def test_two_replays_agree_to_the_nanosecond():
    stream = tap_case("threads", 60)
    statement = (
        "SELECT kind, name, correlation, duration_ns, start_ns - (SELECT min(start_ns) FROM call_events) AS at "
        "FROM events WHERE kind NOT IN ('overhead', 'overdue', 'stack_sample') ORDER BY at, kind, correlation"
    )
    for trace in ("a.gpuline", "b.gpuline"):
        replay(stream, trace)
    assert query("a.gpuline", statement) == query("b.gpuline", statement)


@pytest.mark.parametrize(("offset", "what"), [(24, "duration_ns"), (48, "stream"), (52, "sizes")])
def test_the_comparison_with_the_stream_notices_one_wrong_field(offset, what):
    stream = tap_case("kernels", 1)
    replay(stream)
    (kernel,) = (content for _, content, name in stream.records() if name)
    wrong = kernel[:offset] + bytes([kernel[offset] ^ 1]) + kernel[offset + 1 :]
    with pytest.raises(AssertionError, match=what):
        check_against_stream(
            REPLAYED, rewritten(stream, lambda entry: entry._replace(body=entry.body.replace(kernel, wrong)))
        )


# ---- A back end that has changed since


def test_flushes_may_be_elsewhere_and_buffers_smaller():
    stream = tap_case("kernels", 1000)
    assert max(len(entry.body) for entry in stream.of_type(Type.BUFFER)) > 32 << 10
    check_round_trip(rewritten(stream, lambda entry: None if entry.type in (Type.FLUSH, Type.FLUSH_END) else entry))


@pytest.mark.parametrize(("tapped", "played"), [("ticks", None), (None, "ticks")])
def test_either_clock_replays_on_the_other(tapped, played):
    check_round_trip(tap_case("sizes", env={"GPULINE_CUPTI_CLOCK": tapped}), env={"GPULINE_CUPTI_CLOCK": played})


def test_a_question_that_the_stream_cannot_answer_is_reported():
    stream = tap_case("streams")
    function = stream.texts.index("cuptiGetStreamIdEx")

    def forget(entry):
        return None if entry.type == Type.ANSWER and struct.unpack_from("<I", entry.body)[0] == function else entry

    (complaint,) = replay(rewritten(stream, forget))
    assert "cuptiGetStreamIdEx" in complaint


def test_a_long_run_is_played_at_once():
    """An hour's wait would outlast the test's time limit."""
    stream = tap_case("errors")
    last = stream.of_type(Type.CALL)[-1]
    hour_ns = 3600 * 10**9
    replay(rewritten(stream, lambda entry: entry._replace(ns=entry.ns + hour_ns * (entry.ns >= last.ns))))
    assert by_name(report(REPLAYED, "api")["api"])["cudaStreamQuery"]["max_ns"] >= hour_ns


def exported(library):
    return set(re.findall(r" T (\w+)$", run("nm", "-D", library).stdout, re.MULTILINE))


def test_the_tap_and_the_player_have_every_function_that_the_back_end_uses():
    """Where this fails, add a line to cuda/replay/functions.def, or the driver's function to the tap and the player."""
    sources = ROOT / "src/inject/cuda"
    # Counters are not replayed, and clients.c names what other clients call.
    untapped = re.compile(r"profiler|clients")
    paths = [path for path in sources.glob("*.[ch]") if not untapped.search(path.name)]
    code = {path.name: re.sub("//.*", "", path.read_text()) for path in paths}
    assert [name for name, text in code.items() if "dlsym(cupti.handle" in text] == ["libraries.c"]
    used = set(re.findall(r"\bcupti[A-Z]\w+", "".join(code.values())))
    assert {"cuptiSubscribe", "cuptiGetStreamIdEx"} <= used
    assert used - exported(TAP) == set()
    assert used - exported(program("cuda/replay/libcupti.so.13")) == set()
    driver = set(re.findall(r"X\((cu[A-Z]\w+)\)", code["libraries.h"]))
    assert "cuDeviceGetName" in driver
    assert driver - exported(program("cuda/replay/libcuda.so.1")) == set()
    assert {name for name in driver if name.encode() + b"\0" not in TAP.read_bytes()} == set()


# ---- The tap on a machine that cannot be debugged


def test_the_tap_stops_at_its_limit_and_the_program_goes_on():
    stream = tap_case("syncs", 500, env={"GPULINE_TAP_BYTES": 400_000})
    assert calls(report(DIRECT, "kernels")["kernels"]) == {"step": 500}
    assert [path.stat().st_size for path in Path("streams").iterdir()] == [400_000]
    assert stream.entries[-1].type == Type.FULL
    assert 0 < len(stream.work()) < 500
    replay(stream)
    check_against_stream(REPLAYED, stream)


def test_forks_and_a_kill_leave_one_readable_stream():
    stream = tap_program("cuda_tap_cases", "forks_and_is_killed", status=KILLED)
    assert not any(call.name.startswith("cudaFree") for call in stream.calls())
    assert sum(call.thread == 0 and call.name.startswith("cudaLaunchKernel") for call in stream.calls()) == 5
    replay(stream, killed=True)
    check_against_stream(REPLAYED, stream)


def test_the_tap_reads_nothing_but_what_the_headers_describe():
    names = [call.name for call in tap_program("cuda_tap_cases", "unreadable_memory").calls()]
    assert names[-3:] == ["cudaMalloc_v3020", "cudaGraphGetNodes_v10000", "cudaMemAdvise_v8000"]


@pytest.mark.system_program
def test_a_stream_holds_no_environment_and_no_path():
    stream = tap_program("cuda_tap_cases", "secrets", ranges=True, env={"SECRET": "@#"})
    assert len(stream.work()) == 40
    assert b"@#@#" not in stream.content
    assert [text for text in stream.texts[1:] if "/" in text] == ["load (path) (path) in 1/2 s"]
    assert str(BUILD).encode() not in stream.content


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"GPULINE_TAP_FOLDER": "absent"}, "no stream in absent: No such file"),
        ({"GPULINE_TAP_FOLDER": None}, "Set GPULINE_TAP_FOLDER"),
        ({"GPULINE_TAP_BYTES": "8M"}, "GPULINE_TAP_BYTES to 4096"),
    ],
)
def test_a_tap_that_cannot_write_says_so_and_still_forwards(setting, message):
    assert message in record_case("kernels", 3, env=tap_environment(**setting)).stderr
    assert calls(report(DIRECT, "kernels")["kernels"]) == {"step": 3}


@pytest.mark.system_program
def test_the_tap_forwards_to_the_real_cupti():
    real = Path("/usr/local/cuda-13.0/lib64/libcupti.so.13")
    if not real.exists():
        pytest.skip(f"{real} is absent, and later versions crash without a driver")
    direct = run(program("cuda_tap_real"), real).stdout
    assert run(program("cuda_tap_real"), real, TAP, env=tap_environment()).stdout == direct
    said = {words[0]: words[1:] for words in map(str.split, direct.splitlines())}
    assert {"CUPTI_ERROR_INVALID_DEVICE", "cudaLaunchKernel_v7000"} <= set(said)
    stream = tapped_stream()
    assert stream.answers("cuptiGetVersion") == [((0, 0, 0), 0, int(said["version"][1]))]
    assert [result for _, result, _ in stream.answers("cuptiSubscribe")] == [int(said["subscribe"][0])]
    assert [result for result, _ in stream.flushes()] == [int(said["flush"][0])]


# ---- Damage


def fake_stream():
    return Stream.open(next((REPLAY / "streams" / "fake").glob("*/1.cupti.xz")))


def refusal(content):
    Path("bad.cupti").write_bytes(content)
    return run(PLAYER, "bad.cupti", env={"GPULINE_CLOCK": "system"}, status=1).stderr


def test_the_player_says_what_is_wrong_with_a_stream():
    content = fake_stream().content
    entries = content[HEADER.size :]
    assert "bad.cupti is not a stream" in refusal(b"")
    assert "unpack it first" in refusal(lzma.compress(content[:100]))
    assert "has version 2, and this player knows only version 1" in refusal(with_header(entries, version=2))
    assert f"is cut short: it has 5000 of its {len(content)} bytes" in refusal(content[:5000])
    assert "its checksum is wrong" in refusal(content[:-1] + bytes([content[-1] ^ 1]))
    assert "the entry at byte 24 has an impossible size" in refusal(with_header(b"\1" + entries[1:]))
    assert "Run this under gpuline record" in refusal(content)
    assert "GPULINE_CLOCK=system" in run(PLAYER, "bad.cupti", env={"GPULINE_CLOCK": None}, status=2).stderr


def test_the_reader_survives_damage_that_the_checksum_misses():
    stream, chance, inputs = fake_stream(), random.Random(13), []
    starts, at = {}, 0
    for entry in stream.entries:
        starts.setdefault(entry.type, []).append(at)
        at += HEAD.size + len(entry.body)
    for number in range(200):
        content = bytearray(stream.content[HEADER.size :])
        start = chance.choice(chance.choice(list(starts.values())))
        # Ending with the damaged entry lets a sanitizer see a read past it.
        del content[start + HEAD.unpack_from(content, start)[0] :]
        content[chance.randrange(start, min(start + 72, len(content)))] = chance.choice([0, 1, 8, 0x40, 0xFF])
        inputs.append(Path(f"input-{number}"))
        inputs[-1].write_bytes(content)
    assert run(program("fuzz_cupti_stream"), *inputs).stdout == "replayed 200\n"


# ---- Kept streams


def check_expected(traces, expected):
    result = report(traces, "health", "kernels", "transfers", "api", "launches")
    found = {
        "kernels": calls(result["kernels"]),
        "api": calls(result["api"]),
        "transfers": {row["name"]: [row["calls"], row["bytes"]] for row in result["transfers"]},
    }
    for table, rows in found.items():
        assert {name: rows.get(name) for name in expected.get(table, {})} == expected.get(table, {})
    for name, timed in expected.get("durations_ns", {}).items():
        durations = [row["duration_ns"] for row in result["launches"] if row["name"] == name]
        assert durations == [pytest.approx(ns, abs=50_000 + ns / 100) for ns in timed]
    assert result["health"]["complete"] == expected.get("complete", result["health"]["complete"]), result["health"]


def check_run(folder):
    known = folder / "expected.json"
    expected = json.loads(known.read_text()) if known.exists() else {}
    streams = [Stream.open(path) for path in sorted(folder.glob("*.cupti.xz"))]
    traces = [f"{number}.gpuline" for number in range(len(streams))]
    killed = expected.get("killed", False)
    assert streams
    for stream, trace in zip(streams, traces, strict=True):
        replay(stream, trace, killed=killed)
        check_against_stream(trace, stream)
        if "options" in expected:
            replay(stream, trace, expected["options"], killed=killed)
    # The program counted more than a stream that stopped early holds.
    if not any(stream.of_type(Type.FULL) for stream in streams):
        check_expected(traces, expected)


@pytest.mark.parametrize("folder", KEPT_RUNS, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def test_a_kept_stream_gives_what_its_program_and_its_records_say(folder):
    check_run(folder)


def write_archive(files):
    with tarfile.open("run.tar.gz", "w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def keep(*arguments, **options):
    return run(sys.executable, REPLAY / "keep_streams.py", "run.tar.gz", *arguments, "--into=kept", **options)


def test_streams_are_taken_from_an_archive_and_then_checked():
    content = tap_case("kernels", 4).content
    files = {f"gpu-test/streams/four/{pid}.cupti": content + bytes(1000) for pid in (70, 71)}
    files["gpu-test/streams/four/expected.json"] = b'{"kernels": {"step": 8}, "complete": true}'
    write_archive({**files, "gpu-test/results.txt": b"PASS", "gpu-test/streams/../1.cupti": content})
    assert "four: Fake H100 0, Fake H100 1, CUPTI 13" in keep("new").stdout
    kept = sorted(str(path) for path in Path("kept").rglob("*") if path.is_file())
    assert kept == [f"kept/new/four/{name}" for name in ("1.cupti.xz", "2.cupti.xz", "expected.json")]
    check_run(Path("kept/new/four"))
    Path("kept/new/four/expected.json").write_text('{"kernels": {"step": 9}}')
    with pytest.raises(AssertionError, match="step"):
        check_run(Path("kept/new/four"))
    assert "Choose another name" in keep("new", status=2).stderr
    assert "choose from four" in keep("other", "five", status=2).stderr


@pytest.mark.parametrize(
    ("files", "message"), [({"streams/a/1.cupti": b"CUPTITAP"}, "is not a stream"), ({"log": b""}, "holds no stream")]
)
def test_an_archive_without_sound_streams_is_refused(files, message):
    write_archive(files)
    assert message in keep("new", status=1).stderr
    assert not Path("kept").exists()
