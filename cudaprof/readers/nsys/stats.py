"""Reads what `nsys stats` prints of CUDA: summaries as totals, and traces as single calls."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from cudaprof.errors import CudaprofError
from cudaprof.readers.destination import Destination
from cudaprof.readers.input.limits import LONGEST_NS
from cudaprof.readers.input.numbers import NS_IN, Numbers
from cudaprof.readers.input.text_file import TextFile
from cudaprof.readers.nsys.stats_tables import Report, Row, Table, stats_rows
from cudaprof.readers.row_writer import RowWriter
from cudaprof.trace.schema import DIRECTIONS_WITH_MIGRATIONS, MEMORY_KINDS
from cudaprof.trace.writer import Device, Process

_BYTES_IN = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}
_TRANSFER = re.compile(r"\[CUDA (?:memset|(Unified Memory )?memcpy (Unified )?(.*))\]", re.IGNORECASE)
_DIRECTIONS = {direction.lower(): direction for direction in DIRECTIONS_WITH_MIGRATIONS}
_DEVICE = re.compile(r"(.*?) ?\((\d{1,6})\)")
_CATEGORIES = {"CUDA_API": "api", "CUDA_KERNEL": "kernel", "MEMORY_OPER": "transfer"}
# Several reports tell of the same calls. Of those that a run has, only the first counts.
_SOURCES = {
    "kernel": (
        Report.GPU_TRACE,
        Report.LAUNCH_TRACE,
        Report.KERNEL_SUMMARY,
        Report.GRID_SUMMARY,
        Report.MIXED_SUMMARY,
        Report.LAUNCH_SUMMARY,
    ),
    "transfer": (Report.GPU_TRACE, Report.TRANSFER_TIMES, Report.MIXED_SUMMARY, Report.TRANSFER_SIZES),
    "api": (Report.API_TRACE, Report.API_SUMMARY, Report.MIXED_SUMMARY, Report.LAUNCH_TRACE),
}
_TRACES = (Report.GPU_TRACE, Report.API_TRACE, Report.LAUNCH_TRACE)


class _Values:
    """Reads the numbers of one file, in nanoseconds and bytes."""

    def __init__(self, file: TextFile) -> None:
        self._file = file
        first = next(stats_rows(file), None)
        delimiter = first.table.delimiter.replace("|", "") if first else ""
        texts = (text for row in stats_rows(file) for key, text in row.cells.items() if not key.endswith("xyz"))
        self._numbers = Numbers(file, texts, not delimiter, delimiter)

    def whole(self, row: Row, key: str) -> int | None:
        return self._numbers.large(row.cells.get(key), row.line)

    def time_ns(self, row: Row, key: str, times: int = 1) -> int | None:
        """Old reports give the unit only for the total. A start may lie before that of the session."""
        unit = row.table.units.get(key) or row.table.units.get("totaltime", "")
        if (value := self._numbers.value(row.cells.get(key), row.line)) is None:
            return None
        time_ns = value * times * self._scale(row, NS_IN, unit)
        if abs(time_ns) >= LONGEST_NS or (time_ns < 0 and not key.endswith("start")):
            raise self._file.error(row.line, f'"{row.cells[key]}" is negative or too large')
        return round(time_ns)

    def size_bytes(self, row: Row, key: str) -> int | None:
        if not row.cells.get(key):
            return None
        return self._numbers.large(row.cells[key], row.line, self._scale(row, _BYTES_IN, row.table.units.get(key, "")))

    def span(self, row: Row, start_key: str, duration_key: str) -> dict[str, int | None]:
        start_ns = self.time_ns(row, start_key)
        duration_ns = self.time_ns(row, duration_key)
        if start_ns is None or duration_ns is None:
            return {}
        return {"start_ns": start_ns, "end_ns": start_ns + duration_ns}

    def extents(self, row: Row) -> dict[str, int | None]:
        extents = {}
        for ours, theirs in (("grid", "grd"), ("block", "blk")):
            texts = row.cells.get(f"{ours}xyz", "").split() or [row.cells.get(theirs + axis, "") for axis in "xyz"]
            for axis, text in zip("xyz", texts, strict=False):
                extents[f"{ours}_{axis}"] = self._numbers.whole(text, row.line)
        return extents

    def _scale(self, row: Row, scales: dict[str, int], unit: str) -> int:
        if unit.lower() not in scales:
            raise self._file.error(row.line, f'the unit "{unit}" of its column is none of {", ".join(scales)}')
        return scales[unit.lower()]


@dataclass
class _Run:
    """What the reports of one run hold, by the kind of call."""

    reports: dict[str, set[Report]] = field(default_factory=lambda: defaultdict(set))
    pids: set[str] = field(default_factory=set)

    def source(self, kind: str) -> Report | None:
        return next((report for report in _SOURCES[kind] if report in self.reports[kind]), None)


def read_nsys_stats(paths: Sequence[Path], to: Destination) -> None:
    """The files are read as one log, since `nsys stats --output` writes a file for each report."""
    files = [TextFile(path, to.progress) for path in paths]
    values = {file: _Values(file) for file in files}
    runs: dict[int, _Run] = defaultdict(_Run)
    for number, _, row in _numbered_rows(files):
        runs[number].reports[_kind(row)].add(row.table.report)
        if row.table.report is Report.LAUNCH_TRACE:
            runs[number].reports["api"].add(Report.LAUNCH_TRACE)
        if row.cells.get("pid"):
            runs[number].pids.add(row.cells["pid"])
    if not runs:
        cause = "is cut short before its first row" if files[0].is_cut else "has no report on CUDA"
        raise CudaprofError(f"{paths[0]} is output of `nsys stats` that {cause}. Open the .nsys-rep or the .sqlite.")

    # Calls take a pass of their own, since work is linked to those that are stored before it.
    passes = [groupby(_numbered_rows(files), lambda numbered: numbered[0]) for _ in range(2)]
    for (number, calls), (_, work) in zip(*passes, strict=True):
        run = runs[number]
        has_clock = any(run.source(kind) in _TRACES for kind in _SOURCES)
        process = Process(None, None, 0, 0, has_clock=has_clock)
        with to.writer(process, traces_kernels=run.source("kernel") in _TRACES, mixes_processes=True) as writer:
            storing = _Storing(run, RowWriter(paths[0], to, writer))
            for _, file, row in calls:
                storing.add_call(row, values[file])
            storing.rows.flush()
            for _, file, row in work:
                storing.add_work(row, values[file])
            storing.finish()
    if len(runs) > 1:
        to.warn_of_runs(len(runs))
    for file in files:
        if file.is_cut:
            to.warn_of_cut(file.path)


def _numbered_rows(files: Sequence[TextFile]) -> Iterator[tuple[int, TextFile, Row]]:
    """Gives each row with the number of its run. A report that comes again begins the next run."""
    number = 0
    label = ""
    table: Table | None = None
    seen: set[tuple[Report, bool]] = set()
    for file in files:
        for row in stats_rows(file):
            if row.table is not table:
                table = row.table
                # The two mixed summaries have the same columns. The one with API calls nearly always begins with one.
                report = (table.report, _kind(row) == "api")
                if seen and (report in seen or row.line.label != label):
                    number += 1
                    seen.clear()
                seen.add(report)
                label = row.line.label
            yield number, file, row


def _kind(row: Row) -> str:
    if row.table.report in (Report.API_SUMMARY, Report.API_TRACE):
        return "api"
    if _TRANSFER.fullmatch(row.name):
        return "transfer"
    return _CATEGORIES.get(row.cells.get("category", "").upper(), "kernel")


def _transfer(name: str) -> dict[str, Any]:
    """A direction is spelled Host-to-Device, or HtoD in older reports."""
    match = _TRANSFER.fullmatch(name)
    assert match
    if not match[3]:
        return {"kind": "memset"}
    direction = re.sub(r"(\w)\w*-to-(\w)\w*", r"\1to\2", match[3].lower())
    if match[1] or match[2]:
        direction = f"um_{direction}"
    return {"kind": "memcopy", "direction": _DIRECTIONS.get(direction)}


class _Storing:
    """Stores one run. The ids that link work to its calls repeat between processes, so they serve only one."""

    def __init__(self, run: _Run, rows: RowWriter) -> None:
        self.rows = rows
        self._sources = {kind: run.source(kind) for kind in _SOURCES}
        self._can_link = len(run.pids) <= 1
        self._launch_ids: dict[tuple[str | None, str | None], int] = {}
        self._totals: dict[tuple[str, str], dict[str, Any]] = {}
        self._sizes: dict[str, int | None] = {}
        self._devices: set[str] = set()

    def add_call(self, row: Row, values: _Values) -> None:
        report = row.table.report
        if report is not self._sources["api"] or report not in _TRACES:
            return
        if report is Report.LAUNCH_TRACE:
            if (row.cells.get("tid"), row.cells["apistart"]) in self._launch_ids:
                return  # A graph's kernels share their launch.
            call = values.span(row, "apistart", "apidur") | {"correlation": self._launch_id(row, "apistart")}
        else:
            call = values.span(row, "start", "duration") | {"result": values.whole(row, "result")}
            if self._sources["kernel"] is Report.LAUNCH_TRACE:
                call["correlation"] = self._launch_id(row, "start")
            elif self._can_link:
                call["correlation"] = values.whole(row, "corrid")
        name_id = self.rows.writer.api_name(row.cells.get("apiname") or row.name)
        self.rows.add("api_calls", call | {"name_id": name_id, "thread": values.whole(row, "tid") or 0})

    def _launch_id(self, row: Row, start_key: str) -> int:
        """The trace of launches has no ids, so a call is known by its thread and its start."""
        return self._launch_ids.setdefault((row.cells.get("tid"), row.cells[start_key]), len(self._launch_ids) + 1)

    def add_work(self, row: Row, values: _Values) -> None:
        report = row.table.report
        kind = _kind(row)
        if report is Report.TRANSFER_SIZES:
            self._sizes[row.name] = values.size_bytes(row, "total")
        if report is not self._sources[kind] or report is Report.API_TRACE:
            return
        if report is Report.GPU_TRACE:
            self._add_traced(row, values, kind)
        elif report is Report.LAUNCH_TRACE:
            kernel = values.span(row, "kernelstart", "kerneldur") | values.extents(row)
            kernel |= {"device": values.whole(row, "devid"), "correlation": self._launch_id(row, "apistart")}
            self.rows.add("kernels", kernel | self._identity(row, kind))
        else:
            self._add_total(row, values, kind)

    def _identity(self, row: Row, kind: str) -> dict[str, Any]:
        if kind == "transfer":
            return _transfer(row.name)
        namer = self.rows.writer.api_name if kind == "api" else self.rows.writer.kernel_name
        return {"kind": kind, "name_id": namer(row.name)}

    def _add_traced(self, row: Row, values: _Values, kind: str) -> None:
        work = self._identity(row, kind) | values.span(row, "start", "duration") | {"device": self._device(row)}
        if values.whole(row, "ctx") != 0:  # A migration has 0 for all three.
            work |= {"context": values.whole(row, "ctx"), "stream": values.whole(row, "strm")}
            work["correlation"] = values.whole(row, "corrid")
        if kind == "kernel":
            work |= values.extents(row) | {"registers": values.whole(row, "regtrd")}
            work["static_shared_bytes"] = values.size_bytes(row, "stcsmem")
            work["dynamic_shared_bytes"] = values.size_bytes(row, "dymsmem")
            self.rows.add("kernels", work)
            return
        work["bytes"] = values.size_bytes(row, "bytes")
        source, target = (row.cells.get(key, "").lower() for key in ("srcmemkd", "dstmemkd"))
        for key, memory in (("source_memory", source), ("target_memory", target or source)):
            if memory in MEMORY_KINDS:
                work[key] = memory
        self.rows.add("memsets" if work["kind"] == "memset" else "memcopies", work)

    def _device(self, row: Row) -> int:
        text = row.cells.get("device", "")
        named = _DEVICE.fullmatch(text)
        number = int(named[2]) if named else 0
        if text not in self._devices:
            self._devices.add(text)
            self.rows.writer.add_device(Device(number, number, f"device:{number}", named[1] if named else text or None))
        return number

    def _add_total(self, row: Row, values: _Values, kind: str) -> None:
        if not (calls := values.whole(row, "count") or values.whole(row, "numcalls")):
            return
        total = self._identity(row, kind) | {"calls": calls}
        if row.table.report is Report.LAUNCH_SUMMARY:
            total["total_ns"] = values.time_ns(row, "kavg", calls)
            total |= {"min_ns": values.time_ns(row, "kmin"), "max_ns": values.time_ns(row, "kmax")}
        elif row.table.report is not Report.TRANSFER_SIZES:
            total["total_ns"] = values.time_ns(row, "totaltime")
            total |= {"min_ns": values.time_ns(row, "min"), "max_ns": values.time_ns(row, "max")}
        # Both mixed summaries may be there, with the same rows. Otherwise rows of one name are different calls.
        is_mixed = row.table.report is Report.MIXED_SUMMARY
        self._totals[row.name, str(total) if is_mixed else str(len(self._totals))] = total

    def finish(self) -> None:
        for (name, _), total in self._totals.items():
            self.rows.add("totals", total | {"total_bytes": self._sizes.get(name)})
        self.rows.flush()
