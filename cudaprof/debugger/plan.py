"""What the user wants of a debugger: where to stop, and what to watch. It is data, until debugging starts."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from cudaprof.debugger.errors import Refused
from cudaprof.trace.names import demangle

_LITERAL = re.compile(r""" "(\\.|[^"\\])*" | '(\\.|[^'\\])' """, re.VERBOSE)
_CHANGE = re.compile(r"(?<![=!<>])=(?!=)|<<=|>>=|\+\+|--")
_FILE_AND_LINE = re.compile(r"(.+):(\d{1,9})", re.ASCII)


def require_harmless(expression: str) -> str:
    """An expression is read again for every lane and at every stop."""
    if "$_shell" in expression:  # Even within quotes, which gdb may take to hold a name.
        raise Refused("An expression may only read, and $_shell would run a program.")
    if change := _CHANGE.search(_LITERAL.sub("", expression)):
        remedy = " To compare, write ==." * (change[0] == "=")
        raise Refused(f"An expression may only read, and {change[0]} would change something.{remedy}")
    return expression


@dataclass(frozen=True)
class Breakpoint:
    """At a line of a file, or else at a function."""

    file: str = ""
    line: int = 0
    function: str = ""
    condition: str = ""
    enabled: bool = True

    @classmethod
    def parse(cls, text: str, folder: Path) -> "Breakpoint":
        """`FILE:LINE` or a function, and perhaps `if CONDITION`. A file that is not in `folder` counts by its name."""
        place, _, condition = (part.strip() for part in f"{text} ".partition(" if "))
        if not place or place.isdecimal() or place.startswith("if "):
            raise Refused(f'"{text}" names no place. Write FILE:LINE or a function, and perhaps "if CONDITION".')
        if not (match := _FILE_AND_LINE.fullmatch(place)):
            return cls(function=place, condition=require_harmless(condition))
        if not int(match[2]):
            raise Refused("Lines count from 1.")
        path = folder / match[1]
        file = str(path.resolve()) if path.is_file() else match[1]
        return cls(file, int(match[2]), condition=require_harmless(condition))

    @classmethod
    def at_kernel(cls, name: str) -> "Breakpoint":
        """gdb wants a template's instance without its return type."""
        return cls(function=name.removeprefix("void "))

    @property
    def place(self) -> tuple[str, int, str]:
        return self.file, self.line, self.function

    def __str__(self) -> str:
        return demangle(self.function) or self.function or f"{Path(self.file).name}:{self.line}"


@dataclass(frozen=True)
class Plan:
    breakpoints: tuple[Breakpoint, ...] = ()
    watches: tuple[str, ...] = ()
    at_every_launch: bool = False

    def with_breakpoint(self, new: Breakpoint) -> "Plan":
        """In place of one at the same place."""
        return replace(
            self, breakpoints=tuple(({old.place: old for old in self.breakpoints} | {new.place: new}).values())
        )

    def without_breakpoint(self, old: Breakpoint) -> "Plan":
        return replace(self, breakpoints=tuple(each for each in self.breakpoints if each.place != old.place))

    def changed(self, change: Callable[[Breakpoint], Breakpoint]) -> "Plan":
        return replace(self, breakpoints=tuple({new.place: new for new in map(change, self.breakpoints)}.values()))

    def portable(self, folder: Path) -> "Plan":
        """Files within a project's folder move along with it. They are stored beginning with `./`."""
        return self.changed(
            lambda each: (
                replace(each, file=f"./{Path(each.file).relative_to(folder)}")
                if Path(each.file).is_relative_to(folder)
                else each
            )
        )

    def placed(self, folder: Path) -> "Plan":
        return self.changed(
            lambda each: replace(each, file=str(folder / each.file)) if each.file.startswith("./") else each
        )
