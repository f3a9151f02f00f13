"""What a check with compute-sanitizer finds, and how it is shown."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from cudaprof.debugger.radix import Coordinates, Radix

MOST_ERRORS = 1000  # compute-sanitizer is told to report at most this many.


class Tool(StrEnum):
    """One of compute-sanitizer's checks, by its own name for it."""

    MEMCHECK = "memcheck"
    RACECHECK = "racecheck"
    INITCHECK = "initcheck"


@dataclass(frozen=True)
class CheckError:
    """One error that a check found. The fields are the keys of `cudaprof check --format json`.

    An error of a CUDA call has the host's place and no thread. In a race, `other_*` is the earlier access.
    """

    kind: str
    message: str
    file: str | None = None
    line: int | None = None
    function: str | None = None
    block: Coordinates | None = None
    thread: Coordinates | None = None
    address: str | None = None
    other_file: str | None = None
    other_line: int | None = None
    other_thread: Coordinates | None = None

    def with_files(self, change: Callable[[str], str | Path]) -> "CheckError":
        """Returns the error with `change` applied to the files that it has."""
        error = self
        if self.file:
            error = replace(error, file=str(change(self.file)))
        if self.other_file:
            error = replace(error, other_file=str(change(self.other_file)))
        return error


@dataclass(frozen=True)
class Check:
    """The result of a check. Having no errors vouches for the program only if the check `is_complete`."""

    tool: Tool
    errors: list[CheckError]
    warnings: list[str]
    is_complete: bool


@dataclass(frozen=True)
class ErrorColumn:
    """A column of the list of errors, in the window and in the terminal."""

    title: str
    explanation: str
    show: Callable[[CheckError, Radix], str]


def _show_place(file: str | None, line: int | None) -> str:
    return f"{Path(file).name}:{line}" if file else ""


def _show_coordinates(coordinates: Coordinates | None, radix: Radix) -> str:
    return radix.show(coordinates) if coordinates else ""


def _show_message(error: CheckError, radix: Radix) -> str:
    if not error.other_thread:
        return error.message
    text = f"{error.message}, with thread {radix.show(error.other_thread)}"
    if error.other_file:
        text += f" at {_show_place(error.other_file, error.other_line)}"
    return text


LINE_COLUMN = ErrorColumn(
    "Line",
    "Where it happened. For a CUDA call, that is on the host.",
    lambda error, _: _show_place(error.file, error.line),
)
ERROR_COLUMNS = (
    LINE_COLUMN,
    ErrorColumn("Function", "The function that has the line.", lambda error, _: error.function or ""),
    ErrorColumn("Block", "blockIdx.", lambda error, radix: _show_coordinates(error.block, radix)),
    ErrorColumn("Thread", "threadIdx.", lambda error, radix: _show_coordinates(error.thread, radix)),
    ErrorColumn("Address", "What was accessed.", lambda error, _: error.address or ""),
    ErrorColumn("Error", "In compute-sanitizer's words.", _show_message),
)
