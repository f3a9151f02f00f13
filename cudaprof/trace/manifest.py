"""What a project remembers of a stored trace. Free of heavy imports, since recording starts with these."""

from dataclasses import dataclass
from pathlib import Path

from cudaprof.hardware.gpu import Gpu

FRAME_TOOL = "renderdoc"
# In the folder of a run that is a graphics frame.
CAPTURE_FILE = "capture.rdc"
NOT_MEANINGFUL = "software_driver"


@dataclass(frozen=True)
class Problem:
    """Something the user should know about a session. `incomplete` means that events are missing, from `pid` if set."""

    code: str
    message: str
    incomplete: bool = False
    pid: int | None = None

    def __str__(self) -> str:
        return f"The session is incomplete. {self.message}" if self.incomplete else self.message


@dataclass(frozen=True)
class StoredProcess:
    """`shift_ns` is added to its times, to make up for its host's clock. `checksums` pair tables with theirs."""

    key: str
    tables: tuple[str, ...]
    shift_ns: int = 0
    rank: int | None = None
    checksums: tuple[tuple[str, int], ...] = ()

    def checksum(self, table: str) -> int | None:
        return dict(self.checksums).get(table)

    def path(self, folder: Path, table: str) -> Path:
        return folder / table / f"{self.key}.parquet"


@dataclass(frozen=True)
class Manifest:
    """`tool` is what wrote an imported file.

    `captured_ns` is when that file says it was recorded, since 1970. It becomes the session's date.
    """

    processes: tuple[StoredProcess, ...] = ()
    devices: tuple[Gpu, ...] = ()
    problems: tuple[Problem, ...] = ()
    tool: str | None = None
    captured_ns: int | None = None
    capture_checksum: int | None = None
