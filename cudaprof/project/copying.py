"""Copies sessions and projects. Data goes first, so a copy that fails or is cancelled leaves the target as it was."""

import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.project.file import ProjectFile, new_session, sync
from cudaprof.project.model import Project, Session
from cudaprof.trace.manifest import require_tables


def moved(settings: Settings | None, source: ProjectFile, target: ProjectFile) -> Settings | None:
    """The program still runs where it did."""
    return settings and target.portable(source.placed(settings))


def copy_session(
    source: ProjectFile, session: Session, target: ProjectFile, progress: Progress, in_place: bool = True
) -> Session:
    """The copy gets a name that is free there. Unless `source` is `in_place`, its folder means nothing."""
    settings = moved(session.settings, source, target) if in_place else session.settings
    copy = replace(session, id=new_session("").id, settings=settings)

    def add(project: Project) -> Project:
        return project.with_session(replace(copy, name=project.new_name(None, session.name)))

    return _copy(source, {copy.id: session}, target, add, progress).session_by_id(copy.id)


def copy_project(source: ProjectFile, target: ProjectFile, progress: Progress) -> None:
    def require_free() -> None:
        if target.path.exists():
            raise CudaprofError(f"{target.path} exists, and its sessions would be lost. Choose another name.")

    def create(_: Project) -> Project:
        require_free()
        copies = (replace(old, id=key, settings=moved(old.settings, source, target)) for key, old in sessions.items())
        plan = project.debugging.placed(source.path.parent).portable(target.path.parent)
        return Project(moved(project.settings, source, target), tuple(copies), plan)

    require_free()
    project = source.read()
    sessions = {new_session("").id: session for session in project.sessions}
    _copy(source, sessions, target, create, progress)


def _copy(
    source: ProjectFile,
    sessions: Mapping[str, Session],
    target: ProjectFile,
    change: Callable[[Project], Project],
    progress: Progress,
) -> Project:
    """`sessions` are keyed by the ids of their copies."""
    target.read_or_new()
    paths = []
    for key, session in sessions.items():
        if session.pending:
            raise CudaprofError(f'"{session.name}" is still being recorded. Wait until it is stored, or fetch it.')
        for run in {outcome.run for outcome in session.passes}:
            require_tables(source.run_folder(session.id, run), session.processes(run))
        old, new = source.session_folder(session.id), target.session_folder(key)
        paths += [(path, new / path.relative_to(old)) for path in old.rglob("*") if source.own(path).is_file()]
    try:
        for done, (path, copied) in enumerate(paths):
            progress.report("Copying the sessions", done / len(paths))
            copied.parent.mkdir(parents=True, exist_ok=True)
            sync([shutil.copyfile(path, copied)])
        return target.change(change)
    except BaseException as error:
        for key in (key for key in sessions if not target.names_session(key)):
            shutil.rmtree(target.session_folder(key), ignore_errors=True)
        with suppress(OSError):
            target.data_folder.rmdir()
        if isinstance(error, OSError):
            raise target.write_error(error) from error
        raise
