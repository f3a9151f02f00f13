import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import (
    CommandArgument,
    CwdOption,
    EnvOption,
    Format,
    FormatOption,
    HostOption,
    SourceMapOption,
)
from cudaprof.collector.command import plain_command
from cudaprof.collector.settings import Settings, parse_environment
from cudaprof.debugger import sanitizer
from cudaprof.debugger.radix import Radix
from cudaprof.debugger.sanitizer import CheckError, Tool
from cudaprof.errors import CudaprofError
from cudaprof.results.units import counted
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import parse_source_map, shown_path


def check(
    command: CommandArgument,
    tool: Annotated[
        Tool, typer.Option(help="Invalid accesses, races in shared memory, or reads of what was never written.")
    ] = Tool.MEMCHECK,
    cwd: CwdOption = None,
    env: EnvOption = None,
    host: HostOption = None,
    source_map: SourceMapOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Run a program under compute-sanitizer, and list its errors. Exits 1 if there are any."""
    from cudaprof.debugger import checking

    mapping = parse_source_map(source_map or ())
    settings = Settings(
        command[0], tuple(command[1:]), cwd, parse_environment(env or ()), host=host, source_map=mapping
    )
    terminal.unwind_on_signals()
    found = checking.check(plain_command(settings), tool, Progress(), None, sys.stderr.fileno())
    records = [asdict(error.with_files(lambda file: shown_path(Path(file)))) for error in found.errors]
    if format is Format.JSON:
        terminal.print_json({"tool": tool, "errors": records, "warnings": found.warnings})
    else:
        terminal.print_records("errors", records, format, list(map(_shown, found.errors)))
    sys.stdout.flush()
    terminal.warn(found.warnings)
    if not found.errors and not found.is_complete:
        raise CudaprofError(f"{tool} found no errors, but did not see the whole program.")
    terminal.notice(f"{tool} found {counted(len(records), 'error') if records else 'no errors'}.")
    if records:
        raise typer.Exit(terminal.GATE_FAILED)


def _shown(error: CheckError) -> dict[str, str]:
    return dict(zip(sanitizer.TITLES, error.cells(Radix.DECIMAL), strict=True))
