"""How a source file is to be compiled."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cudaprof.compiler.compile_commands import find_command
from cudaprof.compiler.flags import SiftedFlags, sift_flags
from cudaprof.errors import CudaprofError

# With this, nvcc compiles for this machine's GPU, or without a GPU for its default architecture.
NATIVE_ARCH = "native"
_ARCH = re.compile(r"(?:sm_?)?(?P<major>\d\d?)\.?(?P<minor>\d[af]?)")


@dataclass(frozen=True)
class Invocation:
    """How nvcc is run. `folder` is its working directory. `archs` is empty if the user has named none."""

    archs: tuple[str, ...]
    flags: tuple[str, ...]
    folder: Path


@dataclass(frozen=True)
class BuildSettings:
    """What the user has chosen. Include paths are relative to `folder`.

    `keep` is the folder in which the PTX and the cubin are kept. If it is None, neither file is kept.
    """

    archs: tuple[str, ...] = ()
    includes: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    compile_commands: Path | None = None
    keep: Path | None = None
    keeps_ptx: bool = True
    keeps_cubin: bool = True
    folder: Path = Path()

    def invocation(self, source: Path) -> Invocation:
        """Returns how to compile a source. The user's choices override the compilation database's."""
        folder = self.folder
        from_database = SiftedFlags()
        if self.compile_commands:
            command = find_command(self.compile_commands, source)
            folder = command.folder
            from_database = sift_flags(command.arguments, command.folder)
        from_user = sift_flags(self.flags, self.folder)

        includes = [f"-I{(self.folder / include).absolute()}" for include in self.includes]
        defines = [f"-D{define}" for define in self.defines]
        return Invocation(
            archs=self.archs or from_user.archs or from_database.archs,
            # nvcc takes a header from the first folder that has it, but obeys the last of other flags.
            flags=(*includes, *from_database.kept, *defines, *from_user.kept),
            folder=folder.absolute(),
        )


def parse_archs(lists: Iterable[str]) -> tuple[str, ...]:
    """Returns the architectures in lists such as "sm_80, 9.0", each once and written as sm_90."""
    archs = []
    for name in " ".join(lists).replace(",", " ").split():
        match = _ARCH.fullmatch(name.lower())
        if not match:
            raise CudaprofError(f'"{name}" is no architecture. Write it as sm_90.')
        archs.append(f"sm_{match['major']}{match['minor']}")
    return tuple(dict.fromkeys(archs))


def split_words(text: str, what: str) -> tuple[str, ...]:
    """Splits a text as a shell would. `what` is the error message's name for the text."""
    try:
        return tuple(shlex.split(text))
    except ValueError as error:
        raise CudaprofError(f"The {what} cannot be split: {str(error).lower()}.") from error
