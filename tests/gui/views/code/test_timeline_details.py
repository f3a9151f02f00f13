"""The timeline's details panel, and the ways from it to the code."""

import shutil

import pytest
from plotting import details_of
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication
from support import CORPUS, SAMPLE, act, needs_corpus, settle, show

from cudaprof.analysis.gaps.table import gaps_table
from cudaprof.analysis.timeline import tiling
from cudaprof.analysis.timeline.devices import GpuBusy
from cudaprof.analysis.timeline.projection.tracks import ProjectedModules
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def pane(qtbot, window):
    return show(qtbot, window, "timeline")


def on_busy_lane(pane, time_ns):
    (lane,) = pane.figure.timeline.track(GpuBusy).lanes
    return QPoint(round(pane.figure.chart.x_of(time_ns)), round(pane.figure.row_rect(lane, 0).center().y()))


def click(qtbot, window, widget, point):
    qtbot.mouseClick(widget, LEFT, pos=point)
    settle(qtbot, window)


def click_kernel(qtbot, window, pane, name):
    item = pane.figure.timeline.search(name).step(0, forwards=True)
    click(qtbot, window, pane.view.drawing, pane.figure.rect_of(item).center().toPoint())
    return item


def follow(qtbot, window, pane, text):
    qtbot.waitUntil(pane.details.isVisible)
    for rows in pane.details.lists:
        for item in rows.findItems(text, Qt.MatchFlag.MatchStartsWith, rows.section.main_column):
            rows.scrollToItem(item)
            cell = rows.visualRect(rows.indexFromItem(item, rows.section.main_column))
            click(qtbot, window, rows.viewport(), cell.center())
            return window.view.pane
    raise AssertionError(f"The panel has no {text}.")


def test_one_click_tells_why_the_gpu_idles_and_a_second_opens_that_line(qtbot, window, pane):
    point = on_busy_lane(pane, 25_000_000)
    assert not pane.details.isVisible()
    click(qtbot, window, pane.view.drawing, point)
    qtbot.waitUntil(pane.details.isVisible)
    assert pane.details.title.text() == "GPU idle for 9.30 ms: Long host gaps"
    assert pane.details.place.text() == "train.py:6  load()"
    assert on_busy_lane(pane, 25_000_000) == point
    click(qtbot, window, pane.details.place, QPoint(5, 5))
    assert window.view.pane.panel.source.marked_line.text == "load()"


def test_in_a_narrow_panel_the_line_stands_below_the_cause(qtbot, window, pane):
    click(qtbot, window, pane.view.drawing, on_busy_lane(pane, 25_000_000))
    qtbot.waitUntil(pane.details.isVisible)
    title = pane.details.title
    for width_px, is_below in ((800, True), (1280, False)):
        window.resize(width_px, 720)
        settle(qtbot, window)
        assert (pane.details.place.y() > title.geometry().bottom()) == is_below
        assert title.width() >= title.fontMetrics().horizontalAdvance(title.text())


def test_work_that_the_filter_hides_makes_no_gap(qtbot, window, pane):
    window.view.filter_bar.narrow(name="relu")
    settle(qtbot, window)
    click(qtbot, window, pane.view.drawing, on_busy_lane(pane, 25_000_000))
    assert pane.details.title.text().startswith("GPU idle for 9.30 ms")


def test_a_kernel_leads_to_its_twin_its_launch_its_module_and_its_line(qtbot, window, pane):
    pane.navigation.show_stretch(9_900_000, 11_000_000)
    forward = click_kernel(qtbot, window, pane, "gemm")
    assert details_of(pane, "Stack") == [
        ("Operator", "aten::addmm"),
        ("Module", "mlp.up (Linear)"),
        ("Line", "train.py:2 in forward"),
        ("Line", "train.py:5 in <module>"),
    ]
    follow(qtbot, window, pane, "gemm")
    assert (pane.figure.selected.span.duration_ns, details_of(pane, "Related")[1]) == (400_000, ("Forward", "gemm"))
    follow(qtbot, window, pane, "gemm")
    follow(qtbot, window, pane, "cudaLaunchKernel")
    follow(qtbot, window, pane, "gemm")
    assert pane.figure.selected == forward

    assert follow(qtbot, window, pane, "mlp.up").target.name == "mlp.up"
    act(qtbot, window, "back")
    assert follow(qtbot, window, pane, "train.py:5").panel.source.marked_line.text == "loss = forward(x)"


def test_a_module_on_the_gpu_leads_to_its_line_and_its_first_work(qtbot, window, pane):
    lane = pane.figure.timeline.track(ProjectedModules).lanes[0]
    pane.reveal(lane.item_from(0, forwards=True, rows=slice(1, 2)))
    settle(qtbot, window)
    assert ("Module", "mlp.up (Linear)") in details_of(pane, "Stack")
    assert follow(qtbot, window, pane, "gemm").figure.selected.span.duration_ns == 200_000


@pytest.mark.parametrize("events_in_tile", [10**6, 12])
def test_keys_go_through_steps_gaps_and_events(qtbot, monkeypatch, add_session, open_window, events_in_tile):
    monkeypatch.setattr(tiling, "EVENTS_IN_TILE", events_in_tile)
    window = open_window(add_session("first"))
    pane = show(qtbot, window, "timeline")
    titles = []
    for action in ("next-gap", "next-step", "next-step", "previous-step", "next-event", "next-event", "previous-gap"):
        act(qtbot, window, action)
        titles.append(pane.details.sheet.title.partition(":")[0])
    gap = "GPU idle for 9.30 ms"
    assert titles == [gap, "Step 3 of 8", "Step 4 of 8", "Step 3 of 8", "gemm", "relu", gap]


def test_a_drag_is_summed_up_and_the_panel_copies_folds_and_closes(qtbot, window, pane):
    start, end = (on_busy_lane(pane, time_ns) for time_ns in (15_000_000, 35_000_000))
    qtbot.mousePress(pane.view.drawing, LEFT, pos=start)
    qtbot.wait(20)  # pyqtgraph drops a move that follows another at once.
    qtbot.mouseMove(pane.view.drawing, end)
    qtbot.mouseRelease(pane.view.drawing, LEFT, pos=end)
    qtbot.waitUntil(pane.details.isVisible)
    settle(qtbot, window)
    assert details_of(pane, "By kernel") == [("gemm", "1.20 ms", "85.7%", "4"), ("relu", "200 µs", "14.3%", "2")]
    act(qtbot, window, "copy-details")
    assert "train.py:3  return relu(y)\t200000 ns\t14.3%\t2" in QApplication.clipboard().text()

    heights = [pane.view.height()]
    for action in ("fold-details", "choose-nothing"):
        act(qtbot, window, action)
        heights.append(pane.view.height())
    assert heights[0] < heights[1] < heights[2]
    assert (pane.details.isVisible(), pane.place.measured) == (False, None)


def test_a_bad_expression_is_explained_and_changes_nothing(qtbot, window, pane):
    pane.words.setText("re:(gemm")
    pane.step()
    assert "missing )" in pane.count.text()
    bar = window.view.filter_bar
    bar.name.setText("re:(gemm")
    with qtbot.waitSignal(bar.failed) as failure:
        qtbot.keyClick(bar.name, Qt.Key.Key_Return)
    assert ("missing )" in failure.args[0], bar.filter) == (True, Filter())


def test_a_click_on_a_gap_or_a_kernel_of_a_real_recording_tells_its_line(qtbot, open_window):
    window = open_window(f"{shutil.copytree(SAMPLE, 'sample')}/sample.cpj::train-slow")
    pane = show(qtbot, window, "timeline")
    longest = gaps_table(pane.subject.trace, pane.subject.style, Progress()).record(0)
    click(qtbot, window, pane.view.drawing, on_busy_lane(pane, longest["start_ns"] + longest["duration_ns"] // 2))
    assert "standard_normal" in pane.details.place.text()

    pane.words.setText("gelu")
    pane.step()
    kernel = pane.figure.selected
    pane.choose_nothing()
    assert click_kernel(qtbot, window, pane, "gelu") == kernel
    assert pane.details.place.text().endswith("return x + functional.gelu(mixed)")


@needs_corpus
def test_an_imported_graph_tells_what_it_knows_and_one_click_keeps_its_steady_steps(qtbot, open_window):
    window = open_window(str(CORPUS / "kineto/cuda-graph.json.gz"))
    pane = show(qtbot, window, "timeline")
    click(qtbot, window, pane.view.drawing, on_busy_lane(pane, 4_976_000))
    assert pane.details.title.text().endswith("Launch cost")
    assert "queued already" in pane.details.note.text()
    assert "cudaprof record" in pane.details.note.text()
    act(qtbot, window, "next-event")
    assert pane.details.place.text() == "torch_cuda_graph_manual_capture.py, in train_with_cuda_graph"

    steady = window.view.filter_bar.steady
    click(qtbot, window, steady, steady.rect().center())
    assert (steady.isChecked(), window.view.header.totals.text().split()[0]) == (True, str(6 * 36))
    click(qtbot, window, steady, steady.rect().center())
    assert (steady.isChecked(), window.view.filter_bar.filter) == (False, Filter())
