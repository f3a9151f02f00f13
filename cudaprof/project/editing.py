"""Renames and annotates sessions, and keeps breakpoints."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import reduce

from cudaprof.debugger.plan import Breakpoint, Plan
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Project


def edit_session(file: ProjectFile, session_id: str, *, name: str | None = None, note: str | None = None) -> None:
    def edit(project: Project) -> Project:
        session = project.session_by_id(session_id)
        if name is not None:
            session = replace(session, name=project.without_session(session_id).new_name(name, ""))
        return project.with_session(session if note is None else replace(session, note=note))

    file.change(edit)


def edit_plan(file: ProjectFile, edit: Callable[[Plan], Plan]) -> Project:
    folder = file.path.parent
    return file.change(lambda old: replace(old, debugging=edit(old.debugging.placed(folder)).portable(folder)))


def add_breakpoints(file: ProjectFile, breakpoints: Iterable[Breakpoint]) -> None:
    """Adds breakpoints that the user has typed."""
    typed = tuple(breakpoints)
    Request(plan=Plan(typed)).agree()
    edit_plan(file, lambda plan: reduce(Plan.with_breakpoint, typed, plan))
