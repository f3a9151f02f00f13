"""Runs the same scripts on this machine or on a host."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.system.progress import Progress
from cudaprof.system.remote.ssh import Host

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
        script = f"{_PREAMBLE}{{ {script}\n}} 2>/dev/null"
        if self.host:
            _, output, _ = self.host.attempt(script, self.progress)
            return output.decode(errors="replace")
        if not shutil.which("sh"):
            return ""
        # A script with many addresses is too long for an argument.
        with TemporaryDirectory(prefix="cudaprof-") as folder:
            path = Path(folder, "script")
            path.write_bytes(os.fsencode(script))
            _, text = self.progress.run(["sh", str(path)], {})
        return text
