import re
from pathlib import Path
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import NamesOption, RunOption, SourceArgument, output_option
from cudaprof.errors import CudaprofError
from cudaprof.trace.filter import Filter
from cudaprof.trace.names import NameStyle

SIDES = range(200, 8001)


def plot(
    wanted: Filter,
    source: SourceArgument,
    output: Annotated[Path, output_option("--output", "-o", help="A .png or .svg file.")],
    new: Annotated[str | None, typer.Argument(metavar="[NEW]", help="A session to compare with SOURCE.")] = None,
    view: Annotated[
        str,
        typer.Option(
            help="summary, height, width, timeline, overview, column, counters, roofline, histogram, durations or "
            "trend. With NEW: comparison or timeline."
        ),
    ] = "summary",
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="OPTION[=VALUE]", help="One of the view's options, such as split=stream or cpu."),
    ] = None,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="A PNG gets twice as many pixels each way.")] = None,
    dark: Annotated[bool, typer.Option("--dark", help="Light on dark.")] = False,
    names: NamesOption = NameStyle.FULL,
    run: RunOption = 1,
) -> None:
    """Draw a plot or the timeline into a file. Needs no display."""
    from cudaprof.gui.shell.requirements import check_qt
    from cudaprof.sessions.opening import find_session, open_source

    check_qt("offscreen")

    from cudaprof.gui.plots.export import require_image_name
    from cudaprof.gui.plots.headless import parse_options, plot_to_file
    from cudaprof.gui.state.workspace import Entry
    from cudaprof.gui.views.catalogue import plot_kind

    kind, shape = plot_kind(view, of_two=new is not None), None if size is None else _parse_size(size)
    options = parse_options(kind, settings or [])
    require_image_name(output)
    with terminal.progress_bar() as progress:
        base = None if new is None else Entry.first_of(*find_session(source, progress))
        opened = open_source(source if new is None else new, run, progress).filtered(wanted, progress)
        notes = plot_to_file(opened, base, kind, options, names, shape, dark, output, progress)
    terminal.warn([*notes, *opened.problems])


def _parse_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)[x×](\d+)", text.lower())
    if not match or int(match[1]) not in SIDES or int(match[2]) not in SIDES:
        raise CudaprofError(f'"{text}" is no size. Write it as 1280x720, each side from {SIDES[0]} to {SIDES[-1]}.')
    return int(match[1]), int(match[2])
