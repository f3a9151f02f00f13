"""Gathers the events of one process of a PyTorch trace into columns."""

import itertools
import re
from collections import defaultdict
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.input.chrome_events import Event, RawId, event_times, id_number
from cudaprof.readers.lookup import Columns
from cudaprof.readers.pytorch.arguments import argument_columns
from cudaprof.readers.pytorch.memory import gpu_memory_events
from cudaprof.readers.pytorch.operators import Inputs, operator_columns
from cudaprof.trace.schema import WORK_TABLES

# The events of memory are known by their names, and are given this in place of their category.
MEMORY = "[memory]"
# Events are gathered in groups. A group is named after its table or, for ranges, after their style.
# Other categories, such as gpu_user_annotation and cuda_sync, are no work.
GROUP_OF_CATEGORY = {
    "kernel": "kernels",
    "gpu_memcpy": "memcopies",
    "gpu_memset": "memsets",
    "cuda_runtime": "api_calls",
    "cuda_driver": "api_calls",
    "cpu_op": "operator",
    "user_annotation": "push/pop",
    "python_function": "python",
    MEMORY: MEMORY,
    # Older traces have these.
    "Kernel": "kernels",
    "Memcpy": "memcopies",
    "Memset": "memsets",
    "Runtime": "api_calls",
    "Operator": "operator",
    "operator": "operator",
}
# With hardware counters, PyTorch writes this category in place of kernels. Such kernels are called counted.
COUNTED_CATEGORY = "cuda_profiler_range"
# Old traces have annotations among the operators. Their names begin with one of these.
_ANNOTATIONS = ("ProfilerStep#", "Optimizer.")
# Tools that merge the traces of ranks put a label before each pid, as in "[TP01] 4100" or "rank1_4100".
_LABELLED_ID = re.compile(r"(?P<label>.*\d.*?)[ _:/-]+(?P<number>\d{1,10})")
_LONGEST_ID = 200

EventsByCategory = dict[str | None, list[Event]]


@lru_cache(1 << 12)
def split_label(pid: RawId) -> tuple[str, int]:
    """Returns a pid's label, which is empty unless the trace is merged, and its number."""
    if isinstance(pid, str) and (labelled := _LABELLED_ID.fullmatch(pid[:_LONGEST_ID])):
        return labelled["label"], id_number(labelled["number"])
    return "", id_number(pid)


def counted_device(event: Event) -> int:
    """Returns the GPU of a kernel with counters, whose event has the GPU's number as its pid."""
    _, number = split_label(event.pid)
    return number


def numbered_texts() -> dict[Any, int]:
    """Returns a mapping that gives each new text the next number."""
    return defaultdict(itertools.count().__next__)


def _thread_numbers(events: list[Event]) -> pa.Array:
    numbers = {tid: id_number(tid) for tid in {event.tid for event in events}}
    if len(numbers) == 1:  # PyTorch writes its operators thread by thread, so this is the rule.
        return pa.repeat(pa.scalar(numbers[events[0].tid], pa.uint32()), len(events))
    return pa.array([numbers[event.tid] for event in events], pa.uint32())


class ProcessEvents:
    """The events of one process. `label` is the prefix of its pids, if the trace is merged.

    The column `name` holds numbers, which `texts` gives to the names. The inputs of operators are numbered likewise,
    by `inputs`. All processes of a file share both.
    """

    def __init__(self, texts: dict[str, int], inputs: dict[Inputs, int], label: str = "") -> None:
        self.texts = texts
        self.inputs = inputs
        self.label = label
        self.batches_by_group: dict[str, list[pa.RecordBatch]] = {}
        # The kernels that have hardware counters, and no real times.
        self.counted: list[Event] = []
        self.pid: int | None = None
        self._calling_pids: set[RawId] = set()

    @property
    def is_empty(self) -> bool:
        return not self.batches_by_group and not self.counted

    @property
    def has_work(self) -> bool:
        return bool(self.counted) or any(table in self.batches_by_group for table in WORK_TABLES)

    @property
    def mixes_processes(self) -> bool:
        """Says whether the calls and tensors are of several processes, whose work could not be told apart."""
        return len(self._calling_pids) > 1

    def add(self, events_by_category: EventsByCategory) -> None:
        for category, events in events_by_category.items():
            if category == COUNTED_CATEGORY:
                self.counted += events
            elif category == "Operator":
                self._add("push/pop", [event for event in events if event.name.startswith(_ANNOTATIONS)])
                self._add("operator", [event for event in events if not event.name.startswith(_ANNOTATIONS)])
            elif category in GROUP_OF_CATEGORY:
                self._add(GROUP_OF_CATEGORY[category], events)

    def absorb(self, other: "ProcessEvents") -> None:
        for group, batches in other.batches_by_group.items():
            self.batches_by_group.setdefault(group, []).extend(batches)
        self.counted += other.counted
        self._calling_pids |= other._calling_pids

    def _add(self, group: str, events: list[Event]) -> None:
        columns: Columns = {}
        if group == MEMORY:
            events, columns = gpu_memory_events(events)
        if not events:
            return
        texts = self.texts
        columns |= event_times(events)
        columns["name"] = pa.array([texts[event.name] for event in events], pa.int32())
        if group in (*WORK_TABLES, "api_calls"):
            columns |= argument_columns(group, events)
        if group == "operator":
            columns |= operator_columns(events, self.inputs)
        if group in ("api_calls", MEMORY):
            self._calling_pids.update([event.pid for event in events])
        if group not in WORK_TABLES:
            # A host event with an impossible duration has no end, and is kept as an instant.
            columns["end_ns"] = pc.coalesce(columns["end_ns"], columns["start_ns"])
            columns["thread"] = _thread_numbers(events)
            if self.pid is None:
                _, self.pid = split_label(events[0].pid)
        self.batches_by_group.setdefault(group, []).append(pa.record_batch(columns))
