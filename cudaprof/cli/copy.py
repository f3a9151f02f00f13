from pathlib import Path
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import output_argument
from cudaprof.project.file import ProjectFile


def copy(
    source: Annotated[str, typer.Argument(metavar="PROJECT[::SESSION]", help="A whole project, or one session.")],
    target: Annotated[Path, output_argument(help="A new project; for one session, any project.")],
) -> None:
    """Save a project under another name, or copy a session into another project."""
    from cudaprof.project.copying import copy_project, copy_session
    from cudaprof.project.packing import is_pack
    from cudaprof.readers.classic.signs import is_classic
    from cudaprof.sessions.opening import Source, find_session

    file = ProjectFile.named(target)
    terminal.unwind_on_signals()
    with terminal.progress_bar() as progress:
        named = Source.parse(source).local(progress)
        # A "classic" file is a project of NVIDIA's Visual Profiler.
        holds_sessions = named.is_project or is_classic(named.path) or is_pack(named.path)
        if holds_sessions and named.session_name is None:
            copy_project(named.project_file(progress), file, progress)
        else:
            copied = copy_session(*find_session(source, progress), file, progress)
            if copied.settings and copied.settings.withheld:
                terminal.notice(f"The copy lacks the values of: {', '.join(copied.settings.withheld)}.")
    terminal.notice(f"Copied {source} to {file.path}.")
