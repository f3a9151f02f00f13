"""Splits PTX into functions and statements, each with its place in the source."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cudaprof.system.remote.sources import named_by_compiler

_FUNCTION = re.compile(r"[.\w ]*\.(entry|func)\s+(?:\.attribute\(.*?\)\)\s*)?(?:\([^)]*\)\s*)?([\w$]+)")
_FILE = re.compile(r'^\s*\.file\s+(\d+) "(.*?)"', re.MULTILINE)
_ESCAPE = re.compile(rb"\\([0-7]{3}|.)")
_LOC = re.compile(r"\.loc\s+(\d+ \d+ \d+)(?:.*inlined_at (\d+ \d+ \d+))?")
_BOUNDS = re.compile(r"\.(?:max|req)ntid ([\d, ]+)")
_LABEL = re.compile(r"([\w$]+):")


class Place(NamedTuple):
    file: Path
    line: int


# The innermost first, and then the calls into which it was inlined.
Places = tuple[Place, ...]


class Statement(NamedTuple):
    """`scope` counts the braces opened so far, within each of which a call's parameters have the same names."""

    text: str
    places: Places
    scope: int


@dataclass
class Function:
    """`labels` holds the number of the statement after each."""

    symbol: str
    is_kernel: bool
    place: Place | None = None
    most_threads: int | None = None
    statements: list[Statement] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)


def named_file(path: str, folder: Path) -> Path:
    """PTX and SASS write bytes beyond ASCII in octal."""
    raw = _ESCAPE.sub(lambda match: bytes([int(match[1], 8)]) if len(match[1]) == 3 else match[1], path.encode())
    return named_by_compiler(folder, os.fsdecode(raw))


def placed_lines(ptx: str, folder: Path) -> Iterator[tuple[str, str, Places]]:
    """Each line before the debugging sections, with its function's symbol and its places."""
    files = {number: named_file(path, folder) for number, path in _FILE.findall(ptx)}
    chains: dict[str, Places] = {}
    symbol, places = "", Places()
    for line in ptx.partition("\n\t.section\t")[0].split("\n"):
        if match := _LOC.match(line, 1):
            number, row, _ = match[1].split()
            own = (Place(files[number], int(row)),) if row != "0" and number in files else ()
            places = chains[match[1]] = own + chains.get(match[2], ())
        elif line.startswith(".") and (match := _FUNCTION.match(line)):
            symbol, places = match[2], ()
        elif line.startswith("."):
            symbol = symbol if _is_tuning(line) else ""
        yield line, symbol, places


def _is_tuning(line: str) -> bool:
    """Such directives stand between a kernel's parameters and its body."""
    return not line.endswith(";") or line.startswith(".pragma")


def read_functions(ptx: str, folder: Path) -> dict[str, Function]:
    """Only those with a body."""
    functions: dict[str, Function] = {}
    own, pending, scope = None, "", 0
    for line, symbol, places in placed_lines(ptx, folder):
        if line.startswith(".") and (match := _FUNCTION.match(line)):
            own, pending = Function(symbol, match[1] == "entry"), ""
        elif not own or own.symbol != symbol:
            continue
        elif functions.get(symbol) is not own:
            if match := _BOUNDS.match(line):
                own.most_threads = math.prod(map(int, match[1].split(",")))
            elif line == "{":
                functions[symbol] = own
        elif text := line.partition("//")[0].strip():
            own.place = own.place or next(iter(places), None)
            if match := _LABEL.fullmatch(text):
                own.labels[match[1]] = len(own.statements)
            elif text in "{}" and not pending:
                scope += text == "{"
            elif pending or not text.startswith("."):
                *whole, pending = f"{pending} {text}".split(";")
                own.statements += [
                    Statement(
                        each.strip(" {}\t") if each.lstrip().startswith(("{", "}")) else each.strip(), places, scope
                    )
                    for each in whole
                ]
                pending = pending.strip(" }")
    return functions
