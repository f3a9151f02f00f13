"""Stores the runs whose recorder was killed, or could not store them."""

from contextlib import suppress
from dataclasses import replace

from filelock import Timeout

from cudaprof.collector.passes import pass_of
from cudaprof.errors import CudaprofError
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Outcome, Project
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import Manifest, Problem


def read_recovered(file: ProjectFile, progress: Progress) -> Project:
    """Reads a project, after storing those of its runs that were abandoned.

    A run that cannot be recovered yet stays pending, without an error, so that the other sessions still open.
    """
    project = file.read()
    pending = []
    for session in project.sessions:
        if not session.host:  # Opening a project must not connect to any host.
            pending += [(session.id, outcome) for outcome in session.all_outcomes if outcome.pending]
    for session_id, outcome in pending:
        with suppress(Timeout, OSError, CudaprofError):
            _recover(file, session_id, outcome, progress)
    return file.read() if pending else project


def _recover(file: ProjectFile, session_id: str, outcome: Outcome, progress: Progress) -> None:
    spool = file.spool(session_id, outcome)
    if not spool.path.is_dir():
        # If the folder above is missing too, the user may have moved the project and not yet its data folder.
        if spool.path.parent.is_dir():
            file.change(lambda project: _given_up(project, session_id, outcome))
        return
    for entry in spool.path.iterdir():
        file.confined(entry)  # Raises for a link that leads out of the project.
    with spool.lock():
        session = file.read().session_by_id(session_id)
        if outcome in session.all_outcomes and session.settings and not spool.program_is_running():
            from cudaprof.sessions.recording.storing import store

            store(file, session, outcome, spool.read_journal(), progress)


def _given_up(project: Project, session_id: str, outcome: Outcome) -> Project:
    """Returns the project with a pending outcome marked as lost."""
    session = project.session_by_id(session_id)
    if outcome not in session.all_outcomes:  # Its recorder has just finished.
        return project
    lost = replace(outcome, pending=False, manifest=Manifest(problems=(_loss(outcome),)))
    return project.with_session(session.with_outcome(lost))


def _loss(outcome: Outcome) -> Problem:
    extra_pass = pass_of(outcome.run)
    if extra_pass is None:
        return Problem("spool_lost", "Its recording was not in the project's .data folder.", incomplete=True)
    code = f"{extra_pass.collects}_lost".replace(" ", "_")
    return Problem(code, f"Its {extra_pass.collects} were not in the project's .data folder.")
