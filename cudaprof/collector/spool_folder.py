"""The folder that one run records into. It holds all that is needed to store the run if the recorder dies.

The recorder is the cudaprof process that started the program. A spool is the file of one process's events.
"""

import json
import socket
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from cudaprof.collector.ending import Ending
from cudaprof.readers.spool.header import read_header
from cudaprof.system.locks import claimed, is_fresh
from cudaprof.system.processes import RunningProcess


@dataclass(frozen=True)
class Journal:
    """What the recorder saw of a run. It has no `ending` until the program has ended."""

    started_ns: int
    host: str
    program: RunningProcess | None
    ending: Ending | None = None
    # Some process of the program's was still there when the recording ended.
    left_running: bool = False
    # Some of the program's output could not be written to its destination.
    output_lost: bool = False
    # For a run on another host, its driver's CUDA version (such as 13000), or 0 without a driver. Else None.
    host_cuda_version: int | None = None


@dataclass(frozen=True)
class SpoolFolder:
    """Holds a spool file for each recorded process, or the report of nsys, and the journal."""

    path: Path

    @property
    def nsys_report(self) -> Path:
        return self.path / "report.nsys-rep"

    @property
    def shelf(self) -> Path:
        """The folder for parts of the tables that are encoded while the program runs. They only save time."""
        return self.path / "shelf"

    def lock(self) -> AbstractContextManager[None]:
        """Claims the folder, to record into it or recover it. Raises `Timeout` at once if it is claimed already."""
        return claimed(self.path / "lock")

    def spools(self) -> list[Path]:
        return sorted(self.path.glob("*.spool"))

    def recorded_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.spools())

    def kernel_count(self) -> int:
        headers = [read_header(path) for path in self.spools()]
        return sum(header.kernels for header in headers if header)

    def open_spools(self) -> list[Path]:
        """Returns the spools whose process still runs: the collector holds a lock on its file."""
        return [path for path in self.spools() if is_locked(path)]

    def program_is_running(self) -> bool:
        journal = self.read_journal()
        if journal and journal.host != socket.gethostname() and not journal.ending:
            # Another machine's processes cannot be seen from here, but a recent write to a spool can.
            return any(is_fresh(path) for path in self.spools())
        if journal and journal.program and journal.program.is_running:
            return True
        return bool(self.open_spools())

    def write_journal(self, journal: Journal) -> None:
        with suppress(OSError):  # A full disk must not end the run.
            partial = self.path / "journal.partial"
            partial.write_text(json.dumps(asdict(journal)))
            partial.replace(self.path / "journal.json")

    def read_journal(self) -> Journal | None:
        """Returns None if the journal is missing or damaged."""
        try:
            fields = json.loads((self.path / "journal.json").read_bytes())
            if fields["program"]:
                fields["program"] = RunningProcess(**fields["program"])
            if fields["ending"]:
                fields["ending"] = Ending(**fields["ending"])
            return Journal(**fields)
        except (OSError, ValueError, KeyError, TypeError):
            return None


def is_locked(path: Path) -> bool:
    """Tells whether the process that writes a spool is known to run."""
    import fcntl  # Not at the top, since Windows lacks it.

    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:  # The file system has no locks.
            return False
    return False
