"""What the window says when the program stops, beyond where."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cudaprof.compiler.locating import mentions
from cudaprof.debugger.debug_info import NO_LINES
from cudaprof.debugger.faults import Fault
from cudaprof.debugger.freezing import FREEZING
from cudaprof.debugger.position import Position
from cudaprof.debugger.radix import Radix
from cudaprof.gui.debug.debugging import Debugging
from cudaprof.gui.panes.banners import Severity
from cudaprof.results.units import counted
from cudaprof.system.remote.sources import shown_path

_REMAP = "If it is elsewhere, say where in Session Settings > Sources."


def notices(debugging: Debugging) -> Iterator[tuple[str, Severity]]:
    if not (stop := debugging.stop) or (stop.position and not debugging.position):
        return
    position, place = stop.position, debugging.place
    if debugging.frozen:
        yield FREEZING, Severity.INFORMATION
    if stop.warning:
        yield stop.warning, Severity.WARNING
    if stop.unheld:
        warps = counted(stop.unheld, "frozen warp")
        yield f"cuda-gdb moved {warps}: a step over a barrier needs the whole block to reach it.", Severity.WARNING
    if not position or not place:
        yield f"{stop.why}.", Severity.WARNING if stop.is_alarming else Severity.INFORMATION
        for each, why in list(debugging.breakpoint_states.items())[:3]:
            yield f"The breakpoint at {each} was never set: {why.removesuffix('.')}.", Severity.WARNING
        return
    if stop.fault:
        yield _of_fault(stop.fault, position, debugging.radix), Severity.ERROR
    elif stop.is_alarming:
        yield f"The program received {stop.why}.", Severity.ERROR
    if position.focus and not place.line:
        yield NO_LINES, Severity.INFORMATION
    elif place.line and not Path(place.file).is_file():
        yield f"The source {shown_path(Path(place.file))} was not found. {_REMAP}", Severity.INFORMATION
    elif (
        place.line and (own := debugging.command) and not own.paths.host and _is_newer(Path(place.file), own.executable)
    ):
        yield f"{Path(place.file).name} is newer than the program, so its lines may be off.", Severity.WARNING


def _is_newer(source: Path, program: Path) -> bool:
    """An interpreter is older than any source, but does not name it."""
    with suppress(OSError):
        return source.stat().st_mtime > program.stat().st_mtime and mentions(program, source.name)
    return False


def _of_fault(fault: Fault, position: Position, radix: Radix) -> str:
    frame = fault.frame
    where = (
        f"{fault.name} at {Path(frame.file).name}:{frame.line}" if frame.line else f"{fault.name} in {frame.function}"
    )
    if not fault.lanes or not position.focus:
        return f"{where}. The GPU names only the warp. Debug > Check Memory names the thread."
    others = f", and {radix.show(len(fault.lanes) - 1)} more of its warp" * (len(fault.lanes) > 1)
    return f"{where}, in lane {radix.show(position.focus.lane)}: {position.focus.text(radix)}{others}."
