"""What is live in a heap at one moment, summed up by stack."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pyarrow as pa

from cudaprof.analysis.memory.categories import Category, categories_of
from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.analysis.memory.heaps import Heap
from cudaprof.analysis.memory.labels import label_of
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Holding:
    """The blocks of one stack and category. A category is inferred, and only for PyTorch's tensors."""

    stack_id: int | None
    category: Category | None
    bytes: int
    blocks: int = 1


@dataclass(frozen=True)
class HeldByLine:
    """The bytes of one of the user's lines. `name` is as "train.py:21", and `stack_id` is its largest stack."""

    name: str
    file: str | None
    line: int | None
    text: str | None
    bytes: int
    stack_id: int | None
    # False for the bytes that have no line of the user's, whose name is in brackets.
    is_users: bool


@dataclass(frozen=True, eq=False)
class Holdings:
    """All that a heap has allocated at one moment, the largest holding first."""

    heap: Heap
    time_ns: int
    parts: Sequence[Holding]

    @property
    def bytes(self) -> int:
        return total_bytes(self.parts)

    @property
    def by_category(self) -> dict[Category, int]:
        """The bytes of each category that has any, the largest first. It is empty if categories are not known."""
        groups = largest_first(self.parts, lambda part: part.category)
        return {category: total_bytes(parts) for category, parts in groups.items() if category is not None}

    @property
    def by_line(self) -> list[HeldByLine]:
        return lines_of(self.heap, self.parts)


def holdings_at(trace: Trace, heap: Heap, time_ns: int | None, progress: Progress) -> Holdings:
    """Returns what is live at this time or, with None, at the peak within the filter's span."""
    if time_ns is None:
        time_ns, _ = heap.peak(trace.filter.span)
    live = heap.allocated.live_at(time_ns)
    categories = categories_of(trace, heap, live, progress)
    known_categories = pa.nulls(len(live), pa.int8()) if categories is None else categories
    table = pa.table({"stack": live.stacks, "category": known_categories, "size": live.sizes})
    sums = table.group_by(["stack", "category"], use_threads=False).aggregate([("size", "sum"), ("size", "count")])
    parts = []
    for row in sums.take(np.argsort(-sums["size_sum"].to_numpy(), kind="stable")).to_pylist():
        category = None if row["category"] is None else Category(row["category"])
        parts.append(Holding(heap.stack_ids[row["stack"]], category, row["size_sum"], row["size_count"]))
    return Holdings(heap, time_ns, parts)


def total_bytes(parts: Iterable[Holding]) -> int:
    return sum(part.bytes for part in parts)


def largest_first(parts: Iterable[Holding], key: Callable[[Holding], Key]) -> dict[Key, list[Holding]]:
    """Groups the holdings by a key, and puts the group with most bytes first."""
    groups = defaultdict(list)
    for part in parts:
        groups[key(part)].append(part)
    return dict(sorted(groups.items(), key=lambda group: -total_bytes(group[1])))


def lines_of(heap: Heap, parts: Iterable[Holding]) -> list[HeldByLine]:
    """Sums up holdings by the user's line, the largest first."""
    stacks = heap.stacks
    lines = []
    by_name = largest_first(parts, lambda part: label_of(stacks, part.stack_id, MemoryGrouping.LINE))
    for name, members in by_name.items():
        stack_id = max(members, key=lambda part: part.bytes).stack_id
        site = stacks.site(stack_id)
        text = stacks.stripped_text(site.user_file, site.user_line) or None
        is_users = stacks.site_text(site) is not None
        lines.append(HeldByLine(name, site.user_file, site.user_line, text, total_bytes(members), stack_id, is_users))
    return lines
