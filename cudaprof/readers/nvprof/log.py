"""Reads what nvprof prints: traces of calls, summaries, and metrics."""

import re
from collections import defaultdict
from contextlib import ExitStack
from itertools import filterfalse
from pathlib import Path, PureWindowsPath
from typing import Any

from cudaprof.errors import CudaprofError
from cudaprof.readers.destination import Destination
from cudaprof.readers.input.numbers import ABSENT, NS_IN, Numbers
from cudaprof.readers.input.text_file import TextFile
from cudaprof.readers.nvprof.tables import Layout, NvprofTables, Printer, Row
from cudaprof.readers.row_writer import RowWriter
from cudaprof.trace.schema import DIRECTIONS_WITH_MIGRATIONS, MEMORY_KINDS
from cudaprof.trace.writer import Device, Process

_BYTES_IN = {f"{prefix}b": 1024**power for power, prefix in enumerate(("", "k", "m", "g", "t"))}
_QUANTITY = re.compile(r"(.*?\d)\s?([a-zµ%/]*)", re.IGNORECASE)
_LEVEL = re.compile(r"(?:Idle|Low|Mid|High|Max) \((\d+)\)")
_TRANSFER = re.compile(r"\[(CUDA|Unified Memory) (?:memset|memcpy (\w+))\]", re.IGNORECASE)
_CORRELATION = re.compile(r" \[(\d{1,9})\]\)?$")
_DIRECTIONS = {direction.lower(): direction for direction in DIRECTIONS_WITH_MIGRATIONS}
_RANGE = re.compile(r"\[(Range start|Range end|Marker)\] ?(.*?)(?: \(Domain: [^()]*\))?", re.IGNORECASE)
_MIGRATIONS = {"host to device": "UM_HtoD", "device to host": "UM_DtoH", "device to device": "UM_DtoD"}
_NO_NUMBERS = ("name", "kernel", "device", "type", "metricname", "metricdescription", "eventname")
_NO_METRICS = (*Layout.METRICS_OF_CALLS.value, "correlationid")


def read_nvprof_log(path: Path, to: Destination) -> None:
    tables = NvprofTables(TextFile(path, to.progress))
    layouts: dict[Printer, set[Layout]] = defaultdict(set)
    has_calls = False
    for row in tables.rows():
        has_calls |= (is_call := _is_call(row))
        layouts[row.printer] |= set() if is_call or _RANGE.match(row.cells.get("name", "")) else {row.layout}
    if not layouts:
        cause = "is cut short before its first row" if tables.file.is_cut else "is a log of nvprof without results"
        raise CudaprofError(f"{path} {cause}." + f" nvprof said: {tables.complaint}" * bool(tables.complaint))
    texts = (text for row in tables.rows() for key, text in row.cells.items() if key not in _NO_NUMBERS)
    numbers = Numbers(tables.file, (_split(text)[0] for text in texts), False, tables.delimiter)
    with ExitStack() as stack:
        processes = {}
        for printer, own in layouts.items():
            program = PureWindowsPath(tables.commands.get(printer, "").partition(" ")[0]).name or None
            process = Process(None, printer.pid, 0, 0, program, has_clock=Layout.TRACE in own or not own)
            rows = RowWriter(path, to, stack.enter_context(to.writer(process, traces_kernels=Layout.TRACE in own)))
            processes[printer] = _Process(rows, tables.file, numbers, Layout.TRACE in own)
        _read_rows(tables, processes, has_calls)
        for each in processes.values():
            each.finish(to)
    if len(layouts) > 1:
        to.warn("several_processes", f"The log has {len(layouts)} processes, each with times from its own start.")
    for said in tables.losses:
        to.warn_of_failure("nvprof", said)
    if tables.file.is_cut:
        to.warn_of_cut(path)


def _read_rows(tables: NvprofTables, processes: "dict[Printer, _Process]", has_calls: bool) -> None:
    """Calls take a pass of their own, since work is linked to those that are stored before it."""
    for row in filter(_is_call, tables.rows() if has_calls else ()):
        processes[row.printer].add_call(row)
    for each in processes.values():
        each.rows.flush()
    for row in filterfalse(_is_call, tables.rows()):
        processes[row.printer].add(row)


def _is_call(row: Row) -> bool:
    if row.layout is not Layout.TRACE or row.cells["name"].startswith(("[", "=")):
        return False
    return "stream" not in row.cells or all(row.cells.get(key, "") in ABSENT for key in ("device", "stream"))


def _split(text: str) -> tuple[str, str]:
    """The number and the unit."""
    match = _QUANTITY.fullmatch(text[:64])
    return (match[1], match[2]) if match else (text, "")


class _Process:
    """Where a log lists single calls, its summary would count them twice, and is left out."""

    def __init__(self, rows: RowWriter, file: TextFile, numbers: Numbers, has_trace: bool) -> None:
        self.rows, self._file, self._numbers, self._has_trace, self._has_calls = rows, file, numbers, has_trace, False
        self._devices: dict[str, int] = {}
        self._contexts: dict[str, set[str]] = defaultdict(set)
        self._ranges: list[dict[str, Any]] = []
        self._open: dict[int, list[dict[str, Any]]] = defaultdict(list)
        self._totals: list[dict[str, Any]] = []
        self._metrics: dict[tuple[str, str], tuple[int, dict[tuple[str, str], float]]] = {}

    def _amount(self, row: Row, units: dict[str, int], *keys: str) -> int | None:
        key = next((key for key in keys if row.cells.get(key, "") not in ABSENT), None)
        if key is None:
            return None
        number, unit = _split(row.cells[key])
        if (scale := units.get((unit or row.units.get(key, "")).lower())) is None:
            raise self._file.error(row.line, f'"{row.cells[key]}" has no unit, and no row of units is below the header')
        return self._numbers.large(number, row.line, scale)

    def _count(self, row: Row, *keys: str) -> int | None:
        return self._numbers.whole(next(filter(None, map(row.cells.get, keys)), None), row.line)

    def _times(self, row: Row) -> dict[str, Any]:
        start_ns, duration_ns = (self._amount(row, NS_IN, key) for key in ("start", "duration"))
        correlation = _CORRELATION.search(row.cells["name"])
        return {
            "start_ns": start_ns,
            "end_ns": None if start_ns is None or duration_ns is None else start_ns + duration_ns,
            "correlation": int(correlation[1]) if correlation else self._count(row, "correlationid"),
        }

    def _device(self, row: Row) -> int | None:
        if (name := row.cells.get("device", "")) in ABSENT:
            return None
        if name not in self._devices:
            numbered = re.search(r"\((\d{1,6})\)$", name)
            number = self._devices[name] = int(numbered[1]) if numbered else len(self._devices)
            self.rows.writer.add_device(Device(number, number, f"device:{number}", name))
        if not name.endswith(")") and row.cells.get("context", "") not in ABSENT:
            self._contexts[name].add(row.cells["context"])
        return self._devices[name]

    def add_call(self, row: Row) -> None:
        self._has_calls = True
        name_id = self.rows.writer.api_name(row.cells["name"].partition(" ")[0])
        self.rows.add("api_calls", self._times(row) | {"name_id": name_id, "thread": 0})

    def add(self, row: Row) -> None:
        if row.layout is Layout.TRACE and (edge := _RANGE.fullmatch(row.cells["name"])):
            self._add_range(row, edge[1].lower(), edge[2])
        elif row.layout is Layout.TRACE:
            self._add_work(row)
        elif row.layout is Layout.SUMMARY:
            self._add_total(row)
        elif row.layout is Layout.MIGRATIONS:
            self._add_migrations(row)
        else:
            self._add_metrics(row)

    def _identify(self, name: str) -> dict[str, Any] | None:
        """None for page faults, markers and the like."""
        if transfer := _TRANSFER.match(name):
            direction = f"{'um_' * (transfer[1].upper() != 'CUDA')}{transfer[2]}".lower()
            return {"kind": "memcopy", "direction": _DIRECTIONS.get(direction)} if transfer[2] else {"kind": "memset"}
        if name.startswith(("[", "=")):
            return None
        return {"kind": "kernel", "name_id": self.rows.writer.kernel_name(_CORRELATION.sub("", name))}

    def _add_work(self, row: Row) -> None:
        if not (work := self._identify(row.cells["name"])):
            return
        work |= self._times(row) | {key: self._count(row, key) for key in ("context", "stream")}
        work["device"] = self._device(row)
        if work["kind"] != "kernel":
            for ours, theirs in (("source_memory", "srcmemtype"), ("target_memory", "dstmemtype")):
                work[ours] = kind if (kind := row.cells.get(theirs, "").lower()) in MEMORY_KINDS else None
            if work["kind"] == "memset":
                work["target_memory"] = work["target_memory"] or work["source_memory"]
            key = "size" if row.cells.get("size", "") not in ABSENT else "unifiedmemory"
            units = _BYTES_IN | {"": 1} if key == "unifiedmemory" else _BYTES_IN
            self.rows.add(
                "memsets" if work["kind"] == "memset" else "memcopies", work | {"bytes": self._amount(row, units, key)}
            )
            return
        for of in ("grid", "block"):
            extent = row.cells.get(f"{of}size", "").strip("()").split() or [
                row.cells.get(of + axis, "") for axis in "xyz"
            ]
            work |= {
                f"{of}_{axis}": self._numbers.whole(text, row.line) for axis, text in zip("xyz", extent, strict=False)
            }
        work["registers"] = self._count(row, "regs", "registersperthread")
        work["static_shared_bytes"] = self._amount(row, _BYTES_IN, "ssmem", "staticsmem")
        work["dynamic_shared_bytes"] = self._amount(row, _BYTES_IN, "dsmem", "dynamicsmem")
        self.rows.add("kernels", work)

    def _add_total(self, row: Row) -> None:
        kind, name = row.cells["type"].lower(), row.cells["name"]
        total = self._identify(name) if kind == "gpu activities" and not self._has_trace else None
        if kind == "api calls" and not self._has_calls:
            total = {"kind": "api", "name_id": self.rows.writer.api_name(name)}
        if total and (calls := self._count(row, "calls")):
            times = {"total_ns": "time", "min_ns": "min", "max_ns": "max"}
            self._totals.append(
                total | {"calls": calls} | {ours: self._amount(row, NS_IN, key) for ours, key in times.items()}
            )

    def _add_migrations(self, row: Row) -> None:
        direction = _MIGRATIONS.get(row.cells["name"].lower())
        if direction and not self._has_trace and (calls := self._count(row, "count")):
            sums = {
                "total_ns": self._amount(row, NS_IN, "totaltime"),
                "total_bytes": self._amount(row, _BYTES_IN, "totalsize"),
            }
            self._totals.append({"kind": "memcopy", "direction": direction, "calls": calls} | sums)

    def _add_range(self, row: Row, edge: str, text: str) -> None:
        """A log names no threads, so a range's end belongs to the last start of its name."""
        time_ns, name_id = self._times(row)["start_ns"], self.rows.writer.range_name(text)
        if edge != "range end":
            style, end_ns = ("mark", time_ns) if edge == "marker" else ("push/pop", None)
            self._ranges.append(
                {"start_ns": time_ns, "end_ns": end_ns, "name_id": name_id, "thread": 0, "style": style}
            )
            self._open[name_id] += self._ranges[-1:] * (end_ns is None)
        elif self._open[name_id]:
            self._open[name_id].pop()["end_ns"] = time_ns

    def _add_metrics(self, row: Row) -> None:
        cells = row.cells
        self._device(row)
        if row.layout is Layout.METRICS_OF_CALLS:
            named = {row.titles[key].lower(): key for key in row.titles if key not in _NO_METRICS}
            calls, key = 1, (cells["kernel"], str(row.line.number))
        else:
            named = {cells.get("metricname") or cells.get("eventname", ""): "avg"}
            calls, key = (
                self._count(row, "invocations") or 1,
                (cells.get("kernel", "(unnamed)"), cells.get("device", "")),
            )
        values = self._metrics.setdefault(key, (calls, {}))[1]
        for name, column in named.items():
            level = _LEVEL.fullmatch(cells.get(column, ""))
            number, unit = (level[1], "") if level else _split(cells.get(column, ""))
            unit, scale = unit or row.units.get(column, ""), 1
            if (top := unit.lower().removesuffix("/s")) in _BYTES_IN:
                unit, scale = "byte" + unit[len(top) :], _BYTES_IN[top]
            if self._numbers.is_number(number):
                values[name, unit] = (self._numbers.value(number, row.line) or 0) * scale

    def finish(self, to: Destination) -> None:
        measured = [
            (
                {"kind": "kernel", "name_id": self.rows.writer.kernel_name(_CORRELATION.sub("", name)), "calls": calls},
                values,
            )
            for (name, _), (calls, values) in self._metrics.items()
        ]
        by_name = {total["name_id"]: values for total, values in measured}
        for each in self._ranges:
            self.rows.add("ranges", each)
        for total in self._totals:
            self.rows.add("totals", total, by_name.get(total.get("name_id")))
        if measured and self._has_trace:
            to.warn("metrics_left_out", "The log's metrics belong to no single call of its trace, and are left out.")
        elif measured and not any(total["kind"] == "kernel" for total in self._totals):
            to.warn("no_times", "The log has metrics, but no times.")
            for total, values in measured:
                self.rows.add("totals", total, values)
        self.rows.flush()
        if any(len(contexts) > 1 for contexts in self._contexts.values()):
            to.warn(
                "device_names", "nvprof's text cuts device names, so GPUs of one model count as one. --csv does not."
            )
