"""Tells apart the processes of a PyTorch trace, which has several if it was merged from the traces of ranks."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from cudaprof.readers.pytorch.events import (
    CATEGORIES,
    COUNTED,
    Event,
    Events,
    numbered_texts,
    process_name,
    split_label,
)
from cudaprof.trace.schema import WORK_TABLES

_HOST_CATEGORIES = {category for category, table in CATEGORIES.items() if table not in WORK_TABLES}


class Processes:
    """A kernel's pid is its device's number, so only a label or its place in the file tells whose it is.

    PyTorch writes a process's first host event before its GPU work. In traces that were joined end to end, the work
    therefore belongs to the process of the last host event.
    """

    def __init__(self) -> None:
        self.programs: dict[tuple[str, int], str | None] = {}
        self._texts = numbered_texts()
        self._labelled: dict[str, Events] = {}
        self._joined = [Events(self._texts)]
        self._joined_pids: list[int] = []
        self._is_shuffled = False

    def add(self, events: Sequence[Event]) -> None:
        spans = _by_category(events)
        for event in events:
            if event.ph == "M" and event.name == "process_name":
                self.programs[split_label(event.pid)] = process_name(event)
        if self._are_of_one_process(spans):
            self._joined[-1].add(spans)
            return
        events_by_owner: dict[Events, list[Event]] = defaultdict(list)
        for event in events:
            if event.ph == "X" and (event.cat in CATEGORIES or event.cat == COUNTED):
                events_by_owner[self._owner(event)].append(event)
        for owner, owned in events_by_owner.items():
            owner.add(_by_category(owned))

    def _are_of_one_process(self, spans: dict[str | None, list[Event]]) -> bool:
        """Says whether all belong to the process that is being read, as in nearly every file."""
        for category, events in spans.items():
            for label, pid in map(split_label, {event.pid for event in events}):
                if label or (category in _HOST_CATEGORIES and self._joined_pids[-1:] != [pid]):
                    return False
        return True

    def _owner(self, event: Event) -> Events:
        label, pid = split_label(event.pid)
        if label:
            if label not in self._labelled:
                self._labelled[label] = Events(self._texts, label)
            return self._labelled[label]
        if event.cat in _HOST_CATEGORIES and self._joined_pids[-1:] != [pid] and not self._is_shuffled:
            self._is_shuffled = pid in self._joined_pids
            if self._joined_pids:
                self._joined.append(Events(self._texts))
            self._joined_pids.append(pid)
        return self._joined[-1]

    def all(self) -> list[Events]:
        """Returns those with events. Processes whose work cannot be told apart are returned as one."""
        first, *others = self._joined
        if self._is_shuffled or not all(events.has_work for events in self._joined):
            for other in others:
                first.absorb(other)
            self._joined = [first]
        labelled = sorted(self._labelled.values(), key=lambda events: _numbers_in(events.label))
        return [events for events in (*labelled, *self._joined) if events.parts or events.counted]


def ranks_of(processes: Sequence[Events]) -> list[int]:
    """Returns the number in each label. Where that is no rank, as in "[TP00-PP01]", the processes count from 0."""
    numbers = [_numbers_in(events.label) for events in processes]
    if all(len(in_label) == 1 for in_label in numbers) and len(set(numbers)) == len(numbers):
        return [in_label[0] for in_label in numbers]
    return list(range(len(processes)))


def _numbers_in(label: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", label)))


def _by_category(events: Iterable[Event]) -> dict[str | None, list[Event]]:
    spans: dict[str | None, list[Event]] = defaultdict(list)
    for event in events:
        if event.ph == "X":
            spans[event.cat].append(event)
    return spans
