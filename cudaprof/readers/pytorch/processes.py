"""Tells apart the processes of a PyTorch trace, which has several if it was merged from the traces of ranks."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from cudaprof.readers.input.chrome_events import METADATA, SPAN, Event, id_number, process_namings, thread_namings
from cudaprof.readers.pytorch.events import (
    COUNTED_CATEGORY,
    GROUP_OF_CATEGORY,
    MEMORY,
    EventsByCategory,
    ProcessEvents,
    numbered_texts,
    split_label,
)
from cudaprof.readers.pytorch.memory import MEMORY_EVENT_NAMES
from cudaprof.trace.schema import AUTOGRAD_THREAD, WORK_TABLES

_HOST_CATEGORIES = {category for category, group in GROUP_OF_CATEGORY.items() if group not in WORK_TABLES}
_READ_CATEGORIES = {*GROUP_OF_CATEGORY, COUNTED_CATEGORY}
_THREAD_TITLE = re.compile(r"thread -?\d+ \((?P<name>.+)\)")


class Processes:
    """Takes the events of a file, and shares them out among its processes.

    A kernel's pid is its device's number, and does not tell its process. Some merging tools put a label before
    each pid, as in "rank1_4100", and then the label tells. Other traces are joined end to end. PyTorch writes a
    process's first host event before its GPU work, so such work belongs to the process of the last host event.
    """

    def __init__(self) -> None:
        # The name of each process's program, by the label and the number of its pid.
        self._programs: dict[tuple[str, int], str | None] = {}
        # The names of each process's threads, by their numbers.
        self._thread_names: dict[tuple[str, int], dict[int, str]] = defaultdict(dict)
        self._texts = numbered_texts()
        self._inputs = numbered_texts()
        self._by_label: dict[str, ProcessEvents] = {}
        # The processes without a label, and their pids, in the file's order.
        self._unlabelled = [ProcessEvents(self._texts, self._inputs)]
        self._unlabelled_pids: list[int] = []
        # If a pid comes back after another, the place of an event tells nothing.
        self._is_shuffled = False

    def add(self, events: Sequence[Event]) -> None:
        spans, metadata = _spans_and_metadata(events)
        for pid, program in process_namings(metadata):
            self._programs[split_label(pid)] = program
        for event, title in thread_namings(metadata):
            self._name_thread(event, title or "")
        if self._are_of_last_process(spans):
            self._unlabelled[-1].add(spans)
            return
        events_by_owner: dict[ProcessEvents, list[Event]] = defaultdict(list)
        for event in events:
            if event.cat == MEMORY or (event.ph == SPAN and event.cat in _READ_CATEGORIES):
                events_by_owner[self._assign(event)].append(event)
        for owner, owned in events_by_owner.items():
            owned_spans, _ = _spans_and_metadata(owned)
            owner.add(owned_spans)

    def finish(self) -> list[ProcessEvents]:
        """Returns the processes that have events. Unlabelled ones are merged if their work cannot be told apart."""
        if self._is_shuffled or not all(process.has_work for process in self._unlabelled):
            first, *others = self._unlabelled
            for other in others:
                first.absorb(other)
            self._unlabelled = [first]
        labelled = sorted(self._by_label.values(), key=lambda process: _numbers_in(process.label))
        return [process for process in (*labelled, *self._unlabelled) if not process.is_empty]

    def program_of(self, process: ProcessEvents) -> str | None:
        return self._programs.get((process.label, process.pid or 0))

    def thread_names_of(self, process: ProcessEvents) -> dict[int, str]:
        return self._thread_names[process.label, process.pid or 0]

    def _name_thread(self, event: Event, title: str) -> None:
        """Notes a thread's name. PyTorch may also give a thread the name of the main one, before or after its own."""
        titled = _THREAD_TITLE.fullmatch(title)
        if not titled:
            return
        names = self._thread_names[split_label(event.pid)]
        thread = id_number(event.tid)
        if not names.get(thread, "").startswith(AUTOGRAD_THREAD):
            names[thread] = titled["name"]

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
        return not self._unlabelled_pids or self._unlabelled_pids[-1] != pid

    def _assign(self, event: Event) -> ProcessEvents:
        """Returns the process of the file's next event, and begins a new process at a new label or host pid."""
        label, pid = split_label(event.pid)
        if label:
            if label not in self._by_label:
                self._by_label[label] = ProcessEvents(self._texts, self._inputs, label)
            return self._by_label[label]
        if not self._is_shuffled and self._begins_process(event.cat, pid):
            self._is_shuffled = pid in self._unlabelled_pids
            if self._unlabelled_pids:  # The first process is there from the start.
                self._unlabelled.append(ProcessEvents(self._texts, self._inputs))
            self._unlabelled_pids.append(pid)
        return self._unlabelled[-1]


def ranks_of(processes: Sequence[ProcessEvents]) -> list[int]:
    """Returns the number in each label. If the numbers are no ranks, as in "[TP00-PP01]", the ranks count from 0."""
    numbers = [_numbers_in(process.label) for process in processes]
    have_one_number = all(len(in_label) == 1 for in_label in numbers)
    if have_one_number and len(set(numbers)) == len(numbers):
        return [number for (number,) in numbers]
    return list(range(len(processes)))


def _numbers_in(label: str) -> tuple[int, ...]:
    return tuple(int(digits) for digits in re.findall(r"\d{1,9}", label))


def _spans_and_metadata(events: Iterable[Event]) -> tuple[EventsByCategory, list[Event]]:
    """Sorts out both in one pass, since each pass over a file's events takes a few percent of the time.

    The events of memory are instants, but count among the spans, and get `MEMORY` as their category.
    """
    spans: EventsByCategory = defaultdict(list)
    metadata = []
    for event in events:
        if event.ph == SPAN:
            spans[event.cat].append(event)
        elif event.ph == METADATA:
            metadata.append(event)
        elif event.name in MEMORY_EVENT_NAMES:
            event.cat = MEMORY
            spans[MEMORY].append(event)
    return spans, metadata
