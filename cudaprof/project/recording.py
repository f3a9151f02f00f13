"""Records a program into a project."""

import importlib
import os
import shutil
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

from cudaprof.collector import cupti
from cudaprof.collector.command import Command, plain_command
from cudaprof.collector.control import Control, Output
from cudaprof.collector.injection import require_collector
from cudaprof.collector.launcher import Rank
from cudaprof.collector.settings import Collector, Settings
from cudaprof.collector.spool_folder import Journal
from cudaprof.errors import CudaprofError, explain
from cudaprof.hardware.devices import find_gpus
from cudaprof.hardware.gpu import Gpu
from cudaprof.progress import Progress
from cudaprof.project.file import ProjectFile, new_session
from cudaprof.project.model import COUNTER_PASS, Outcome, Project, Session
from cudaprof.readers.nvidia_programs import NSYS

# Launchers reuse job ids, so a rank joins only a session that began about when it did.
JOIN_WITHIN = timedelta(minutes=10)


@dataclass(frozen=True)
class Recorded:
    """`status` is the last run's. If `storing_error` is set, that run's spool is kept, to be recovered."""

    session: Session
    status: int
    storing_error: str | None = None


def record(
    file: ProjectFile,
    settings: Settings,
    name: str | None,
    control: Control,
    progress: Progress,
    rank: Rank | None = None,
) -> Recorded:
    settings = replace(settings, working_folder=str(Path(settings.working_folder or ".").absolute()))
    command = plain_command(settings)
    if settings.counting and rank:
        raise CudaprofError(
            "Counters need a second run of the program, which one rank cannot start. Put cudaprof before the "
            "launcher: cudaprof record --counters basic -- mpirun ..."
        )
    if settings.collector is Collector.NSYS:
        NSYS.find()
    if settings.collector is Collector.CUPTI or settings.counting:
        require_collector()
        if problem := cupti.machine_problem():
            control.on_notice(problem.message)
    recorder = _Recorder(file, settings, name, rank, control)
    input_at = _place_in_input()
    for number in range(1, settings.repeats + 1):
        recorded = recorder.run(command, number, progress)
        failed = recorded.storing_error or not has_work(recorded.session, number, rank)
        if failed or control.stop_requested or control.interrupted_by:
            return recorded
        if recorded.status:
            break
    if not settings.counting:
        return recorded
    return replace(recorder.count(command, input_at, progress), status=recorded.status)


def _place_in_input() -> int | None:
    """If our input is a file, which can be read again."""
    with suppress(OSError):
        if stat.S_ISREG(os.fstat(0).st_mode):
            return os.lseek(0, 0, os.SEEK_CUR)
    return None


def has_work(session: Session, run: int, rank: Rank | None = None) -> bool:
    """A rank is never found wanting: some only feed the others."""
    return rank is not None or all(problem.code != "no_cuda_work" for problem in session.problems(run))


class _Recorder:
    def __init__(
        self, file: ProjectFile, settings: Settings, name: str | None, rank: Rank | None, control: Control
    ) -> None:
        self._file = file
        self._settings = settings
        self._name = name
        self._rank = rank
        self._control = control
        self._session_id = ""

    def run(self, command: Command, number: int, progress: Progress) -> Recorded:
        outcome = Outcome(number, self._rank.number if self._rank else None, pending=True)
        with ExitStack() as held:
            session = self._file.change(lambda project: self._begin(project, outcome, held)).session_by_id(
                self._session_id
            )
            journal = self._run_program(command, outcome)
            assert journal.ending
            # Not sooner, since a second user of the driver would slow the program's start.
            gpus = held.enter_context(ThreadPoolExecutor()).submit(self._gpus, session)
            from cudaprof.project.storing import store

            try:
                stored = store(self._file, session, outcome, journal, progress, gpus.result)
                return Recorded(stored, journal.ending.status)
            except (CudaprofError, OSError) as error:
                message = f"{explain(error)} The recording is kept, and is stored when the project is next opened."
                return Recorded(session, journal.ending.status, message)

    def count(self, command: Command, input_at: int | None, progress: Progress) -> Recorded:
        """The user has seen the program's output once, so this pass only logs it."""
        control, output = self._control, self._control.output
        control.on_notice("Running the program again, to read the counters.")
        rereads = input_at is not None and output is not Output.LOG_ONLY
        if rereads:
            os.lseek(0, input_at or 0, os.SEEK_SET)
        control.output = Output.LOG_WITH_INPUT if rereads else Output.LOG_ONLY
        try:
            return self.run(command, COUNTER_PASS, progress)
        finally:
            control.output = output

    def _gpus(self, session: Session) -> tuple[Gpu, ...]:
        """Without an answer, the session keeps the few attributes that the collector saw."""
        if self._rank is None and any(gpu.state for gpu in session.devices):
            return ()
        try:
            return find_gpus({key: value for key, value in self._settings.environment if key.startswith("CUDA_")}).gpus
        except CudaprofError:
            return ()

    def _begin(self, project: Project, outcome: Outcome, held: ExitStack) -> Project:
        """Locks the spool folder before the project names it, or it would be taken for abandoned."""
        session = project.session_by_id(self._session_id) if self._session_id else self._session_to_join(project)
        self._session_id = session.id
        spool = self._file.spool(session.id, outcome)
        spool.path.mkdir(parents=True, exist_ok=True)
        held.enter_context(spool.lock())
        return project.with_session(session.with_outcome(outcome))

    def _session_to_join(self, project: Project) -> Session:
        if rank := self._rank:
            for session in project.sessions:
                recent = datetime.now().astimezone() - session.created < JOIN_WITHIN
                if session.job == rank.job and recent and all(o.rank != rank.number for o in session.outcomes):
                    return session
        name = project.new_name(self._name, self._settings.subject)
        return new_session(
            name, settings=self._file.portable(self._settings), job=rank and rank.job, ranks=rank.size if rank else 1
        )

    def _run_program(self, command: Command, outcome: Outcome) -> Journal:
        from cudaprof.collector.run import run

        if len(os.sched_getaffinity(0)) > 2:  # With cores to spare, importing overlaps the program's start.
            threading.Thread(target=importlib.import_module, args=["cudaprof.project.storing"]).start()
        spool, log = self._file.spool(self._session_id, outcome), self._file.log(self._session_id, outcome)
        try:
            settings = self._settings.for_counting if outcome.run == COUNTER_PASS else self._settings.for_timing
            return run(command, settings, spool, log, outcome.run, self._control)
        except CudaprofError:
            self._withdraw(outcome)
            raise

    def _withdraw(self, outcome: Outcome) -> None:
        """For a program that could not be started."""

        def without(project: Project) -> Project:
            session = project.session_by_id(self._session_id)
            if others := tuple(other for other in session.outcomes if other != outcome):
                shutil.rmtree(self._file.spool(session.id, outcome).path, ignore_errors=True)
                return project.with_session(replace(session, outcomes=others, counter_pass=None))
            shutil.rmtree(self._file.session_folder(session.id), ignore_errors=True)
            return project.without_session(session.id)

        self._file.change(without)
