"""Records a program that hangs until its input ends, and reads its trace meanwhile."""

import contextlib
from collections import Counter

from harness import gpuline, strict_json
from recordings import recording, wait_for

TRACE = "t.gpuline"


def rows(statement):
    """None while the trace does not open yet."""
    result = gpuline("query", TRACE, statement, "--format=json", status=None)
    return None if result.returncode else [tuple(row.values()) for row in strict_json(result.stdout)["rows"]]


def overdue():
    return [name for (name,) in rows("SELECT name FROM events WHERE kind = 'overdue' ORDER BY start_ns") or []]


def open_calls():
    return [name for (name,) in rows("SELECT name FROM events WHERE kind = 'call' AND unfinished") or []]


def results():
    return Counter(dict(rows("SELECT name, count(*) FROM work_events GROUP BY 1") or []))


def launch_of(name):
    """The call that each overdue event of this name belongs to."""
    return rows(
        "SELECT c.name FROM events o JOIN call_events c USING (pid, correlation) "
        f"WHERE o.kind = 'overdue' AND o.name = '{name}'"
    )


def matches_its_result(name):
    """Whether it was named once, before it ended, and with the track and correlation of its result."""
    matched = rows(
        "SELECT DISTINCT o.duration_ns FROM events o JOIN events w USING (pid, correlation, track, name) "
        f"WHERE o.kind = 'overdue' AND w.kind != 'overdue' AND o.name = '{name}' AND o.start_ns < w.end_ns"
    )
    return matched == [(0,)] and overdue().count(name) == 1


@contextlib.contextmanager
def hung(*command, until, env=None, options=()):
    """The body runs once `until` is true. Then the program is let go, and ends."""
    settings = (env or {}).items()
    unset = [f"--unset={name}" for name, value in settings if value is None]
    prefix = ["env", *unset, *(f"{name}={value}" for name, value in settings if value is not None)]
    with recording(*command, options=options, prefix=prefix) as launcher:
        wait_for(until)
        yield launcher
        output = launcher.communicate(timeout=120)[0]
        assert launcher.returncode == 0 and "Validation" not in output, output
