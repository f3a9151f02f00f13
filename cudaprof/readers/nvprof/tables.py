"""Finds the tables in nvprof's output, as text or CSV, among the program's own output.

    ==79== Profiling application: ./app
    ==79== Profiling result:
                Type  Time(%)      Time  Calls       Avg       Min       Max  Name
     GPU activities:   75.00%  3.0000ms    100  30.000us  20.000us  90.000us  add(float*)
                       25.00%  1.0000ms      2  500.00us     800ns  999.20us  [CUDA memcpy HtoD]

CSV has its units in a line below the header. A column's key is its title without case or punctuation, such as `time%`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

from cudaprof.readers.input.text_file import Header, Line, TextFile, key_of

# The values of a summary's column "Type". Old versions have a section for each instead.
GPU_ACTIVITIES = "gpu activities"
API_CALLS = "api calls"

# nvprof's own lines begin with ==PID==, or with ======== if they are about no one process.
_MESSAGE = re.compile(r"==(?P<pid>\d{1,9})==+\s*(?P<about_process>.*)|^={8}\s*(?P<general>.*)")
_LOSS = re.compile(
    r"invalid timestamps|were dropped|profiling data (?:are|is) not|profiling (?:error|failed)",
    re.IGNORECASE,
)
# The type of the rows below each message that begins a section.
_SECTION_TYPES = {
    "profiling result": GPU_ACTIVITIES,
    "unified memory profiling result": GPU_ACTIVITIES,
    "metric result": GPU_ACTIVITIES,
    "event result": GPU_ACTIVITIES,
    "api calls": API_CALLS,
    # This section's tables repeat the kernels under each range, and are left out.
    "nvtx result": None,
}

# These are for aligned text.
_GAP = re.compile(r"\s{2,}")
_WORD = re.compile(r"\S+")
_DEVICE_HEADING = 'Device "'
_KERNEL_HEADING = "Kernel: "
_ROW_WITH_TYPE = re.compile(r"(?P<type>[A-Za-z][A-Za-z ()]*):\s+(?P<rest>.*)")
_LINE_OF_UNITS = re.compile(r"(?:\s++(?:%|[KMGT]?B(?:/s)?|[num]?s))++\s*")

# What the leading cell holds in a row, and in the line of units below a header of CSV.
_LEADING_NUMBER = re.compile(r"\d[\d.,]*(?:[eE][+-]?\d+)?\s?(?:[nuµm]?s|%|)", re.IGNORECASE)
_LEADING_UNITS = ("", "%", "s", "ms", "us", "µs", "ns")
# With fewer columns than this, a line of the program's output may well have a cell for each by chance.
_LEAST_TELLING_COLUMNS = 4


class Content(Enum):
    """What each row of a table stands for."""

    CALL = auto()
    TOTAL = auto()
    MIGRATION_TOTAL = auto()
    METRIC_OF_KERNEL = auto()
    METRICS_OF_CALL = auto()


@dataclass(frozen=True)
class _Layout:
    """A table is known by its columns. The leading one holds a number in every row."""

    content: Content
    leading_key: str
    other_keys: tuple[str, ...]


# In a table of metrics for single calls, these columns describe the call. All others are metrics.
CALL_KEYS = ("context", "stream", "device", "kernel", "correlationid")
_LAYOUTS = (
    _Layout(Content.CALL, "start", ("duration", "name")),
    _Layout(Content.TOTAL, "time%", ("calls", "avg", "name")),
    _Layout(Content.MIGRATION_TOTAL, "count", ("totalsize", "totaltime", "name")),
    _Layout(Content.METRIC_OF_KERNEL, "invocations", ("metricname", "avg")),
    _Layout(Content.METRIC_OF_KERNEL, "invocations", ("eventname", "avg")),
    _Layout(Content.METRICS_OF_CALL, "context", ("stream", "device", "kernel")),
)


class Printer(NamedTuple):
    """The process that printed a table. Ranks on different hosts may share a pid, but not a launcher's label."""

    label: str
    pid: int | None


@dataclass(frozen=True)
class Row:
    """A row of a table. Its dicts are by the columns' keys. A cell of text may hold its own unit."""

    line: Line
    printer: Printer
    content: Content
    cells: dict[str, str]
    units: dict[str, str]
    titles: dict[str, str]


class NvprofTables:
    """The output of nvprof. Once its rows have been read, the attributes hold what else it says."""

    def __init__(self, file: TextFile) -> None:
        self.file = file
        # The delimiter of the last header. It is empty for aligned text.
        self.delimiter = ""
        self.commands: dict[Printer, str] = {}
        # The messages that tell of lost data, as a set that keeps its order.
        self.losses: dict[str, None] = {}
        # The last error or warning.
        self.complaint = ""

    def rows(self) -> Iterator[Row]:
        for label, lines in groupby(self.file.lines(), lambda line: line.label):
            yield from self._rows_of_rank(label, lines)

    def _rows_of_rank(self, label: str, lines: Iterator[Line]) -> Iterator[Row]:
        """Gives the rows that one rank printed. The messages above a row tell its process and its section."""
        printer = Printer(label, pid=None)
        section_type: str | None = GPU_ACTIVITIES
        table: _Table | None = None
        for line in lines:
            if message := _MESSAGE.search(line.bare):
                printer = Printer(label, int(message["pid"]) if message["pid"] else None)
                said = message["about_process"] or message["general"] or ""
                self._note_message(printer, said)
                section_type = _SECTION_TYPES.get(_subject_of(said), section_type)
                if said.endswith(":"):  # A heading ends the table above it, but a warning does not.
                    table = None
                continue
            if new_table := self._table_begun_by(line):
                self.delimiter = new_table.delimiter
                table = None
                if section_type:  # It is None in a section that is left out.
                    table = new_table
                    table.carried["type"] = section_type
                continue
            row = table.take(line, printer) if table else None
            if row:
                yield row
            elif line.bare.startswith("No kernels"):
                self.complaint = line.bare

    def _note_message(self, printer: Printer, said: str) -> None:
        subject = _subject_of(said)
        if subject == "profiling application":
            self.commands[printer] = said.partition(":")[2].strip()
        elif subject in ("error", "warning"):
            self.complaint = said
            if _LOSS.search(said):
                self.losses[said] = None

    def _table_begun_by(self, line: Line) -> "_Table | None":
        """Returns a new table if the line is a header."""
        if line.begins_with_digit:
            return None
        aligned_titles = _GAP.split(line.bare)
        aligned_keys = {key_of(title) for title in aligned_titles}
        for layout in _LAYOUTS:
            needed_keys = (layout.leading_key, *layout.other_keys)
            if aligned_keys.issuperset(needed_keys):
                return _TextTable(self.file, layout, aligned_titles, line)
            if header := self.file.header(line, *needed_keys):
                return _CsvTable(self.file, layout, header)
        return None


def _subject_of(said: str) -> str:
    """Returns the words before a message's colon, in lower case."""
    return said.partition(":")[0].lower()


class _Table:
    """Turns the lines below a header into rows. The subclasses split the lines."""

    delimiter = ""

    def __init__(self, file: TextFile, layout: _Layout, titles: list[str]) -> None:
        # The cells that are printed once for all rows below them: the type, the device and the kernel.
        self.carried: dict[str, str] = {}
        self._file = file
        self._layout = layout
        # A column without a title has its index as its key.
        self._titles = {key_of(title) or str(place): title for place, title in enumerate(titles)}
        self._keys = list(self._titles)
        self._units: dict[str, str] = {}

    def take(self, line: Line, printer: Printer) -> Row | None:
        """Takes the table's next line. Returns None if it is no row, or if the end of the file has cut it."""
        texts = self._take_cells(line)
        if texts is None:
            return None
        cells = dict(zip(self._keys, texts, strict=False))
        if not self._is_row(texts, cells):
            is_cut_csv = self.delimiter and not line.ended and line.has_open_quote
            if is_cut_csv:
                self._file.is_cut = True
            return None
        if not self._check_whole(line, texts, cells):
            return None
        return Row(line, printer, self._layout.content, self.carried | cells, self._units, self._titles)

    def _take_cells(self, line: Line) -> list[str] | None:
        """Returns a line's cells. A heading or a line of units is kept for the rows below it, and gives None."""
        raise NotImplementedError

    def _is_row(self, texts: list[str], cells: dict[str, str]) -> bool:
        """Tells a row from the program's own output."""
        return bool(_LEADING_NUMBER.fullmatch(cells.get(self._layout.leading_key, "")))

    def _check_whole(self, line: Line, texts: list[str], cells: dict[str, str]) -> bool:
        """Says whether a row has all its cells. A cut last row sets `is_cut`, and other damage raises."""
        is_whole = all(key in cells for key in self._keys if not key.isdecimal())  # Only titled columns count.
        if not line.ended and not (is_whole and line.seems_whole):
            self._file.is_cut = True
            return False
        columns = len(self._keys)
        has_surplus = any(texts[columns:])
        # With half the cells or fewer, the line is taken for output that happens to begin with a number.
        lacks_a_few = not is_whole and len(texts) > columns // 2
        if has_surplus or lacks_a_few:
            raise self._file.error(line, f"it has {len(texts)} cells for {columns} columns")
        if is_whole and cells.get("name") == "":
            raise self._file.error(line, "it has no name")
        return is_whole


class _TextTable(_Table):
    """A table whose cells are set apart by two spaces or more."""

    def __init__(self, file: TextFile, layout: _Layout, titles: list[str], header: Line) -> None:
        super().__init__(file, layout, titles)
        self._header = header
        # Only the first row of each type has a cell for the type, so the type is carried, and is no column.
        self._has_types = "type" in self._keys
        if self._has_types:
            self._keys.remove("type")

    def _take_cells(self, line: Line) -> list[str] | None:
        bare = line.bare
        if bare.startswith(_DEVICE_HEADING):
            self.carried["device"] = bare.removeprefix(_DEVICE_HEADING)
            return None
        if bare.startswith(_KERNEL_HEADING):
            self.carried["kernel"] = bare.removeprefix(_KERNEL_HEADING)
            return None
        if _LINE_OF_UNITS.fullmatch(line.text):
            self._read_units(line)
            return None
        text = line.text.strip()
        typed = _ROW_WITH_TYPE.fullmatch(text) if self._has_types else None
        if typed:
            self.carried["type"] = typed["type"]
            text = typed["rest"]
        return _GAP.split(text, len(self._keys) - 1)

    def _read_units(self, line: Line) -> None:
        """Gives each unit to the column whose title ends where the unit does."""
        keys_by_end = {title.end(): key_of(title[0]) for title in _WORD.finditer(self._header.text)}
        self._units = {keys_by_end.get(unit.end(), ""): unit[0] for unit in _WORD.finditer(line.text)}


class _CsvTable(_Table):
    """A table as --csv prints it, or as a spreadsheet has saved that."""

    def __init__(self, file: TextFile, layout: _Layout, header: Header) -> None:
        super().__init__(file, layout, header.titles)
        self.delimiter = header.delimiter

    def _take_cells(self, line: Line) -> list[str] | None:
        texts = self._file.cells(line, self.delimiter)
        if not self._units and len(texts) > 1:
            cells = dict(zip(self._keys, texts, strict=False))
            leading = cells.get(self._layout.leading_key)
            if leading is not None and leading.lower() in _LEADING_UNITS:
                self._units = cells
                return None
        return texts

    def _is_row(self, texts: list[str], cells: dict[str, str]) -> bool:
        # A line with a cell for each column is a row even without its number, so that damage is reported.
        fills_columns = len(texts) == len(self._keys) and len(texts) >= _LEAST_TELLING_COLUMNS
        return fills_columns or super()._is_row(texts, cells)
