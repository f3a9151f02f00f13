"""The banners that the window shows when the debugged program stops or ends, such as an exception's description."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from cudaprof.collector.command import Command
from cudaprof.compiler.locating import mentions
from cudaprof.debugger.breakpoints import BreakpointStates
from cudaprof.debugger.debug_info import NO_LINES
from cudaprof.debugger.faults import Fault
from cudaprof.debugger.freezing import FREEZING
from cudaprof.debugger.position import Focus
from cudaprof.debugger.radix import Radix
from cudaprof.debugger.stops import Stop
from cudaprof.gui.debug.debugging import Debugging, State
from cudaprof.gui.panes.banners import Banners, Severity
from cudaprof.results.units import counted
from cudaprof.system.remote.sources import shown_path

_MOST_UNSET_BREAKPOINTS = 3  # At most this many breakpoints that were never set get a banner.
_HOW_TO_REMAP = "If it is elsewhere, say where in Session Settings > Sources."


@dataclass(frozen=True)
class Notice:
    """The content of a banner."""

    text: str
    severity: Severity


class NoticeBanners:
    """Keeps a banner for each notice that applies. A banner is added only once, so a dismissed banner stays away."""

    def __init__(self, debugging: Debugging, banners: Banners) -> None:
        self._debugging = debugging
        self._banners = banners
        self._shown_texts: set[str] = set()

    def refresh(self) -> None:
        if self._debugging.state is State.RUNNING and self._debugging.stop:
            return  # The banners of the last stop stay until the next stop.
        notices = list(_notices(self._debugging))
        texts = {notice.text for notice in notices}
        for text in self._shown_texts - texts:
            self._banners.withdraw(text)
        for notice in notices:
            if notice.text not in self._shown_texts:
                self._banners.add(notice.text, notice.severity)
        self._shown_texts = texts


def _notices(debugging: Debugging) -> Iterator[Notice]:
    """Yields what is to be said about the last stop, or about the program's end."""
    stop = debugging.stop
    if not stop:
        return
    if stop.position and not debugging.position:  # The user has ended debugging at that stop.
        return
    if debugging.frozen:
        yield Notice(FREEZING, Severity.INFORMATION)
    if stop.warning:
        yield Notice(stop.warning, Severity.WARNING)
    if stop.unheld_warps:
        warps = counted(stop.unheld_warps, "frozen warp")
        text = f"cuda-gdb moved {warps}: a step over a barrier needs the whole block to reach it."
        yield Notice(text, Severity.WARNING)

    place = debugging.place
    if not stop.position or not place:
        yield from _about_the_end(stop, debugging.breakpoint_states)
        return
    if stop.fault:
        yield Notice(_describe_fault(stop.fault, stop.position.focus, debugging.radix), Severity.ERROR)
    elif stop.is_alarming:
        yield Notice(f"The program received {stop.why}.", Severity.ERROR)
    if place.line:
        yield from _about_the_source(Path(place.file), debugging.command)
    elif stop.position.focus:
        yield Notice(NO_LINES, Severity.INFORMATION)


def _about_the_end(stop: Stop, never_set: BreakpointStates) -> Iterator[Notice]:
    severity = Severity.WARNING if stop.is_alarming else Severity.INFORMATION
    yield Notice(f"{stop.why}.", severity)
    for point, state in islice(never_set.items(), _MOST_UNSET_BREAKPOINTS):
        reason = state.text.removesuffix(".")
        yield Notice(f"The breakpoint at {point} was never set: {reason}.", Severity.WARNING)


def _about_the_source(source: Path, command: Command | None) -> Iterator[Notice]:
    if not source.is_file():
        yield Notice(f"The source {shown_path(source)} was not found. {_HOW_TO_REMAP}", Severity.INFORMATION)
    elif command and not command.paths.host and _was_edited_since_build(source, command.executable):
        yield Notice(f"{source.name} is newer than the program, so its lines may be off.", Severity.WARNING)


def _was_edited_since_build(source: Path, program: Path) -> bool:
    try:
        is_newer = source.stat().st_mtime > program.stat().st_mtime
        # If the program is an interpreter, it may be older than the source, but it does not contain the source's name.
        return is_newer and mentions(program, source.name)
    except OSError:  # The warning is only a hint, so a file that cannot be read gives none.
        return False


def _describe_fault(fault: Fault, focus: Focus | None, radix: Radix) -> str:
    if fault.frame.line:
        where = f"{fault.name} at {fault.frame.file_and_line}"
    else:
        where = f"{fault.name} in {fault.frame.function}"
    if not fault.lanes or not focus:
        return f"{where}. The GPU names only the warp. Debug > Check Memory names the thread."
    text = f"{where}, in lane {radix.show(focus.lane)}: {focus.text(radix)}"
    if len(fault.lanes) > 1:
        text += f", and {radix.show(len(fault.lanes) - 1)} more of its warp"
    return f"{text}."
