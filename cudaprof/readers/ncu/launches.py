"""A launch as Nsight Compute prints it, whether in CSV or as text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from cudaprof.readers.input.text_file import Line, TextFile, key_of

# The keys of a kernel's duration: one for the details page, and two for the raw page.
DURATION_KEYS = ("duration", "gputimedurationsum", "gputimedurationavg")
# The program's own exit status says nothing about what was collected.
_ERROR = re.compile(r"==ERROR== (?!The application returned an error code)(.*)")


class Metric(NamedTuple):
    """One value of a launch. `text` is the value as it was printed."""

    line: Line
    name: str
    unit: str
    text: str
    section: str = ""

    @property
    def key(self) -> str:
        """The `key_of` its name. Of a name such as `Duration (gpu__time_duration.sum)`, only the label counts."""
        label, _, _ = self.name.rpartition(" (")
        return key_of(label or self.name)


@dataclass
class Launch:
    """A launch, or a summary of several. `about` has what is no metric, under the keys of the CSV's columns."""

    line: Line
    about: dict[str, str]
    metrics: list[Metric] = field(default_factory=list)


class Page:
    """One page of ncu's output, as its --page chooses. After the launches, `errors` has what ncu complained of."""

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
