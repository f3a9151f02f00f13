"""Running processes, as /proc shows them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class RunningProcess:
    """Its start time tells it from a later process with the same pid."""

    pid: int
    start_ticks: int

    @property
    def is_running(self) -> bool:
        return running(self.pid) == self


def _status(pid: int) -> tuple[RunningProcess, int] | None:
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    return None if fields[0] in (b"Z", b"X") else (RunningProcess(pid, int(fields[19])), int(fields[1]))


def running(pid: int) -> RunningProcess | None:
    status = _status(pid)
    return status[0] if status else None


def with_descendants(pids: Iterable[int]) -> set[RunningProcess]:
    everyone = [
        status for entry in Path("/proc").iterdir() if entry.name.isdecimal() and (status := _status(int(entry.name)))
    ]
    family = set(pids)
    while children := {process.pid for process, parent in everyone if parent in family} - family:
        family |= children
    return {process for process, _ in everyone if process.pid in family}


def commands_upwards() -> Iterator[bytes]:
    """The command lines of this process and of its ancestors, with a zero byte after each word."""
    with suppress(OSError):
        pid = int(Path("/proc/self").readlink().name)
        while status := _status(pid):
            yield Path(f"/proc/{pid}/cmdline").read_bytes()
            pid = status[1]


def inheriting(text: bytes) -> list[int]:
    """The processes whose environment holds `text`. This finds orphans too, whom no parent leads to."""
    found = []
    for entry in Path("/proc").iterdir():
        with suppress(OSError):
            if entry.name.isdecimal() and text in (entry / "environ").read_bytes():
                found.append(int(entry.name))
    return found
