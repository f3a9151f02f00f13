"""Running processes, as /proc shows them. A system without /proc shows none.

Every pid here is a name in /proc. If /proc was mounted by another PID namespace, as under a bare `unshare --pid`,
such a pid is not the number which system calls take.
"""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

PROC = Path("/proc")
# The places of fields in /proc/PID/stat, counted from the one after the program's name.
_STATE = 0
_PARENT = 1
_GROUP = 2
_SESSION = 3
_THREADS = 17
_START_TICKS = 19
_ENDED_STATES = (b"Z", b"X")  # Zombie, and dead.


@dataclass(frozen=True)
class RunningProcess:
    """A process. Its start time tells it apart from a later process with the same pid."""

    pid: int
    start_ticks: int

    @property
    def folder(self) -> Path:
        return PROC / str(self.pid)

    @property
    def is_running(self) -> bool:
        return running(self.pid) == self


@dataclass(frozen=True)
class ProcessStatus:
    """A process and its relations. A process that has ended keeps its pid until its parent has waited for it."""

    process: RunningProcess
    parent: int
    group: int
    session: int
    has_ended: bool


def read_status(pid: int) -> ProcessStatus | None:
    """Returns None if there is no such process."""
    try:
        # The program's name stands in parentheses, and may itself have spaces and parentheses.
        fields = (PROC / str(pid) / "stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    if not fields:
        return None
    return ProcessStatus(
        RunningProcess(pid, int(fields[_START_TICKS])),
        parent=int(fields[_PARENT]),
        group=int(fields[_GROUP]),
        session=int(fields[_SESSION]),
        # The state is only that of the main thread, which may end before the others.
        has_ended=fields[_STATE] in _ENDED_STATES and int(fields[_THREADS]) <= 1,
    )


def running(pid: int) -> RunningProcess | None:
    status = read_status(pid)
    if status is None or status.has_ended:
        return None
    return status.process


def all_statuses() -> list[ProcessStatus]:
    """Lists all processes, the oldest first, so a parent comes before its children."""
    statuses = [read_status(int(folder.name)) for folder in PROC.glob("[0-9]*")]
    return sorted(filter(None, statuses), key=lambda status: (status.process.start_ticks, status.process.pid))


def this_pid() -> int | None:
    """Returns this process's name in /proc."""
    try:
        return int((PROC / "self").readlink().name)
    except OSError:
        return None


def namespace_pids(pid: int) -> list[int]:
    """Returns a process's number in each PID namespace, from that of /proc down to the one that it lives in."""
    with suppress(OSError):
        for line in (PROC / str(pid) / "status").read_bytes().split(b"\n"):
            if line.startswith(b"NSpid:"):  # Since Linux 4.1.
                return [int(word) for word in line.split()[1:]]
    return [pid]


def proc_is_ours() -> bool:
    """Tells whether the names in /proc are the numbers that this process's system calls take."""
    pid = this_pid()
    return pid is not None and namespace_pids(pid) == [os.getpid()]


def shares_our_group(process: RunningProcess) -> bool:
    """Tells whether a signal to this process's group, as from a terminal, reaches that process too."""
    our_status = read_status(this_pid() or 0)
    its_status = read_status(process.pid)
    return our_status is not None and its_status is not None and our_status.group == its_status.group


def find_child(child_pid: int) -> RunningProcess | None:
    """Finds a child of this process, for which nobody has waited yet, by the pid that `Popen` gave."""
    statuses: Sequence[ProcessStatus | None] = [read_status(child_pid)] if proc_is_ours() else all_statuses()
    parent = this_pid()
    for status in statuses:
        if status and status.parent == parent and namespace_pids(status.process.pid)[-1] == child_pid:
            return status.process
    return None


def was_started_with(process: RunningProcess, variable: str) -> bool:
    """Tells whether a process was started with this variable in its environment."""
    try:
        environment = (process.folder / "environ").read_bytes()
    except OSError:
        return False
    # NULs separate the entries. The process is checked last, since its pid may have passed to another meanwhile.
    return b"\0%b=" % variable.encode() in b"\0" + environment and process.is_running


def has_loaded(process: RunningProcess, library_name: str) -> bool:
    try:
        return b"/" + library_name.encode() in (process.folder / "maps").read_bytes() and process.is_running
    except OSError:
        return False


def writes_to(process: RunningProcess, files: list[Path]) -> bool:
    """Tells whether a process has one of these files open for writing. A container may have it in another folder."""
    by_name = {file.name: file for file in files}
    try:
        descriptors = list((process.folder / "fd").iterdir())
    except OSError:
        return False
    for descriptor in descriptors:
        with suppress(OSError):
            # The name is compared first, since a look at any other file could hang on a network file system.
            file = by_name.get(descriptor.readlink().name)
            # The link's own permissions are those with which the file was opened.
            if file and descriptor.lstat().st_mode & stat.S_IWUSR and descriptor.samefile(file):
                return process.is_running
    return False
