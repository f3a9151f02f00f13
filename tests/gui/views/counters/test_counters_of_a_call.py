"""Plot Its Counters, on a row of the profiler output."""

import logs
from support import act, settle, show

from cudaprof.hardware.metrics import PEAK_RATE


def test_a_call_s_counters_are_plotted_largest_first(qtbot, open_window):
    window = open_window(logs.written(logs.DRIVER_CSV))
    show(qtbot, window, "calls").view.select(2)
    act(qtbot, window, "plot-counters")
    figure = window.view.pane.figure
    assert [(figure.bar(row).name, figure.bar(row).value) for row in range(figure.count)] == [
        ("branch", 20),
        ("warp_serialize", 1),
    ]


def test_the_gpu_s_peak_rates_are_plotted_apart_from_a_kernel_s_counts(qtbot, open_window, counted_project):
    pane = show(qtbot, open_window(f"{counted_project}::torch"), "counters-plot")
    for unit, is_peak in (("count", False), ("peak per second", True)):
        pane.set_option("unit", unit)
        settle(qtbot, pane.window())
        assert {pane.figure.bar(row).name.endswith(PEAK_RATE) for row in range(pane.figure.count)} == {is_peak}
