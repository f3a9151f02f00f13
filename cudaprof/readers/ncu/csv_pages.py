"""Finds the launches in Nsight Compute's CSV.

Its details page has a row for each metric of each launch:

    "ID","Process ID",...,"Kernel Name",...,"Metric Name","Metric Unit","Metric Value"
    "0","1547",...,"blend(float *)",...,"Duration","us","235.62"

Its raw page has a column for each metric, a row of units, and then a row for each launch:

    "ID","Process ID",...,"Kernel Name",...,"gpu__time_duration.sum"
    "","",...,"",...,"us"
    "0","1547",...,"blend(float *)",...,"235.62"

The program's output may stand between the lines. Users also append runs to one file, and sort its lines.
A title's key is the title in lower case and without spaces or punctuation, such as `processid`.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby

from cudaprof.readers.input.numbers import is_number
from cudaprof.readers.input.text_file import Header, Line, TextFile, key_of
from cudaprof.readers.ncu.gathering import Place, Row, gather_launches
from cudaprof.readers.ncu.launches import Launch, Metric, Page

# The keys of the columns that describe a launch. On the raw page, all further columns are metrics.
_ABOUT_LAUNCH = {
    *("", "id", "processid", "processname", "hostname", "kernelname", "kerneltime"),
    *("context", "stream", "blocksize", "gridsize", "device", "cc", "invocations"),
}
# With --print-summary, a row stands for all launches of a kernel, and has their average.
_RENAMED = {"average": "metricvalue"}
_ID = re.compile(r"\d[\d.,]{0,20}")
# A spreadsheet may add a fraction to an id, or group its digits.
_ADDED_TO_ID = re.compile(r"[.,]0{1,2}$|[.,]")
# These find a header or a row behind text that the program printed without a line break.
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
        last = Place(table=0, id=0)
        for row in self._rows(with_metrics=False):
            if row.place.id is None or row.place < last:
                return False
            last = row.place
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
        """Gives the rows. Without metrics, the further rows of a launch are skipped, which saves parsing them."""
        if not self._first_header:
            return
        # Sorting a file's lines can put rows above its header.
        table = _Table(self.file, self._first_header, number=0, is_above_header=True)
        self.delimiter = table.delimiter
        for line in map(_without_output, self.lines()):
            if not with_metrics and table.continues_last_launch(line):
                continue
            if header := self._header_in(line):
                table = table.followed_by(header)
                self.delimiter = table.delimiter
                if not line.ended:
                    self.file.is_cut = True
            elif row := table.take(line, with_metrics):
                yield row


class _Table:
    """Takes the lines that have the columns of one header.

    `number` counts the appended runs from 0. With `is_above_header`, the lines come before the file's first header.
    """

    def __init__(self, file: TextFile, header: Header, number: int, is_above_header: bool = False) -> None:
        self.delimiter = header.delimiter
        self._number = number
        self._is_above_header = is_above_header
        self._file = file
        self._titles = header.titles
        self._keys = [_RENAMED.get(key, key) for key in map(key_of, header.titles)]
        self._is_raw_page = "metricvalue" not in self._keys
        # On the details page, only the rows of ncu's advice have cells after the metric's value.
        self._least_cells = len(self._keys) if self._is_raw_page else self._keys.index("metricvalue") + 1
        self._units: list[str] = []
        self._has_rows = False
        # The last row's text up to and including its first delimiter, if that cell is the launch's id.
        self._last_id_cell: str | None = None

    def followed_by(self, header: Header) -> "_Table":
        """Returns the table below a further header. A header after this table's rows begins the next run."""
        if self._has_rows and not self._is_above_header:
            return _Table(self._file, header, number=self._number + 1)
        # Sorting has moved the header, or has put the headers of appended runs side by side.
        table = _Table(self._file, header, number=self._number)
        if header.titles == self._titles:
            table._units = self._units
        return table

    def continues_last_launch(self, line: Line) -> bool:
        """Says whether a whole line begins with the id of the last row, without parsing it."""
        return self._last_id_cell is not None and line.ended and line.text.startswith(self._last_id_cell)

    def take(self, line: Line, with_metrics: bool) -> Row | None:
        """Takes the table's next line, and returns it if it is a launch's row. It keeps the first row of units."""
        texts = self._split(line)
        if texts is None:
            return None
        if self._is_cut_short(line, texts):
            if line.text.startswith('"') or line.begins_with_digit:  # Any other line is the program's output.
                self._file.is_cut = True
            return None
        cells = dict(zip(self._keys, texts, strict=False))
        if not _is_launch(cells):
            is_row_of_units = cells.get("processid") == ""
            if is_row_of_units and not self._units:
                self._units = texts + [""] * len(self._keys)  # Padded, since the row may lack its last cells.
            return None
        if len(texts) < self._least_cells or any(texts[len(self._keys) :]):
            raise self._file.error(line, f"it has {len(texts)} cells for {len(self._keys)} columns")

        self._has_rows = True
        if self._keys[0] == "id":
            self._last_id_cell = line.text[: line.text.index(self.delimiter) + 1]
        launch = Launch(line, {key: text for key, text in cells.items() if key in _ABOUT_LAUNCH})
        if with_metrics:
            launch.metrics = self._raw_metrics(line, texts) if self._is_raw_page else _details_metrics(line, cells)
        return Row(Place(self._number, _id_of(launch)), launch)

    def _split(self, line: Line) -> list[str] | None:
        """Returns a line's cells, or None if the line is above the header and does not fit the columns."""
        if self._is_above_header and line.text.count(self.delimiter) < self._least_cells - 1:
            return None
        texts = self._file.cells(line, self.delimiter)
        if self._is_above_header and not self._least_cells <= len(texts) <= len(self._keys):
            return None
        return texts

    def _is_cut_short(self, line: Line, texts: list[str]) -> bool:
        return not line.ended and (line.has_open_quote or len(texts) < self._least_cells)

    def _raw_metrics(self, line: Line, texts: list[str]) -> list[Metric]:
        units = self._units or [""] * len(self._keys)
        return [
            Metric(line, title.lower(), unit, text)
            for key, title, unit, text in zip(self._keys, self._titles, units, texts, strict=False)
            if key not in _ABOUT_LAUNCH
        ]


def _details_metrics(line: Line, cells: dict[str, str]) -> list[Metric]:
    """Returns the one metric in a row of the details page. A row of advice has none."""
    name = cells.get("metricname")
    if not name:
        return []
    unit = cells.get("metricunit", "")
    return [Metric(line, name, unit, text=cells["metricvalue"], section=cells.get("sectionname", ""))]


def _without_output(line: Line) -> Line:
    """Removes what the program printed, without a line break, before a header or a row."""
    if line.text.startswith('"'):
        return line
    start = _HEADER_START.search(line.text) or _ROW_START.search(line.text)
    if not start:
        return line
    before = line.text[: start.start()]
    follows_quoted_cell = before.endswith('",')
    # In a header with `Process ID,Process ID,`, the first title's end looks like the title `ID`.
    is_within_title = before.endswith("Process ")
    if follows_quoted_cell or is_within_title:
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
