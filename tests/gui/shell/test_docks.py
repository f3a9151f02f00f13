"""Saved layouts outlast a change of a dock's title."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow

from cudaprof.gui.debug.docks import TITLES

# Versions that saved each dock under its title had these.
SAVED_NAMES = [
    "Sessions",
    "Program Output",
    "Values",
    "Registers",
    "Stack",
    "All Lanes",
    "CUDA Info",
    "Memory",
    "Disassembly",
    "Breakpoints",
    "Memory Check",
]
TOP = Qt.DockWidgetArea.TopDockWidgetArea


def test_a_layout_saved_under_the_titles_is_restored_though_they_are_reworded(qtbot, open_window, monkeypatch):
    earlier = QMainWindow()
    qtbot.addWidget(earlier)
    for name in SAVED_NAMES:
        earlier.addDockWidget(TOP, QDockWidget(name, earlier, objectName=name))

    for key, title in TITLES.items():
        monkeypatch.setitem(TITLES, key, f"{title}, reworded")
    window = open_window()
    assert window.debug.panes
    assert window.restoreState(earlier.saveState())
    at_the_top = [dock for dock in window.findChildren(QDockWidget) if window.dockWidgetArea(dock) == TOP]
    assert len(at_the_top) == len(SAVED_NAMES)
    assert "Stack, reworded" in [dock.windowTitle() for dock in at_the_top]
