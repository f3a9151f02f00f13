"""Reads the logs of the driver's command-line profiler, and the Visual Profiler's CSVs, which have the same form."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cudaprof.errors import CudaprofError
from cudaprof.readers.destination import Destination
from cudaprof.readers.input.limits import LONGEST_NS
from cudaprof.readers.input.numbers import Numbers
from cudaprof.readers.input.text_file import Line, TextFile, key_of
from cudaprof.readers.row_writer import RowWriter
from cudaprof.trace.schema import DIRECTIONS
from cudaprof.trace.writer import Device, Process

Cells = dict[str, str]

_SETTING = re.compile(r"#\s*(?:CUDA|OPENCL)_(DEVICE(?:_NAME)?|CONTEXT)[\s,;]+(\d{1,6})\b[\s,;]*(.*)", re.IGNORECASE)
# A spreadsheet's errors begin with # too.
_REMARK = re.compile(r"#(?!DIV/|N/A|VALUE|REF|NAME|NUM|NULL|##+[,;\t])|NV_[a-z]+:", re.IGNORECASE)
_PAIR = re.compile(r"\b(\w+)=\[([^\[\]]*)\]")
_COPY = re.compile(r"memco?py(?:([hdap])to([hdap]))?(async)?", re.IGNORECASE)
_EXTENTS = {"gridsize": "grid", "ndrangesize": "grid"}
_EXTENTS |= dict.fromkeys(("blocksize", "threadblocksize", "workgroupsize"), "block")
_AMOUNTS = {title + axis: f"{ours}_{axis}" for title, ours in _EXTENTS.items() for axis in "xyz"}
_AMOUNTS |= dict.fromkeys(("registerperthread", "regperthread", "regperworkitem"), "registers")
_AMOUNTS |= dict.fromkeys(("stasmemperblock", "stapmemperworkgroup", "stasmemperworkgroup"), "static_shared_bytes")
_AMOUNTS |= dict.fromkeys(("dynsmemperblock", "dynsmemperworkgroup"), "dynamic_shared_bytes")
_HEX = ("gpustarttimestamp", "gpuendtimestamp")
_NO_COUNTERS = {
    *("", "method", "gputime", "cputime", "occupancy", "timestamp", "streamid", *_HEX, *_AMOUNTS, *_EXTENTS),
    *("memtransfersize", "memtransferdir", "memtransferhostmemtype", "localblocksize", "localworkgroupsize"),
    *("cacheconfigrequested", "cacheconfigexecuted"),
}
_EXTRAS = ("stated_call_ns", "stated_cpu_ns", "stated_occupancy", "counter_set")
_DIRECTIONS = {direction.lower(): direction for direction in DIRECTIONS}


@dataclass(frozen=True)
class ProjectLog:
    """A log, with what a project of the Visual Profiler says of it."""

    path: Path
    device: Device | None = None
    context: int | None = None


class _Log:
    def __init__(self, file: TextFile) -> None:
        self.file = file
        self.device = Device(0, 0, "device:0")
        self.context: int | None = None
        self.delimiter, self.titles = "", list[str]()
        self.by_profiler = False
        first = next(self.rows(), None)
        if not (first or self.titles):
            raise CudaprofError(f"{file.path} ends before its line of columns, or lacks one with method and gputime.")
        keys = {*map(key_of, self.titles), *(first[1] if first else ())}
        self.has_clock = not first or bool(keys & {"timestamp", "gpustarttimestamp"})
        self.by_profiler |= "localblocksize" in keys
        cells = (text for _, row in self.rows() for key, text in row.items() if key not in ("method", *_HEX))
        self.numbers = Numbers(file, cells, False, self.delimiter if first and "=[" not in first[0].text else "")

    def rows(self) -> Iterator[tuple[Line, Cells]]:
        """Counters keep their titles. All else is under its key."""
        keys: list[str] = []
        least: dict[bool, int] = {}
        for line in self.file.lines():
            if "=[" in line.text and (pairs := _PAIR.findall(line.text)):
                row, closed = _from_pairs(pairs), line.bare.endswith("]")
            elif _REMARK.match(line.bare):
                self._note(line.bare)
                continue
            elif header := self.file.header(line, "method", "gputime"):
                (self.delimiter, self.titles), keys = header, list(map(_key, header[1]))
                self.file.is_cut |= not line.ended and len(keys) < 3
                continue
            elif keys:
                cells = self.file.cells(line, self.delimiter)
                if any(cells[len(keys) :]) and line.ended:
                    raise self.file.error(
                        line, "it has more cells than there are columns. Is a decimal comma unquoted?"
                    )
                row, closed = {key: text for key, text in zip(keys, cells, strict=False) if text}, True
            else:
                continue
            is_copy, whole = bool(_COPY.fullmatch(row.get("method", ""))), {"method", "gputime"} <= row.keys()
            if not line.ended and not (closed and whole and len(row) >= least.get(is_copy, 3)):
                self.file.is_cut = True
            elif whole:
                least[is_copy] = min(len(row), least.get(is_copy, len(row)))
                yield line, row
            else:
                raise self.file.error(line, "it is no row with a method and its gputime")

    def _note(self, text: str) -> None:
        if match := _SETTING.match(text):
            number = int(match[2])
            self.by_profiler |= match[1].upper() == "DEVICE_NAME"
            if match[1].upper() == "CONTEXT":
                self.context = number
            else:
                self.device = Device(number, number, f"device:{number}", match[3] or None)


def _key(title: str) -> str:
    return key if (key := key_of(title)) in _NO_COUNTERS else re.sub(r"[ -]", "_", title.lower())


def _from_pairs(pairs: Sequence[tuple[str, str]]) -> Cells:
    row: Cells = {}
    for title, text in pairs:
        if (key := _key(title)) in _EXTENTS:
            row |= {key + axis: part.strip() for axis, part in zip("xyz", text.split(","), strict=False)}
        else:
            row[key] = text.strip()
    return row


def read_driver_logs(paths: Sequence[Path], to: Destination) -> None:
    read_project_logs([ProjectLog(path) for path in paths], None, to)


def read_project_logs(listed: Sequence[ProjectLog], program: str | None, to: Destination) -> None:
    """Each is a context of one process."""
    logs = [_Log(TextFile(each.path, to.progress)) for each in listed]
    clock = _Clock(all(log.has_clock for log in logs))
    with to.writer(Process(None, None, 0, 0, program, has_clock=clock.is_known)) as writer:
        rows = RowWriter(listed[0].path, to, writer, _EXTRAS)
        for each, log in zip(listed, logs, strict=True):
            clock.turn_to_next_log()
            device = each.device and replace(each.device, name=each.device.name or log.device.name)
            for line, cells in log.rows():
                row = _times(log, line, cells, clock, adjusted=log.by_profiler or bool(device))
                row["device"], row["stream"] = (
                    (device or log.device).ordinal,
                    log.numbers.whole(cells.get("streamid"), line),
                )
                row["context"] = log.context if each.context is None else each.context
                _add(rows, log, line, cells, row)
            writer.add_device(device or log.device)
            if log.file.is_cut:
                to.warn_of_cut(each.path)
        rows.flush()
    to.note_date(clock.origin_ns or 0)
    if not listed[0].device and len({(log.device.ordinal, log.context) for log in logs}) < len(logs):
        to.warn(
            "not_ranks", "Some logs have the same device and context. If they are separate runs, open each by itself."
        )
    if rows.counters:
        to.warn_of_counter_times()


class _Clock:
    def __init__(self, is_known: bool) -> None:
        self.is_known, self._free_ns = is_known, 0
        self.origin_ns: int | None = None

    def turn_to_next_log(self) -> None:
        if self.is_known:
            self._free_ns = 0

    def start_ns(self, log: _Log, line: Line, cells: Cells, gpu_ns: int) -> int:
        """`timestamp` is when the CPU made the call, which cannot have run before the one before it was done."""
        if self.is_known and (text := cells.get("gpustarttimestamp")):
            if not re.fullmatch(r"(0x)?[0-9a-f]{1,16}", text, re.IGNORECASE):
                raise log.file.error(
                    line, f'"{text[:40]}" is no hexadecimal timestamp. A spreadsheet may have changed it'
                )
            self.origin_ns = int(text, 16) if self.origin_ns is None else self.origin_ns
            start_ns = int(text, 16) - self.origin_ns
        else:
            called_ns = log.numbers.large(cells.get("timestamp"), line, 1000) if self.is_known else 0
            if called_ns is None:
                raise log.file.error(line, "it has no timestamp, as the other rows do")
            start_ns = max(called_ns, self._free_ns)
        if abs(start_ns) > LONGEST_NS:
            raise log.file.error(line, "its timestamp is over a year from the first")
        self._free_ns = start_ns + gpu_ns
        return start_ns


def _times(log: _Log, line: Line, cells: Cells, clock: _Clock, adjusted: bool) -> dict[str, Any]:
    """The driver's cputime leaves out the GPU's time where the call does not wait. With counters, kernels do wait."""
    gpu_ns, call_ns = (log.numbers.large(cells.get(key), line, 1000) for key in ("gputime", "cputime"))
    if gpu_ns is None:
        raise log.file.error(line, "it has no gputime")
    start_ns = clock.start_ns(log, line, cells, gpu_ns)
    row = {"start_ns": start_ns, "end_ns": start_ns + gpu_ns}
    if call_ns is not None:
        copy = _COPY.fullmatch(cells["method"])
        may_not_wait = bool(copy[3] or "dtod" in copy[0].lower()) if copy else cells.keys() <= _NO_COUNTERS
        returned_early = (may_not_wait and not adjusted) or 2 * call_ns < gpu_ns
        row |= {"stated_call_ns": call_ns, "stated_cpu_ns": call_ns + gpu_ns * returned_early}
    return row


def _add(rows: RowWriter, log: _Log, line: Line, cells: Cells, row: dict[str, Any]) -> None:
    numbers = log.numbers
    if copy := _COPY.fullmatch(cells["method"]):
        # Only the oldest logs need the number, and later ones count differently.
        numbered = {0: "HtoD", 1: "DtoH", None: None}.get(numbers.whole(cells.get("memtransferdir"), line))
        row["direction"] = direction = _DIRECTIONS.get(f"{copy[1]}to{copy[2]}".lower()) if copy[1] else numbered
        host = {0: "pageable", 1: "pinned", None: None}.get(numbers.whole(cells.get("memtransferhostmemtype"), line))
        if direction:
            memories = {"H": host, "D": "device", "A": "array"}
            row |= {"source_memory": memories.get(direction[0]), "target_memory": memories.get(direction[-1])}
        rows.add("memcopies", row | {"bytes": numbers.large(cells.get("memtransfersize"), line)})
        return
    row |= {_AMOUNTS[key]: numbers.whole(text, line) for key, text in cells.items() if key in _AMOUNTS}
    if "grid_y" in row:  # Grids had two dimensions.
        row.setdefault("grid_z", 1)
    occupancy = numbers.value(cells.get("occupancy"), line)
    if occupancy and not 0 < occupancy <= 1:
        raise log.file.error(line, f'an occupancy of "{cells["occupancy"]}" is not between 0 and 1')
    row |= {
        "name_id": rows.writer.kernel_name(cells["method"]),
        "stated_occupancy": 100 * occupancy if occupancy else None,
    }
    found = {key: text for key, text in cells.items() if key not in _NO_COUNTERS and numbers.is_number(text)}
    rows.add("kernels", row, {(key, ""): numbers.value(text, line) or 0 for key, text in found.items()})
