import math

import pyarrow as pa
import pytest
from plotting import with_options
from support import act, column_texts, show

from cudaprof.analysis import catalogue
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.gui.plots.figure import NothingToPlot
from cudaprof.gui.views.summary.kinds import COLUMN_PLOT
from cudaprof.results.columns import Column
from cudaprof.results.table import Order, Table
from cudaprof.results.units import Unit
from cudaprof.system.progress import Progress

SENSOR = Column("sensor", "Sensor", Unit.TEXT, "Where it was measured.")
WATTS = Column("watts", "Watts", Unit.NUMBER, "The power drawn.")


def test_a_table_leads_to_the_plot_of_a_column_and_to_a_kernels_histogram(qtbot, window):
    table = show(qtbot, window, "kernels")
    table.view.setCurrentIndex(table.view.model().index(column_texts(table, "calls").index("24"), 1))
    act(qtbot, window, "plot-column")
    assert [window.view.pane.figure.bar(row).value for row in range(4)] == [24, 10, 5, 4]
    act(qtbot, window, "back")
    act(qtbot, window, "plot-histogram")
    assert (window.view.pane.figure.name[:4], window.view.pane.figure.binned.counts.sum()) == ("node", 24)


def test_a_grid_is_as_long_as_its_number_of_blocks(qtbot, window):
    bar = with_options(qtbot, window, "column-plot", table="calls", column="grid").figure.bar(0)
    assert bar.value == math.prod(map(int, bar.text.split("×")))


@pytest.fixture
def plot_new_table(qtbot, window, monkeypatch):
    """Gives a function that plots a made-up table of these columns, of which none has a bar or is the name."""

    def plot(*columns):
        table = Table.of(columns, pa.table({"sensor": ["core", "memory"], "watts": [30.0, 80.0]}), Order("sensor"))
        kind = catalogue.TableKind("power", "Power", lambda *_: table, "None.", EventKind.SAMPLE, traits=("sensor",))
        monkeypatch.setitem(catalogue.TABLE_KINDS, kind.key, kind)
        subject = show(qtbot, window, "summary").subject
        return COLUMN_PLOT.build(subject, COLUMN_PLOT.defaults | {"table": "power"}, Progress())

    return plot


def test_a_table_without_bars_is_plotted_by_its_first_column_of_numbers(plot_new_table):
    plot = plot_new_table(SENSOR, WATTS)
    assert (plot.title, plot.bar(0).name, plot.bar(0).value) == ("Power: Watts", "memory", 80)


def test_a_table_without_numbers_says_so(plot_new_table):
    with pytest.raises(NothingToPlot, match="Power has no column of numbers"):
        plot_new_table(SENSOR)
