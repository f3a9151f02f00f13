"""The commands for a graphics frame.

Each imports what it uses only when it runs, which keeps the start of every other command quick.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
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
from cudaprof.trace.needs import Need

if TYPE_CHECKING:
    from cudaprof.frames.nodes import Node, NodePath
    from cudaprof.frames.pictures import Picture
    from cudaprof.frames.replay import Replay
    from cudaprof.frames.stepping import Invocation, ShaderRun
    from cudaprof.sessions.opening import OpenRun

_LATEST_FRAME = 2**30

app = typer.Typer(
    help="Capture a Vulkan or OpenGL frame, and look into its draws.", no_args_is_help=True, rich_markup_mode=None
)
EventArgument = Annotated[int, typer.Argument(metavar="EVENT", help="Its number, as `frame draws` lists it.")]
PixelOption = Annotated[str | None, typer.Option(metavar="X,Y", help="Counted from the top left.")]
InstanceOption = Annotated[int, typer.Option(min=0, metavar="N", help="Of an instanced draw.")]
HexOption = Annotated[bool, typer.Option("--hex", help="Whole numbers in hexadecimal.")]


@dataclass(frozen=True)
class _ReplayedEvent:
    """An event with its frame's replay.

    `row` is the event's row in `frame draws`, and `previous` the row of the last earlier event of its kind, if any.
    """

    replay: "Replay"
    row: dict[str, Any]
    previous: dict[str, Any] | None


@app.command(context_settings={"allow_interspersed_args": False}, no_args_is_help=True)
def capture(
    command: CommandArgument,
    project: ProjectOption = Path("cudaprof.cpj"),
    session: SessionOption = None,
    frame: Annotated[int, typer.Option(min=0, max=_LATEST_FRAME, metavar="N", help="Counted from 0.")] = 5,
    on_enter: Annotated[
        bool, typer.Option("--on-enter", help="Instead, the next frame after you press Enter.")
    ] = False,
    cwd: CwdOption = None,
    env: EnvOption = None,
    time_limit: Annotated[float | None, typer.Option(metavar="S", help="How long to wait for the frame.")] = None,
) -> None:
    """Run a program until it has drawn the frame, and store that as a session."""
    settings = Settings(
        program=command[0],
        arguments=tuple(command[1:]),
        working_folder=cwd,
        environment=parse_environment(env or ()),
        time_limit_s=time_limit,
        frame=NEXT_FRAME if on_enter else frame,
    )
    Request(settings).agree()
    record_and_report(ProjectFile.named(project), settings, session, NameStyle.FULL)


@app.command()
def draws(source: SourceArgument, format: FormatOption = Format.TABLE) -> None:
    """List the draws, dispatches and copies under their markers, with their GPU times."""
    from cudaprof.cli.table import table
    from cudaprof.reports.frames import draws_json
    from cudaprof.trace.filter import Filter

    opened = _open_frame(source)
    if format is Format.JSON:
        terminal.print_json(draws_json(opened, Progress()))
        terminal.warn(opened.problems)
    else:
        table(Filter(), source, "draws", limit=0, format=format)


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

    with _replaying(source, event, trust) as replayed:
        stages = replayed.replay.state(event)
        earlier_stages = stages
        if replayed.previous:
            earlier_stages = replayed.replay.state(replayed.previous["event"])
    _print_nodes("state", stages, format, _radix(is_hex), changed=changed(earlier_stages, stages))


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
    from cudaprof.reports.frames import vertex_cells, vertex_columns, vertex_records

    with _replaying(source, event, trust, must_be_draw=True) as replayed:
        count = replayed.row["vertices"]
        _require_in_draw("instance", instance, replayed.row["instances"])
        drawn = replayed.replay.vertices(event, count, instance)
    if format is Format.JSON:
        terminal.print_records("vertices", vertex_records(drawn), format)
        return
    titles = [column.title for column in vertex_columns(drawn)]
    rows = [dict(zip(titles, vertex_cells(drawn, row, _radix(is_hex)), strict=True)) for row in range(count)]
    terminal.print_records("vertices", rows, format, rows)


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
    from cudaprof.reports.frames import numbers_for_json

    point = None if pixel is None else _parse_pixel(pixel)
    with _replaying(source, event, trust) as replayed:
        picture = _picture_called(replayed.replay, event, target)
        value = replayed.replay.pixel(picture, *point) if point else None
    if output:
        check_qt("offscreen")

        from cudaprof.gui.frames.images import write_png

        write_png(picture, output)
    record = {"target": picture.target, "image": picture.caption, "value": numbers_text(value or (), Radix.DECIMAL)}
    if format is Format.JSON:
        details = {"value": numbers_for_json(value), "size": picture.size, "targets": picture.targets}
        terminal.print_json(record | details)
    else:
        cells = {key.title(): text for key, text in record.items() if text}
        terminal.print_records("image", [record], format, [cells])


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
    from cudaprof.frames.helper.protocol import REGISTERS

    invocation = _invocation(event, pixel, vertex, instance)
    with _replaying(source, event, trust, must_be_draw=True) as replayed:
        _require_drawn(invocation, replayed)
        run = replayed.replay.debug(invocation)
        step = run.last if line is None else _first_step_at(run, line)
        groups = replayed.replay.values(run, step)
    if run.has_source:
        groups = tuple(group for group in groups if group.name != REGISTERS)
    has_ended = step == run.last and run.is_whole  # A long shader is followed only part of the way.
    is_discarded = has_ended and run.is_discarded
    outcome = {"line": run.steps[step].line.number, "ended": has_ended, "discarded": is_discarded}
    _print_nodes("variables", groups, format, _radix(is_hex), further_keys=outcome)
    if is_discarded:
        terminal.notice("The shader discards this pixel.")
    if step == run.last and not run.is_whole:
        terminal.notice(f"warning: The shader has not ended. These are its values after {step:,} instructions.")


def _open_frame(source: str) -> "OpenRun":
    from cudaprof.sessions.opening import open_source

    with terminal.progress_bar() as progress:
        opened = open_source(source, 1, progress)
    if Need.FRAME not in opened.session.offers:
        raise CudaprofError(f'"{opened.session.name}" is no graphics frame. `cudaprof frame capture` makes one.')
    return opened


@contextmanager
def _replaying(source: str, event: int, trust: bool, must_be_draw: bool = False) -> Iterator[_ReplayedEvent]:
    """Replays a frame for questions about one event, once the user has agreed to that."""
    from cudaprof.analysis.frames.draws import work_at
    from cudaprof.frames.replay import Replay
    from cudaprof.sessions.replaying import replay_request

    terminal.unwind_on_signals()
    opened = _open_frame(source)
    row, previous = work_at(opened.trace, event)
    if must_be_draw and row["kind"] != "draw":
        raise CudaprofError(f"Event {event} is a {row['kind']}, and no draw.")
    obtain_consent(replay_request(opened.file, opened.session), trust)
    path = opened.file.capture(opened.session.id)
    with Replay(lambda: path, f'"{opened.session.name}"', Progress()) as replay:
        yield _ReplayedEvent(replay, row, previous)


def _radix(is_hex: bool) -> Radix:
    return Radix.HEXADECIMAL if is_hex else Radix.DECIMAL


def _print_nodes(
    key: str,
    nodes: Sequence["Node"],
    format: Format,
    radix: Radix,
    changed: frozenset["NodePath"] | None = None,
    further_keys: dict[str, Any] | None = None,
) -> None:
    """Prints a tree of values. In JSON it stands under `key`, beside any `further_keys`."""
    from cudaprof.reports.frames import node_records, nodes_text

    if format is Format.JSON:
        terminal.print_json({key: node_records(nodes, changed), **(further_keys or {})})
    elif format is Format.CSV:
        terminal.print_csv(node_records(nodes, changed, as_text=True))
    else:
        print(nodes_text(nodes, changed or frozenset(), radix))


def _parse_pixel(text: str) -> tuple[int, int]:
    match Radix.DECIMAL.read(text):
        case (x, y):
            return x, y
    raise CudaprofError(f'"{text}" is no pixel. Write X,Y, as in 640,360.')


def _picture_called(replay: "Replay", event: int, target: str) -> "Picture":
    """Returns the image of the render target called `target`, ignoring case. For "", it is the event's first."""
    first = replay.picture(event)
    if not target:
        return first
    for title in first.targets:
        if title.lower() == target.lower():
            return replay.picture(event, title)
    raise CudaprofError(f'Event {event} has no target "{target}". It has: {", ".join(first.targets)}.')


def _invocation(event: int, pixel: str | None, vertex: int | None, instance: int) -> "Invocation":
    from cudaprof.frames.stepping import Pixel, Vertex

    if pixel is not None and vertex is None:
        return Pixel(event, *_parse_pixel(pixel))
    if vertex is not None and pixel is None:
        return Vertex(event, vertex, instance)
    raise CudaprofError("Give either --pixel X,Y or --vertex ROW.")


def _require_drawn(invocation: "Invocation", replayed: _ReplayedEvent) -> None:
    """Raises for a pixel outside the draw's target, and for a vertex that the draw lacks."""
    from cudaprof.frames.stepping import Pixel

    if isinstance(invocation, Pixel):
        replayed.replay.picture(invocation.event).require_inside(invocation.x, invocation.y)
    else:
        _require_in_draw("vertex", invocation.row, replayed.row["vertices"])
        _require_in_draw("instance", invocation.instance, replayed.row["instances"])


def _require_in_draw(what: str, number: int, count: int) -> None:
    if number >= count:
        raise CudaprofError(f"The draw has no {what} {number}. It has {count:,}, counted from 0.")


def _first_step_at(run: "ShaderRun", line: int) -> int:
    for index, step in enumerate(run.steps):
        if step.line.number == line:
            return index
    raise CudaprofError(f"The {run.invocation} never reaches line {line}.")
