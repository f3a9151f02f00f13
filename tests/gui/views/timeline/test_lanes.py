"""Arranging the lanes, the overview, bookmarks, and arrows to what is out of sight."""

import json
from pathlib import Path

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtWidgets import QLineEdit
from support import act, settle, show

from cudaprof.analysis.timeline.projection import excerpt
from cudaprof.gui.plots.markup import Bookmark, Markup

LEFT = Qt.MouseButton.LeftButton
THREADS = range(101, 161)


def interval(category, name, start_us, length_us, thread=0, **arguments):
    times = {"ts": start_us, "dur": length_us}
    return {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": thread, "args": arguments, **times}


@pytest.fixture
def window(open_window):
    """Sixty threads each launch a kernel, which runs 100 µs later. The first does so within nested ranges."""
    events = [interval("user_annotation", "outer", 0, 5, THREADS[0])]
    events.append(interval("user_annotation", "inner", 0, 2, THREADS[0]))
    events.append(interval("user_annotation", "late", 150, 5, THREADS[0]))
    for number, thread in enumerate(THREADS):
        events.append(interval("cuda_runtime", "cudaLaunchKernel", number, 1, thread, correlation=thread))
        where = {"device": 0, "stream": 7 + number % 2, "correlation": thread}
        events.append(interval("kernel", f"k{thread}", 100 + number, 1, **where))
    Path("threads.json").write_text(json.dumps({"traceEvents": events}))
    return open_window("threads.json")


@pytest.fixture
def pane(qtbot, window):
    pane = show(qtbot, window, "timeline")
    pane.navigation.show_all()
    return pane


def keys(pane):
    return list(pane.figure.column.by_key)


def title_of(pane, key):
    rect = pane.figure.slot_rect(pane.figure.column.by_key[key])
    return QPoint(40, round(rect.top()) + 8)


def lane_of(pane, key):
    return pane.figure.arrangement.by_key[key].drawing.lane


def drag(qtbot, pane, start, end):
    qtbot.mousePress(pane.view.drawing, LEFT, pos=start)
    qtbot.mouseMove(pane.view.drawing, end)
    qtbot.mouseRelease(pane.view.drawing, LEFT, pos=end)


def choose_kernel(qtbot, window, pane, name):
    pane.words.setText(name)
    pane.step()
    settle(qtbot, window)
    return pane.figure.selected


def test_the_keys_pick_move_pin_and_hide_a_lane(qtbot, window, pane):
    original = keys(pane)
    assert original[:5] == [
        "device 0",
        *(f"device 0/{title}" for title in ("GPU busy", "Stream 7", "Stream 8", "Ranges")),
    ]
    for _ in range(3):
        act(qtbot, window, "lane-below")
    act(qtbot, window, "lane-down")
    assert keys(pane)[2:4] == ["device 0/Stream 8", "device 0/Stream 7"]
    act(qtbot, window, "pin-lane")
    assert keys(pane)[:2] == ["device 0/Stream 7", "device 0"]
    act(qtbot, window, "hide-lane")
    assert "device 0/Stream 7" not in keys(pane)
    act(qtbot, window, "show-lanes")
    assert keys(pane)[2:4] == ["device 0/Stream 8", "device 0/Stream 7"]
    act(qtbot, window, "reset-lanes")
    assert keys(pane) == original


def test_the_mouse_moves_hides_and_shows_a_lane_and_moves_a_group(qtbot, pane):
    drag(qtbot, pane, title_of(pane, "device 0/Stream 8"), title_of(pane, "device 0/GPU busy"))
    assert (keys(pane)[1], pane.place.measured) == ("device 0/Stream 8", None)

    hide = QPoint(round(pane.figure.chart.area.x()) - 30, title_of(pane, "device 0/Stream 8").y())
    assert pane.view.hit(hide.toPointF()).name == "Hide Lane (H)"
    qtbot.mouseClick(pane.view.drawing, LEFT, pos=hide)
    assert "device 0/Stream 8" not in keys(pane)
    link = QPoint(round(pane.figure.chart.area.right()) - 30, title_of(pane, "device 0").y())
    qtbot.mouseClick(pane.view.drawing, LEFT, pos=link)
    assert keys(pane)[1] == "device 0/Stream 8"

    drag(qtbot, pane, title_of(pane, "process 0"), title_of(pane, "device 0"))
    assert keys(pane)[0] == "process 0"


def test_the_gpu_stays_in_sight_and_covers_no_lane_that_is_gone_to(qtbot, window, pane):
    figure = pane.figure
    stream = figure.row_rect(lane_of(pane, "device 0/Stream 7"), 0)
    pane.view.scroll_to(pane.view.overflow_px)
    assert pane.place.scroll_px > 0
    assert figure.row_rect(lane_of(pane, "device 0/Stream 7"), 0) == stream
    assert pane.view.hit(QPointF(figure.chart.x_of(100_500), stream.center().y())).name == "k101"

    pane.view.make_current("process 0/Thread 105 API")
    assert pane.view.hit(title_of(pane, "process 0/Thread 105 API").toPointF()).name == "Thread 105 API"


def test_rows_and_lanes_that_are_empty_in_view_take_no_height(qtbot, pane):
    annotations = next(key for key in keys(pane) if key.startswith("process 0/Thread 101"))
    assert pane.figure.column.by_key[annotations].rows == (0, 1)
    pane.navigation.show_stretch(149_000, 156_000)
    assert pane.figure.column.by_key[annotations].rows == (0,)
    assert (keys(pane)[-2:], pane.view.overflow_px) == (["process 0", annotations], 0)
    pane.navigation.step_history(forwards=False)
    qtbot.waitUntil(lambda: "process 0/Thread 160 API" in keys(pane))


def test_a_search_shows_the_hidden_lane_of_its_match(qtbot, window, pane):
    pane.view.make_current("device 0/Stream 8")
    act(qtbot, window, "hide-lane")
    item = choose_kernel(qtbot, window, pane, "k102")
    assert pane.view.hit(pane.figure.rect_of(item).center()).name == "k102"


def test_the_overview_centres_moves_and_resizes_the_view(qtbot, pane):
    overview = pane.figure.overview
    place = pane.place
    pixel_ns = overview.time_at(overview.rect.x() + 1) - overview.time_at(overview.rect.x())

    def at(time_us):
        return QPoint(round(overview.x_of(1000 * time_us)), round(overview.rect.center().y()))

    def shows(start_us, end_us):
        return (place.start, place.end) == pytest.approx((1000 * start_us, 1000 * end_us), abs=3 * pixel_ns)

    drag(qtbot, pane, at(20), at(40))
    assert shows(20, 40)
    drag(qtbot, pane, at(30), at(60))
    assert shows(50, 70)
    drag(qtbot, pane, at(70), at(90))
    assert shows(50, 90)
    qtbot.mouseClick(pane.view.drawing, LEFT, pos=at(120))
    assert shows(100, 140)


def test_bookmarks_are_added_named_gone_to_and_removed(qtbot, window, pane):
    pane.place.measured = (10_000, 16_000)
    act(qtbot, window, "add-bookmark")
    field = pane.view.findChild(QLineEdit)
    qtbot.keyClicks(field, "<b>slow</b> swap")
    qtbot.keyClick(field, Qt.Key.Key_Return)
    pane.place.measured = None
    pane.place.cursor = 120_000
    act(qtbot, window, "add-bookmark")
    qtbot.keyClick(pane.view.findChildren(QLineEdit)[-1], Qt.Key.Key_Escape)
    slow, moment = pane.place.markup.bookmarks
    assert (slow, moment) == (Bookmark(10_000, 16_000, "<b>slow</b> swap"), Bookmark(120_000, 120_000, "Bookmark 1"))

    act(qtbot, window, "next-bookmark")
    assert (pane.place.start, pane.place.end) == pytest.approx((8_000, 18_000))
    act(qtbot, window, "previous-bookmark")
    assert (pane.place.start, pane.place.end) == pytest.approx((115_000, 125_000))
    pane.navigation.show_all()
    qtbot.mouseClick(pane.view.drawing, LEFT, pos=dict(pane.figure.flags.in_view())[slow].center().toPoint())
    act(qtbot, window, "remove-bookmark")
    assert pane.place.markup.bookmarks == [moment]


def test_the_arrangement_and_the_bookmarks_survive_json_and_a_filter(qtbot, window, pane):
    assert "markup" not in pane.saved_state()
    markup = Markup(hidden={"device 0/Stream 8"}, pinned=["gone", "device 0/Stream 7"], bookmarks=[Bookmark(1, 2, "a")])
    pane.place.markup = markup
    saved = json.loads(json.dumps(pane.saved_state()))
    pane.place.markup = Markup()
    with pytest.raises(ValueError, match="must end after"):
        pane.restore_state({"markup": {"bookmarks": [{"start_ns": 2, "end_ns": 1, "name": ""}]}})
    pane.restore_state(saved)
    window.view.filter_bar.narrow(name="k10")
    settle(qtbot, window)
    assert (pane.place.markup, keys(pane)[0]) == (markup, "device 0/Stream 7")
    assert "device 0/Stream 8" not in keys(pane)


def test_an_arrow_ends_on_a_signpost_if_its_event_is_out_of_sight(qtbot, window, pane):
    kernel = choose_kernel(qtbot, window, pane, "k160")
    figure = pane.figure
    pane.navigation.show_all()
    assert [(arrow.call.text, arrow.work.text) for arrow in figure.arrows()] == [("↓ Launch below", "")]

    pane.navigation.show_stretch(140_000, 160_000)
    (arrow,) = figure.arrows()
    assert (arrow.call.text, figure.chart.area.contains(arrow.call.rect)) == ("← Launch, 100 µs earlier", True)
    qtbot.mouseClick(pane.view.drawing, LEFT, pos=arrow.call.rect.center().toPoint())
    assert (figure.linked, pane.place.width) == ([kernel], pytest.approx(20_000))
    assert [(arrow.call.text, arrow.work.text) for arrow in figure.arrows()] == [("", "GPU work, 100 µs later →")]


def test_a_large_run_is_projected_once_the_view_holds_little_enough(qtbot, window, monkeypatch):
    monkeypatch.setattr(excerpt, "MOST_WORK", 20)
    pane = show(qtbot, window, "timeline")
    assert not lane_of(pane, "device 0/Ranges").rows
    pane.view.drawing.grab()
    pane.navigation.show_stretch(99_000, 105_000)
    qtbot.waitUntil(lambda: len(lane_of(pane, "device 0/Ranges").rows) > 0)
    row = pane.figure.row_rect(lane_of(pane, "device 0/Ranges"), 0)
    assert pane.view.hit(QPointF(pane.figure.chart.x_of(100_500), row.center().y())).name == "outer"
