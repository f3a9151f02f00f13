"""The docked panes around the centre of the window."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow, QWidget

from cudaprof.gui.panes.output_pane import OutputPane

# By a dock's key, its name in users' saved layouts. These names must stay even if a dock's title changes.
# Any other dock is saved under its key.
_NAMES_IN_SAVED_LAYOUTS = {
    "sessions": "Sessions",
    "output": "Program Output",
    "values": "Values",
    "registers": "Registers",
    "stack": "Stack",
    "lanes": "All Lanes",
    "info": "CUDA Info",
    "memory": "Memory",
    "disassembly": "Disassembly",
    "breakpoints": "Breakpoints",
    "check": "Memory Check",
}


class Docks:
    """Holds what always surrounds the centre. A feature adds its own panes with `add`."""

    def __init__(self, window: QMainWindow, session_list: QWidget, output: OutputPane) -> None:
        self.window = window
        self.sessions = self.add("sessions", "Sessions", session_list, Qt.DockWidgetArea.LeftDockWidgetArea)
        self.output = self.add("output", "Program Output", output, Qt.DockWidgetArea.BottomDockWidgetArea)

    def add(self, key: str, title: str, widget: QWidget, area: Qt.DockWidgetArea) -> QDockWidget:
        """Docks the widget. Saved layouts find the dock by its `key`, so that must never change."""
        dock = QDockWidget(title, self.window)
        dock.setObjectName(_NAMES_IN_SAVED_LAYOUTS.get(key, key))
        dock.setWidget(widget)
        self.window.addDockWidget(area, dock)
        return dock
