"""Runs slow work off the UI thread."""

import ctypes
import sys
import threading
import traceback
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

import pyarrow as pa
from PySide6.QtCore import QObject, Qt, Signal

from cudaprof.errors import CudaprofError, explain
from cudaprof.system.progress import Cancelled, Progress

T = TypeVar("T")
CANCELLED = "Cancelled."


@dataclass
class Status:
    doing: str
    fraction: float | None = None


@dataclass(eq=False)
class Task:
    """Nothing in it refers back to it, so its result does not wait for the garbage collector."""

    owner: QObject
    slot: Hashable
    status: Status
    on_done: Callable[[Any], None]
    on_failure: Callable[[str], None] | None
    cancellable: bool
    progress: Progress
    wanted: bool = True
    thread: threading.Thread | None = None
    result: Any = None
    failure: str | None = None


def return_free_memory() -> None:
    """Each thread's allocator would keep what it freed, which after a large trace is hundreds of megabytes."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "malloc_trim"):
        library.malloc_trim(0)


class Tasks(QObject):
    """Callbacks run on the UI thread. A task supersedes its owner's earlier one in the same slot."""

    changed = Signal()
    failed = Signal(str)
    said = Signal(str)
    _finished = Signal(object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._tasks: list[Task] = []
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def running(self) -> list[Task]:
        return [task for task in self._tasks if task.wanted]

    @property
    def idle(self) -> bool:
        return not self._tasks

    def start(
        self,
        owner: QObject,
        doing: str,
        work: Callable[[Progress], T],
        on_done: Callable[[T], None],
        on_failure: Callable[[str], None] | None = None,
        *,
        slot: Hashable = None,
        cancellable: bool = True,
    ) -> None:
        if slot is not None:
            self._abandon(lambda task: task.owner is owner and task.slot == slot)

        def note(doing: str, fraction: float | None) -> None:
            status.doing, status.fraction = doing, fraction

        status = Status(doing)
        task = Task(owner, slot, status, on_done, on_failure, cancellable, Progress(note))
        task.thread = threading.Thread(target=self._run, args=(task, work), name=f"cudaprof: {doing}")
        self._tasks.append(task)
        task.thread.start()
        self.changed.emit()

    def start_job(self, doing: str, work: Callable[[Progress], object], when_done: str) -> None:
        """For work that goes on whichever view the user turns to."""
        self.start(self, doing, work, lambda _: self.said.emit(when_done))

    def cancel(self) -> None:
        """At the user's wish, so owners are told."""
        for task in self.running:
            if task.cancellable:
                task.progress.cancel()

    def abandon(self, owner: QObject) -> None:
        """Call before deleting `owner`. Covers its children too."""
        family = {owner, *owner.findChildren(QObject)}
        self._abandon(lambda task: task.owner in family)

    def shut_down(self) -> None:
        self._abandon(lambda _: True)
        for task in self._tasks:
            assert task.thread
            task.thread.join()

    def _abandon(self, matches: Callable[[Task], bool]) -> None:
        for task in filter(matches, self.running):
            task.wanted = False
            if task.cancellable:
                task.progress.cancel()

    def _run(self, task: Task, work: Callable[[Progress], Any]) -> None:
        result = failure = None
        try:
            result = work(task.progress)
        except Cancelled:
            failure = CANCELLED
        except (CudaprofError, OSError) as error:
            failure = explain(error)
        except Exception as error:
            traceback.print_exc()
            failure = f"cudaprof met an error of its own: {error!r}. The terminal has the details."
        task.result, task.failure = result, failure
        del result, work
        return_free_memory()
        self._finished.emit(task)

    def _deliver(self, task: Task) -> None:
        assert task.thread
        task.thread.join()
        self._tasks.remove(task)
        if task.wanted:
            if task.failure is None:
                task.on_done(task.result)
            elif task.on_failure:
                task.on_failure(task.failure)
            elif task.failure != CANCELLED:
                self.failed.emit(task.failure)
        self.changed.emit()
