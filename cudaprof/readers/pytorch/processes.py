"""Tells apart the processes of a PyTorch trace, which has several if it was merged from the traces of ranks."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from cudaprof.readers.input.chrome_events import SPAN, Event, process_namings
from cudaprof.readers.pytorch.events import (
    COUNTED_CATEGORY,
    GROUP_OF_CATEGORY,
    EventsByCategory,
    ProcessEvents,
    numbered_texts,
    split_label,
)
from cudaprof.trace.schema import WORK_TABLES

_HOST_CATEGORIES = {category for category, group in GROUP_OF_CATEGORY.items() if group not in WORK_TABLES}
_READ_CATEGORIES = {*GROUP_OF_CATEGORY, COUNTED_CATEGORY}


class Processes:
    """Takes the events of a file, and shares them out among its processes.

    A kernel's pid is its device's number, so only its place in the file tells whose it is, or a label
    that a merging tool has put before each pid, as in "rank1_4100".
    PyTorch writes a process's first host event before its GPU work. In traces that were joined end to
    end, the work therefore belongs to the process of the last host event.
    """

    def __init__(self) -> None:
        # By the label and the number of a pid.
        self._programs: dict[tuple[str, int], str | None] = {}
        self._texts = numbered_texts()
        self._by_label: dict[str, ProcessEvents] = {}
        # The processes without a label, and their pids, in the file's order.
        self._joined = [ProcessEvents(self._texts)]
        self._joined_pids: list[int] = []
        # If a pid comes back after another, the place of an event tells nothing.
        self._is_shuffled = False

    def add(self, events: Sequence[Event]) -> None:
        for pid, program in process_namings(events):
            self._programs[split_label(pid)] = program
        spans = _spans_by_category(events)
        if self._are_of_last_process(spans):
            self._joined[-1].add(spans)
            return
        events_by_owner: dict[ProcessEvents, list[Event]] = defaultdict(list)
        for event in events:
            if event.ph == SPAN and event.cat in _READ_CATEGORIES:
                events_by_owner[self._assign(event)].append(event)
        for owner, owned in events_by_owner.items():
            owner.add(_spans_by_category(owned))

    def finish(self) -> list[ProcessEvents]:
        """Returns the processes that have events. Those whose work cannot be told apart are returned as one."""
        if self._is_shuffled or not all(process.has_work for process in self._joined):
            first, *others = self._joined
            for other in others:
                first.absorb(other)
            self._joined = [first]
        labelled = sorted(self._by_label.values(), key=lambda process: _numbers_in(process.label))
        return [process for process in (*labelled, *self._joined) if not process.is_empty]

    def program_of(self, process: ProcessEvents) -> str | None:
        return self._programs.get((process.label, process.pid or 0))

    def _are_of_last_process(self, spans: EventsByCategory) -> bool:
        """Says whether all these events belong to the process that is being read, as in nearly every file."""
        for category, events in spans.items():
            for raw_pid in {event.pid for event in events}:
                label, pid = split_label(raw_pid)
                if label or self._begins_process(category, pid):
                    return False
        return True

    def _begins_process(self, category: str | None, pid: int) -> bool:
        if category not in _HOST_CATEGORIES:
            return False
        return not self._joined_pids or self._joined_pids[-1] != pid

    def _assign(self, event: Event) -> ProcessEvents:
        """Returns the process of the file's next event, and begins a new one where it must."""
        label, pid = split_label(event.pid)
        if label:
            if label not in self._by_label:
                self._by_label[label] = ProcessEvents(self._texts, label)
            return self._by_label[label]
        if not self._is_shuffled and self._begins_process(event.cat, pid):
            self._is_shuffled = pid in self._joined_pids
            if self._joined_pids:  # The first process is there from the start.
                self._joined.append(ProcessEvents(self._texts))
            self._joined_pids.append(pid)
        return self._joined[-1]


def ranks_of(processes: Sequence[ProcessEvents]) -> list[int]:
    """Returns the number in each label. Where that is no rank, as in "[TP00-PP01]", the processes count from 0."""
    numbers = [_numbers_in(process.label) for process in processes]
    have_one_number = all(len(in_label) == 1 for in_label in numbers)
    if have_one_number and len(set(numbers)) == len(numbers):
        return [number for (number,) in numbers]
    return list(range(len(processes)))


def _numbers_in(label: str) -> tuple[int, ...]:
    return tuple(int(digits) for digits in re.findall(r"\d{1,9}", label))


def _spans_by_category(events: Iterable[Event]) -> EventsByCategory:
    spans: EventsByCategory = defaultdict(list)
    for event in events:
        if event.ph == SPAN:
            spans[event.cat].append(event)
    return spans
