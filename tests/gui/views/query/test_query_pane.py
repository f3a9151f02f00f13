"""The SQL view."""

from PySide6.QtCore import Qt
from support import act, column_texts, settle, show


def test_the_query_pane_runs_sorts_and_explains_a_mistake(qtbot, window):
    pane = show(qtbot, window, "sql")
    assert "memcpy HtoD" in column_texts(pane, "name")
    pane.editor.setPlainText("SELECT stream, count(*) AS calls FROM kernels GROUP BY 1 ORDER BY 2")
    act(qtbot, window, "query")
    calls = column_texts(pane, "calls")
    assert (sum(map(int, calls)), calls) == (43, sorted(calls, key=int))
    pane.view.horizontalHeader().sectionClicked.emit(1)
    settle(qtbot, window)
    assert column_texts(pane, "calls") == calls[::-1]
    pane.editor.setPlainText("SELECT <b>")
    qtbot.mouseClick(pane.run_button, Qt.MouseButton.LeftButton)
    settle(qtbot, window)
    assert "syntax error" in pane.placeholder.detail.text()


def test_selected_rows_of_a_result_are_added_up_where_that_makes_sense(qtbot, window):
    pane = show(qtbot, window, "sql")
    pane.editor.setPlainText(
        """SELECT stream, count(*) AS calls, min(grid_x), max(gpu_ns) AS max_ns, avg(gpu_ns), 9e18::BIGINT AS huge
           FROM kernels GROUP BY stream"""
    )
    act(qtbot, window, "query")
    pane.view.selectAll()
    settle(qtbot, window)
    assert {column.key: text for column, text in pane.total_row.texts.items()} == {
        "calls": "43",
        "min(grid_x)": min(column_texts(pane, "min(grid_x)"), key=int),
        "max_ns": max(column_texts(pane, "max_ns"), key=int),
    }
