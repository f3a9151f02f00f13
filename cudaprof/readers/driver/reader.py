"""Stores logs of the CUDA driver's profiler as one process. Each log is of one context."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cudaprof.readers.destination import Destination, unplaced_process
from cudaprof.readers.driver.log import COPY_METHOD, KERNEL_COLUMNS, KNOWN_KEYS, DriverLog, Row
from cudaprof.readers.input.limits import LONGEST_NS
from cudaprof.readers.input.numbers import NS_IN, is_number
from cudaprof.readers.input.text_file import TextFile
from cudaprof.readers.row_writer import CounterValues, Record, RowWriter
from cudaprof.trace.schema import DIRECTIONS
from cudaprof.trace.writer import Device

_EXTRAS = ("stated_call_ns", "stated_cpu_ns", "stated_occupancy", "counter_set")
_HEXADECIMAL = re.compile(r"(0x)?[0-9a-f]{1,16}", re.IGNORECASE)
_DIRECTIONS = {direction.lower(): direction for direction in DIRECTIONS}
# The values of `memtransferdir` in the oldest logs. Later logs number differently, but name the direction in `method`.
_NUMBERED_DIRECTIONS: dict[int | None, str] = {0: "HtoD", 1: "DtoH"}
_HOST_MEMORIES: dict[int | None, str] = {0: "pageable", 1: "pinned"}


@dataclass(frozen=True)
class ProjectLog:
    """A log, with what a project of the Visual Profiler says of it."""

    path: Path
    device: Device | None = None
    context: int | None = None


def read_driver_logs(paths: Sequence[Path], to: Destination) -> None:
    read_project_logs([ProjectLog(path) for path in paths], None, to)


def read_project_logs(listed: Sequence[ProjectLog], program: str | None, to: Destination) -> None:
    """Stores the logs as one process, with a context for each log."""
    logs = [DriverLog(TextFile(entry.path, to.progress)) for entry in listed]
    clock = _Clock(is_known=all(log.has_clock for log in logs))
    with to.writer(unplaced_process(program=program, has_clock=clock.is_known)) as writer:
        rows = RowWriter(listed[0].path, to, writer, _EXTRAS)
        for entry, log in zip(listed, logs, strict=True):
            _store_log(entry, log, clock, rows)
            if log.file.is_cut:
                to.warn_of_cut(entry.path)
        rows.flush()

    to.note_date(clock.origin_ns or 0)
    contexts = {(log.device.ordinal, log.context) for log in logs}
    is_of_project = listed[0].device is not None
    if not is_of_project and len(contexts) < len(logs):
        message = "Some logs have the same device and context. If they are separate runs, open each by itself."
        to.warn("not_ranks", message)
    if rows.counters:
        to.warn_of_counter_times()


class _Clock:
    """Gives each row its start. `is_known` means that the logs have timestamps; otherwise rows are laid end to end."""

    def __init__(self, is_known: bool) -> None:
        self.is_known = is_known
        # The first of the GPU's own timestamps.
        self.origin_ns: int | None = None
        self._last_end_ns = 0

    def turn_to_next_log(self) -> None:
        """Lets the next log's work overlap the last one's, unless all is laid end to end."""
        if self.is_known:
            self._last_end_ns = 0

    def place(self, log: DriverLog, row: Row, gpu_ns: int) -> int:
        """Returns the start of the next row, which lasts `gpu_ns`."""
        if not self.is_known:
            start_ns = self._last_end_ns
        elif row.cells.get("gpustarttimestamp"):
            start_ns = self._start_by_gpu(log, row)
        else:
            start_ns = self._start_by_call(log, row)
        if abs(start_ns) > LONGEST_NS:
            raise log.file.error(row.line, "its timestamp is over a year from the first")
        self._last_end_ns = start_ns + gpu_ns
        return start_ns

    def _start_by_gpu(self, log: DriverLog, row: Row) -> int:
        text = row.cells["gpustarttimestamp"]
        if not _HEXADECIMAL.fullmatch(text):
            cause = f'"{text[:40]}" is no hexadecimal timestamp. A spreadsheet may have changed it'
            raise log.file.error(row.line, cause)
        time_ns = int(text, 16)
        if self.origin_ns is None:
            self.origin_ns = time_ns
        return time_ns - self.origin_ns

    def _start_by_call(self, log: DriverLog, row: Row) -> int:
        """Returns when the CPU made the call, or the end of the work before it if that is later."""
        called_ns = _time_ns(log, row, "timestamp")
        if called_ns is None:
            raise log.file.error(row.line, "it has no timestamp, as the other rows do")
        return max(called_ns, self._last_end_ns)


def _store_log(entry: ProjectLog, log: DriverLog, clock: _Clock, rows: RowWriter) -> None:
    """Stores one log. A device or a context in `entry` overrides the one that the log names."""
    clock.turn_to_next_log()
    listed_device = entry.device
    if listed_device and not listed_device.name:
        listed_device = replace(listed_device, name=log.device.name)
    for row in log.rows():
        work = _times(log, row, clock, is_adjusted=log.is_by_profiler or bool(listed_device))
        work["device"] = (listed_device or log.device).ordinal
        work["stream"] = log.numbers.integer(row.cells.get("streamid"), row.line)
        work["context"] = log.context if entry.context is None else entry.context
        if copy := COPY_METHOD.fullmatch(row.cells["method"]):
            rows.add("memcopies", work | _copy_columns(log, row, copy))
        else:
            work |= _kernel_columns(log, row)
            work["name_id"] = rows.writer.kernel_name(row.cells["method"])
            rows.add("kernels", work, _counters(log, row))
    rows.writer.add_device(listed_device or log.device)


def _time_ns(log: DriverLog, row: Row, key: str) -> int | None:
    return log.numbers.large_integer(row.cells.get(key), row.line, NS_IN["us"])


def _times(log: DriverLog, row: Row, clock: _Clock, is_adjusted: bool) -> Record:
    """Returns the row's times on the GPU and on the CPU.

    The driver's cputime leaves out the GPU's time where the call does not wait for it. The Visual
    Profiler adds the GPU's time to cputime, and `is_adjusted` is true for its logs.
    """
    gpu_ns = _time_ns(log, row, "gputime")
    call_ns = _time_ns(log, row, "cputime")
    if gpu_ns is None:
        raise log.file.error(row.line, "it has no gputime")
    start_ns = clock.place(log, row, gpu_ns)
    times = {"start_ns": start_ns, "end_ns": start_ns + gpu_ns}
    if call_ns is None:
        return times
    cpu_ns = call_ns
    is_too_short_to_have_waited = 2 * call_ns < gpu_ns
    if is_too_short_to_have_waited or (_returns_at_once(row) and not is_adjusted):
        cpu_ns += gpu_ns
    return times | {"stated_call_ns": call_ns, "stated_cpu_ns": cpu_ns}


def _returns_at_once(row: Row) -> bool:
    """Says whether the call does not wait for the GPU. A launch waits only if counters are read."""
    method = row.cells["method"]
    if copy := COPY_METHOD.fullmatch(method):
        return bool(copy["is_async"]) or "dtod" in method.lower()
    has_counters = not KNOWN_KEYS.issuperset(row.cells)
    return not has_counters


def _copy_columns(log: DriverLog, row: Row, copy: re.Match[str]) -> Record:
    numbers = log.numbers
    direction = _NUMBERED_DIRECTIONS.get(numbers.integer(row.cells.get("memtransferdir"), row.line))
    if copy["source"]:
        direction = _DIRECTIONS.get(f"{copy['source']}to{copy['target']}".lower())
    host_memory = _HOST_MEMORIES.get(numbers.integer(row.cells.get("memtransferhostmemtype"), row.line))
    columns = {"direction": direction, "bytes": numbers.large_integer(row.cells.get("memtransfersize"), row.line)}
    if direction:
        source, _, target = direction.partition("to")
        memories = {"H": host_memory, "D": "device", "A": "array"}
        columns["source_memory"] = memories.get(source)
        columns["target_memory"] = memories.get(target)
    return columns


def _kernel_columns(log: DriverLog, row: Row) -> Record:
    columns: Record = {}
    for key, text in row.cells.items():
        if key in KERNEL_COLUMNS:
            columns[KERNEL_COLUMNS[key]] = log.numbers.integer(text, row.line)
    if "grid_y" in columns:  # Grids had two dimensions.
        columns.setdefault("grid_z", 1)
    if occupancy := log.numbers.value(row.cells.get("occupancy"), row.line):
        if not 0 < occupancy <= 1:
            cause = f'an occupancy of "{row.cells["occupancy"]}" is not between 0 and 1'
            raise log.file.error(row.line, cause)
        columns["stated_occupancy"] = 100 * occupancy
    return columns


def _counters(log: DriverLog, row: Row) -> CounterValues:
    counters = {}
    for name, text in row.cells.items():
        if name not in KNOWN_KEYS and is_number(text):
            counters[name, ""] = log.numbers.value(text, row.line) or 0
    return counters
