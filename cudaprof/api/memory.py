"""What holds a run's GPU memory."""

from dataclasses import fields
from typing import Any

import pyarrow as pa

from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.analysis.memory.history import history
from cudaprof.analysis.memory.holdings import Holdings, holdings_at
from cudaprof.analysis.memory.overview import MemoryOverview, checked_moment
from cudaprof.analysis.memory.tables import holdings_table, holdings_tree
from cudaprof.errors import choice
from cudaprof.reports.memory import memory_json, peak_text
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace


class Memory:
    """What one process holds on one device. Get one from `Profile.memory`.

    Its attributes are the keys of `cudaprof memory --format json`.
    """

    def __init__(self, trace: Trace, overview: MemoryOverview) -> None:
        self._trace = trace
        self._overview = overview
        facts = memory_json(overview, has_times=Need.TIMESTAMPS in trace.offers)
        self.peak_bytes: int = facts["peak_bytes"]
        self.peak_reserved_bytes: int | None = facts["peak_reserved_bytes"]
        self.peak_ns: int | None = facts["peak_ns"]
        self.pid: int | None = facts["pid"]
        self.rank: int | None = facts["rank"]
        self.device: int | None = facts["device"]
        self.pinned: bool = facts["pinned"]
        self.counts_tensors: bool = facts["counts_tensors"]
        self.pools: list[str] = facts["pools"]
        self.usage: dict[str, int | None] = facts["usage"]
        self.inferred_categories: dict[str, int] | None = facts["inferred_categories"]
        self.growth_bytes_per_step: int | None = facts["growth_bytes_per_step"]
        self.runs_out_in_step: int | None = facts["runs_out_in_step"]
        self.out_of_memory: dict[str, Any] | None = facts["out_of_memory"]
        self.heaps: list[dict[str, Any]] = facts["heaps"]
        self.sites: pa.Table = self.table()

    def __repr__(self) -> str:
        return f"<Memory: {peak_text(self._overview.heap, self.peak_bytes, self._overview.usage)}>"

    def table(self, by: str = "line", *, at_ns: int | None = None) -> pa.Table:
        """Returns what is live at the peak, or at `at_ns`, by line, module, operator or category."""
        grouping = choice(MemoryGrouping, by, "grouping")
        growth = self._overview.growth if at_ns is None else None
        return holdings_table(self._holdings(at_ns), grouping, growth).arrow()

    def flame(self, *, at_ns: int | None = None, libraries: bool = False) -> pa.Table:
        """Returns the same as a flame graph's tree, each row followed by its children."""
        return holdings_tree(self._holdings(at_ns), with_libraries=libraries).arrow()

    def history(self) -> pa.Table:
        """Returns `usage` over time, at up to 4,000 moments among which are all peaks."""
        found = history(self._trace, self._overview.heap, None, Progress())
        columns = {"time_ns": pa.array(found.times_ns)}
        for field in fields(found.usage):
            values = getattr(found.usage, field.name)
            if values is None or isinstance(values, int):
                values = pa.repeat(pa.scalar(values, pa.int64()), len(found.times_ns))
            columns[field.name] = values
        return pa.table(columns)

    def _holdings(self, at_ns: int | None) -> Holdings:
        if at_ns is None:
            return self._overview.peak
        heap = self._overview.heap
        return holdings_at(self._trace, heap, checked_moment(self._trace, heap, f"{at_ns}ns", Progress()), Progress())
