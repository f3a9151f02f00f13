"""Runs a program under RenderDoc until it has given a frame."""

import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from cudaprof.collector.command import plain_command, start_error
from cudaprof.collector.control import Control, Output, Status
from cudaprof.collector.ending import Ending
from cudaprof.collector.settings import NEXT_FRAME, Settings
from cudaprof.errors import CudaprofError
from cudaprof.frames import ports
from cudaprof.frames.engine import Engine
from cudaprof.system.family import Family
from cudaprof.system.guard import guarding
from cudaprof.system.progress import Progress

# Without a time limit, a numbered frame has this long, and a tenth of a second for each frame before it.
USUAL_WAIT_S = 30
# A program may show a logo with one API before it draws with another.
UNSUPPORTED_WAIT_S = 3
_GRACE_S = 2


def capture(settings: Settings, log: Path, control: Control, progress: Progress) -> tuple[Path, int]:
    """Gives the capture, which lies beside `log`, and its frame's number. The program is ended."""
    command = plain_command(settings)
    with Engine() as engine, log.open("ab") as output, ports.kept_local() as blockers, ExitStack() as stack:
        hook = engine.ask(progress, "variables", str(log.with_name("frame")))
        preload = ":".join(filter(None, (command.environment.get("LD_PRELOAD"), ports.loopback_library(log.parent))))
        # Once it is loaded, RenderDoc sets LD_PRELOAD to the second of these, for the program's children.
        preloading = {"LD_PRELOAD": f"{preload}:{hook['library']}", "RENDERDOC_ORIGPRELOAD": preload}
        family = Family()
        try:
            program = family.start(
                command.arguments,
                command.environment | hook["variables"] | preloading,
                executable=command.executable,
                cwd=command.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            raise start_error(command, error) from error
        try:
            stack.enter_context(guarding(family, blockers))
            return _await_frame(engine, program, family, settings, log, control, progress)
        finally:
            family.end(_GRACE_S)
            program.poll()


def _await_frame(
    engine: Engine,
    program: subprocess.Popen[bytes],
    family: Family,
    settings: Settings,
    log: Path,
    control: Control,
    progress: Progress,
) -> tuple[Path, int]:
    assert settings.frame is not None
    began = time.monotonic()
    frame = settings.frame
    relayed = 0
    limit_s = settings.time_limit_s or (None if frame == NEXT_FRAME else USUAL_WAIT_S + frame / 10)
    presents, unsupported, unsupported_at = "", "", 0.0
    while True:
        triggers = bool(control.capture_requested and presents)
        control.capture_requested &= not triggers
        # A script may leave the program running behind it.
        is_gone = program.poll() is not None and not family.members()
        news = engine.ask(progress, "watch", program.pid, frame, triggers)
        elapsed_s = time.monotonic() - began
        if control.on_status:
            control.on_status(Status(1, elapsed_s, None, log))
        if control.output is Output.RELAYED:
            with log.open("rb") as written:
                written.seek(relayed)
                relayed += sys.stdout.buffer.write(written.read())
                sys.stdout.flush()
        if "path" in news:
            return Path(news["path"]), news["frame"]
        if is_gone and (left := next(log.parent.glob("frame_frame*.rdc"), None)):  # It ended before it could tell.
            return left, int(left.stem.removeprefix("frame_frame"))
        for api, is_presenting, is_supported, why in news["apis"]:
            if is_presenting and is_supported and not presents:
                control.on_notice(f"The program is presenting frames with {(presents := api)}.")
            elif is_presenting and not is_supported and not unsupported:
                unsupported = " ".join(f"{api} in a way that RenderDoc cannot capture. {why}".split())
                unsupported_at = elapsed_s
        if control.stop_requested or control.interrupted_by:
            raise CudaprofError("The program was stopped before a frame was captured.")
        is_late = limit_s is not None and elapsed_s > limit_s
        if unsupported and not presents and (is_gone or is_late or elapsed_s > unsupported_at + UNSUPPORTED_WAIT_S):
            needs = "It supports Vulkan, OpenGL ES from 2.0, and OpenGL's core profile from 3.2."
            raise CudaprofError(f"{settings.subject} uses an unsupported API: {unsupported} {needs}")
        if is_gone or is_late:
            how = f"ended ({Ending(program.returncode, 0)})" if is_gone else f"ran for {limit_s:g} s"
            raise CudaprofError(f"{settings.subject} {how} {_what_it_lacks(frame, presents, is_gone, log)}")


def _what_it_lacks(frame: int, presents: str, is_gone: bool, log: Path) -> str:
    if presents and frame == NEXT_FRAME:
        return "before a frame was captured."
    if presents and is_gone:
        return f"without giving frame {frame}. Choose an earlier frame."
    if presents:
        return f"without giving frame {frame}. Choose an earlier frame, or raise the time limit."
    lack = "and never presented a frame with Vulkan or OpenGL. Check that it has a display, and draws."
    if last := log.read_bytes()[-300:].decode(errors="replace").strip().rpartition("\n")[2]:
        return f"{lack} Its last output was: {last}"
    return lack
