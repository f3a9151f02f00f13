"""Finds the tables in nvprof's output, as text or CSV, among the program's own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from itertools import groupby
from typing import NamedTuple

from cudaprof.readers.input.text_file import Line, TextFile, is_closed, key_of

_MESSAGE = re.compile(r"==(\d{1,9})==+\s*(.*)|^={8}\s*(.*)")
_LOSS = re.compile(
    r"invalid timestamps|were dropped|profiling data (?:are|is) not|profiling (?:error|failed)", re.IGNORECASE
)
_GAP = re.compile(r"\s{2,}")
_SECTIONS = {"profiling result": "gpu activities", "api calls": "api calls", "nvtx result": None}
_SECTIONS |= dict.fromkeys(("unified memory profiling result", "metric result", "event result"), "gpu activities")
_HEADING = re.compile(r'(Device) "(.*)|(Kernel): (.*)')
_TYPED = re.compile(r"([A-Za-z][A-Za-z ()]*):\s+(.*)")
_BEGINS_LIKE_A_NUMBER = re.compile(r"\d[\d.,]*(?:[eE][+-]?\d+)?\s?(?:[nuµm]?s|%|)", re.IGNORECASE)
_UNITS_ROW = re.compile(r"(?:\s++(?:%|[KMGT]?B(?:/s)?|[num]?s))++\s*")
_UNITS = ("", "%", "s", "ms", "us", "µs", "ns")


class Layout(Enum):
    """By the columns that tell it, of which the first holds a number in every row."""

    TRACE = ("start", "duration", "name")
    SUMMARY = ("time%", "calls", "avg", "name")
    MIGRATIONS = ("count", "totalsize", "totaltime", "name")
    METRICS = ("invocations", "metricname", "avg")
    EVENTS = ("invocations", "eventname", "avg")
    METRICS_OF_CALLS = ("context", "stream", "device", "kernel")


class Printer(NamedTuple):
    """The process that printed a table. Ranks on different hosts may have one pid, but not one label."""

    label: str
    pid: int | None


@dataclass(frozen=True)
class Row:
    """`cells` and their `units` are by key. Text has the unit within the cell."""

    line: Line
    printer: Printer
    layout: Layout
    cells: dict[str, str]
    units: dict[str, str]
    titles: dict[str, str]


@dataclass
class _Table:
    layout: Layout
    delimiter: str
    titles: dict[str, str]
    header: str
    units: dict[str, str] = field(default_factory=dict)
    # What text says once, for the rows below it.
    carried: dict[str, str] = field(default_factory=dict)


class NvprofTables:
    def __init__(self, file: TextFile) -> None:
        self.file, self.delimiter = file, ""
        self.commands: dict[Printer, str] = {}
        self.losses: dict[str, None] = {}
        self.complaint = ""

    def rows(self) -> Iterator[Row]:
        for label, lines in groupby(self.file.lines(), lambda line: line.label):
            yield from self._rows_of_rank(label, lines)

    def _rows_of_rank(self, label: str, lines: Iterator[Line]) -> Iterator[Row]:
        printer = Printer(label, None)
        table = None
        section: str | None = "gpu activities"
        for line in lines:
            if message := _MESSAGE.search(line.bare):
                said = message[2] or message[3] or ""
                printer = Printer(label, int(message[1]) if message[1] else None)
                subject, _, rest = said.partition(":")
                section = _SECTIONS.get(subject.lower(), section)
                if subject.lower() == "profiling application":
                    self.commands[printer] = rest.strip()
                if subject.lower() in ("error", "warning"):
                    self.complaint = said
                    if _LOSS.search(said):
                        self.losses[said] = None
                if said.endswith(":"):
                    table = None
            elif found := self._header(line):
                table = found if section else None  # NVTX's tables repeat the kernels under each range.
                found.carried["type"] = section or ""
            elif table and (cells := self._cells(line, table)):
                yield Row(line, printer, table.layout, cells, table.units, table.titles)
            elif line.bare.startswith("No kernels"):
                self.complaint = line.bare

    def _header(self, line: Line) -> _Table | None:
        if line.bare[0].isdecimal():
            return None
        spaced = _GAP.split(line.bare)
        for layout in Layout:
            as_text = ("", spaced) if {*layout.value} <= {*map(key_of, spaced)} else None
            if header := as_text or self.file.header(line, *layout.value):
                self.delimiter = header[0]
                return _Table(
                    layout,
                    header[0],
                    {key_of(title) or str(at): title for at, title in enumerate(header[1])},
                    line.text,
                )
        return None

    def _cells(self, line: Line, table: _Table) -> dict[str, str] | None:
        keys = list(table.titles)
        if table.delimiter:
            texts = self.file.cells(line, table.delimiter)
        elif heading := _HEADING.fullmatch(line.bare):
            table.carried[(heading[1] or heading[3]).lower()] = heading[2] or heading[4]
            return None
        elif _UNITS_ROW.fullmatch(line.text):  # Each ends where its column's title does.
            key_at = {title.end(): key_of(title[0]) for title in re.finditer(r"\S+", table.header)}
            table.units = {key_at.get(unit.end(), ""): unit[0] for unit in re.finditer(r"\S+", line.text)}
            return None
        else:
            text = line.text.strip()
            if "type" in keys:
                keys.remove("type")
                if typed := _TYPED.fullmatch(text):
                    table.carried["type"], text = typed[1], typed[2]
            texts = _GAP.split(text, len(keys) - 1)
        cells = dict(zip(keys, texts, strict=False))
        first = cells.get(table.layout.value[0], "?")
        if table.delimiter and not table.units and len(texts) > 1 and first.lower() in _UNITS:
            table.units = cells
            return None
        # A line of CSV with a cell for each column is a row, even if it is a wrong one.
        if not _BEGINS_LIKE_A_NUMBER.fullmatch(first) and not (table.delimiter and len(texts) == len(keys) > 3):
            self.file.is_cut |= not line.ended and bool(table.delimiter) and line.text.count('"') % 2 == 1
            return None
        needed = [key for key in keys if not key.isdecimal()]
        whole = all(key in cells for key in needed)
        if not line.ended and not (whole and is_closed(line.text)):
            self.file.is_cut = True
        elif any(texts[len(keys) :]) or (not whole and len(texts) > len(keys) // 2):
            raise self.file.error(line, f"it has {len(texts)} cells for {len(keys)} columns")
        elif whole and not cells.get("name", "?"):
            raise self.file.error(line, "it has no name")
        elif whole:
            return table.carried | cells
        return None
