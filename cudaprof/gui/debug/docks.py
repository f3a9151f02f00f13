"""The debugger's panes around the window. They are made when first needed, which keeps the window's start quick."""

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import QDockWidget, QWidget

from cudaprof.gui.debug.breakpoints_pane import BreakpointsPane
from cudaprof.gui.debug.check_pane import CheckPane
from cudaprof.gui.debug.debugging import Debugging, State
from cudaprof.gui.debug.disassembly_pane import DisassemblyPane
from cudaprof.gui.debug.info_pane import InfoPane
from cudaprof.gui.debug.lanes_pane import LanesPane
from cudaprof.gui.debug.memory_pane import MemoryPane
from cudaprof.gui.debug.pane import DebugPane
from cudaprof.gui.debug.stack_pane import StackPane
from cudaprof.gui.debug.toolbar import DebugToolbar
from cudaprof.gui.debug.values_pane import RegistersPane, ValuesPane
from cudaprof.gui.editor.pages import SourcePages
from cudaprof.gui.panes.docks import Docks
from cudaprof.gui.state.actions import Actions
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks

TITLES = {
    **{"values": "Values", "registers": "Registers", "stack": "Stack", "lanes": "All Lanes", "info": "CUDA Info"},
    **{"memory": "Memory", "disassembly": "Disassembly", "breakpoints": "Breakpoints", "check": "Memory Check"},
}
_AT_THE_SIDE = ("values", "registers", "stack")
_LAYOUT = "debugging"


class DebugDocks:
    """The window has one arrangement for debugging and one for the rest, and remembers both."""

    def __init__(
        self,
        standing: Docks,
        debugging: Debugging,
        sources: SourcePages,
        actions: Actions,
        tasks: Tasks,
        preferences: Preferences,
    ) -> None:
        self._standing = standing
        self._debugging = debugging
        self._preferences = preferences
        self._window = window = standing.window
        self._usual: QByteArray | None = None
        self.toolbar = DebugToolbar(debugging, actions)
        self.values, self.registers, self.stack = ValuesPane(debugging), RegistersPane(debugging), StackPane(debugging)
        self.lanes, self.info, self.memory = LanesPane(debugging), InfoPane(debugging), MemoryPane(debugging)
        self.disassembly, self.check = DisassemblyPane(debugging), CheckPane(debugging, actions, tasks)
        self.breakpoints = BreakpointsPane(debugging, actions, lambda: [page.path for page in sources.pages])
        self.docks = {key: self._dock(key, getattr(self, key)) for key in TITLES}
        for pane in (self.breakpoints, self.check):
            pane.place_wanted.connect(sources.open)
        window.tabifyDockWidget(self.docks["values"], self.docks["registers"])
        for key in [key for key in TITLES if key not in _AT_THE_SIDE]:
            window.tabifyDockWidget(self._standing.output, self.docks[key])
        window.addToolBarBreak()
        window.addToolBar(self.toolbar)
        self.toolbar.hide()
        debugging.changed.connect(self._follow_state)

    def _dock(self, key: str, pane: QWidget) -> QDockWidget:
        areas = Qt.DockWidgetArea
        dock = self._standing.add(
            TITLES[key], pane, areas.RightDockWidgetArea if key in _AT_THE_SIDE else areas.BottomDockWidgetArea
        )
        dock.hide()
        if isinstance(pane, DebugPane):
            dock.visibilityChanged.connect(pane.set_in_view)
        return dock

    def show(self, key: str) -> None:
        self.docks[key].show()
        self.docks[key].raise_()

    def _follow_state(self) -> None:
        window, is_debugging = self._window, self._debugging.state is not State.OFF
        if is_debugging and self._usual is None:
            self._usual = window.saveState()
            if not window.restoreState(self._preferences.layout(_LAYOUT)):
                self._arrange()
            self.toolbar.show()
            self._standing.toolbar.hide()
        elif not is_debugging and self._usual is not None:
            self._preferences.remember_layout(_LAYOUT, window.saveState())
            window.restoreState(self._usual)
            self._usual = None

    def _arrange(self) -> None:
        window, docks = self._window, self.docks
        self._standing.sessions.hide()
        for dock in (*docks.values(), self._standing.output):
            dock.setVisible(dock is not docks["check"])
        self.show("values")
        self.show("lanes")
        window.resizeDocks([docks["values"]], [window.width() * 3 // 10], Qt.Orientation.Horizontal)
        heights = [window.height() * percent // 100 for percent in (40, 18, 28)]
        window.resizeDocks([docks["values"], docks["stack"], docks["lanes"]], heights, Qt.Orientation.Vertical)

    def hide_all(self) -> None:
        for dock in self.docks.values():
            dock.hide()
