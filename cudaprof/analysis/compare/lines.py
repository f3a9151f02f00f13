"""The GPU time of each of the user's lines in one run, and the table of how it changed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
import pyarrow as pa

from cudaprof.analysis.code.stacks import Stacks, line_key, place_text, stacks_of
from cudaprof.analysis.compare.line_matching import Line, matched_lines
from cudaprof.analysis.compare.noise import Floats
from cudaprof.analysis.events.work import Work
from cudaprof.results import columns as c
from cudaprof.results.shortening import short_paths
from cudaprof.results.table import Order, Record, Table, plain_type
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.stacks import Site
from cudaprof.trace.trace import Trace

LINE_COLUMNS = (
    *(c.CODE_NAME, c.BASE_TIME, c.NEW_TIME, c.DIFFERENCE, c.CHANGE, c.SOURCE_TEXT),
    *(c.BASE_SITE, c.BASE_TEXT, c.FUNCTION, c.FILE, c.LINE),
)
LineTimes = Mapping[Line, float]
_NO_LINE = -1


class LinesOfShapes:
    """Knows the user's line behind each shape of a run's work, where a shape is all about a call but its times."""

    def __init__(self, trace: Trace, work: Work, progress: Progress) -> None:
        self._lines: list[Line] = []
        self._line_of_shape = np.full(len(work.shapes), _NO_LINE)
        if Need.STACKS not in trace.offers:
            return
        stacks = stacks_of(trace, progress)
        sites = [stacks.site(stack_id) for stack_id in work.shapes["stack_id"].to_pylist()]
        shapes_of_line = defaultdict(list)
        for shape, site in enumerate(sites):
            if site.user_file is not None:
                shapes_of_line[line_key(site)].append(shape)

        for shapes in shapes_of_line.values():
            self._line_of_shape[shapes] = len(self._lines)
            self._lines.append(_line_of([sites[shape] for shape in shapes], stacks))

    def times(self, ns_of_shape: Floats) -> LineTimes:
        """Sums the shapes' times by line. A line without time is left out."""
        has_line = self._line_of_shape != _NO_LINE
        times_ns = np.bincount(self._line_of_shape[has_line], ns_of_shape[has_line], len(self._lines))
        return {line: ns for line, ns in zip(self._lines, times_ns.tolist(), strict=True) if ns}


def _line_of(sites: Sequence[Site], stacks: Stacks) -> Line:
    """Describes the line that these sites have in common."""
    file = sites[0].user_file or ""
    number = sites[0].user_line
    # A comprehension and the function around it may share a line. A real name sorts after "<listcomp>".
    function = max(site.user_function or "" for site in sites)
    operators = frozenset(site.operator for site in sites if site.operator)
    return Line(file, number, function, stacks.stripped_text(file, number), operators)


def added(first: LineTimes, second: LineTimes) -> LineTimes:
    return {line: first.get(line, 0) + second.get(line, 0) for line in {**first, **second}}


def line_changes(base_runs: Sequence[LineTimes], new_runs: Sequence[LineTimes]) -> Table:
    """Returns a row for each line, paired with its old self.

    There are no rows unless both sides have lines, or both have only functions.
    """
    before = _means(base_runs)
    after = _means(new_runs)
    records = []
    if before and after and _has_numbers(before) == _has_numbers(after):
        records = _records(before, after)
    schema = pa.schema([(column.key, plain_type(column)) for column in LINE_COLUMNS])
    return Table.of(LINE_COLUMNS, pa.Table.from_pylist(records, schema), Order(c.DIFFERENCE.key, descending=True))


def _means(runs: Sequence[LineTimes]) -> LineTimes:
    lines = sorted(set[Line]().union(*runs), key=lambda line: (line.file, line.number or 0, line.function))
    return {line: fmean(run.get(line, 0) for run in runs) for line in lines}


def _has_numbers(lines: LineTimes) -> bool:
    return any(line.number is not None for line in lines)


def _records(before: LineTimes, after: LineTimes) -> list[Record]:
    """Returns a row for each new line, and then for each line of the base that is gone."""
    old_selves = matched_lines(list(before), list(after))
    base_places = _places(before)

    def old_self_values(old: Line) -> Record:
        return {c.BASE_SITE.key: base_places[old], c.BASE_TEXT.key: old.text}

    records = []
    for line, place in _places(after).items():
        if old := old_selves.get(line):
            records.append(_record(line, place, base_ns=before[old], new_ns=after[line]) | old_self_values(old))
        else:
            records.append(_record(line, place, base_ns=0, new_ns=after[line]))
    still_there = set(old_selves.values())
    for old, place in base_places.items():
        if old not in still_there:
            records.append(_record(old, place, base_ns=before[old], new_ns=0) | old_self_values(old))
    return records


def _places(lines: LineTimes) -> dict[Line, str]:
    short_files = short_paths({line.file for line in lines})
    return {line: place_text(short_files[line.file], line.number, line.function) for line in lines}


def _record(line: Line, place: str, *, base_ns: float, new_ns: float) -> Record:
    return {
        c.CODE_NAME.key: place,
        c.BASE_TIME.key: base_ns,
        c.NEW_TIME.key: new_ns,
        c.DIFFERENCE.key: new_ns - base_ns,
        c.CHANGE.key: 100 * (new_ns - base_ns) / base_ns if base_ns else None,
        c.SOURCE_TEXT.key: line.text,
        c.FUNCTION.key: line.function,
        c.FILE.key: line.file,
        c.LINE.key: line.number,
    }
