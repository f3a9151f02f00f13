"""A recording started from the window."""

import codecs
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, Signal

from cudaprof.collector.control import Control, Output, Status
from cudaprof.collector.settings import NEXT_FRAME, Settings
from cudaprof.gui.state.tasks import Tasks
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Recorded, Session
from cudaprof.results.units import counted
from cudaprof.sessions.recording.record import record
from cudaprof.sessions.recording.remote import fetch
from cudaprof.system.progress import Progress


class Recorder(QObject):
    """Runs one recording at a time off the UI thread. It ends with `finished`, or else with `failed`."""

    # This carries the command line.
    started = Signal(str)
    # This carries a line on how far the recording has come, and the `Status` that it words.
    progressed = Signal(str, object)
    output_arrived = Signal(str)
    # This carries a remark for the user, such as that the connection was lost.
    noticed = Signal(str)
    finished = Signal(object)
    failed = Signal(str)

    def __init__(self, tasks: Tasks, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._tasks = tasks
        self._control: Control | None = None
        self._stands_by = False
        self._frame: int | None = None  # The graphics frame to capture: a number, `NEXT_FRAME`, or None for none.

    @property
    def running(self) -> bool:
        return self._control is not None

    @property
    def why_busy(self) -> str:
        return "A recording is running." if self.running else ""

    @property
    def stands_by(self) -> bool:
        return self.running and self._stands_by

    @property
    def hides_sessions(self) -> bool:
        """Whether it takes up the window. A program that stands by does not, since it gives sessions as it runs."""
        return self.running and not self._stands_by

    @property
    def awaits_capture(self) -> bool:
        return self.running and self._frame == NEXT_FRAME

    def start(self, file: ProjectFile, settings: Settings, name: str | None, keep_settings: bool) -> None:
        """Starts to record a session. With `keep_settings`, the settings are also saved as the project's."""

        def run(control: Control, progress: Progress) -> Recorded:
            if keep_settings:
                file.change(lambda project: replace(project, settings=settings))
            return record(file, file.placed(settings), name, control, progress)

        self._follow(settings, run)

    def fetch(self, file: ProjectFile, session: Session) -> None:
        """Reconnects to a session that is still on its host. It is followed like a recording, and Stop stops it."""
        assert session.settings
        self._follow(session.settings, partial(fetch, file, session))

    def _follow(self, settings: Settings, run: Callable[[Control, Progress], Recorded]) -> None:
        self._frame = settings.frame
        self._stands_by = settings.stands_by
        control = Control(Output.LOG_ONLY, on_notice=self.noticed.emit)
        self._control = control
        log = _LogReader()

        def on_status(progress: Progress, status: Status) -> None:
            text = _describe(status, settings, control.stop_requested)
            progress.report(text, _fraction_done(status, settings))
            self.progressed.emit(text, status)
            # An extra pass runs the program once more, such as for counters. Its output is not shown.
            if not status.extra_pass and (output := log.read_new(status)):
                self.output_arrived.emit(output)

        def work(progress: Progress) -> Recorded:
            control.on_status = partial(on_status, progress)
            return run(control, progress)

        self._tasks.start(self, "Starting the program", work, self._on_done, self._on_failure, cancellable=False)
        if settings.host:
            self.started.emit(f"{settings.host}: {settings.command_line}")
        else:
            self.started.emit(settings.command_line)

    def stop(self) -> None:
        if self._control:
            self._control.stop_requested = True

    def capture_frame(self) -> None:
        if self._control:
            self._control.capture_requested = True

    def _on_done(self, recorded: Recorded) -> None:
        self._control = None
        self.finished.emit(recorded)

    def _on_failure(self, message: str) -> None:
        self._control = None
        self.failed.emit(message)


class _LogReader:
    """Reads the logs of a recording's runs while they grow."""

    def __init__(self) -> None:
        self._read_bytes_by_run: dict[int, int] = {}
        # A read may end in the middle of a character.
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def read_new(self, status: Status) -> str:
        """Returns what the present run has written since the last call."""
        if not status.log.exists():
            return ""
        with status.log.open("rb") as log:
            log.seek(self._read_bytes_by_run.get(status.run, 0))
            written = log.read()
            self._read_bytes_by_run[status.run] = log.tell()
        return self._decoder.decode(written)


def _fraction_done(status: Status, settings: Settings) -> float | None:
    if not settings.time_limit_s:
        return None
    return min(1, status.elapsed_s / settings.time_limit_s)


def _describe(status: Status, settings: Settings, is_stopping: bool) -> str:
    """Returns a line such as "Recording run 2 of 3: 12 s, 4,000 kernels"."""
    elapsed = f"{status.elapsed_s:.0f} s"
    if settings.frame == NEXT_FRAME:
        return f"Waiting for Capture Next Frame (F12): {elapsed}"
    if settings.frame is not None:
        return f"Waiting for frame {settings.frame}: {elapsed}"
    if status.extra_pass:
        doing = "Stopping" if is_stopping else status.extra_pass.activity
        return f"{doing}: {elapsed}"

    doing = "Stopping" if is_stopping else "Recording"
    if settings.repeats > 1:
        doing += f" run {status.run} of {settings.repeats}"
    if status.kernels is None:
        return f"{doing}: {elapsed}"
    return f"{doing}: {elapsed}, {counted(status.kernels, 'kernel')}"
