from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import SessionArgument


def rename(source: SessionArgument, name: Annotated[str, typer.Argument(help="The new name.")]) -> None:
    """Rename a session."""
    from cudaprof.project.editing import edit_session
    from cudaprof.sessions.opening import find_own_session

    with terminal.progress_bar() as progress:
        file, session = find_own_session(source, progress)
    edit_session(file, session.id, name=name)
    terminal.notice(f'Renamed "{session.name}" to "{name}".')
