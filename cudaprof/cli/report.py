import sys
from pathlib import Path
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import RunOption, SourceArgument, output_option
from cudaprof.reports.page_format import PageFormat, format_of
from cudaprof.trace.filter import Filter


def report(
    wanted: Filter,  # Not an option: `filtering.with_filter` makes it from --span, --device and the like.
    source: SourceArgument,
    output: Annotated[
        Path | None, output_option("--output", "-o", help="A .md or .html file. Else the page is printed.")
    ] = None,
    format: Annotated[PageFormat | None, typer.Option(help="Else by FILE's suffix, or Markdown.")] = None,
    run: RunOption = 1,
) -> None:
    """Write one page for a bug report: the step, the findings, and the top lines and kernels."""
    from cudaprof.reports.report import report_text, write_report
    from cudaprof.sessions.opening import Source, open_source

    if not format:
        format = format_of(output) if output else PageFormat.MARKDOWN
    terminal.unwind_on_signals()
    text = ""
    with terminal.progress_bar() as progress:
        opened = open_source(source, run, progress).filtered(wanted, progress)
        if output:
            write_report(opened, output, format, Source.parse(source).files(progress), progress)
        else:
            text = report_text(opened, format, progress)
    sys.stdout.buffer.write(text.encode(errors="replace"))
    sys.stdout.flush()
    terminal.warn(opened.problems)
