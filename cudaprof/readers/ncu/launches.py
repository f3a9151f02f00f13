"""A launch as Nsight Compute prints it, whether in CSV or as text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from cudaprof.readers.input.text_file import Line, TextFile, key_of

DURATION_KEYS = ("duration", "gputimedurationsum", "gputimedurationavg")
# The program's own exit status says nothing about what was collected.
_ERROR = re.compile(r"==ERROR== (?!The application returned an error code)(.*)")


class Metric(NamedTuple):
    """One value of a launch. `text` is the value as it was printed."""

    line: Line
    section: str
    name: str
    unit: str
    text: str

    @property
    def key(self) -> str:
        """Returns the key of its label, without the metric's own name, which may follow in parentheses."""
        label, _, _ = self.name.rpartition(" (")
        return key_of(label or self.name)


@dataclass
class Launch:
    """A launch, or a summary of several. `about` has what is no metric, under the keys of the CSV's columns."""

    line: Line
    about: dict[str, str]
    metrics: list[Metric] = field(default_factory=list)


class Page:
    """The output of ncu. Once its launches have been read, `errors` has what ncu itself complained of."""

    def __init__(self, file: TextFile) -> None:
        self.file = file
        # In ncu's text a comma groups digits, just as in its own CSV.
        self.delimiter = ","
        # Used as a set that keeps its order.
        self.errors: dict[str, None] = {}

    def launches(self) -> Iterator[Launch]:
        raise NotImplementedError

    def lines(self) -> Iterator[Line]:
        """Gives the file's lines, and notes the errors among them."""
        for line in self.file.lines():
            if "==ERROR==" in line.text and (error := _ERROR.search(line.bare)):
                self.errors[error[1]] = None
            yield line
