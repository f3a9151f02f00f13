"""The one thread that speaks to a debugger, which answers one question at a time."""

import traceback
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from queue import SimpleQueue
from threading import Thread
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from cudaprof.errors import CudaprofError


@dataclass(eq=False)
class _Job:
    work: Callable[[], Any]
    on_done: Callable[[Any], object]
    on_failure: Callable[[CudaprofError], object]
    slot: Hashable
    wanted: bool = True
    result: Any = None
    failure: CudaprofError | None = None


class Worker(QObject):
    """Jobs run in order, and their callbacks on the UI thread. A job supersedes an earlier one in its slot."""

    _finished = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._queue: SimpleQueue[_Job | None] = SimpleQueue()
        self._jobs: list[_Job] = []
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self.thread_of_jobs = Thread(target=self._run, name="cudaprof: asking the debugger")
        self.thread_of_jobs.start()

    @property
    def idle(self) -> bool:
        return not self._jobs

    def post(
        self,
        work: Callable[[], Any],
        on_done: Callable[[Any], object],
        on_failure: Callable[[CudaprofError], object],
        slot: Hashable = None,
    ) -> None:
        self.drop(slot)
        self._jobs.append(job := _Job(work, on_done, on_failure, slot))
        self._queue.put(job)

    def drop(self, slot: Hashable) -> None:
        for job in self._jobs:
            job.wanted &= slot is None or job.slot != slot

    def finish(self) -> None:
        """No callback follows. The thread ends once its job does."""
        for job in self._jobs:
            job.wanted = False
        self._queue.put(None)

    def _run(self) -> None:
        while job := self._queue.get():
            try:
                job.result = job.work() if job.wanted else None
            except CudaprofError as error:
                job.failure = error
            except Exception as error:
                traceback.print_exc()
                job.failure = CudaprofError(
                    f"cudaprof met an error of its own: {error!r}. The terminal has the details."
                )
            self._finished.emit(job)

    def _deliver(self, job: _Job) -> None:
        self._jobs.remove(job)
        if job.wanted:
            job.on_failure(job.failure) if job.failure else job.on_done(job.result)
