"""The state of debugging, which every pane shows, and all that changes it.

The plan is the project's breakpoints and watches. `Wishes` are the plan and the other options for a running debugger,
and to grant them is to pass them to gdb. A question is a job for the `Worker`, the thread that speaks to gdb.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from cudaprof.collector.command import Command
from cudaprof.debugger.breakpoints import BreakpointStates
from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.errors import DebuggerGone, Refused
from cudaprof.debugger.plan import Breakpoint, Plan
from cudaprof.debugger.position import Focus, Frame, Position, WarpKey
from cudaprof.debugger.radix import Radix
from cudaprof.debugger.running import Move, Runner, Wishes
from cudaprof.debugger.stops import Stop
from cudaprof.errors import CudaprofError
from cudaprof.gui.debug.plan_keeper import PlanKeeper
from cudaprof.gui.debug.worker import Worker
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Workspace
from cudaprof.project.consent import agreed_part

T = TypeVar("T")

_PAUSE_WITHIN_MS = 5000
_NO_PAUSE = "The program has not paused yet. If it never does, Debug > End Debugging ends it."
_HEXADECIMAL_PREFERENCE = "hexadecimal"


class State(Enum):
    OFF = auto()
    RUNNING = auto()
    STOPPED = auto()


@dataclass(frozen=True)
class _Link:
    """A debugger that has been started, and the thread that speaks to it."""

    runner: Runner
    worker: Worker


@dataclass(frozen=True)
class _Outcome:
    """What the worker's thread hands over when a run or a step is over."""

    stop: Stop
    frozen: frozenset[WarpKey]
    breakpoint_states: BreakpointStates


class Debugging(QObject):
    """The window's debugger, as the UI thread sees it. `runs` counts how often debugging has been started.

    While the program runs, `position` is where it last stopped. Once the program has ended, `breakpoint_states`
    has only the breakpoints that were never set. `keeper` edits and stores the plan.
    """

    changed = Signal()
    began = Signal()
    stopped = Signal(object)  # Carries the Stop. Also emitted when the program ends.
    moved = Signal()  # There is a new position.
    output_arrived = Signal(str)
    _debugger_ended = Signal()

    def __init__(self, parent: QObject, tasks: Tasks, workspace: Workspace, preferences: Preferences) -> None:
        super().__init__(parent)
        self.state = State.OFF
        self.runs = 0
        self.command: Command | None = None
        self.stop: Stop | None = None
        self.position: Position | None = None
        self.frozen: frozenset[WarpKey] = frozenset()
        self.breakpoint_states: BreakpointStates = {}
        self.counts_allocations = False
        self.radix = Radix.HEXADECIMAL if preferences.get(_HEXADECIMAL_PREFERENCE, False) else Radix.DECIMAL
        self.keeper = PlanKeeper(workspace, tasks, self)
        self.keeper.changed.connect(self._pass_on_wishes)

        self._tasks = tasks
        self._preferences = preferences
        self._agreed_plan = Plan()
        self._link: _Link | None = None
        self._pause_overdue = QTimer(self, singleShot=True, interval=_PAUSE_WITHIN_MS)
        self._pause_overdue.timeout.connect(lambda: tasks.failed.emit(_NO_PAUSE))
        self._debugger_ended.connect(self._ask_why_it_ended)

    @property
    def plan(self) -> Plan:
        """The breakpoints and watches.

        While a debugger runs, this leaves out what someone else has added to the project without the user's consent.
        """
        return self.keeper.plan if self.is_off else self._agreed_plan

    @property
    def is_off(self) -> bool:
        return self.state is State.OFF

    @property
    def idle(self) -> bool:
        """Whether no question to the debugger is open."""
        return not self._link or self._link.worker.idle

    @property
    def focus(self) -> Focus | None:
        """The GPU's thread in focus, if there is one."""
        return self.position.focus if self.position else None

    @property
    def place(self) -> Frame | None:
        """The chosen stack frame, while the program is stopped.

        After a GPU exception, the warp's innermost frame is where the exception happened, not where the warp halted.
        """
        position = self.position
        if not position or self.state is not State.STOPPED:
            return None
        fault = self.stop.fault if self.stop else None
        if fault and position.focus and position.warp_key == fault.warp and position.level == 0:
            return fault.frame
        return position.frame

    def start(self, command: Command, kernel: str | None) -> None:
        """Starts a program under the debugger. The program stops once in `kernel`, and wherever the plan says.

        If neither gives a place to stop, the program stops in its first kernel.
        """
        debugger = Debugger(command, self.output_arrived.emit)
        debugger.gdb.on_end = self._debugger_ended.emit
        self._agreed_plan = agreed_part(self.keeper.plan)
        wishes = Wishes(
            plan=self._agreed_plan,
            count_allocations=self.counts_allocations,
            in_first_kernel=not kernel and not self.keeper.plan.has_stops,
            in_kernel=Breakpoint.at_kernel(kernel) if kernel else None,
        )
        self._link = _Link(Runner(debugger, wishes), Worker(self))
        self.command = command
        self.runs += 1
        self.state = State.RUNNING
        self.stop = None
        self.breakpoint_states = {}
        self.began.emit()
        radix = self.radix

        def begin(runner: Runner) -> Stop:
            debugger.prepare()
            debugger.set_radix(radix)
            return runner.go(Move.CONTINUE)

        def on_refusal(why: str) -> None:
            self._fail(f"{command.arguments[0]} cannot be debugged. {why}")

        self._run(begin, on_refusal)

    def go(self, move: Move) -> None:
        """Lets the stopped program continue or step."""

        def on_refusal(why: str) -> None:
            self.state = State.STOPPED
            self.tell(why)
            self.changed.emit()

        self._run(lambda runner: runner.go(move), on_refusal)

    def pause(self) -> None:
        if self._link:
            self._link.runner.pause()
            self._pause_overdue.start()

    def end(self) -> None:
        """Ends the debugger and its program, in the background. Open questions get no answer."""
        if not self._link:
            return
        debugger = self._link.runner.debugger
        worker = self._link.worker
        self._link = None
        debugger.gdb.on_end = lambda: None
        worker.finish()
        self._pause_overdue.stop()

        def close(_: object) -> None:
            debugger.close()
            worker.thread_of_jobs.join()

        self._tasks.start(self, "Ending the debugger", close, lambda _: worker.deleteLater(), cancellable=False)
        self.state = State.OFF
        self.position = None
        self.frozen = frozenset()
        self.changed.emit()

    def tell(self, message: str) -> None:
        """Shows a message in the status bar."""
        self._tasks.said.emit(message)

    def ask(
        self,
        slot: Hashable,
        work: Callable[[Runner], T],
        on_done: Callable[[T], object],
        on_refusal: Callable[[str], object] | None = None,
    ) -> None:
        """Has `work` done on the debugger's thread, and gives its result to `on_done` on the UI thread.

        `slot` is any key, such as the asking pane. A question supersedes any open question with the same `slot`.
        With None as its `slot`, a question supersedes nothing.
        Without `on_refusal`, a refusal goes to the status bar. Nothing happens if no debugger runs.
        """
        if not self._link:
            return
        runner = self._link.runner

        def on_failure(error: CudaprofError) -> None:
            if isinstance(error, Refused) and on_refusal:
                on_refusal(str(error))
            elif isinstance(error, Refused):
                self.tell(str(error))
            elif isinstance(error, DebuggerGone) or self.state is State.RUNNING:
                self._fail(f"Debugging has ended. {error}")
            else:
                self._tasks.failed.emit(str(error))

        self._link.worker.post(lambda: work(runner), on_done, on_failure, slot)

    def turn(self, to_position: Callable[..., Position], *arguments: Any) -> None:
        """Moves the focus, or chooses a stack frame, by calling `to_position(debugger, *arguments)`."""
        if self.state is State.STOPPED:
            self.ask(None, lambda runner: to_position(runner.debugger, *arguments), self._on_moved)

    def freeze(self, warps: frozenset[WarpKey]) -> None:
        """Freezes these warps, and thaws all others."""
        self.frozen = warps
        self._do_in_background(lambda runner: runner.freezer.freeze(warps))
        self.changed.emit()

    def switch_radix(self) -> None:
        """Switches between decimal and hexadecimal, and saves that preference. Call it only at the user's wish."""
        radix = Radix.DECIMAL if self.radix is Radix.HEXADECIMAL else Radix.HEXADECIMAL
        self.radix = radix
        self._preferences.set(_HEXADECIMAL_PREFERENCE, radix is Radix.HEXADECIMAL)
        self._do_in_background(lambda runner: runner.debugger.set_radix(radix))
        self.changed.emit()

    def switch_counting(self) -> None:
        self.counts_allocations = not self.counts_allocations
        self._pass_on_wishes()

    def switch_launches(self) -> None:
        wanted = not self.plan.at_every_launch
        self.keeper.edit(lambda plan: replace(plan, at_every_launch=wanted))

    def _do_in_background(self, work: Callable[[Runner], object]) -> None:
        self.ask(None, work, lambda _: None)

    def _run(self, run: Callable[[Runner], Stop], on_refusal: Callable[[str], None]) -> None:
        """Has the debugger's thread `run` the program to its next stop, and then publishes that stop."""

        def work(runner: Runner) -> _Outcome:
            stop = run(runner)
            if stop.position:
                runner.grant()  # Breakpoints may have changed meanwhile, or been left out for frozen warps.
                states = runner.breakpoints.states()
            else:
                states = runner.breakpoints.never_set()
            return _Outcome(stop, runner.freezer.frozen, states)

        self.state = State.RUNNING
        self.ask(None, work, self._on_stop, on_refusal)
        self.changed.emit()

    def _on_stop(self, outcome: _Outcome) -> None:
        self._pause_overdue.stop()
        self.state = State.STOPPED
        self.stop = outcome.stop
        self.frozen = outcome.frozen
        self.breakpoint_states = outcome.breakpoint_states
        if outcome.stop.position:
            self._on_moved(outcome.stop.position)
        else:  # The program has exited.
            self.end()
        self.stopped.emit(outcome.stop)

    def _on_moved(self, position: Position) -> None:
        self.position = position
        self.changed.emit()
        self.moved.emit()

    def _ask_why_it_ended(self) -> None:
        # gdb has ended, so any question fails, and the failure tells the user why.
        self._do_in_background(lambda runner: runner.debugger.gdb.ask("-list-features"))

    def _fail(self, message: str) -> None:
        self.end()
        self._tasks.failed.emit(message)

    def _pass_on_wishes(self) -> None:
        """Tells the debugger, if one runs, of a change to the plan or to the counting of allocations."""

        def grant(runner: Runner) -> BreakpointStates:
            runner.grant()
            return runner.breakpoints.states()

        def on_granted(states: BreakpointStates) -> None:
            self.breakpoint_states = states
            self.changed.emit()

        if self._link:
            self._agreed_plan = agreed_part(self.keeper.plan)
            self._link.runner.wish(self._agreed_plan, self.counts_allocations)
        if self.state is State.STOPPED:  # While the program runs, the wishes are only noted.
            self.ask("wishes", grant, on_granted)
        self.changed.emit()
