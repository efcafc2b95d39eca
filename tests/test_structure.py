"""The folders of src/ include each other as the table in docs/architecture.md says, and only so."""

import re
from collections import defaultdict

from harness import ROOT

ROW = re.compile(r"^\| `src/(\w+)/`[^|]* \| [^|]+ \| ([^|]+) \|$", re.MULTILINE)
# By folder, from the bottom up: the folders, or single files, that it includes.
TABLE = {
    folder: re.findall(r"`([\w/.]+)`", uses)
    for folder, uses in ROW.findall((ROOT / "docs/architecture.md").read_text())
}


def includes():
    found = defaultdict(set)
    for path in (ROOT / "src").rglob("*.[ch]"):
        folder = path.relative_to(ROOT / "src").parts[0]
        for header in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE):
            other = header.split("/")[0]
            if other != folder and (ROOT / "src" / other).is_dir():
                found[folder].add(header if header in TABLE.get(folder, ()) else other)
    return found


def test_the_table_has_every_folder():
    assert sorted(TABLE) == sorted(path.name for path in (ROOT / "src").iterdir() if any(path.rglob("*.[ch]")))


def test_each_folder_includes_just_what_the_table_says():
    found = includes()
    assert {folder: found[folder] for folder in TABLE} == {folder: set(uses) for folder, uses in TABLE.items()}


def test_includes_flow_one_way():
    order = list(TABLE)
    upwards = [(a, b) for a, uses in TABLE.items() for b in uses if order.index(b.split("/")[0]) >= order.index(a)]
    assert upwards == []
