"""The flame graph. Callers stand above what they call, and the kernels and copies come last."""

import math
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pyarrow as pa
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPen

from cudaprof.analysis.catalogue import NO_WORK
from cudaprof.analysis.code.charges import knows_code
from cudaprof.analysis.code.flame import WORK, flame_tree
from cudaprof.analysis.code.rows import CodeTree
from cudaprof.analysis.code.stacks import module_label
from cudaprof.analysis.events.labels import matching
from cudaprof.gui.look import theme
from cudaprof.gui.look.colours import BACKWARD, LIBRARY, MODULE, OPERATOR, OWN_CODE
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.chart.plot import Plot
from cudaprof.gui.plots.figure import Hit, NothingToPlot
from cudaprof.gui.plots.look import Look
from cudaprof.gui.plots.navigation import Domain
from cudaprof.gui.plots.options import Options
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.views.code.flames import Flames
from cudaprof.gui.views.code.kinds import LIBRARIES
from cudaprof.gui.views.code.shown_stack import function_label
from cudaprof.gui.views.code.targets import code_target
from cudaprof.results import columns as c
from cudaprof.results.facts import row_facts
from cudaprof.results.table import Record
from cudaprof.results.units import Unit, one_line, show
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Mask
from cudaprof.trace.needs import Need
from cudaprof.trace.ownership import Owner
from cudaprof.trace.stacks import FrameKind

_COLOURS_OF_KINDS = {FrameKind.MODULE: MODULE, FrameKind.OPERATOR: OPERATOR, FrameKind.BACKWARD: BACKWARD}
_LEGEND = (
    ("Your code", OWN_CODE),
    ("Library", LIBRARY),
    ("Module", MODULE),
    ("Operator", OPERATOR),
    ("Backward pass, or as a stripe its share", BACKWARD),
)
# Nearly all operators' names begin so, which is therefore left out where room is short.
_USUAL_NAMESPACE = "aten::"
_UNMATCHED_ALPHA = 0.16
# A stripe along a flame's lower edge shows the backward pass's share of its time.
_STRIPE_PX = 2
# A kernel or a copy is grey, with a swatch of its colour at the left.
_SWATCH_PX = 8
_MOST_SWATCH_SHARE = 0.3
_ROW_PADDING_PX = 3
_TEXT_INSET_PX = 3
_OUTLINE_PX = 2
# Narrower flames have no text, and still narrower ones no gap to their neighbours.
_TEXT_FROM_PX = 28
_GAP_FROM_PX = 3


class FlameGraph(Plot):
    """The x axis runs over all of some `quantity`. A hit's `handle` is its flame, which is a row of `tree`."""

    prefers_scrolling = True
    quantity: ClassVar[str]
    unit: ClassVar[Unit]
    # The word after a width that is not scaled for reading.
    exact_unit: ClassVar[str]
    # A tooltip's first line tells what these would.
    repeated_columns: ClassVar[tuple[c.Column, ...]]

    def __init__(self, subject: Subject, title: str, tree: CodeTree, widths: Integers) -> None:
        self.tree = tree
        self.flames = Flames(tree, widths)
        super().__init__(subject, title, Domain((0, self.flames.total), least_width=1))

        self._records = self.tree.take(np.arange(len(self.tree))).to_pylist()
        self.labels = [_label(record) for record in self._records]
        self.colours = [self._colour_of(flame) for flame in range(len(self.tree))]
        # Which flames a search has found, or None without a search.
        self.matches: Mask | None = None
        shown_colours = {self.colours[flame] for flame in np.flatnonzero(self.flames.widths)}
        self.legend = [(title, colour) for title, colour in _LEGEND if colour in shown_colours]

    def _colour_of(self, flame: int) -> int:
        record = self._records[flame]
        kind = record[c.CODE_KIND.key]
        if kind == WORK:
            return self.subject.colours.of(record[c.CODE_NAME.key])
        if record[c.OWNER.key] == Owner.USER:
            return OWN_CODE
        if self.flames.is_backward[flame]:
            return BACKWARD
        return _COLOURS_OF_KINDS.get(kind, LIBRARY)

    @property
    def chosen_flame(self) -> int | None:
        return self.chosen.handle if self.chosen else None

    def search(self, words: str) -> None:
        self.matches = None
        if words:
            self.matches = matching(pa.array(self.labels), words) & (self.flames.widths > 0)

    def describe(self, flame: int) -> Hit:
        record = self._records[flame]
        width = int(self.flames.widths[flame])
        share = show(100 * width / self.flames.total, Unit.PERCENT)
        title = self.quantity[0].upper() + self.quantity[1:]
        facts = [(title, f"{self.measure(width)} ({width:,} {self.exact_unit}), {share} of all")]
        left_out = {column.title for column in (*self.repeated_columns, c.CODE_DEPTH, c.SITE, c.LINE, c.SOURCE_TEXT)}
        facts += [(title, text) for title, text in row_facts(self.tree, flame) if title not in left_out]
        target = code_target(self.tree, flame)
        if record[c.CODE_KIND.key] == WORK:
            target = replace(target, work_name=target.name)
        return Hit(self.labels[flame], facts, target, handle=flame, link=True)

    def measure(self, length: float) -> str:
        return show(length, self.unit)

    def populate(self) -> None:
        self.chart.paint_area_with(self._paint_flames)

    @property
    def row_px(self) -> int:
        return self.chart.look.metrics.height() + _ROW_PADDING_PX

    @property
    def all_rows_px(self) -> float:
        return len(self.flames.levels) * self.row_px

    def rect_of(self, flame: int) -> QRectF:
        """Returns where a flame is drawn, cut to the area's sides."""
        area = self.chart.area
        place = self.chart.place
        start, end = self.flames.stretch(flame)
        px_per_unit = area.width() / place.width
        left = round((max(start, place.start) - place.start) * px_per_unit)
        right = round((min(end, place.end) - place.start) * px_per_unit)
        top = area.y() + int(self.flames.depths[flame]) * self.row_px - place.scroll_px
        return QRectF(area.x() + left, top, max(right - left, 1), self.row_px - 1)

    def hit_at(self, point: QPointF) -> Hit | None:
        area = self.chart.area
        if not area.contains(point):
            return None
        depth = math.floor((point.y() - area.y() + self.chart.place.scroll_px) / self.row_px)
        flame = self.flames.at(depth, self.chart.value_at(point.x()))
        return None if flame is None else self.describe(flame)

    def _paint_flames(self, surface: Surface) -> None:
        scroll_px = self.chart.place.scroll_px
        end_depth = math.ceil((scroll_px + self.chart.area.height()) / self.row_px)
        for depth in range(scroll_px // self.row_px, min(end_depth, len(self.flames.levels))):
            for flame in self._flames_in_view(depth).tolist():
                self._paint_flame(surface, flame)
        if self.chosen_flame is not None:
            start, end = self.flames.stretch(self.chosen_flame)
            if start < self.chart.place.end and end > self.chart.place.start:
                surface.painter.setPen(QPen(surface.ink, _OUTLINE_PX))
                surface.painter.drawRect(self.rect_of(self.chosen_flame).adjusted(1, 1, -1, 0))

    def _flames_in_view(self, depth: int) -> Integers:
        """Returns the flames of one depth that are worth painting.

        Of the flames that start in one pixel, only the last is, since it alone may reach further.
        """
        place = self.chart.place
        flames = self.flames.within(depth, place.start, place.end)
        starts_px = np.floor((self.flames.starts[flames] - place.start) / place.width * self.chart.area.width())
        is_last_in_pixel = np.diff(starts_px, append=math.inf) > 0
        return np.asarray(flames[is_last_in_pixel])

    def _paint_flame(self, surface: Surface, flame: int) -> None:
        rect = self.rect_of(flame)
        if rect.width() >= _GAP_FROM_PX:
            rect.adjust(0, 0, -1, 0)
        colour = QColor(self.colours[flame])
        if self.matches is not None and not self.matches[flame]:
            faded = theme.with_alpha(colour, _UNMATCHED_ALPHA)
            surface.painter.fillRect(rect, faded)
            self._paint_label(surface, flame, rect, faded)
        elif self._records[flame][c.CODE_KIND.key] == WORK:
            self._paint_work(surface, flame, rect, colour)
        else:
            self._paint_code(surface, flame, rect, colour)

    def _paint_work(self, surface: Surface, flame: int, rect: QRectF, colour: QColor) -> None:
        """Paints a kernel or a copy. Filled with its own colour, it would pass for the user's code or the like."""
        surface.painter.fillRect(rect, surface.grid)
        swatch_px = min(_SWATCH_PX, math.ceil(rect.width() * _MOST_SWATCH_SHARE))
        surface.fill(rect.x(), rect.y(), swatch_px, rect.height(), colour)
        self._paint_label(surface, flame, rect.adjusted(swatch_px, 0, 0, 0), surface.grid)

    def _paint_code(self, surface: Surface, flame: int, rect: QRectF, colour: QColor) -> None:
        surface.painter.fillRect(rect, colour)
        if backward_ns := self._records[flame].get(c.BACKWARD_TIME.key):
            width_px = rect.width() * backward_ns / self.flames.widths[flame]
            surface.fill(rect.right() - width_px, rect.bottom() - _STRIPE_PX, width_px, _STRIPE_PX, QColor(BACKWARD))
        self._paint_label(surface, flame, rect, colour)

    def _paint_label(self, surface: Surface, flame: int, rect: QRectF, background: QColor) -> None:
        if rect.width() >= _TEXT_FROM_PX:
            text_rect = rect.adjusted(_TEXT_INSET_PX, 0, -_TEXT_INSET_PX, -1)
            label = self.fitted_label(flame, surface, text_rect.width())
            surface.text(text_rect, label, colour=surface.ink_on(background))

    def fitted_label(self, flame: int, look: Look, width_px: float) -> str:
        """Returns the flame's label or, where that is too wide, the part of it which tells it from its neighbours."""
        record = self._records[flame]
        label = one_line(self.labels[flame])
        if record[c.CODE_KIND.key] == WORK:
            return self.subject.short_names.fit(self.labels[flame], look.metrics, width_px)
        if record[c.CODE_KIND.key] == FrameKind.MODULE:
            return fitted_module(one_line(record[c.CODE_NAME.key]), label, look, width_px)
        if record[c.SITE.key] and look.width_of(f"{record[c.SITE.key]} in …") > width_px:
            return _fitted_place(record, look, width_px)
        if look.width_of(label) > width_px:
            return label.removeprefix(_USUAL_NAMESPACE)
        return label


class FlamePlot(FlameGraph):
    """The flame graph of GPU time."""

    quantity = "GPU time"
    unit = Unit.DURATION
    exact_unit = "ns"
    repeated_columns = (c.CODE_SHARE,)

    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        if not knows_code(subject.trace):
            raise NothingToPlot(Need.STACKS.value)
        tree = flame_tree(subject.trace, subject.style, progress, with_libraries=options[LIBRARIES.key])
        widths_ns = np.asarray(tree.data[c.KERNEL_TIME.key]) + np.asarray(tree.data[c.TRANSFER_TIME.key])
        if not widths_ns.any():
            raise NothingToPlot(NO_WORK)
        super().__init__(subject, "GPU time by stack", tree, widths_ns)


def fitted_module(path: str, label: str, look: Look, width_px: float) -> str:
    """Fits a module's label. Where room is short its class goes first, unless the module is known only by a number."""
    needs_class = path.rpartition(".")[2].isdigit()
    if needs_class or look.width_of(label) <= width_px:
        return _fitted_path(label, look, width_px)
    return _fitted_path(path, look, width_px)


def _fitted_path(path: str, look: Look, width_px: float) -> str:
    """Drops parts from the front of a path such as "layers.3.mlp" until it fits. The last part always stays."""
    while "." in path and look.width_of(path) > width_px:
        _, _, path = path.partition(".")
    return path


def _fitted_place(record: Record, look: Look, width_px: float) -> str:
    """Returns "train.py:21", ":21" or nothing. A number that is cut would name another line."""
    place = one_line(record[c.SITE.key])
    if record[c.LINE.key] is None:
        return place
    for text in (place, f":{record[c.LINE.key]}"):
        if look.width_of(text) <= width_px:
            return text
    return ""


def _label(record: Record) -> str:
    if record[c.CODE_KIND.key] == FrameKind.MODULE:
        return module_label(record[c.CODE_NAME.key], record[c.MODULE_CLASS.key])
    label = function_label(record[c.CODE_NAME.key], record[c.SITE.key])
    if record[c.SOURCE_TEXT.key]:
        return f"{label}:  {record[c.SOURCE_TEXT.key]}"
    return label
