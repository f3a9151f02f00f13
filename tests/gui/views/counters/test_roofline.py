import pytest
from plotting import drawn_as_svg, painted_texts, turn_wheel
from PySide6.QtCore import QPointF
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


def test_a_narrow_plot_ends_its_axis_title_with_an_ellipsis(pane):
    pane.view.resize(400, 300)
    (title,) = (text for text in painted_texts(pane) if text.startswith("Operations"))
    assert title.endswith("…")


def test_the_roofs_of_a_zoomed_plot_end_at_its_edges(pane):
    turn_wheel(pane, 4)
    area = pane.figure.chart.area.adjusted(-1, -1, 1, 1)
    roofs = drawn_as_svg(pane).findall(".//{*}g[@stroke-width='1.5']/{*}polyline")
    corners = [corner.split(",") for roof in roofs for corner in roof.get("points").split()]
    assert corners
    assert all(area.contains(QPointF(float(x), float(y))) for x, y in corners)
