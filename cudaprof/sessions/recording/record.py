"""Records a program into a project."""

import os
import shutil
import stat
from contextlib import ExitStack, suppress
from dataclasses import replace

from cudaprof.collector.agent import chosen_folder
from cudaprof.collector.control import Control, Output
from cudaprof.collector.passes import Pass, wanted_passes
from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile, new_session
from cudaprof.project.model import Outcome, Project, Recorded, Session
from cudaprof.sessions.recording.joining import note_arrival, session_to_join
from cudaprof.sessions.recording.local import LocalSite
from cudaprof.sessions.recording.remote import RemoteSite
from cudaprof.sessions.snapshots.watching import watching
from cudaprof.system.launcher import Rank
from cudaprof.system.progress import Progress

_STDIN = 0


def record(
    file: ProjectFile,
    settings: Settings,
    name: str | None,
    control: Control,
    progress: Progress,
    rank: Rank | None = None,
) -> Recorded:
    """Records the timed runs and then the extra passes into a new session, or captures a frame.

    An extra pass is one more run, for what would spoil the timings, such as counters.
    `rank` is given if a launcher started this process. The ranks of one job share a session.
    """
    settings.require_values()
    Request(settings).require()
    if settings.frame is not None:
        from cudaprof.sessions.recording.capturing import capture_frame

        return capture_frame(file, settings, name, control, progress)
    extra_passes = wanted_passes(settings)
    if extra_passes and rank:
        first = extra_passes[0]
        raise CudaprofError(
            f"{first.collects[0].upper()}{first.collects[1:]} need a second run of the program, "
            "which one rank cannot start. "
            f"Put cudaprof before the launcher: cudaprof record {first.example_flags} -- mpirun ..."
        )
    if settings.host:
        rank = None  # The launcher's job is here, and the program runs elsewhere.
    recorder = recorder_for(file, settings, name, control, progress, rank)
    for number in range(1, settings.repeats + 1):
        timed = recorder.run(number)
        if timed.storing_error or not has_work(timed.session, number, rank) or control.is_cut_short:
            return timed
        if timed.status:
            break  # A program that failed is not repeated, but its extra passes still run.

    recorded = timed
    for extra_pass in extra_passes:
        recorded = recorder.run_pass(extra_pass)
        if recorded.storing_error and settings.host:
            return recorded  # This keeps the pass's status, which says that something is left to fetch.
        if recorded.storing_error or control.is_cut_short:
            break
    return replace(recorded, status=timed.status)


def recorder_for(
    file: ProjectFile,
    settings: Settings,
    name: str | None,
    control: Control,
    progress: Progress,
    rank: Rank | None = None,
) -> "Recorder":
    """Checks that the program can be started, and returns what records its runs into one new session."""
    Request(settings).require()
    site: LocalSite | RemoteSite
    if settings.host:
        file.read_or_new().require_free_name(name)  # Before we connect.
        site = RemoteSite(file, settings, chosen_folder(), control, progress)
        site.prepare()
    else:
        settings = settings.in_absolute_folder()
        site = LocalSite(file, settings, control, progress)
    return Recorder(file, settings, name=name, rank=rank, control=control, site=site)


def _input_offset() -> int | None:
    """Returns how far our input has been read, if it is a file and so can be read again."""
    with suppress(OSError):  # It may be closed.
        if stat.S_ISREG(os.fstat(_STDIN).st_mode):
            return os.lseek(_STDIN, 0, os.SEEK_CUR)
    return None


def has_work(session: Session, run: int, rank: Rank | None = None) -> bool:
    """Returns whether a run did CUDA work. A rank need not do any, since some only feed the others."""
    if rank is not None:
        return True
    return all(problem.code != "no_cuda_work" for problem in session.problems(run))


class Recorder:
    """Records runs of one program into one session, which the first run creates or joins."""

    def __init__(
        self,
        file: ProjectFile,
        settings: Settings,
        *,
        name: str | None,
        rank: Rank | None,
        control: Control,
        site: LocalSite | RemoteSite,
    ) -> None:
        self._site = site
        self._file = file
        self._settings = settings
        self._name = name
        self._rank = rank
        self._control = control
        self._session_id = ""  # Until the first run.
        self._input_offset = _input_offset()

    def run(self, number: int) -> Recorded:
        """Records and stores one run. If the program does not start, it raises and leaves no trace of the run."""
        rank_number = self._rank.number if self._rank else None
        outcome = Outcome(number, rank_number, pending=True)
        with ExitStack() as held:
            project = self._file.change(lambda project: self._begin(project, outcome, held))
            session = project.session_by_id(self._session_id)
            if self._settings.flight_recorder_s and not rank_number:  # One recorder watches for all ranks.
                held.enter_context(watching(self._file, session, self._control.on_notice))
            try:
                return self._site.record(session, outcome)
            except CudaprofError:
                self._file.change(lambda project: self._withdraw(project, outcome))
                raise

    def run_pass(self, extra_pass: Pass) -> Recorded:
        """Records an extra pass. The user has seen the program's output once, so this time it is only logged.

        An input that is a file is given to the program again.
        """
        control = self._control
        control.on_notice(f"Running the program again, to read the {extra_pass.collects}.")
        usual_output = control.output
        if self._input_offset is not None and usual_output is not Output.LOG_ONLY:
            os.lseek(_STDIN, self._input_offset, os.SEEK_SET)
            control.output = Output.LOG_WITH_INPUT
        else:
            control.output = Output.LOG_ONLY
        try:
            return self.run(extra_pass.run)
        finally:
            control.output = usual_output

    def _begin(self, project: Project, outcome: Outcome, held: ExitStack) -> Project:
        """Returns the project with the pending outcome, and leaves the lock of its spool folder in `held`.

        The folder is locked before the project names it, or another cudaprof would take the run for abandoned.
        """
        is_first_run = not self._session_id
        if is_first_run:
            session = self._first_session(project)
            self._session_id = session.id
        else:
            session = project.session_by_id(self._session_id)
        spool = self._file.spool(session.id, outcome)
        spool.path.mkdir(parents=True, exist_ok=True)
        held.enter_context(spool.lock())
        if self._rank and is_first_run:
            note_arrival(self._file, session, self._rank)
        return project.with_session(session.with_outcome(outcome))

    def _first_session(self, project: Project) -> Session:
        """Returns the session that other ranks of this run have begun, or else a new one."""
        if self._rank:
            begun = session_to_join(self._file, project, self._settings, self._rank)
            if begun:
                return begun
        name = project.new_name(self._name, self._settings.subject)
        session = new_session(name, settings=self._file.portable(self._settings))
        if self._rank:
            session = replace(session, job=self._rank.job, ranks=self._rank.size)
        if session.host:
            session = replace(session, host_folder=chosen_folder())
        return session

    def _withdraw(self, project: Project, outcome: Outcome) -> Project:
        """Removes a run that did not start, and its session too if the session has no other run."""
        session = project.session_by_id(self._session_id).without_outcome(outcome)
        if session.outcomes:
            shutil.rmtree(self._file.spool(session.id, outcome).path, ignore_errors=True)
            return project.with_session(session)
        shutil.rmtree(self._file.session_folder(session.id), ignore_errors=True)
        return project.without_session(session.id)
