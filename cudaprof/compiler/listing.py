"""PTX and SASS as rows that know their source lines."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from cudaprof.compiler.kernel import name_of
from cudaprof.compiler.ptx import Place, Places, named_file, placed_lines

_VARIABLE = re.compile(r"\s*(?:\.\w+ )*?\.(?:global|const|shared) .*?([\w$]+)(?:\[\d*\])*(?: =.*|;)$")
_DEBUGGING = re.compile(r"\s*(\.loc\s|\.file\s|\$L__(tmp|func_begin|func_end)\d+:|// (\.globl|demoted)|$)")
_SASS_PLACE = re.compile(r'\s*//## File "(.*?)", line (\d+)')
# ptxas takes the last escape in a file's name for the end of its folder.
_CUT_ESCAPE = re.compile(r"(\\[23][0-7]{2})/([2][0-7]{2})(?=[^/]*$)")
_SASS_CODE = re.compile(r"\s*/\*([0-9a-f]+)\*/\s+(@\S+ )?(.*?)\s*;")
_SASS_TARGET = re.compile(r"`\((\.L\w+)\)")
_SASS_LABEL = re.compile(r"([\w$.]+):")
_LONGEST_ROW = 400


class RowKind(Enum):
    CODE = auto()
    SOURCE = auto()
    HEADING = auto()
    OTHER = auto()


class Row(NamedTuple):
    """`function` is the symbol of the one that it stands in."""

    text: str
    kind: RowKind
    function: str = ""
    places: Places = ()

    @property
    def is_code(self) -> bool:
        return self.kind is RowKind.CODE


class Listing:
    """`symbols` has the row of each function and variable, by its readable name."""

    def __init__(self, rows: list[Row], symbols: dict[str, int]) -> None:
        self.rows, self.symbols = rows, symbols
        self.widest = max((row.text for row in rows), key=len, default="")
        self._rows_of: dict[Place, list[int]] = defaultdict(list)
        for at, row in enumerate(rows):
            for place in row.places:
                self._rows_of[place].append(at)

    def rows_of(self, place: Place) -> list[int]:
        return self._rows_of.get(place, [])


def ptx_listing(ptx: str, folder: Path, text_of: Callable[[Path], list[str]]) -> Listing:
    """Each source line stands before its code. `text_of` gives no lines for a library's files."""
    rows: list[Row] = []
    symbols: dict[str, int] = {}
    shown, function = None, ""
    for line, symbol, places in placed_lines(ptx, folder):
        if symbol != function and (function := symbol):
            rows += [Row("", RowKind.OTHER), Row(f"// {name_of(symbol)}", RowKind.HEADING, symbol)]
            symbols[name_of(symbol)], shown = len(rows) - 1, None
        if _DEBUGGING.match(line):
            continue
        if match := _VARIABLE.match(line):
            symbols[name_of(match[1])] = len(rows)
        is_code = bool(places) and line.startswith("\t") and not line.lstrip().startswith((".", "//"))
        own = next((place for place in places if text_of(place.file)), None) if is_code else None
        if own and own != shown:
            source = "".join(text_of(own.file)[own.line - 1 : own.line]).strip()
            rows.append(Row(f"// {own.file.name}:{own.line}  {source}"[:_LONGEST_ROW], RowKind.SOURCE, symbol, places))
            shown = own
        text = "  " * line.startswith("\t") + " ".join(line[:_LONGEST_ROW].split())
        rows.append(Row(text, RowKind.CODE if is_code else RowKind.OTHER, symbol, places if is_code else ()))
    return Listing(rows, symbols)


def sass_listing(lines: Sequence[str], folder: Path) -> Listing:
    """Of what `nvdisasm -c -gi` prints. The padding after a function's end is left out."""
    rows: list[Row] = []
    symbols: dict[str, int] = {}
    files: dict[str, Path] = {}
    function, places, is_fresh = "", Places(), True
    targets = {match[1] for line in lines if (match := _SASS_TARGET.search(line))}
    for line in lines:
        if match := _SASS_PLACE.match(line):
            file = files.get(match[1]) or files.setdefault(
                match[1], named_file(_CUT_ESCAPE.sub(r"\1\\\2", match[1]), folder)
            )
            places, is_fresh = (*(() if is_fresh else places), Place(file, int(match[2]))), False
        elif match := _SASS_CODE.match(line):
            is_fresh = True
            if rows and match[3].replace(" ", "") == f"BRA`({rows[-1].text[:-1]})" and not match[2]:
                rows.pop()
                places = ()
            elif places or match[3] != "NOP":
                rows.append(Row(f"{match[1]} {match[2] or '':>5}{match[3]}", RowKind.CODE, function, places))
        elif (match := _SASS_LABEL.fullmatch(line)) and match[1].startswith(".L"):
            rows += [Row(line, RowKind.OTHER, function)] * (match[1] in targets)
        elif match and not match[1].startswith("."):
            function, places = match[1].rpartition("$")[2], ()  # A function that one kernel calls is named after both.
            rows += [Row("", RowKind.OTHER)] * bool(rows) + [Row(f"// {name_of(function)}", RowKind.HEADING, function)]
            symbols.setdefault(name_of(function), len(rows) - 1)
    return Listing(rows, symbols)
