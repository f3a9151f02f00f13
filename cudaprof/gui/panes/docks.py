"""The toolbar and the docked panes around the centre of the window."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow, QWidget

from cudaprof.gui.panes.output_pane import OutputPane


class Docks:
    """Holds what always surrounds the centre. A feature adds its own panes with `add`."""

    def __init__(self, window: QMainWindow, session_list: QWidget, output: OutputPane) -> None:
        self.window = window
        self.toolbar = window.addToolBar("Toolbar")
        self.sessions = self.add("Sessions", session_list, Qt.DockWidgetArea.LeftDockWidgetArea)
        self.output = self.add("Program Output", output, Qt.DockWidgetArea.BottomDockWidgetArea)

    def add(self, title: str, widget: QWidget, area: Qt.DockWidgetArea) -> QDockWidget:
        """Docks the widget. The title also names the dock in the remembered layout."""
        dock = QDockWidget(title, self.window)
        dock.setObjectName(title)
        dock.setWidget(widget)
        self.window.addDockWidget(area, dock)
        return dock
