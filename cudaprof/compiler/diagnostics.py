"""The errors and warnings among what nvcc prints."""

import re
from dataclasses import dataclass
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.system.remote.sources import named_by_compiler, shown_path

# As the front end writes them, and as the host's preprocessor does.
_PLACED = re.compile(r"(.+?)(?:\((\d+)\)|:(\d+)(?::\d+)?): (?:fatal |catastrophic )?(error|warning)[^:]*: (.*)", re.I)
_OF_A_TOOL = re.compile(r"(?:nvcc|ptxas|nvlink|cc1plus|g\+\+|gcc|collect2)\b.*?\b(error|fatal|warning)\s*: (.*)")
_OF_THE_LINKER = re.compile(r"undefined reference to .*|cannot find -l.*")
_INSTANCE = re.compile(r" at line (\d+)(?: of (.+))?$")
_MOST_NAMED = 8


@dataclass(frozen=True)
class Diagnostic:
    is_error: bool
    message: str
    file: Path | None = None
    line: int | None = None

    def __str__(self) -> str:
        return (
            f"{shown_path(self.file)}({self.line}): " if self.file else ""
        ) + f"{'error' if self.is_error else 'warning'}: {self.message}"


class CompileError(CudaprofError):
    def __init__(self, source: Path, diagnostics: list[Diagnostic], said: str) -> None:
        if not any(each.is_error for each in diagnostics):
            diagnostics = [*diagnostics, Diagnostic(True, " ".join(said.split()[-80:]) or "nvcc failed in silence")]
        errors = [str(each) for each in diagnostics if each.is_error]
        super().__init__(f"{shown_path(source)} does not compile. {' '.join(errors[:_MOST_NAMED])}")
        self.diagnostics = diagnostics


def read_diagnostics(said: str, folder: Path) -> list[Diagnostic]:
    """One inside a template is repeated at the line that asked for the instance, which may be the only one of ours."""
    found: list[Diagnostic] = []
    inner: Diagnostic | None = None
    for line in said.splitlines():
        if not line.startswith(" ") and (match := _PLACED.fullmatch(line)):
            place = named_by_compiler(folder, match[1]), int(match[2] or match[3])
            found.append(inner := Diagnostic(match[4].lower() == "error", match[5], *place))
        elif match := _OF_A_TOOL.match(line):
            found.append(Diagnostic(match[1] != "warning", match[2]))
        elif match := _OF_THE_LINKER.search(line):
            found.append(Diagnostic(True, match[0]))
        elif inner and inner.is_error and "instantiation of" in line and (match := _INSTANCE.search(line)):
            file = named_by_compiler(folder, match[2]) if match[2] else inner.file
            found.append(Diagnostic(True, f"in this instance: {inner.message}", file, int(match[1])))
    return [each for each in dict.fromkeys(found) if "-arch=native" not in each.message or each.is_error]
