"""Which NVTX ranges a launch belongs to: the ranges open on its thread or, if there are none, in its process.

Time is cut into *slots* wherever a range begins or ends, once for each thread and once for each process. A launch falls
into one thread slot and one process slot. A range covers a *run* of consecutive slots of each kind, so no launch is
ever compared with a range. An *owner* is one number for a thread and its process.

A PyTorch operator's range holds only its own thread's launches. A launch inside an operator still belongs to its
process's *annotations* too, which are the ranges that the program's author opened.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from cudaprof.analysis.events.extent import extent
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Mask, Times, distinct, groups
from cudaprof.trace.database import quoted
from cudaprof.trace.filter import Span
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import EVENT_TABLES
from cudaprof.trace.trace import Trace

# The slot of launches that no range can hold.
NO_SLOT = 0
_THREAD_BITS = 32
# An id that no thread has.
SPARE_THREAD = (1 << _THREAD_BITS) - 1


class RangeKind(IntEnum):
    """Who opened a range: the program's author, a framework for its operator, or a tracer of Python calls."""

    ANNOTATION = 0
    OPERATOR = 1
    PYTHON = 2


def owner_sql(thread: str) -> str:
    """Returns SQL for the owner of a row, whose thread is in this column."""
    return f"((process::BIGINT << {_THREAD_BITS}) + coalesce({thread}, 0))"


def spare_owner(process: int) -> int:
    """Returns an owner of this process that has no ranges."""
    return (process << _THREAD_BITS) + SPARE_THREAD


def split_owner(owner: int) -> tuple[int, int]:
    """Returns an owner's process and thread."""
    return divmod(owner, 1 << _THREAD_BITS)


@dataclass(frozen=True, eq=False)
class SlotRuns:
    """Holds for each range the first slot that it covers and the slot after its last."""

    first: Integers
    after: Integers

    def of(self, ranges: Mask | Integers) -> "SlotRuns":
        return SlotRuns(self.first[ranges], self.after[ranges])


@dataclass(frozen=True, eq=False)
class _Cuts:
    """The times at which the time of one thread or process is cut. Its slots are numbered from `first_slot`."""

    first_slot: int
    times: Times

    def slots_at(self, times: Times) -> Integers:
        return self.first_slot + np.searchsorted(self.times, times, "right")


class Attribution:
    """The ranges of a trace, with their slots.

    The arrays have an entry for each range, ordered by thread and start, enclosing ranges first.
    """

    def __init__(self, owners: Integers, starts: Times, ends: Times, name_ids: Integers, kinds: Integers) -> None:
        self.owners = owners
        self.processes = owners >> _THREAD_BITS
        self.starts = starts
        self.ends = ends
        self.name_ids = name_ids
        self.kinds = kinds
        self.slot_count = NO_SLOT + 1  # `_add_slots` raises it.
        self._cuts_by_owner, self.thread_slots = self._add_slots(owners)
        self._cuts_by_process, self.process_slots = self._add_slots(self.processes)

        # For each range, whether it also holds launches of its process's other threads.
        reaches_other_threads = kinds == RangeKind.ANNOTATION
        if not reaches_other_threads.all():
            # A Python frame around an annotation must hold all of that annotation's launches.
            is_on_annotated_thread = np.isin(owners, owners[reaches_other_threads])
            reaches_other_threads |= (kinds == RangeKind.PYTHON) & is_on_annotated_thread
            self.process_slots.first[~reaches_other_threads] = NO_SLOT
            self.process_slots.after[~reaches_other_threads] = NO_SLOT
        # A thread slot *decides* if such a range covers it. A launch there ignores the ranges of other threads.
        self._is_deciding_slot = self.covered(reaches_other_threads)

    def _add_slots(self, keys: Integers) -> tuple[dict[int, _Cuts], SlotRuns]:
        """Gives slots to each key, which is an owner or a process. Returns their cuts, and each range's slots."""
        cuts_by_key = {}
        runs = SlotRuns(np.zeros(len(keys), np.int64), np.zeros(len(keys), np.int64))
        for key, ranges in groups(keys):
            starts = self.starts[ranges]
            ends = self.ends[ranges]
            cuts = _Cuts(self.slot_count, distinct(np.concatenate([starts, ends])))
            cuts_by_key[key] = cuts
            runs.first[ranges] = cuts.slots_at(starts)
            runs.after[ranges] = cuts.slots_at(ends)
            self.slot_count += len(cuts.times) + 1
        return cuts_by_key, runs

    def named(self, trace: Trace, name: str) -> Mask:
        """Tells which ranges have this name."""
        name_ids = trace.query(f"SELECT name_id FROM names WHERE name = {quoted(name)}")["name_id"]
        return np.isin(self.name_ids, name_ids)

    def covered(self, ranges: Mask) -> Mask:
        """Tells which slots belong to any of these ranges."""
        change_in_open_ranges = np.zeros(self.slot_count, np.int64)
        for runs in (self.thread_slots, self.process_slots):
            change_in_open_ranges += np.bincount(runs.first[ranges], minlength=self.slot_count)
            change_in_open_ranges -= np.bincount(runs.after[ranges], minlength=self.slot_count)
        return np.cumsum(change_in_open_ranges) > 0

    def slots(self, owners: Integers, times: Times) -> tuple[Integers, Integers]:
        """Returns for each launch its thread slot and its process slot, which is `NO_SLOT` if the first decides."""
        thread_slots = np.full(len(times), NO_SLOT)
        process_slots = np.full(len(times), NO_SLOT)
        for owner, launches in groups(owners):
            undecided = launches
            if owner in self._cuts_by_owner:
                slots = self._cuts_by_owner[owner].slots_at(times[launches])
                thread_slots[launches] = slots
                undecided = launches[~self._is_deciding_slot[slots]]
            process, _thread = split_owner(owner)
            if process in self._cuts_by_process:
                process_slots[undecided] = self._cuts_by_process[process].slots_at(times[undecided])
        return thread_slots, process_slots


def attribution(trace: Trace, progress: Progress) -> Attribution:
    """Returns the ranges of the whole trace. A filter hides work, but never changes which range it belongs to."""
    return _attribution(trace.whole, progress)


def attribution_within(trace: Trace, span: Span, progress: Progress) -> Attribution:
    """Returns only the ranges that overlap a span, which is enough for the launches in it."""
    overlaps = f"start_ns < {span.end_ns} AND coalesce(end_ns >= {span.start_ns}, true)"
    return _read_ranges(trace.whole, overlaps, progress)


@remembered
def _attribution(trace: Trace, progress: Progress) -> Attribution:
    return _read_ranges(trace, "start_ns IS NOT NULL", progress)


def _read_ranges(trace: Trace, condition: str, progress: Progress) -> Attribution:
    ranges = trace.query(
        f"""SELECT {owner_sql("thread")} AS owners, start_ns AS starts, {range_end_sql(trace, progress)} AS ends,
                   coalesce(name_id, 0) AS name_ids,
                   (CASE style WHEN 'operator' THEN {RangeKind.OPERATOR} WHEN 'python' THEN {RangeKind.PYTHON}
                               ELSE {RangeKind.ANNOTATION} END)::TINYINT AS kinds
            FROM ranges WHERE style != 'mark' AND {condition} ORDER BY owners, starts, ends DESC""",
        progress,
    )
    return Attribution(**{name: ranges[name].to_numpy() for name in ranges.column_names})


def range_end_sql(trace: Trace, progress: Progress) -> str:
    """Returns SQL for a range's end. A range that was never closed lasts until the trace's last event."""
    last_ns = 0
    unclosed = trace.whole.query("SELECT 1 FROM ranges WHERE end_ns IS NULL LIMIT 1", progress)
    if len(unclosed):
        span = extent(trace.whole, EVENT_TABLES, progress)
        if span:
            last_ns = span.end_ns
    return f"greatest(start_ns, coalesce(end_ns, {last_ns}))"
