"""The errors and warnings among what nvcc prints."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cudaprof.compiler.toolkit import last_words
from cudaprof.errors import CudaprofError
from cudaprof.system.remote.sources import named_by_compiler, shown_path

# nvcc's front end writes a place as file(3), and the host compiler's preprocessor as file:3:14.
_AT_A_LINE = re.compile(
    r"(?P<file>.+?)(?:\((?P<front_end_line>\d+)\)|:(?P<host_line>\d+)(?::\d+)?): "
    r"(?:fatal |catastrophic )?(?P<severity>error|warning)[^:]*: (?P<message>.*)",
    re.IGNORECASE,
)
_OF_A_TOOL = re.compile(
    r"(?:nvcc|ptxas|nvlink|cc1plus|g\+\+|gcc|collect2)\b"
    r".*?\b(?P<severity>error|fatal|warning)\s*: (?P<message>.*)"
)
_OF_THE_LINKER = re.compile(r"undefined reference to .*|cannot find -l.*")
_INSTANTIATION = re.compile(r"instantiation of.*? at line (?P<line>\d+)(?: of (?P<file>.+))?$")
_MOST_QUOTED_ERRORS = 8
_MOST_QUOTED_WORDS = 80


@dataclass(frozen=True)
class Diagnostic:
    """An error or a warning, with its place if it has one."""

    is_error: bool
    message: str
    file: Path | None = None
    line: int | None = None

    @classmethod
    def error(cls, message: str) -> Self:
        return cls(is_error=True, message=message)

    @classmethod
    def warning(cls, message: str) -> Self:
        return cls(is_error=False, message=message)

    def __str__(self) -> str:
        severity = "error" if self.is_error else "warning"
        if self.file:
            return f"{shown_path(self.file)}({self.line}): {severity}: {self.message}"
        return f"{severity}: {self.message}"


class CompileError(CudaprofError):
    """A source does not compile. There is always an error among the `diagnostics`."""

    def __init__(self, source: Path, diagnostics: list[Diagnostic], output: str) -> None:
        if not any(diagnostic.is_error for diagnostic in diagnostics):
            message = last_words(output, _MOST_QUOTED_WORDS) or "nvcc failed in silence"
            diagnostics = [*diagnostics, Diagnostic.error(message)]
        errors = [str(diagnostic) for diagnostic in diagnostics if diagnostic.is_error]
        quoted = " ".join(errors[:_MOST_QUOTED_ERRORS])
        super().__init__(f"{shown_path(source)} does not compile. {quoted}")
        self.diagnostics = diagnostics


def read_diagnostics(output: str, folder: Path) -> list[Diagnostic]:
    """Returns the errors and warnings in nvcc's output, each once.

    An error inside a template is repeated at the line that instantiates the template, since
    the error's own line may not be in the user's files.
    """
    diagnostics = []
    last_placed = None
    for line in output.splitlines():
        placed = _placed_diagnostic(line, folder)
        if placed:
            diagnostics.append(placed)
            last_placed = placed
        elif match := _OF_A_TOOL.match(line):
            diagnostics.append(Diagnostic(is_error=match["severity"] != "warning", message=match["message"]))
        elif match := _OF_THE_LINKER.search(line):
            diagnostics.append(Diagnostic.error(match[0]))
        elif match := _INSTANTIATION.search(line):
            diagnostics += _repeated_at(match, last_placed, folder)
    return [diagnostic for diagnostic in dict.fromkeys(diagnostics) if not _is_about_no_gpu(diagnostic)]


def _placed_diagnostic(line: str, folder: Path) -> Diagnostic | None:
    match = _AT_A_LINE.fullmatch(line)
    if not match or line.startswith(" "):  # Source lines are quoted with an indent.
        return None
    return Diagnostic(
        is_error=match["severity"].lower() == "error",
        message=match["message"],
        file=named_by_compiler(folder, match["file"]),
        line=int(match["front_end_line"] or match["host_line"]),
    )


def _repeated_at(instantiation: re.Match[str], inner: Diagnostic | None, folder: Path) -> list[Diagnostic]:
    """Returns a copy of the error `inner`, placed at the instantiating line. A warning is not copied."""
    if not inner or not inner.is_error:
        return []
    file = inner.file
    if instantiation["file"]:
        file = named_by_compiler(folder, instantiation["file"])
    message = f"in this instance: {inner.message}"
    return [Diagnostic(is_error=True, message=message, file=file, line=int(instantiation["line"]))]


def _is_about_no_gpu(diagnostic: Diagnostic) -> bool:
    """Recognises nvcc's warning that it takes its default architecture, for want of a GPU."""
    return not diagnostic.is_error and "-arch=native" in diagnostic.message
