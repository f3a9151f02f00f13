"""The only place where cudaprof signals another process. collector/native/agent_family.cpp does so on other hosts.

A pid alone names no process: it may come from another PID namespace, or have passed to a stranger since it was
read. So nothing here takes a pid on trust. A signal goes only to a process that is proven to be ours.
"""

import errno
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from subprocess import Popen
from threading import Lock
from typing import Any

from cudaprof.system import processes
from cudaprof.system.processes import ProcessStatus, RunningProcess

_POLL_S = 0.02
# How long we wait for killed processes to die. A process that is stuck in a driver outlasts even SIGKILL.
_DYING_S = 2
# The errors of pidfd_send_signal from a kernel before 5.1, and from a container whose filter does not know the call.
_NO_PIDFD = (errno.ENOSYS, errno.EPERM)


class Family:
    """A program that cudaprof starts, and all that the program starts. Any thread may use it.

    A process is a member if it is the one that was started, if its parent or its session's leader is a member, if it
    has inherited the variable `mark`, or if it was found to be a member before.
    """

    def __init__(self, mark: str | None = None) -> None:
        # The random part is in the name, so that a family within a family carries both marks.
        self.mark = mark or f"CUDAPROF_FAMILY_{os.urandom(8).hex()}"
        # The process that was started, as /proc shows it. `_child` is the same one, as `Popen` has it.
        self.first: RunningProcess | None = None
        self._child: Popen[Any] | None = None
        self._child_leads_session = False
        self._proven: set[RunningProcess] = set()
        self._lock = Lock()

    def start(self, arguments: Sequence[str], environment: Mapping[str, str], **options: Any) -> Popen[Any]:
        """Starts the first member. The options are those of `Popen`."""
        self._child = Popen(arguments, env={**environment, self.mark: "1"}, **options)
        self._child_leads_session = options.get("start_new_session", False)
        self.first = processes.find_child(self._child.pid)
        return self._child

    def adopt(self, is_ours: Callable[[RunningProcess], bool]) -> None:
        """Adds the processes for which the caller has a proof of its own."""
        adopted = {status.process for status in processes.all_statuses() if is_ours(status.process)}
        with self._lock:
            self._proven |= adopted

    def members(self) -> list[RunningProcess]:
        """Returns the members that still run, parents first."""
        return [status.process for status in self._statuses()]

    def member_known_as(self, pid: int) -> RunningProcess | None:
        """Returns the member that has this pid in its own PID namespace, if there is one."""
        return next((member for member in self.members() if processes.namespace_pids(member.pid)[-1] == pid), None)

    def send(self, signal_number: int) -> None:
        """Signals all members, parents first. A shell whose child ended before it would go on with its script."""
        self._send(self.members(), signal_number)

    def send_to(self, member: RunningProcess | None, signal_number: int) -> None:
        """Signals one member. None means the process that was started, since without /proc `first` is None."""
        if member is None or member == self.first:
            self._send_to_child(signal_number)
        elif member in self.members():
            _send_through_proc(member, signal_number)

    def send_to_group_of(self, member: RunningProcess, signal_number: int) -> None:
        """Signals the members that share a process group with this one."""
        statuses = self._statuses()
        groups = [status.group for status in statuses if status.process == member]
        self._send([status.process for status in statuses if status.group in groups], signal_number)

    def kill(self) -> None:
        """Kills all members, including any that are born meanwhile. It does not wait for them to die."""
        if sys.platform == "win32":
            if self._child:
                kill_child(self._child)
            return
        killed: set[RunningProcess] = set()
        while True:
            left = [member for member in self.members() if member not in killed]
            self._send(left, signal.SIGKILL)
            if not left:
                return
            killed.update(left)

    def end(self, grace_s: float = 0) -> None:
        """Kills all members and waits for them. With `grace_s`, they first have that long to obey SIGTERM."""
        if grace_s:
            self.send(signal.SIGTERM)
            self._wait(grace_s)
        self.kill()
        self._wait(_DYING_S)

    def _wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.members() and time.monotonic() < deadline:
            time.sleep(_POLL_S)

    def _statuses(self) -> list[ProcessStatus]:
        statuses = processes.all_statuses()
        with self._lock:
            proven = self._proven | {self.first}
            members: dict[int, ProcessStatus] = {}
            # The oldest come first, so a younger process that has reused a parent's pid is never taken for the parent.
            for status in statuses:
                is_related = status.parent in members or status.session in members
                if is_related or status.process in proven or self._is_marked(status.process):
                    members[status.process.pid] = status
            self._proven.update(status.process for status in members.values())
        return [status for status in members.values() if not status.has_ended]

    def _is_marked(self, process: RunningProcess) -> bool:
        if self.first and process.start_ticks < self.first.start_ticks:  # Too old to have inherited the mark.
            return False
        return processes.was_started_with(process, self.mark)

    def _send(self, members: list[RunningProcess], signal_number: int) -> None:
        if self.first is None:
            self._send_without_proc(signal_number)
        for member in members:
            if not _send_through_proc(member, signal_number) and member == self.first:
                self._send_to_child(signal_number)

    def _send_to_child(self, signal_number: int) -> None:
        if self._child:
            with suppress(PermissionError):  # It has become another user's, as under sudo.
                self._child.send_signal(signal_number)

    def _send_without_proc(self, signal_number: int) -> None:
        """Signals the child's group, on a system without /proc.

        A child keeps its pid, which is also that of its group, until we have waited for it.
        """
        if self._child is None or self._child.returncode is not None:
            return
        if self._child_leads_session:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal_number)
        else:
            self._send_to_child(signal_number)


def kill_child(child: Popen[Any]) -> None:
    """Kills a child, but not what it has started. That is safe: a child keeps its pid until we have waited for it."""
    child.kill()


def _send_through_proc(process: RunningProcess, signal_number: int) -> bool:
    """Signals a process if it still runs. Returns False only if this system has no safe way to reach it."""
    try:
        # The open folder stands for one process for ever, so it is opened before that process is checked.
        handle = os.open(process.folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return True  # It is gone or hidden from us, so there is nothing to reach.
    try:
        with suppress(ProcessLookupError, PermissionError):  # It has just ended, or is another user's.
            if not process.is_running or _send_through_pidfd(handle, signal_number):
                return True
            if not processes.proc_is_ours():
                return False
            # Linux gives pids out in turn, so to reuse this pid it would have to use up all others between two lines.
            if process.is_running:
                os.kill(process.pid, signal_number)
        return True
    finally:
        os.close(handle)


def _send_through_pidfd(handle: int, signal_number: int) -> bool:
    """Signals the process whose folder in /proc is open. Returns False if the kernel or Python lacks the call."""
    if not hasattr(signal, "pidfd_send_signal"):
        return False
    try:
        signal.pidfd_send_signal(handle, signal_number)
    except OSError as error:
        return error.errno not in _NO_PIDFD
    return True
