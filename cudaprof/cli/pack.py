from pathlib import Path
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import output_option


def pack(
    source: Annotated[str, typer.Argument(metavar="PROJECT[::SESSION]", help="A whole project, or one session.")],
    output: Annotated[Path, output_option("--output", "-o", help="Such as runs.cpz.")],
    with_values: Annotated[
        bool, typer.Option("--with-values", help="Also pack the values of the variables that were set with -e.")
    ] = False,
) -> None:
    """Make one file of a project or a session, to mail or to attach to a CI run. It opens like a project."""
    from cudaprof.sessions.opening import pack_source

    terminal.unwind_on_signals()
    with terminal.progress_bar() as progress:
        contents = pack_source(source, output, progress, with_values)
    terminal.notice(contents)
