"""The helper process that holds RenderDoc, which may crash and is built for another Python than ours."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from cudaprof.collector.ending import Ending
from cudaprof.errors import CudaprofError
from cudaprof.frames.helper.versions import UNSUPPORTED_STATUS
from cudaprof.system.family import kill_child
from cudaprof.system.progress import Progress

PYTHON = "CUDAPROF_RENDERDOC_PYTHON"
MISSING = (
    "Graphics frames need RenderDoc's Python module. On Debian or Ubuntu, run `sudo apt-get install "
    f"python3-renderdoc`. Elsewhere, build RenderDoc, and set {PYTHON} to a Python that imports it."
)
Answer = dict[str, Any]


class Crashed(CudaprofError):
    pass


class Engine:
    def __init__(self) -> None:
        has_display = sys.platform != "linux" or os.environ.get("DISPLAY")
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                [os.environ.get(PYTHON) or "/usr/bin/python3", "-B", Path(__file__).parent / "helper/__main__.py"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=({} if has_display else {"EGL_PLATFORM": "surfaceless"}) | os.environ,
                start_new_session=True,
            )
        except OSError as error:
            self._log.close()
            raise CudaprofError(MISSING) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        with suppress(BrokenPipeError), self._log, self._process:
            pass

    @property
    def pid(self) -> int:
        return self._process.pid

    def kill(self) -> None:
        """From any thread."""
        kill_child(self._process)

    def ask(self, progress: Progress, question: str, *arguments: object) -> Answer:
        asking, answers = self._process.stdin, self._process.stdout
        assert asking
        assert answers
        with progress.interruptible(self.kill), suppress(BrokenPipeError):
            asking.write(json.dumps([question, arguments]).encode() + b"\n")
            asking.flush()
            if (line := answers.readline()).endswith(b"\n"):
                answer: Answer = json.loads(line)
                if len(data := answers.read(answer["bytes"])) == answer["bytes"]:
                    if "refused" in answer:
                        raise CudaprofError(answer["refused"])
                    return answer | {"bytes": data}
        raise self._death()

    def _death(self) -> CudaprofError:
        status = self._process.wait()
        self._log.seek(0)
        last = self._log.read()[-2000:].decode(errors="replace").strip().rpartition("\n")[2]
        if "No module named 'renderdoc'" in last:
            return CudaprofError(MISSING)
        if status == UNSUPPORTED_STATUS:
            return CudaprofError(f"{last} Build that one, and set {PYTHON} to a Python that imports it.")
        message = f"RenderDoc's process died ({Ending(status, 0)})."
        if status != -signal.SIGKILL:
            message += " The driver or the capture may be at fault."
        if last:
            message += f" It said: {last}"
        return Crashed(message)
