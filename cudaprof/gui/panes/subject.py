"""What every view of a session is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from cudaprof.analysis.compare.comparison import Comparison
from cudaprof.analysis.events.labels import TRANSFER_NAMES, labels
from cudaprof.analysis.summary.overview import totals_table
from cudaprof.gui.look.colours import Colours, assign
from cudaprof.gui.look.short_names import ShortNames
from cudaprof.gui.state.workspace import Entry
from cudaprof.results.table import Table
from cudaprof.sessions.opening import OpenRun
from cudaprof.system.progress import Progress
from cudaprof.trace.names import NameStyle
from cudaprof.trace.trace import Trace


@dataclass(frozen=True, eq=False)
class Compared:
    base: Entry
    comparison: Comparison


@dataclass(frozen=True, eq=False)
class Subject:
    """`opened` and `totals` are filtered. `peers` are all open sessions. Only a comparison's views get `compared`."""

    opened: OpenRun
    style: NameStyle
    totals: Table
    colours: Colours
    short_names: ShortNames
    peers: Sequence[Entry]
    compared: Compared | None = None

    @classmethod
    def of(
        cls, opened: OpenRun, style: NameStyle, colours: Mapping[str, int], peers: Sequence[Entry], progress: Progress
    ) -> Self:
        trace = opened.trace
        assigned = Colours({**colours, **assign(totals_table(trace.whole, style, progress), colours)})
        names = ShortNames(labels(trace, style).texts.to_pylist())
        return cls(opened, style, totals_table(trace, style, progress), assigned, names, peers)

    @property
    def trace(self) -> Trace:
        return self.opened.trace

    def has_kernel(self, shown_name: str) -> bool:
        return shown_name in self.short_names and shown_name not in TRANSFER_NAMES

    def against(self, base: Entry, comparison: Comparison) -> Self:
        """Its short names keep the kernels of both sessions apart."""
        tables = comparison.tables
        names = {name for table in (tables.kernels, tables.members) for name in table.data["name"].to_pylist()}
        names.update(name for side in (comparison.base, comparison.new) for name in side.whole.rows.names)
        return replace(self, short_names=ShortNames(sorted(names)), compared=Compared(base, comparison))
