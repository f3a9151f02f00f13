"""What the user wants of a debugger: where to stop, and what to watch. This is plain data, which needs no gdb."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from cudaprof.debugger.errors import Refused
from cudaprof.trace.names import demangle

_STRING_OR_CHARACTER = re.compile(r""" "(\\.|[^"\\])*" | '(\\.|[^'\\])' """, re.VERBOSE)
# Assignments of any kind, increments and decrements, but not ==, !=, <= or >=.
_CHANGING_OPERATOR = re.compile(r"(?<![=!<>])=(?!=)|<<=|>>=|\+\+|--")
_FILE_AND_LINE = re.compile(r"(?P<file>.+):(?P<line>\d{1,9})", re.ASCII)
_PROJECT_FOLDER_PREFIX = "./"


def require_harmless(expression: str) -> str:
    """Returns an expression if it only reads, and else raises Refused.

    An expression is evaluated again for every lane and at every stop, so it must have no effect.
    """
    if "$_shell" in expression:  # Even within quotes, which gdb may take to hold a name.
        raise Refused("An expression may only read, and $_shell would run a program.")
    change = _CHANGING_OPERATOR.search(_STRING_OR_CHARACTER.sub("", expression))
    if not change:
        return expression
    operator = change.group()
    message = f"An expression may only read, and {operator} would change something."
    if operator == "=":
        message += " To compare, write ==."
    raise Refused(message)


@dataclass(frozen=True)
class Breakpoint:
    """A place to stop: a line of a file, or else a function."""

    file: str = ""
    line: int = 0
    function: str = ""
    condition: str = ""
    enabled: bool = True

    @classmethod
    def parse(cls, text: str, folder: Path) -> "Breakpoint":
        """Parses `FILE:LINE` or a function, and perhaps `if CONDITION`.

        A file that is not found from `folder` stays as it was typed, and is matched by its name.
        """
        place, _, condition = f"{text} ".partition(" if ")
        place = place.strip()
        condition = condition.strip()
        if not place or place.isdecimal() or place.startswith("if "):
            raise Refused(f'"{text}" names no place. Write FILE:LINE or a function, and perhaps "if CONDITION".')
        match = _FILE_AND_LINE.fullmatch(place)
        if not match:
            return cls(function=place, condition=require_harmless(condition))
        line = int(match["line"])
        if line == 0:
            raise Refused("Lines count from 1.")
        file = match["file"]
        if (folder / file).is_file():
            file = str((folder / file).resolve())
        return cls(file=file, line=line, condition=require_harmless(condition))

    @classmethod
    def at_kernel(cls, name: str) -> "Breakpoint":
        """Returns a breakpoint at the kernel that a trace calls `name`."""
        # gdb wants a template's instance without its return type.
        return cls(function=name.removeprefix("void "))

    @property
    def place(self) -> tuple[str, int, str]:
        """A key that is equal for breakpoints at the same place."""
        return self.file, self.line, self.function

    def __str__(self) -> str:
        if self.function:
            return demangle(self.function) or self.function
        return f"{Path(self.file).name}:{self.line}"


@dataclass(frozen=True)
class Plan:
    """The breakpoints and watches of a project. A place has at most one breakpoint.

    A watch is an expression that is shown at every stop. With `at_every_launch`, the program stops in each kernel.
    """

    breakpoints: tuple[Breakpoint, ...] = ()
    watches: tuple[str, ...] = ()
    at_every_launch: bool = False

    @property
    def has_stops(self) -> bool:
        """Whether the plan would stop a program anywhere."""
        return self.at_every_launch or any(point.enabled for point in self.breakpoints)

    def with_breakpoint(self, new: Breakpoint) -> "Plan":
        """Returns the plan with a breakpoint added, in place of any at the same place."""
        return self._with_breakpoints([*self.breakpoints, new])

    def without_breakpoint(self, old: Breakpoint) -> "Plan":
        kept = tuple(point for point in self.breakpoints if point.place != old.place)
        return replace(self, breakpoints=kept)

    def with_watch(self, new: str) -> "Plan":
        return replace(self, watches=tuple(dict.fromkeys([*self.watches, new])))

    def without_watch(self, old: str) -> "Plan":
        return replace(self, watches=tuple(watch for watch in self.watches if watch != old))

    def changed(self, change: Callable[[Breakpoint], Breakpoint]) -> "Plan":
        """Returns the plan with `change` applied to each breakpoint."""
        return self._with_breakpoints(map(change, self.breakpoints))

    def portable(self, folder: Path) -> "Plan":
        """Returns the plan as a project in `folder` stores it.

        Files within that folder begin with `./`, so that they move along with it.
        """

        def relative(point: Breakpoint) -> Breakpoint:
            path = Path(point.file)
            if not path.is_relative_to(folder):
                return point
            return replace(point, file=f"{_PROJECT_FOLDER_PREFIX}{path.relative_to(folder)}")

        return self.changed(relative)

    def placed(self, folder: Path) -> "Plan":
        """Returns a stored plan with absolute paths, for a project that is now in `folder`."""

        def absolute(point: Breakpoint) -> Breakpoint:
            if not point.file.startswith(_PROJECT_FOLDER_PREFIX):
                return point
            return replace(point, file=str(folder / point.file))

        return self.changed(absolute)

    def _with_breakpoints(self, breakpoints: Iterable[Breakpoint]) -> "Plan":
        """Returns the plan with these breakpoints. Of several at one place, the last counts."""
        by_place = {point.place: point for point in breakpoints}
        return replace(self, breakpoints=tuple(by_place.values()))
