"""The folder that one run records into. It holds all that is needed to finish the session without its recorder."""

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
    """`host_cuda_version` is that of another host's driver, as 13000, or 0 if it has none."""

    started_ns: int
    host: str
    program: RunningProcess | None
    ending: Ending | None = None
    left_running: bool = False
    output_lost: bool = False
    host_cuda_version: int | None = None


@dataclass(frozen=True)
class SpoolFolder:
    path: Path

    @property
    def nsys_report(self) -> Path:
        return self.path / "report.nsys-rep"

    def lock(self) -> AbstractContextManager[None]:
        """Held by the recorder, or by whoever recovers the folder. Raises Timeout at once."""
        return claimed(self.path / "lock")

    def spools(self) -> list[Path]:
        return sorted(self.path.glob("*.spool"))

    def kernel_count(self) -> int:
        return sum(header.kernels for path in self.spools() if (header := read_header(path)))

    def open_spools(self) -> list[Path]:
        """Returns the spools whose process still runs: the collector holds a lock on its file."""
        return [path for path in self.spools() if _is_locked(path)]

    def program_is_running(self) -> bool:
        journal = self.read_journal()
        if journal and journal.host != socket.gethostname() and not journal.ending:
            return any(map(is_fresh, self.spools()))
        return bool(journal and journal.program and journal.program.is_running) or bool(self.open_spools())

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
