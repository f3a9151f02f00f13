"""The cards that need no counters: the launches with their spread, the callers, and the occupancy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from cudaprof.analysis.code.groupings import CodeGrouping
from cudaprof.analysis.kernel import figures as f
from cudaprof.analysis.kernel.callers import GROUPINGS
from cudaprof.analysis.kernel.results import Bin, Caller, Part
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.look import colours, design, theme
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.surface import RIGHT
from cudaprof.gui.views.kernel.card import Card, cut_off
from cudaprof.results import columns as c
from cudaprof.results.units import Unit, duration, one_line, show

_HISTOGRAM_PX = 44
# The axis spans at least this ratio, so that launches which take nearly the same time look it.
_LEAST_RATIO = 1.2
# A single slow launch among millions must still show.
_LEAST_BAR_PX = 2
_BASE_OPACITY = 0.7
_CALLER_ROWS = 5


@dataclass(frozen=True)
class _Axis:
    """A logarithmic axis of durations along a rectangle."""

    rect: QRectF
    from_ns: float
    to_ns: float

    def x_of(self, time_ns: float) -> float:
        share = math.log(max(time_ns, 1) / self.from_ns) / math.log(self.to_ns / self.from_ns)
        return self.rect.x() + share * (self.rect.width() - _LEAST_BAR_PX)


def paint_launches(card: Card) -> None:
    share = card.value(f.KERNEL_SHARE)
    card.heading("Launches", "" if share is None else f"{show(share, Unit.PERCENT)} of all kernels' time")
    if card.say_if_absent(Part.SPREAD):
        card.facts([c.MEAN, c.MIN, c.MAX])
    else:
        _paint_histogram(card)
        card.facts([c.MEDIAN] if card.base else [c.MEDIAN, f.P5, f.P95])
    card.facts([c.CALLS, c.TOTAL, f.IN_GRAPHS])


def _paint_histogram(card: Card) -> None:
    """Paints the durations, and the base's behind them. Each side's highest bar fills the height."""
    surface = card.surface
    base_bins = card.base.histogram if card.base else ()
    axis = _axis(card.advance(_HISTOGRAM_PX), [*card.page.histogram, *base_bins])
    _paint_bins(card, axis, base_bins, theme.with_alpha(QColor(colours.BASE), _BASE_OPACITY), "Calls in the base")
    _paint_bins(card, axis, card.page.histogram, card.colour, "Calls")
    surface.fill(axis.rect.x(), axis.rect.bottom(), axis.rect.width(), 1, surface.muted)
    labels = card.advance()
    surface.text(labels, duration(axis.from_ns), colour=surface.muted)
    surface.text(labels, duration(axis.to_ns), RIGHT, surface.muted)
    about = "How many launches took how long, on a logarithmic axis."
    card.spots.add(axis.rect.united(labels), card.hit_of(*f.LAUNCHES, about=about))


def _axis(rect: QRectF, bins: Sequence[Bin]) -> _Axis:
    from_ns = max(min(counts.from_ns for counts in bins), 1)
    to_ns = max(*(counts.to_ns for counts in bins), 1)
    widening = math.sqrt(max(_LEAST_RATIO * from_ns / to_ns, 1))
    return _Axis(rect, from_ns / widening, to_ns * widening)


def _paint_bins(card: Card, axis: _Axis, bins: Sequence[Bin], colour: QColor, title: str) -> None:
    most_calls = max((counts.calls for counts in bins), default=0)
    for counts in bins:
        if not counts.calls:
            continue
        left = round(axis.x_of(counts.from_ns))
        width_px = max(round(axis.x_of(counts.to_ns)) - left - 1, _LEAST_BAR_PX)
        height_px = max(round((axis.rect.height() - 2) * counts.calls / most_calls), _LEAST_BAR_PX)
        card.surface.fill(left, axis.rect.bottom() - height_px, width_px, height_px, colour)
        hit = Hit(f"{duration(counts.from_ns)} to {duration(counts.to_ns)}", [(title, f"{counts.calls:,}")])
        card.spots.add(QRectF(left, axis.rect.y(), width_px + 1, axis.rect.height()), hit)


def paint_callers(card: Card) -> None:
    """Paints the lines, the modules and the operators, which take turns for the room that there is."""
    callers = card.page.callers
    in_turns = chain.from_iterable(zip_longest(*map(card.page.callers_by, GROUPINGS)))
    listed = list(filter(None, in_turns))[:_CALLER_ROWS]
    unlisted = len(callers) - len(listed)
    card.heading("Launched by", f"and {unlisted:,} more" if unlisted else "")
    card.say_if_absent(Part.CALLERS)
    share_px = card.widest([show(100, Unit.PERCENT)])
    for caller in sorted(listed, key=callers.index):
        line = card.advance()
        share = cut_off(line, share_px).adjusted(0, 0, -design.GAP_PX, 0)
        card.surface.text(share, show(caller.share_percent, Unit.PERCENT), RIGHT)
        card.link(cut_off(line, card.widest([one_line(caller.name)])), caller.name, _caller_hit(caller))
        text = caller.text if caller.by is CodeGrouping.LINE else caller.by.value
        card.surface.text(line, one_line(text or ""), colour=card.surface.muted)


def _caller_hit(caller: Caller) -> Hit:
    """Returns a link to the caller's row under Code."""
    facts = [(c.CALLS.title, f"{caller.calls:,}"), ("Of this kernel's time", show(caller.share_percent, Unit.PERCENT))]
    target = Target(
        EventKind.CODE, {"name": caller.name}, stack_ids=caller.stack_ids, file=caller.file, line=caller.line
    )
    return Hit(f"{caller.name}  {caller.text or ''}".strip(), facts, target, link=True, view=caller.by.table_key)


def paint_occupancy(card: Card) -> None:
    has_several = len(card.page.variants) > 1 and card.page.variant == card.page.variants[0]
    card.heading("Occupancy", "of variant 1" if has_several else "")
    card.meters([c.ACHIEVED, c.OCCUPANCY])
    card.facts([c.LIMITER, c.REGISTERS, c.SHARED, c.GRID, c.BLOCK, f.WAVES])
    card.note(card.page.occupancy_advice)
    if all(card.value(column) is None for column in f.OCCUPANCY):
        card.note("This file does not tell how it was launched.")
