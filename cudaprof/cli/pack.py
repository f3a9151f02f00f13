from pathlib import Path
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.errors import CudaprofError


def pack(
    source: Annotated[str, typer.Argument(metavar="PROJECT[::SESSION]", help="A whole project, or one session.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Such as runs.cpz.")],
) -> None:
    """Make one file of a project or a session, to mail or to attach to a CI run. It opens like a project."""
    from cudaprof.project import packing
    from cudaprof.project.source import Source, find_session
    from cudaprof.trace.units import counted, size

    named = Source.parse(source)
    with terminal.progress_bar() as progress:
        file, session = find_session(source, progress)
        if output.resolve() in map(Path.resolve, named.files(progress)):
            raise CudaprofError(f"{output} is what is being packed. Choose another name.")
        sessions = file.read().sessions if named.session_name is None else (session,)
        packing.pack(file, sessions, output, progress, is_whole=named.session_name is None)
    terminal.notice(f"Packed {counted(len(sessions), 'session')} into {output} ({size(output.stat().st_size)}).")
    if names := sorted({name for each in sessions if each.settings for name, _ in each.settings.environment}):
        terminal.notice(f"It holds the programs' output, and the values of: {', '.join(names)}.")
