import math

from plotting import with_options
from support import act, column_texts, show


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
