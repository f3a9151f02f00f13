import shutil
import sqlite3
from contextlib import closing

import pytest
from plotting import with_options
from PySide6.QtCore import QPointF, Qt
from support import RUNS, act, column_texts, settle, show


def colour_at(pane, point):
    return pane.view.drawing.grab().toImage().pixelColor(point.toPoint()).rgb() & 0xFFFFFF


def test_options_are_remembered(qtbot, window, open_window, mixed_sqlite):
    pane = show(qtbot, window, "width-plot")
    act(qtbot, window, "options")
    qtbot.keyClick(pane.panel.controls["split"], Qt.Key.Key_End)
    again = show(qtbot, open_window(mixed_sqlite), "width-plot")
    assert again.options["split"] == "stream"
    assert again.panel.isVisible()
    assert len(again.figure.shelves[0].drawings) > 1


def test_side_by_side_height_plots_share_a_scale_on_request(qtbot, open_window, tmp_path):
    window = open_window(shutil.copytree(RUNS, tmp_path / "sample") / "sample.cpj")
    show(qtbot, window, "height-plot")
    window.views.show_beside(window.workspace.entries[0])
    settle(qtbot, window)
    panes = window.views.main.pane, window.views.beside.pane
    separate_ns = [pane.figure.top_ns for pane in panes]
    assert separate_ns[0] != separate_ns[1]
    with_options(qtbot, window, "height-plot", shared_scale=True)
    assert panes[0].figure.top_ns == panes[1].figure.top_ns >= max(separate_ns)
    act(qtbot, window, "taller")
    zoomed_ns, shared_ns = sorted(pane.figure.top_ns for pane in panes)
    assert shared_ns == 2 * zoomed_ns
    act(qtbot, window, "close-beside")
    assert window.views.count() == 1


def test_a_bar_of_the_height_plot_is_as_high_as_its_call_took_long(qtbot, window):
    gpu_ns = show(qtbot, window, "calls").table.data["gpu_ns"].to_pylist()
    longest = gpu_ns.index(max(gpu_ns))
    pane = show(qtbot, window, "height-plot")
    below_tip = pane.figure.chart.point_of(longest + 1, 0.99 * gpu_ns[longest])
    hit = pane.view.hit(below_tip)
    assert (hit.target.index, hit.facts[0]) == (longest, ("Call", str(longest + 1)))
    assert colour_at(pane, below_tip) == pane.subject.colours.of(hit.name)
    assert colour_at(pane, below_tip - QPointF(0, 10)) != pane.subject.colours.of(hit.name)


def test_a_table_leads_to_a_kernels_histogram(qtbot, window):
    table = show(qtbot, window, "kernels")
    table.view.selectRow(column_texts(table, "calls").index("24"))
    act(qtbot, window, "plot-histogram")
    pane = window.view.pane
    binned = pane.figure.binned
    assert (pane.figure.name[:4], binned.counts.sum()) == ("node", 24)
    fullest = binned.counts.argmax()
    in_bar = pane.figure.chart.point_of(binned.edges_ns[fullest : fullest + 2].mean(), 0.9 * binned.counts[fullest])
    assert dict(pane.view.hit(in_bar).facts)["Calls"] == str(binned.counts[fullest])
    assert colour_at(pane, in_bar) == pane.figure.colour


def test_a_dot_among_the_durations_stands_for_its_call(qtbot, window):
    pane = show(qtbot, window, "durations-plot")
    timed = pane.figure.durations
    longest = timed.gpu_ns.argmax()
    dot = pane.figure.chart.point_of(timed.starts_ns[longest], timed.gpu_ns[longest])
    assert pane.view.hit(dot).target.index == timed.calls[longest]
    assert pane.figure.colour in [colour_at(pane, dot + QPointF(dx, 0)) for dx in range(-3, 4)]


@pytest.fixture
def without_launches_or_known_gpu(mixed_sqlite):
    with closing(sqlite3.connect(mixed_sqlite)) as database, database:
        database.execute("UPDATE TARGET_INFO_GPU SET computeMajor = 99")
        database.execute("DROP TABLE CUPTI_ACTIVITY_KIND_RUNTIME")
    return mixed_sqlite


def test_options_that_the_data_cannot_serve_are_disabled_and_say_why(qtbot, open_window, without_launches_or_known_gpu):
    window = open_window(without_launches_or_known_gpu)
    panel = with_options(qtbot, window, "width-plot", cpu=True, occupancy=True).panel
    assert [key for key, control in panel.controls.items() if not control.isEnabled()] == ["cpu", "occupancy"]
    assert "architecture" in panel.reasons["occupancy"].text()
