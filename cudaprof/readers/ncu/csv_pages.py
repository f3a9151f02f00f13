"""Finds the launches in Nsight Compute's CSV: its details page, with a row for each metric, or its raw page."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from cudaprof.readers.input.numbers import Numbers
from cudaprof.readers.input.text_file import Line, key_of
from cudaprof.readers.ncu.launches import DURATION_KEYS, Launch, Metric, Page

_ABOUT_LAUNCH = {"id", "processid", "processname", "hostname", "kernelname", "kerneltime", "context", "stream"}
_ABOUT_LAUNCH |= {"blocksize", "gridsize", "device", "cc", "invocations", ""}
_IDENTITY = ("processid", "kernelname", "blocksize", "gridsize", "device", "context", "stream")
# --print-summary has a row for all launches of a kernel.
_RENAMED = {"average": "metricvalue"}
_ID = re.compile(r"\d[\d.,]{0,20}")
# What a program printed without a line break stands before these.
_HEADER_START = re.compile(r'"ID","Process ID",|ID[,;\t]Process ID[,;\t]')
_ROW_START = re.compile(r'"\d+","\d+","')


class _Place(NamedTuple):
    """Each run that was appended has a table of its own, and numbers its launches from 0."""

    table: int
    id: int | None


class _Row(NamedTuple):
    place: _Place
    launch: Launch


class CsvPage(Page):
    def launches(self) -> Iterator[Launch]:
        """Gives them in the order of their IDs, however the rows were sorted."""
        if self._is_in_order:
            for _, rows in groupby(self._rows(), lambda row: row.place):
                yield from _gathered(rows)
        else:
            yield from _gathered(self._rows())

    @cached_property
    def _is_in_order(self) -> bool:
        """Only a file whose rows are as ncu wrote them can be read without holding all of it."""
        last = (0, 0)
        for row in self._rows(with_metrics=False):
            if row.place.id is None or (row.place.table, row.place.id) < last:
                return False
            last = (row.place.table, row.place.id)
        return True

    @cached_property
    def _first_header(self) -> tuple[str, list[str]] | None:
        return next(filter(None, (self._header_in(_without_output(line)) for line in self.lines())), None)

    def _header_in(self, line: Line) -> tuple[str, list[str]] | None:
        """Returns the delimiter and the titles, if the line is a header."""
        return None if line.bare[0].isdecimal() else self.file.header(line, "processid", "kernelname")

    def _rows(self, with_metrics: bool = True) -> Iterator[_Row]:
        """ncu's own messages and the program's output may stand anywhere.

        Without metrics, the rows that only continue a launch are left out, which saves parsing them.
        """
        if not self._first_header:
            return
        # Sorting a file's lines can put rows above its header, and the headers of appended runs side by side.
        self.delimiter, titles = self._first_header
        keys = _keys_of(titles)
        is_above_header = True
        follows_rows = False
        table = 0
        units: list[str] = []
        last_id_cell = None
        for line in map(_without_output, self.lines()):
            if last_id_cell and line.ended and line.text.startswith(last_id_cell):
                continue
            if header := self._header_in(line):
                if follows_rows:
                    table += 1
                if follows_rows or header[1] != titles:
                    units = []
                self.delimiter, titles = header
                keys = _keys_of(titles)
                is_above_header = follows_rows = False
                last_id_cell = None
                self.file.is_cut |= not line.ended
                continue
            least = keys.index("metricvalue") + 1 if "metricvalue" in keys else len(keys)
            if is_above_header and line.text.count(self.delimiter) < least - 1:
                continue
            cells = self.file.cells(line, self.delimiter)
            if is_above_header and not least <= len(cells) <= len(keys):
                continue
            row = dict(zip(keys, cells, strict=False))
            if not line.ended and (line.text.count('"') % 2 or len(cells) < least):
                self.file.is_cut |= line.text.startswith('"') or line.bare[0].isdecimal()
            elif _is_launch(row):
                if len(cells) < least or any(cells[len(keys) :]):
                    raise self.file.error(line, f"it has {len(cells)} cells for {len(keys)} columns")
                launch = Launch(line, {key: text for key, text in row.items() if key in _ABOUT_LAUNCH})
                if with_metrics and "metricvalue" in row:
                    launch.metrics = _metric_of_row(line, row)
                elif with_metrics:
                    columns = zip(keys, titles, units or [""] * len(keys), cells, strict=False)
                    launch.metrics = [
                        Metric(line, "", title.lower(), unit, text)
                        for key, title, unit, text in columns
                        if key not in _ABOUT_LAUNCH
                    ]
                elif keys[0] == "id":
                    last_id_cell = line.text[: line.text.index(self.delimiter) + 1]
                follows_rows = not is_above_header
                yield _Row(_Place(table, _id_of(row)), launch)
            elif not units and row.get("processid") == "":
                units = cells + [""] * len(keys)


def _keys_of(titles: list[str]) -> list[str]:
    return [_RENAMED.get(key, key) for key in map(key_of, titles)]


def _without_output(line: Line) -> Line:
    if line.text.startswith('"'):
        return line
    start = _HEADER_START.search(line.text) or _ROW_START.search(line.text)
    if not start or line.text[: start.start()].endswith(('",', "Process ")):
        return line
    return line._replace(text=line.text[start.start() :])


def _is_launch(row: dict[str, str]) -> bool:
    """A program may print rows of numbers too."""
    name = row.get("kernelname", "")
    return bool(_ID.fullmatch(row.get("processid", "")) and name and not Numbers.is_number(name))


def _id_of(row: dict[str, str]) -> int | None:
    text = row.get("id", "")
    if not _ID.fullmatch(text):
        return None
    return int(re.sub(r"[.,]0{1,2}$|[.,]", "", text))  # A spreadsheet may add a fraction, or group the digits.


def _metric_of_row(line: Line, row: dict[str, str]) -> list[Metric]:
    """The row of a rule has none."""
    if not row.get("metricname"):
        return []
    return [Metric(line, row.get("sectionname", ""), row["metricname"], row.get("metricunit", ""), row["metricvalue"])]


def _gathered(rows: Iterable[_Row]) -> list[Launch]:
    parts: dict[tuple[_Place, tuple[str | None, ...]], list[Launch]] = defaultdict(list)
    for place, launch in rows:
        parts[place, tuple(map(launch.about.get, _IDENTITY))].append(launch)
    ordered = []
    for (place, _), alike in parts.items():
        for repeat, launch in enumerate(_told_apart(alike)):
            order = (0, 0) if place.id is None else (repeat, place.id)
            ordered.append(((place.table, *order, launch.line.number), launch))
    return [launch for _, launch in sorted(ordered, key=lambda pair: pair[0])]


def _told_apart(rows: list[Launch]) -> list[Launch]:
    """Rows that agree in all but their metrics are of several launches if they have several durations.

    That happens without the ID column, and where a run was appended without its header.
    """
    metrics = [metric for row in rows for metric in row.metrics]
    counts = Counter((metric.section, metric.name) for metric in metrics)
    durations = [counts[metric.section, metric.name] for metric in metrics if metric.key in DURATION_KEYS]
    launch_count = min(durations or counts.values(), default=1)
    if launch_count == 1:
        return [Launch(rows[0].line, rows[0].about, metrics)]
    shares: list[list[Metric]] = [[] for _ in range(launch_count)]
    seen: Counter[tuple[str, str]] = Counter()
    for metric in metrics:
        label = (metric.section, metric.name)
        per_launch = max(counts[label] // launch_count, 1)
        shares[min(seen[label] // per_launch, launch_count - 1)].append(metric)
        seen[label] += 1
    return [Launch(share[0].line, rows[0].about, share) for share in shares]
