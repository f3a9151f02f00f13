import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication
from support import act, column_texts, settle, show

from cudaprof.gui.views.code.annotated import OMISSION, margin_note
from cudaprof.gui.views.code.targets import NO_CODE
from cudaprof.results.table import Order


def stack_of(pane):
    return [pane.panel.stack.item(row).text() for row in range(pane.panel.stack.count())]


def choose(qtbot, window, name):
    pane = window.view.pane
    pane.view.select(int(pane.table.rows_named(name)[0]))
    settle(qtbot, window)


def test_the_top_line_is_shown_in_its_file_without_a_click(qtbot, window):
    pane = show(qtbot, window, "lines")
    assert column_texts(pane, "name") == ["train.py:2", "train.py:3", "train.py:7"]
    assert column_texts(pane, "kernel_ns")[:2] == ["4.80 ms", "800 µs"]
    source = pane.panel.source
    assert (pane.panel.place.text(), source.marked_line.number) == ("train.py:2", 2)
    assert [line.number for line in source.file.lines] == [1, 2, 3, 4, 5, 6, 7]
    assert stack_of(pane) == [
        "aten::mm",
        "AddmmBackward0",
        "aten::addmm",
        "mlp.up (Linear)",
        "train.py:2 in forward",
        "train.py:5 in <module>",
    ]
    assert not window.grab().isNull()


@pytest.mark.parametrize("key", ["functions", "modules"])
def test_the_main_costs_stand_first_and_stay_there_after_a_filter(qtbot, window, key):
    pane = show(qtbot, window, key)
    for name in ("gemm", "no such kernel", ""):
        window.view.filter_bar.narrow(name=name)
        settle(qtbot, window)
    header = pane.view.horizontalHeader()
    first_keys = [pane.table.columns[header.logicalIndex(place)].key for place in range(4)]
    assert first_keys == ["name", "inclusive_ns", "inclusive_percent", "inclusive_backward_percent"]


def test_the_margin_has_the_time_of_what_a_line_calls_and_its_waits(qtbot, window):
    source = show(qtbot, window, "lines").panel.source
    costs = {line.number: source.file.costs_of(line) for line in source.file.lines}
    assert (costs[5]["inclusive_ns"], costs[5]["kernel_ns"], costs[4]) == (5_600_000, 0, None)
    assert margin_note(costs[7]) == "waits 5.60 ms"
    assert "# &lt;b&gt;" in source.tooltip_of(1)


def test_the_source_follows_the_row_and_the_frame_and_a_sort_keeps_the_row(qtbot, window):
    pane = show(qtbot, window, "operators")
    choose(qtbot, window, "aten::relu")
    pane.sort(Order("name"))
    settle(qtbot, window)
    assert (pane.target.name, pane.panel.place.text()) == ("aten::relu", "train.py:3")
    pane.panel.stack.setCurrentRow(2)
    settle(qtbot, window)
    assert pane.panel.source.marked_line.text == "loss = forward(x)"


def test_one_switch_unfolds_the_libraries_in_the_stack_and_the_flame_graph(qtbot, window):
    pane = show(qtbot, window, "lines")
    pane.panel.libraries.click()
    assert "linear.py:134 in forward" in stack_of(pane)
    assert "linear.py:134 in forward" in show(qtbot, window, "flame-plot").plot.labels


def test_a_file_that_has_changed_gives_way_to_the_kept_lines(qtbot, window, script):
    script.write_text("import os\n" + script.read_text())
    panel = show(qtbot, window, "lines").panel
    texts = [line.text.strip() for line in panel.source.file.lines]
    assert texts[:4] == ["y = up(x)  # <b>", "return relu(y)", OMISSION, "loss = forward(x)"]
    assert panel.note.text().startswith("Only the lines that the session kept")


def test_the_copy_key_copies_source_while_that_has_the_focus(qtbot, window):
    source = show(qtbot, window, "lines").panel.source
    source.choose(4)
    source.setFocus()
    qtbot.keyClick(source, Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)
    settle(qtbot, window)
    assert QApplication.clipboard().text() == "loss = forward(x)"


def test_the_table_and_the_margin_obey_the_filter(qtbot, window):
    pane = show(qtbot, window, "lines")
    window.view.filter_bar.narrow(name="relu")
    settle(qtbot, window)
    source = pane.panel.source
    assert column_texts(pane, "name") == ["train.py:3"]
    assert source.file.costs_of(source.file.lines[4])["inclusive_ns"] == 800_000


def test_a_row_leads_to_its_kernels_and_one_of_them_back_with_its_own_stack(qtbot, window):
    lines = show(qtbot, window, "lines")
    act(qtbot, window, "to-timeline")
    timeline = window.view.pane
    assert timeline.count.text() == "16 matches"
    assert timeline.details.place.text().startswith("train.py:2  y = up(x)")
    timeline.set_option("legend", False)
    settle(qtbot, window)
    assert timeline.count.text() == "16 matches"

    act(qtbot, window, "to-code")
    assert (window.view.pane, lines.target.name, stack_of(lines)[0]) == (lines, "train.py:2", "aten::addmm")


def test_a_wait_on_the_timeline_leads_to_its_line(qtbot, window):
    timeline = show(qtbot, window, "timeline")
    timeline.words.setText("Synchronize")
    timeline.step()
    settle(qtbot, window)
    assert timeline.details.place.text().endswith("print(loss.item())")
    act(qtbot, window, "to-code")
    assert window.view.pane.target.name == window.view.pane.panel.place.text() == "train.py:7"


def test_a_kernel_leads_to_all_lines_that_launch_it_and_a_single_call_to_its_own(qtbot, window):
    calls = show(qtbot, window, "calls")
    calls.view.select(1)
    act(qtbot, window, "to-code")
    assert (window.view.pane.target.name, bool(window.view.filter_bar.filter)) == ("train.py:3", False)

    show(qtbot, window, "summary")
    choose(qtbot, window, "gemm")
    act(qtbot, window, "to-code")
    assert column_texts(window.view.pane, "name") == ["train.py:2"]


def test_a_session_without_stacks_says_how_to_get_them(qtbot, open_window, mixed_sqlite):
    window = open_window(mixed_sqlite)
    for key in ("lines", "flame-plot"):
        placeholder = show(qtbot, window, key).placeholder
        assert (placeholder.isVisible(), placeholder.title.text()) == (True, NO_CODE)
        assert "cudaprof record" in placeholder.detail.text()
    show(qtbot, window, "summary").view.select(0)
    assert not window.actions_by_id["to-code"].isEnabled()
