import gc
import json
import shutil
import weakref
from pathlib import Path

import pytest
from plotting import details_of
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QWheelEvent
from PySide6.QtWidgets import QApplication
from support import RUNS, act, column_texts, settle, show

import cudaprof
from cudaprof.analysis.timeline.devices import GpuWork
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.gui.look import colours
from cudaprof.gui.plots.view import tooltip
from cudaprof.trace.filter import Filter

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def pane(qtbot, window):
    return show(qtbot, window, "timeline")


def centre_of(pane, item):
    return pane.figure.rect_of(item).center().toPoint()


def search(qtbot, pane, text):
    pane.words.setText(text)
    qtbot.keyClick(pane.words, Qt.Key.Key_Return)


def test_the_wheel_zooms_about_the_pointer_and_keys_pan_and_undo(qtbot, window, pane):
    view = pane.place
    chart = pane.figure.chart
    area = chart.area
    home = view.history.current
    at = QPointF(area.x() + area.width() / 4, area.center().y())
    under = chart.value_at(at.x())
    still = (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase, False)
    QApplication.sendEvent(pane.view.drawing, QWheelEvent(at, at, QPoint(), QPoint(0, 600), *still))
    zoomed = view.history.current
    assert (chart.value_at(at.x()), view.width) == pytest.approx((under, (home.x[1] - home.x[0]) / 1.3**5))
    window.activateWindow()
    qtbot.waitUntil(window.isActiveWindow)
    qtbot.keyClick(pane.view, Qt.Key.Key_D)
    assert view.start == pytest.approx(zoomed.x[0] + view.width / 10)
    for expected in (zoomed, home):
        qtbot.keyClick(pane.view, Qt.Key.Key_Backspace)
        assert view.history.current == expected


def test_a_click_on_work_shows_its_details_and_leads_to_its_launch(qtbot, window, pane):
    search(qtbot, pane, "blur")
    item = pane.figure.selected
    pane.view.choose(None)
    qtbot.mouseClick(pane.view.drawing, LEFT, pos=centre_of(pane, item))
    assert (pane.figure.selected, pane.details.sheet.title[:9]) == (item, "img::blur")
    assert "Registers" in dict(details_of(pane, "Facts"))
    assert pane.view.drawing.grab().toImage().pixelColor(centre_of(pane, item)).rgb() & 0xFFFFFF == (
        pane.subject.colours.of(pane.details.sheet.title)
    )
    act(qtbot, window, "launch")
    assert (pane.details.sheet.title, pane.figure.linked) == ("cudaLaunchKernel", [item])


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
    rect = pane.figure.rect_of(pane.figure.selected).toRect()
    qtbot.mousePress(pane.view.drawing, LEFT, pos=rect.center())
    qtbot.wait(20)  # pyqtgraph drops a move that follows another at once.
    qtbot.mouseMove(pane.view.drawing, rect.center() + QPoint(20, 0))
    qtbot.mouseRelease(pane.view.drawing, LEFT, pos=rect.center() + QPoint(20, 0))
    start, end = pane.place.measured
    assert end - start == pytest.approx(20 * pane.place.width / pane.figure.chart.area.width())
    act(qtbot, window, "filter-span")
    assert ".." in window.view.filter_bar.span.text()
    assert window.view.header.totals.text().startswith("1 kernel in")
    pane.set_option("legend", True)
    settle(qtbot, window)
    (kernel,) = (name for name, _ in pane.figure.legend if name in pane.subject.short_names)
    assert "blur" in kernel
    assert show(qtbot, window, "summary-plot").figure.count == len(show(qtbot, window, "summary").table) == 1
    act(qtbot, window, "undo")
    assert (window.view.filter_bar.filter, len(window.view.pane.table)) == (Filter(), 8)


def test_the_axis_counts_from_the_capture_the_cursor_or_the_viewport(qtbot, window, pane):
    search(qtbot, pane, "blur")
    origins = []
    for axis in ("capture", "cursor", "viewport"):
        pane.set_option("axis", axis)
        settle(qtbot, window)
        origins.append(pane.figure.chart.x_axis.origin)
    assert origins == [0, pane.figure.selected.span.start_ns, pane.place.start]


@pytest.mark.parametrize("key", ["summary", "kernels", "memcopies", "api", "ranges", "calls"])
def test_a_row_of_any_table_jumps_to_the_timeline_and_back(qtbot, window, key):
    table = show(qtbot, window, key)
    table.view.selectRow(2)
    target, calls = table.target, table.table.record(table.view.current_row).get("calls")
    act(qtbot, window, "to-timeline")
    timeline = window.view.pane
    span, view = timeline.figure.selected.span, timeline.place
    assert (timeline.details.sheet.title, view.start <= span.start_ns <= span.end_ns <= view.end) == (target.name, True)
    assert calls == (timeline.figure.matches and timeline.figure.matches.count)
    act(qtbot, window, "back")
    assert (window.view.pane, table.target) == (table, target)


def test_an_event_is_found_in_its_table_even_if_a_search_hid_it(qtbot, window, pane):
    show(qtbot, window, "calls").search.setText("node")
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
    (lane,) = pane.figure.timeline.groups[0].lanes
    pane.navigation.show_stretch(lane.extent.start_ns, lane.extent.end_ns)
    at = QPointF(pane.figure.chart.area.center().x(), pane.figure.row_rect(lane, 0).y() + 1)
    assert (pane.figure.timeline.track_of[lane].kind, "SIGKILL" in pane.view.hit(at).name) == (EventKind.LOSS, True)
    assert pane.view.drawing.grab().toImage().pixelColor(at.toPoint()) == QColor(colours.LOST)


def test_a_filter_frees_the_memory_of_the_views_that_it_replaces(qtbot, window):
    for key in ("calls", "height-plot", "width-plot", "durations-plot", "timeline"):
        show(qtbot, window, key)
    work = weakref.ref(window.view.pane.figure.timeline.track(GpuWork).lanes[0].tiles)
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


def open_kernels(qtbot, open_window, kernels):
    """Shows the timeline of a PyTorch trace. Each kernel is its name, its stream, and its start and length in µs."""
    events = [
        {"ph": "X", "cat": "kernel", "name": name, "ts": start, "dur": length, "args": {"device": 0, "stream": stream}}
        for name, stream, start, length in kernels
    ]
    Path("kernels.json").write_text(json.dumps({"traceEvents": events}))
    return show(qtbot, open_window("kernels.json"), "timeline")


def test_nanoseconds_are_told_apart_after_a_day(qtbot, open_window):
    day_us = 86_400 * 10**6
    pane = open_kernels(
        qtbot, open_window, [("first", 7, 0, 1), ("a", 7, day_us, 0.02), ("b", 7, day_us + 0.023, 0.01)]
    )
    search(qtbot, pane, '"a"')
    start_ns = pane.figure.selected.span.start_ns
    pane.view.choose(None)
    pane.words.clear()
    pane.step()
    pane.navigation.show_stretch(start_ns - 30, start_ns + 70)
    assert pane.place.width == pytest.approx(100)
    middle_y = pane.figure.row_rect(pane.figure.timeline.lanes[1], 0).y() + 1
    image = pane.view.drawing.grab().toImage()
    for after_ns, name in ((-1.5, None), (0.5, "a"), (19.5, "a"), (21.5, None), (23.5, "b"), (32.5, "b"), (34.5, None)):
        point = QPointF(pane.figure.chart.x_of(start_ns + after_ns), middle_y)
        hit = pane.view.hit(point)
        assert (hit and hit.name) == name
        painted = image.pixel(point.toPoint()) & 0xFFFFFF
        assert (painted in map(pane.subject.colours.of, "ab")) == bool(name)


def test_a_match_in_a_folded_group_or_far_below_is_brought_into_view(qtbot, open_window):
    pane = open_kernels(qtbot, open_window, [(f"k{stream}", stream, 10 * stream, 5) for stream in range(1, 81)])
    area = pane.figure.chart.area
    qtbot.mouseClick(pane.view.drawing, LEFT, pos=QPoint(40, round(area.y()) + 5))
    assert (pane.place.markup.folded, pane.view.overflow_px) == ({"device 0"}, 0)
    search(qtbot, pane, "k70")
    assert not pane.place.markup.folded
    assert pane.figure.chart.area.contains(centre_of(pane, pane.figure.selected))
    assert pane.view.hit(centre_of(pane, pane.figure.selected).toPointF()).name == "k70"


def test_an_aligned_timeline_stays_folded_when_its_step_changes(qtbot, open_window):
    window = open_window(shutil.copytree(RUNS, "runs") + "/sample.cpj::model-fp32")
    pane = show(qtbot, window, "aligned")
    qtbot.mouseClick(pane.view.drawing, LEFT, pos=QPoint(40, round(pane.figure.chart.area.y()) + 5))
    assert pane.place.markup.folded == {"Base"}
    pane.set_option("step", "5")
    settle(qtbot, window)
    assert [shelf.key in pane.place.markup.folded for shelf in pane.figure.shelves] == [True, False]
