"""One run of a program: starts it, passes signals on, stops it on request, and waits for it."""

import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from cudaprof.collector import nsys
from cudaprof.collector.command import Command, start_error
from cudaprof.collector.control import Control, Output, Status
from cudaprof.collector.ending import Ending
from cudaprof.collector.injection import injected
from cudaprof.collector.relay import Relay
from cudaprof.collector.settings import Collector, Settings
from cudaprof.collector.spool_folder import Journal, SpoolFolder
from cudaprof.hardware import process_tree

POLL_S = 0.02
STATUS_EVERY_S = 0.2
KILL_AFTER_S = 5
LAST_LOOK_S = 0.3
# How long a process left in the background has to start CUDA. Without a limit, any daemon would hold us for ever.
BACKGROUND_GRACE_S = 2


def run(command: Command, settings: Settings, spool: SpoolFolder, log: Path, number: int, control: Control) -> Journal:
    with ExitStack() as stack:
        relay = stack.enter_context(Relay(log, control.output))
        started_ns = time.time_ns()
        stdout, stderr = relay.outputs
        if settings.collector is Collector.NSYS:
            command = nsys.under_nsys(command, settings, spool, relay.outputs)
            for fd in relay.outputs:
                os.set_inheritable(fd, True)
            stdout = stderr = stack.enter_context((spool.path / nsys.LOG_NAME).open("wb")).fileno()
        else:
            command = stack.enter_context(injected(command, settings, spool, started_ns))
        try:
            process = subprocess.Popen(
                command.arguments,
                executable=command.executable,
                cwd=command.folder,
                env=command.environment,
                stdin=subprocess.DEVNULL if control.output is Output.LOG_ONLY else None,
                stdout=stdout,
                stderr=stderr,
                close_fds=False,  # MPI launchers and shells hand descriptors down.
                start_new_session=command.pid_file is not None,  # nsys would answer a signal by killing the program.
            )
        except OSError as error:
            raise start_error(command, error) from error
        relay.close_outputs()
        journal = Journal(started_ns, socket.gethostname(), process_tree.running(process.pid))
        spool.write_journal(journal)
        return _Watch(process, command, settings, spool, relay, control, Status(number, 0, None, log)).until_end(
            journal
        )


class _Watch:
    def __init__(
        self,
        process: subprocess.Popen[bytes],
        command: Command,
        settings: Settings,
        spool: SpoolFolder,
        relay: Relay,
        control: Control,
        status: Status,
    ) -> None:
        self._process = process
        self._pid_file = command.pid_file
        self._pid = None if command.pid_file else process.pid
        self._settings = settings
        self._spool = spool
        self._relay = relay
        self._control = control
        self._status = status
        self._started = time.monotonic()
        self._stopped_by: str | None = None
        self._stopping: set[process_tree.RunningProcess] = set()
        self._kill_at_s = 0.0

    @property
    def _elapsed_s(self) -> float:
        return time.monotonic() - self._started

    def until_end(self, journal: Journal) -> Journal:
        while self._process.poll() is None:
            if self._pid is None and self._program_appeared():
                journal = replace(journal, started_ns=time.time_ns())
                self._spool.write_journal(journal)
            self._forward_signals()
            self._step()
        if self._pid is None and not self._program_appeared():
            raise nsys.start_error(self._spool, Ending(self._process.returncode, 0))
        ended_s = self._elapsed_s
        journal = replace(journal, ending=Ending(self._process.returncode, round(ended_s * 1e9), self._stopped_by))
        self._spool.write_journal(journal)

        self._control.pending_signals.clear()
        announced = False
        while self._background_remains(ended_s):
            if self._control.pending_signals:
                self._control.stop_requested = True
            if not announced and self._elapsed_s > ended_s + BACKGROUND_GRACE_S:
                self._control.on_notice("The program has ended. Waiting for its CUDA processes in the background.")
                announced = True
            self._step()
        if not self._relay.hung_up:
            self._relay.listen(LAST_LOOK_S)
        while self._relay.hung_up and not self._relay.drained and not self._control.pending_signals:
            self._relay.listen(POLL_S)  # A pager may be slow to read.
        assert journal.ending
        ending = replace(journal.ending, stopped_by=self._stopped_by)
        return replace(journal, ending=ending, left_running=self._has_heirs(), output_lost=self._relay.write_failed)

    def _heirs(self) -> list[int]:
        """The processes that would record into our spool folder if they started CUDA."""
        return process_tree.inheriting(b"=%b\0" % bytes(self._spool.path.absolute()))

    def _has_heirs(self) -> bool:
        return not self._relay.hung_up or bool(self._heirs())

    def _background_remains(self, ended_s: float) -> bool:
        if self._elapsed_s < ended_s + BACKGROUND_GRACE_S and self._has_heirs():
            return True
        if self._stopped_by and self._elapsed_s > self._kill_at_s + KILL_AFTER_S:
            return False  # Stuck in the driver, beyond any signal.
        return bool(self._spool.open_spools()) or any(process.is_running for process in self._stopping)

    def _program_appeared(self) -> bool:
        assert self._pid_file
        with suppress(OSError, ValueError):
            self._pid = int(self._pid_file.read_text())
            self._started = time.monotonic()
        return self._pid is not None

    def _step(self) -> None:
        self._relay.listen(POLL_S)
        limit_s = self._settings.time_limit_s
        if self._pid and not self._stopped_by:
            if self._control.stop_requested:
                self._stop("user")
            elif limit_s and self._elapsed_s >= limit_s and self._family():
                self._stop("time limit")
        if self._stopped_by and self._elapsed_s >= self._kill_at_s:
            self._signal_all(signal.SIGKILL)
        if self._control.on_status and self._elapsed_s >= self._status.elapsed_s + STATUS_EVERY_S:
            kernels = None if self._pid_file else self._spool.kernel_count()
            self._status = replace(self._status, elapsed_s=self._elapsed_s, kernels=kernels)
            self._control.on_status(self._status)

    def _family(self) -> set[process_tree.RunningProcess]:
        roots = [header.pid for header in self._spool.open_spools()] + self._heirs()
        roots += [process.pid for process in self._stopping if process.is_running]
        if self._pid and self._process.returncode is None:
            roots.append(self._pid)
        return process_tree.with_descendants(roots)

    def _stop(self, reason: str) -> None:
        self._stopped_by = reason
        self._kill_at_s = self._elapsed_s + KILL_AFTER_S
        self._signal_all(signal.SIGTERM)

    def _signal_all(self, number: int) -> None:
        self._stopping = self._family()
        # Parents first. A shell whose child ended before it would go on with its script.
        for process in sorted(self._stopping, key=lambda process: (process.start_ticks, process.pid)):
            with suppress(ProcessLookupError, PermissionError):
                os.kill(process.pid, number)

    def _forward_signals(self) -> None:
        while self._pid and self._control.pending_signals:
            number, received = self._control.pending_signals.popleft()
            with suppress(ProcessLookupError, PermissionError):
                if not self._relay.saw(number, received):
                    os.kill(self._pid, number)
                elif (group := os.getpgid(self._pid)) != os.getpgrp():
                    os.killpg(group, number)
