"""Every kind of event, with every flag, through everything that reads a trace."""

import re
from collections import Counter

import pytest

from capture_scripts import SCRIPT
from export_cases import export
from harness import ROOT, gpuline, problems, record, report, strict_json

# From the schema itself, so that a new kind or flag cannot be forgotten here.
SCHEMA = (ROOT / "src/schema/events.def").read_text()
KINDS = [kind.lower() for kind in re.findall(r"^EVENT\((\w+),", SCHEMA, re.MULTILINE)]
FLAGS = {flag.lower(): 1 << bit for bit, flag in enumerate(re.findall(r"^FLAG\((\w+),", SCHEMA, re.MULTILINE))}
assert "kernel" in KINDS and FLAGS["failed"] == 16
ON_STREAMS = ["kernel", "copy", "fill", "render_pass", "graph", "stream_wait", "counter", "device_range", "left_out"]
ON_STREAMS += ["overdue"]
FORMATS = ["gpuline", "chrome", "sqlite", "perfetto", "html", "paddle", "rocprof-csv", "apex", "api-xml", "rcp-csv"]
FORMATS += ["folded"]
# These say how to read a column, or what a point of an arrow or of a series cannot be.
NOT_KEPT = {"real_value", "grid_in_items"}
TABLES = re.compile(r"The tables are (.*)\.")


def every_event(kinds=KINDS):
    lines = ["thread t 1", "stream s 1"]
    for kind in kinds:
        for number, flag in enumerate(["", *FLAGS]):
            flags = f"flags={flag}{',bad_time' * (flag == 'untimed')}" if flag else ""
            place = f"{'s' if kind in ON_STREAMS else 't'} {1000 + 100 * number} 50"
            lines.append(f"{kind} {place} {kind}-{flag} grid=4,2,1 correlation={number + 1} stack=main:app.c:3 {flags}")
    return "\n".join(lines)


def rows(trace, statement):
    return strict_json(gpuline("query", trace, statement, "--format=json").stdout)["rows"]


def test_the_formats_here_are_all_that_there_are():
    listed = gpuline("export", "none", "--format=?", status=2).stderr
    assert {word for word in re.findall(r"[a-z-]+", listed.split("?")[1]) if word in FORMATS} == set(FORMATS)
    assert listed.split("?")[1].count(",") == len(FORMATS) - 1


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_takes_every_kind_and_flag(make_trace, format):
    assert "(null)" not in export(make_trace(every_event()), format)


def test_every_table_takes_every_kind_and_flag(make_trace):
    trace = make_trace(every_event())
    tables = TABLES.search(gpuline("report", trace, "--table=?", status=2).stderr)[1].split(", ")
    assert set(report(trace, *tables)) == {"schema", *tables}
    assert "(null)" not in gpuline("report", trace).stdout


def test_sql_names_every_kind(make_trace):
    found = rows(make_trace(every_event()), "select distinct kind from events")
    assert sorted(row["kind"] for row in found) == sorted(KINDS)


@pytest.mark.parametrize("format", ["gpuline", "chrome", "sqlite", "perfetto"])
def test_our_own_formats_keep_every_kind_and_flag(make_trace, format):
    # Frames are worked out afresh, and the points of arrows and series have no place for flags.
    kinds = [kind for kind in KINDS if kind not in ("frame", "flow", "sample", "window")]
    trace = make_trace(every_event(kinds))
    export(trace, format)
    mask = sum(bit for flag, bit in FLAGS.items() if flag not in NOT_KEPT)
    found = rows("out", f"select k.name kind, flags & {mask} flags from event_rows join kinds k on k.id = kind")
    kept = [0, *(bit & mask | FLAGS["bad_time"] * (flag == "untimed") for flag, bit in FLAGS.items())]
    assert Counter((row["kind"], row["flags"]) for row in found) == Counter((k, f) for k in kinds for f in kept)
    assert problems(report("out", "health")) == problems(report(trace, "health"))


@pytest.mark.parametrize("format", [None, "gpuline", "chrome", "sqlite", "perfetto"])
def test_work_that_we_could_not_time_is_our_fault(make_trace, format):
    trace = make_trace("stream s 1\nkernel s 0 9 timed\nkernel s 5 0 odd flags=bad_time,untimed repeat=2")
    if format:
        export(trace, format)
    health = report("out" if format else trace, "health")["health"]
    (problem,) = health["problems"]
    assert (health["complete"], problem["kind"], problem["count"]) == (False, "untimed_work", 2)
    assert "gpuline could not time" in problem["message"] and "driver" not in problem["message"]


@pytest.mark.no_tsan
def test_a_recording_with_kernels_left_out_goes_into_every_format():
    record("t.gpuline", SCRIPT, "opencl", "launch=alpha", "launch=beta", "finish", options=["--kernel=alpha"])
    # Not every machine can take the stacks that this one needs.
    for format in set(FORMATS) - {"folded"}:
        export("t.gpuline", format, output=f"out-{format}")
    for path in ("t.gpuline", "out-chrome", "out-sqlite", "out-perfetto"):
        assert [row["kind"] for row in rows(path, "select kind from work_events order by 1")] == ["kernel", "left_out"]
