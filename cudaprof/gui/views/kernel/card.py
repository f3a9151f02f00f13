"""Paints one part of a kernel's page, from its heading down."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from cudaprof.analysis.kernel import figures as f
from cudaprof.analysis.kernel.changes import Change
from cudaprof.analysis.kernel.results import Part
from cudaprof.gui.look import colours, design
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.page import Spots
from cudaprof.gui.plots.surface import RIGHT, Surface
from cudaprof.results.columns import Column
from cudaprof.results.units import one_line
from cudaprof.sessions.kernel_pages import KernelPages

_METER_PX = 8
_BASE_METER_PX = 3
_BETWEEN_FACTS_PX = 14
_BELOW_HEADING_PX = 3


class Card:
    """`line` is where the next thing is painted. `page` is the kernel's page, and `base` that of the base, if any.

    A *figure* is one of the page's values, and is asked for by its column.
    """

    def __init__(self, surface: Surface, first_line: QRectF, spots: Spots, pages: KernelPages, colour: QColor) -> None:
        self.surface = surface
        self.line = QRectF(first_line)
        self.spots = spots
        self.page = pages.new
        self.base = pages.base
        self.colour = colour

    def advance(self, height_px: float | None = None) -> QRectF:
        """Moves down by this height, or by a line. Returns the room that was passed."""
        room = QRectF(self.line)
        if height_px is not None:
            room.setHeight(height_px)
        self.line.translate(0, room.height())
        return room

    def heading(self, title: str, aside: str = "") -> None:
        line = self.advance()
        self.surface.text(line, title, bold=True)
        # Bold letters are wider than those that `width_of` measures.
        after_title = line.adjusted(self.surface.width_of(title) + design.WIDE_PX + design.GAP_PX, 0, 0, 0)
        self.surface.text(after_title, aside, RIGHT, self.surface.muted)
        self.surface.fill(line.x(), line.bottom(), line.width(), 1, self.surface.grid)
        self.advance(_BELOW_HEADING_PX)

    def note(self, text: str | None) -> None:
        if text:
            self.advance(self.surface.paragraph(self.line, one_line(text), self.surface.muted))

    def say_if_absent(self, part: Part) -> bool:
        """Paints why the page lacks a part, and returns whether it does."""
        self.note(self.page.why_absent(part))
        return part in self.page.absent

    def link(self, rect: QRectF, text: str, hit: Hit) -> None:
        text = one_line(text)
        self.surface.text(rect, text, colour=self.surface.palette.link().color())
        self.spots.add(QRectF(rect.x(), rect.y(), min(self.surface.width_of(text), rect.width()), rect.height()), hit)

    def value(self, column: Column) -> Any:
        return self.page.figures.get(column)

    def base_value(self, column: Column) -> Any:
        return self.base.figures.get(column) if self.base else None

    def text_of(self, column: Column) -> str:
        return Change(column, self.base_value(column), self.value(column)).text

    def hit_of(self, *columns: Column, about: str = "") -> Hit:
        """Returns a tooltip with the figures that are known. It explains the first, unless it is told `about` what."""
        known = [column for column in columns if self.value(column) is not None]
        return Hit(about or columns[0].explanation, [(f.title_of(column), self.text_of(column)) for column in known])

    def facts(self, columns: Sequence[Column]) -> None:
        """Paints the title and the value of each figure that is known, as many in a line as fit."""
        known = [column for column in columns if self.value(column) is not None]
        room = QRectF(self.line)
        for column in known:
            title = f"{f.title_of(column)} "
            width_px = self.surface.width_of(title + self.text_of(column))
            if width_px > room.width() and room.x() > self.line.x():
                self.advance()
                room = QRectF(self.line)
            self.surface.text(room, title, colour=self.surface.muted)
            self.surface.text(room.adjusted(self.surface.width_of(title), 0, 0, 0), self.text_of(column))
            self.spots.add(QRectF(room.x(), room.y(), min(width_px, room.width()), room.height()), self.hit_of(column))
            room.setLeft(room.x() + width_px + _BETWEEN_FACTS_PX)
        if known:
            self.advance()

    def meter(self, rect: QRectF, percent: float | None, base_percent: float | None) -> None:
        """Paints a bar on a track of 100%, and the base's as a thin grey one below it."""
        if rect.width() <= 0:
            return
        height_px = _METER_PX if base_percent is None else _METER_PX + 1 + _BASE_METER_PX
        top = round(rect.center().y() - height_px / 2)
        self.surface.fill(rect.x(), top, rect.width(), _METER_PX, self.surface.grid)
        self.surface.fill(rect.x(), top, _part_of(rect.width(), percent), _METER_PX, self.colour)
        base_px = _part_of(rect.width(), base_percent)
        self.surface.fill(rect.x(), top + _METER_PX + 1, base_px, _BASE_METER_PX, QColor(colours.BASE))

    def meters(self, columns: Sequence[Column]) -> None:
        """Paints a line for each of these percentages that is known: its title, its bar and its value."""
        known = [column for column in columns if self.value(column) is not None]
        title_px = self.widest([f.title_of(column) for column in known])
        value_px = self.widest([self.text_of(column) for column in known])
        for column in known:
            line = self.advance()
            self.surface.text(line, f.title_of(column), colour=self.surface.muted)
            self.meter(line.adjusted(title_px, 0, -value_px, 0), self.value(column), self.base_value(column))
            self.surface.text(line, self.text_of(column), RIGHT)
            self.spots.add(line, self.hit_of(column))

    def widest(self, texts: Sequence[str]) -> int:
        """Returns the width of a column with these texts, and of the gap beside it."""
        return max(map(self.surface.width_of, texts), default=0) + design.GAP_PX


def cut_off(line: QRectF, width_px: float) -> QRectF:
    """Takes this much from the left of `line`, and returns it."""
    left = QRectF(line.x(), line.y(), min(width_px, line.width()), line.height())
    line.setLeft(left.right())
    return left


def _part_of(width_px: float, percent: float | None) -> float:
    if not percent:
        return 0
    return max(round(width_px * min(percent, 100) / 100), 1)
