"""The bars that pages show of one moment: what the allocated memory is for, and which lines hold it."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import QRectF

from cudaprof.analysis.findings.finding import Culprit
from cudaprof.analysis.memory.holdings import HeldByLine, Holdings
from cudaprof.analysis.timeline.moments import moment_target
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.look import colours
from cudaprof.gui.look.short_names import ShortNames
from cudaprof.gui.plots.bars import Bar, paint_bars
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.page import Spots
from cudaprof.gui.plots.split_bar import Part
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.views.memory.bands import BAND_COLOURS
from cudaprof.results.shortening import cut
from cudaprof.results.units import Unit, one_line, show, size

_MOST_SOURCE_CHARACTERS = 42


def category_parts(holdings: Holdings) -> list[Part]:
    """Returns the parts of a bar by category, or none if categories are not known."""
    explanation = "This is inferred from the tensors' stacks and lifetimes."
    return [
        Part(category.label.capitalize(), held, BAND_COLOURS[category], explanation)
        for category, held in holdings.by_category.items()
    ]


def line_target(moment: Target, line: HeldByLine | Culprit, name: str) -> Target:
    """Returns the target of a line among what is live at a moment."""
    traits = {**moment.traits, "name": name}
    return replace(moment, traits=traits, stack_ids=frozenset({line.stack_id}), file=line.file, line=line.line)


def line_hit(line: HeldByLine, moment: Target) -> Hit:
    """Returns a link to the line's row and source at this moment, if it is one of the user's."""
    if not line.is_users:
        return Hit(line.name)
    facts = [("Source", line.text)] if line.text else []
    return Hit(line.name, facts, line_target(moment, line, line.name), link=True)


def paint_holders(
    surface: Surface, first_line: QRectF, lines: Sequence[HeldByLine], held: Holdings, spots: Spots
) -> float:
    """Paints a bar for each line, with its share of all that is `held`, and returns their height."""
    moment = moment_target(held.heap.key, held.time_ns)
    bars = [_bar(line, held.bytes, line_hit(line, moment)) for line in lines]
    return paint_bars(surface, first_line, bars, ShortNames([]), None, spots)


def _bar(line: HeldByLine, whole_bytes: int, hit: Hit) -> Bar:
    figures = [size(line.bytes), show(100 * line.bytes / max(whole_bytes, 1), Unit.PERCENT)]
    if line.text:
        figures.append(cut(one_line(" ".join(line.text.split())), _MOST_SOURCE_CHARACTERS))
    text = "   ".join(figures)
    return Bar(name=line.name, value=line.bytes, text=text, colour=colours.OWN_CODE, hit=lambda: hit)


def paint_link(surface: Surface, line: QRectF, text: str, hit: Hit, spots: Spots) -> float:
    """Paints a line of text that leads to the hit's target, and returns its height."""
    rect = QRectF(line)
    rect.setWidth(min(surface.width_of(text), line.width()))
    surface.text(rect, text, colour=surface.palette.link().color())
    spots.add(rect, hit)
    return line.height()
