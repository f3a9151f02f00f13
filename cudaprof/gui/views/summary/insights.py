"""The part of the overview that takes longer to work out: the steady state, the steps and the findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from PySide6.QtCore import QRectF

from cudaprof.analysis.events.labels import shown_names
from cudaprof.analysis.events.work import alone_in_memory, count_calls
from cudaprof.analysis.findings.finding import Finding
from cudaprof.analysis.findings.ranking import assess, findings
from cudaprof.analysis.steps.phases import NO_STEPS, find_phases
from cudaprof.analysis.summary.leading_part import leading_part
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.look import theme
from cudaprof.gui.plots.figure import Hit, stretch_target
from cudaprof.gui.plots.page import Spots
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.session import destinations
from cudaprof.gui.views.memory.finding_links import memory_link, moment_of
from cudaprof.gui.views.memory.holder_bars import line_target
from cudaprof.gui.views.summary.steady_state import SteadyStateBar
from cudaprof.gui.views.summary.step_chart import StepChart
from cudaprof.reports.steps import quoted_line, stake
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.units import duration, one_line
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

LINK = "Show in timeline"
SOURCE_LINK = "Show source"
PAGE_LINK = "Show kernel"
FILTERED = "Steps and findings need all of a device's work. Clear the filter's name, stream and NVTX range."
PARTIAL = "Steps and findings are of the first {calls:,} calls, up to {end}. Filter by time for a later part."
_GAP_PX = 8
_BELOW_HEADING_PX = 4
_INDENT_PX = 10
_STRIPE_PX = 3
_STRIPE_INSET_PX = 2


@dataclass(frozen=True, eq=False)
class Insights:
    """The chart of steps, the steady state's bar, and the findings, which are ranked advice on what to fix.

    `notes` say why there is no chart, or no finding. `shown_names` maps each kernel's name to its name in the window.
    """

    chart: StepChart | None = None
    findings: Sequence[Finding] = ()
    notes: Sequence[str] = ()
    shown_names: Mapping[str, str] = field(default_factory=dict)
    steady_state: SteadyStateBar | None = None

    @classmethod
    def of(cls, trace: Trace, style: NameStyle, progress: Progress) -> Self:
        # `coarse` is the filter with only its time span, device and process.
        hides_some_work = trace.filter != trace.filter.coarse
        if hides_some_work:
            return cls(notes=[FILTERED])
        part = leading_part(trace, progress)
        with alone_in_memory(part, progress):
            insights = cls._of_all(part, style, progress)
        if part is trace:
            return insights
        assert part.filter.span
        note = PARTIAL.format(calls=count_calls(part, progress), end=duration(part.filter.span.end_ns))
        return replace(insights, notes=[note, *insights.notes])

    @classmethod
    def _of_all(cls, trace: Trace, style: NameStyle, progress: Progress) -> Self:
        names = shown_names(trace, style)
        step_range = None  # No NVTX range is named as the step, so the loop is looked for.
        if Need.TIMESTAMPS not in trace.offers:
            # A need's value is a sentence that says what the trace lacks.
            note = f"{Need.TIMESTAMPS.value} Steps and most findings need those."
            if Need.SINGLE_CALLS not in trace.offers:
                note = Need.SINGLE_CALLS.value
            return cls(findings=findings(trace, step_range, progress), notes=[note], shown_names=names)

        phases = find_phases(trace, step_range, progress)
        assessment = assess(trace, step_range, progress)
        ranked = assessment.findings
        notes = [] if ranked else [assessment.why_none]
        if phases and phases.main:  # A main loop was found.
            steady_state = SteadyStateBar(phases.main, assessment.main_budget, assessment.recording_cost)
            return cls(
                chart=StepChart(phases), findings=ranked, notes=notes, shown_names=names, steady_state=steady_state
            )
        # Nobody looks for steps within a graphics frame.
        if Need.CUDA_RUN in trace.offers:
            notes.insert(0, NO_STEPS)
        return cls(findings=ranked, notes=notes, shown_names=names)

    def paint_findings(self, surface: Surface, first_line: QRectF, spots: Spots) -> float:
        """Paints a heading and the findings from `first_line` down, and returns their height."""
        surface.text(first_line, "What to fix first", bold=True)
        line = first_line.translated(0, surface.line_height + _BELOW_HEADING_PX)
        for rank, finding in enumerate(self.findings, 1):
            line.translate(0, self._paint_finding(surface, line, rank, finding, spots) + _GAP_PX)
        return line.y() - first_line.y()

    def _paint_finding(self, surface: Surface, first_line: QRectF, rank: int, finding: Finding, spots: Spots) -> float:
        """Paints one finding from `first_line` down, and returns its height."""
        line = first_line.adjusted(_INDENT_PX, 0, 0, 0)
        title = QRectF(line)
        if finding.kernel:
            title.setRight(self._paint_page_link(surface, line, finding.kernel, spots).x() - _GAP_PX)
        surface.text(title, f"{rank}. {finding.title}", bold=True)
        line.translate(0, surface.line_height)

        link = self._link(finding)
        link_rect = QRectF(line)
        link_rect.setLeft(line.right())
        if link:
            link_rect.setLeft(line.right() - surface.width_of(link.name))
            surface.text(link_rect, link.name, colour=surface.palette.link().color())
            spots.add(link_rect, link)
        before_link = line.adjusted(0, 0, -link_rect.width() - _GAP_PX, 0)
        surface.text(before_link, f"The remedy {stake(finding)}")
        line.translate(0, surface.line_height)

        line.translate(0, surface.paragraph(line, one_line(finding.evidence), surface.muted))
        line.translate(0, _paint_code_link(surface, line, finding, spots))
        line.translate(0, surface.paragraph(line, f"Remedy: {finding.remedy}"))
        whole = QRectF(first_line)
        whole.setBottom(line.y())
        stripe_height_px = whole.height() - 2 * _STRIPE_INSET_PX
        surface.fill(whole.x(), whole.y() + _STRIPE_INSET_PX, _STRIPE_PX, stripe_height_px, theme.WARNING)
        spots.add(whole, Hit(finding.title, target=link.target if link else None))
        return whole.height()

    def _paint_page_link(self, surface: Surface, line: QRectF, kernel: str, spots: Spots) -> QRectF:
        """Paints a link to a kernel's page at the end of the line, and returns the room that it took."""
        rect = QRectF(line)
        rect.setLeft(line.right() - surface.width_of(PAGE_LINK))
        surface.text(rect, PAGE_LINK, colour=surface.palette.link().color())
        target = Target(EventKind.WORK, {"name": self.shown_names[kernel]})
        spots.add(rect, Hit(PAGE_LINK, target=target, link=True, view=destinations.KERNEL))
        return rect

    def _link(self, finding: Finding) -> Hit | None:
        """Returns a link to the finding's kernel or memory, or else to its span on the timeline, if it has any."""
        if finding.kernel:
            name = self.shown_names[finding.kernel]
            return Hit(SOURCE_LINK, target=Target(EventKind.WORK, {"name": name}), link=True)
        if link := memory_link(finding):
            return link
        if finding.span:
            return Hit(LINK, target=stretch_target(finding.title, finding.span), link=True)
        return None


def _paint_code_link(surface: Surface, line: QRectF, finding: Finding, spots: Spots) -> float:
    """Paints the finding's line as a link to its time or its memory, if it has one. Returns the height taken."""
    culprit = finding.culprit
    if not culprit:
        return 0
    text = quoted_line(finding) or f"Show {one_line(culprit.place)}"
    rect = QRectF(line)
    rect.setWidth(min(surface.width_of(text), line.width()))
    surface.text(rect, text, colour=surface.palette.link().color())
    stack_ids = frozenset({culprit.stack_id})
    target = Target(EventKind.CODE, {"name": culprit.place}, stack_ids=stack_ids, file=culprit.file, line=culprit.line)
    if moment := moment_of(finding):
        target = line_target(moment, culprit, culprit.place)
    spots.add(rect, Hit(text, target=target, link=True))
    return line.height()
