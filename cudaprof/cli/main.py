"""The entry point, and the only place where an error becomes an exit status."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from cudaprof.cli import (
    analyze,
    annotate,
    check,
    code,
    communication,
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
    gaps,
    import_,
    kernel,
    manual,
    memory,
    occupancy,
    output,
    pack,
    plot,
    ranges,
    ranks,
    record,
    rename,
    report,
    rerun,
    sample,
    sessions,
    snapshot,
    sql,
    stalls,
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
# Whatever follows the program's name is an argument of that program, even if it looks like one of our flags.
for command_with_program in (record.record, debug.debug, check.check):
    app.command(context_settings={"allow_interspersed_args": False}, no_args_is_help=True)(command_with_program)
app.add_typer(frame.app, name="frame")
app.command("import")(import_.import_)
for command_on_events in (summary.summary, table.table, ranges.ranges, compare.compare, sql.sql, export.export):
    app.command()(with_filter(command_on_events))
app.command()(with_filter(code.code))
app.command()(with_filter(stalls.stalls))
app.command()(with_filter(kernel.kernel))
app.command(cls=plot.PlotCommand)(with_filter(plot.plot))
for command_on_idle_time in (steps.steps, findings.findings, gaps.gaps, report.report, ranks.ranks):
    app.command()(with_filter(command_on_idle_time, COARSE))
app.command()(with_filter(communication.communication))
app.command()(with_filter(memory.memory, COARSE))
for command in (
    trend.trend,
    sessions.sessions,
    output.output,
    devices.devices,
    analyze.analyze,
    occupancy.occupancy,
    rerun.rerun,
    snapshot.snapshot,
    rename.rename,
    annotate.annotate,
    copy.copy,
    delete.delete,
    pack.pack,
    fetch.fetch,
    env.env,
    doctor.doctor,
    sample.sample,
    manual.manual,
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


def _run(arguments: list[str]) -> None:
    """Runs a command. That is `window` if there are no arguments, or the first names something to open."""
    if arguments and not _is_source(arguments[0]):
        app(arguments, prog_name="cudaprof")
    elif any(word.startswith("-") for word in arguments):
        app(["window", *arguments], prog_name="cudaprof")
    else:
        # There is nothing to parse, and Typer would delay the first screen by a tenth of a second.
        try:
            window.window(arguments)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)


def _is_source(word: str) -> bool:
    commands = {command.name or getattr(command.callback, "__name__", "") for command in app.registered_commands}
    groups = {group.name for group in app.registered_groups}
    if word in commands or word in groups or word.startswith("-"):
        return False
    # A bare word that names no file is more likely a mistyped command.
    return not word.isalpha() or os.path.lexists(word)


def _open_closed_streams() -> None:
    """Puts the null device in place of a closed stream, or the next file opened would get its descriptor."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            null = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(null, True)
            setattr(sys, name, os.fdopen(null, mode))


def main() -> None:
    # Python would otherwise end by searching every module for garbage, which is a tenth of a short command's time.
    atexit.register(gc.freeze)
    _open_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        _run(sys.argv[1:])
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
