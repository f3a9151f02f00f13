"""Runs a program under RenderDoc until one of its frames has been captured.

An `Engine` is the helper process that speaks to RenderDoc. A `Family` is the program and all that it starts.
"""

import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, NamedTuple

from cudaprof.collector.command import Command, plain_command, start_error
from cudaprof.collector.control import Control, Output, Status
from cudaprof.collector.ending import Ending
from cudaprof.collector.settings import NEXT_FRAME, Settings
from cudaprof.errors import CudaprofError
from cudaprof.frames import ports
from cudaprof.frames.engine import Engine, last_line
from cudaprof.frames.helper.protocol import Answer, ApiUse
from cudaprof.system.family import Family
from cudaprof.system.guard import guarding
from cudaprof.system.progress import Progress

# How long to wait after an unsupported API appears. A program may show a logo with one API, then draw with another.
UNSUPPORTED_WAIT_S = 3
# Without a time limit, the wait for frame N is this long, plus the time that N frames take at the slowest rate.
_USUAL_WAIT_S = 30
_SLOWEST_FRAMES_PER_S = 10
_GRACE_TO_END_S = 2
_MOST_QUOTED_BYTES = 300
_CAPTURE_STEM = "frame"
# RenderDoc adds the frame's number and .rdc.
_CAPTURE_PREFIX = f"{_CAPTURE_STEM}_frame"
_SUPPORTED_APIS = "It supports Vulkan, OpenGL ES from 2.0, and OpenGL's core profile from 3.2."


class CapturedFrame(NamedTuple):
    path: Path
    number: int


def capture(settings: Settings, log: Path, control: Control, progress: Progress) -> CapturedFrame:
    """Captures the frame that `settings` name into a file beside `log`, and ends the program.

    The program's output goes into `log`.
    """
    command = plain_command(settings)
    with Engine() as engine, log.open("ab") as output, ports.kept_local() as blockers, ExitStack() as guard:
        hook = engine.ask(progress, "hook", str(log.with_name(_CAPTURE_STEM)))
        family = Family()
        program = _start(family, command, _hooked_environment(command, hook, log.parent), output)
        try:
            # The guard ends the program if cudaprof is killed, and keeps the ports blocked until then.
            # Through the ExitStack, it stays until the `finally` below has ended the program.
            guard.enter_context(guarding(family, blockers))
            waiting = _FrameWait(engine, program=program, family=family, settings=settings, log=log, control=control)
            return waiting.wait(progress)
        finally:
            family.end(_GRACE_TO_END_S)
            program.poll()  # Reaps the ended process.


def _hooked_environment(command: Command, hook: Answer, scratch: Path) -> dict[str, str]:
    """Returns the program's environment with RenderDoc preloaded, and a library that keeps RenderDoc on loopback."""
    preload = ports.loopback_library(scratch)
    if programs_preload := command.environment.get("LD_PRELOAD"):
        preload = f"{programs_preload}:{preload}"
    return {
        **command.environment,
        **hook["variables"],
        "LD_PRELOAD": f"{preload}:{hook['library']}",
        # Once loaded, RenderDoc sets LD_PRELOAD to this value, for the program's children.
        "RENDERDOC_ORIGPRELOAD": preload,
    }


def _start(family: Family, command: Command, environment: dict[str, str], output: BinaryIO) -> subprocess.Popen[bytes]:
    try:
        return family.start(
            command.arguments,
            environment,
            executable=command.executable,
            cwd=command.folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    except OSError as error:
        raise start_error(command, error) from error


class _FrameWait:
    """Watches a running program until its frame is captured, or until it is clear that no capture will come."""

    def __init__(
        self,
        engine: Engine,
        *,
        program: subprocess.Popen[bytes],
        family: Family,
        settings: Settings,
        log: Path,
        control: Control,
    ) -> None:
        assert settings.frame is not None
        self._engine = engine
        self._program = program
        self._family = family
        self._log = log
        self._control = control
        self._program_name = settings.subject
        self._frame = settings.frame
        self._limit_s = settings.time_limit_s or _usual_limit_s(settings.frame)
        self._began = time.monotonic()
        self._relayed_bytes = 0
        self._is_presenting = False  # The program shows frames, with an API that can be captured.
        # The first unsupported API with which the program showed frames, and the elapsed time when it began to.
        self._unsupported_use: ApiUse | None = None
        self._unsupported_since_s = 0.0

    def wait(self, progress: Progress) -> CapturedFrame:
        while True:
            # Checked before watching, so that no last message is missed. All the program's processes must have
            # ended, since a script may end and leave the real program running.
            has_ended = self._program.poll() is not None and not self._family.members()
            news = self._engine.ask(progress, "watch", self._program.pid, self._frame, self._take_capture_request())
            elapsed_s = time.monotonic() - self._began
            self._report(elapsed_s)
            if "path" in news:
                return CapturedFrame(Path(news["path"]), news["frame"])
            if has_ended and (captured := self._unannounced_capture()):
                return captured
            for fields in news["apis"]:
                self._note_api(ApiUse(*fields), elapsed_s)
            self._raise_if_hopeless(has_ended, elapsed_s)

    def _take_capture_request(self) -> bool:
        """Returns whether to capture now. The user's request waits until the program presents frames."""
        if self._control.capture_requested and self._is_presenting:
            self._control.capture_requested = False
            return True
        return False

    def _report(self, elapsed_s: float) -> None:
        if self._control.on_status:
            self._control.on_status(Status(run=1, elapsed_s=elapsed_s, kernels=None, log=self._log))
        if self._control.output is Output.RELAYED:
            with self._log.open("rb") as log:
                log.seek(self._relayed_bytes)
                self._relayed_bytes += sys.stdout.buffer.write(log.read())
            sys.stdout.flush()

    def _unannounced_capture(self) -> CapturedFrame | None:
        """Returns a capture that the program wrote just before it ended, too late for RenderDoc to announce it."""
        for path in self._log.parent.glob(f"{_CAPTURE_PREFIX}*.rdc"):
            return CapturedFrame(path, int(path.stem.removeprefix(_CAPTURE_PREFIX)))
        return None

    def _note_api(self, use: ApiUse, elapsed_s: float) -> None:
        if not use.is_presenting:
            return
        if use.is_supported and not self._is_presenting:
            self._is_presenting = True
            self._control.on_notice(f"The program is presenting frames with {use.name}.")
        elif not use.is_supported and not self._unsupported_use:
            self._unsupported_use = use
            self._unsupported_since_s = elapsed_s

    def _raise_if_hopeless(self, has_ended: bool, elapsed_s: float) -> None:
        if self._control.stop_requested or self._control.interrupted_by:
            raise CudaprofError("The program was stopped before a frame was captured.")
        is_late = self._limit_s is not None and elapsed_s > self._limit_s
        if self._unsupported_use and not self._is_presenting:
            has_waited_for_other_api = elapsed_s > self._unsupported_since_s + UNSUPPORTED_WAIT_S
            if has_ended or is_late or has_waited_for_other_api:
                raise CudaprofError(
                    f"{self._program_name} uses an unsupported API: {_why_unsupported(self._unsupported_use)}"
                )
        if has_ended:
            ending = Ending(self._program.returncode, wall_ns=0)
            raise CudaprofError(f"{self._program_name} ended ({ending}) {self._why_no_frame(has_ended)}")
        if is_late:
            raise CudaprofError(f"{self._program_name} ran for {self._limit_s:g} s {self._why_no_frame(has_ended)}")

    def _why_no_frame(self, has_ended: bool) -> str:
        """Returns the end of the error message for a program that gave no frame, with advice."""
        if not self._is_presenting:
            text = "and never presented a frame with Vulkan or OpenGL. Check that it has a display, and draws."
            if last_output := last_line(self._log.read_bytes()[-_MOST_QUOTED_BYTES:]):
                text += f" Its last output was: {last_output}"
            return text
        if self._frame == NEXT_FRAME:
            return "before a frame was captured."
        if has_ended:
            return f"without giving frame {self._frame}. Choose an earlier frame."
        return f"without giving frame {self._frame}. Choose an earlier frame, or raise the time limit."


def _usual_limit_s(frame: int) -> float | None:
    if frame == NEXT_FRAME:  # The user decides when.
        return None
    return _USUAL_WAIT_S + frame / _SLOWEST_FRAMES_PER_S


def _why_unsupported(use: ApiUse) -> str:
    text = f"{use.name} in a way that RenderDoc cannot capture. {use.why_unsupported} {_SUPPORTED_APIS}"
    return " ".join(text.split())
