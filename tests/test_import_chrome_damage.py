"""Chrome traces that careless writers, crashes and editors leave."""

import gzip
import json
import re
import zlib

import pytest

from chrome_traces import CASES, exported, exported_events, kernel, save, slice_, totals, trace_of
from harness import calls, gpuline, problems, report, strict_json

BOTH = {"a": (1, 5000), "b": (1, 7000)}
FIRST, LAST = json.dumps(kernel("a", 10, 5)), json.dumps(kernel("b", 20, 7))


def between_kernels(text, joint=",\n"):
    return save('{"traceEvents":[' + joint.join([FIRST, text, LAST]) + '],"baseTimeNanoseconds":5}')


def read_both_ways(trace):
    """Streaming skips what the table does not want, and must still agree."""
    streamed, result = report(trace, "kernels"), report(trace, "kernels", "markers", "transfers")
    assert streamed["kernels"] == result["kernels"]
    assert streamed["health"]["lost_records"] == result["health"]["lost_records"]
    return result


def places(result):
    return [int(at) for problem in result["health"]["problems"] for at in re.findall(r"byte (\d+)", problem["message"])]


@pytest.mark.parametrize(
    ("case", "kind", "at", "marker"),
    [
        ("unescaped-quote", "raw_quote", b'"key', 'lookup("key")'),
        ("raw-backslash", "raw_backslash", b"\\", "lib\\cuda\\utils.py"),
        ("bad-bytes", "raw_control_byte", b"\x01", "step \ufffd\ufffd\x01\tend"),
        ("bare-inf", "bare_word", b"inf", None),
        ("decimal-comma", "decimal_comma", b",500000", None),
    ],
)
def test_cases_that_are_repaired(case, kind, at, marker):
    trace = CASES / f"{case}.json"
    result = read_both_ways(trace)
    assert (totals(result["kernels"]), result["health"]["complete"], problems(result)) == (BOTH, True, {kind: 1})
    assert places(result) == [trace.read_bytes().index(at)]
    assert list(calls(result["markers"])) == ([marker] if marker else [])
    strict_json(gpuline("export", trace, "--format=chrome", "-o", "-").stdout)


def test_the_other_cases():
    def case(name, table):
        return report(CASES / f"{name}.json", "health", table)

    assert [(row["bytes"], row["total_ns"]) for row in case("bare-inf", "transfers")["transfers"]] == [(200, 0)]
    [row] = case("epoch-nanoseconds", "breakdown")["breakdown"]
    assert (row["busy_ns"], row["idle_ns"]) == (600, 1)
    assert case("overlap-on-one-stream", "breakdown")["breakdown"][0]["busy_ns"] == 13000
    assert len({event["tid"] for event in exported_events(CASES / "overlap-on-one-stream.json").values()}) == 2
    early = case("kernel-before-launch", "launches")
    assert (early["launches"][0]["call"], problems(early)) == ("cudaLaunchKernel", {"work_before_launch": 1})
    assert [row["call"] for row in case("graph-launch", "launches")["launches"]] == ["cudaGraphLaunch"] * 3 + [None]
    lacking = case("launch-without-kernel", "kernels")
    assert (lacking["health"]["complete"], problems(lacking)) == (False, {"launch_without_work": 1})
    assert "Nothing to show" in gpuline("report", CASES / "no-events.json").stdout
    assert exported(CASES / "no-events.json")["traceEvents"] == []


@pytest.mark.parametrize("padding", [b"", bytes(300)])
def test_a_cut_at_any_byte_keeps_every_whole_event(padding, tmp_path):
    """One file for each cut, each with a name of its own, read as one folder."""
    text = b'{"a":[1],"traceEvents":[\n{"ph":"X","cat":"kernel","name":"NNN","ts":1,"dur":5,"args":{"b":"\\n"}},\n'
    text += b'{"ph":"X","cat":"kernel","ts":1,"name":"NNN","dur":700}\n],"c":1}'
    ends = [text.index(b"}},") + 2, text.index(b"700}") + 4]
    for cut in range(1, len(text)):
        save(text.replace(b"NNN", b"%03d" % cut)[:cut] + padding, f"{cut}.json")
        if cut % 5 == 0 or cut > ends[1]:
            assert not report(f"{cut}.json", "kernels")["health"]["complete"], cut
    result = report(tmp_path, "kernels")
    expected = {f"{cut:03}": (2, 705000) if cut >= ends[1] else (1, 5000) for cut in range(ends[0], len(text))}
    assert totals(result["kernels"]) == expected
    assert problems(result)["cut_short"] == len(text) - 1


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('f("a", "b")', None),
        ('{"a": "x", "b": 1}', None),
        ('5" disk', None),
        ('ends"', None),
        ("C:\\temp\\new\\x", None),
        ("C:\\dir\\", None),
        ("two\nlines\x00!", None),
        ('\\u00b5 "and" \\ud83d\\ude00', 'µ "and" 😀'),
    ],
)
@pytest.mark.parametrize("joint", [",", ",\n"])
def test_names_that_were_not_escaped(written, meant, joint):
    marker = json.dumps(slice_("user_annotation", "NAME", 0, 50, text="NAME", list=["x"])).replace("NAME", written, 1)
    result = read_both_ways(between_kernels(marker, joint))
    assert (totals(result["kernels"]), totals(result["markers"])) == (BOTH, {meant or written: (1, 50000)})
    assert result["health"]["complete"]
    assert problems(result)


@pytest.mark.parametrize(
    ("args", "meant"),
    [
        ('"x": "say "hi"", "y": 1', {"x": 'say "hi"', "y": 1}),
        ('"x": "odd " quote", "y": [1]', {"x": 'odd " quote', "y": [1]}),
        ('"x": , "y": 1,', {"y": 1}),
        ('"x": 0,5, "y": -nan, "z": Infinity', {"x": 0.5, "y": None, "z": None}),
        ('"x": 18446744073709551615, "y": 1e2', {"x": 2**64 - 1, "y": 100}),
        ('"x": 1, "y" 2', {"x": 1}),
    ],
)
def test_careless_arguments(args, meant):
    trace = between_kernels(json.dumps(slice_("cpu_op", "op", 0, 50)).replace("{}", "{" + args + "}"))
    assert totals(read_both_ways(trace)["kernels"]) == BOTH
    assert exported_events(trace)["op"]["args"] == meant


@pytest.mark.parametrize(("ts", "dur"), [('"12"', '"1.5"'), ("1.2e1", "15E-1"), ("12,000", "1,5"), ("+12.", "1.4999")])
def test_ways_to_write_a_time(ts, dur):
    trace = between_kernels(f'{{"ph":"X","cat":"kernel","name":"k","ts":{ts},"dur":{dur},"pid":"0","tid":"7"}}')
    row = report(trace, "launches")["launches"][1]
    assert (row["start_ns"], row["duration_ns"], row["stream"]) == (2000, 1500, 7)


@pytest.mark.parametrize(
    "broken",
    [
        '{"ph":"X","cat":"kernel","name":"k","ts":nan,"dur":1}',
        '{"ph":"X","cat":"cpu_op","name":"k","ts":1,"dur":1e99}',
        '{"ph":"X","cat":"kernel","name":"k","dur":1}',
        '{"cat":"kernel","name":"k","ts":1,"dur":1}',
        '{"ph":"X","cat":"cpu_op","name":"cut here',
        '{"ph":"X","cat":"cpu_op","ts":1,"dur":1,"args":{"a":1',
        '{"ph":"X","cat":"kernel","name" "k","ts":1,"dur":1}',
    ],
)
def test_a_broken_event_is_skipped_and_counted(broken):
    trace = between_kernels(broken)
    result = read_both_ways(trace)
    assert (totals(result["kernels"]), result["health"]["lost_records"]) == (BOTH, 1)
    assert places(result)[0] == len('{"traceEvents":[' + FIRST + ",\n")
    assert gpuline("report", trace, "--strict", status=1).stdout


@pytest.mark.parametrize(("text", "kind"), [("\0" * 5000, "nul_bytes"), ("Segmentation fault", "stray_text")])
def test_reading_goes_on_after_a_hole(text, kind):
    result = read_both_ways(between_kernels(text))
    assert (totals(result["kernels"]), result["health"]["complete"], problems(result)) == (BOTH, False, {kind: 1})


def test_impossible_times_do_not_stretch_the_recording():
    epoch = 1_700_000_000_000_000
    result = report(trace_of(kernel("a", epoch, 5), kernel("zero", 0, 0), kernel("back", 3, -1)), "kernels", "health")
    assert [(row["name"], row["percent_of_run"]) for row in result["kernels"]] == [("a", 100)]
    assert problems(result) == {"impossible_time": 2}


@pytest.mark.parametrize(
    "text",
    [
        f"{FIRST}\n{LAST}\n",
        f"[{FIRST},{LAST},]",
        f'[INFO] run 7\n```json\n{{"traceEvents":[{FIRST},{LAST}]}}\n```\n',
        f"[{FIRST}][{LAST}]",
        f'{{"traceEvents":[{FIRST}]}}\n{{"traceEvents":[{LAST}]}}' + "\0" * 9,
        f'{{"traceName":"C:\\runs\\","note": not json at all,"traceEvents":[{FIRST}\n{LAST}]}}',
        f'{{"stackFrames":{json.dumps([{"name": "f", "ph": 1}] * 40000)},"traceEvents":[{FIRST},{LAST}]}}',
    ],
    ids=["lines", "spare comma", "title", "two arrays", "two objects", "odd header", "large header"],
)
def test_other_shapes_of_file(text):
    result = read_both_ways(save(text))
    assert (totals(result["kernels"]), result["health"]["complete"]) == (BOTH, True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_file_as_an_editor_saves_it(encoding):
    # Enough pairs of surrogates that reads cut some in two.
    name = "µ" + "😀" * 200
    text = "\ufeff" + json.dumps({"traceEvents": [kernel(name, 1, 2)] * 500}, indent=1, ensure_ascii=False)
    result = report(save(text.replace("\n", "\r\n").encode(encoding)), "kernels")
    assert (totals(result["kernels"]), problems(result)) == ({name: (500, 1000000)}, {})


def test_half_a_surrogate_pair_is_replaced():
    text = "\ufeff" + json.dumps({"traceEvents": [kernel("a\ud83db\ude00", 1, 2)]}, ensure_ascii=False)
    result = report(save(text.encode("utf-16-le", "surrogatepass")), "kernels")
    assert totals(result["kernels"]) == {"a\ufffdb\ufffd": (1, 2000)}


@pytest.mark.parametrize("order", ["LE", "BE"])
@pytest.mark.parametrize("text", ['{"traceEvents": [{"ph": "X"}]}', '[{"ph": "X"}]', "Kind,Agent_Id\n", "<report>"])
def test_utf_16_without_its_mark_is_named(order, text):
    message = gpuline("report", save(text.encode(f"UTF-16{order}")), status=1).stderr
    assert "lacks its byte order mark" in message and f"iconv -f UTF-16{order} -t UTF-8" in message


def test_compressed_and_piped():
    text = json.dumps({"traceEvents": [kernel("k", ts * 7919 % 100003, 1) for ts in range(20000)]}).encode()
    members = gzip.compress(text[:1001]) + gzip.compress(text[1001:])
    for tables in (["kernels"], ["kernels", "api"]):
        result = report("-", *tables, input=members, text=False)
        assert (calls(result["kernels"]), problems(result)) == ({"k": 20000}, {})
    cut = gzip.compress(text)[:30000]
    whole_events = zlib.decompressobj(31).decompress(cut).count(b"}}")
    result = report(save(cut, "t.json.gz"), "kernels")
    assert calls(result["kernels"]) == {"k": whole_events}
    assert problems(result) == {"cut_short": 1, "damaged_compression": 1}


def test_limits():
    def nested(depth):
        return between_kernels('{"ph":"i","name":"m","ts":1,"args":{"a":' + "[" * depth + "]" * depth + "}}")

    assert totals(report(nested(900), "kernels")["kernels"]) == BOTH
    assert "nests more than 1000 deep" in gpuline("report", nested(100_000), status=1).stderr
    assert "nests more than 1000 deep" in gpuline("report", save('{"a":' * 100_000), status=1).stderr
    assert len(report(trace_of(kernel("x" * 1_000_000, 1, 1)), "kernels")["kernels"][0]["name"]) == 1_000_000
    assert "longer than 16 MB" in gpuline("report", trace_of(kernel("x" * 17_000_000, 1, 1)), status=1).stderr
