"""One run of a program: starts it, passes signals on, stops it on request, and waits for it."""

import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cudaprof.collector import cupti, nsys
from cudaprof.collector.command import Command, start_error
from cudaprof.collector.control import Control, Output, Status
from cudaprof.collector.ending import BY_TIME_LIMIT, BY_USER, Ending
from cudaprof.collector.injection import injected
from cudaprof.collector.passes import pass_of, settings_of_run
from cudaprof.collector.relay import Relay
from cudaprof.collector.settings import Collector, Settings
from cudaprof.collector.spool_folder import Journal, SpoolFolder
from cudaprof.collector.standby.mailboxes import make_request_file
from cudaprof.errors import CudaprofError
from cudaprof.system import processes
from cudaprof.system.family import Family

POLL_S = 0.02
STATUS_EVERY_S = 0.2
# SIGKILL follows our SIGTERM after this long.
KILL_AFTER_S = 5
# We stop waiting for a process that has outlived SIGKILL by this long, as one that is stuck in the driver does.
GIVE_UP_AFTER_S = 5
# After Stop or Ctrl+C, nsys has this long to start the program, which can then be stopped in the usual way.
NSYS_GRACE_S = 10
# How long we wait for word that the outputs are closed, once all else has ended.
LAST_LOOK_S = 0.3
# How long a process left in the background has to start CUDA. Without a limit, any daemon would hold us for ever.
BACKGROUND_GRACE_S = 2


@dataclass(frozen=True)
class _Started:
    """What we have started. A `Family` is a process with all its descendants, and can signal them.

    With our own collector, `process` is the program, and both families are the same.
    Under nsys, `process` is nsys and `process_family` includes it, while `program_family` has only the program's
    processes. The program then writes its pid into `pid_file`.
    """

    process: subprocess.Popen[bytes]
    process_family: Family
    program_family: Family
    pid_file: Path | None


def run(command: Command, settings: Settings, spool: SpoolFolder, log: Path, number: int, control: Control) -> Journal:
    """Records the timed run or the extra pass with this number into a spool folder.

    Returns once the program has ended, and raises only if it did not start.
    """
    settings = settings_of_run(settings, number)
    with ExitStack() as stack:
        relay = stack.enter_context(Relay(log, control.output))
        if settings.stands_by:
            make_request_file(spool.path)
        started_ns = time.time_ns()
        program_family = Family()
        if settings.collector is Collector.NSYS:
            process_family = Family()
            command = nsys.under_nsys(command, settings, spool, relay.outputs, program_family.mark)
            for fd in relay.outputs:
                os.set_inheritable(fd, True)
            nsys_log = stack.enter_context((spool.path / nsys.LOG_NAME).open("wb"))
            outputs = (nsys_log.fileno(), nsys_log.fileno())
        else:
            process_family = program_family
            command = stack.enter_context(injected(command, settings, pass_of(number), spool, started_ns))
            outputs = relay.outputs
        process = _start(command, process_family, outputs, control)
        relay.close_outputs()
        journal = Journal(started_ns, host=socket.gethostname(), program=process_family.first)
        spool.write_journal(journal)

        started = _Started(process, process_family, program_family, command.pid_file)
        spools = spool.path if settings.collector is Collector.CUPTI else None
        status = Status(number, elapsed_s=0, kernels=None, log=log, spool=spools)
        watch = _Watch(started, spool, relay, control, time_limit_s=settings.time_limit_s, status=status)
        return watch.until_end(journal)


def _start(command: Command, family: Family, outputs: tuple[int, int], control: Control) -> subprocess.Popen[bytes]:
    stdout, stderr = outputs
    try:
        return family.start(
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


class _Watch:
    """Follows a started program until it, and all that it has left recording in the background, has ended."""

    def __init__(
        self,
        started: _Started,
        spool: SpoolFolder,
        relay: Relay,
        control: Control,
        *,
        time_limit_s: float | None,
        status: Status,
    ) -> None:
        self._process = started.process
        self._pid_file = started.pid_file
        self._is_under_nsys = started.pid_file is not None
        self._process_family = started.process_family
        self._program_family = started.program_family
        self._program = self._program_family.first
        # Under nsys, the program begins some time after the process that we started.
        self._has_begun = not self._is_under_nsys
        self._time_limit_s = time_limit_s
        self._spool = spool
        self._relay = relay
        self._control = control
        self._status = status
        self._started_s = time.monotonic()
        # Stopping sets both: its reason, and the elapsed time at which SIGKILL follows our SIGTERM.
        self._stopped_by: str | None = None
        self._kill_at_s = 0.0
        # The elapsed time at which the user asked to stop a program that had not yet begun.
        self._early_stop_s: float | None = None

    @property
    def _elapsed_s(self) -> float:
        return time.monotonic() - self._started_s

    def until_end(self, journal: Journal) -> Journal:
        """Returns the completed journal. Its copy in the spool folder is kept up to date, in case we are killed."""
        journal = self._await_process(journal)
        ended_s = self._elapsed_s
        ending = Ending(self._process.returncode, round(ended_s * 1e9), self._stopped_by)
        self._spool.write_journal(replace(journal, ending=ending))
        self._await_background(ended_s)
        self._await_output()
        return replace(
            journal,
            ending=replace(ending, stopped_by=self._stopped_by),
            left_running=self._has_leftovers(),
            output_lost=self._relay.write_failed,
        )

    def _await_process(self, journal: Journal) -> Journal:
        """Waits for the process that we started. Returns the journal with the time at which the program began."""
        while self._process.poll() is None:
            if not self._has_begun and (pid := self._pid_in_file()) is not None:
                self._begin_with_program(pid)
                journal = replace(journal, started_ns=time.time_ns())
                self._spool.write_journal(journal)
            if not self._has_begun and self._control.is_cut_short:
                self._give_up_on_nsys_if_due()
            self._forward_signals()
            self._tick()
        if not self._has_begun:
            pid = self._pid_in_file()
            if pid is None:
                raise nsys.start_error(self._spool, Ending(self._process.returncode, wall_ns=0))
            self._begin_with_program(pid)
        return journal

    def _give_up_on_nsys_if_due(self) -> None:
        """Kills an nsys that keeps the user waiting without starting the program, and raises."""
        if self._early_stop_s is None:
            self._early_stop_s = self._elapsed_s
        if self._elapsed_s >= self._early_stop_s + NSYS_GRACE_S:
            self._process_family.kill()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(GIVE_UP_AFTER_S)
            raise CudaprofError("The recording was stopped before Nsight Systems had started the program.")

    def _await_background(self, ended_s: float) -> None:
        """Waits for what the program has left running. A signal now means that the user wants it stopped."""
        self._control.pending_signals.clear()
        is_announced = False
        while self._background_remains(ended_s):
            if self._control.pending_signals:
                self._control.stop_requested = True
            if not is_announced and self._elapsed_s > ended_s + BACKGROUND_GRACE_S:
                self._control.on_notice("The program has ended. Waiting for its CUDA processes in the background.")
                is_announced = True
            self._tick()

    def _await_output(self) -> None:
        """Waits until all output is passed on. The relay has `hung_up` once no process can write any more."""
        if not self._relay.hung_up:
            self._relay.listen(LAST_LOOK_S)
        while self._relay.hung_up and not self._relay.drained and not self._control.pending_signals:
            self._relay.listen(POLL_S)  # A pager may be slow to read.

    def _has_leftovers(self) -> bool:
        """Returns whether any process is left that would record into our spool folder if it started CUDA."""
        some_process_holds_the_output = not self._relay.hung_up
        return some_process_holds_the_output or bool(self._program_family.members())

    def _background_remains(self, ended_s: float) -> bool:
        """Tells whether there is still something to wait for, after a program that ended at `ended_s`."""
        if self._elapsed_s < ended_s + BACKGROUND_GRACE_S and self._has_leftovers():
            return True  # One of them may be about to start CUDA.
        if self._stopped_by and self._elapsed_s > self._kill_at_s + GIVE_UP_AFTER_S:
            return False  # What is left is beyond any signal.
        if self._spool.open_spools():
            return True  # A process still records.
        # Processes that do not record are awaited only once we have told them to stop.
        return self._stopped_by is not None and bool(self._program_family.members())

    def _pid_in_file(self) -> int | None:
        """Returns the pid of the program that nsys starts, or None while that is not yet written."""
        assert self._pid_file
        try:
            return int(self._pid_file.read_text())
        except (OSError, ValueError):
            return None

    def _begin_with_program(self, pid: int) -> None:
        """Adopts the program that nsys has started, and starts our clock anew."""
        self._has_begun = True
        self._started_s = time.monotonic()
        self._status = replace(self._status, elapsed_s=0)
        self._program = self._process_family.member_known_as(pid) or self._program_family.member_known_as(pid)
        self._program_family.adopt(lambda process: process == self._program)

    def _tick(self) -> None:
        """Waits a moment, stops or kills the program if that is due, and reports the status."""
        self._relay.listen(POLL_S)
        if self._has_begun and not self._stopped_by:
            if self._control.stop_requested:
                self._stop(BY_USER)
            elif self._time_limit_s and self._elapsed_s >= self._time_limit_s and self._is_running():
                self._stop(BY_TIME_LIMIT)
        if self._stopped_by and self._elapsed_s >= self._kill_at_s:
            self._adopt_collectors()
            self._program_family.kill()
        if self._control.on_status and self._elapsed_s >= self._status.elapsed_s + STATUS_EVERY_S:
            kernels = None if self._is_under_nsys else self._spool.kernel_count()
            self._status = replace(self._status, elapsed_s=self._elapsed_s, kernels=kernels)
            self._control.on_status(self._status)

    def _is_running(self) -> bool:
        if not self._is_under_nsys and self._process.returncode is None:
            return True
        return bool(self._program_family.members() or self._spool.open_spools())

    def _adopt_collectors(self) -> None:
        """Adds the processes that record for us but that something else has started, as a container engine does.

        The pid in a spool's header cannot find them, since it counts in their own PID namespace.
        """
        spools = self._spool.open_spools()

        def records_for_us(process: processes.RunningProcess) -> bool:
            # A file server may hold a spool on a writer's behalf, but has not loaded the collector.
            return processes.writes_to(process, spools) and processes.has_loaded(process, cupti.COLLECTOR.name)

        if spools:
            self._program_family.adopt(records_for_us)

    def _stop(self, reason: str) -> None:
        self._stopped_by = reason
        self._kill_at_s = self._elapsed_s + KILL_AFTER_S
        self._adopt_collectors()
        self._program_family.send(signal.SIGTERM)

    def _forward_signals(self) -> None:
        """Passes on the signals that we received, unless the program has received them itself."""
        while self._has_begun and self._control.pending_signals:
            received = self._control.pending_signals.popleft()
            # The relay is in our process group, so a signal that it got too was sent to the whole group.
            reached_our_group = self._relay.await_same_signal(received)
            if not reached_our_group:
                self._program_family.send_to(self._program, received.number)
            elif self._program and not processes.shares_our_group(self._program):
                # Ctrl+C is sent so, but the program is in another group and has missed it.
                self._program_family.send_to_group_of(self._program, received.number)
