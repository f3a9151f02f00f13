from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import SessionArgument


def annotate(source: SessionArgument, note: Annotated[str, typer.Argument(help='"" removes the note.')]) -> None:
    """Set a session's note."""
    from cudaprof.project.editing import edit_session
    from cudaprof.sessions.opening import find_own_session

    with terminal.progress_bar() as progress:
        file, session = find_own_session(source, progress)
    edit_session(file, session.id, note=note)
    verb = "Set" if note else "Removed"
    terminal.notice(f'{verb} the note of "{session.name}".')
