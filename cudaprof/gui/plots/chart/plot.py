"""The base of every figure that has axes."""

from PySide6.QtCore import QPointF

from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.chart.chart import Chart, Layout
from cudaprof.gui.plots.figure import Figure, Hit
from cudaprof.gui.plots.navigation import Domain
from cudaprof.gui.plots.surface import Surface
from cudaprof.results.units import show


class Plot(Figure):
    """A figure that is drawn on a chart.

    The constructor runs off the UI thread, so it works out the data and makes no Qt item. The methods below run
    on the UI thread, once `chart` is set. A change of theme gives the plot a new chart to populate.
    A *choice* is the user's selecting something in the plot, which sets `chosen`.
    """

    chart: Chart
    domain: Domain
    # The widget that shows the plot, as "module:name", since that module imports this one.
    view_type = "cudaprof.gui.plots.chart.view:ChartView"
    # Whether what the plot paints depends on `chart.pointer`.
    follows_pointer = False
    # Whether the wheel scrolls rows that do not fit, as in a list of bars, and zooms only with Ctrl then.
    prefers_scrolling = False

    def __init__(self, subject: Subject, title: str, domain: Domain) -> None:
        super().__init__(subject, title, domain)

    def populate(self) -> None:
        """Adds the axes, the items and the painting methods to `chart`."""
        raise NotImplementedError

    def layout(self, width_px: float) -> Layout:
        """Returns the room that the plot needs around `chart.area`, when the whole plot is `width_px` wide."""
        return Layout()

    def lay_out_rows(self) -> None:
        """Places rows whose heights depend on the area or on the user. It is called after a resize and a choice."""

    @property
    def all_rows_px(self) -> float:
        """The height of all rows together. The rows scroll if they are higher than `chart.area`."""
        return 0

    def update_items(self) -> None:
        """Brings the items up to date. It is called after any zoom, pan, scroll, resize or choice."""

    def paint_header(self, surface: Surface) -> None:
        """Paints `chart.header`, if the layout has one, and the space beside an x axis that is on top."""

    def hit_at(self, point: QPointF) -> Hit | None:
        """Returns what lies at a point of the chart."""
        raise NotImplementedError

    def note_click(self, point: QPointF) -> None:
        """Is told of a click, before what lies there is chosen."""

    def measure(self, length: float) -> str:
        """Returns the label for a length of the x axis that the user has measured by dragging."""
        assert self.chart.x_axis
        return show(length, self.chart.x_axis.unit)
