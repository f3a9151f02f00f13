"""Finds the launches in Nsight Compute's CSV: its details page, with a row for each metric, or its raw page."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby

from cudaprof.readers.input.numbers import is_number
from cudaprof.readers.input.text_file import Header, Line, TextFile, key_of
from cudaprof.readers.ncu.gathering import Place, Row, gather_launches
from cudaprof.readers.ncu.launches import Launch, Metric, Page

# On the raw page, every other column is a metric.
_ABOUT_LAUNCH = {
    *("", "id", "processid", "processname", "hostname", "kernelname", "kerneltime"),
    *("context", "stream", "blocksize", "gridsize", "device", "cc", "invocations"),
}
# --print-summary has a row for all launches of a kernel.
_RENAMED = {"average": "metricvalue"}
_ID = re.compile(r"\d[\d.,]{0,20}")
# A spreadsheet may add a fraction to an id, or group its digits.
_ADDED_TO_ID = re.compile(r"[.,]0{1,2}$|[.,]")
# What a program printed without a line break stands before these.
_HEADER_START = re.compile(r'"ID","Process ID",|ID[,;\t]Process ID[,;\t]')
_ROW_START = re.compile(r'"\d+","\d+","')


class CsvPage(Page):
    def launches(self) -> Iterator[Launch]:
        """Gives the launches in the order of their ids, however the rows were sorted."""
        if self._is_in_order:
            for _, rows in groupby(self._rows(), lambda row: row.place):
                yield from gather_launches(rows)
        else:
            yield from gather_launches(self._rows())

    @cached_property
    def _is_in_order(self) -> bool:
        """Says whether the rows are as ncu wrote them. Only such a file can be read without holding all of it."""
        last = (0, 0)
        for row in self._rows(with_metrics=False):
            table, launch_id = row.place
            if launch_id is None or (table, launch_id) < last:
                return False
            last = (table, launch_id)
        return True

    @cached_property
    def _first_header(self) -> Header | None:
        for line in self.lines():
            if header := self._header_in(_without_output(line)):
                return header
        return None

    def _header_in(self, line: Line) -> Header | None:
        if line.begins_with_digit:
            return None
        return self.file.header(line, "processid", "kernelname")

    def _rows(self, with_metrics: bool = True) -> Iterator[Row]:
        """Gives the rows, among which ncu's own messages and the program's output may stand anywhere.

        Without metrics, the rows that only continue a launch are left out, which saves parsing them.
        """
        if not self._first_header:
            return
        # Sorting a file's lines can put rows above its header, and the headers of appended runs side by side.
        table = _Table(self.file, self._first_header, is_above_header=True)
        self.delimiter = table.delimiter
        table_number = 0
        follows_rows = False
        # The start that all further rows of the last launch have, if they are to be left out.
        repeated_start = None
        for line in map(_without_output, self.lines()):
            if repeated_start and line.ended and line.text.startswith(repeated_start):
                continue
            if header := self._header_in(line):
                table = table.followed_by(header, keeps_units=not follows_rows)
                self.delimiter = table.delimiter
                if follows_rows:
                    table_number += 1
                follows_rows = False
                repeated_start = None
                if not line.ended:
                    self.file.is_cut = True
            elif launch := table.launch_in(line, with_metrics):
                follows_rows = not table.is_above_header
                if not with_metrics:
                    repeated_start = table.id_cell(line) or repeated_start
                yield Row(Place(table_number, _id_of(launch)), launch)


class _Table:
    """Reads the lines that have the columns of one header."""

    def __init__(self, file: TextFile, header: Header, is_above_header: bool = False) -> None:
        self.delimiter = header.delimiter
        self.is_above_header = is_above_header
        self._file = file
        self._titles = header.titles
        self._keys = [_RENAMED.get(key, key) for key in map(key_of, header.titles)]
        self._is_raw_page = "metricvalue" not in self._keys
        # On the details page, only the row of a rule has the cells after the value.
        self._least_cells = len(self._keys) if self._is_raw_page else self._keys.index("metricvalue") + 1
        # The raw page has a row of these below its header.
        self._units: list[str] = []

    def followed_by(self, header: Header, keeps_units: bool) -> "_Table":
        """Returns the table below a further header. Units can be kept only if the titles are the same."""
        table = _Table(self._file, header)
        if keeps_units and header.titles == self._titles:
            table._units = self._units
        return table

    def id_cell(self, line: Line) -> str | None:
        """Returns the start of a row up to and with its first delimiter, if that cell is the launch's id."""
        if self._keys[0] != "id":
            return None
        return line.text[: line.text.index(self.delimiter) + 1]

    def launch_in(self, line: Line, with_metrics: bool) -> Launch | None:
        """Returns a row as a launch with that row's metrics, or None for any other line."""
        texts = self._split(line)
        if texts is None:
            return None
        cells = dict(zip(self._keys, texts, strict=False))
        if not _is_launch(cells):
            if not self._units and cells.get("processid") == "":
                self._units = texts + [""] * len(self._keys)
            return None
        if len(texts) < self._least_cells or any(texts[len(self._keys) :]):
            raise self._file.error(line, f"it has {len(texts)} cells for {len(self._keys)} columns")

        launch = Launch(line, {key: text for key, text in cells.items() if key in _ABOUT_LAUNCH})
        if with_metrics and self._is_raw_page:
            launch.metrics = self._raw_metrics(line, texts)
        elif with_metrics and cells.get("metricname"):  # The row of a rule has no metric.
            section = cells.get("sectionname", "")
            unit = cells.get("metricunit", "")
            launch.metrics = [Metric(line, section, cells["metricname"], unit, cells["metricvalue"])]
        return launch

    def _split(self, line: Line) -> list[str] | None:
        """Returns a line's cells, or None if it is cut short, or stands above the header and does not fit it."""
        if self.is_above_header and line.text.count(self.delimiter) < self._least_cells - 1:
            return None
        texts = self._file.cells(line, self.delimiter)
        if self.is_above_header and not self._least_cells <= len(texts) <= len(self._keys):
            return None
        if not line.ended and (line.has_open_quote or len(texts) < self._least_cells):
            if line.text.startswith('"') or line.begins_with_digit:
                self._file.is_cut = True
            return None
        return texts

    def _raw_metrics(self, line: Line, texts: list[str]) -> list[Metric]:
        units = self._units or [""] * len(self._keys)
        return [
            Metric(line, "", title.lower(), unit, text)
            for key, title, unit, text in zip(self._keys, self._titles, units, texts, strict=False)
            if key not in _ABOUT_LAUNCH
        ]


def _without_output(line: Line) -> Line:
    """Removes what the program printed at the start of a header or a row."""
    if line.text.startswith('"'):
        return line
    start = _HEADER_START.search(line.text) or _ROW_START.search(line.text)
    if not start:
        return line
    before = line.text[: start.start()]
    is_part_of_table = before.endswith(('",', "Process "))
    if is_part_of_table:
        return line
    return line._replace(text=line.text[start.start() :])


def _is_launch(cells: dict[str, str]) -> bool:
    """Tells a launch's row from the program's output, which may have rows of numbers too."""
    name = cells.get("kernelname", "")
    return bool(_ID.fullmatch(cells.get("processid", "")) and name and not is_number(name))


def _id_of(launch: Launch) -> int | None:
    text = launch.about.get("id", "")
    if not _ID.fullmatch(text):
        return None
    return int(_ADDED_TO_ID.sub("", text))
