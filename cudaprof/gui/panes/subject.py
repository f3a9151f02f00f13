"""What every view of a session is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from cudaprof.analysis.compare.comparison import Comparison
from cudaprof.analysis.events.labels import TRANSFER_NAMES, labels
from cudaprof.analysis.summary.totals import totals_table
from cudaprof.gui.look.colours import Colours, assign
from cudaprof.gui.look.short_names import ShortNames
from cudaprof.gui.state.workspace import Entry
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.table import Table
from cudaprof.sessions.opening import OpenRun
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter
from cudaprof.trace.schema import DRAWS
from cudaprof.trace.trace import Trace


@dataclass(frozen=True, eq=False)
class Compared:
    """A comparison, and the session that was its base."""

    base: Entry
    comparison: Comparison


@dataclass(frozen=True, eq=False)
class Subject:
    """A run under the user's filter, with the names and colours that all its views share.

    `whole_totals` has the time of each name in the whole run, and `peers` are all the sessions that are open.
    `compared` is None except in the subjects of a comparison's views.
    """

    opened: OpenRun
    style: NameStyle
    whole_totals: Table
    colours: Colours
    short_names: ShortNames
    peers: Sequence[Entry]
    compared: Compared | None = None
    # Whether the filter's time span is that of the steady steps.
    is_steady: bool = False

    @classmethod
    def of(
        cls, opened: OpenRun, style: NameStyle, colours: Mapping[str, int], peers: Sequence[Entry], progress: Progress
    ) -> Self:
        """Works out the subject, starting from the remembered `colours`. Call it off the UI thread."""
        trace = opened.trace
        # Colours are assigned from the unfiltered trace, so that a filter does not change them.
        whole_totals = totals_table(trace.whole, style, progress)
        assigned = assign(whole_totals, colours)
        short_names = ShortNames(labels(trace, style).texts.to_pylist())
        return cls(
            opened=opened,
            style=style,
            whole_totals=whole_totals,
            colours=Colours({**colours, **assigned}),
            short_names=short_names,
            peers=peers,
        )

    @property
    def trace(self) -> Trace:
        return self.opened.trace

    @property
    def totals(self) -> Table:
        """The time of each name within the filter. The first use reads all work, so make it off the UI thread."""
        return totals_table(self.trace, self.style, Progress()) if self.trace.filter else self.whole_totals

    @property
    def filter_for_comparing(self) -> Filter:
        """The filter for this run and a base. It lacks the steady steps' span, which holds for this run alone."""
        return replace(self.trace.filter, span=None) if self.is_steady else self.trace.filter

    def has_kernel(self, shown_name: str) -> bool:
        """Returns whether a CUDA kernel has this name. A frame's draws are stored as kernels, but do not count."""
        if self.trace.has(DRAWS.name):
            return False
        return shown_name in self.short_names and shown_name not in TRANSFER_NAMES

    def against(self, base: Entry, comparison: Comparison) -> Self:
        """Returns this subject with a comparison, and with short names that keep both sessions' kernels apart."""
        names: set[str] = set()
        for table in (comparison.tables.kernels, comparison.tables.members):
            names.update(table.data["name"].to_pylist())
        for side in (comparison.base, comparison.new):
            names.update(side.whole.work.names)
        return replace(self, short_names=ShortNames(sorted(names)), compared=Compared(base, comparison))
