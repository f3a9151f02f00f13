"""The entry point, and the only place where an error becomes an exit status."""

import io
import os
import sys
from typing import Annotated

import typer

from cudaprof.cli import (
    analyze,
    annotate,
    check,
    compare,
    copy,
    debug,
    delete,
    devices,
    doctor,
    env,
    export,
    fetch,
    findings,
    frame,
    import_,
    manual,
    occupancy,
    output,
    pack,
    plot,
    ranges,
    ranks,
    record,
    rename,
    rerun,
    sample,
    sessions,
    sql,
    steps,
    summary,
    table,
    terminal,
    trend,
    window,
)
from cudaprof.cli.filtering import COARSE, with_filter
from cudaprof.errors import CudaprofError, explain

BAD_INPUT = 2
INTERRUPTED = 130

app = typer.Typer(
    pretty_exceptions_enable=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]}
)
for running in (record.record, debug.debug, check.check):
    app.command(context_settings={"allow_interspersed_args": False}, no_args_is_help=True)(running)
app.add_typer(frame.app, name="frame")
app.command("import")(import_.import_)
for reading in (summary.summary, table.table, ranges.ranges, plot.plot, compare.compare, sql.sql, export.export):
    app.command()(with_filter(reading))
for stepwise in (steps.steps, findings.findings, ranks.ranks):
    app.command()(with_filter(stepwise, COARSE))
for command in (
    *(trend.trend, sessions.sessions, output.output, devices.devices, analyze.analyze, occupancy.occupancy),
    *(rerun.rerun, rename.rename, annotate.annotate, copy.copy, delete.delete, pack.pack, fetch.fetch, env.env),
    *(doctor.doctor, sample.sample, manual.manual, window.window),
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
        if first in (*commands, "frame") or first.startswith("-") or (first.isalpha() and not os.path.lexists(first)):
            return arguments
    return ["window", *arguments]


def _open_closed_streams() -> None:
    """Or the next file that is opened would take the stream's place."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.set_inheritable(null := os.open(os.devnull, os.O_RDWR), True)
            setattr(sys, name, os.fdopen(null, "w" if number else "r"))


def main() -> None:
    _open_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(_with_default_command(sys.argv[1:]), prog_name="cudaprof")
    except (CudaprofError, OSError) as error:
        terminal.notice(f"error: {explain(error)}")
        sys.exit(BAD_INPUT)
    except RuntimeError as error:
        # DuckDB wraps whatever a signal's handler raises during a query.
        if isinstance(error.__cause__, KeyboardInterrupt):
            sys.exit(INTERRUPTED)
        if isinstance(error.__cause__, SystemExit):
            sys.exit(error.__cause__.code)
        raise
