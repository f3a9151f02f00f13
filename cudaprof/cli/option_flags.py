"""Makes flags of the declared recording options."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Annotated, Any

import typer

from cudaprof.collector.options.option import RecordingOption
from cudaprof.collector.options.values import parse_options

Command = Callable[..., None]


def with_option_flags(helps: Mapping[RecordingOption[Any], str]) -> Callable[[Command], Command]:
    """Gives a command a flag for each option in `helps`, with that help text, in place of its parameter `options`.

    That parameter receives the flags' values.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            given = {option.name: arguments.pop(option.name) for option in helps}
            command(**arguments, options=parse_options(given))

        parameters = []
        for parameter in inspect.signature(command).parameters.values():
            if parameter.name == "options":
                parameters += [_flag(option, text) for option, text in helps.items()]
            else:
                parameters.append(parameter)
        # Typer reads both of these.
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _flag(option: RecordingOption[Any], help_text: str) -> inspect.Parameter:
    names = f"--{option.dashed_name}"
    if option.default is True:
        names += f"/--no-{option.dashed_name}"
    flag = typer.Option(names, metavar=option.kind.metavar, help=help_text)
    # For a repeatable flag that was not given, Typer uses None rather than an empty tuple.
    default = None if option.default == () else option.default
    annotation = Annotated[option.kind.flag_type, flag]  # type: ignore[name-defined]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
