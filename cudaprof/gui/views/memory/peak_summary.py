"""The overview's few lines on the peak of memory."""

from typing import Self

from PySide6.QtCore import QRectF

from cudaprof.analysis.memory.heaps import heaps_of
from cudaprof.analysis.memory.wording import holders_text
from cudaprof.analysis.timeline.moments import moment_target
from cudaprof.gui.panes.memory_choice import Moment
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.page import Spots
from cudaprof.gui.plots.split_bar import paint_split_bar
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.views.memory.focus import MemoryFocus
from cudaprof.gui.views.memory.holder_bars import category_parts, paint_link
from cudaprof.reports.memory import peak_text
from cudaprof.results.units import Unit, one_line, size
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace

LINK = "Show what holds it"


class PeakSummary:
    def __init__(self, focus: MemoryFocus) -> None:
        holdings = focus.holdings
        self.heading = f"Peak memory: {size(holdings.bytes)}"
        self._parts = category_parts(holdings)
        sentences = [peak_text(focus.heap, holdings.bytes, focus.usage), holders_text(holdings), focus.heap.pool_note]
        if self._parts:
            sentences.append("What the tensors are for is inferred.")
        self.note = one_line(" ".join(filter(None, sentences)))
        self._link = Hit(LINK, target=moment_target(focus.heap.key, None), link=True)

    @classmethod
    def of(cls, trace: Trace, progress: Progress) -> Self | None:
        """Returns None without allocations."""
        return cls(MemoryFocus.of(trace, Moment(), progress)) if heaps_of(trace, progress) else None

    def paint(self, surface: Surface, first_line: QRectF, spots: Spots) -> float:
        """Paints from `first_line` down, and returns the height."""
        link_line = QRectF(first_line)
        link_line.setLeft(first_line.right() - surface.width_of(LINK))
        paint_link(surface, link_line, LINK, self._link, spots)
        surface.text(first_line.adjusted(0, 0, -link_line.width(), 0), self.heading, bold=True)
        height_px = first_line.height()
        if self._parts:
            height_px = paint_split_bar(surface, first_line, self._parts, spots, Unit.BYTES)
        return height_px + surface.paragraph(first_line.translated(0, height_px), self.note, surface.muted)
