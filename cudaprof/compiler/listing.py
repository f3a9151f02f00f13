"""PTX and SASS as rows that know their source lines."""

import re
from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from cudaprof.compiler.kernel import name_of
from cudaprof.compiler.ptx import Place, PlacedLine, Places, named_file, placed_lines
from cudaprof.compiler.source_text import SourceTexts

_PTX_VARIABLE = re.compile(r"\s*(?:\.\w+ )*?\.(?:global|const|shared) .*?(?P<symbol>[\w$]+)(?:\[\d*\])*(?: =.*|;)$")
_PTX_CLUTTER = re.compile(r"\s*(\.loc\s|\.file\s|\$L__(tmp|func_begin|func_end)\d+:|// (\.globl|demoted)|$)")
SASS_PLACE = re.compile(r'\s*//## File "(?P<file>.*?)", line (?P<line>\d+)')
SASS_CODE = re.compile(r"\s*/\*(?P<address>[0-9a-f]+)\*/\s+(?P<guard>@\S+ )?(?P<instruction>.*?)\s*;")
SASS_TARGET = re.compile(r"`\((\.L\w+)\)")
SASS_LABEL = re.compile(r"([\w$.]+):")
# Bytes beyond ASCII in a path are octal escapes. ptxas mistakes the last backslash for a folder separator,
# so \303\244 comes as \303/244.
_CUT_ESCAPE = re.compile(r"(\\[23][0-7]{2})/([2][0-7]{2})(?=[^/]*$)")
_MOST_ROW_CHARACTERS = 400


class RowKind(Enum):
    CODE = auto()
    SOURCE = auto()
    HEADING = auto()
    OTHER = auto()


class Row(NamedTuple):
    """A line of a listing. `function` is the symbol of the function that it stands in.

    `places` are its source lines: the innermost first, and then the calls into which that was inlined.
    """

    text: str
    kind: RowKind
    function: str = ""
    places: Places = ()

    @property
    def is_code(self) -> bool:
        return self.kind is RowKind.CODE


_BLANK_ROW = Row("", RowKind.OTHER)


class Listing:
    """Rows of code. `symbols` has the index of each function's and variable's row, by its name.

    `widest` is the text of the longest row.
    """

    def __init__(self, rows: list[Row], symbols: dict[str, int]) -> None:
        self.rows = rows
        self.symbols = symbols
        self.widest = max((row.text for row in rows), key=len, default="")
        self._rows_of: dict[Place, list[int]] = defaultdict(list)
        for index, row in enumerate(rows):
            for place in row.places:
                self._rows_of[place].append(index)

    def rows_of(self, place: Place) -> list[int]:
        """Returns the indices of the rows that were compiled from a source line."""
        return self._rows_of.get(place, [])


def _heading(symbol: str) -> Row:
    return Row(f"// {name_of(symbol)}", RowKind.HEADING, symbol)


def ptx_listing(ptx: str, folder: Path, texts: SourceTexts) -> Listing:
    """Lists PTX, with each of the user's source lines before its code."""
    rows: list[Row] = []
    symbols: dict[str, int] = {}
    function = ""
    last_quoted = None
    for line in placed_lines(ptx, folder):
        if line.symbol and line.symbol != function:
            rows += [_BLANK_ROW, _heading(line.symbol)]
            symbols[name_of(line.symbol)] = len(rows) - 1
            last_quoted = None
        function = line.symbol
        if _PTX_CLUTTER.match(line.text):
            continue
        if variable := _PTX_VARIABLE.match(line.text):
            symbols[name_of(variable["symbol"])] = len(rows)

        row = _ptx_row(line)
        users_place = next((place for place in row.places if texts.has(place.file)), None)
        if users_place and users_place != last_quoted:
            rows.append(Row(_quoted(users_place, texts), RowKind.SOURCE, function, row.places))
            last_quoted = users_place
        rows.append(row)
    return Listing(rows, symbols)


def _ptx_row(line: PlacedLine) -> Row:
    text = " ".join(line.text[:_MOST_ROW_CHARACTERS].split())
    if not line.text.startswith("\t"):
        return Row(text, RowKind.OTHER, line.symbol)
    if not line.places or text.startswith((".", "//")):
        return Row(f"  {text}", RowKind.OTHER, line.symbol)
    return Row(f"  {text}", RowKind.CODE, line.symbol, line.places)


def _quoted(place: Place, texts: SourceTexts) -> str:
    comment = f"// {place.file.name}:{place.line}  {texts.line(place).strip()}"
    return comment[:_MOST_ROW_CHARACTERS]


def sass_listing(lines: Sequence[str], folder: Path) -> Listing:
    """Lists what `nvdisasm -c -gi` prints, without the padding after a function's end."""
    branch_targets = set(SASS_TARGET.findall("\n".join(lines)))
    reader = _SassReader(folder, branch_targets)
    for line in lines:
        reader.read(line)
    return Listing(reader.rows, reader.symbols)


def mended_path(name: str) -> str:
    """Returns a path from a comment of nvdisasm, with its escapes as PTX has them."""
    return _CUT_ESCAPE.sub(r"\1\\\2", name)


class _SassReader:
    """Makes rows of SASS. A run of `//## File` comments gives the source lines of the instructions after it."""

    def __init__(self, folder: Path, branch_targets: set[str]) -> None:
        self.rows: list[Row] = []
        self.symbols: dict[str, int] = {}
        self._folder = folder
        self._branch_targets = branch_targets
        self._files: dict[str, Path] = {}
        self._function = ""
        self._places: Places = ()
        self._is_gathering_places = False

    def read(self, line: str) -> None:
        if place := SASS_PLACE.match(line):
            self._add_place(Place(self._file(place["file"]), int(place["line"])))
        elif code := SASS_CODE.match(line):
            self._add_instruction(code["address"], code["guard"] or "", code["instruction"])
        elif label := SASS_LABEL.fullmatch(line):
            self._add_label(label[1])

    def _file(self, name: str) -> Path:
        if name not in self._files:
            self._files[name] = named_file(mended_path(name), self._folder)
        return self._files[name]

    def _add_place(self, place: Place) -> None:
        if not self._is_gathering_places:
            self._places = ()
            self._is_gathering_places = True
        self._places += (place,)

    def _add_instruction(self, address: str, guard: str, instruction: str) -> None:
        self._is_gathering_places = False
        if not guard and self._branches_to_itself(instruction):
            # Such a branch ends a function. Its label's row is dropped, and without places so are the NOPs after it.
            self.rows.pop()
            self._places = ()
        elif self._places or instruction != "NOP":
            text = f"{address} {guard:>5}{instruction}"
            self.rows.append(Row(text, RowKind.CODE, self._function, self._places))

    def _branches_to_itself(self, instruction: str) -> bool:
        if not self.rows:
            return False
        label_above = self.rows[-1].text.removesuffix(":")
        return instruction.replace(" ", "") == f"BRA`({label_above})"

    def _add_label(self, label: str) -> None:
        if label in self._branch_targets:
            self.rows.append(Row(f"{label}:", RowKind.OTHER, self._function))
        elif not label.startswith("."):
            # A function that one kernel calls is named after both, as $kernel$function.
            self._begin_function(label.rpartition("$")[2])

    def _begin_function(self, symbol: str) -> None:
        self._function = symbol
        self._places = ()
        if self.rows:
            self.rows.append(_BLANK_ROW)
        self.symbols.setdefault(name_of(symbol), len(self.rows))
        self.rows.append(_heading(symbol))
