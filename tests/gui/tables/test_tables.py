import csv

import numpy as np
import pyarrow as pa
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication
from support import column_texts, settle, show

from cudaprof.analysis.catalogue import TABLES
from cudaprof.gui.tables.model import Content
from cudaprof.gui.tables.view import TableView
from cudaprof.results import columns
from cudaprof.results.table import Order, Table


def click_header(qtbot, window, key):
    view = window.view.pane.view
    header, section = view.horizontalHeader(), [column.key for column in view.model().columns].index(key)
    at = QPoint(header.sectionViewportPosition(section) + 15, 5)
    qtbot.mouseClick(header.viewport(), Qt.MouseButton.LeftButton, pos=at)
    settle(qtbot, window)


@pytest.mark.parametrize(
    ("key", "rows"), [("summary", 8), ("kernels", 4), ("memcopies", 4), ("api", 16), ("calls", 52), ("ranges", 4)]
)
def test_each_table_is_a_sound_model_whose_headers_explain_themselves(qtbot, qtmodeltester, window, key, rows):
    model = show(qtbot, window, key).view.model()
    qtmodeltester.check(model)
    assert model.rowCount() == rows
    assert all(
        model.headerData(n, Qt.Orientation.Horizontal, Qt.ItemDataRole.ToolTipRole) for n in range(model.columnCount())
    )


def test_a_header_click_sorts_by_value_and_a_second_reverses(qtbot, window):
    pane = show(qtbot, window, "kernels")
    click_header(qtbot, window, "calls")
    assert column_texts(pane, "calls") == ["24", "10", "5", "4"]
    click_header(qtbot, window, "calls")
    assert column_texts(pane, "calls") == ["4", "5", "10", "24"]


def test_filter_copy_and_export_agree_and_keep_exact_values(qtbot, window, answer, tmp_path):
    pane = show(qtbot, window, "summary")
    pane.search.setText("SCALE")
    qtbot.waitUntil(lambda: pane.count.text() == "2 of 8 rows")
    pane.view.selectAll()
    window.actions_by_id["copy"].trigger()
    answer(save=tmp_path / "out.csv")
    window.actions_by_id["export"].trigger()
    settle(qtbot, window)
    exported = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert exported == list(csv.DictReader(QApplication.clipboard().text().splitlines(), delimiter="\t"))
    assert [(row["name"], row["total_ns"]) for row in exported] == [
        ("void scale<float>(float*, float)", "34368"),
        ("void scale<double>(double*, double)", "29824"),
    ]


def test_the_search_takes_patterns_and_survives_a_half_typed_expression(qtbot, window):
    pane = show(qtbot, window, "summary")
    for text, count_text in (("blur|htod", "2 of 8 rows"), ("re:(blur", '"(blur" is no'), ("re:^memc", "3 of 8 rows")):
        pane.search.setText(text)
        qtbot.keyClick(pane.search, Qt.Key.Key_Return)
        settle(qtbot, window)
        assert pane.count.text().startswith(count_text)
    assert window.banners.texts == []


def test_a_filter_that_matches_nothing_says_so(qtbot, window):
    pane = show(qtbot, window, "summary")
    pane.search.setText("nothing")
    qtbot.waitUntil(pane.placeholder.isVisible)
    assert pane.placeholder.title.text() == "No row matches the search."


def test_the_name_style_reaches_every_table_and_is_remembered(qtbot, window, open_window, mixed_sqlite):
    window.actions_by_id["names.base"].trigger()
    for kind in TABLES:
        if kind.key in ("summary", "kernels", "calls"):
            assert "scale" in column_texts(show(qtbot, window, kind.key), "name")
    assert open_window(mixed_sqlite).actions_by_id["names.base"].isChecked()


def test_a_name_stays_text_in_its_tooltip(qtbot, window):
    tip = show(qtbot, window, "kernels").view.model().index(0, 0).data(Qt.ItemDataRole.ToolTipRole)
    assert "scale&lt;float&gt;" in tip


def test_select_all_asks_about_few_of_a_million_rows(qtbot, monkeypatch):
    table = Table.of((columns.CALLS,), pa.table({"calls": np.arange(10**6)}), Order("calls"))
    view = TableView()
    qtbot.addWidget(view)
    view.show_content(Content.of(table, None, ""))
    asked = []
    monkeypatch.setattr(type(view.table_model), "rowCount", lambda *_: asked.append(1) or 10**6)
    view.show()
    view.selectAll()
    view.grab()
    assert len(view.selected_rows()) == 10**6
    assert 0 < len(asked) < 20_000


def press(qtbot, window, key, modifier=Qt.KeyboardModifier.NoModifier):
    popup = QApplication.activePopupWidget()
    qtbot.keyClick(popup.focusWidget() if popup else window.focusWidget(), key, modifier)
    settle(qtbot, window)


def focused_table(qtbot, window, key):
    pane = show(qtbot, window, key)
    qtbot.waitUntil(window.isActiveWindow)
    pane.view.setFocus()
    pane.view.select(int(pane.view.table_model.rows[0]))
    return pane


def test_keys_sort_by_the_column_of_the_cursor(qtbot, window):
    pane = focused_table(qtbot, window, "kernels")
    press(qtbot, window, Qt.Key.Key_Right)
    press(qtbot, window, Qt.Key.Key_F4)
    assert column_texts(pane, "calls") == ["24", "10", "5", "4"]
    press(qtbot, window, Qt.Key.Key_F4)
    assert column_texts(pane, "calls") == ["4", "5", "10", "24"]


def test_keys_open_the_menu_at_the_cursor(qtbot):
    view = TableView()
    qtbot.addWidget(view)
    view.show_content(Content.of(Table.of((columns.CALLS,), pa.table({"calls": [1, 2]}), Order("calls")), None, ""))
    view.select(1)
    with qtbot.waitSignal(view.customContextMenuRequested) as asked:
        qtbot.keyClick(view, Qt.Key.Key_F10, Qt.KeyboardModifier.ShiftModifier)
    assert view.indexAt(asked.args[0]).row() == 1


def test_a_hidden_column_is_remembered_and_not_copied(qtbot, window, open_window, mixed_sqlite):
    pane = focused_table(qtbot, window, "summary")
    press(qtbot, window, Qt.Key.Key_F4, Qt.KeyboardModifier.ShiftModifier)
    press(qtbot, window, Qt.Key.Key_Space)
    press(qtbot, window, Qt.Key.Key_Escape)
    assert (pane.view.isColumnHidden(1), pane.columns_button.text()) == (True, "Columns (1 hidden)")
    pane.copy()
    settle(qtbot, window)
    assert QApplication.clipboard().text().startswith("name\ttotal_ns\t")
    assert window.statusBar().currentMessage() == "Copied 1 row without 1 hidden column."

    again = open_window(mixed_sqlite)
    assert show(qtbot, again, "kernels").view.hidden_columns == []
    pane = show(qtbot, again, "summary")
    assert pane.view.hidden_columns == [columns.CALLS]
    pane.columns_button.click()
    chooser = QApplication.activePopupWidget()
    chooser.show_all.click()
    chooser.close()
    assert not pane.view.isColumnHidden(1)
    assert pane.view.columnWidth(1) > 0


def test_selected_rows_are_added_up_alike_in_the_summary_and_as_single_calls(qtbot, window):
    totals = {}
    for key in ("summary", "calls"):
        pane = focused_table(qtbot, window, key)
        assert not pane.total_row.isVisible()
        press(qtbot, window, Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
        assert pane.total_row.isVisible()
        totals[key] = pane.total_row.texts
    assert (totals["summary"][columns.CALLS], totals["summary"][columns.SHARE]) == ("52", "100.0%")
    assert totals["summary"][columns.TOTAL] == totals["calls"][columns.GPU_TIME]
    assert pane.total_row.title == "52 rows selected"
    click_header(qtbot, window, "gpu_ns")
    assert not pane.total_row.isVisible()
