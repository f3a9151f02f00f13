"""Asks a frame's replay from one thread. Nothing starts until the first question."""

from collections.abc import Callable, Hashable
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


class Replaying(QObject):
    def __init__(self, parent: QObject, entry: Entry) -> None:
        super().__init__(parent)
        self._progress, self._worker = Progress(), Worker(self)
        self.replay = Replay(
            partial(agreed_capture, entry.file, entry.session), f'"{entry.session.name}"', self._progress
        )

    @property
    def idle(self) -> bool:
        return self._worker.idle

    def ask(
        self, slot: Hashable, work: Callable[[Replay], T], show: Callable[[T], object], say: Callable[[str], object]
    ) -> None:
        """An earlier question in its slot is dropped, or its answer is."""

        def guarded() -> T:
            try:
                return work(self.replay)
            except (Cancelled, OSError) as error:
                raise CudaprofError(explain(error) if isinstance(error, OSError) else "") from error

        self._worker.post(guarded, show, lambda error: say(str(error)), slot)

    def drop(self, *slots: Hashable) -> None:
        for slot in slots:
            self._worker.drop(slot)

    def end(self) -> None:
        self._worker.finish()
        self._progress.cancel()
        self._worker.thread_of_jobs.join()
        self.replay.__exit__()
