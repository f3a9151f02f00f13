"""The first screen: the steady step by cause, the steps, the findings, the top lines and kernels, and the whole run.

A *step* is one turn of the program's main loop. Each part paints from a given line down, and returns its height.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QRectF

from cudaprof.analysis.catalogue import NO_WORK
from cudaprof.analysis.findings.ranking import findings
from cudaprof.analysis.memory.sources import has_only_memory
from cudaprof.analysis.summary.overview import DeviceTimes, device_times
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import NothingToPlot
from cudaprof.gui.plots.options import Options
from cudaprof.gui.plots.page import Page, Spots
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.views.memory.peak_summary import PeakSummary
from cudaprof.gui.views.summary.devices import DeviceBars
from cudaprof.gui.views.summary.insights import Insights
from cudaprof.gui.views.summary.top_kernels import TopKernels
from cudaprof.gui.views.summary.top_lines import TopLines
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need

# With more calls than this, the overview is first shown without the steps and findings, which follow.
MOST_CALLS_AT_ONCE = 200_000
_FINDINGS_WIDTH_SHARE = 0.42
_TWO_COLUMNS_FROM_PX = 900
_GAP_PX = 12
# Stands in for the insights until they are worked out.
_AWAITED = Insights(notes=["That is the whole run, with set-up and warm-up. Its steady state and the findings follow."])

_Remainder = tuple[Insights, TopLines | None]


class Overview(Page):
    def __init__(self, subject: Subject, times: DeviceTimes, insights: Insights) -> None:
        super().__init__(subject, "Where the GPU time went")
        self.insights = insights
        self._top_lines: TopLines | None = None
        self._awaits_lines = Need.STACKS in subject.trace.offers
        self.peak: PeakSummary | None = None
        self._awaits_peak = Need.MEMORY in subject.trace.offers
        self._devices = DeviceBars(subject.trace, times.devices)
        self._top_kernels = TopKernels(subject)

    def paint_page(self, surface: Surface, first_line: QRectF, spots: Spots) -> float:
        line = QRectF(first_line)
        # Set-up and warm-up often take most of a run, so the steady step comes first if there is one.
        steady_state = self.insights.steady_state
        if steady_state:
            line.translate(0, steady_state.paint(surface, line, spots) + _GAP_PX)
        else:
            line.translate(0, self._devices.paint(surface, line, spots))
        if self.insights.chart:
            line.translate(0, self.insights.chart.paint(surface, line, spots) + _GAP_PX)
        for note in self.insights.notes:
            line.translate(0, surface.paragraph(line, note, surface.muted) + _GAP_PX / 2)
        line.translate(0, self._paint_findings_and_kernels(surface, line, spots))
        if steady_state:
            line.translate(0, _GAP_PX)
            surface.text(line, "The whole run, with set-up and warm-up", bold=True)
            line.translate(0, surface.line_height + 2)
            line.translate(0, self._devices.paint(surface, line, spots) - _GAP_PX)
        return line.y() - first_line.y()

    def _paint_findings_and_kernels(self, surface: Surface, first_line: QRectF, spots: Spots) -> float:
        """Paints the findings and the top kernels, side by side if there is room, and returns their height."""
        if not self.insights.findings:
            return self._paint_top_lists(surface, first_line, spots)
        if first_line.width() < _TWO_COLUMNS_FROM_PX:
            findings_px = self.insights.paint_findings(surface, first_line, spots)
            below = first_line.translated(0, findings_px)
            return findings_px + self._paint_top_lists(surface, below, spots)

        left_column = QRectF(first_line)
        left_column.setWidth(round(first_line.width() * _FINDINGS_WIDTH_SHARE))
        right_column = QRectF(first_line)
        right_column.setLeft(left_column.right() + 2 * _GAP_PX)
        findings_px = self.insights.paint_findings(surface, left_column, spots)
        kernels_px = self._paint_top_lists(surface, right_column, spots)
        return max(findings_px, kernels_px)

    def _paint_top_lists(self, surface: Surface, first_line: QRectF, spots: Spots) -> float:
        """Paints the top lines, the peak of memory and the top kernels, as far as known. Returns their height."""
        line = QRectF(first_line)
        for part in (self._top_lines, self.peak):
            if part:
                line.translate(0, part.paint(surface, line, spots) + _GAP_PX)
        return line.y() - first_line.y() + self._top_kernels.paint(surface, line, self.chosen, spots)

    def remainder(self) -> Callable[[Progress], PeakSummary | _Remainder | None] | None:
        """Returns the next slow work that was put off, if any. Its result is passed to `complete`.

        The peak of memory and the top lines are always put off, since even a short run may have thousands of stacks.
        The peak comes first, since it takes a fraction of the time that steps and findings do.
        """
        if self._awaits_peak:
            return partial(PeakSummary.of, self.subject.trace)
        if self.insights is _AWAITED or self._awaits_lines:
            return partial(_remainder, self.subject, self.insights)
        return None

    def complete(self, remainder: Any) -> None:
        if self._awaits_peak:
            self.peak = remainder
            self._awaits_peak = False
        else:
            self.insights, self._top_lines = remainder
            self._awaits_lines = False


def _remainder(subject: Subject, insights: Insights, progress: Progress) -> _Remainder:
    if insights is _AWAITED:
        insights = Insights.of(subject.trace, subject.style, progress)
    return insights, TopLines.of(subject.trace, subject.style, progress)


class MemoryOverview(Page):
    """The overview of a source without GPU work, such as a snapshot of PyTorch's allocator."""

    def __init__(self, subject: Subject, peak: PeakSummary, progress: Progress) -> None:
        super().__init__(subject, "Where the memory went")
        self.peak = peak
        self.insights = Insights(findings=findings(subject.trace, None, progress))

    def paint_page(self, surface: Surface, first_line: QRectF, spots: Spots) -> float:
        height_px = self.peak.paint(surface, first_line, spots) + _GAP_PX
        if self.insights.findings:
            height_px += self.insights.paint_findings(surface, first_line.translated(0, height_px), spots)
        return height_px


def overview(subject: Subject, options: Options, progress: Progress) -> Page:
    if not len(subject.totals):
        if has_only_memory(subject.trace) and (peak := PeakSummary.of(subject.trace, progress)):
            return MemoryOverview(subject, peak, progress)
        raise NothingToPlot(NO_WORK)
    times = device_times(subject.trace, progress)
    if sum(subject.totals.data["calls"].to_pylist()) > MOST_CALLS_AT_ONCE:
        return Overview(subject, times, _AWAITED)
    return Overview(subject, times, Insights.of(subject.trace, subject.style, progress))
