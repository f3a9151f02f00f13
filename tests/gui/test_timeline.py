import gc
import weakref

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QWheelEvent
from PySide6.QtWidgets import QApplication
from support import act, column_texts, settle, show

import cudaprof
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.gui.look import colours
from cudaprof.gui.plots.canvas import tooltip
from cudaprof.trace.filter import Filter

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def pane(qtbot, window):
    return show(qtbot, window, "timeline")


def centre_of(pane, item):
    pane.canvas.viewport().repaint()
    return pane.figure.rect_of(item, pane.canvas.view).center().toPoint()


def search(qtbot, pane, text):
    pane.words.setText(text)
    qtbot.keyClick(pane.words, Qt.Key.Key_Return)


def test_the_wheel_zooms_about_the_pointer_and_keys_pan_and_undo(qtbot, window, pane):
    view, area, home = pane.canvas.view, pane.figure.area, pane.canvas.view.history.current
    at = QPointF(area.x() + area.width() / 4, area.center().y())
    under = view.value_at(at.x(), area)
    still = (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase, False)
    QApplication.sendEvent(pane.canvas.viewport(), QWheelEvent(at, at, QPoint(), QPoint(0, 600), *still))
    zoomed = view.history.current
    assert (view.value_at(at.x(), area), view.width) == pytest.approx((under, (home[1] - home[0]) / 1.3**5))
    window.activateWindow()
    qtbot.waitUntil(window.isActiveWindow)
    qtbot.keyClick(pane.canvas, Qt.Key.Key_D)
    assert view.start == pytest.approx(zoomed[0] + view.width / 10)
    for expected in (zoomed, home):
        qtbot.keyClick(pane.canvas, Qt.Key.Key_Backspace)
        assert view.history.current == expected


def test_a_click_on_work_shows_its_details_and_leads_to_its_launch(qtbot, window, pane):
    search(qtbot, pane, "blur")
    item = pane.figure.selected
    pane.canvas.choose(None)
    qtbot.mouseClick(pane.canvas.viewport(), LEFT, pos=centre_of(pane, item))
    assert (pane.figure.selected, pane.name.text()[:9], "Registers" in pane.details.text()) == (item, "img::blur", True)
    assert pane.canvas.viewport().grab().toImage().pixelColor(centre_of(pane, item)).rgb() & 0xFFFFFF == (
        pane.subject.colours.of(pane.name.text())
    )
    act(qtbot, window, "launch")
    assert (pane.name.text(), pane.figure.linked) == ("cudaLaunchKernel", [item])


def test_search_counts_and_steps_both_ways(qtbot, window, pane):
    search(qtbot, pane, "scale<double>")
    first = pane.figure.selected
    act(qtbot, window, "next")
    assert (pane.count.text(), pane.figure.selected.index > first.index) == ("5 matches", True)
    act(qtbot, window, "previous")
    assert pane.figure.selected == first
    assert "scale&lt;double&gt;" in tooltip(pane.figure.chosen)


def test_a_drag_measures_and_becomes_the_filter_of_every_view_until_undone(qtbot, window, pane):
    search(qtbot, pane, "blur")
    rect = pane.figure.rect_of(pane.figure.selected, pane.canvas.view).toRect()
    qtbot.mousePress(pane.canvas.viewport(), LEFT, pos=rect.center())
    qtbot.mouseMove(pane.canvas.viewport(), rect.center() + QPoint(20, 0))
    qtbot.mouseRelease(pane.canvas.viewport(), LEFT, pos=rect.center() + QPoint(20, 0))
    start, end = pane.canvas.view.measured
    assert end - start == pytest.approx(20 * pane.canvas.view.width / pane.figure.area.width())
    act(qtbot, window, "filter-span")
    assert ".." in window.view.filter_bar.span.text()
    assert window.view.header.totals.text().startswith("1 kernel in")
    assert show(qtbot, window, "summary-plot").figure.count == len(show(qtbot, window, "summary").table) == 1
    act(qtbot, window, "undo")
    assert (window.view.filter_bar.filter, len(window.view.pane.table)) == (Filter(), 8)


def test_the_axis_counts_from_the_capture_the_cursor_or_the_viewport(qtbot, window, pane):
    search(qtbot, pane, "blur")
    origins = []
    for axis in ("capture", "cursor", "viewport"):
        pane.set_option("axis", axis)
        settle(qtbot, window)
        origins.append(pane.figure.origin(pane.canvas.view))
    assert origins == [0, pane.figure.selected.span.start_ns, pane.canvas.view.start]


@pytest.mark.parametrize("key", ["summary", "kernels", "memcopies", "api", "ranges", "calls"])
def test_a_row_of_any_table_jumps_to_the_timeline_and_back(qtbot, window, key):
    table = show(qtbot, window, key)
    table.view.selectRow(2)
    target, calls = table.target, table.table.record(table.view.current_row).get("calls")
    act(qtbot, window, "to-timeline")
    timeline = window.view.pane
    span, view = timeline.figure.selected.span, timeline.canvas.view
    assert (timeline.name.text(), view.start <= span.start_ns <= span.end_ns <= view.end) == (target.name, True)
    assert calls == (timeline.figure.matches and timeline.figure.matches.count)
    act(qtbot, window, "back")
    assert (window.view.pane, table.target) == (table, target)


def test_an_event_is_found_in_its_table_even_if_a_search_hid_it(qtbot, window, pane):
    show(qtbot, window, "calls").filter.setText("node")
    qtbot.waitUntil(lambda: len(column_texts(window.view.pane, "name")) == 24)
    search(qtbot, show(qtbot, window, "timeline"), "blur")
    index = pane.figure.selected.index
    act(qtbot, window, "to-table")
    assert (window.view.pane.kind.key, window.view.pane.view.current_row) == ("calls", index)


def test_lost_data_is_drawn_and_the_overview_warns(qtbot, scripted, open_window):
    cudaprof.record([scripted, "init", "launch:k:50", "sync", "sleep:400", "kill:9"])
    window = open_window("cudaprof.cpj")
    assert (window.view.warnings.isVisible(), window.view.header.badge.text()) == (True, "Incomplete")
    pane = show(qtbot, window, "timeline")
    (track,) = pane.figure.shelves[0].tracks
    pane.canvas.show_stretch(*track.lane.events.span(0))
    pane.canvas.viewport().repaint()
    at = QPointF(pane.figure.area.center().x(), pane.figure.places[track.lane][0] + 1)
    assert (track.lane.kind, "SIGKILL" in pane.figure.hit(at, pane.canvas.view).name) == (EventKind.LOSS, True)
    assert pane.canvas.viewport().grab().toImage().pixelColor(at.toPoint()) == QColor(colours.LOST)


def test_a_filter_frees_the_memory_of_the_views_that_it_replaces(qtbot, window):
    for key in ("calls", "height-plot", "width-plot", "durations-plot", "timeline"):
        show(qtbot, window, key)
    work = weakref.ref(window.view.pane.figure.timeline.work)
    gc.disable()
    try:
        window.view.filter_bar.narrow(name="blur")
        settle(qtbot, window)
        assert work() is None
    finally:
        gc.enable()


def test_a_range_leads_back_to_its_own_row_among_those_of_its_name(qtbot, scripted, open_window):
    script = "init push:a push:same launch:k pop pop push:b push:same launch:k:2 pop pop sync"
    cudaprof.record([scripted, *script.split()])
    window = open_window("cudaprof.cpj")
    table = show(qtbot, window, "ranges")
    table.view.selectRow(3)
    act(qtbot, window, "to-timeline")
    table.view.selectRow(0)
    assert window.view.pane.figure.matches is None
    act(qtbot, window, "to-table")
    assert table.target.path == ("b", "same")
