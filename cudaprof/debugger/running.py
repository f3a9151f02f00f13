"""Lets a program run or step, and says why it stopped."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import pairwise
from threading import Lock

from cudaprof.debugger.allocations import Allocations
from cudaprof.debugger.breakpoints import Breakpoints
from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.faults import Fault, find_fault
from cudaprof.debugger.freezing import Freezer
from cudaprof.debugger.mi import Fields
from cudaprof.debugger.plan import Breakpoint, Plan
from cudaprof.debugger.position import Position


class Move(Enum):
    CONTINUE = "continue"
    OVER = "next"
    INTO = "step"
    OUT = "finish"
    OVER_INSTRUCTION = "next-instruction"
    INTO_INSTRUCTION = "step-instruction"


@dataclass(frozen=True)
class Wishes:
    """`once` is a kernel to stop in once, or "" for whichever is launched first."""

    plan: Plan = field(default_factory=Plan)
    count_allocations: bool = False
    once: str | None = None


@dataclass(frozen=True)
class Stop:
    """Without a position, the program has ended. `unheld` counts the frozen warps that moved."""

    why: str
    position: Position | None = None
    fault: Fault | None = None
    is_alarming: bool = False
    unheld: int = 0
    warning: str = ""


class Runner:
    """`pause` and `wish` may be called from any thread, while another waits in `go`."""

    def __init__(self, debugger: Debugger, wishes: Wishes) -> None:
        self.debugger, self._gdb = debugger, debugger.gdb
        self._wishes = replace(wishes, plan=replace(wishes.plan, watches=()))
        self.breakpoints, self.allocations = Breakpoints(debugger.gdb, debugger.command.paths), Allocations(debugger)
        self.freezer = Freezer(debugger)
        self._lock, self._granted = Lock(), Wishes()
        self._has_started = self._pause_wanted = self._interrupted = self._at_launch = False
        self._under_way: Move | None = None

    def pause(self) -> None:
        with self._lock:
            self._pause_wanted = True
            self._interrupt(self._under_way is not None)

    def wish(self, plan: Plan, count_allocations: bool) -> None:
        """A running program is stopped for a moment to grant it."""
        with self._lock:
            self._wishes = replace(self._wishes, plan=replace(plan, watches=()), count_allocations=count_allocations)
            self._interrupt(self._under_way is Move.CONTINUE and self._wishes != self._granted)

    def _interrupt(self, wanted: bool) -> None:
        if wanted:
            self._interrupted = True
            self._gdb.interrupt()

    def grant(self, stops: bool = True) -> None:
        wishes = self._granted = self._wishes
        once = [Breakpoint.at_kernel(wishes.once)] if wishes.once else []
        self.breakpoints.make([*wishes.plan.breakpoints, *once] if stops else [])
        self.allocations.count(wishes.count_allocations, self._has_started)
        if (at_launch := stops and (wishes.plan.at_every_launch or wishes.once == "")) != self._at_launch:
            self._at_launch = at_launch
            with suppress(Refused):  # By a plain gdb.
                self._gdb.ask(f"-gdb-set cuda break_on_launch {'application' if at_launch else 'none'}")

    def go(self, move: Move) -> Stop:
        """Waits until it stops. If it is refused, the program stands where it stood."""
        debugger, before = self.debugger, self.debugger.position
        if before:
            self.freezer.require_free(move is not Move.CONTINUE)
        if move is Move.OUT and debugger.here.level + 1 == len(debugger.here.frames):
            raise Refused(f"Nothing on this stack called {debugger.here.frame.function}. Step over, or continue.")
        try:
            stop = self._step_out(debugger.here) if move is Move.OUT and self.freezer.frozen else self._go(move, before)
        except Refused:
            debugger.position = debugger.position or before
            raise
        finally:
            self._pause_wanted = False
        return replace(stop, unheld=self.freezer.moved())

    def _step_out(self, start: Position) -> Stop:
        """gdb's own way lets every warp run."""
        assert start.focus
        while True:
            stop = self._go(Move.OVER, self.debugger.here)
            now = stop.position
            if stop.why or not now or not now.focus or now.focus.warp_key != start.focus.warp_key:
                return stop
            if self._pause_wanted or len(now.frames) < len(start.frames) - start.level:
                return stop

    def _go(self, move: Move, start: Position | None) -> Stop:
        if start and start.level and move is not Move.OUT:
            start = self.debugger.select_frame(0)
        self.debugger.leave()
        record = self._resume(move)
        while self._is_our_own(record):
            if self._pause_wanted:
                return Stop("Paused", self.debugger.arrive(record))
            record = self._resume(move) if move is Move.CONTINUE or not start else self._resume_step(move, start)
        return self._explained(record)

    def _resume(self, move: Move) -> Fields:
        # To leave a breakpoint, cuda-gdb steps every warp that stands at one.
        self.grant(stops=not self.freezer.frozen)
        self._gdb.ask(f"-exec-{move.value}" if self._has_started else "-exec-run")
        with self._lock:
            self._has_started, self._under_way = True, move
            self._interrupt(self._pause_wanted or (move is Move.CONTINUE and self._wishes != self._granted))
        record = self._gdb.wait_for_stop()
        with self._lock:
            self._under_way = None
        return record

    def _is_our_own(self, record: Fields) -> bool:
        """An interrupt that came just too late stops the program when it next goes on."""
        if self._interrupted and record.get("signal-name") == "SIGINT":
            self._interrupted = False
            return True
        return self.allocations.took(record)

    def _resume_step(self, move: Move, start: Position) -> Fields:
        """Ends a step that a stop of our own cut short: returns to the frame that it began in, and steps on."""
        gdb, wanted = self._gdb, len(start.frames) - (start.level + 1 if move is Move.OUT else 0)
        if start.focus:
            self.debugger.visit(start.focus.warp_key, start.focus.lane)
            return self._resume(move)
        gdb.console(f"thread {start.host_thread}")
        if (deeper := int(gdb.ask("-stack-info-depth")["depth"]) - wanted) <= 0:
            return self._resume(move)
        gdb.ask(f"-stack-select-frame {deeper - 1}")
        record = self._resume(Move.OUT)
        is_back = record.get("reason", "function-finished") == "function-finished"
        if is_back and move in (Move.OVER, Move.INTO) and int(record["frame"].get("line", 0)) == start.frames[0].line:
            return self._resume(move)
        return record

    def _explained(self, record: Fields) -> Stop:
        reason, signal = record.get("reason", ""), record.get("signal-name", "")
        if "exited" in reason:
            status = int(record.get("exit-code", "0"), 8)
            how = f"was ended by {signal}" if signal else f"ended with exit code {status}"
            missed = f"It launched no {'such ' * bool(self._wishes.once)}kernel." * (self._wishes.once is not None)
            return Stop(f"The program {how}", is_alarming=bool(signal or status), warning=missed)
        flaw = next((why for said, why in pairwise(self._gdb.warnings) if said.startswith("Error in testing")), "")
        position = self.debugger.arrive(record)
        if position.focus:
            with self._lock:
                self._wishes = replace(self._wishes, once=self._still_once(record))
        if signal.startswith("CUDA_EXCEPTION"):
            fault = find_fault(self.debugger, record)
            return Stop(fault.name, self.debugger.here, fault, is_alarming=True)
        if signal:
            return Stop(f"{signal} ({record.get('signal-meaning', '')})", position, is_alarming=signal != "SIGINT")
        if reason == "breakpoint-hit":
            warning = f"It stopped because the breakpoint's condition cannot be evaluated. {flaw}" * bool(flaw)
            return Stop("Breakpoint" if "bkptno" in record else "Kernel launch", position, warning=warning)
        return Stop("", position)

    def _still_once(self, record: Fields) -> str | None:
        once, hit = self._wishes.once, self.breakpoints.numbered(record.get("bkptno", ""))
        return once if once and hit != Breakpoint.at_kernel(once) else None
