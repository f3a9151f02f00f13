"""Records a program into a project."""

import os
import shutil
import stat
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from cudaprof.collector.agent import chosen_folder
from cudaprof.collector.control import Control, Output
from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile, new_session
from cudaprof.project.model import COUNTER_PASS, Outcome, Project, Recorded, Session
from cudaprof.sessions.recording.joining import note_arrival, session_to_join
from cudaprof.sessions.recording.local import LocalSite
from cudaprof.sessions.recording.remote import RemoteSite
from cudaprof.system.progress import Progress
from cudaprof.trace.launcher import Rank


def record(
    file: ProjectFile,
    settings: Settings,
    name: str | None,
    control: Control,
    progress: Progress,
    rank: Rank | None = None,
) -> Recorded:
    settings.require_values()
    Request(settings).require()
    if settings.frame is not None:
        from cudaprof.sessions.recording.capturing import capture_frame

        return capture_frame(file, settings, name, control, progress)
    if settings.counting and rank:
        raise CudaprofError(
            "Counters need a second run of the program, which one rank cannot start. Put cudaprof before the "
            "launcher: cudaprof record --counters basic -- mpirun ..."
        )
    if settings.host:
        rank = None
    recorder = recorder_for(file, settings, name, control, progress, rank)
    input_at = _place_in_input()
    for number in range(1, settings.repeats + 1):
        recorded = recorder.run(number)
        failed = recorded.storing_error or not has_work(recorded.session, number, rank)
        if failed or control.stop_requested or control.interrupted_by:
            return recorded
        if recorded.status:
            break
    if not settings.counting:
        return recorded
    counted = recorder.count(input_at)
    return counted if counted.storing_error and settings.host else replace(counted, status=recorded.status)


def recorder_for(
    file: ProjectFile,
    settings: Settings,
    name: str | None,
    control: Control,
    progress: Progress,
    rank: Rank | None = None,
) -> "Recorder":
    """Checks that the program can be started, and gives what records its runs into one new session."""
    Request(settings).require()
    site: LocalSite | RemoteSite
    if settings.host:
        file.read_or_new().new_name(name, "")
        site = RemoteSite(file, settings, chosen_folder(), control, progress)
        site.prepare()
    else:
        settings = replace(settings, working_folder=str(Path(settings.working_folder or ".").absolute()))
        site = LocalSite(file, settings, control, progress)
    return Recorder(file, settings, name, rank, control, site)


def _place_in_input() -> int | None:
    """If our input is a file, which can be read again."""
    with suppress(OSError):
        if stat.S_ISREG(os.fstat(0).st_mode):
            return os.lseek(0, 0, os.SEEK_CUR)
    return None


def has_work(session: Session, run: int, rank: Rank | None = None) -> bool:
    """A rank is never found wanting: some only feed the others."""
    return rank is not None or all(problem.code != "no_cuda_work" for problem in session.problems(run))


class Recorder:
    def __init__(
        self,
        file: ProjectFile,
        settings: Settings,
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
        self._session_id = ""

    def run(self, number: int) -> Recorded:
        outcome = Outcome(number, self._rank.number if self._rank else None, pending=True)
        with ExitStack() as held:
            session = self._file.change(lambda project: self._begin(project, outcome, held)).session_by_id(
                self._session_id
            )
            try:
                return self._site.record(session, outcome)
            except CudaprofError:
                self._withdraw(outcome)
                raise

    def count(self, input_at: int | None) -> Recorded:
        """The user has seen the program's output once, so this pass only logs it."""
        control, output = self._control, self._control.output
        control.on_notice("Running the program again, to read the counters.")
        rereads = input_at is not None and output is not Output.LOG_ONLY
        if rereads:
            os.lseek(0, input_at or 0, os.SEEK_SET)
        control.output = Output.LOG_WITH_INPUT if rereads else Output.LOG_ONLY
        try:
            return self.run(COUNTER_PASS)
        finally:
            control.output = output

    def _begin(self, project: Project, outcome: Outcome, held: ExitStack) -> Project:
        """Locks the spool folder before the project names it, or it would be taken for abandoned."""
        is_first_run = not self._session_id
        session = self._first_session(project) if is_first_run else project.session_by_id(self._session_id)
        self._session_id = session.id
        spool = self._file.spool(session.id, outcome)
        spool.path.mkdir(parents=True, exist_ok=True)
        held.enter_context(spool.lock())
        if self._rank and is_first_run:
            note_arrival(self._file, session, self._rank)
        return project.with_session(session.with_outcome(outcome))

    def _first_session(self, project: Project) -> Session:
        """Returns the session that other ranks of this run have begun, or else a new one."""
        rank = self._rank
        if rank and (begun := session_to_join(self._file, project, self._settings, rank)):
            return begun
        name = project.new_name(self._name, self._settings.subject)
        session = new_session(
            name, settings=self._file.portable(self._settings), job=rank and rank.job, ranks=rank.size if rank else 1
        )
        return replace(session, host_folder=chosen_folder()) if session.host else session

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
