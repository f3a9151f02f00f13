from pathlib import Path
from typing import Annotated

import typer

from cudaprof.cli.options import (
    CommandArgument,
    CwdOption,
    EnvOption,
    HostOption,
    SourceMapOption,
    WheelOption,
    output_option,
)
from cudaprof.collector.command import plain_command
from cudaprof.collector.settings import Settings, parse_environment
from cudaprof.debugger.plan import Breakpoint
from cudaprof.project.consent import Request
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import parse_source_map


def debug(
    command: CommandArgument,
    project: Annotated[
        Path, output_option("--project", "-p", help="Keeps the breakpoints and watches. Created if it does not exist.")
    ] = Path("cudaprof.cpj"),
    breakpoints: Annotated[
        list[str] | None,
        typer.Option("--break", "-b", metavar="PLACE", help='FILE:LINE or a function, and perhaps "if CONDITION".'),
    ] = None,
    cwd: CwdOption = None,
    env: EnvOption = None,
    host: HostOption = None,
    source_map: SourceMapOption = None,
    wheel: WheelOption = None,
) -> None:
    """Run a program under cuda-gdb, in the window. If the project has no breakpoint, it stops in its first kernel."""
    from cudaprof.debugger.sites import CUDA_GDB, check_debuggable_on_host
    from cudaprof.gui.shell.requirements import check_window
    from cudaprof.project.editing import add_breakpoints
    from cudaprof.project.file import ProjectFile
    from cudaprof.sessions.opening import Source

    settings = Settings(
        program=command[0],
        arguments=tuple(command[1:]),
        working_folder=cwd if host else str(Path(cwd or "").absolute()),
        environment=parse_environment(env or ()),
        host=host,
        source_map=parse_source_map(source_map or ()),
    )
    typed_breakpoints = [Breakpoint.parse(text, Path.cwd()) for text in breakpoints or ()]

    # Whatever is missing is said in the terminal, before a project is created or a window opens.
    debugged = plain_command(settings)
    if host:
        check_debuggable_on_host(debugged, Progress())
    else:
        CUDA_GDB.find()
    check_window()

    Request(settings).agree()
    project_file = ProjectFile.named(project)
    add_breakpoints(project_file, typed_breakpoints)

    from cudaprof.gui.shell.starting import open_window

    open_window([Source(project_file.path)], settings)
