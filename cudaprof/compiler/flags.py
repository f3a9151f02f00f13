"""Sorts a build's nvcc flags into those that shape the code and those that would clash with our own."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import fetch_with_host, named_by_compiler

# These choose the phase, the output or the intermediate files.
_SWITCHES = {
    *("c", "compile", "cuda", "cubin", "ptx", "fatbin", "optix-ir", "lib", "link", "run", "E", "preprocess", "dryrun"),
    *("M", "MM", "MD", "MMD", "MP", "keep", "save-temps", "clean", "clean-targets", "dlto", "dlink-time-opt", "v"),
    *("generate-dependencies-with-compile", "generate-nonsystem-dependencies-with-compile", "verbose"),
    *("lineinfo", "generate-line-info", "src-in-ptx", "source-in-ptx"),
}
_WITH_VALUE = {"o", "output-file", "odir", "output-directory", "keep-dir", "MF", "MT", "dependency-output", "x"}
_TARGETS = {"arch", "gpu-architecture", "code", "gpu-code", "gencode", "generate-code"}
_PASSED_ON = {"Xcompiler", "Xptxas", "Xlinker", "Xnvlink", "Xcudafe", "Xfatbin", "compiler-options", "ptxas-options"}
_DEEPEST_FILES = 8


def sorted_out(words: Sequence[str], folder: Path) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The flags to keep, and the architectures that they named. `all` and `native` name none."""
    kept, archs, rest = [], [], _expanded(words, folder)
    for word in rest:
        name, equals, value = word.lstrip("-").partition("=") if word.startswith("-") else ("", "", "")
        if name in _WITH_VALUE | _TARGETS:
            value = value if equals else next(rest, "")
            archs += re.findall(r"(sm|compute|lto)_(\d+[af]?)", value) if name in _TARGETS else []
        elif name in _PASSED_ON and not equals:
            kept += [word, next(rest, "")]
        elif name in ("dc", "device-c"):
            kept.append("-rdc=true")
        elif name not in _SWITCHES:
            kept.append(word)
    numbers = [number for kind, number in archs if kind == "sm"] or [number for _, number in archs]
    return tuple(kept), tuple(f"sm_{number}" for number in dict.fromkeys(numbers))


def _expanded(words: Sequence[str], folder: Path, depth: int = 0) -> Iterator[str]:
    """CMake keeps the includes in a file of their own."""
    rest = iter(words)
    for word in rest:
        name, equals, value = word.partition("=")
        if name not in ("--options-file", "-optf") or depth > _DEEPEST_FILES:
            yield word
            continue
        fetch_with_host([path := named_by_compiler(folder, value if equals else next(rest, ""))], Progress())
        try:
            yield from _expanded(shlex.split(path.read_text("utf-8-sig", "surrogateescape")), folder, depth + 1)
        except ValueError as error:
            raise CudaprofError(f"The options in {path} cannot be split: {str(error).lower()}.") from error
