"""The entry point, and the only place where an error becomes an exit status."""

import io
import os
import sys
from typing import Annotated

import typer

from cudaprof.cli import doctor, import_, output, record, sample, sessions, summary, table, terminal, window
from cudaprof.errors import CudaprofError, explain

BAD_INPUT = 2

app = typer.Typer(
    pretty_exceptions_enable=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]}
)
app.command(context_settings={"allow_interspersed_args": False}, no_args_is_help=True)(record.record)
app.command("import")(import_.import_)
for command in (
    summary.summary,
    table.table,
    sessions.sessions,
    output.output,
    doctor.doctor,
    sample.sample,
    window.window,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"cudaprof {version('cudaprof')}")
        raise typer.Exit


@app.callback()
def cudaprof(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A profiler for CUDA programs. Without a command, `cudaprof [SOURCE...]` opens the window."""


def _with_default_command(arguments: list[str]) -> list[str]:
    """A bare word that is neither a command nor a file is more likely a mistyped command than a source."""
    if arguments:
        first = arguments[0]
        commands = {command.name or getattr(command.callback, "__name__", "") for command in app.registered_commands}
        if first in commands or first.startswith("-") or (first.isalpha() and not os.path.lexists(first)):
            return arguments
    return ["window", *arguments]


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(_with_default_command(sys.argv[1:]), prog_name="cudaprof")
    except (CudaprofError, OSError) as error:
        terminal.notice(f"error: {explain(error)}")
        sys.exit(BAD_INPUT)
