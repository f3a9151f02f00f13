import sys
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption, NamesOption, RunOption, SourceArgument
from cudaprof.results.name_styles import NameStyle
from cudaprof.trace.filter import Filter


def kernel(
    wanted: Filter,  # Not an option: `filtering.with_filter` makes it from --span, --device and the like.
    source: SourceArgument,
    words: Annotated[
        str, typer.Argument(metavar="[KERNEL]", help="Words of its name. Default: the kernel with the most time.")
    ] = "",
    variant: Annotated[
        str, typer.Option(metavar="N|all", help="One launch configuration. Default: all, or an autotuner's choice.")
    ] = "",
    base: Annotated[str | None, typer.Option(metavar="SOURCE", help="Also show it in this session.")] = None,
    names: NamesOption = NameStyle.FULL,
    run: RunOption = 1,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show one kernel: what bounds it, its traffic, its stalls and its lines."""
    from cudaprof.reports.kernel_page import figure_records, pages_json, pages_text
    from cudaprof.sessions.kernel_pages import kernel_pages
    from cudaprof.sessions.opening import open_source

    with terminal.progress_bar() as progress:
        opened = open_source(source, run, progress).filtered(wanted, progress)
        opened_base = None if base is None else open_source(base, 1, progress)
        pages = kernel_pages(opened, terminal.valid_text(words), variant, opened_base, names, progress)

    if format is Format.JSON:
        terminal.print_json(pages_json(pages) | {"warnings": list(map(str, opened.problems))})
    elif format is Format.CSV:
        terminal.print_csv(figure_records(pages))
    else:
        print(pages_text(pages, terminal.width_of(sys.stdout)))
    sys.stdout.flush()
    terminal.warn(opened.problems)
