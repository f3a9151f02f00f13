"""The overview's first bar: the mean steady step, split by cause."""

from PySide6.QtCore import QRectF

from cudaprof.analysis.findings.budget import Budget, Cause
from cudaprof.analysis.steps.steps import Steps
from cudaprof.gui.look import colours
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.views.summary.split_bar import Part, paint_split_bar
from cudaprof.reports.steps import shown_causes, steady_step

_BAR_PX = 22
_COLOURS = {
    Cause.COMPUTE: colours.KERNELS,
    Cause.COMMUNICATION: 0x3F90DA,
    Cause.COPIES: colours.COPIES,
    Cause.LAUNCH: 0xFFD68A,
    Cause.WAITS: 0xD6A03A,
    Cause.HOST_GAPS: 0xE76300,
    Cause.QUEUED: 0xC294E0,
    Cause.PERIODIC: 0xBD1F01,
    Cause.UNKNOWN: colours.IDLE,
}


class SteadyStateBar:
    def __init__(self, steps: Steps, budget: Budget) -> None:
        self._title = steady_step(steps)
        self.parts = [
            Part(cause.heading, ns, _COLOURS[cause], cause.explanation) for cause, ns in shown_causes(budget).items()
        ]

    def paint(self, surface: Surface, first_line: QRectF, hits: list[tuple[QRectF, Hit]]) -> float:
        """Gives the height that it took."""
        surface.text(first_line, self._title, bold=True)
        bar = QRectF(first_line.x(), first_line.bottom() + 2, first_line.width(), _BAR_PX)
        return paint_split_bar(surface, bar, self.parts, hits) - first_line.y()
