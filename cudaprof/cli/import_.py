from pathlib import Path
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import SessionOption
from cudaprof.errors import CudaprofError
from cudaprof.project.file import ProjectFile


def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Nsight Systems .sqlite or .nsys-rep files.")],
    project: Annotated[Path, typer.Option("--project", "-p", help="Created if it does not exist.")],
    session: SessionOption = None,
) -> None:
    """Add each file to a project as a session."""
    from cudaprof.project.importing import import_file, require_file

    if session is not None and len(files) > 1:
        raise CudaprofError("--session names one session, but each file becomes its own. Import them one at a time.")
    for path in files:
        require_file(path)
    file = ProjectFile.named(project)
    for path in files:
        with terminal.progress_bar() as progress:
            imported = import_file(file, path, session, progress)
        terminal.notice(f'Imported {path} as "{imported.name}".')
        terminal.warn(imported.problems())
