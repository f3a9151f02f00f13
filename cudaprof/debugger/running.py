"""Lets a program run or step until it stops for a reason that concerns the user."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from threading import Lock

from cudaprof.debugger.allocations import Allocations
from cudaprof.debugger.breakpoints import Breakpoints
from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.freezing import Freezer
from cudaprof.debugger.mi import Fields
from cudaprof.debugger.plan import Breakpoint, Plan
from cudaprof.debugger.position import Position
from cudaprof.debugger.stops import Cause, Stop, explain_stop


class Move(Enum):
    """A way to go on. Its value completes the name of gdb's `-exec-` command."""

    CONTINUE = "continue"
    OVER = "next"
    INTO = "step"
    OUT = "finish"
    OVER_INSTRUCTION = "next-instruction"
    INTO_INSTRUCTION = "step-instruction"


@dataclass(frozen=True)
class Wishes:
    """Says where the program is to stop, and whether its allocations are counted.

    Two wishes are dropped once they are met: `in_first_kernel` stops in whichever kernel is launched first,
    and `in_kernel` is a breakpoint at a certain kernel.
    """

    plan: Plan = field(default_factory=Plan)
    count_allocations: bool = False
    in_first_kernel: bool = False
    in_kernel: Breakpoint | None = None


class Runner:
    """Runs and steps a debugger's program.

    One thread waits in `go`. Meanwhile any other thread may call `pause` and `wish`.
    `wish` only notes the wishes. `grant` passes them to gdb, and is called while the program is stopped.
    """

    def __init__(self, debugger: Debugger, wishes: Wishes) -> None:
        self.debugger = debugger
        self.breakpoints = Breakpoints(debugger.gdb, debugger.command.paths)
        self.allocations = Allocations(debugger)
        self.freezer = Freezer(debugger)
        self._gdb = debugger.gdb
        self._lock = Lock()
        self._wishes = replace(wishes, plan=_without_watches(wishes.plan))
        self._granted = Wishes()
        self._under_way: Move | None = None  # None while the program is stopped.
        self._has_started = False
        self._pause_wanted = False  # The user has asked for a pause, and `go` has not returned since.
        self._interrupt_sent = False  # The next SIGINT is ours, for a pause or to grant wishes.
        self._breaks_on_launch = False

    def pause(self) -> None:
        with self._lock:
            self._pause_wanted = True
            if self._under_way:
                self._interrupt()

    def wish(self, plan: Plan, count_allocations: bool) -> None:
        """Changes the wishes. A running program is stopped for a moment to grant them."""
        with self._lock:
            self._wishes = replace(self._wishes, plan=_without_watches(plan), count_allocations=count_allocations)
            if self._must_stop_to_grant():
                self._interrupt()

    def grant(self, with_stops: bool = True) -> None:
        """Tells gdb the wishes, while the program is stopped. With `with_stops` false, the user's stops are off."""
        wishes = self._wishes
        self._granted = wishes
        breakpoints: list[Breakpoint] = []
        break_on_launch = False
        if with_stops:
            breakpoints = list(wishes.plan.breakpoints)
            if wishes.in_kernel:
                breakpoints.append(wishes.in_kernel)
            break_on_launch = wishes.plan.at_every_launch or wishes.in_first_kernel
        self.breakpoints.set_exactly(breakpoints)
        self.allocations.set_counting(wishes.count_allocations, self._has_started)
        self._set_break_on_launch(break_on_launch)

    def go(self, move: Move) -> Stop:
        """Makes a move and waits until the program stops. If Refused is raised, the position is as before."""
        before = self.debugger.position
        self._require_possible(move)
        try:
            if move is Move.OUT and self.freezer.frozen:
                stop = self._step_out_by_lines(self.debugger.here)
            else:
                stop = self._go_past_internal_stops(move, before)
        except Refused:
            if not self.debugger.position:
                self.debugger.position = before
            raise
        finally:
            self._pause_wanted = False
        moved_warp_count = self.freezer.refreeze()
        return replace(stop, unheld_warps=moved_warp_count)

    def _must_stop_to_grant(self) -> bool:
        return self._under_way is Move.CONTINUE and self._wishes != self._granted

    def _interrupt(self) -> None:
        self._interrupt_sent = True
        self._gdb.interrupt()

    def _set_break_on_launch(self, wanted: bool) -> None:
        if wanted == self._breaks_on_launch:
            return
        self._breaks_on_launch = wanted
        launches = "application" if wanted else "none"
        with suppress(Refused):  # A plain gdb lacks the setting.
            self._gdb.ask(f"-gdb-set cuda break_on_launch {launches}")

    def _require_possible(self, move: Move) -> None:
        if self.debugger.position:
            self.freezer.require_free(is_step=move is not Move.CONTINUE)
        if move is Move.OUT:
            position = self.debugger.here
            if position.level == len(position.frames) - 1:
                raise Refused(f"Nothing on this stack called {position.frame.function}. Step over, or continue.")

    def _step_out_by_lines(self, start: Position) -> Stop:
        """Steps over lines until the chosen frame has returned. gdb's `finish` would let every warp run."""
        start_depth = len(start.frames) - start.level
        while True:
            stop = self._go_past_internal_stops(Move.OVER, self.debugger.here)
            now = stop.position
            if stop.cause is not Cause.STEP or not now or now.warp_key != start.warp_key:
                return stop  # Something other than this warp's step has stopped the program.
            if self._pause_wanted or len(now.frames) < start_depth:
                return stop

    def _go_past_internal_stops(self, move: Move, start: Position | None) -> Stop:
        """Makes a move, and goes on with it after each stop that the user did not ask for."""
        if start and start.level and move is not Move.OUT:  # Only stepping out goes by the chosen frame.
            start = self.debugger.select_frame(0)
        self.debugger.leave()
        record = self._resume(move)
        while self._take_internal_stop(record):
            if self._pause_wanted:
                return Stop(Cause.PAUSE, "Paused", self.debugger.arrive(record))
            if start and move is not Move.CONTINUE:
                record = self._complete_step(move, start)
            else:
                record = self._resume(move)
        stop = explain_stop(self.debugger, record)
        if stop.cause is Cause.EXIT:
            return replace(stop, warning=self._why_no_kernel_stop())
        if self.debugger.here.focus:
            self._drop_fulfilled_wishes(record)
        return stop

    def _resume(self, move: Move) -> Fields:
        """Lets the program go on, and returns gdb's record of its next stop."""
        # To leave a breakpoint, cuda-gdb steps every warp that stands at one, frozen or not.
        # So the user's breakpoints are off while any warp is frozen.
        self.grant(with_stops=not self.freezer.frozen)
        if self._has_started:
            self._gdb.ask(f"-exec-{move.value}")
        else:
            self._gdb.ask("-exec-run")
        with self._lock:
            self._has_started = True
            self._under_way = move
            if self._pause_wanted or self._must_stop_to_grant():
                self._interrupt()
        record = self._gdb.wait_for_stop()
        with self._lock:
            self._under_way = None
        return record

    def _take_internal_stop(self, record: Fields) -> bool:
        """Handles a stop that came from our interrupt or from counting allocations, and returns whether it was one."""
        # An interrupt that came just too late stops the program when it next goes on.
        if self._interrupt_sent and record.get("signal-name") == "SIGINT":
            self._interrupt_sent = False
            return True
        return self.allocations.take_stop(record)

    def _complete_step(self, move: Move, start: Position) -> Fields:
        """Ends a step that an internal stop cut short: returns to the frame that it began in, and steps on."""
        if start.focus:
            self.debugger.visit_lane(start.focus.warp_key, start.focus.lane)
            return self._resume(move)
        return self._complete_host_step(move, start)

    def _complete_host_step(self, move: Move, start: Position) -> Fields:
        self._gdb.console(f"thread {start.host_thread}")
        wanted_depth = len(start.frames)
        if move is Move.OUT:
            wanted_depth -= start.level + 1
        extra_frames = int(self._gdb.ask("-stack-info-depth")["depth"]) - wanted_depth
        if extra_frames <= 0:
            return self._resume(move)
        # Stepping out of the outermost extra frame leaves them all.
        self._gdb.ask(f"-stack-select-frame {extra_frames - 1}")
        record = self._resume(Move.OUT)
        has_returned = record.get("reason", "function-finished") == "function-finished"
        if has_returned and move in (Move.OVER, Move.INTO):
            line = int(record["frame"].get("line", 0))
            if line == start.frames[0].line:  # The rest of that line has yet to run.
                return self._resume(move)
        return record

    def _drop_fulfilled_wishes(self, record: Fields) -> None:
        """After a stop in a kernel, forgets `in_first_kernel`, and also `in_kernel` if that breakpoint was hit."""
        hit = self.breakpoints.numbered(record.get("bkptno", ""))
        with self._lock:
            self._wishes = replace(self._wishes, in_first_kernel=False)
            if hit == self._wishes.in_kernel:
                self._wishes = replace(self._wishes, in_kernel=None)

    def _why_no_kernel_stop(self) -> str:
        """Returns a warning if the program has ended without the stop in a kernel that was wished, or else ""."""
        if self._wishes.in_kernel:
            return "It launched no such kernel."
        if self._wishes.in_first_kernel:
            return "It launched no kernel."
        return ""


def _without_watches(plan: Plan) -> Plan:
    """Returns the part of a plan that gdb is told of. A new watch must not interrupt the program."""
    return replace(plan, watches=())
