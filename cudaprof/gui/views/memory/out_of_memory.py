"""The page that says what was asked for when memory ran out, what held it, and what to do."""

from PySide6.QtCore import QRectF

from cudaprof.analysis.memory.out_of_memory import out_of_memory
from cudaprof.analysis.memory.wording import request_text, state_text
from cudaprof.analysis.timeline.moments import moment_target
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.options import Options
from cudaprof.gui.plots.page import Page, Spots
from cudaprof.gui.plots.split_bar import paint_split_bar
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.views.memory.focus import MemoryFocus
from cudaprof.gui.views.memory.holder_bars import category_parts, line_hit, paint_holders, paint_link
from cudaprof.results.units import Unit, one_line
from cudaprof.system.progress import Progress

NO_ERROR = "No request failed for good here. Over Time marks those that an allocator retried."
LINK = "Show all that was live"
_MOST_HOLDERS = 10
_GAP_PX = 12


class OutOfMemoryPage(Page):
    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        self.focus = MemoryFocus.of_plot(subject.trace, options, progress)
        self.error = out_of_memory(subject.trace, self.focus.heap, None, progress)
        self._holders = self.error.holdings.by_line[:_MOST_HOLDERS] if self.error else []
        verdict = "Out of memory" if self.error else "Memory did not run out"
        super().__init__(subject, f"{verdict} on {self.focus.heap.title}")

    def paint_page(self, surface: Surface, first_line: QRectF, spots: Spots) -> float:
        error = self.error
        if not error:
            return surface.paragraph(first_line, NO_ERROR, surface.muted)
        moment = moment_target(self.focus.heap.key, error.holdings.time_ns)
        line = QRectF(first_line)
        line.translate(0, surface.paragraph(line, one_line(request_text(error))))
        if error.asker.is_users:
            quoted = one_line(f"{error.asker.name}  {error.asker.text or ''}")
            line.translate(0, paint_link(surface, line, quoted, line_hit(error.asker, moment), spots))
        line.translate(0, surface.paragraph(line, f"{state_text(error)} {self.focus.heap.pool_note}") + _GAP_PX)
        surface.text(line, "The likeliest remedy", bold=True)
        line.translate(0, surface.line_height)
        line.translate(0, surface.paragraph(line, one_line(error.remedy)) + _GAP_PX)
        if parts := category_parts(error.holdings):
            surface.text(line, "What the tensors were for (inferred)", bold=True)
            line.translate(0, paint_split_bar(surface, line, parts, spots, Unit.BYTES) + _GAP_PX)
        if self._holders:
            surface.text(line, "What held the memory", bold=True)
            line.translate(0, surface.line_height)
            line.translate(0, paint_holders(surface, line, self._holders, error.holdings, spots))
            line.translate(0, paint_link(surface, line, LINK, Hit(LINK, target=moment, link=True), spots))
        return line.y() - first_line.y()
