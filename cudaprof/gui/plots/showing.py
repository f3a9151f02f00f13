"""Chooses the widget for a figure."""

import pkgutil

from cudaprof.gui.plots.figure import Figure
from cudaprof.gui.plots.look import Look
from cudaprof.gui.plots.navigation import Place
from cudaprof.gui.plots.page import Page, PageView
from cudaprof.gui.plots.view import FigureView


def view_of(figure: Figure, look: Look, place: Place) -> FigureView:
    """Returns a new widget that shows the figure. Call it on the UI thread."""
    if isinstance(figure, Page):
        return PageView(figure, look, place)

    # This imports pyqtgraph, which the first screen does without.
    from cudaprof.gui.plots.chart.plot import Plot

    assert isinstance(figure, Plot)
    view: FigureView = pkgutil.resolve_name(figure.view_type)(figure, look, place)
    return view
