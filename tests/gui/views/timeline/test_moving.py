"""The mouse and the keys do what docs/timeline.md says, in each plot that it names."""

import json
from pathlib import Path

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QApplication
from support import settle, show

LEFT = Qt.MouseButton.LeftButton
PLAIN = Qt.KeyboardModifier.NoModifier
SHIFT = Qt.KeyboardModifier.ShiftModifier
NOTCH = 120
DRAGGED_PX = 40


def focused(qtbot, window, key):
    pane = show(qtbot, window, key)
    window.activateWindow()
    qtbot.waitUntil(window.isActiveWindow)
    pane.view.setFocus()
    return pane


def turn_wheel(pane, at, notches, modifiers=PLAIN):
    still = (Qt.MouseButton.NoButton, modifiers, Qt.ScrollPhase.NoScrollPhase, False)
    QApplication.sendEvent(pane.view.drawing, QWheelEvent(at, at, QPoint(), QPoint(0, notches * NOTCH), *still))


def drag_right(qtbot, pane, button, modifiers=PLAIN):
    drawing = pane.view.drawing
    start = pane.figure.chart.area.center().toPoint()
    end = start + QPoint(DRAGGED_PX, 0)
    qtbot.mousePress(drawing, button, modifiers, start)
    qtbot.wait(20)  # pyqtgraph drops a move that follows another at once.
    move = QMouseEvent(
        QMouseEvent.Type.MouseMove, end, drawing.mapToGlobal(end), Qt.MouseButton.NoButton, button, modifiers
    )
    QApplication.sendEvent(drawing, move)
    qtbot.mouseRelease(drawing, button, modifiers, end)


@pytest.mark.parametrize("key", ["timeline", "height-plot", "width-plot", "durations-plot"])
def test_zooming_panning_and_measuring(qtbot, window, key):
    pane = focused(qtbot, window, key)
    place = pane.place
    area = pane.figure.chart.area
    home_width = place.width
    for pressed in (Qt.Key.Key_W, Qt.Key.Key_W, Qt.Key.Key_S):
        qtbot.keyClick(pane.view, pressed)
    turn_wheel(pane, area.center(), 3)
    width = place.width
    assert width == pytest.approx(home_width / 1.3**4)

    dragged = DRAGGED_PX * width / area.width()
    for pan, distance in (
        (lambda: qtbot.keyClick(pane.view, Qt.Key.Key_A), -width / 10),
        (lambda: qtbot.keyClick(pane.view, Qt.Key.Key_D), width / 10),
        (lambda: turn_wheel(pane, area.center(), -1, SHIFT), width / 10),
        (lambda: drag_right(qtbot, pane, LEFT, SHIFT), -dragged),
        (lambda: drag_right(qtbot, pane, Qt.MouseButton.MiddleButton), -dragged),
    ):
        before = place.start
        pan()
        assert place.start - before == pytest.approx(distance, rel=0.01)
        assert place.measured is None

    drag_right(qtbot, pane, LEFT)
    start, end = place.measured
    assert end - start == pytest.approx(dragged, rel=0.01)
    qtbot.keyClick(pane.view, Qt.Key.Key_F)
    assert place.start < start < end < place.end
    assert place.width < width

    on_measured = place.history.current
    qtbot.keyClick(pane.view, Qt.Key.Key_0)
    assert (place.start, place.end) == pytest.approx(place.domain.extent)
    qtbot.keyClick(pane.view, Qt.Key.Key_Backspace)
    assert place.history.current == on_measured
    qtbot.keyClick(pane.view, Qt.Key.Key_Backspace, SHIFT)
    assert (place.start, place.end) == pytest.approx(place.domain.extent)


def test_up_down_and_the_wheel_over_the_titles_scroll_through_the_lanes(qtbot, open_window):
    kernel = {"ph": "X", "cat": "kernel", "name": "k", "ts": 0, "dur": 5}
    events = [kernel | {"args": {"device": 0, "stream": stream}} for stream in range(1, 81)]
    Path("kernels.json").write_text(json.dumps({"traceEvents": events}))
    pane = focused(qtbot, open_window("kernels.json"), "timeline")
    zoom = pane.place.history.current
    qtbot.keyClick(pane.view, Qt.Key.Key_Down)
    assert pane.place.scroll_px > 0
    qtbot.keyClick(pane.view, Qt.Key.Key_Up)
    assert pane.place.scroll_px == 0
    turn_wheel(pane, QPointF(40, pane.figure.chart.area.center().y()), -1)
    assert pane.place.scroll_px > 0
    assert pane.place.history.current == zoom


def test_the_wheel_with_control_makes_the_height_plots_bars_taller(qtbot, window):
    pane = show(qtbot, window, "height-plot")
    top_ns = pane.figure.top_ns
    turn_wheel(pane, pane.figure.chart.area.center(), 1, Qt.KeyboardModifier.ControlModifier)
    settle(qtbot, window)
    assert pane.figure.top_ns == top_ns / 2
