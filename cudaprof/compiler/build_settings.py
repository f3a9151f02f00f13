"""How a source file is to be compiled."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cudaprof.compiler.compile_commands import find_command
from cudaprof.compiler.flags import sorted_out
from cudaprof.errors import CudaprofError


@dataclass(frozen=True)
class Invocation:
    """Without `archs` it is this machine's GPU, or else nvcc's default. nvcc runs in `folder`."""

    archs: tuple[str, ...]
    flags: tuple[str, ...]
    folder: Path


@dataclass(frozen=True)
class BuildSettings:
    """`keep` is the folder for the `kept` kinds of file. Relative includes count from `folder`."""

    archs: tuple[str, ...] = ()
    includes: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    compile_commands: Path | None = None
    keep: Path | None = None
    kept: tuple[str, ...] = ("ptx", "cubin")
    folder: Path = Path()

    def invocation(self, source: Path) -> Invocation:
        """What the user gave follows the compilation database's flags, and so overrides them."""
        words, folder = find_command(self.compile_commands, source) if self.compile_commands else ([], self.folder)
        (theirs, their_archs), (own, own_archs) = sorted_out(words, folder), sorted_out(self.flags, self.folder)
        includes = (f"-I{(self.folder / each).absolute()}" for each in self.includes)
        flags = (*includes, *theirs, *(f"-D{each}" for each in self.defines), *own)
        return Invocation(self.archs or own_archs or their_archs, flags, folder.absolute())


def parse_archs(lists: Iterable[str]) -> tuple[str, ...]:
    archs = []
    for name in (name for text in lists for name in text.replace(",", " ").split()):
        if not (match := re.fullmatch(r"(?:sm_?)?(\d\d?)\.?(\d[af]?)", name.lower())):
            raise CudaprofError(f'"{name}" is no architecture. Write it as sm_90.')
        archs.append(f"sm_{match[1]}{match[2]}")
    return tuple(dict.fromkeys(archs))


def split_words(text: str, what: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(text))
    except ValueError as error:
        raise CudaprofError(f"The {what} cannot be split: {str(error).lower()}.") from error
