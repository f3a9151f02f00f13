"""The overview's steps and findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from cudaprof.analysis.events.extent import NO_CLOCK, ONLY_TOTALS
from cudaprof.analysis.events.labels import shown_names
from cudaprof.analysis.findings.budget import main_budget
from cudaprof.analysis.findings.finding import Finding
from cudaprof.analysis.findings.ranking import findings, why_none
from cudaprof.analysis.steps.phases import NO_STEPS, Phases, find_phases
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.look import colours, theme
from cudaprof.gui.plots.figure import Hit, stretch_target
from cudaprof.gui.plots.surface import CENTRE, RIGHT, Surface
from cudaprof.gui.views.calls.hits import row_facts
from cudaprof.gui.views.summary.steady_state import SteadyStateBar
from cudaprof.reports.steps import stake
from cudaprof.results.units import duration, one_line
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers
from cudaprof.trace.names import NameStyle
from cudaprof.trace.trace import Trace

LINK = "Show in timeline"
SOURCE_LINK = "Show source"
FILTERED = "Steps and findings need all of a device's work. Clear the filter's name, stream and NVTX range."
_CHART_PX = 56
_WIDEST_BAR_PX = 84
_GAP_PX = 8
# A warm-up step may take a hundred times as long, so the chart ends a little above the steady ones.
_HEADROOM = 1.3
_LEAST_PHASE_SHARE = 0.01


class StepChart:
    """A bar for each step. Where steps share a pixel the first is drawn, since the longest would show only pauses."""

    def __init__(self, phases: Phases) -> None:
        steps = phases.main
        assert steps
        self.steps, self._table, self._step_ns = steps, steps.table(), steps.step_ns
        self._titles = one_line(str(steps)), _phases_text(phases)
        highest_ns = min(self._step_ns[steps.steady].max(), 3 * steps.medians["step_ns"])
        self._top_ns = max(min(_HEADROOM * highest_ns, self._step_ns.max()), 1)
        self._area = QRectF()
        self._shown: Integers = np.zeros(0, np.int64)

    def paint(self, surface: Surface, at: QRectF) -> float:
        """Below and including the line `at`. Gives the height that it took."""
        steps, count = self.steps, len(self.steps)
        surface.text(at, self._titles[0])
        rest = at.adjusted(surface.width_of(self._titles[0]) + 20, 0, 0, 0)
        surface.text(rest, self._titles[1], RIGHT, surface.muted)
        area = self._area = QRectF(at.x(), at.bottom() + 2, min(at.width(), count * _WIDEST_BAR_PX), _CHART_PX)
        edges = np.arange(surface.columns(area) + 1) * count // surface.columns(area)
        shown = self._shown = edges[:-1]
        bar_px = area.width() / count
        visible = edges[:-1] == edges[np.minimum(np.arange(len(shown)) + 2, len(shown))] if bar_px > 5 else True
        steady = steps.steady[shown]
        alpha = (np.where(steady, 0xFF, 0x70) * visible).astype(np.uint32) << np.uint32(24)
        # A bar that is cut off keeps its proportions.
        scale, below = 1 / np.maximum(self._step_ns[shown], self._top_ns), np.zeros(len(shown))
        busy_ns = steps.kernel_ns[shown] + steps.copy_ns[shown]
        for ns, colour in zip(
            (steps.kernel_ns[shown], busy_ns, self._step_ns[shown]), colours_of(surface), strict=True
        ):
            surface.bars(area, (alpha | np.uint32(colour)) * (ns * scale > below), ns * scale, below)
            below = ns * scale
        cut = (self._step_ns[shown] > self._top_ns) * visible * np.uint32(surface.ink.rgb())
        surface.strip(QRectF(area.x(), area.y(), area.width(), 2), cut.astype(np.uint32))
        labels = QRectF(area.x(), area.bottom(), bar_px, surface.line_height)
        if bar_px < surface.width_of("00.0 ms"):
            labels.setWidth(area.width())
            surface.text(labels, "Step 1", colour=surface.muted)
            surface.text(labels, f"Step {count:,}", RIGHT, surface.muted)
        else:
            for number, ns in enumerate(self._step_ns.tolist()):
                surface.text(labels.translated(number * bar_px, 0), duration(ns), CENTRE, surface.muted)
        return labels.bottom() - at.y()

    def hit(self, point: QPointF) -> Hit | None:
        if not self._area.contains(point):
            return None
        column = int((point.x() - self._area.x()) / self._area.width() * len(self._shown))
        step = int(self._shown[min(column, len(self._shown) - 1)])
        name = f"Step {step + 1:,}"
        return Hit(name, row_facts(self._table, step)[1:], stretch_target(name, self.steps.span(step)))


def _phases_text(phases: Phases) -> str:
    """Names the phases in their order, without those that are too short to matter."""
    least_ns = _LEAST_PHASE_SHARE * phases.span.duration_ns
    shown = [phase for phase in phases.phases if phase.steps or phase.span.duration_ns >= least_ns]
    return " → ".join(f"{phase.kind} {duration(phase.span.duration_ns)}" for phase in shown)


def colours_of(surface: Surface) -> tuple[int, int, int]:
    """Of kernels, copies and idle time."""
    return colours.KERNELS, colours.COPIES, surface.mixed(0.13).rgb() & 0xFFFFFF


@dataclass(frozen=True, eq=False)
class Insights:
    """`notes` say why there is no chart, or no finding."""

    chart: StepChart | None = None
    findings: Sequence[Finding] = ()
    notes: Sequence[str] = ()
    shown_names: Mapping[str, str] = field(default_factory=dict)
    steady_state: SteadyStateBar | None = None

    @classmethod
    def of(cls, trace: Trace, style: NameStyle, progress: Progress) -> Self:
        if trace.filter != trace.filter.coarse:
            return cls(notes=[FILTERED])
        names = shown_names(trace, style)
        if not trace.has_clock:
            note = ONLY_TOTALS if trace.has("totals") else f"{NO_CLOCK} Steps and most findings need those."
            return cls(None, findings(trace, None, progress), [note], names)
        phases = find_phases(trace, None, progress)
        found = findings(trace, None, progress)
        notes = [] if found else [why_none(trace, None, progress)]
        if not phases or not phases.main:
            return cls(None, found, notes if trace.is_frame else [NO_STEPS, *notes], names)
        steady_state = SteadyStateBar(phases.main, main_budget(trace, None, progress))
        return cls(StepChart(phases), found, notes, names, steady_state)

    def paint_findings(self, surface: Surface, first_line: QRectF, hits: list[tuple[QRectF, Hit]]) -> float:
        """Gives the height that they took."""
        at, line = QRectF(first_line), surface.line_height
        surface.text(at, "What to fix first", bold=True)
        at.translate(0, line + 4)
        for rank, finding in enumerate(self.findings, 1):
            text = at.adjusted(10, 0, 0, 0)
            if finding.span and not finding.kernel:
                label, target = LINK, stretch_target(finding.title, finding.span)
            else:
                label, target = SOURCE_LINK, Target(EventKind.WORK, {"name": self.shown_names[finding.kernel or ""]})
            surface.text(text, f"{rank}. {finding.title}", bold=True)
            text.translate(0, line)
            link = QRectF(text.right() - surface.width_of(label), text.y(), surface.width_of(label), line)
            surface.text(text.adjusted(0, 0, -link.width() - 8, 0), f"The remedy {stake(finding, bool(self.chart))}")
            surface.text(link, label, colour=theme.ACCENT)
            text.translate(0, line)
            text.translate(0, surface.paragraph(text, one_line(finding.evidence), surface.muted))
            text.translate(0, surface.paragraph(text, f"Remedy: {finding.remedy}"))
            whole = QRectF(at.x(), at.y(), at.width(), text.y() - at.y())
            surface.fill(at.x(), at.y() + 2, 3, whole.height() - 4, QColor(theme.WARNING))
            hits += [(link, Hit(label, target=target, link=True)), (whole, Hit(finding.title, target=target))]
            at.translate(0, whole.height() + _GAP_PX)
        return at.y() - first_line.y()
