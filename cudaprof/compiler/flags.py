"""Sifts a build's nvcc flags: keeps those that shape the code, and drops those that would clash with ours."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import fetch_with_host, named_by_compiler

# These choose the phase, the output or the intermediate files.
_DROPPED_SWITCHES = {
    *("c", "compile", "cuda", "cubin", "ptx", "fatbin", "optix-ir", "lib", "link", "run"),
    *("E", "preprocess", "dryrun", "dlto", "dlink-time-opt", "v", "verbose"),
    *("keep", "save-temps", "clean", "clean-targets"),
    *("M", "MM", "MD", "MMD", "MP"),
    *("generate-dependencies-with-compile", "generate-nonsystem-dependencies-with-compile"),
    *("lineinfo", "generate-line-info", "src-in-ptx", "source-in-ptx"),
}
_DROPPED_WITH_VALUE = {
    *("o", "output-file", "odir", "output-directory", "keep-dir"),
    *("MF", "MT", "dependency-output", "x"),
}
_TARGETS = {"arch", "gpu-architecture", "code", "gpu-code", "gencode", "generate-code"}
# Their values are flags for another program, which may look like nvcc's own.
_PASSED_ON = {
    *("Xcompiler", "Xptxas", "Xlinker", "Xnvlink", "Xcudafe", "Xfatbin"),
    *("compiler-options", "ptxas-options"),
}
# These mean -c and -rdc=true together, of which only the second shapes the code.
_RELOCATABLE_OBJECT = {"dc", "device-c"}
_OPTIONS_FILE = {"--options-file", "-optf"}
_MOST_NESTED_FILES = 8

_REAL_ARCH = re.compile(r"sm_(\d+[af]?)")
_VIRTUAL_ARCH = re.compile(r"(?:compute|lto)_(\d+[af]?)")


@dataclass(frozen=True)
class SiftedFlags:
    """The flags to keep, and the architectures that the dropped flags named."""

    kept: tuple[str, ...] = ()
    archs: tuple[str, ...] = ()


def sift_flags(words: Sequence[str], folder: Path) -> SiftedFlags:
    """Sifts nvcc's arguments. The paths of option files are relative to `folder`."""
    kept = []
    targets = []
    remaining = _with_option_files_read(words, folder)
    for word in remaining:
        if not word.startswith("-"):
            kept.append(word)
            continue
        name, equals, _ = word.lstrip("-").partition("=")
        if name in _TARGETS:
            targets.append(_take_value(word, remaining))
        elif name in _DROPPED_WITH_VALUE:
            _take_value(word, remaining)  # Skips the value.
        elif name in _PASSED_ON and not equals:
            kept += [word, _take_value(word, remaining)]
        elif name in _RELOCATABLE_OBJECT:
            kept.append("-rdc=true")
        elif name not in _DROPPED_SWITCHES:
            kept.append(word)
    return SiftedFlags(tuple(kept), _named_archs(" ".join(targets)))


def _take_value(flag: str, remaining: Iterator[str]) -> str:
    """Returns what follows a flag's `=`, or else takes the next word."""
    _, equals, value = flag.partition("=")
    return value if equals else next(remaining, "")


def _named_archs(targets: str) -> tuple[str, ...]:
    """Returns the real architectures, or else the virtual ones. `all` and `native` name none."""
    numbers = _REAL_ARCH.findall(targets) or _VIRTUAL_ARCH.findall(targets)
    return tuple(f"sm_{number}" for number in dict.fromkeys(numbers))


def _with_option_files_read(words: Sequence[str], folder: Path, depth: int = 0) -> Iterator[str]:
    """Yields the words, with each option file replaced by its contents. CMake keeps the includes in such a file."""
    remaining = iter(words)
    for word in remaining:
        name, _, _ = word.partition("=")
        if name in _OPTIONS_FILE and depth <= _MOST_NESTED_FILES:
            path = named_by_compiler(folder, _take_value(word, remaining))
            yield from _with_option_files_read(_read_option_file(path), folder, depth + 1)
        else:
            yield word


def _read_option_file(path: Path) -> list[str]:
    fetch_with_host([path], Progress())
    try:
        return shlex.split(path.read_text("utf-8-sig", "surrogateescape"))
    except ValueError as error:
        raise CudaprofError(f"The options in {path} cannot be split: {str(error).lower()}.") from error
