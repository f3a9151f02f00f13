"""The state of debugging, which every pane shows, and all that changes it."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from enum import Enum, auto
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from cudaprof.collector.command import Command
from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.errors import DebuggerGone, Refused
from cudaprof.debugger.plan import Breakpoint, Plan
from cudaprof.debugger.position import Frame, Position, WarpKey
from cudaprof.debugger.radix import Radix
from cudaprof.debugger.running import Move, Runner, Stop, Wishes
from cudaprof.errors import CudaprofError
from cudaprof.gui.debug.plan_keeper import PlanKeeper
from cudaprof.gui.debug.worker import Worker
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Workspace
from cudaprof.project.consent import agreed_part

T = TypeVar("T")
PAUSE_WITHIN_MS = 5000
NO_PAUSE = "The program has not paused yet. If it never does, Debug > End Debugging ends it."
_HEXADECIMAL = "hexadecimal"


class State(Enum):
    OFF = auto()
    RUNNING = auto()
    STOPPED = auto()


class Debugging(QObject):
    """While the program runs, `position` is where it last stood."""

    changed = Signal()
    began = Signal()
    stopped = Signal(object)
    moved = Signal()
    output_arrived = Signal(str)
    _debugger_ended = Signal()

    def __init__(self, parent: QObject, tasks: Tasks, workspace: Workspace, preferences: Preferences) -> None:
        super().__init__(parent)
        self._tasks = tasks
        self._preferences = preferences
        self.keeper = PlanKeeper(workspace, tasks, self)
        self.keeper.changed.connect(self._wish)
        self._agreed_plan = Plan()
        self.state, self.runs, self.counts_allocations = State.OFF, 0, False
        self.radix = Radix.HEXADECIMAL if self._preferences.get(_HEXADECIMAL, False) else Radix.DECIMAL
        self.command: Command | None = None
        self.stop: Stop | None = None
        self.position: Position | None = None
        self.frozen: frozenset[WarpKey] = frozenset()
        self.breakpoint_states: dict[Breakpoint, str] = {}
        self._link: tuple[Runner, Worker] | None = None
        self._debugger_ended.connect(self._ask_why_it_ended)
        self._pausing = QTimer(self, singleShot=True, interval=PAUSE_WITHIN_MS)
        self._pausing.timeout.connect(lambda: self._tasks.failed.emit(NO_PAUSE))

    @property
    def plan(self) -> Plan:
        """While a debugger runs, this leaves out what someone else has added to the project since the user agreed."""
        return self.keeper.plan if self.state is State.OFF else self._agreed_plan

    @property
    def idle(self) -> bool:
        return not self._link or self._link[1].idle

    @property
    def place(self) -> Frame | None:
        """The chosen frame. After an exception, it is where that happened, and not where the warp came to stand."""
        position, fault = self.position, self.stop and self.stop.fault
        if not position or self.state is not State.STOPPED:
            return None
        at_fault = fault and position.focus and position.focus.warp_key == fault.warp and not position.level
        return fault.frame if fault and at_fault else position.frame

    def start(self, command: Command, once: str | None) -> None:
        debugger = Debugger(command, self.output_arrived.emit)
        debugger.gdb.on_end = self._debugger_ended.emit
        self._agreed_plan = agreed_part(self.keeper.plan)
        runner = Runner(debugger, Wishes(self._agreed_plan, self.counts_allocations, once))
        radix = self.radix
        self._link, self.command, self.runs = (runner, Worker(self)), command, self.runs + 1
        self.stop, self.state, self.breakpoint_states = None, State.RUNNING, {}
        self.began.emit()

        def begin(runner: Runner) -> Stop:
            debugger.prepare()
            debugger.set_radix(radix)
            return runner.go(Move.CONTINUE)

        self._run(begin, lambda why: self._fail(f"{command.arguments[0]} cannot be debugged. {why}"))

    def go(self, move: Move) -> None:
        def refused(why: str) -> None:
            self.state = State.STOPPED
            self._tasks.said.emit(why)
            self.changed.emit()

        self._run(lambda runner: runner.go(move), refused)

    def _run(self, run: Callable[[Runner], Stop], refused: Callable[[str], None]) -> None:
        def work(runner: Runner) -> tuple[Stop, frozenset[WarpKey], dict[Breakpoint, str]]:
            stop = run(runner)
            if stop.position:
                runner.grant()
            states = runner.breakpoints.states() if stop.position else runner.breakpoints.never_set()
            return stop, runner.freezer.frozen, states

        self.state = State.RUNNING
        self.ask(None, work, lambda result: self._on_stop(*result), refused)
        self.changed.emit()

    def _on_stop(self, stop: Stop, frozen: frozenset[WarpKey], states: dict[Breakpoint, str]) -> None:
        self._pausing.stop()
        self.stop, self.frozen, self.breakpoint_states, self.state = stop, frozen, states, State.STOPPED
        self._on_moved(stop.position) if stop.position else self.end()
        self.stopped.emit(stop)

    def _on_moved(self, position: Position) -> None:
        self.position = position
        self.changed.emit()
        self.moved.emit()

    def tell(self, message: str) -> None:
        self._tasks.said.emit(message)

    def pause(self) -> None:
        if self._link:
            self._link[0].pause()
            self._pausing.start()

    def end(self) -> None:
        if not self._link:
            return
        (runner, worker), self._link = self._link, None
        runner.debugger.gdb.on_end = lambda: None
        worker.finish()
        self._pausing.stop()

        def close(_: object) -> None:
            runner.debugger.close()
            worker.thread_of_jobs.join()

        self._tasks.start(self, "Ending the debugger", close, lambda _: worker.deleteLater(), cancellable=False)
        self.state, self.position, self.frozen = State.OFF, None, frozenset()
        self.changed.emit()

    def _ask_why_it_ended(self) -> None:
        """Any question fails now, with the reason."""
        self.ask(None, lambda runner: runner.debugger.gdb.ask("-list-features"), lambda _: None)

    def _fail(self, message: str) -> None:
        self.end()
        self._tasks.failed.emit(message)

    def ask(
        self,
        slot: Hashable,
        work: Callable[[Runner], T],
        on_done: Callable[[T], object],
        on_refusal: Callable[[str], object] | None = None,
    ) -> None:
        def failed(error: CudaprofError) -> None:
            if isinstance(error, Refused):
                (on_refusal or self._tasks.said.emit)(str(error))
            elif isinstance(error, DebuggerGone) or self.state is State.RUNNING:
                self._fail(f"Debugging has ended. {error}")
            else:
                self._tasks.failed.emit(str(error))

        if self._link:
            runner, worker = self._link
            worker.post(lambda: work(runner), on_done, failed, slot)

    def turn(self, move: Callable[..., Position], *arguments: Any) -> None:
        """Moves the focus, or chooses a frame. `move` takes the debugger, and then `arguments`."""
        if self.state is State.STOPPED:
            self.ask(None, lambda runner: move(runner.debugger, *arguments), self._on_moved)

    def freeze(self, warps: frozenset[WarpKey]) -> None:
        """These, and no others."""
        self.frozen = warps
        self.ask(None, lambda runner: runner.freezer.freeze(warps), lambda _: None)
        self.changed.emit()

    def switch_radix(self) -> None:
        """For the user's own action alone."""
        radix = self.radix = Radix.DECIMAL if self.radix is Radix.HEXADECIMAL else Radix.HEXADECIMAL
        self._preferences.set(_HEXADECIMAL, radix is Radix.HEXADECIMAL)
        self.ask(None, lambda runner: runner.debugger.set_radix(radix), lambda _: None)
        self.changed.emit()

    def switch_counting(self) -> None:
        self.counts_allocations = not self.counts_allocations
        self._wish()

    def switch_launches(self) -> None:
        wanted = not self.plan.at_every_launch
        self.keeper.edit(lambda plan: replace(plan, at_every_launch=wanted))

    def _wish(self) -> None:
        def grant(runner: Runner) -> dict[Breakpoint, str]:
            runner.grant()
            return runner.breakpoints.states()

        def granted(states: dict[Breakpoint, str]) -> None:
            self.breakpoint_states = states
            self.changed.emit()

        if self._link:
            self._agreed_plan = agreed_part(self.keeper.plan)
            self._link[0].wish(self._agreed_plan, self.counts_allocations)
        if self.state is State.STOPPED:
            self.ask("wishes", grant, granted)
        self.changed.emit()
