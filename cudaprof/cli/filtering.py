"""The flags of the filter, which every command that reads events takes."""

import inspect
from collections.abc import Callable, Container
from functools import wraps
from typing import Annotated, Any

import typer

from cudaprof.cli.terminal import valid_text
from cudaprof.trace.filter import Filter, Span
from cudaprof.trace.patterns import PATTERN_HELP

# The flags for commands that measure idle time. Other flags hide some of a device's work, which would look idle.
COARSE = ("span", "device", "process")
_LARGEST_ID = 2**63 - 1


def _id_option(explanation: str) -> Any:
    return typer.Option(metavar="N", min=0, max=_LARGEST_ID, help=explanation)


def _flags(
    span: Annotated[
        str | None, typer.Option(metavar="FROM..TO", help="Only what overlaps this time, such as 1.5s..2s.")
    ] = None,
    device: Annotated[int | None, _id_option("Only this device.")] = None,
    stream: Annotated[int | None, _id_option("Only this stream.")] = None,
    process: Annotated[int | None, _id_option("Only the process with this id.")] = None,
    name: Annotated[str, typer.Option(metavar="WORDS", help=f"Only work with such a name. {PATTERN_HELP}")] = "",
    nvtx_range: Annotated[
        str | None, typer.Option("--range", metavar="NAME", help="Only what was launched inside this NVTX range.")
    ] = None,
) -> Filter:
    """Turns the flags into a filter. This function's signature also declares the flags."""
    wanted_span = None if span is None else Span.parse(span)
    if nvtx_range:
        nvtx_range = valid_text(nvtx_range)
    return Filter(
        span=wanted_span,
        device=device,
        stream=stream,
        pid=process,
        name=valid_text(name.strip()),
        nvtx_range=nvtx_range,
    )


def with_filter(command: Callable[..., None], only: Container[str] | None = None) -> Callable[..., None]:
    """Gives the command the filter's flags, or `only` those named. Its first parameter receives them as a `Filter`."""
    flags = {key: flag for key, flag in inspect.signature(_flags).parameters.items() if not only or key in only}

    @wraps(command)
    def run(**arguments: Any) -> None:
        flag_values = {key: arguments.pop(key) for key in flags}
        command(_flags(**flag_values), **arguments)

    # Typer builds the command line from the signature.
    _, *command_parameters = inspect.signature(command).parameters.values()
    parameters = [*command_parameters, *flags.values()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
