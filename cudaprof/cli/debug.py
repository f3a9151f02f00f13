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
    from cudaprof.debugger.sites import CUDA_GDB, check_host
    from cudaprof.gui.shell.requirements import check_window
    from cudaprof.project.editing import add_breakpoints
    from cudaprof.project.file import ProjectFile
    from cudaprof.sessions.opening import Source

    folder, mapping = cwd if host else str(Path(cwd or "").absolute()), parse_source_map(source_map or ())
    settings = Settings(
        command[0], tuple(command[1:]), folder, parse_environment(env or ()), host=host, source_map=mapping
    )
    wanted = [Breakpoint.parse(text, Path.cwd()) for text in breakpoints or ()]
    checked = plain_command(settings)
    check_host(checked, CUDA_GDB, Progress()) if host else CUDA_GDB.find()
    check_window()
    Request(settings).agree()
    add_breakpoints(file := ProjectFile.named(project), wanted)

    from cudaprof.gui.shell.application import run

    run([Source(file.path)], settings)
