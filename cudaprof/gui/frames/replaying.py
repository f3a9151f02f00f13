"""Puts questions to a frame's replay in RenderDoc, all from one thread. The first question starts the replay."""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QObject

from cudaprof.errors import CudaprofError, explain
from cudaprof.frames.replay import Replay
from cudaprof.gui.debug.worker import Worker
from cudaprof.gui.state.workspace import Entry
from cudaprof.sessions.replaying import agreed_capture
from cudaprof.system.progress import Cancelled, Progress

T = TypeVar("T")


class Slot(Enum):
    """What a question is for. Only the latest question in each slot is answered."""

    PICTURE = auto()
    HIGHLIGHT = auto()
    PIXEL = auto()
    DETAILS = auto()  # The state or the vertices, of which only one is in view.
    SHADER_RUN = auto()
    SHADER_VALUES = auto()


class Replaying(QObject):
    """A session's `replay`, and the thread that speaks to it."""

    def __init__(self, parent: QObject, entry: Entry) -> None:
        super().__init__(parent)
        self._progress = Progress()
        self._worker = Worker(self)
        find_capture = partial(agreed_capture, entry.file, entry.session)
        self.replay = Replay(find_capture, f'"{entry.session.name}"', self._progress)

    @property
    def idle(self) -> bool:
        return self._worker.idle

    def ask(
        self, slot: Slot, work: Callable[[Replay], T], show: Callable[[T], object], say: Callable[[str], object]
    ) -> None:
        """Has `work` done on the replay's thread. On the UI thread, `show` gets its result, or `say` its failure."""

        def guarded_work() -> T:
            try:
                return work(self.replay)
            except OSError as error:
                raise CudaprofError(explain(error)) from error
            except Cancelled as error:  # Only `end` cancels, and then nobody is told.
                raise CudaprofError("") from error

        self._worker.post(guarded_work, show, lambda error: say(str(error)), slot)

    def drop(self, *slots: Slot) -> None:
        """Gives up the open questions in these slots."""
        for slot in slots:
            self._worker.drop(slot)

    def end(self) -> None:
        """Ends the thread and RenderDoc's process, and waits for both."""
        self._worker.finish()
        self._progress.cancel()
        self._worker.thread_of_jobs.join()
        self.replay.close()
