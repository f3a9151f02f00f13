"""One run of a program: starts it, passes signals on, stops it on request, and waits for it."""

import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from cudaprof.collector import cupti, nsys
from cudaprof.collector.command import Command, start_error
from cudaprof.collector.control import Control, Output, Status
from cudaprof.collector.ending import Ending
from cudaprof.collector.injection import injected
from cudaprof.collector.relay import Relay
from cudaprof.collector.settings import Collector, Settings
from cudaprof.collector.spool_folder import Journal, SpoolFolder
from cudaprof.system import processes
from cudaprof.system.family import Family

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
        family = Family()
        launched = family
        if settings.collector is Collector.NSYS:
            launched = Family()
            command = nsys.under_nsys(command, settings, spool, relay.outputs, family.mark)
            for fd in relay.outputs:
                os.set_inheritable(fd, True)
            stdout = stderr = stack.enter_context((spool.path / nsys.LOG_NAME).open("wb")).fileno()
        else:
            command = stack.enter_context(injected(command, settings, spool, started_ns))
        try:
            process = launched.start(
                command.arguments,
                command.environment,
                executable=command.executable,
                cwd=command.folder,
                stdin=subprocess.DEVNULL if control.output is Output.LOG_ONLY else None,
                stdout=stdout,
                stderr=stderr,
                close_fds=False,  # MPI launchers and shells hand descriptors down.
                start_new_session=command.pid_file is not None,  # nsys would answer a signal by killing the program.
            )
        except OSError as error:
            raise start_error(command, error) from error
        relay.close_outputs()
        journal = Journal(started_ns, socket.gethostname(), launched.first)
        spool.write_journal(journal)
        status = Status(number, 0, None, log)
        return _Watch(process, launched, family, command, settings, spool, relay, control, status).until_end(journal)


class _Watch:
    """`family` is the program's. `launched` is that of `process`, which is another only if that is nsys."""

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        launched: Family,
        family: Family,
        command: Command,
        settings: Settings,
        spool: SpoolFolder,
        relay: Relay,
        control: Control,
        status: Status,
    ) -> None:
        self._process = process
        self._pid_file = command.pid_file
        self._launched = launched
        self._family = family
        self._program = family.first
        self._has_begun = command.pid_file is None
        self._settings = settings
        self._spool = spool
        self._relay = relay
        self._control = control
        self._status = status
        self._started = time.monotonic()
        self._stopped_by: str | None = None
        self._kill_at_s = 0.0

    @property
    def _elapsed_s(self) -> float:
        return time.monotonic() - self._started

    def until_end(self, journal: Journal) -> Journal:
        while self._process.poll() is None:
            if not self._has_begun and self._program_appeared():
                journal = replace(journal, started_ns=time.time_ns())
                self._spool.write_journal(journal)
            self._forward_signals()
            self._step()
        if not self._has_begun and not self._program_appeared():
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

    def _has_heirs(self) -> bool:
        """Whether any process is left that would record into our spool folder if it started CUDA."""
        return not self._relay.hung_up or bool(self._family.members())

    def _background_remains(self, ended_s: float) -> bool:
        if self._elapsed_s < ended_s + BACKGROUND_GRACE_S and self._has_heirs():
            return True
        if self._stopped_by and self._elapsed_s > self._kill_at_s + KILL_AFTER_S:
            return False  # Stuck in the driver, beyond any signal.
        return bool(self._spool.open_spools()) or bool(self._stopped_by and self._family.members())

    def _program_appeared(self) -> bool:
        assert self._pid_file
        try:
            pid = int(self._pid_file.read_text())
        except (OSError, ValueError):
            return False
        self._has_begun = True
        self._started = time.monotonic()
        self._program = self._launched.member_known_as(pid) or self._family.member_known_as(pid)
        self._family.adopt(lambda process: process == self._program)
        return True

    def _step(self) -> None:
        self._relay.listen(POLL_S)
        limit_s = self._settings.time_limit_s
        if self._has_begun and not self._stopped_by:
            if self._control.stop_requested:
                self._stop("user")
            elif limit_s and self._elapsed_s >= limit_s and self._is_running():
                self._stop("time limit")
        if self._stopped_by and self._elapsed_s >= self._kill_at_s:
            self._adopt_collectors()
            self._family.kill()
        if self._control.on_status and self._elapsed_s >= self._status.elapsed_s + STATUS_EVERY_S:
            kernels = None if self._pid_file else self._spool.kernel_count()
            self._status = replace(self._status, elapsed_s=self._elapsed_s, kernels=kernels)
            self._control.on_status(self._status)

    def _is_running(self) -> bool:
        if self._pid_file is None and self._process.returncode is None:
            return True
        return bool(self._family.members() or self._spool.open_spools())

    def _adopt_collectors(self) -> None:
        """Adds the processes that record for us but that something else has started, as a container engine does.

        The pid in a spool's header cannot find them, since it counts in their own PID namespace.
        """
        spools = self._spool.open_spools()

        def records_for_us(process: processes.RunningProcess) -> bool:
            # A file server may hold a spool on a writer's behalf, but has not loaded the collector.
            return processes.writes_to(process, spools) and processes.has_loaded(process, cupti.COLLECTOR.name)

        if spools:
            self._family.adopt(records_for_us)

    def _stop(self, reason: str) -> None:
        self._stopped_by = reason
        self._kill_at_s = self._elapsed_s + KILL_AFTER_S
        self._adopt_collectors()
        self._family.send(signal.SIGTERM)

    def _forward_signals(self) -> None:
        while self._has_begun and self._control.pending_signals:
            number, received = self._control.pending_signals.popleft()
            if not self._relay.saw(number, received):
                self._family.send_to(self._program, number)
            elif self._program and not processes.shares_our_group(self._program):
                self._family.send_to_group_of(self._program, number)
