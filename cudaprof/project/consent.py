"""The gate through which a project's contents pass before they run or connect.

A project can claim anything, so agreements are kept outside the project, in the user's data folder. Each thing that
the user made or agreed to has a *marker* there: an empty file, named by a hash of that thing.

Code that takes settings from the user calls `Request.agree`. Code that starts a program, a debugger, a replay or ssh
for a project calls `Request.require`.
"""

import hashlib
import json
import os
import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path

import platformdirs

from cudaprof.collector.options.values import flags_choosing_code
from cudaprof.collector.settings import Settings
from cudaprof.debugger.plan import Breakpoint, Plan
from cudaprof.errors import CudaprofError
from cudaprof.system.files import PRIVATE

EXPLANATION = (
    "This comes from a project, and you have not run it or agreed to it here before. "
    "It can do whatever you can, so go on only if you trust all of it."
)
LABEL_COLUMNS = 13
# The markers that could not be written. A read-only home must not keep users from running what they have just typed.
_agreed_in_this_process: set[Path] = set()


class NotAgreed(CudaprofError):
    """Something from a project was about to run or connect, and the user has not agreed to it."""


@dataclass(frozen=True)
class Capture:
    """A graphics frame's file. An agreement goes by the hash, so it holds for the file's copies and no other file."""

    path: Path
    sha256: str

    @classmethod
    def at(cls, path: Path) -> "Capture":
        with path.open("rb") as file:
            return cls(path, hashlib.file_digest(file, "sha256").hexdigest())


@dataclass(frozen=True)
class Request:
    """What is about to run or connect.

    A project's `settings` must come through `ProjectFile.placed`, since the same command in another folder is another
    program. `plan` has the debugger's breakpoints and watches. `host_folder` is where the host keeps a run. `build` is
    only shown: build commands are the user's own, and no part of a project.
    """

    settings: Settings | None = None
    plan: Plan = field(default_factory=Plan)
    host_folder: str | None = None
    build: str = ""
    capture: Capture | None = None

    @property
    def is_agreed(self) -> bool:
        return all(map(_is_remembered, self._markers()))

    def agree(self) -> None:
        """Remembers that the user made all of this, or has seen it and agreed."""
        for marker in self._markers():
            _remember(marker)

    def require(self, remedy: str = "Nothing was run.") -> None:
        """Raises `NotAgreed`, with all that would run, unless the user made it or has agreed to it."""
        if not self.is_agreed:
            raise NotAgreed(f"{EXPLANATION}\n{self.text}\n{remedy}")

    @property
    def text(self) -> str:
        """Describes the request as plain text, in which no value can hide characters or fake a line."""
        return "\n".join(f"{label + ':':<{LABEL_COLUMNS}}{_visible(value)}" for label, value in self._rows())

    def _rows(self) -> list[tuple[str, str]]:
        rows = []
        settings = self.settings
        if settings:
            rows.append(("Host", settings.host or "this machine"))
            rows.append(("Folder", _folder(settings)))
            rows.append(("Command", settings.command_line))
            program = _program_elsewhere(settings)
            if program:
                rows.append(("Program", program))
            variables = [f"{shlex.quote(name)}={shlex.quote(value)}" for name, value in settings.environment]
            rows += [("Environment", variable) for variable in variables or ["nothing is added"]]
            rows += [("Option", flag) for flag in flags_choosing_code(settings)]
        if self.host_folder:
            rows.append(("Kept there", self.host_folder))
        if self.build:
            rows.append(("Build", self.build))
        if self.capture:
            rows.append(("Replay", "the shaders and graphics calls of a captured frame, on this machine"))
            rows.append(("Capture", str(self.capture.path)))
        rows += [("Breakpoint", _described(breakpoint)) for breakpoint in self.plan.breakpoints]
        rows += [("Watch", watch) for watch in self.plan.watches]
        return rows

    def _markers(self) -> list[Path]:
        """Lists the markers that the request needs. Options that choose no code, such as a time limit, do not count."""
        markers = [_marker("expression", expression) for expression in expressions_of(self.plan)]
        if self.capture:
            markers.append(_marker("capture", self.capture.sha256))
        settings = self.settings
        if settings:
            command = (_program_elsewhere(settings) or settings.program, *settings.arguments)
            program = (settings.host, _folder(settings), command, settings.environment)
            markers.append(_marker("program", *program, *flags_choosing_code(settings)))
            if self.host_folder:
                markers.append(_marker("host folder", settings.host, self.host_folder))
        return markers


def expressions_of(plan: Plan) -> set[str]:
    """Returns the texts that a debugger would interpret. A file and a line are only looked up."""
    expressions = set(plan.watches)
    for breakpoint in plan.breakpoints:
        expressions |= {breakpoint.function, breakpoint.condition}
    return expressions - {""}


def agree_to_edit(before: Plan, after: Plan) -> None:
    """Remembers what the user added to a plan. Editing is no agreement to what the plan already held."""
    for expression in expressions_of(after) - expressions_of(before):
        _remember(_marker("expression", expression))


def agreed_part(plan: Plan) -> Plan:
    """Returns the plan without the breakpoints and watches that the user has not agreed to."""
    breakpoints = [point for point in plan.breakpoints if Request(plan=Plan(breakpoints=(point,))).is_agreed]
    watches = [watch for watch in plan.watches if Request(plan=Plan(watches=(watch,))).is_agreed]
    return replace(plan, breakpoints=tuple(breakpoints), watches=tuple(watches))


def _folder(settings: Settings) -> str:
    if settings.host:
        return settings.working_folder or "~"
    return os.path.realpath(settings.working_folder or ".")


def _program_elsewhere(settings: Settings) -> str | None:
    """Returns the program's absolute path if its relative path is found only from cudaprof's own current folder.

    Returns None in the usual cases, such as a program that is found from the working folder of the settings.
    """
    if settings.host or os.sep not in settings.program:
        return None
    ours = Path(settings.program)
    if Path(_folder(settings), ours).exists() or not ours.exists():
        return None
    return str(ours.absolute())


def _described(breakpoint: Breakpoint) -> str:
    place = breakpoint.function or f"{breakpoint.file}:{breakpoint.line}"
    if breakpoint.condition:
        return f"{place} if {breakpoint.condition}"
    return place


def _visible(text: str) -> str:
    """Spells out line breaks, terminal escapes, and characters that have no width or reverse the text's direction."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def _marker(*content: object) -> Path:
    """Names a file by a hash, so that no variable's value is kept and many ranks can write at once."""
    digest = hashlib.sha256(json.dumps(content).encode()).hexdigest()
    return platformdirs.user_data_path("cudaprof") / "agreed" / digest


def _is_remembered(marker: Path) -> bool:
    # `Path.exists` would raise for a folder that may not be entered.
    return marker in _agreed_in_this_process or os.path.exists(marker)  # noqa: PTH110


def _remember(marker: Path) -> None:
    try:
        marker.parent.mkdir(PRIVATE, parents=True, exist_ok=True)
        marker.touch()
    except OSError:
        _agreed_in_this_process.add(marker)
