"""Splits PTX into functions and statements, each with its place in the source."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cudaprof.system.remote.sources import named_by_compiler

_FUNCTION = re.compile(
    r"[.\w ]*\.(?P<kind>entry|func)\s+"
    r"(?:\.attribute\(.*?\)\)\s*)?"
    r"(?:\([^)]*\)\s*)?"  # What it returns.
    r"(?P<symbol>[\w$]+)"
)
_FILE = re.compile(r'^\s*\.file\s+(\d+) "(.*?)"', re.MULTILINE)
_ESCAPE = re.compile(rb"\\(?:(?P<octal>[0-7]{3})|(?P<character>.))")
# A position is a file's number, a line and a column.
_LOC = re.compile(r"\t\.loc\s+(?P<position>\d+ \d+ \d+)(?:.*inlined_at (?P<caller>\d+ \d+ \d+))?")
_LAUNCH_BOUNDS = re.compile(r"\.(?:max|req)ntid ([\d, ]+)")
_LABEL = re.compile(r"([\w$]+):")
_DEBUGGING_SECTION = "\n\t.section\t"


class Place(NamedTuple):
    """A line of a source file, counting from 1."""

    file: Path
    line: int


# An instruction's source lines: its own line first, and then the calls into which that line was inlined.
Places = tuple[Place, ...]


class PlacedLine(NamedTuple):
    """A line of PTX. `symbol` is that of the function that it stands in, or empty outside any."""

    text: str
    symbol: str
    places: Places


class Statement(NamedTuple):
    """An instruction without its semicolon.

    Every call's parameters have the same names, within braces of their own. `scope` counts the
    braces opened so far, and so tells one call's parameters from another's.
    """

    text: str
    places: Places
    scope: int


@dataclass
class Function:
    """A kernel or a device function. `labels` has the index of the statement after each label."""

    symbol: str
    is_kernel: bool
    place: Place | None = None
    most_threads: int | None = None
    statements: list[Statement] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)


def named_file(path: str, folder: Path) -> Path:
    """Returns the file that PTX or SASS names. `folder` is where the compiler ran."""
    return named_by_compiler(folder, unescaped_path(path))


def unescaped_path(path: str) -> str:
    """Decodes a path from PTX or SASS. Both write bytes beyond ASCII as octal escapes."""
    return os.fsdecode(_ESCAPE.sub(_unescaped, path.encode()))


def _unescaped(escape: re.Match[bytes]) -> bytes:
    if escape["octal"]:
        return bytes([int(escape["octal"], 8)])
    return escape["character"]


def placed_lines(ptx: str, folder: Path) -> Iterator[PlacedLine]:
    """Yields each line before the debugging sections, with its function and its source lines."""
    files = {number: named_file(path, folder) for number, path in _FILE.findall(ptx)}
    # Inlined code names its caller by a position, which an earlier .loc has declared.
    # This maps each position so far to its own place and those of its callers.
    places_at: dict[str, Places] = {}
    symbol = ""
    places: Places = ()
    code, _, _ = ptx.partition(_DEBUGGING_SECTION)
    for line in code.split("\n"):
        if loc := _LOC.match(line):
            callers = places_at.get(loc["caller"], ())
            places = _places_of(loc["position"], files) + callers
            places_at[loc["position"]] = places
        elif heading := _function_heading(line):
            symbol = heading["symbol"]
            places = ()
        elif _declares_variable(line):
            symbol = ""
        yield PlacedLine(line, symbol, places)


def _places_of(position: str, files: dict[str, Path]) -> Places:
    """Returns the one place at this position, or none if the compiler knows no line for it."""
    file_number, line, _ = position.split()
    if line == "0" or file_number not in files:
        return ()
    return (Place(files[file_number], int(line)),)


def _function_heading(line: str) -> re.Match[str] | None:
    return _FUNCTION.match(line) if line.startswith(".") else None


def _declares_variable(line: str) -> bool:
    """Tells a declaration from the directives between a kernel's parameters and its body."""
    return line.startswith(".") and line.endswith(";") and not line.startswith(".pragma")


def read_functions(ptx: str, folder: Path) -> dict[str, Function]:
    """Returns the functions that have a body, by symbol."""
    readers: list[_FunctionReader] = []
    for line in placed_lines(ptx, folder):
        if heading := _function_heading(line.text):
            function = Function(line.symbol, is_kernel=heading["kind"] == "entry")
            readers.append(_FunctionReader(function))
        elif readers and readers[-1].function.symbol == line.symbol:
            readers[-1].read(line)
    return {reader.function.symbol: reader.function for reader in readers if reader.has_body}


class _FunctionReader:
    """Fills a function in from the lines that follow its heading."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.has_body = False
        self._scope = 0
        self._unfinished = ""  # The start of a statement that spans several lines, as a call does.

    def read(self, line: PlacedLine) -> None:
        if self.has_body:
            self._read_body(line)
        elif bounds := _LAUNCH_BOUNDS.match(line.text):
            self.function.most_threads = math.prod(int(size) for size in bounds[1].split(","))
        elif line.text == "{":
            self.has_body = True

    def _read_body(self, line: PlacedLine) -> None:
        text = line.text.partition("//")[0].strip()
        if not text:
            return
        if line.places and not self.function.place:
            self.function.place = line.places[0]
        if label := _LABEL.fullmatch(text):
            self.function.labels[label[1]] = len(self.function.statements)
        elif self._unfinished:
            self._add_statements(f"{self._unfinished} {text}", line.places)
        elif text == "{":
            self._scope += 1
        elif text not in ("}", "{}") and not text.startswith("."):
            self._add_statements(text, line.places)

    def _add_statements(self, text: str, places: Places) -> None:
        *statements, rest = text.split(";")
        for statement in statements:
            self.function.statements.append(Statement(_unbraced(statement), places, self._scope))
        self._unfinished = rest.strip(" }")


def _unbraced(statement: str) -> str:
    """Takes off the braces that inline assembly has on the lines of its statements."""
    statement = statement.strip()
    if statement.startswith(("{", "}")):
        return statement.strip(" {}\t")
    return statement
