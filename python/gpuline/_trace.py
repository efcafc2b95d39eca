"""An open trace."""

from __future__ import annotations

import ctypes
import html
import itertools
import os
import tempfile
import warnings
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypedDict

from gpuline._native import Error, Facts, Options, check, check_handle, library, text_array
from gpuline._table import Table

if TYPE_CHECKING:
    from typing_extensions import Unpack

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
TIME_UNITS_NS = {"ns": 1, "us": 1000, "ms": 1_000_000}
PAGE_HEIGHT = 720


class OpenOptions(TypedDict, total=False):
    """Those of `open`, for the functions that pass them on."""

    start: str | float | None
    end: str | float | None
    start_ns: int | None
    end_ns: int | None
    kernel: str | None
    frame_marker: str | None
    communication: str | Iterable[str]
    time_unit: str | None
    peak: str | Iterable[str]
    strict: bool
    warn: bool


class HasTables(Protocol):
    def table(self, name: str) -> Table: ...


class NamedTable:
    """An attribute that gives the table of the attribute's own name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, trace: HasTables | None, owner: type) -> Table:
        return self if trace is None else trace.table(self.name)  # type: ignore[return-value]


class Trace:
    """One run. Each table of `gpuline report` is an attribute, with the same columns."""

    health = NamedTable()
    advice = NamedTable()
    kernels = NamedTable()
    passes = NamedTable()
    device_ranges = NamedTable()
    transfers = NamedTable()
    markers = NamedTable()
    api = NamedTable()
    errors = NamedTable()
    launches = NamedTable()
    classes = NamedTable()
    operator_totals = NamedTable()
    operators = NamedTable()
    shapes = NamedTable()
    steps = NamedTable()
    frames = NamedTable()
    counters = NamedTable()
    kernel_counters = NamedTable()
    allocations = NamedTable()
    memory = NamedTable()
    memory_timeline = NamedTable()
    breakdown = NamedTable()
    idle = NamedTable()
    gaps = NamedTable()
    blame = NamedTable()
    call_sites = NamedTable()
    queues = NamedTable()
    ranks = NamedTable()
    hang = NamedTable()
    threads = NamedTable()
    collectives = NamedTable()
    telemetry = NamedTable()
    devices = NamedTable()
    work = NamedTable()
    waits = NamedTable()
    critical_path = NamedTable()
    critical_steps = NamedTable()
    critical_segments = NamedTable()

    def __init__(self, paths: list[str], options: Options) -> None:
        self.paths = paths
        self._address = check_handle(library().gpuline_open(text_array(paths), len(paths), options))
        self._close = weakref.finalize(self, library().gpuline_close, self._address)

    @property
    def _handle(self) -> int:
        if not self._close.alive:
            raise Error("the trace has been closed")
        return self._address

    def close(self) -> None:
        """Frees its files. Data that has been read stays valid."""
        self._close()

    def __enter__(self) -> Trace:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def table_names(self) -> list[str]:
        names = map(library().gpuline_table_name, itertools.count())
        return [name.decode() for name in itertools.takewhile(bool, names)]

    def table(self, name: str) -> Table:
        if name not in self.table_names:
            raise Error(f"there is no table '{name}'. The tables are {', '.join(self.table_names)}.")
        return Table(name, lambda stream: library().gpuline_table(self._handle, name.encode(), stream))

    @property
    def events(self) -> Table:
        """Every event, in no order."""
        return self.events_of()

    def events_of(self, *kinds: str) -> Table:
        """The events of some kinds, such as "kernel", "copy", "call" and "range"."""
        chosen = ",".join(kinds).encode() or None
        return Table("events", lambda stream: library().gpuline_events(self._handle, chosen, stream))

    def query(self, sql: str) -> Table:
        """As `gpuline query`. The statement runs each time that the table is read."""
        return Table("rows", lambda stream: library().gpuline_query(self._handle, sql.encode(), stream))

    def what_if(self, *changes: str) -> Table:
        """The table of `gpuline report --what-if`, for changes such as "gemm*=0.5"."""
        texts = text_array(list(changes))
        return Table("what_if", lambda stream: library().gpuline_what_if(self._handle, texts, len(changes), stream))

    def _facts(self) -> Facts:
        facts = Facts(size=ctypes.sizeof(Facts))
        check(library().gpuline_facts(self._handle, facts))
        return facts

    @property
    def complete(self) -> bool:
        """False if anything is missing; `health` says what."""
        return bool(self._facts().complete)

    @property
    def lost_records(self) -> int:
        return int(self._facts().lost_records)

    @property
    def origin_ns(self) -> int:
        """The recording's start, from which every time counts."""
        return int(self._facts().origin_ns)

    @property
    def duration_ns(self) -> int:
        return int(self._facts().length_ns)

    def export(self, path: PathLike, format: str | None = None, *, force: bool = False) -> list[str]:
        """As `gpuline export`: the path's ending may give the format. Returns what the format could not hold."""
        check(library().gpuline_export(self._handle, encoded(format), os.fsencode(path), force))
        omissions: list[str] = []
        count = ctypes.c_int64()
        while message := library().gpuline_omission(self._handle, len(omissions), count):
            omissions.append(os.fsdecode(message) + (f" ({count.value})" if count.value else ""))
        return omissions

    def __repr__(self) -> str:
        more = f" and {len(self.paths) - 1} more" if len(self.paths) > 1 else ""
        return f"<gpuline.Trace {self.paths[0]}{more}>"

    def _repr_html_(self) -> str:
        """The page of `gpuline view`, shut in a frame so that it cannot touch the notebook."""
        with tempfile.TemporaryDirectory() as folder:
            self.export(Path(folder, "page.html"), "html")
            page = html.escape(Path(folder, "page.html").read_text(encoding="utf-8"))
        style = f"width:100%;height:{PAGE_HEIGHT}px;border:0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def encoded(text: str | float | None) -> bytes | None:
    if text is None:
        return None
    return os.fsencode(text if isinstance(text, str) else f"{text:.9f}")


def as_list(items: Paths) -> list[str]:
    return [os.fspath(item) for item in ([items] if isinstance(items, str | os.PathLike) else items)]


def native_options(
    start: str | float | None = None,
    end: str | float | None = None,
    start_ns: int | None = None,
    end_ns: int | None = None,
    kernel: str | None = None,
    frame_marker: str | None = None,
    communication: str | Iterable[str] = (),
    time_unit: str | None = None,
    peak: str | Iterable[str] = (),
) -> Options:
    if time_unit is not None and time_unit not in TIME_UNITS_NS:
        raise Error(f"'{time_unit}' is not a time unit. Choose ns, us or ms.")
    if end_ns is not None and end_ns <= (start_ns or 0):
        raise Error("end_ns must be later than start_ns. Both count from the recording's start.")
    if None not in (start, start_ns) or None not in (end, end_ns):
        raise Error("give start or start_ns, and end or end_ns, but not both")
    patterns, peaks = as_list(communication), as_list(peak)
    return Options(
        size=ctypes.sizeof(Options),
        start=encoded(start),
        end=encoded(end),
        start_ns=start_ns or 0,
        end_ns=end_ns or 0,
        time_unit_ns=TIME_UNITS_NS[time_unit] if time_unit else 0,
        kernel=encoded(kernel),
        frame_marker=encoded(frame_marker),
        communication=text_array(patterns),
        communication_count=len(patterns),
        peaks=text_array(peaks),
        peak_count=len(peaks),
    )


def open(
    *paths: Paths,
    start: str | float | None = None,
    end: str | float | None = None,
    start_ns: int | None = None,
    end_ns: int | None = None,
    kernel: str | None = None,
    frame_marker: str | None = None,
    communication: str | Iterable[str] = (),
    time_unit: str | None = None,
    peak: str | Iterable[str] = (),
    strict: bool = False,
    warn: bool = True,
) -> Trace:
    """Opens a trace of any format, a folder of one run's files, or several ranks. A path may be a shell pattern.

    The options are those of `gpuline report`: `start` is "200ms", or a number of seconds. An incomplete trace is an
    error with `strict`. Otherwise it opens, with a warning unless `warn` is false.
    """
    options = native_options(start, end, start_ns, end_ns, kernel, frame_marker, communication, time_unit, peak)
    trace = Trace([path for item in paths for path in as_list(item)], options)
    if (strict or warn) and not trace.complete:
        complaint = f"{trace.paths[0]} is incomplete: its table `health` says what is missing"
        if strict:
            trace.close()
            raise Error(complaint)
        warnings.warn(complaint, stacklevel=2)
    return trace


def opened(trace: Trace | Paths, options: OpenOptions) -> Trace:
    if not isinstance(trace, Trace):
        return open(trace, **options)
    if options:
        raise Error(f"{trace!r} is open already. Give {', '.join(options)} to gpuline.open().")
    return trace


def query(trace: Trace | Paths, sql: str, **options: Unpack[OpenOptions]) -> Table:
    """As `gpuline query`. The options are those of `open`."""
    return opened(trace, options).query(sql)


def export(
    trace: Trace | Paths,
    path: PathLike,
    format: str | None = None,
    *,
    force: bool = False,
    **options: Unpack[OpenOptions],
) -> list[str]:
    """As `gpuline export`. The options are those of `open`. Returns what the format could not hold."""
    return opened(trace, options).export(path, format, force=force)
