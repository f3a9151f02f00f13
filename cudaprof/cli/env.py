"""The command that prepares a recording which something else will start."""

import platform
import shlex
from pathlib import Path, PurePosixPath
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.option_flags import with_option_flags
from cudaprof.cli.options import Format, FormatOption, WheelOption, output_argument
from cudaprof.collector import cupti
from cudaprof.collector.options.catalogue import OPTIONS
from cudaprof.collector.options.values import Values, with_options
from cudaprof.collector.prepared import USUAL_MOUNT, Starter, closed_folders, instructions, prepare
from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError
from cudaprof.hardware import driver
from cudaprof.readers.spool.header import SPOOL_FOLDER

# The help of each option that reaches the collector as a variable. The others need a recorder, and none will run.
_COLLECTOR_OPTIONS = {option: option.env_help or option.help for option in OPTIONS if option.variable}


@with_option_flags(_COLLECTOR_OPTIONS)
def env(
    folder: Annotated[Path, output_argument(help="Created if it does not exist.")] = Path("cudaprof-env"),
    *,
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
    options: Values,
    format: FormatOption = Format.TABLE,
) -> None:
    """Prepare a folder with the collector, and print what makes a container or a batch job record into it."""
    folder = folder.resolve()
    seen_as = _seen_as(folder, starter, mount)
    # A batch job and Apptainer run as this user. Other containers seldom do.
    is_batch_job = starter is Starter.SHELL and mount is None
    for_other_users = not is_batch_job and starter is not Starter.APPTAINER
    settings = with_options(Settings(program="any"), options)  # Only the options are used.
    variables = prepare(folder, seen_as, settings, cuda or _our_cuda_major(), machine, for_other_users)

    spool = folder / SPOOL_FOLDER
    if format is Format.JSON:
        terminal.print_json({"folder": str(folder), "mount": str(seen_as), "spool": str(spool), "variables": variables})
    elif format is Format.CSV:
        records = [{"name": name, "value": value} for name, value in variables.items()]
        terminal.print_csv(records)
    else:
        terminal.print_for_shell(instructions(starter, folder, seen_as, variables))
    if for_other_users:
        _warn_if_closed(folder)
    if settings.stands_by:
        terminal.notice(f"While the job runs, run: cudaprof snapshot {shlex.quote(str(folder))} -p cudaprof.cpj")
    else:
        terminal.notice(f"Afterwards, run: cudaprof import {shlex.quote(str(spool))} -p cudaprof.cpj")


def _seen_as(folder: Path, starter: Starter, mount: str | None) -> PurePosixPath:
    """Returns the path under which the program will see the folder."""
    usual = folder.as_posix() if starter is Starter.SHELL else USUAL_MOUNT
    path = PurePosixPath(mount or usual)
    if not path.is_absolute():
        raise CudaprofError(f"--mount needs an absolute path, not {mount}.")
    return path


def _our_cuda_major() -> int:
    """Returns the newest major version of CUPTI that this machine's driver supports, or else the oldest of all."""
    version = driver.cuda_version()
    return max(cupti.majors_for(version.major if version else None), default=min(cupti.CUPTI_MAJORS))


def _warn_if_closed(folder: Path) -> None:
    commands = [f"chmod {mode:o} {shlex.quote(str(path))}" for path, mode in closed_folders(folder).items()]
    if commands:
        terminal.notice(
            f"warning: {folder} keeps its permissions, with which a container that runs as another user than you or "
            f"root records nothing. For such a one, name a new folder or run: {'; '.join(commands)}"
        )
