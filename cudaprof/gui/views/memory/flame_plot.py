"""The flame graph of what is live at one moment."""

from dataclasses import replace

import numpy as np

from cudaprof.analysis.memory.tables import holdings_tree
from cudaprof.gui.look.colours import BACKWARD
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Hit, NothingToPlot
from cudaprof.gui.plots.look import Look
from cudaprof.gui.plots.options import Options
from cudaprof.gui.views.code.flame_plot import FlameGraph
from cudaprof.gui.views.code.kinds import LIBRARIES
from cudaprof.gui.views.memory.focus import MemoryFocus
from cudaprof.results import columns as c
from cudaprof.results.units import Unit
from cudaprof.system.progress import Progress

_SIZE_FROM_PX = 120
# These flames have no stripes, of which the usual legend speaks.
_BACKWARD = "Backward pass"


class MemoryFlames(FlameGraph):
    """A flame is as wide as the bytes that were allocated within it, and are live."""

    quantity = "live memory"
    unit = Unit.BYTES
    exact_unit = "bytes"
    repeated_columns = (c.LIVE_BYTES, c.LIVE_SHARE)

    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        self.focus = MemoryFocus.of_plot(subject.trace, options, progress)
        if not self.focus.holdings.bytes:
            raise NothingToPlot(f"Nothing is allocated at {self.focus.when}.")
        tree = holdings_tree(self.focus.holdings, with_libraries=options[LIBRARIES.key])
        pool = ", as a pool," if self.focus.heap.pools else ""
        title = f"Memory of {self.focus.heap.title}{pool} at {self.focus.when}"
        super().__init__(subject, title, tree, np.asarray(tree.data[c.LIVE_BYTES.key]))
        self.legend = [(_BACKWARD if colour == BACKWARD else name, colour) for name, colour in self.legend]

    def fitted_label(self, flame: int, look: Look, width_px: float) -> str:
        """Begins the label of a wide flame with its size."""
        if width_px < _SIZE_FROM_PX:
            return super().fitted_label(flame, look, width_px)
        amount = f"{self.measure(self.flames.widths[flame])}   "
        return amount + super().fitted_label(flame, look, width_px - look.width_of(amount))

    def describe(self, flame: int) -> Hit:
        return replace(super().describe(flame), target=self.focus.code_target(self.tree, flame))
