"""The commands for a graphics frame."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cudaprof.cli import terminal
from cudaprof.cli.asking import TrustOption, obtain_consent
from cudaprof.cli.options import (
    CommandArgument,
    CwdOption,
    EnvOption,
    Format,
    FormatOption,
    ProjectOption,
    SessionOption,
    SourceArgument,
    output_option,
)
from cudaprof.cli.record import record_and_report
from cudaprof.collector.settings import NEXT_FRAME, Settings, parse_environment
from cudaprof.debugger.radix import Radix
from cudaprof.errors import CudaprofError
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress

if TYPE_CHECKING:
    from cudaprof.frames.nodes import Node
    from cudaprof.frames.replay import Replay
    from cudaprof.sessions.opening import OpenRun

app = typer.Typer(
    help="Capture a Vulkan or OpenGL frame, and look into its draws.", no_args_is_help=True, rich_markup_mode=None
)
EventArgument = Annotated[int, typer.Argument(metavar="EVENT", help="Its number, as `frame draws` lists it.")]
PixelOption = Annotated[str | None, typer.Option(metavar="X,Y", help="Counted from the top left.")]
InstanceOption = Annotated[int, typer.Option(min=0, metavar="N", help="Of an instanced draw.")]
HexOption = Annotated[bool, typer.Option("--hex", help="Whole numbers in hexadecimal.")]


@app.command(context_settings={"allow_interspersed_args": False}, no_args_is_help=True)
def capture(
    command: CommandArgument,
    project: ProjectOption = Path("cudaprof.cpj"),
    session: SessionOption = None,
    frame: Annotated[int, typer.Option(min=0, max=1 << 30, metavar="N", help="Counted from 0.")] = 5,
    on_enter: Annotated[
        bool, typer.Option("--on-enter", help="Instead, the next frame after you press Enter.")
    ] = False,
    cwd: CwdOption = None,
    env: EnvOption = None,
    time_limit: Annotated[float | None, typer.Option(metavar="S", help="How long to wait for the frame.")] = None,
) -> None:
    """Run a program until it has drawn the frame, and store that as a session."""
    settings = Settings(
        *(command[0], tuple(command[1:]), cwd, parse_environment(env or ())),
        time_limit_s=time_limit,
        frame=NEXT_FRAME if on_enter else frame,
    )
    Request(settings).agree()
    record_and_report(ProjectFile.named(project), settings, session, NameStyle.FULL)


def _opened(source: str, progress: Progress) -> "OpenRun":
    from cudaprof.sessions.opening import open_source

    if not (opened := open_source(source, 1, progress)).session.is_frame:
        raise CudaprofError(f'"{opened.session.name}" is no graphics frame. `cudaprof frame capture` makes one.')
    return opened


@contextmanager
def _replayed(
    source: str, event: int, trust: bool, of_draw: bool = False
) -> Iterator[tuple["Replay", dict[str, Any], int | None]]:
    """Yields the replay, the event's row, and the event of its kind before it."""
    from cudaprof.analysis.frames.draws import work_at
    from cudaprof.frames.replay import Replay
    from cudaprof.sessions.replaying import replay_request

    terminal.unwind_on_signals()
    with terminal.progress_bar() as progress:
        opened = _opened(source, progress)
    row, before = work_at(opened.trace, event)
    if of_draw and row["kind"] != "draw":
        raise CudaprofError(f"Event {event} is a {row['kind']}, and no draw.")
    obtain_consent(replay_request(opened.file, opened.session), trust)
    path = opened.file.capture(opened.session.id)
    with Replay(lambda: path, f'"{opened.session.name}"', Progress()) as replay:
        yield replay, row, before["event"] if before else None


@app.command()
def draws(source: SourceArgument, format: FormatOption = Format.TABLE) -> None:
    """List the draws, dispatches and copies under their markers, with their GPU times."""
    from cudaprof.cli.table import table
    from cudaprof.reports.frames import draws_json
    from cudaprof.trace.filter import Filter

    with terminal.progress_bar() as progress:
        opened = _opened(source, progress)
    if format is Format.JSON:
        terminal.print_json(draws_json(opened, Progress()))
        terminal.warn(opened.problems)
    else:
        table(Filter(), source, "draws", limit=0, format=format)


def _print_nodes(
    key: str,
    nodes: Sequence["Node"],
    marked: frozenset[tuple[str, ...]] | None,
    format: Format,
    is_hex: bool,
    **more: object,
) -> None:
    from cudaprof.reports.frames import node_records, nodes_text

    if format is Format.JSON:
        terminal.print_json({key: node_records(nodes, marked), **more})
    elif format is Format.CSV:
        rows = [row | {"path": " / ".join(row["path"])} for row in node_records(nodes, marked, as_text=True)]
        terminal.print_records(key, rows, format, [])
    else:
        print(nodes_text(nodes, marked or frozenset(), Radix.HEXADECIMAL if is_hex else Radix.DECIMAL))


@app.command()
def state(
    source: SourceArgument,
    event: EventArgument,
    is_hex: HexOption = False,
    trust: TrustOption = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Print the pipeline's state at an event. A star marks what changed since the one before."""
    from cudaprof.frames.nodes import changed

    with _replayed(source, event, trust) as (replay, _, before):
        now = replay.state(event)
        _print_nodes("state", now, changed(replay.state(before) if before else now, now), format, is_hex)


@app.command()
def vertices(
    source: SourceArgument,
    event: EventArgument,
    instance: InstanceOption = 0,
    is_hex: HexOption = False,
    trust: TrustOption = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Print a draw's vertices before and after the vertex shader."""
    from cudaprof.reports.frames import vertex_cells, vertex_records, vertex_titles

    with _replayed(source, event, trust, of_draw=True) as (replay, row, _):
        _require_below("instance", instance, row["instances"])
        found = replay.vertices(event, row["vertices"], instance)
    radix, titles = Radix.HEXADECIMAL if is_hex else Radix.DECIMAL, vertex_titles(found)
    shown = [dict(zip(titles, vertex_cells(found, at, radix), strict=True)) for at in range(row["vertices"])]
    terminal.print_records("vertices", vertex_records(found) if format is Format.JSON else shown, format, shown)


def _require_below(what: str, number: int, count: int) -> None:
    if number >= count:
        raise CudaprofError(f"The draw has no {what} {number}. It has {count:,}, counted from 0.")


def _point(text: str) -> tuple[int, int]:
    if not (point := Radix.DECIMAL.read(text)) or len(point) != 2:
        raise CudaprofError(f'"{text}" is no pixel. Write X,Y, as in 640,360.')
    return point[0], point[1]


@app.command()
def image(
    source: SourceArgument,
    event: EventArgument,
    target: Annotated[str, typer.Option(metavar="NAME", help='As in "colour 0" or "depth". Else the first.')] = "",
    output: Annotated[Path | None, output_option("--output", "-o", help="Write it as a PNG.")] = None,
    pixel: PixelOption = None,
    trust: TrustOption = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Write a target as it is after an event, or print one of its pixels."""
    from cudaprof.frames.nodes import numbers_text
    from cudaprof.gui.shell.requirements import check_qt
    from cudaprof.reports.frames import for_json

    point = None if pixel is None else _point(pixel)
    with _replayed(source, event, trust) as (replay, _, _):
        picture = replay.picture(event)
        if not (title := next((t for t in picture.targets if target.lower() in ("", t.lower())), None)):
            raise CudaprofError(f'Event {event} has no target "{target}". It has: {", ".join(picture.targets)}.')
        picture = replay.picture(event, title)
        value = point and replay.pixel(picture, *point)
    if output:
        check_qt("offscreen")

        from cudaprof.gui.frames.picture_view import write_png

        write_png(picture, output)
    record = {"target": title, "image": picture.caption, "value": numbers_text(value or (), Radix.DECIMAL)}
    if format is Format.JSON:
        terminal.print_json(record | {"value": for_json(value), "size": picture.size, "targets": picture.targets})
    else:
        terminal.print_records("", [record], format, [{key.title(): text for key, text in record.items() if text}])


@app.command()
def debug(
    source: SourceArgument,
    event: EventArgument,
    pixel: PixelOption = None,
    vertex: Annotated[int | None, typer.Option(min=0, metavar="ROW", help="As `frame vertices` lists it.")] = None,
    instance: InstanceOption = 0,
    line: Annotated[int | None, typer.Option(metavar="N", help="Stop when this line is first reached.")] = None,
    is_hex: HexOption = False,
    trust: TrustOption = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Run one pixel or vertex through its shader, and print its variables at a line or at the end."""
    from cudaprof.frames.stepping import Invocation

    if (pixel is None) == (vertex is None):
        raise CudaprofError("Give either --pixel X,Y or --vertex ROW.")
    with _replayed(source, event, trust, of_draw=True) as (replay, row, _):
        if pixel is None:
            _require_below("vertex", vertex or 0, row["vertices"])
            _require_below("instance", instance, row["instances"])
        else:
            replay.picture(event).require_inside(*_point(pixel))
        run = replay.debug(Invocation(event, pixel is not None, *(_point(pixel) if pixel else (vertex or 0, instance))))
        at = run.last if line is None else next((n for n, step in enumerate(run.steps) if step.line[1] == line), None)
        if at is None:
            raise CudaprofError(f"The {run.invocation} never reaches line {line}.")
        nodes = [group for group in replay.values(run, at) if group.name != "Registers" or not run.has_source]
    has_ended = run.is_whole and at == run.last
    ending = {"ended": has_ended, "discarded": has_ended and run.is_discarded}
    _print_nodes("variables", nodes, None, format, is_hex, line=run.steps[at].line[1], **ending)
    if ending["discarded"]:
        terminal.notice("The shader discards this pixel.")
    if at == run.last and not has_ended:
        terminal.notice(f"warning: The shader has not ended. These are its values after {at:,} instructions.")
