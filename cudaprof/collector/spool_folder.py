"""The folder that one run records into. It holds all that is needed to finish the session without its recorder."""

import json
import socket
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock

from cudaprof.collector.ending import Ending
from cudaprof.collector.process_tree import RunningProcess
from cudaprof.readers.spool_header import SpoolHeader, read_header


@dataclass(frozen=True)
class Journal:
    started_ns: int
    host: str
    program: RunningProcess | None
    ending: Ending | None = None
    left_running: bool = False
    output_lost: bool = False


@dataclass(frozen=True)
class SpoolFolder:
    path: Path

    @property
    def nsys_report(self) -> Path:
        return self.path / "report.nsys-rep"

    def lock(self) -> BaseFileLock:
        """Held by the recorder, or by whoever recovers the folder."""
        return FileLock(self.path / "lock", timeout=0, thread_local=False)

    def spools(self) -> list[Path]:
        return sorted(self.path.glob("*.spool"))

    def kernel_count(self) -> int:
        return sum(header.kernels for path in self.spools() if (header := read_header(path)))

    def open_spools(self) -> list[SpoolHeader]:
        """Those whose process still runs: the collector holds a lock on its file."""
        return [header for path in self.spools() if _is_locked(path) and (header := read_header(path))]

    def program_is_running(self) -> bool:
        journal = self.read_journal()
        here = journal and journal.host == socket.gethostname() and journal.program and journal.program.is_running
        return bool(here or self.open_spools())

    def write_journal(self, journal: Journal) -> None:
        with suppress(OSError):  # A full disk must not end the run.
            partial = self.path / "journal.partial"
            partial.write_text(json.dumps(asdict(journal)))
            partial.replace(self.path / "journal.json")

    def read_journal(self) -> Journal | None:
        try:
            fields = json.loads((self.path / "journal.json").read_bytes())
            program, ending = fields.pop("program"), fields.pop("ending")
            return Journal(program=program and RunningProcess(**program), ending=ending and Ending(**ending), **fields)
        except (OSError, ValueError, KeyError, TypeError):
            return None


def _is_locked(path: Path) -> bool:
    import fcntl

    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return False
