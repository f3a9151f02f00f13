"""Shows what the program of the active session wrote when it was recorded."""

from PySide6.QtCore import QObject

from cudaprof.gui.panes.output_pane import OutputPane
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Entry
from cudaprof.sessions.opening import read_output
from cudaprof.system.progress import Progress


class StoredOutput(QObject):
    """Reads a run's output off the UI thread, unless the pane holds that output already."""

    def __init__(self, pane: OutputPane, tasks: Tasks) -> None:
        super().__init__(pane)
        self._pane = pane
        self._tasks = tasks
        self._shown: Entry | None = None

    def forget(self) -> None:
        """Notes that something else has been written into the pane."""
        self._shown = None

    def show(self, entry: Entry | None) -> None:
        if entry == self._shown:
            return
        self._shown = entry

        def read(_: Progress) -> str:
            return read_output(entry.file, entry.session, entry.run) if entry else ""

        def done(text: str) -> None:
            if entry and entry.session.settings:  # An imported session has no settings.
                self._pane.show_output(text, when_empty="The program wrote nothing.")
            else:
                self._pane.show_output(text, when_empty="A recorded program's output appears here.")

        self._tasks.start(self, "Reading the output", read, done, slot="output")
