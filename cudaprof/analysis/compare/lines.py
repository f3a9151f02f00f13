"""The table of how each of the user's lines changed, in its GPU time and in the time for which it left the GPU idle."""

from collections.abc import Mapping, Sequence
from functools import reduce

import pyarrow as pa

from cudaprof.analysis.code.stacks import place_text
from cudaprof.analysis.compare.line_matching import Line, matched_lines
from cudaprof.analysis.compare.line_times import LineTime, LineTimes
from cudaprof.analysis.compare.noise import IDLE_SHARE
from cudaprof.results import columns as c
from cudaprof.results.shortening import short_paths
from cudaprof.results.table import Order, Record, Table, plain_type

LINE_COLUMNS = (
    *(c.CODE_NAME, c.NOTABLE_CHANGE, c.DIFFERENCE, c.IDLE_DIFFERENCE, c.SOURCE_TEXT),
    *(c.BASE_TIME, c.NEW_TIME, c.CHANGE, c.BASE_IDLE, c.NEW_IDLE, c.IS_INFERRED),
    *(c.BASE_SITE, c.BASE_TEXT, c.FUNCTION, c.FILE, c.LINE),
)
_Times = Mapping[Line, LineTime]
# A change of GPU time is notable from this share of all lines' GPU time on.
_NOTABLE_GPU_SHARE = 0.005
# The host is far less steady. A change of idle time needs this share of all lines' time, both busy and idle.
_NOTABLE_IDLE_SHARE = 0.02
# It must also exceed this share of the line's own idle time, which is two deviations of a host's speed.
_HOST_NOISE_SHARE = 2 * IDLE_SHARE


def line_changes(base_runs: Sequence[LineTimes], new_runs: Sequence[LineTimes]) -> Table:
    """Returns a row for each line, paired with its old self.

    There are no rows unless both sides have lines, or both have only functions.
    """
    knows_idle_time = all(run.knows_idle_time for run in (*base_runs, *new_runs))
    before = _means(base_runs, knows_idle_time)
    after = _means(new_runs, knows_idle_time)
    records = []
    if before and after and _has_numbers(before) == _has_numbers(after):
        records = _records(before, after, knows_idle_time)
    schema = pa.schema({column.key: plain_type(column) for column in LINE_COLUMNS} | {c.IS_INFERRED.key: pa.bool_()})
    return Table.of(LINE_COLUMNS, pa.Table.from_pylist(records, schema), Order(c.NOTABLE_CHANGE.key, descending=True))


def _means(runs: Sequence[LineTimes], with_idle_time: bool) -> _Times:
    """Returns each line's mean times, in the order of files and numbers."""
    means = reduce(LineTimes.plus, runs).scaled(1 / len(runs)).of_line
    if not with_idle_time:
        means = {line: LineTime(time.gpu_ns) for line, time in means.items() if time.gpu_ns}
    lines = sorted(means, key=lambda line: (line.file, line.number or 0, line.function))
    return {line: means[line] for line in lines}


def _has_numbers(lines: _Times) -> bool:
    return any(line.number is not None for line in lines)


class _Judge:
    """Tells which changes are notable, by the time of all lines on the slower side."""

    def __init__(self, before: _Times, after: _Times) -> None:
        totals = [reduce(LineTime.plus, times.values()) for times in (before, after)]
        self.least_gpu_ns = _NOTABLE_GPU_SHARE * max(total.gpu_ns for total in totals)
        self.least_idle_ns = _NOTABLE_IDLE_SHARE * max(total.gpu_ns + total.idle_ns for total in totals)

    def notable_ns(self, base: LineTime, new: LineTime) -> float:
        """Adds the sizes of a line's notable changes. They do not cancel, since work may move from GPU to host."""
        notable_ns = 0.0
        gpu_change_ns = abs(new.gpu_ns - base.gpu_ns)
        if gpu_change_ns >= self.least_gpu_ns:
            notable_ns += gpu_change_ns
        idle_change_ns = abs(new.idle_ns - base.idle_ns)
        if idle_change_ns >= max(self.least_idle_ns, _HOST_NOISE_SHARE * min(base.idle_ns, new.idle_ns)):
            notable_ns += idle_change_ns
        return notable_ns

    def worth_pairing(self, times: _Times, other_side: _Times) -> list[Line]:
        """Leaves out the lines that just a stray sample fell on. Those would pass for edits of other lines."""
        other_texts = {line.text for line in other_side if line.text}
        return [
            line
            for line, time in times.items()
            if time.gpu_ns or time.idle_ns >= self.least_idle_ns or line.text in other_texts
        ]


def _records(before: _Times, after: _Times, knows_idle_time: bool) -> list[Record]:
    """Returns a row for each new line, and for each line of the base that is gone. The largest changes come first."""
    judge = _Judge(before, after)
    old_selves = matched_lines(judge.worth_pairing(before, after), judge.worth_pairing(after, before))
    base_places = _places(before)

    def record(line: Line, place: str, old: Line | None, new: LineTime) -> Record:
        base = before[old] if old else LineTime()
        values = _line_values(line, place) | _gpu_values(base, new)
        values[c.NOTABLE_CHANGE.key] = judge.notable_ns(base, new)
        if knows_idle_time:
            values |= _idle_values(base, new)
        if old:
            values |= {c.BASE_SITE.key: base_places[old], c.BASE_TEXT.key: old.text}
        return values

    records = [record(line, place, old_selves.get(line), after[line]) for line, place in _places(after).items()]
    still_there = set(old_selves.values())
    records += [record(old, place, old, LineTime()) for old, place in base_places.items() if old not in still_there]
    # The table keeps this order among the rows without a notable change.
    return sorted(records, key=lambda values: -abs(values[c.DIFFERENCE.key]))


def _places(lines: _Times) -> dict[Line, str]:
    short_files = short_paths({line.file for line in lines})
    return {line: place_text(short_files[line.file], line.number, line.function) for line in lines}


def _line_values(line: Line, place: str) -> Record:
    return {
        c.CODE_NAME.key: place,
        c.SOURCE_TEXT.key: line.text,
        c.FUNCTION.key: line.function,
        c.FILE.key: line.file,
        c.LINE.key: line.number,
    }


def _gpu_values(base: LineTime, new: LineTime) -> Record:
    change_ns = new.gpu_ns - base.gpu_ns
    return {
        c.BASE_TIME.key: base.gpu_ns,
        c.NEW_TIME.key: new.gpu_ns,
        c.DIFFERENCE.key: change_ns,
        c.CHANGE.key: 100 * change_ns / base.gpu_ns if base.gpu_ns else None,
    }


def _idle_values(base: LineTime, new: LineTime) -> Record:
    """Returns a line's idle times. Their change is inferred if most of it lies in time that was not sampled."""
    change_ns = new.idle_ns - base.idle_ns
    inferred_change_ns = new.inferred_ns - base.inferred_ns
    return {
        c.BASE_IDLE.key: base.idle_ns,
        c.NEW_IDLE.key: new.idle_ns,
        c.IDLE_DIFFERENCE.key: change_ns,
        c.IS_INFERRED.key: change_ns != 0 and inferred_change_ns / change_ns > 0.5,
    }


def is_gone(record: Record) -> bool:
    """Tells whether a row's line has no time in the new session. Its file and number are then the base's."""
    return not (record[c.NEW_TIME.key] or record[c.NEW_IDLE.key])
