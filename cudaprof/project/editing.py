"""Renames, annotates and moves sessions, and stores a project's breakpoints and watches."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import reduce

from cudaprof.debugger.plan import Breakpoint, Plan
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Project


def edit_session(file: ProjectFile, session_id: str, *, name: str | None = None, note: str | None = None) -> None:
    """Gives a session a new name or note. An argument that is None changes nothing."""

    def edit(project: Project) -> Project:
        session = project.session_by_id(session_id)
        if name is not None:
            project.without_session(session_id).require_free_name(name)
            session = replace(session, name=name)
        if note is not None:
            session = replace(session, note=note)
        return project.with_session(session)

    file.change(edit)


def move_session(file: ProjectFile, session_id: str, index: int) -> None:
    """Gives a session this index among the project's. An index beyond the last makes it the last."""

    def move(project: Project) -> Project:
        others = project.without_session(session_id).sessions
        return replace(project, sessions=(*others[:index], project.session_by_id(session_id), *others[index:]))

    file.change(move)


def edit_plan(file: ProjectFile, edit: Callable[[Plan], Plan]) -> Project:
    """Changes the project's breakpoints and watches. `edit` sees absolute paths, though relative ones are stored."""
    folder = file.path.parent

    def change(project: Project) -> Project:
        edited = edit(project.debugging.placed(folder))
        return replace(project, debugging=edited.portable(folder))

    return file.change(change)


def add_breakpoints(file: ProjectFile, breakpoints: Iterable[Breakpoint]) -> None:
    """Adds breakpoints that the user has typed, and remembers them as agreed to, so they run without asking."""
    typed = tuple(breakpoints)
    Request(plan=Plan(typed)).agree()
    edit_plan(file, lambda plan: reduce(Plan.with_breakpoint, typed, plan))
