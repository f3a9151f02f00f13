"""The ways to draw a lane: as bars, as a load, or as values over time.

A drawing asks what lies in each column of pixels, so its cost grows with the pixels and not with the events.
An event's *key* is a small number that it shares with events like it, and by which its colour and label are looked up.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from cudaprof.analysis.events.rows import NOTHING
from cudaprof.analysis.timeline.lanes import Lane, LaneRow
from cudaprof.analysis.timeline.values import Samples
from cudaprof.gui.look.colours import Argb
from cudaprof.gui.plots.surface import CENTRE, Surface, unchanging_stretches
from cudaprof.results.units import one_line
from cudaprof.trace.arrays import Mask, Times

# However little of a pixel is covered, it is this opaque, so that no event is overlooked.
_FAINTEST_OPACITY = 0.42
_FAINTEST_PALE_OPACITY = 0.75
_UNMATCHED_OPACITY = 0.2
# The last pixel of a bar that is wider than this is paler, which sets neighbours of one colour apart.
_SEAM_FROM_PX = 3
_SEAM_OPACITY = 0.45
_AREA_OPACITY = 0.35
# Few distinct opacities and heights make for few rectangles, and so for a small SVG.
_OPACITY_STEPS = 4
_LOAD_STEPS = 16
_LABEL_FROM_PX = 34
_LABEL_INSET_PX = 3
# A faint grey stands for events that are still being read.
_PLACEHOLDER_COLOUR = 0x40808080
# On a dark background, each channel of a pale colour is lowered by this much.
_DARKER_BY = 102
_RGB_BITS = np.uint32(0xFFFFFF)
_ALPHA_SHIFT = np.uint32(24)


def with_opacity(colours: Argb | int, opacities: NDArray[np.floating]) -> Argb:
    """Returns the colours with these opacities, each from 0 to 1, in place of their own."""
    alphas = (opacities * 255).astype(np.uint32)
    return np.asarray((colours & _RGB_BITS) | (alphas << _ALPHA_SHIFT), np.uint32)


def _darkened(colours: Argb) -> Argb:
    """Turns pale colours into deep ones of the same hues."""
    channels = colours.view(np.uint8).astype(np.int16)
    return (channels - _DARKER_BY).clip(0).astype(np.uint8).view(np.uint32)


@dataclass(frozen=True, eq=False)
class Drawing:
    """A lane and the way to draw it."""

    lane: Lane

    @property
    def thickness(self) -> float:
        """How high each of the lane's rows is, as a multiple of the usual height."""
        return 1

    @property
    def title_lines(self) -> list[str]:
        return [self.lane.title]

    def paint_row(self, surface: Surface, rect: QRectF, row: LaneRow, edges_ns: Times, matching: Mask | None) -> None:
        """Paints a row, given the times at its columns' edges.

        During a search, `matching` tells for each key whether it was found. Other events are dimmed.
        """
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class NoteDrawing(Drawing):
    """A text in place of the events, for a lane that has no rows."""

    note: str

    def paint_note(self, surface: Surface, rect: QRectF) -> None:
        surface.text(rect, self.note, CENTRE, surface.muted)


@dataclass(frozen=True, eq=False)
class BarDrawing(Drawing):
    """A bar for each event. `colours`, `label` and `heights` go by its key. A height is a share of the row's."""

    colours: Argb
    label: Callable[[int], str] | None = None
    heights: NDArray[np.floating] | None = None
    # How high a row is, as a multiple of the usual height.
    scale: float = 1
    # Whether the colours are pale ones, which would outshine the GPU's work on a dark background.
    is_pale: bool = False

    @property
    def thickness(self) -> float:
        return self.scale

    @cached_property
    def _darker_colours(self) -> Argb:
        return _darkened(self.colours)

    def paint_row(self, surface: Surface, rect: QRectF, row: LaneRow, edges_ns: Times, matching: Mask | None) -> None:
        bins = row.sample(edges_ns)
        # For each column of pixels, `bins.events` has a number that tells its event from others, or NOTHING.
        has_event = bins.events != NOTHING
        if not has_event.any():
            return
        keys = bins.keys  # An empty column has some key too, and is painted transparent.
        # Neighbouring columns of one event make a bar.
        first_columns, after_columns = unchanging_stretches(bins.events)
        widths_px = (after_columns - first_columns) / surface.pixel_ratio

        covered = np.ceil(bins.covered * _OPACITY_STEPS) / _OPACITY_STEPS
        faintest = _FAINTEST_PALE_OPACITY if self.is_pale else _FAINTEST_OPACITY
        opacities = np.where(has_event, faintest + (1 - faintest) * covered, 0)
        seam_columns = after_columns[widths_px > _SEAM_FROM_PX] - 1
        opacities[seam_columns] *= _SEAM_OPACITY
        if matching is not None:
            opacities[~matching[keys]] *= _UNMATCHED_OPACITY
        colour_of_key = self._darker_colours if self.is_pale and surface.is_dark else self.colours
        colours = with_opacity(colour_of_key.take(keys), opacities)
        if self.heights is None:
            # At 200%, a single column is hard to see. So such a bar also takes the next column, if that is empty.
            next_columns = after_columns[(widths_px < 1) & has_event[first_columns] & (after_columns < len(colours))]
            next_columns = next_columns[~has_event[next_columns]]
            colours[next_columns] = colours[next_columns - 1]
        if bins.is_placeholder is not None:
            colours[bins.is_placeholder] = _PLACEHOLDER_COLOUR
            has_event &= ~bins.is_placeholder

        if self.heights is not None:
            surface.bars(rect, colours, self.heights[keys])
            return
        surface.strip(rect, colours)
        if not self.label or rect.height() < surface.metrics.height():
            return

        has_room = (widths_px > _LABEL_FROM_PX) & has_event[first_columns]
        for column, width_px in zip(first_columns[has_room].tolist(), widths_px[has_room].tolist(), strict=True):
            bar = QRectF(rect.x() + column / surface.pixel_ratio, rect.y(), width_px, rect.height())
            # The text's colour suits the bar's second column, since the first may be only partly covered.
            ink = surface.ink_on(QColor.fromRgba(int(colours[column + 1])))
            text = self.label(int(keys[column]))
            surface.text(bar.adjusted(_LABEL_INSET_PX, 0, -_LABEL_INSET_PX, 0), text, colour=ink)


@dataclass(frozen=True, eq=False)
class LoadDrawing(Drawing):
    """Each column is as high as the share of its time that the events cover."""

    colour: int

    def paint_row(self, surface: Surface, rect: QRectF, row: LaneRow, edges_ns: Times, matching: Mask | None) -> None:
        bins = row.sample(edges_ns)
        has_event = bins.events != NOTHING
        if has_event.any():
            colours = with_opacity(self.colour, np.where(has_event, 1.0, 0.0))
            if bins.is_placeholder is not None:
                colours[bins.is_placeholder] = _PLACEHOLDER_COLOUR
            surface.bars(rect, colours, np.ceil(bins.covered * _LOAD_STEPS) / _LOAD_STEPS)


@dataclass(frozen=True, eq=False)
class ValueDrawing(Drawing):
    """A stepped area. Each column is pale up to its smallest value, and solid from there to its largest.

    The scale includes zero and all samples, and its range is written below the title. `shown` gives a value's text.
    """

    colour: int
    samples: Samples
    shown: Callable[[float], str]
    # The scale reaches at least this high.
    full_scale: float = 0
    # A compact lane has one line of title, which tells only the top of the scale.
    is_compact: bool = False

    @property
    def thickness(self) -> float:
        return 1 if self.is_compact else 2.5

    @property
    def bottom(self) -> float:
        return min(self.samples.smallest, 0)

    @property
    def top(self) -> float:
        return max(self.samples.largest, self.full_scale)

    @property
    def title_lines(self) -> list[str]:
        if self.is_compact:
            return [f"{one_line(self.lane.title)} ≤ {self.shown(self.top)}"]
        return [one_line(self.lane.title), f"{self.shown(self.bottom)} to {self.shown(self.top)}"]

    def paint_row(self, surface: Surface, rect: QRectF, row: LaneRow, edges_ns: Times, matching: Mask | None) -> None:
        # For each column of pixels, these are the indices of its smallest and its largest sample, or NOTHING.
        extremes = self.samples.extremes(edges_ns)
        opacities = np.where(extremes.largest != NOTHING, 1.0, 0.0)
        # The lane counts as found by a search if its largest sample is.
        if matching is not None and not matching[self.samples.peak_key]:
            opacities *= _UNMATCHED_OPACITY
        lows = self._heights(self.samples.values[extremes.smallest])
        highs = self._heights(self.samples.values[extremes.largest])
        surface.bars(rect, with_opacity(self.colour, opacities * _AREA_OPACITY), lows)
        surface.bars(rect, with_opacity(self.colour, opacities), highs, lows)

    def _heights(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Returns the values as shares of the lane's height."""
        if self.top == self.bottom:
            return np.zeros(len(values))
        return (values - self.bottom) / (self.top - self.bottom)
