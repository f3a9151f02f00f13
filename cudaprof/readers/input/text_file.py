"""The lines and cells of a log, also after a spreadsheet has saved it."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache, partial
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
_NOT_IN_KEY = re.compile(r"[^a-z0-9%]")


class Line(NamedTuple):
    """A line of a log, without its line break."""

    number: int
    text: str
    # Whether it had a line break. Only a file's last line can lack one, and that line may still be whole.
    ended: bool
    # The prefix by which a launcher, such as mpirun, named the rank that printed the line.
    label: str = ""

    @property
    def bare(self) -> str:
        """Returns the text without the empty cells and quotes that a spreadsheet adds to a line that is no row."""
        return self.text.strip(_PADDING)

    @property
    def begins_with_digit(self) -> bool:
        """Says whether the line begins with a digit, as most rows do and no header does."""
        return self.bare[0].isdecimal()

    @property
    def has_open_quote(self) -> bool:
        return self.text.count('"') % 2 == 1

    @property
    def seems_whole(self) -> bool:
        """Says whether a last line without a line break looks whole: no open quote or bracket, and no final comma."""
        text = self.text
        if self.has_open_quote or text.endswith(","):
            return False
        return text.count("(") == text.count(")") and text.count("[") == text.count("]")


class Header(NamedTuple):
    """The first line of a table. `delimiter` is empty for a table of aligned text."""

    delimiter: str
    titles: list[str]


class TextFile:
    """A text in any usual encoding, perhaps gzipped. Any reader that finds it cut short sets `is_cut`."""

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
        """Gives the lines that hold anything, without the prefixes of launchers and CI logs, rank by rank."""
        for number, label, text in log_lines(self._raw_lines()):
            line = Line(number, text.removesuffix("\n"), ended=text.endswith("\n"), label=label)
            if line.bare:
                yield line

    def _raw_lines(self) -> Iterator[str]:
        with self.open() as (file, stream):
            read_line = partial(file.readline, MOST_LINE_CHARACTERS)
            for number, text in enumerate(iter(read_line, ""), 1):
                if len(text) >= MOST_LINE_CHARACTERS:
                    cause = f"it is longer than {MOST_LINE_CHARACTERS:,} characters"
                    raise self.error(Line(number, "", ended=False), cause)
                is_cut_off = stream.is_cut and not text.endswith("\n")  # A packed file has ended within this line.
                if not is_cut_off:
                    yield text

    def cells(self, line: Line, delimiter: str) -> list[str]:
        """Splits a line as CSV."""
        try:
            cells = next(csv.reader([line.text], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise self.error(line, str(error)) from error
        return [cell.strip() for cell in cells]

    def header(self, line: Line, *needed_keys: str) -> Header | None:
        """Returns the line as a header of CSV, if it has titles with all these keys (see `key_of`)."""
        letters = _NOT_IN_KEY.sub("", line.text.lower())
        if not all(key in letters for key in needed_keys):  # Much quicker than splitting the line.
            return None
        for delimiter in DELIMITERS:
            titles = self.cells(line, delimiter)
            if {key_of(title) for title in titles}.issuperset(needed_keys):
                return Header(delimiter, titles)
        return None

    def error(self, line: Line, cause: str) -> CudaprofError:
        """Returns an error that names the file and the line."""
        return CudaprofError(f"{self.path}, line {line.number}: {cause}.")


@lru_cache(4096)
def key_of(title: str) -> str:
    """Returns a title without case and punctuation. `Kernel Name` and `KERNEL_NAME` give `kernelname`."""
    return _NOT_IN_KEY.sub("", title.lower())
