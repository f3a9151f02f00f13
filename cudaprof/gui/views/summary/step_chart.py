"""The overview's chart of steps: a bar for each, split into kernels, copies and idle time.

A *step* is one turn of the program's main loop. A *column* is one physical pixel of the chart's width.
"""

from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from cudaprof.analysis.steps.phases import Phases
from cudaprof.gui.look import colours
from cudaprof.gui.plots.bars import idle_colour
from cudaprof.gui.plots.figure import Hit, stretch_target
from cudaprof.gui.plots.page import Spots
from cudaprof.gui.plots.surface import CENTRE, RIGHT, Surface
from cudaprof.results.facts import row_facts
from cudaprof.results.units import duration, one_line
from cudaprof.trace.arrays import Integers

_CHART_PX = 56
_WIDEST_BAR_PX = 84
_TITLE_GAP_PX = 20
_TIP_PX = 2
# Bars wider than `_GAPS_FROM_PX` are set apart by `_GAP_COLUMNS` blank columns.
_GAPS_FROM_PX = 5
_GAP_COLUMNS = 2
# A warm-up step may take a hundred times as long, so the chart's top is the longest steady step times this.
_HEADROOM = 1.3
# In finding that top, a steady step counts as at most this many times the median.
_MOST_MEDIANS = 3
# Steps that are not steady are paler. This is the alpha of a colour 0xAARRGGBB.
_UNSTEADY_ALPHA = 0x70000000
_LEAST_PHASE_SHARE = 0.01


class StepChart:
    """Of steps that share a column, the first is drawn. Drawing the longest would show only the pauses."""

    def __init__(self, phases: Phases) -> None:
        assert phases.main
        self.steps = phases.main
        self._table = self.steps.table()
        self._step_ns = self.steps.step_ns
        self._title = one_line(str(self.steps))
        self._phases_text = _phases_text(phases)
        highest_ns = min(self._step_ns[self.steps.steady].max(), _MOST_MEDIANS * self.steps.medians["step_ns"])
        self._top_ns = max(min(_HEADROOM * highest_ns, self._step_ns.max()), 1)

    def paint(self, surface: Surface, first_line: QRectF, spots: Spots) -> float:
        """Paints the title, the bars and their labels from `first_line` down, and returns their height."""
        surface.text(first_line, self._title)
        after_title = first_line.adjusted(surface.width_of(self._title) + _TITLE_GAP_PX, 0, 0, 0)
        surface.text(after_title, self._phases_text, RIGHT, surface.muted)

        width_px = min(first_line.width(), len(self.steps) * _WIDEST_BAR_PX)
        area = QRectF(first_line.x(), first_line.bottom() + 2, width_px, _CHART_PX)
        column_count = surface.columns(area)
        step_of_column = np.arange(column_count) * len(self.steps) // column_count
        self._paint_bars(surface, area, step_of_column)
        spots.add_varying(area, partial(self._hit, area, step_of_column))

        labels = QRectF(area.x(), area.bottom(), area.width(), surface.line_height)
        self._paint_labels(surface, labels)
        return labels.bottom() - first_line.y()

    def _paint_bars(self, surface: Surface, area: QRectF, step_of_column: Integers) -> None:
        # The last columns of each step are left blank, as a gap before the next.
        is_painted = np.ones(len(step_of_column), bool)
        if area.width() / len(self.steps) > _GAPS_FROM_PX:
            is_painted[:-_GAP_COLUMNS] = step_of_column[:-_GAP_COLUMNS] == step_of_column[_GAP_COLUMNS:]
            is_painted[-_GAP_COLUMNS:] = False
        alphas = np.where(self.steps.steady[step_of_column], colours.OPAQUE, _UNSTEADY_ALPHA)

        step_ns = self._step_ns[step_of_column]
        kernel_ns = self.steps.kernel_ns[step_of_column]
        busy_ns = kernel_ns + self.steps.copy_ns[step_of_column]
        # A bar that is cut off keeps its proportions.
        full_height_ns = np.maximum(step_ns, self._top_ns)
        bottoms = np.zeros(len(step_of_column))
        # From the bottom up: where kernels, copies and idle time end, each on top of the one before.
        layers = [(kernel_ns, colours.KERNELS), (busy_ns, colours.COPIES), (step_ns, idle_colour(surface))]
        for top_ns, colour in layers:
            tops = top_ns / full_height_ns
            argb = np.where(is_painted & (tops > bottoms), alphas | colour, 0)
            surface.bars(area, argb.astype(np.uint32), tops, bottoms)
            bottoms = tops

        # A line marks the tip of each bar that is cut off.
        tips = np.where(is_painted & (step_ns > self._top_ns), surface.ink.rgb(), 0)
        surface.strip(QRectF(area.x(), area.y(), area.width(), _TIP_PX), tips.astype(np.uint32))

    def _paint_labels(self, surface: Surface, line: QRectF) -> None:
        bar_px = line.width() / len(self.steps)
        if bar_px < surface.width_of("00.0 ms"):
            surface.text(line, self._name_of(0), colour=surface.muted)
            surface.text(line, self._name_of(len(self.steps) - 1), RIGHT, surface.muted)
            return
        for step, step_ns in enumerate(self._step_ns.tolist()):
            label = QRectF(line.x() + step * bar_px, line.y(), bar_px, line.height())
            surface.text(label, duration(step_ns), CENTRE, surface.muted)

    def _name_of(self, step: int) -> str:
        return f"Step {self.steps.first_number + step:,}"

    def _hit(self, area: QRectF, step_of_column: Integers, point: QPointF) -> Hit:
        column = int((point.x() - area.x()) / area.width() * len(step_of_column))
        step = int(step_of_column[min(column, len(step_of_column) - 1)])
        name = self._name_of(step)
        # The first fact would repeat the step's number.
        return Hit(name, row_facts(self._table, step)[1:], stretch_target(name, self.steps.span(step)))


def _phases_text(phases: Phases) -> str:
    """Names the run's phases, such as set-up and loops, in order. Very short ones are left out, unless loops."""
    least_ns = _LEAST_PHASE_SHARE * phases.span.duration_ns
    shown = [phase for phase in phases.phases if phase.steps or phase.span.duration_ns >= least_ns]
    return " → ".join(f"{phase.kind} {duration(phase.span.duration_ns)}" for phase in shown)
