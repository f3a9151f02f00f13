"""The ways from the overview, the gaps and a comparison to the user's lines."""

from pathlib import Path

from plotting import click_link, painted_texts
from support import act, column_texts, settle, show


def test_a_top_line_of_the_overview_leads_to_its_row(qtbot, window):
    assert any(text.startswith("Recording itself causes") for text in painted_texts(window.view.pane))
    lines = click_link(qtbot, window, "train.py:3")
    assert lines.target.name == lines.panel.place.text() == "train.py:3"


def test_a_finding_leads_to_its_line_even_if_that_launches_nothing(qtbot, window):
    lines = click_link(qtbot, window, "train.py:6  load()")
    assert (lines.target, lines.panel.source.marked_line.text) == (None, "load()")


def test_a_gap_shows_its_line_and_leads_to_its_stretch(qtbot, window):
    gaps = show(qtbot, window, "gaps")
    assert (column_texts(gaps, "duration_ns")[0], gaps.panel.place.text()) == ("9.30 ms", "train.py:6")
    act(qtbot, window, "to-timeline")
    start_ns, end_ns = window.view.pane.place.measured
    assert end_ns - start_ns == 9_300_000


def test_the_line_that_changed_most_leads_to_its_source_and_its_kernels(qtbot, add_session, open_window):
    add_session("base")
    window = open_window(add_session("new", relu_us=300) + "::new")
    changes = show(qtbot, window, "changed-lines")
    assert (column_texts(changes, "name")[0], column_texts(changes, "change_percent")[0]) == ("train.py:3", "+200.0%")
    changes.view.select(int(changes.table.rows()[0]))
    act(qtbot, window, "to-timeline")
    assert window.view.pane.count.text() == "8 matches"
    act(qtbot, window, "back")
    changes.jump_wanted.emit()
    settle(qtbot, window)
    assert window.view.pane.panel.place.text() == "train.py:3"


def test_the_menu_saves_the_report(qtbot, window, answer):
    answer(save=Path("report.md"))
    act(qtbot, window, "session-report")
    assert "train.py:2" in Path("report.md").read_text()
