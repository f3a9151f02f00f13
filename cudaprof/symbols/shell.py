"""Runs the same scripts on this machine or on a host."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.system.progress import Progress
from cudaprof.system.remote.ssh import Host, shell_words
from cudaprof.text.decoding import decoded_line

# Some builds of binutils would download debug information from the servers in DEBUGINFOD_URLS.
_PREAMBLE = "export DEBUGINFOD_URLS= LC_ALL=C\n"


@dataclass(frozen=True)
class Shell:
    """The shell of a host or, without one, of this machine."""

    host: Host | None
    progress: Progress

    def __str__(self) -> str:
        return str(self.host or "this machine")

    def output(self, script: str) -> str:
        """Returns what a script prints, whether or not it succeeds. A machine without a shell prints nothing."""
        # The output may quote lines of source files, each in its own encoding.
        return "\n".join(map(decoded_line, self._printed_bytes(script).split(b"\n")))

    def _printed_bytes(self, script: str) -> bytes:
        script = f"{_PREAMBLE}{{ {script}\n}} 2>/dev/null"
        if self.host:
            _, output, _ = self.host.attempt(script, self.progress)
            return output
        if not shutil.which("sh"):
            return b""
        # A script with many addresses is too long for an argument.
        with TemporaryDirectory(prefix="cudaprof-") as folder:
            path = Path(folder, "script")
            printed = Path(folder, "printed")
            printed.touch()
            path.write_bytes(os.fsencode(f"exec >{shell_words(str(printed))}\n{script}"))
            self.progress.run(["sh", str(path)], {})
            return printed.read_bytes()
