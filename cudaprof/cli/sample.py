from pathlib import Path
from typing import Annotated

import typer


def sample(
    folder: Annotated[Path | None, typer.Argument(help="Where to put it, if not in your data folder.")] = None,
) -> None:
    """Copy out a project of real recordings, and print its path."""
    from cudaprof.project.sample import sample_project

    print(sample_project(folder).path)
