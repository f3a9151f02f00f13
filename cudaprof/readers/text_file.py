"""The lines and cells of a log, also after a spreadsheet has saved it."""

import csv
import io
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.readers.byte_stream import ByteStream
from cudaprof.readers.limits import MOST_LINE_CHARACTERS

DELIMITERS = ",;\t|"
_PADDING = DELIMITERS + '"` '


class Line(NamedTuple):
    """Only a file's last line can lack its end, because it was cut off or was just saved so."""

    number: int
    text: str
    ended: bool

    @property
    def bare(self) -> str:
        """Without the empty cells and the quotes that a spreadsheet adds to a line that is no row."""
        return self.text.strip(_PADDING)


class TextFile:
    def __init__(self, path: Path, progress: Progress) -> None:
        self.path, self._progress, self.is_cut = path, progress, False

    def lines(self) -> Iterator[Line]:
        """Those that hold anything."""
        stream = ByteStream(self.path, self._progress)
        with io.TextIOWrapper(io.BufferedReader(stream, 1 << 20), "utf-8-sig", "replace") as file:
            for number, text in enumerate(iter(lambda: file.readline(MOST_LINE_CHARACTERS), ""), 1):
                line = Line(number, text.removesuffix("\n").replace("\xa0", " "), text.endswith("\n"))
                if len(text) >= MOST_LINE_CHARACTERS:
                    raise self.error(line, f"it is longer than {MOST_LINE_CHARACTERS:,} characters")
                if stream.is_cut and not line.ended:
                    break
                if line.bare:
                    yield line
        self.is_cut |= stream.is_cut

    def cells(self, line: Line, delimiter: str) -> list[str]:
        try:
            return [cell.strip() for cell in next(csv.reader([line.text], delimiter=delimiter, skipinitialspace=True))]
        except csv.Error as error:
            raise self.error(line, str(error)) from error

    def header(self, line: Line, *needed: str) -> tuple[str, list[str]] | None:
        """The delimiter and the titles, if the line has cells with all these keys."""
        letters = _NOT_KEY.sub("", line.text.lower())
        if all(key in letters for key in needed):
            for delimiter in DELIMITERS:
                if {*needed} <= {*map(key_of, titles := self.cells(line, delimiter))}:
                    return delimiter, titles
        return None

    def error(self, line: Line, cause: str) -> CudaprofError:
        return CudaprofError(f"{self.path}, line {line.number}: {cause}.")


_NOT_KEY = re.compile(r"[^a-z0-9%]")


@lru_cache(4096)
def key_of(title: str) -> str:
    """`Kernel Name` and `KERNEL_NAME` are both `kernelname`."""
    return _NOT_KEY.sub("", title.lower())
