"""Stores the rows that `nsys stats` printed for one run.

The keys of cells follow nsys's short titles: `regtrd` is Reg/Trd, the registers per thread.
A report is either a trace, with a row for each call, or a summary, whose rows are stored as totals.
"""

import re
from collections import defaultdict

from cudaprof.readers.destination import numbered_device
from cudaprof.readers.nsys.stats.reports import (
    API,
    API_TRACE,
    GPU_TRACE,
    KERNEL,
    LAUNCH_SUMMARY,
    LAUNCH_TRACE,
    MIXED_SUMMARY,
    TRANSFER,
    TRANSFER_SIZES,
    Report,
    best_report,
)
from cudaprof.readers.nsys.stats.tables import TRANSFER_NAME, Row
from cudaprof.readers.nsys.stats.values import Values
from cudaprof.readers.row_writer import Record, RowWriter
from cudaprof.trace.schema import DIRECTIONS_WITH_MIGRATIONS, MEMORY_KINDS

_DIRECTIONS = {direction.lower(): direction for direction in DIRECTIONS_WITH_MIGRATIONS}
_SPELLED_OUT_DIRECTION = re.compile(r"(\w)\w*-to-(\w)\w*")
_DEVICE = re.compile(r"(?P<name>.*?) ?\((?P<number>\d{1,6})\)")


class Survey:
    """Takes all rows of one run, and then tells which report to read for each kind of calls."""

    def __init__(self) -> None:
        self.pids: set[str] = set()
        self._reports_by_kind: dict[str, set[Report]] = defaultdict(set)

    def add(self, row: Row) -> None:
        report = row.table.report
        self._reports_by_kind[row.kind].add(report)
        if report is LAUNCH_TRACE:  # Its rows are kernels, together with their launch calls.
            self._reports_by_kind[API].add(report)
        if pid := row.cells.get("pid"):
            self.pids.add(pid)

    def best_for(self, kind: str) -> Report | None:
        """Returns the report from which a kind of calls is taken."""
        return best_report(self._reports_by_kind[kind], kind)

    def is_traced(self, kind: str) -> bool:
        report = self.best_for(kind)
        return report is not None and report.is_trace


class RunStoring:
    """Stores one run. Give every row to `add_call`, then every row to `add_work`, and then call `finish`."""

    def __init__(self, survey: Survey, rows: RowWriter) -> None:
        self._rows = rows
        self._writer = rows.writer
        self._best_reports = {kind: survey.best_for(kind) for kind in (KERNEL, TRANSFER, API)}
        # Correlation ids link work to its calls. They repeat between processes, so they serve only a single process.
        self._can_link = len(survey.pids) <= 1
        # `LAUNCH_TRACE` has no such ids, so its calls are numbered by their threads and their starts.
        self._launch_ids: dict[tuple[str | None, str], int] = {}
        # Each total with its row's name, under a key that only a duplicate row shares.
        self._totals: dict[object, tuple[str, Record]] = {}
        # The sizes of transfers come in a report of their own.
        self._bytes_by_name: dict[str, int | None] = {}
        self._known_devices: set[str] = set()

    def add_call(self, row: Row, values: Values) -> None:
        report = row.table.report
        if report is not self._best_reports[API] or not report.is_trace:
            return
        if report is LAUNCH_TRACE:
            if _launch_key(row, "apistart") in self._launch_ids:
                return  # A graph's kernels share their launch.
            call = values.span(row, "apistart", "apidur")
            call["correlation"] = self._number_launch(row, "apistart")
        else:
            call = values.span(row, "start", "duration")
            call["result"] = values.integer(row, "result")
            if self._best_reports[KERNEL] is LAUNCH_TRACE:
                call["correlation"] = self._number_launch(row, "start")
            elif self._can_link:
                call["correlation"] = values.integer(row, "corrid")
        call["name_id"] = self._writer.api_name(row.cells.get("apiname") or row.name)
        call["thread"] = values.integer(row, "tid") or 0
        self._rows.add("api_calls", call)

    def add_work(self, row: Row, values: Values) -> None:
        """Stores a row if it is GPU work or a total."""
        report = row.table.report
        kind = row.kind
        if report is TRANSFER_SIZES:
            self._bytes_by_name[row.name] = values.size_bytes(row, "total")
        if report is not self._best_reports[kind] or report is API_TRACE:
            return
        if report is LAUNCH_TRACE:
            self._add_launched_kernel(row, values)
        elif report is not GPU_TRACE:
            self._add_total(row, values)
        elif kind == KERNEL:
            self._add_traced_kernel(row, values)
        else:
            self._add_traced_transfer(row, values)

    def finish(self) -> None:
        for name, total in self._totals.values():
            self._rows.add("totals", total | {"total_bytes": self._bytes_by_name.get(name)})
        self._rows.flush()

    def _number_launch(self, row: Row, start_key: str) -> int:
        """Returns the id of the row's launch call, and gives a new call the next one."""
        return self._launch_ids.setdefault(_launch_key(row, start_key), len(self._launch_ids) + 1)

    def _add_launched_kernel(self, row: Row, values: Values) -> None:
        kernel = values.span(row, "kernelstart", "kerneldur") | values.extents(row)
        kernel["device"] = values.integer(row, "devid")
        kernel["correlation"] = self._number_launch(row, "apistart")
        kernel["name_id"] = self._writer.kernel_name(row.name)
        self._rows.add("kernels", kernel)

    def _add_traced_kernel(self, row: Row, values: Values) -> None:
        kernel = self._place_of_work(row, values) | values.extents(row)
        kernel["name_id"] = self._writer.kernel_name(row.name)
        kernel["registers"] = values.integer(row, "regtrd")
        kernel["static_shared_bytes"] = values.size_bytes(row, "stcsmem")
        kernel["dynamic_shared_bytes"] = values.size_bytes(row, "dymsmem")
        self._rows.add("kernels", kernel)

    def _add_traced_transfer(self, row: Row, values: Values) -> None:
        work = self._place_of_work(row, values)
        work["bytes"] = values.size_bytes(row, "bytes")
        source = row.cells.get("srcmemkd", "").lower()
        target = row.cells.get("dstmemkd", "").lower() or source  # nsys lists a memset's target as its source.
        work["target_memory"] = target if target in MEMORY_KINDS else None
        if _is_memset(row):
            self._rows.add("memsets", work)
            return
        work["source_memory"] = source if source in MEMORY_KINDS else None
        work["direction"] = _direction(row)
        self._rows.add("memcopies", work)

    def _place_of_work(self, row: Row, values: Values) -> Record:
        """Returns when and where a row of the GPU's trace ran."""
        work = values.span(row, "start", "duration")
        work["device"] = self._register_device(row)
        context = values.integer(row, "ctx")
        if context != 0:  # A unified-memory migration has 0 for the three ids below.
            work["context"] = context
            work["stream"] = values.integer(row, "strm")
            work["correlation"] = values.integer(row, "corrid")
        return work

    def _register_device(self, row: Row) -> int:
        """Gives the row's GPU to the writer if it is new, and returns its number."""
        text = row.cells.get("device", "")
        numbered = _DEVICE.fullmatch(text)
        number = int(numbered["number"]) if numbered else 0
        if text not in self._known_devices:
            self._known_devices.add(text)
            name = numbered["name"] if numbered else text or None
            self._writer.add_device(numbered_device(number, name))
        return number

    def _add_total(self, row: Row, values: Values) -> None:
        calls = values.integer(row, "count") or values.integer(row, "numcalls")
        if not calls:
            return
        report = row.table.report
        total = self._subject_of_total(row)
        total["calls"] = calls
        if report is LAUNCH_SUMMARY:
            total["total_ns"] = values.time_ns(row, "kavg", factor=calls)
            total["min_ns"] = values.time_ns(row, "kmin")
            total["max_ns"] = values.time_ns(row, "kmax")
        elif report is not TRANSFER_SIZES:
            total["total_ns"] = values.time_ns(row, "totaltime")
            total["min_ns"] = values.time_ns(row, "min")
            total["max_ns"] = values.time_ns(row, "max")
        # cuda_gpu_sum and cuda_api_gpu_sum may repeat each other's rows. Elsewhere, equal rows are different calls.
        key = (row.name, *total.values()) if report is MIXED_SUMMARY else len(self._totals)
        self._totals[key] = (row.name, total)

    def _subject_of_total(self, row: Row) -> Record:
        """Returns the columns that say what a row of a summary sums up."""
        if row.kind == API:
            return {"kind": "api", "name_id": self._writer.api_name(row.name)}
        if row.kind == KERNEL:
            return {"kind": "kernel", "name_id": self._writer.kernel_name(row.name)}
        if _is_memset(row):
            return {"kind": "memset"}
        return {"kind": "memcopy", "direction": _direction(row)}


def _launch_key(row: Row, start_key: str) -> tuple[str | None, str]:
    return row.cells.get("tid"), row.cells[start_key]


def _is_memset(row: Row) -> bool:
    transfer = TRANSFER_NAME.fullmatch(row.name)
    return transfer is not None and not transfer["direction"]


def _direction(row: Row) -> str | None:
    """Returns a copy's direction, which its name spells as Host-to-Device or, in older reports, as HtoD."""
    transfer = TRANSFER_NAME.fullmatch(row.name)
    if not transfer:
        return None
    direction = _SPELLED_OUT_DIRECTION.sub(r"\1to\2", transfer["direction"].lower())
    if transfer["unified"] or transfer["old_unified"]:
        direction = f"um_{direction}"
    return _DIRECTIONS.get(direction)
