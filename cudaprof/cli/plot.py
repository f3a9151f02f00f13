"""`cudaprof plot`. Qt is imported only once the command runs, or shows its help."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from cudaprof.cli import terminal
from cudaprof.cli.options import NamesOption, RunOption, SourceArgument, output_option
from cudaprof.errors import CudaprofError
from cudaprof.results.name_styles import NameStyle
from cudaprof.trace.filter import Filter

_SHORTEST_SIDE_PX = 200
_LONGEST_SIDE_PX = 8000


class PlotCommand(TyperCommand):
    """Ends the command's help with the names of the declared views."""

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        # Without Qt no view can be drawn, which the command itself explains.
        with suppress(ImportError):
            from cudaprof.gui.views.catalogue import plotted_views

            of_one = ", ".join(plotted_views(of_two_sessions=False))
            of_two = ", ".join(plotted_views(of_two_sessions=True))
            with formatter.section("Views"):
                formatter.write_dl([("Of SOURCE", of_one), ("With NEW", of_two)])


def plot(
    wanted: Filter,  # Not an option: `filtering.with_filter` makes it from --span, --device and the like.
    source: SourceArgument,
    output: Annotated[Path, output_option("--output", "-o", help="A .png or .svg file.")],
    new: Annotated[str | None, typer.Argument(metavar="[NEW]", help="A session to compare with SOURCE.")] = None,
    view: Annotated[str, typer.Option(help="One of the views that are listed below.")] = "summary",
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
    from cudaprof.gui.views.catalogue import view_to_plot

    chosen_view = view_to_plot(view, of_two_sessions=new is not None)
    assert chosen_view.plot
    size_px = None if size is None else _parse_size(size)
    options = parse_options(chosen_view.plot, settings or [])
    require_image_name(output)

    with terminal.progress_bar() as progress:
        if new is None:
            base = None
            opened = open_source(source, run, progress)
        else:
            base = Entry.first_of(*find_session(source, progress))
            opened = open_source(new, run, progress)
        if why_absent := chosen_view.why_absent(opened.trace):
            raise CudaprofError(why_absent)
        opened = opened.filtered(wanted, progress)
        notes = plot_to_file(opened, base, chosen_view.plot, options, names, size_px, dark, output, progress)
    terminal.warn([*notes, *opened.problems])


def _parse_size(text: str) -> tuple[int, int]:
    """Returns the width and the height that a text such as "1280x720" gives."""
    if match := re.fullmatch(r"(\d+)[x×](\d+)", text.lower()):
        width_px, height_px = map(int, match.groups())
        if all(_SHORTEST_SIDE_PX <= side_px <= _LONGEST_SIDE_PX for side_px in (width_px, height_px)):
            return width_px, height_px
    raise CudaprofError(
        f'"{text}" is no size. Write it as 1280x720, each side from {_SHORTEST_SIDE_PX} to {_LONGEST_SIDE_PX}.'
    )
