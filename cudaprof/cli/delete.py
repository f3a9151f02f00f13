import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.errors import CudaprofError
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Session
from cudaprof.results.units import counted, one_line


def delete(
    source: Annotated[str, typer.Argument(metavar="PROJECT[::SESSION]", help="One session, or with --all a project.")],
    everything: Annotated[bool, typer.Option("--all", help="Delete the project and all its sessions.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    abandon: Annotated[
        bool, typer.Option("--abandon", help="Delete a session that was not fetched, and leave its run on the host.")
    ] = False,
) -> None:
    """Delete a session or a project. Only the project's own files are removed."""
    from cudaprof.project.deleting import delete_project, delete_session, left_behind, require_fetched
    from cudaprof.sessions.opening import Source

    def confirm(what: str, sessions: Sequence[Session]) -> None:
        if not abandon:
            require_fetched(sessions)
        left_on_hosts = left_behind(sessions)  # Sentences, each with a space before it.
        if left_on_hosts:
            terminal.notice(one_line(f"warning:{left_on_hosts}"))
        if yes:
            return
        if not sys.stdin.isatty():
            raise CudaprofError(f"There is no terminal to ask at. Add --yes to delete {what}.")
        typer.confirm(one_line(f"Delete {what}? This cannot be undone."), abort=True, err=True)

    named = Source.parse(source)
    named.require_own()
    names_a_session = named.session_name is not None
    if (everything and names_a_session) or not (everything or names_a_session):
        raise CudaprofError("Name one session, as project.cpj::session, or a whole project.cpj with --all.")
    file = ProjectFile.named(named.path)
    project = file.read()
    if named.session_name is not None:
        session = project.session(named.session_name)
        confirm(f'the session "{session.name}"', [session])
        delete_session(file, session.id, abandon)
        return
    confirm(f"{file.path} and its {counted(len(project.sessions), 'session')}", project.sessions)
    kept_folder = delete_project(file, abandon)
    if kept_folder:
        terminal.notice(f"{kept_folder} was kept, since it may hold other files.")
