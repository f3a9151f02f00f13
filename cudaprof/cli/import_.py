from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import ProjectOption, SchedulerOption, SessionOption
from cudaprof.errors import CudaprofError
from cudaprof.project.file import ProjectFile


def import_(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="Profiles of other tools, packs, spool folders or folders of ranks."),
    ],
    project: ProjectOption,
    session: SessionOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Add each file to a project as a session. A project of NVIDIA's Visual Profiler brings all of its own."""
    from cudaprof.project.digests import write_sketches
    from cudaprof.sessions.importing import adopt_sessions, import_sessions, require_file
    from cudaprof.sessions.opening import Source
    from cudaprof.system.workers import on_cluster

    if session is not None and len(files) > 1:
        raise CudaprofError(
            "--session names one session, but each file becomes its own. Import them one at a time, or name the "
            "folder if they are the ranks of one run."
        )
    sources = [Source.parse(text) for text in files]
    for source in sources:
        if not source.host:
            require_file(source.path)
    file = ProjectFile.named(project)
    terminal.unwind_on_signals()
    for source in sources:
        with terminal.progress_bar() as progress, on_cluster(scheduler):
            local = source.local(progress)
            only = source.session_name
            if source.host and local.is_project:  # `local` is then our copy of the host's project.
                sessions = adopt_sessions(file, ProjectFile(local.path), session, progress, only)
            else:
                sessions = import_sessions(file, local.path, session, progress, only)
            for imported in sessions:
                for run in imported.runs:
                    write_sketches(file, imported, run, progress)
        for imported in sessions:
            terminal.notice(f'Imported {source} as "{imported.name}".')
            terminal.warn(imported.problems())
