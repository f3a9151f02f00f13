import platform
import shlex
from pathlib import Path, PurePosixPath
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption, WheelOption, output_argument
from cudaprof.collector.cupti import CUPTI_MAJORS
from cudaprof.collector.prepared import USUAL_MOUNT, Starter, closed_folders, instructions, prepare
from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError
from cudaprof.hardware import driver
from cudaprof.trace.selection import Selection


def env(
    folder: Annotated[Path, output_argument(help="Created if it does not exist.")] = Path("cudaprof-env"),
    starter: Annotated[Starter, typer.Option("--for", help="shell also serves a batch script.")] = Starter.SHELL,
    mount: Annotated[
        str | None,
        typer.Option(metavar="PATH", help=f"Where the program sees the folder. In a container, {USUAL_MOUNT}."),
    ] = None,
    cuda: Annotated[
        int | None, typer.Option(metavar="12|13", min=12, max=13, help="What the driver there supports. Else ours.")
    ] = None,
    machine: Annotated[str, typer.Option(metavar="CPU", help="What `uname -m` prints there.")] = platform.machine(),
    wheel: WheelOption = None,
    nvtx_range: Annotated[str | None, typer.Option(metavar="NAME", help="Record only inside this NVTX range.")] = None,
    profiler_api: Annotated[
        bool, typer.Option("--profiler-api", help="Record only between cudaProfilerStart and cudaProfilerStop.")
    ] = False,
    all_api_calls: Annotated[bool, typer.Option("--all-api-calls", help="Record every API call. Slower.")] = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Prepare a folder with the collector, and print what makes a container or a batch job record into it."""
    folder, version = folder.resolve(), driver.cuda_version()
    seen_as = PurePosixPath(mount or (folder.as_posix() if starter is Starter.SHELL else USUAL_MOUNT))
    if not seen_as.is_absolute():
        raise CudaprofError(f"--mount needs an absolute path, not {mount}.")
    selection = Selection(nvtx_range=nvtx_range, profiler_api=profiler_api)
    major = cuda or next((each for each in CUPTI_MAJORS if not version or each <= version.major), min(CUPTI_MAJORS))
    # A batch job and Apptainer run as this user. Other containers seldom do.
    for_other_users = starter is not Starter.APPTAINER and (starter is not Starter.SHELL or mount is not None)
    settings = Settings("any", selection=selection, all_api_calls=all_api_calls)
    variables = prepare(folder, seen_as, settings, major, machine, for_other_users)
    if format is Format.JSON:
        terminal.print_json(
            {"folder": str(folder), "mount": str(seen_as), "spool": str(folder / "spool"), "variables": variables}
        )
    elif format is Format.CSV:
        terminal.print_records("", [{"name": name, "value": value} for name, value in variables.items()], format, [])
    else:
        terminal.print_for_shell(instructions(starter, folder, seen_as, variables))
    if for_other_users and (closed := closed_folders(folder)):
        commands = "; ".join(f"chmod {mode:o} {shlex.quote(str(path))}" for path, mode in closed.items())
        terminal.notice(
            f"warning: {folder} keeps its permissions, with which a container that runs as another user than you or "
            f"root records nothing. For such a one, name a new folder or run: {commands}"
        )
    terminal.notice(f"Afterwards, run: cudaprof import {shlex.quote(str(folder / 'spool'))} -p cudaprof.cpj")
