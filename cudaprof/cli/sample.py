from pathlib import Path
from typing import Annotated

from cudaprof.cli import terminal
from cudaprof.cli.options import output_argument


def sample(
    folder: Annotated[Path | None, output_argument(help="Where to put it, if not in your data folder.")] = None,
) -> None:
    """Copy out a project of real recordings, and print its path."""
    from cudaprof.sessions.sample import sample_project

    terminal.print_for_shell(sample_project(folder).path)
