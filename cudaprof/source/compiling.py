"""Compiles a .cu file's device code, and places its kernels in the source."""

import math
import re
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.source.kernel import CompiledKernel
from cudaprof.source.ptxas_log import read_ptxas_log
from cudaprof.source.toolkit import run_tool

_ENTRY = re.compile(r"^[.\w ]*\.entry (\S+?)\s*\(([^{;]*)^\{(.*?)^\}", re.MULTILINE | re.DOTALL)
_BOUNDS = re.compile(r"\.(?:max|req)ntid ([\d, ]+)")
_PLACE = re.compile(r"\.loc\s+(\d+) (\d+)")
_FILE = re.compile(r'^\s*\.file\s+(\d+) "(.*?)"', re.MULTILINE)
_INSTRUCTION = re.compile(r"^\s*(?!ret;|\.|//)\S.*;", re.MULTILINE)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_EMPTY_BODY = re.compile(r"[^{]*\{[\s;]*(?:return[\s;]*)?\}")
_MOST_ERRORS = 8


@dataclass(frozen=True)
class BuildSettings:
    """Without `archs` it is this machine's GPU, or else nvcc's default. `keep` is a folder for the PTX and cubins."""

    archs: Sequence[str] = ()
    flags: Sequence[str] = ()
    keep: Path | None = None


def compile_kernels(source: Path, settings: BuildSettings, progress: Progress) -> list[CompiledKernel]:
    with ThreadPoolExecutor(thread_name_prefix="cudaprof-nvcc") as pool:
        built = pool.map(lambda arch: _compile(source, arch, settings, progress), settings.archs or ["native"])
        return [kernel for kernels in built for kernel in kernels]


def _compile(source: Path, arch: str, settings: BuildSettings, progress: Progress) -> list[CompiledKernel]:
    """nvcc hands its paths to a shell, so it sees the source only through a file of ours that includes it."""
    if any(character in str(source.absolute()) for character in '"\n'):
        raise CudaprofError(f"{source} cannot be compiled: its path has a quotation mark or a line break.")
    with TemporaryDirectory(prefix="cudaprof-") as scratch:
        unit, cubin = Path(scratch, "unit.cu"), Path(scratch, "out.cubin")
        unit.write_bytes(b'#include "%b"\n' % bytes(source.absolute()))
        ours = ["-cubin", f"-arch={arch}", "-lineinfo", "-Xptxas=-v", "--keep", f"--keep-dir={scratch}"]
        succeeded, said = run_tool("nvcc", [*ours, *settings.flags, str(unit), "-o", str(cubin)], progress)
        if not succeeded:
            errors = [line.strip() for line in said.splitlines() if re.search(r"error\b.*:|fatal", line)]
            raise CudaprofError(f"{source} does not compile. {' '.join(errors[:_MOST_ERRORS]) or said.strip()}")
        kernels, ptx = read_ptxas_log(said.splitlines()), unit.with_suffix(".ptx")
        if kernels and settings.keep:
            settings.keep.mkdir(parents=True, exist_ok=True)
            for made in (ptx, cubin):
                shutil.copyfile(made, settings.keep / f"{source.stem}.{kernels[0].arch}{made.suffix}")
        return _placed(kernels, ptx.read_text(errors="replace")) if kernels else []


def _placed(kernels: list[CompiledKernel], ptx: str) -> list[CompiledKernel]:
    files, entries = dict(_FILE.findall(ptx)), {match[1]: match for match in _ENTRY.finditer(ptx)}
    placed = []
    for kernel in kernels:
        if (entry := entries.get(kernel.symbol)) and (place := _PLACE.search(entry[3])):
            file, line, bounds = files[place[1]], int(place[2]), _BOUNDS.search(entry[2])
            most_threads = math.prod(map(int, bounds[1].split(","))) if bounds else None
            vanished = not _INSTRUCTION.search(entry[3]) and _has_statements(Path(file), line)
            kernel = replace(kernel, file=file, line=line, most_threads=most_threads, optimised_away=vanished)
        placed.append(kernel)
    return sorted(placed, key=lambda kernel: (kernel.file or "", kernel.line or 0, kernel.symbol))


def _has_statements(file: Path, line: int) -> bool | None:
    """A kernel that was written empty has lost nothing. With #line, the file may not exist."""
    if not file.is_file():
        return None
    from_there = "\n".join(file.read_text(errors="replace").split("\n")[line - 1 :])
    return not _EMPTY_BODY.match(_COMMENT.sub("", from_there))
