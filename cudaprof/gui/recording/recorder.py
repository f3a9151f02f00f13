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
    started = Signal(str)
    progressed = Signal(str)
    output_arrived = Signal(str)
    noticed = Signal(str)
    finished = Signal(object)
    failed = Signal(str)

    def __init__(self, tasks: Tasks, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._tasks = tasks
        self._control: Control | None = None
        self._frame: int | None = None

    @property
    def running(self) -> bool:
        return self._control is not None

    @property
    def why_busy(self) -> str:
        return "A recording is running." if self.running else ""

    @property
    def awaits_capture(self) -> bool:
        return self.running and self._frame == NEXT_FRAME

    def start(self, file: ProjectFile, settings: Settings, name: str | None, keep_settings: bool) -> None:
        def run(control: Control, progress: Progress) -> Recorded:
            if keep_settings:
                file.change(lambda project: replace(project, settings=settings))
            return record(file, file.placed(settings), name, control, progress)

        self._follow(settings, run)

    def fetch(self, file: ProjectFile, session: Session) -> None:
        """It goes on as the recording that it was, and Stop stops its program."""
        assert session.settings
        self._follow(session.settings, partial(fetch, file, session))

    def _follow(self, settings: Settings, run: Callable[[Control, Progress], Recorded]) -> None:
        self._frame = settings.frame
        control = self._control = Control(Output.LOG_ONLY, on_notice=self.noticed.emit)

        def work(progress: Progress) -> Recorded:
            read_bytes: dict[int, int] = {}
            decode = codecs.getincrementaldecoder("utf-8")(errors="replace").decode

            def on_status(status: Status) -> None:
                text = _describe(status, settings, control.stop_requested)
                progress.report(text, settings.time_limit_s and min(1, status.elapsed_s / settings.time_limit_s))
                self.progressed.emit(text)
                if status.log.exists() and not status.extra_pass:
                    with status.log.open("rb") as log:
                        log.seek(read_bytes.get(status.run, 0))
                        if data := log.read():
                            self.output_arrived.emit(decode(data))
                        read_bytes[status.run] = log.tell()

            control.on_status = on_status
            return run(control, progress)

        self._tasks.start(self, "Starting the program", work, self._on_done, self._on_failure, cancellable=False)
        self.started.emit(f"{settings.host}: " * bool(settings.host) + settings.command_line)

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


def _describe(status: Status, settings: Settings, stopping: bool) -> str:
    if settings.frame is not None:
        awaited = "Capture Next Frame (F12)" if settings.frame == NEXT_FRAME else f"frame {settings.frame}"
        return f"Waiting for {awaited}: {status.elapsed_s:.0f} s"
    if status.extra_pass:
        return f"{'Stopping' if stopping else status.extra_pass.activity}: {status.elapsed_s:.0f} s"
    run = f" run {status.run} of {settings.repeats}" if settings.repeats > 1 else ""
    kernels = "" if status.kernels is None else f", {counted(status.kernels, 'kernel')}"
    return f"{'Stopping' if stopping else 'Recording'}{run}: {status.elapsed_s:.0f} s{kernels}"
