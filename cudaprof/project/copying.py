"""Copies sessions from one project to another."""

import shutil
from dataclasses import replace

from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.project.file import ProjectFile, new_session, sync
from cudaprof.project.model import Project, Session


def copy_session(source: ProjectFile, session: Session, target: ProjectFile, progress: Progress) -> Session:
    """The copy gets a name that is free there. If this fails or is cancelled, `target` is as it was."""
    if session.pending:
        raise CudaprofError(f'"{session.name}" is still being recorded. Wait until it is stored.')
    copy = replace(session, id=new_session("").id)
    old, new = source.session_folder(session.id), target.session_folder(copy.id)
    paths = [path for path in old.rglob("*") if source.own(path).is_file()]

    def add(project: Project) -> Project:
        return project.with_session(replace(copy, name=project.new_name(None, session.name)))

    try:
        for done, path in enumerate(paths):
            progress.report(f"Copying {session.name}", done / len(paths))
            (copied := new / path.relative_to(old)).parent.mkdir(parents=True, exist_ok=True)
            sync([shutil.copyfile(path, copied)])
        return target.change(add).session_by_id(copy.id)
    except BaseException as error:
        shutil.rmtree(new, ignore_errors=True)
        if isinstance(error, OSError):
            raise target.write_error(error) from error
        raise
