"""Lays out a kernel's page: the verdict, and below it the cards in three columns, or in one if it is narrow."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from cudaprof.analysis.kernel.changes import base_shares_of_lines
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.page import Page, Spots
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.views.kernel.card import Card
from cudaprof.gui.views.kernel.launches import paint_callers, paint_launches, paint_occupancy
from cudaprof.gui.views.kernel.roofline import paint_roofline
from cudaprof.gui.views.kernel.stalls import paint_lines, paint_stalls
from cudaprof.gui.views.kernel.traffic import paint_traffic
from cudaprof.reports.kernel_page import against_base, variant_suffix
from cudaprof.results.units import one_line
from cudaprof.sessions.kernel_pages import KernelPages

_COLUMNS = 3
_COLUMNS_FROM_PX = 840
_BETWEEN_COLUMNS_PX = 24
_BETWEEN_ROWS_PX = 12
_STRIPE_PX = 3
_INDENT_PX = 10
_TITLE_CHARACTERS = 90

# A card's painter, and the number of columns that it spans.
_Cell = tuple[Callable[[Card], None], int]


class KernelFigure(Page):
    def __init__(self, subject: Subject, pages: KernelPages) -> None:
        name = subject.short_names.within(_TITLE_CHARACTERS)[pages.new.name]
        super().__init__(subject, name + variant_suffix(pages.new))
        self.pages = pages
        self._colour = QColor(subject.colours.of(pages.new.name))
        self._against_base = against_base(pages)
        base_shares = base_shares_of_lines(pages.base, pages.new) if pages.base else {}
        self._rows: Sequence[Sequence[_Cell]] = (
            [(paint_launches, 1), (paint_callers, 1), (paint_occupancy, 1)],
            [(paint_traffic, 2), (paint_roofline, 1)],
            [(partial(paint_lines, base_shares=base_shares), 2), (paint_stalls, 1)],
        )

    @property
    def target(self) -> Target:
        """The launches that the page is about."""
        return Target(EventKind.WORK, {"name": self.pages.new.name, **self.pages.new.traits})

    def chosen_finder(self) -> None:
        return None  # A click chooses nothing that stays marked.

    def paint_page(self, surface: Surface, first_line: QRectF, spots: Spots) -> float:
        line = QRectF(first_line)
        line.translate(0, self._paint_verdict(surface, line, spots))
        rows = self._rows
        if line.width() < _COLUMNS_FROM_PX:
            rows = [[(paint, _COLUMNS)] for row in rows for paint, _ in row]
        for row in rows:
            line.translate(0, _BETWEEN_ROWS_PX)
            line.moveTop(self._paint_row(surface, line, row, spots))
        return line.y() - first_line.y()

    def _paint_verdict(self, surface: Surface, first_line: QRectF, spots: Spots) -> float:
        """Paints what bounds the kernel, the advice and the main changes, and returns their height."""
        page = self.pages.new
        line = first_line.adjusted(_INDENT_PX, 0, 0, 0)
        for text, colour in ((page.verdict, surface.ink), (page.advice, surface.muted), (self._against_base, None)):
            if text:
                line.translate(0, surface.paragraph(line, one_line(text), colour))
        whole = QRectF(first_line)
        whole.setBottom(line.y())
        surface.fill(whole.x(), whole.y(), _STRIPE_PX, whole.height() - 2, self._colour)
        spots.add(whole, Hit(page.name))
        return whole.height()

    def _paint_row(self, surface: Surface, first_line: QRectF, row: Sequence[_Cell], spots: Spots) -> float:
        """Paints cards side by side, and returns the y of the lowest one's end."""
        pitch_px = (first_line.width() + _BETWEEN_COLUMNS_PX) // _COLUMNS
        line = QRectF(first_line)
        bottom = line.y()
        for paint, columns in row:
            line.setWidth(columns * pitch_px - _BETWEEN_COLUMNS_PX)
            card = Card(surface, line, spots, self.pages, self._colour)
            paint(card)
            bottom = max(bottom, card.line.y())
            line.translate(columns * pitch_px, 0)
        return bottom
