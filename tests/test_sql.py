"""gpuline query, and the SQLite export, which Python's sqlite3 reads."""

import contextlib
import csv
import gzip
import io
import os
import re
import resource
import sqlite3
from pathlib import Path

import pytest

from export_cases import EVERY_KIND, escaped, export, hostile_names, repaired, totals
from harness import ROOT, gpuline, report, strict_json

STATEMENTS = {
    "SELECT name, calls, total_ns FROM kernels": [("axpy(int, float)", 1, 500)],
    "SELECT count(*) FROM call_events": [(3,)],
    "SELECT count(*), count(DISTINCT kind) FROM events": [(23, 20)],
    "SELECT rank, pid, device, stream, end_ns, grid_y, global_x FROM kernel_events": [(3, 100, 0, 7, 1500, 2, 512)],
    "SELECT kind, bytes, direction, source_memory FROM transfer_events ORDER BY 1": [
        ("copy", 1024, "host_to_device", "pinned"),
        ("fill", 64, None, None),
    ],
    "SELECT c.name, w.kind FROM call_events c JOIN work_events w USING (process, correlation) ORDER BY 1": [
        ("clEnqueueNDRangeKernel", "kernel"),
        ("clEnqueueWriteBuffer", "copy"),
    ],
    "SELECT thread, code, error FROM call_events WHERE failed": [(100, -11, "CL_BUILD_PROGRAM_FAILURE")],
    "SELECT payload, json_extract(args, '$.shape[1]') FROM marker_events WHERE category = 'train'": [(2.5, 2)],
    "SELECT value, kernel FROM counter_events": [(12.0, "axpy")],
    "WITH long AS (SELECT * FROM events WHERE duration_ns > 8000) SELECT name FROM long ORDER BY 1;": [
        ("frame",),
        ("recording",),
    ],
    "SELECT d.name, t.number FROM tracks t JOIN device_rows d ON d.id = t.device": [("Fake", 7), ("Fake", 8)],
    "SELECT count(*) FROM sqlite_master WHERE name IN ('kernels', 'events', 'health')": [(3,)],
}


@pytest.fixture
def trace(make_trace):
    return make_trace(EVERY_KIND, "in.gpuline")


def query(trace, sql, *options, **run_options):
    result = strict_json(gpuline("query", trace, sql, "--format=json", *options, **run_options).stdout)
    return [tuple(row.values()) for row in result["rows"]]


def database(path="out"):
    return contextlib.closing(sqlite3.connect(path))


def test_query_and_the_export_agree(trace):
    export(trace, "sqlite")
    with database() as exported:
        assert exported.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        for sql, rows in STATEMENTS.items():
            assert query(trace, sql) == exported.execute(sql).fetchall() == rows, sql


def test_each_column_loads_by_itself(trace):
    export(trace, "sqlite")
    with database() as exported:
        for view in ["events", "kernel_events", "event_rows"]:
            for column in [row[1] for row in exported.execute(f"PRAGMA table_info({view})")]:
                sql = f'SELECT quote("{column}") FROM {view} ORDER BY 1'
                assert query(trace, sql) == exported.execute(sql).fetchall(), sql


def test_the_manual_names_every_stored_table_and_view(trace):
    export(trace, "sqlite")
    words = set(re.findall(r"`(\w+)`", (ROOT / "docs/sql.md").read_text()))
    with database() as exported:
        names = {name for (name,) in exported.execute("SELECT name FROM sqlite_master")}
        columns = {row[1] for row in exported.execute("PRAGMA table_info(events)")}
    assert (names - set(report(trace)) | columns) - words == set()


def test_the_export_reads_back_whole_even_compressed(make_trace):
    more = "problem spool_full lost 3 Full.\ncall main 8000 5 hang flags=unfinished\nprocess 7 rank=3 signal=9"
    trace = make_trace(EVERY_KIND + more)
    data = gpuline("export", trace, "--format=sqlite", "-o", "-", text=False).stdout
    Path("out.gz").write_bytes(gzip.compress(data))
    ours, theirs = (
        strict_json(gpuline("export", path, "--format=chrome", "-o", "-").stdout) for path in ("out.gz", trace)
    )
    for document in (ours, theirs):
        document["gpuline"]["health"]["problems"].sort(key=str)
        document["gpuline"].pop("tool", None)
    assert ours == theirs


def test_an_edited_export_is_read_with_care(trace):
    export(trace, "sqlite")
    with database() as exported, exported:
        exported.execute("UPDATE event_rows SET track = 999, label = -5, args = '{' WHERE kind = 4")
        exported.execute("UPDATE event_rows SET kind = 99 WHERE kind = 5")
    assert totals("out") == {"axpy(int, float)": (1, 500)}
    assert report("out", "health")["health"]["lost_records"] == 1


def test_any_bytes_may_be_a_name(make_trace):
    names = hostile_names()
    trace = make_trace("stream s 1\n" + "".join(f"kernel s {i} 1 {escaped(name)}\n" for i, name in enumerate(names)))
    sql, expected = "SELECT name FROM kernel_events ORDER BY start_ns", [(repaired(name),) for name in names]
    export(trace, "sqlite")
    with database() as exported:
        assert exported.execute(sql).fetchall() == query(trace, sql) == expected
    assert "\x1b" not in gpuline("query", trace, sql).stdout
    assert "\n'=1+1\n" in gpuline("query", trace, sql, "--format=csv").stdout


def test_text_drops_no_column_and_no_digit(trace):
    sql = f"SELECT 1234567.25 AS real, NULL AS none, '{'w' * 70}' AS wide, 9007199254740993 AS big, x'00ff' AS blob"
    assert [line.split() for line in gpuline("query", trace, sql).stdout.splitlines()] == [
        ["real", "none", "wide", "big", "blob"],
        ["1234567.25", "-", "w" * 70, "9007199254740993", "00ff"],
    ]


def test_mixed_columns_and_repeated_names(trace):
    sql = "SELECT 1 AS a, 1 AS a, 1.5 AS b UNION ALL SELECT 'x', 2.5, 9007199254740993"
    assert strict_json(gpuline("query", trace, sql, "-f", "json").stdout)["rows"] == [
        {"a": "1", "a:2": 1.0, "b": "1.5"},
        {"a": "x", "a:2": 2.5, "b": "9007199254740993"},
    ]


@pytest.mark.parametrize("format", ["text", "csv"])
def test_a_long_result(make_trace, format):
    trace = make_trace("stream s 1\nkernel s 0 1 k repeat=5000 every=2")
    sql = "SELECT iif(start_ns % 4, name || start_ns, start_ns) AS a FROM kernel_events ORDER BY start_ns"
    rows = list(csv.reader(io.StringIO(gpuline("query", trace, sql, "-f", format).stdout)))
    assert [row[0].strip() for row in rows] == ["a"] + [f"k{i}" if i % 4 else str(i) for i in range(0, 10000, 2)]


def test_a_part_and_several_ranks(make_trace):
    ranks = [make_trace("stream s 1\nkernel s 0 5 k repeat=10 every=10") for _ in range(2)]
    sql = "SELECT rank, count(*), min(start_ns) FROM kernel_events GROUP BY 1"
    assert gpuline("query", *ranks, sql, "--start=48ns", "-f", "csv").stdout.split()[1:] == ["0,5,50", "1,5,50"]


def test_an_incomplete_trace_says_so(make_trace):
    trace = make_trace("stream s 1\nkernel s 0 1 k\nkernel s 5 9 k flags=bad_time")
    sql = "SELECT sum(duration_ns) FROM kernel_events"
    result = gpuline("query", trace, sql, "--strict", status=1)
    assert result.stdout.split()[-1] == "1" and "impossible times" in result.stderr


@pytest.mark.parametrize(
    ("sql", "status", "message"),
    [
        ("SELECT * FROM kernel", 2, "Did you mean 'kernels'? The tables are health, "),
        ("SELECT k.total FROM kernels k", 2, "The columns of kernels are name, calls, "),
        ("SELECT strem FROM work_events", 2, "Did you mean 'stream'?"),
        ("SELECT nme FROM tracks", 2, "The columns of tracks are id, process, "),
        ("SELEC 1", 2, "syntax error"),
        ("", 2, "one SQL statement"),
        ("SELECT 1; SELECT 2", 2, "one SQL statement"),
        ("DELETE FROM kernels", 2, "only reads"),
        ("DROP TABLE tracks", 2, "only reads"),
        ("ATTACH 'new.db' AS new", 2, "only reads"),
        ("VACUUM INTO 'new.db'", 2, "only reads"),
        ("PRAGMA journal_mode = WAL", 2, "only reads"),
        ("SELECT json('{')", 1, "malformed JSON"),
    ],
)
def test_refusals(trace, sql, status, message):
    result = gpuline("query", trace, sql, status=status)
    assert message in result.stderr and result.stdout == ""
    assert os.listdir() == ["in.gpuline"]


def test_only_what_is_used_is_loaded(make_trace):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    trace = make_trace("thread t 1\nstream s 1\ncall t 0 1 c repeat=1500000 every=2\nkernel s 0 7 k")
    assert query(trace, "SELECT duration_ns FROM kernel_events", preexec_fn=limit) == [(7,)]
    assert query(trace, "SELECT max(end_ns) FROM events", preexec_fn=limit) == [(2999999,)]
    joined = "SELECT count(*) FROM call_events a JOIN call_events b ON a.start_ns = b.end_ns + 1"
    assert "TMPDIR" in gpuline("query", trace, joined, preexec_fn=limit, status=1).stderr
