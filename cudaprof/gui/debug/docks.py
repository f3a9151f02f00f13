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

# The panes by their keys, which `DebugDocks.show` takes.
TITLES = {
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
_LAYOUT_NAME = "debugging"
# Shares of the window when debugging for the first time, by the keys of the panes.
_WIDTHS_PERCENT = {"values": 30}
_HEIGHTS_PERCENT = {"values": 40, "stack": 18, "lanes": 28}


class DebugDocks:
    """The debugger's panes and its toolbar. `standing` has the docks that the window always has.

    The window has one arrangement of docks while debugging and another at all other times, and remembers both.
    """

    def __init__(
        self,
        *,
        standing: Docks,
        debugging: Debugging,
        sources: SourcePages,
        actions: Actions,
        tasks: Tasks,
        preferences: Preferences,
    ) -> None:
        self._permanent_docks = standing
        self._window = standing.window
        self._debugging = debugging
        self._preferences = preferences
        self._usual_layout: QByteArray | None = None  # The arrangement to go back to. None unless debugging.

        self.toolbar = DebugToolbar(debugging, actions)
        self.values = ValuesPane(debugging)
        self.registers = RegistersPane(debugging)
        self.stack = StackPane(debugging)
        self.lanes = LanesPane(debugging)
        self.info = InfoPane(debugging)
        self.memory = MemoryPane(debugging)
        self.disassembly = DisassemblyPane(debugging)
        self.check = CheckPane(debugging, actions, tasks)
        self.check.place_wanted.connect(sources.open)
        self.breakpoints = BreakpointsPane(debugging, actions, lambda: [page.path for page in sources.pages])
        self.breakpoints.place_wanted.connect(sources.open)

        self._docks: dict[str, QDockWidget] = {}
        self._add_docks()
        self._window.addToolBarBreak()
        self._window.addToolBar(self.toolbar)
        self.toolbar.hide()
        debugging.changed.connect(self._follow_state)

    def show(self, key: str) -> None:
        """Brings a pane to the front."""
        self._docks[key].show()
        self._docks[key].raise_()

    def hide_all(self) -> None:
        for dock in self._docks.values():
            dock.hide()

    def _add_docks(self) -> None:
        at_the_side = {"values": self.values, "registers": self.registers, "stack": self.stack}
        at_the_bottom = {
            "lanes": self.lanes,
            "info": self.info,
            "memory": self.memory,
            "disassembly": self.disassembly,
            "breakpoints": self.breakpoints,
            "check": self.check,
        }
        for key, side_pane in at_the_side.items():
            self._add_dock(key, side_pane, Qt.DockWidgetArea.RightDockWidgetArea)
        for key, bottom_pane in at_the_bottom.items():
            self._add_dock(key, bottom_pane, Qt.DockWidgetArea.BottomDockWidgetArea)
        self._window.tabifyDockWidget(self._docks["values"], self._docks["registers"])
        for key in at_the_bottom:
            self._window.tabifyDockWidget(self._permanent_docks.output, self._docks[key])

    def _add_dock(self, key: str, pane: QWidget, area: Qt.DockWidgetArea) -> None:
        dock = self._permanent_docks.add(key, TITLES[key], pane, area)
        dock.hide()
        if isinstance(pane, DebugPane):
            dock.visibilityChanged.connect(pane.set_in_view)
        self._docks[key] = dock

    def _follow_state(self) -> None:
        """Changes the window's arrangement when debugging begins or ends."""
        is_debugging = self._debugging.state is not State.OFF
        if is_debugging and self._usual_layout is None:
            self._usual_layout = self._window.saveState()
            if not self._window.restoreState(self._preferences.layout(_LAYOUT_NAME)):
                self._arrange_for_the_first_time()
            self.toolbar.show()
        elif not is_debugging and self._usual_layout is not None:
            self._preferences.remember_layout(_LAYOUT_NAME, self._window.saveState())
            self._window.restoreState(self._usual_layout)
            self._usual_layout = None

    def _arrange_for_the_first_time(self) -> None:
        self._permanent_docks.sessions.hide()
        for key, dock in self._docks.items():
            dock.setVisible(key != "check")
        self._permanent_docks.output.show()
        self.show("values")
        self.show("lanes")
        self._resize(_WIDTHS_PERCENT, self._window.width(), Qt.Orientation.Horizontal)
        self._resize(_HEIGHTS_PERCENT, self._window.height(), Qt.Orientation.Vertical)

    def _resize(self, percents: dict[str, int], whole_px: int, orientation: Qt.Orientation) -> None:
        docks = [self._docks[key] for key in percents]
        sizes_px = [whole_px * percent // 100 for percent in percents.values()]
        self._window.resizeDocks(docks, sizes_px, orientation)
