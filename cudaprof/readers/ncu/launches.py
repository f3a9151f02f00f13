"""A launch as Nsight Compute prints it, whether in CSV or as text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from cudaprof.readers.input.text_file import Line, TextFile, key_of

# The `Metric.key` of a kernel's duration: one for ncu's details page, and two for its raw page.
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
        """The name without case and punctuation. Of `Duration (gpu__time_duration.sum)`, only `Duration` counts."""
        label, _, _ = self.name.rpartition(" (")
        return key_of(label or self.name)


@dataclass
class Launch:
    """A launch, or a summary of several. `about` has its facts that are no metrics, under keys such as `kernelname`."""

    line: Line
    about: dict[str, str]
    metrics: list[Metric] = field(default_factory=list)


class Page:
    """One page of ncu's output, as --page chooses. Once the launches are read, `errors` has ncu's error messages."""

    def __init__(self, file: TextFile) -> None:
        self.file = file
        # Decides how numbers are read. Text keeps this default, since its commas group digits as in ncu's own CSV.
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
