"""Records programs."""

import difflib
import inspect
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any

from cudaprof.api.profile import Profile
from cudaprof.collector.control import Control
from cudaprof.collector.options.catalogue import OPTIONS
from cudaprof.collector.options.option import RecordingOption
from cudaprof.collector.options.values import parse_options, with_options
from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile
from cudaprof.sessions.opening import find_own_session, open_run
from cudaprof.sessions.recording import record as recording
from cudaprof.sessions.recording.rerunning import settings_for_rerun
from cudaprof.system.launcher import find_rank
from cudaprof.system.progress import Progress
from cudaprof.system.remote.outputs import output_path


def record(
    command: Sequence[str | os.PathLike[str]],
    *,
    project: str | os.PathLike[str] = "cudaprof.cpj",
    session: str | None = None,
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
    host: str | None = None,
    **options: Any,
) -> Profile:
    """Records `command` as `cudaprof record` does, and returns its first run. A program that fails raises nothing.

    The other keywords are the options of `cudaprof record`, such as `time_limit` for --time-limit.
    """
    _refuse_unknown_keywords(options)
    if isinstance(command, str) or not command:
        raise CudaprofError('Give the command as a list, such as ["./app", "--size", "64"].')
    program, *arguments = (os.fspath(word) for word in command)
    without_options = Settings(
        program=program,
        arguments=tuple(arguments),
        working_folder=os.fspath(cwd) if cwd else None,
        environment=_variables(env),
        host=host,
    )
    settings = with_options(without_options, parse_options(options))
    file = ProjectFile.named(output_path(project))
    Request(settings).agree()
    return _record(file, settings, session)


def _signature_with_options(function: Callable[..., Profile]) -> inspect.Signature:
    """Returns the function's signature with a keyword for each option, in place of `**options`."""
    signature = inspect.signature(function)
    parameters = [parameter for name, parameter in signature.parameters.items() if name != "options"]
    return signature.replace(parameters=parameters + [_keyword(option) for option in OPTIONS])


def _keyword(option: RecordingOption[Any]) -> inspect.Parameter:
    annotation = option.kind.argument_type
    default = option.default
    if default is None:
        annotation |= None
    elif isinstance(default, Enum):
        default = default.value
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


# `help` and a notebook's completion show this. Type checkers have the same in __init__.pyi.
_SIGNATURE = _signature_with_options(record)
record.__signature__ = _SIGNATURE  # type: ignore[attr-defined]
record.__annotations__ = {name: parameter.annotation for name, parameter in _SIGNATURE.parameters.items()}
record.__annotations__["return"] = Profile


def _refuse_unknown_keywords(options: Mapping[str, Any]) -> None:
    known = {option.name for option in OPTIONS}
    for name in options:
        if name in known:
            continue
        keywords = list(_SIGNATURE.parameters)
        message = f"record() got an unexpected keyword argument {name!r}."
        if similar := difflib.get_close_matches(name, keywords, n=1):
            message += f" Did you mean {similar[0]!r}?"
        raise TypeError(f"{message} It takes: {', '.join(keywords)}.")


def rerun(
    source: str | os.PathLike[str],
    *,
    session: str | None = None,
    env: Mapping[str, str] | None = None,
    trust: bool = False,
) -> Profile:
    """Records a new session with the settings of an earlier one, as `cudaprof rerun` does.

    If this user neither made the settings nor agreed to them, an error shows them. `trust=True` agrees to them.
    """
    file, earlier = find_own_session(os.fspath(source), Progress())
    settings = settings_for_rerun(file, earlier, _variables(env))
    request = Request(settings)
    if trust:
        request.agree()
    request.require("Nothing was run. To agree to this, pass trust=True.")
    return _record(file, settings, session or file.read().name_of_rerun(earlier))


def _variables(env: Mapping[str, str] | None) -> tuple[tuple[str, str], ...]:
    return tuple((name, str(value)) for name, value in (env or {}).items())


def _record(file: ProjectFile, settings: Settings, session: str | None) -> Profile:
    control = Control()
    with control.forwarding_signals():
        recorded = recording.record(file, settings, session, control, Progress(), find_rank())
    if control.interrupted_by:
        # The session is stored, so the caller may now have the signal that we held back.
        signal.raise_signal(control.interrupted_by)
    if recorded.storing_error:
        raise CudaprofError(recorded.storing_error)
    return Profile(open_run(file, recorded.session))
