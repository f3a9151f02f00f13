"""What a project remembers of a stored trace. Free of heavy imports, since recording needs it at its start."""

from dataclasses import dataclass
from pathlib import Path

from cudaprof.hardware.gpu import Gpu

FRAME_TOOL = "renderdoc"
# In the folder of a run that is a graphics frame.
CAPTURE_FILE = "capture.rdc"
# A `Problem.code`: a software driver replayed the frame, so its times say nothing about a GPU.
NOT_MEANINGFUL = "software_driver"


@dataclass(frozen=True)
class Problem:
    """Something that the user should know about a session."""

    code: str
    message: str
    # Whether events are missing.
    incomplete: bool = False
    # The process whose events are missing, if that is known.
    pid: int | None = None

    def __str__(self) -> str:
        if self.incomplete:
            return f"The session is incomplete. {self.message}"
        return self.message


@dataclass(frozen=True)
class StoredProcess:
    """A process of a run. It has one file, named by its `key`, for each of its tables."""

    key: str
    tables: tuple[str, ...]
    # Added to its times, to make up for its host's clock.
    shift_ns: int = 0
    rank: int | None = None
    # Pairs of a table and its checksum.
    checksums: tuple[tuple[str, int], ...] = ()

    def checksum(self, table: str) -> int | None:
        return dict(self.checksums).get(table)

    def path(self, folder: Path, table: str) -> Path:
        return folder / table / f"{self.key}.parquet"


@dataclass(frozen=True)
class Manifest:
    """What a reader has stored of one run, and what it learnt about that run."""

    processes: tuple[StoredProcess, ...] = ()
    devices: tuple[Gpu, ...] = ()
    problems: tuple[Problem, ...] = ()
    # What wrote an imported file.
    tool: str | None = None
    # When the imported file was recorded, since 1970, if the file says so. It becomes the session's date.
    captured_ns: int | None = None
    # The checksum of a frame's `CAPTURE_FILE`.
    capture_checksum: int | None = None
