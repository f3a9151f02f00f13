"""The one thread that speaks to a debugger, since a debugger answers only one question at a time."""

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
    is_wanted: bool = True
    result: Any = None
    failure: CudaprofError | None = None

    def run(self) -> None:
        try:
            self.result = self.work()
        except CudaprofError as error:
            self.failure = error
        except Exception as error:
            traceback.print_exc()
            self.failure = CudaprofError(f"cudaprof met an error of its own: {error!r}. The terminal has the details.")


class Worker(QObject):
    """Runs jobs in order on a thread of its own, and their callbacks on the UI thread."""

    _job_ended = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._queue: SimpleQueue[_Job | None] = SimpleQueue()  # None ends the thread.
        self._undelivered: list[_Job] = []  # The jobs whose end has not reached the UI thread yet.
        self._job_ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self.thread_of_jobs = Thread(target=self._run_jobs, name="cudaprof: asking the debugger")
        self.thread_of_jobs.start()

    @property
    def idle(self) -> bool:
        return not self._undelivered

    def post(
        self,
        work: Callable[[], Any],
        on_done: Callable[[Any], object],
        on_failure: Callable[[CudaprofError], object],
        slot: Hashable = None,
    ) -> None:
        """Queues a job. It supersedes earlier jobs with the same `slot`, which is any key. None supersedes nothing."""
        self.drop(slot)
        job = _Job(work, on_done, on_failure, slot)
        self._undelivered.append(job)
        self._queue.put(job)

    def drop(self, slot: Hashable) -> None:
        """Gives up the jobs with this `slot`. Waiting jobs are not started, and no callback is called."""
        if slot is None:
            return
        for job in self._undelivered:
            if job.slot == slot:
                job.is_wanted = False

    def finish(self) -> None:
        """Gives up all jobs. The thread ends once its current job has finished."""
        for job in self._undelivered:
            job.is_wanted = False
        self._queue.put(None)

    def _run_jobs(self) -> None:
        while job := self._queue.get():
            if job.is_wanted:
                job.run()
            self._job_ended.emit(job)

    def _deliver(self, job: _Job) -> None:
        self._undelivered.remove(job)
        if not job.is_wanted:
            return
        if job.failure:
            job.on_failure(job.failure)
        else:
            job.on_done(job.result)
