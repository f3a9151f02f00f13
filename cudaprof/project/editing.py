"""Renames and annotates sessions."""

from dataclasses import replace

from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Project


def edit_session(file: ProjectFile, session_id: str, *, name: str | None = None, note: str | None = None) -> None:
    def edit(project: Project) -> Project:
        session = project.session_by_id(session_id)
        if name is not None:
            session = replace(session, name=project.without_session(session_id).new_name(name, ""))
        return project.with_session(session if note is None else replace(session, note=note))

    file.change(edit)
