"""Plot Its Counters, on a row of the profiler output."""

import logs
from support import act, show


def test_a_call_s_counters_are_plotted_largest_first(qtbot, open_window):
    window = open_window(logs.written(logs.DRIVER_CSV))
    show(qtbot, window, "calls").view.select(2)
    act(qtbot, window, "plot-counters")
    figure = window.view.pane.figure
    assert [(figure.bar(row).name, figure.bar(row).value) for row in range(figure.count)] == [
        ("branch", 20),
        ("warp_serialize", 1),
    ]
