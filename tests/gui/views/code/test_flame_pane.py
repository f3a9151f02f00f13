from pathlib import Path

from plotting import details_of, painted_texts
from PySide6.QtCore import Qt
from support import act, cudaprof, settle, show

from cudaprof.gui.look.colours import BACKWARD, OPERATOR, OWN_CODE
from cudaprof.gui.views.code.flame_plot import fitted_module

UP = "train.py:2 in forward:  y = up(x)  # <b>"
RELU = "train.py:3 in forward:  return relu(y)"


def test_flames_are_as_wide_as_their_time_and_backward_follows_forward(qtbot, window):
    plot = show(qtbot, window, "flame-plot").plot
    levels = [[(plot.labels[flame], *plot.flames.stretch(flame)) for flame in level] for level in plot.flames.levels]
    assert levels[1] == [(UP, 0, 4_800_000), (RELU, 4_800_000, 5_600_000)]
    assert levels[4] == [("gemm", 0, 1_600_000), ("AddmmBackward0", 1_600_000, 4_800_000)]
    colours = dict(zip(plot.labels, plot.colours, strict=True))
    assert [colours[label] for label in (UP, "aten::addmm", "aten::mm")] == [OWN_CODE, OPERATOR, BACKWARD]


def test_a_click_zooms_to_a_flame_and_shows_its_line(qtbot, window):
    pane = show(qtbot, window, "flame-plot")
    point = pane.plot.rect_of(pane.plot.labels.index(RELU)).center()
    assert dict(pane.view.hit(point).facts)["GPU time"] == "800 µs (800,000 ns), 14.3% of all"
    pane.view.click(point, Qt.MouseButton.LeftButton)
    settle(qtbot, window)
    assert (pane.place.start, pane.place.end) == (4_800_000, 5_600_000)
    assert pane.source_panel.place.text() == "train.py:3"
    assert (RELU in painted_texts(pane), UP in painted_texts(pane)) == (True, False)


def test_a_narrow_flame_keeps_the_part_of_its_label_that_tells_it_apart(qtbot, window):
    pane = show(qtbot, window, "flame-plot")
    look = pane.view.look
    for label, kept in ((RELU, "train.py:3"), (RELU, ":3"), ("mlp.up (Linear)", "up"), ("aten::addmm", "addmm")):
        assert pane.plot.fitted_label(pane.plot.labels.index(label), look, look.width_of(kept) + 1) == kept


def test_a_module_that_has_only_a_number_keeps_its_class(qtbot, window):
    look = show(qtbot, window, "flame-plot").view.look
    assert fitted_module("net.2", "net.2 (Linear)", look, look.width_of("2 (Linear)") + 1) == "2 (Linear)"


def test_keys_go_from_flame_to_flame_and_zoom(qtbot, window):
    pane = show(qtbot, window, "flame-plot")
    window.activateWindow()
    qtbot.waitUntil(pane.view.hasFocus)
    seen = []
    for key in (Qt.Key.Key_Down, Qt.Key.Key_Right, Qt.Key.Key_Right, Qt.Key.Key_Return, Qt.Key.Key_Left):
        qtbot.keyClick(pane.view, key)
        seen.append((pane.plot.chosen.name, round(pane.place.width / 1000)))
    assert seen == [(UP, 5600), (RELU, 5600), (RELU, 5600), (RELU, 800), (UP, 4800)]
    qtbot.keyClick(pane.view, Qt.Key.Key_Escape)
    assert pane.place.width == 5_600_000


def test_a_search_counts_nested_flames_once(qtbot, window):
    pane = show(qtbot, window, "flame-plot")
    act(qtbot, window, "find")
    pane.words.setText("addmm")
    qtbot.keyClick(pane.words, Qt.Key.Key_Return)
    assert pane.count.text() == "2 flames, with 85.7% of the GPU time"


def test_a_flame_leads_to_its_kernels(qtbot, window):
    pane = show(qtbot, window, "flame-plot")
    pane.reveal(pane.plot.labels.index("AddmmBackward0"))
    act(qtbot, window, "to-timeline")
    assert window.view.pane.count.text() == "8 matches"
    assert ("Backward", "AddmmBackward0") in details_of(window.view.pane, "Stack")


def test_the_command_line_draws_it(add_session):
    cudaprof("plot", add_session("first"), "--view", "flame", "--set", "libraries", "-o", "flame.svg")
    assert "linear.py:134 in forward" in Path("flame.svg").read_text()
