"""The overview's first bar: the mean time of a step (a turn of the main loop) after warm-up, split by cause."""

from PySide6.QtCore import QRectF

from cudaprof.analysis.findings.budget import Budget, Cause
from cudaprof.analysis.findings.recording_cost import RecordingCost
from cudaprof.analysis.steps.steps import Steps
from cudaprof.gui.look import colours
from cudaprof.gui.plots.page import Spots
from cudaprof.gui.plots.split_bar import Part, paint_split_bar
from cudaprof.gui.plots.surface import Surface
from cudaprof.reports.steps import shown_causes, steady_step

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
    def __init__(self, steps: Steps, budget: Budget, recording_cost: RecordingCost | None) -> None:
        self._recording_cost = recording_cost
        self._title = steady_step(steps)
        self.parts = [
            Part(cause.heading, ns, _COLOURS[cause], cause.explanation) for cause, ns in shown_causes(budget).items()
        ]

    def paint(self, surface: Surface, first_line: QRectF, spots: Spots) -> float:
        """Paints the title, the bar and its legend from `first_line` down, and returns their height."""
        surface.text(first_line, self._title, bold=True)
        height_px = paint_split_bar(surface, first_line, self.parts, spots)
        if self._recording_cost:
            below = first_line.translated(0, height_px)
            height_px += surface.paragraph(below, str(self._recording_cost), surface.muted)
        return height_px
