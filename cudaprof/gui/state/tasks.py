"""Runs slow work off the UI thread."""

import os
import sys
import threading
import traceback
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from cudaprof.errors import CudaprofError, explain
from cudaprof.system.progress import Cancelled, Progress
from cudaprof.trace.allocators import return_free_memory

T = TypeVar("T")
CANCELLED = "Cancelled."
_CANCEL_CHECK_S = 0.05


class Priority(IntEnum):
    """How far a task's thread stands back when cores are short, as a niceness. Its own threads and programs inherit it.

    A lower priority still is no use: such a thread would hold the GIL while it waits for a core.
    """

    # That of the UI thread. It is for work that may start a program whose speed matters.
    USUAL = 0
    # For what the user is waiting to see.
    VIEW = 5
    # For what is added to a view later.
    CAN_WAIT = 10

    def apply_to_this_thread(self) -> None:
        if sys.platform == "linux":  # Elsewhere, a niceness is that of all threads.
            os.nice(self)


@dataclass
class Status:
    """What a task is doing, and how much of it is done, if that is known."""

    doing: str
    fraction: float | None = None


@dataclass(eq=False)
class Task:
    """One piece of work and its thread. A task that is no longer `wanted` ends without a callback.

    A `slot` is any label: a new task supersedes the task with the same `owner` and slot.
    No field refers back to the task, so its result is freed without the garbage collector.
    """

    owner: QObject
    slot: Hashable
    status: Status
    on_done: Callable[[Any], None]
    on_failure: Callable[[str], None] | None
    on_cancel: Callable[[], None] | None
    cancellable: bool
    progress: Progress
    wanted: bool = True
    thread: threading.Thread | None = None
    result: Any = None
    failure: str | None = None
    was_cancelled: bool = False


class Tasks(QObject):
    """Runs each task in a thread of its own, and calls its callbacks on the UI thread."""

    # A task has started or ended.
    changed = Signal()
    # This message is for an error banner.
    failed = Signal(str)
    # This message is for the status bar.
    said = Signal(str)
    _finished = Signal(object)
    _call_wanted = Signal(object, object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._tasks: list[Task] = []
        self._is_shut_down = False
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self._call_wanted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    @property
    def running(self) -> list[Task]:
        return [task for task in self._tasks if task.wanted]

    @property
    def idle(self) -> bool:
        """True once every task has ended, even those that are no longer wanted."""
        return not self._tasks

    def start(
        self,
        owner: QObject,
        doing: str,
        work: Callable[[Progress], T],
        on_done: Callable[[T], None],
        on_failure: Callable[[str], None] | None = None,
        *,
        on_cancel: Callable[[], None] | None = None,
        slot: Hashable = None,
        cancellable: bool = True,
        priority: Priority = Priority.USUAL,
    ) -> None:
        """Starts the work. If a `slot` is given, the owner's earlier task in that slot is dropped.

        `doing` is the text for the status bar, and `on_done` gets what the work returns.
        Without `on_failure`, the message of a failure is emitted as `failed`. Without `on_cancel`, the user's
        Cancel reaches `on_failure` too.
        """
        if self._is_shut_down:
            return
        if slot is not None:
            self._abandon(lambda task: task.owner is owner and task.slot == slot)
        status = Status(doing)

        def note(doing: str, fraction: float | None) -> None:
            status.doing = doing
            status.fraction = fraction

        task = Task(
            owner=owner,
            slot=slot,
            status=status,
            on_done=on_done,
            on_failure=on_failure,
            on_cancel=on_cancel,
            cancellable=cancellable,
            progress=Progress(note),
        )
        task.thread = threading.Thread(target=self._run, args=(task, work, priority), name=f"cudaprof: {doing}")
        self._tasks.append(task)
        task.thread.start()
        self.changed.emit()

    def start_job(self, doing: str, work: Callable[[Progress], object], when_done: str) -> None:
        """Starts work that belongs to no view, and so outlives any. At its end, the status bar says `when_done`."""
        self.start(self, doing, work, lambda _: self.said.emit(when_done))

    def call_on_ui_thread(self, function: Callable[[], object], progress: Progress) -> None:
        """Has the UI thread call a function for a task, which waits for that. A cancelled task stops waiting."""
        outcome: Future[object] = Future()
        self._call_wanted.emit(function, outcome)
        while wait([outcome], _CANCEL_CHECK_S).not_done:
            progress.check()
        outcome.result()  # This raises what the function raised.

    def _call(self, function: Callable[[], object], outcome: Future[object]) -> None:
        try:
            outcome.set_result(function())
        except Exception as error:
            outcome.set_exception(error)

    def cancel(self) -> None:
        """Cancels the tasks at the user's wish, and lets their owners know."""
        for task in self.running:
            if task.cancellable:
                task.progress.cancel()

    def abandon(self, owner: QObject) -> None:
        """Drops the tasks of an owner and of its children, without callbacks. Call this before deleting the owner."""
        owner_and_children = {owner}
        # Asking for all children would have PySide wrap each, which takes 30 ms the first time.
        for kind in {type(task.owner) for task in self.running}:
            owner_and_children.update(owner.findChildren(kind))
        self._abandon(lambda task: task.owner in owner_and_children)

    def shut_down(self) -> None:
        """Drops all tasks, and waits for their threads. No task starts afterwards."""
        self._is_shut_down = True
        self._abandon(lambda _: True)
        for task in self._tasks:
            assert task.thread
            task.thread.join()

    def _abandon(self, matches: Callable[[Task], bool]) -> None:
        for task in filter(matches, self.running):
            task.wanted = False
            if task.cancellable:
                task.progress.cancel()

    def _run(self, task: Task, work: Callable[[Progress], Any], priority: Priority) -> None:
        priority.apply_to_this_thread()
        try:
            task.result = work(task.progress)
        except Cancelled:
            task.failure = CANCELLED
            task.was_cancelled = True
        except (CudaprofError, OSError) as error:
            task.failure = explain(error)
        except Exception as error:
            traceback.print_exc()
            task.failure = f"cudaprof met an error of its own: {error!r}. The terminal has the details."
        del work  # The function may hold much memory, which the next line is to return too.
        return_free_memory()
        self._finished.emit(task)

    def _deliver(self, task: Task) -> None:
        assert task.thread
        task.thread.join()
        self._tasks.remove(task)
        if task.wanted:
            if task.failure is None:
                task.on_done(task.result)
            elif task.was_cancelled and task.on_cancel:
                task.on_cancel()
            elif task.on_failure:
                task.on_failure(task.failure)
            elif not task.was_cancelled:
                self.failed.emit(task.failure)
        self.changed.emit()
