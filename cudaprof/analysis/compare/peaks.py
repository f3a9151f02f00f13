"""How the peak of memory changed, in all and by line. With several devices or processes, the fullest counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cudaprof.analysis.code.stacks import place_text
from cudaprof.analysis.compare.line_matching import Line, matched_lines
from cudaprof.analysis.compare.line_times import line_of_stacks
from cudaprof.analysis.memory.failures import errors_of
from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.analysis.memory.heaps import fullest, heaps_of
from cudaprof.analysis.memory.holdings import holdings_at, largest_first, total_bytes
from cudaprof.analysis.memory.labels import label_of
from cudaprof.analysis.memory.tables import exact_table
from cudaprof.results import columns as c
from cudaprof.results.shortening import short_paths
from cudaprof.results.table import UNSORTED, Record, Table
from cudaprof.results.units import size
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace

_COLUMNS = (
    *(c.HOLDER, c.BASE_BYTES, c.NEW_BYTES, c.BYTES_DIFFERENCE, c.SOURCE_TEXT),
    *(c.BASE_SITE, c.BASE_TEXT, c.FILE, c.LINE),
)
_NO_LINE = "(no line)"


@dataclass(frozen=True)
class Peak:
    """One run's peak, and what each of the user's lines holds of it."""

    bytes: int
    of_line: Mapping[Line, int]
    counts_tensors: bool
    ran_out: bool


@dataclass(frozen=True, eq=False)
class PeakChange:
    """Both sides' peaks, each that of the side's highest run. `lines` has the largest change first."""

    base: Peak
    new: Peak
    lines: Table

    @property
    def percent(self) -> float | None:
        return 100 * (self.new.bytes - self.base.bytes) / self.base.bytes if self.base.bytes else None

    @property
    def doubt(self) -> str:
        """Says why the peaks may mislead, or is empty."""
        if self.base.counts_tensors != self.new.counts_tensors:
            return "One peak counts PyTorch's tensors, and the other all that was taken from CUDA."
        if self.new.ran_out:
            return "The new session ran out of memory, so it needs more than its peak."
        return ""


def peak_of(trace: Trace, progress: Progress) -> Peak | None:
    """Returns the highest peak of any process on any device, or None if the run has no allocations there."""
    heaps = [heap for heap in heaps_of(trace, progress) if not heap.is_pinned]
    if not heaps:
        return None
    heap = fullest(heaps, trace.filter.span)
    stacks = heap.stacks
    holdings = holdings_at(trace, heap, None, progress)
    with_line = [part for part in holdings.parts if stacks.site(part.stack_id).user_file is not None]
    of_line = {}
    for parts in largest_first(with_line, lambda part: label_of(stacks, part.stack_id, MemoryGrouping.LINE)).values():
        stack_ids = [part.stack_id for part in parts if part.stack_id is not None]
        of_line[line_of_stacks(stack_ids, stacks)] = total_bytes(parts)
    ran_out = any(errors_of(trace, other, progress) for other in heaps)
    return Peak(holdings.bytes, of_line, heap.counts_tensors, ran_out)


def peak_change(base_runs: Sequence[Peak | None], new_runs: Sequence[Peak | None]) -> PeakChange | None:
    """Compares the sides' highest peaks, or returns None unless both have any."""
    base = _highest(base_runs)
    new = _highest(new_runs)
    if not base or not new:
        return None
    records = _records(base, new) if base.of_line and new.of_line else []
    records.sort(key=lambda record: -abs(record[c.BYTES_DIFFERENCE.key]))
    return PeakChange(base, new, peak_lines_table(records))


def peak_lines_table(records: list[Record]) -> Table:
    return Table.of(_COLUMNS, exact_table(_COLUMNS, records), UNSORTED)


def peak_gate_failure(change: PeakChange | None, limit_percent: float) -> str:
    """Says why the peak may have risen by more than the limit, or returns "" if it has not."""
    if not change:
        return "The peaks of memory cannot be compared, since a session has no allocations."
    if change.base.counts_tensors != change.new.counts_tensors or (change.new.ran_out and not change.base.ran_out):
        return change.doubt
    if 100 * change.new.bytes <= (100 + limit_percent) * change.base.bytes:
        return ""
    peaks = f"from {size(change.base.bytes)} to {size(change.new.bytes)}"
    return f"The peak of memory rose by more than {limit_percent:g}%, {peaks}."


def _highest(runs: Sequence[Peak | None]) -> Peak | None:
    return max(filter(None, runs), key=lambda peak: peak.bytes, default=None)


def _records(base: Peak, new: Peak) -> list[Record]:
    """Returns a row for each new line, for each that is gone, and for the bytes that have no line."""
    base_places = _places(base)
    new_places = _places(new)
    old_selves = matched_lines(list(base_places), list(new_places))

    def record(line: Line, place: str, old: Line | None, new_bytes: int) -> Record:
        values = {c.SOURCE_TEXT.key: line.text, c.FILE.key: line.file, c.LINE.key: line.number}
        if old:
            values |= {c.BASE_SITE.key: base_places[old], c.BASE_TEXT.key: old.text}
        return values | _amounts(place, base.of_line[old] if old else 0, new_bytes)

    records = [record(line, place, old_selves.get(line), new.of_line[line]) for line, place in new_places.items()]
    still_there = set(old_selves.values())
    records += [record(old, place, old, 0) for old, place in base_places.items() if old not in still_there]
    without_line = [peak.bytes - sum(peak.of_line.values()) for peak in (base, new)]
    if any(without_line):
        records.append(_amounts(_NO_LINE, *without_line))
    return records


def _amounts(name: str, base_bytes: int, new_bytes: int) -> Record:
    return {
        c.HOLDER.key: name,
        c.BASE_BYTES.key: base_bytes,
        c.NEW_BYTES.key: new_bytes,
        c.BYTES_DIFFERENCE.key: new_bytes - base_bytes,
    }


def _places(peak: Peak) -> dict[Line, str]:
    """Words each line, in the order of files and numbers."""
    short_files = short_paths({line.file for line in peak.of_line})
    lines = sorted(peak.of_line, key=lambda line: (line.file, line.number or 0, line.function))
    return {line: place_text(short_files[line.file], line.number, line.function) for line in lines}
