import pytest
from plotting import painted_texts, turn_wheel
from support import show


@pytest.fixture
def pane(qtbot, open_window, counted_project):
    return show(qtbot, open_window(f"{counted_project}::torch"), "roofline-plot")


def test_every_dot_is_in_view_and_the_roofs_are_named(pane):
    plot = pane.figure
    assert all(plot.chart.area.contains(plot.centre_of(dot)) for dot in plot.dots)
    assert {"DRAM: 3.35 TB/s", "FP32: 65.9 TFLOP/s", "10 TFLOP/s"} <= set(painted_texts(pane))


def test_both_axes_zoom_together(pane):
    home = pane.place.history.current
    turn_wheel(pane, 1)
    zoomed = pane.place.history.current
    for (start, end), (home_start, home_end) in ((zoomed.x, home.x), (zoomed.y, home.y)):
        assert end - start == pytest.approx((home_end - home_start) / 1.3)
    pane.navigation.show_all()
    assert pane.place.history.current.y == pytest.approx(home.y)
