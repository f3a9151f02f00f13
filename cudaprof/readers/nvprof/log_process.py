"""Stores the rows that nvprof printed for one process."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from cudaprof.readers.destination import Destination, numbered_device
from cudaprof.readers.input.numbers import ABSENT
from cudaprof.readers.nvprof.log_values import Values
from cudaprof.readers.nvprof.tables import API_CALLS, CALL_KEYS, GPU_ACTIVITIES, Content, Row
from cudaprof.readers.row_writer import CounterValues, Record, RowWriter
from cudaprof.trace.names import UNNAMED
from cudaprof.trace.schema import DIRECTIONS_WITH_MIGRATIONS, MEMORY_KINDS

RANGE_EDGE = re.compile(
    r"\[(?P<edge>Range start|Range end|Marker)\] ?(?P<text>.*?)(?: \(Domain: [^()]*\))?", re.IGNORECASE
)
_TRANSFER = re.compile(r"\[(?:CUDA|(?P<unified>Unified Memory)) (?:memset|memcpy (?P<direction>\w+))\]", re.IGNORECASE)
# nvprof's text puts the correlation id after the name, whereas CSV has a column for it.
_CORRELATION = re.compile(r" \[(\d{1,9})\]\)?$")
_DEVICE_NUMBER = re.compile(r"\((\d{1,6})\)$")
_DIRECTIONS = {direction.lower(): direction for direction in DIRECTIONS_WITH_MIGRATIONS}
_MIGRATIONS = {"host to device": "UM_HtoD", "device to host": "UM_DtoH", "device to device": "UM_DtoD"}
# A log names no threads.
_THREAD = 0


@dataclass
class _Measured:
    """The metrics of one kernel, which are averages over its `calls`."""

    kernel: str
    calls: int
    values: CounterValues = field(default_factory=dict)


class LogProcess:
    """Stores one process. Call `add_api_call` for its API calls, then `add` for its other rows, then `finish`.

    Where a log lists single calls, its summary would count them twice, and is left out.
    """

    def __init__(self, rows: RowWriter, values: Values, has_gpu_trace: bool) -> None:
        self.rows = rows
        self._writer = rows.writer
        self._values = values
        self._has_gpu_trace = has_gpu_trace
        self._has_api_calls = False
        self._device_numbers: dict[str, int] = {}
        # Text cuts off the number after a GPU's name, so several contexts under one name may be several GPUs.
        self._contexts_of_cut_names: dict[str, set[str]] = defaultdict(set)
        self._ranges: list[Record] = []
        # The ranges in `_ranges` that have no end yet, by their names' ids.
        self._open_ranges: dict[int, list[Record]] = defaultdict(list)
        self._totals: list[Record] = []
        # The key is the kernel's name, with its device or, for the metrics of a single call, its line's number.
        self._measured: dict[tuple[str, str], _Measured] = {}

    def add_api_call(self, row: Row) -> None:
        self._has_api_calls = True
        function = row.cells["name"].partition(" ")[0]
        call = {"name_id": self._writer.api_name(function), "thread": _THREAD}
        self.rows.add("api_calls", call | self._times(row))

    def add(self, row: Row) -> None:
        """Takes any row but an API call."""
        if row.content is Content.CALL:
            self._add_traced(row)
        elif row.content is Content.TOTAL:
            self._add_total(row)
        elif row.content is Content.MIGRATION_TOTAL:
            self._add_migrations(row)
        elif row.content is Content.METRIC_OF_KERNEL:
            self._add_metric_of_kernel(row)
        else:
            self._add_metrics_of_call(row)

    def finish(self, to: Destination) -> None:
        """Stores what had to wait for the last row, and warns of what the log lacks."""
        for stored_range in self._ranges:
            self.rows.add("ranges", stored_range)
        self._store_totals(to)
        self.rows.flush()
        if any(len(contexts) > 1 for contexts in self._contexts_of_cut_names.values()):
            message = "nvprof's text cuts device names, so GPUs of one model count as one. --csv does not."
            to.warn("device_names", message)

    def _add_traced(self, row: Row) -> None:
        name = row.cells["name"]
        if edge := RANGE_EDGE.fullmatch(name):
            self._add_range_edge(row, edge["edge"].lower(), edge["text"])
        elif transfer := _TRANSFER.match(name):
            self._add_transfer(row, transfer)
        elif is_function(name):
            self._add_kernel(row)

    def _add_kernel(self, row: Row) -> None:
        values = self._values
        kernel: Record = {"name_id": self._kernel_name(row.cells["name"])}
        kernel |= self._place_of_work(row)
        kernel |= values.extent(row, "grid")
        kernel |= values.extent(row, "block")
        kernel["registers"] = values.count(row, "regs", "registersperthread")
        kernel["static_shared_bytes"] = values.size_bytes(row, "ssmem", "staticsmem")
        kernel["dynamic_shared_bytes"] = values.size_bytes(row, "dsmem", "dynamicsmem")
        self.rows.add("kernels", kernel)

    def _add_transfer(self, row: Row, transfer: re.Match[str]) -> None:
        work = self._place_of_work(row)
        work["bytes"] = self._values.transferred_bytes(row)
        source = _memory_kind(row, "srcmemtype")
        target = _memory_kind(row, "dstmemtype")
        if transfer["direction"]:
            work |= {"direction": _direction(transfer), "source_memory": source, "target_memory": target}
            self.rows.add("memcopies", work)
        else:
            work["target_memory"] = target or source  # A memset has no direction, and only one memory.
            self.rows.add("memsets", work)

    def _add_range_edge(self, row: Row, edge: str, text: str) -> None:
        """Opens or closes a range. With no threads to go by, an end belongs to its name's last start."""
        time_ns = self._times(row)["start_ns"]
        name_id = self._writer.range_name(text)
        open_ranges = self._open_ranges[name_id]
        if edge == "range end":
            if open_ranges:
                open_ranges.pop()["end_ns"] = time_ns
            return
        new_range = {"start_ns": time_ns, "name_id": name_id, "thread": _THREAD}
        if edge == "marker":
            new_range |= {"style": "mark", "end_ns": time_ns}
        else:
            new_range["style"] = "push/pop"
            open_ranges.append(new_range)
        self._ranges.append(new_range)

    def _add_total(self, row: Row) -> None:
        total = self._subject_of_total(row)
        if not total:
            return
        total["calls"] = self._values.count(row, "calls")
        if not total["calls"]:
            return
        total["total_ns"] = self._values.time_ns(row, "time")
        total["min_ns"] = self._values.time_ns(row, "min")
        total["max_ns"] = self._values.time_ns(row, "max")
        self._totals.append(total)

    def _subject_of_total(self, row: Row) -> Record | None:
        """Returns the columns that say what a row of a summary sums up, or None if it is left out."""
        row_type = row.cells["type"].lower()
        name = row.cells["name"]
        if row_type == API_CALLS and not self._has_api_calls:
            return {"kind": "api", "name_id": self._writer.api_name(name)}
        if row_type != GPU_ACTIVITIES or self._has_gpu_trace:
            return None
        if transfer := _TRANSFER.match(name):
            if transfer["direction"]:
                return {"kind": "memcopy", "direction": _direction(transfer)}
            return {"kind": "memset"}
        if is_function(name):
            return {"kind": "kernel", "name_id": self._kernel_name(name)}
        return None

    def _add_migrations(self, row: Row) -> None:
        direction = _MIGRATIONS.get(row.cells["name"].lower())
        if not direction or self._has_gpu_trace:
            return
        if calls := self._values.count(row, "count"):
            total = {
                "kind": "memcopy",
                "direction": direction,
                "calls": calls,
                "total_ns": self._values.time_ns(row, "totaltime"),
                "total_bytes": self._values.size_bytes(row, "totalsize"),
            }
            self._totals.append(total)

    def _add_metric_of_kernel(self, row: Row) -> None:
        self._register_device(row)
        cells = row.cells
        kernel = cells.get("kernel", UNNAMED)
        calls = self._values.count(row, "invocations") or 1
        measured = self._measured.setdefault((kernel, cells.get("device", "")), _Measured(kernel, calls))
        name = cells.get("metricname") or cells.get("eventname", "")
        self._add_metric(measured, name, row, "avg")

    def _add_metrics_of_call(self, row: Row) -> None:
        self._register_device(row)
        kernel = row.cells["kernel"]
        measured = self._measured.setdefault((kernel, str(row.line.number)), _Measured(kernel, calls=1))
        for key, title in row.titles.items():
            if key not in CALL_KEYS:
                self._add_metric(measured, title.lower(), row, key)

    def _add_metric(self, measured: _Measured, name: str, row: Row, key: str) -> None:
        if metric := self._values.metric(row, key):
            value, unit = metric
            measured.values[name, unit] = value

    def _store_totals(self, to: Destination) -> None:
        """Stores the totals, with their kernels' metrics. Without a summary, each measured kernel gets a total."""
        measured_kernels = list(self._measured.values())
        measured_by_name_id: dict[int | None, list[_Measured]] = defaultdict(list)
        for measured in measured_kernels:
            measured_by_name_id[self._kernel_name(measured.kernel)].append(measured)
        for total in self._totals:
            self.rows.add("totals", total, _mean_metrics(measured_by_name_id[total.get("name_id")]))
        if not measured_kernels:
            return
        if self._has_gpu_trace:
            message = "The log's metrics belong to no single call of its trace, and are left out."
            to.warn("metrics_left_out", message)
        elif not any(total["kind"] == "kernel" for total in self._totals):
            to.warn("no_times", "The log has metrics, but no times.")
            for measured in measured_kernels:
                name_id = self._kernel_name(measured.kernel)
                total = {"kind": "kernel", "name_id": name_id, "calls": measured.calls}
                self.rows.add("totals", total, measured.values)

    def _kernel_name(self, text: str) -> int:
        return self._writer.kernel_name(_CORRELATION.sub("", text))

    def _times(self, row: Row) -> Record:
        """Returns the start and the end of a single call, and its correlation id."""
        start_ns = self._values.time_ns(row, "start")
        duration_ns = self._values.time_ns(row, "duration")
        end_ns = None
        if start_ns is not None and duration_ns is not None:
            end_ns = start_ns + duration_ns
        in_name = _CORRELATION.search(row.cells["name"])
        correlation = int(in_name[1]) if in_name else self._values.count(row, "correlationid")
        return {"start_ns": start_ns, "end_ns": end_ns, "correlation": correlation}

    def _place_of_work(self, row: Row) -> Record:
        """Returns when and where a kernel or a transfer ran."""
        work = self._times(row)
        work["context"] = self._values.count(row, "context")
        work["stream"] = self._values.count(row, "stream")
        work["device"] = self._register_device(row)
        return work

    def _register_device(self, row: Row) -> int | None:
        """Gives the row's GPU to the writer if it is new, and returns its number."""
        name = row.cells.get("device", "")
        if name in ABSENT:
            return None
        if name not in self._device_numbers:
            numbered = _DEVICE_NUMBER.search(name)
            number = int(numbered[1]) if numbered else len(self._device_numbers)
            self._device_numbers[name] = number
            self._writer.add_device(numbered_device(number, name))
        context = row.cells.get("context", "")
        if not name.endswith(")") and context not in ABSENT:
            self._contexts_of_cut_names[name].add(context)
        return self._device_numbers[name]


def is_function(name: str) -> bool:
    """Tells a kernel or an API function from transfers, page faults, markers and the like."""
    return not name.startswith(("[", "="))


def _direction(transfer: re.Match[str]) -> str | None:
    prefix = "um_" if transfer["unified"] else ""
    return _DIRECTIONS.get(prefix + transfer["direction"].lower())


def _memory_kind(row: Row, key: str) -> str | None:
    kind = row.cells.get(key, "").lower()
    return kind if kind in MEMORY_KINDS else None


def _mean_metrics(measurements: list[_Measured]) -> CounterValues:
    """Returns each metric's mean over all calls of a kernel, which may have been measured by GPU or by call."""
    sums: CounterValues = defaultdict(float)
    calls: CounterValues = defaultdict(float)
    for measured in measurements:
        for metric, value in measured.values.items():
            sums[metric] += value * measured.calls
            calls[metric] += measured.calls
    return {metric: total / calls[metric] for metric, total in sums.items()}
