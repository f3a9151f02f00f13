"""The lines and cells of a log, also after a spreadsheet has saved it."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple, TextIO

from cudaprof.errors import CudaprofError
from cudaprof.readers.input.byte_stream import ByteStream
from cudaprof.readers.input.limits import MOST_LINE_CHARACTERS
from cudaprof.system.progress import Progress
from cudaprof.text.decoding import encoding_of
from cudaprof.text.log_lines import log_lines

DELIMITERS = ",;\t|"
_PADDING = DELIMITERS + '"` '
_SAMPLE_BYTES = 8 << 20
_BUFFER_BYTES = 1 << 20


class Line(NamedTuple):
    """Only a file's last line can lack its end, because it was cut off or was just saved so.

    `label` names the rank that printed it, if a launcher put that before it.
    """

    number: int
    text: str
    ended: bool
    label: str = ""

    @property
    def bare(self) -> str:
        """Without the empty cells and the quotes that a spreadsheet adds to a line that is no row."""
        return self.text.strip(_PADDING)


class TextFile:
    def __init__(self, path: Path, progress: Progress) -> None:
        self.path = path
        self.is_cut = False
        self._progress = progress

    @cached_property
    def _encoding(self) -> str | None:
        with io.BufferedReader(ByteStream(self.path, self._progress)) as file:
            return encoding_of(file.read(_SAMPLE_BYTES))

    @contextmanager
    def open(self) -> Iterator[tuple[TextIO, ByteStream]]:
        """Gives the decoded text, and the bytes beneath it, which tell whether a packed file ended early."""
        encoding = self._encoding
        stream = ByteStream(self.path, self._progress)
        with io.TextIOWrapper(io.BufferedReader(stream, _BUFFER_BYTES), encoding, "replace") as file:
            yield file, stream
        self.is_cut |= stream.is_cut

    def lines(self) -> Iterator[Line]:
        """Gives the lines that hold anything, without prefixes. Those of each rank come together."""
        for number, label, text in log_lines(self._raw_lines()):
            line = Line(number, text.removesuffix("\n"), text.endswith("\n"), label)
            if line.bare:
                yield line

    def _raw_lines(self) -> Iterator[str]:
        with self.open() as (file, stream):
            for number, text in enumerate(iter(lambda: file.readline(MOST_LINE_CHARACTERS), ""), 1):
                if len(text) >= MOST_LINE_CHARACTERS:
                    raise self.error(Line(number, "", False), f"it is longer than {MOST_LINE_CHARACTERS:,} characters")
                if text.endswith("\n") or not stream.is_cut:
                    yield text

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


def is_closed(text: str) -> bool:
    """Says whether a last line without a line break seems whole: nothing in it is left open."""
    if text.count('"') % 2 or text.endswith(","):
        return False
    return all(text.count(opening) == text.count(closing) for opening, closing in ("()", "[]"))
