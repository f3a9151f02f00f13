"""The helper process that runs RenderDoc. RenderDoc may crash, and is built for a different Python than ours."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Self

from cudaprof.collector.ending import Ending
from cudaprof.errors import CudaprofError
from cudaprof.frames.helper.protocol import Answer
from cudaprof.frames.helper.versions import UNSUPPORTED_STATUS
from cudaprof.system.family import kill_child
from cudaprof.system.progress import Progress

_PYTHON_VARIABLE = "CUDAPROF_RENDERDOC_PYTHON"
_SYSTEM_PYTHON = "/usr/bin/python3"
_HELPER = Path(__file__).parent / "helper/__main__.py"
_MOST_QUOTED_BYTES = 2000
_MISSING = (
    "Graphics frames need RenderDoc's Python module. On Debian or Ubuntu, run `sudo apt-get install "
    f"python3-renderdoc`. Elsewhere, build RenderDoc, and set {_PYTHON_VARIABLE} to a Python that imports it."
)


class Crashed(CudaprofError):
    """The helper has died. A new one may do better."""


class Engine:
    """A running helper. It is killed on leaving the context."""

    def __init__(self) -> None:
        python = os.environ.get(_PYTHON_VARIABLE) or _SYSTEM_PYTHON
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                [python, "-B", _HELPER],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=_helper_environment(),
                start_new_session=True,
            )
        except OSError as error:
            self._log.close()
            raise CudaprofError(_MISSING) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        with suppress(BrokenPipeError), self._log, self._process:
            pass  # Leaving these contexts closes the log and the pipes.

    @property
    def pid(self) -> int:
        return self._process.pid

    def kill(self) -> None:
        """Ends the helper. Any thread may call it."""
        kill_child(self._process)

    def ask(self, progress: Progress, question: str, *arguments: object) -> Answer:
        """Returns the answer to one of the questions in `helper/serving.py`. Cancelling kills the helper."""
        answer = None
        with progress.interruptible(self.kill), suppress(BrokenPipeError):  # A dead helper is reported below.
            self._send(question, arguments)
            answer = self._receive()
        if answer is None:
            raise self._cause_of_death()
        if "refused" in answer:
            raise CudaprofError(answer["refused"])
        return answer

    def _send(self, question: str, arguments: tuple[object, ...]) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps([question, arguments]).encode() + b"\n")
        self._process.stdin.flush()

    def _receive(self) -> Answer | None:
        """Returns the next answer, or None if the helper died before sending all of it.

        An answer is a line of JSON, followed by raw data whose length is under `bytes`. The data replaces that length.
        """
        assert self._process.stdout
        line = self._process.stdout.readline()
        if not line.endswith(b"\n"):
            return None
        answer: Answer = json.loads(line)
        data = self._process.stdout.read(answer["bytes"])
        if len(data) != answer["bytes"]:
            return None
        return answer | {"bytes": data}

    def _cause_of_death(self) -> CudaprofError:
        status = self._process.wait()
        self._log.seek(0)
        last_words = last_line(self._log.read()[-_MOST_QUOTED_BYTES:])
        if "No module named 'renderdoc'" in last_words:
            return CudaprofError(_MISSING)
        if status == UNSUPPORTED_STATUS:
            remedy = f"Build that one, and set {_PYTHON_VARIABLE} to a Python that imports it."
            return CudaprofError(f"{last_words} {remedy}")
        message = f"RenderDoc's process died ({Ending(status, wall_ns=0)})."
        if status != -signal.SIGKILL:
            message += " The driver or the capture may be at fault."
        if last_words:
            message += f" It said: {last_words}"
        return Crashed(message)


def last_line(output: bytes) -> str:
    """Returns the last line of a process's output that is not blank."""
    return output.decode(errors="replace").strip().rpartition("\n")[2]


def _helper_environment() -> dict[str, str]:
    environment = dict(os.environ)
    if sys.platform == "linux" and not environment.get("DISPLAY"):
        environment.setdefault("EGL_PLATFORM", "surfaceless")  # Mesa's OpenGL then needs no display.
    return environment
