"""The keyboard reaches every part of the window."""

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QApplication
from support import settle


def press(qtbot, window, *keys):
    for key in keys:
        combination = QKeySequence(key)[0]
        qtbot.keyClick(QApplication.focusWidget() or window, combination.key(), combination.keyboardModifiers())
        settle(qtbot, window)


def test_keys_turn_the_tabs_and_move_the_focus(qtbot, runs):
    runs.activateWindow()
    qtbot.waitUntil(runs.isActiveWindow)
    press(qtbot, runs, "Ctrl+Shift+Tab")
    assert runs.view.current.key == "sql"
    press(qtbot, runs, "Ctrl+3", "Ctrl+PgDown")
    assert runs.view.current.key == "kernels"
    press(qtbot, runs, "Alt+3", "Left", "Right", "Right", "Right")
    assert runs.view.current.key == "calls"
    press(qtbot, runs, "Alt+2", "Right", "Right")
    assert runs.view.current.key == "api"
    press(qtbot, runs, "Alt+4")
    assert runs.view.pane.view.hasFocus()
    press(qtbot, runs, "Ctrl+B", "Alt+1", "Up", "Up")
    assert (runs.view.entry, runs.tree.hasFocus()) == (runs.workspace.entries[0], True)


def test_tab_goes_from_the_sessions_through_the_filter_and_the_tabs_to_the_view(qtbot, runs):
    runs.activateWindow()
    qtbot.waitUntil(runs.isActiveWindow)
    press(qtbot, runs, "Ctrl+3", "Alt+1")
    view = runs.view
    stops = [view.filter_bar.name, view.tabs.main_row, view.tabs.views_row, view.pane.search, view.pane.view, runs.tree]
    visited = []
    while runs.tree not in visited and len(visited) < 40:
        runs.focusNextChild()
        visited.append(runs.focusWidget())
    assert [widget for widget in visited if widget in stops] == stops
