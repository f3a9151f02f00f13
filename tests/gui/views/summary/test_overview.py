from plotting import FLOAT
from PySide6.QtCore import QPointF

from cudaprof.gui.look import colours


def test_a_session_opens_on_its_overview(window):
    pane = window.view.pane
    names = [hit.name for y in range(pane.view.height()) if (hit := pane.view.hit(QPointF(30, y)))]
    assert pane.kind.key == "overview"
    assert names[0].startswith("Launch cost")
    assert any(name.startswith("Kernels 91.2 µs") for name in names)
    assert FLOAT in names


def test_the_whole_run_is_painted_below_the_top_kernels(qtbot, window):
    view = window.view.pane.view
    view.scroll_to(view.overflow_px)
    picture = view.drawing.grab().toImage()
    points = [QPointF(12, y) for y in range(view.drawing.height())]
    whole_run = [point for point in points if (hit := view.hit(point)) and hit.name.startswith("Kernels 91.2 µs")]
    assert colours.KERNELS in {picture.pixel(point.toPoint()) & 0xFFFFFF for point in whole_run}
