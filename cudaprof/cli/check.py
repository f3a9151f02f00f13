import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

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
from cudaprof.debugger.radix import Radix
from cudaprof.debugger.sanitizer import ERROR_COLUMNS, Check, CheckError, Tool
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

    settings = Settings(
        program=command[0],
        arguments=tuple(command[1:]),
        working_folder=cwd,
        environment=parse_environment(env or ()),
        host=host,
        source_map=parse_source_map(source_map or ()),
    )
    terminal.unwind_on_signals()
    result = checking.check(plain_command(settings), tool, Progress(), stdin=None, output=sys.stderr.fileno())
    _print_errors(result, format)
    terminal.warn(result.warnings)
    if result.errors:
        terminal.notice(f"{tool} found {counted(len(result.errors), 'error')}.")
        raise typer.Exit(terminal.GATE_FAILED)
    if not result.is_complete:
        raise CudaprofError(f"{tool} found no errors, but did not see the whole program.")
    terminal.notice(f"{tool} found no errors.")


def _print_errors(result: Check, format: Format) -> None:
    records = [_record(error) for error in result.errors]
    if format is Format.JSON:
        terminal.print_json({"tool": result.tool, "errors": records, "warnings": result.warnings})
    else:
        terminal.print_records("errors", records, format, [_cells(error) for error in result.errors])
    sys.stdout.flush()  # The verdict, on standard error, comes after the list.


def _record(error: CheckError) -> dict[str, Any]:
    """Returns an error for scripts. A file on another host is written as HOST:PATH."""
    return asdict(error.with_files(lambda file: shown_path(Path(file))))


def _cells(error: CheckError) -> dict[str, str]:
    """Returns an error for reading, by the titles of the columns."""
    return {column.title: column.show(error, Radix.DECIMAL) for column in ERROR_COLUMNS}
