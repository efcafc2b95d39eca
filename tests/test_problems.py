"""The table of problems, and the page of the manual that is made from it."""

import os
import re

from harness import ROOT

TABLE = (ROOT / "src/schema/problems.def").read_text()
PAGE = ROOT / "docs/problems.md"
TEXT = r'((?:"(?:[^"\\]|\\.)*"\s*)+)'
ROW = re.compile(
    rf'^GROUP\("(.*)"\)|^ *(?:PROBLEM|OTHER)\((\w+), (?:"(\w+)", )?(\w+), [\w |]+,\s*{TEXT},\s*{TEXT}\)', re.MULTILINE
)


def joined(literals):
    return "".join(re.findall(r'"((?:[^"\\]|\\.)*)"', literals)).replace('\\"', '"')


def tables():
    lines = []
    for group, _, kind, severity, cause, remedy in ROW.findall(TABLE):
        if group:
            lines += ["", f"## {group}", "", "| Kind | Severity | Cause | Remedy |", "| --- | --- | --- | --- |"]
        else:
            lines.append(f"| {kind and f'`{kind}`'} | {severity.lower()} | {joined(cause)} | {joined(remedy)} |")
    return "\n".join(lines) + "\n"


def test_the_manual_lists_every_problem():
    """After a change to the table, run this with GPULINE_WRITE_DOCS=1."""
    assert len(ROW.findall(TABLE)) == len(re.findall(r"^ *(?:GROUP|PROBLEM|OTHER)\(", TABLE, re.MULTILINE))
    introduction = PAGE.read_text().split("\n## ")[0]
    if os.environ.get("GPULINE_WRITE_DOCS"):
        PAGE.write_text(introduction + tables())
    assert PAGE.read_text() == introduction + tables()


def test_a_kind_has_one_row_whose_id_spells_it():
    rows = [(name, kind) for _, name, kind, *_ in ROW.findall(TABLE) if kind]
    assert [name.lower() for name, _ in rows] == [kind for _, kind in rows]


def test_every_problem_is_reported_somewhere():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.[ch]"))
    reported = set(re.findall(r"\bPROBLEM_(\w+)", source))
    assert [name for _, name, *_ in ROW.findall(TABLE) if name and name not in reported] == []
