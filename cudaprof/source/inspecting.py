"""All there is to show of a build: its PTX, its SASS, and what became of each line."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.source.compiling import UNOPTIMISED, Build, compile_for, unoptimised_ptx
from cudaprof.source.diagnostics import CompileError
from cudaprof.source.fates import Fates, fates
from cudaprof.source.listing import Listing, ptx_listing, sass_listing
from cudaprof.source.ptx import read_functions
from cudaprof.source.toolkit import run_tool


@dataclass(frozen=True, eq=False)
class Inspection:
    ptx: Listing
    sass: Listing
    fates: Fates


def source_lines(path: Path) -> list[str]:
    return path.read_text("utf-8-sig", "replace").split("\n")


def inspect(build: Build, progress: Progress, unoptimised: bool = False) -> Inspection:
    """With `unoptimised`, of the same source built for debugging."""
    if unoptimised:
        invocation = replace(build.invocation, flags=(*build.invocation.flags, *UNOPTIMISED))
        build = compile_for(build.source, build.arch, invocation, progress)

    @cache
    def text_of(file: Path) -> list[str]:
        return source_lines(file) if file in build.files and file.is_file() else []

    folder = build.invocation.folder
    sass = sass_listing(_disassembled(build, progress), folder)
    try:
        plain = read_functions(build.ptx if unoptimised else unoptimised_ptx(build, progress), folder)
    except CompileError:  # Some code only builds optimised. No line is then said to have left none.
        plain = {}
    placed = {place.file for row in sass.rows for place in row.places}
    if not placed & build.files:  # Likewise if the SASS has no lines, or names their files in some other way.
        plain = {}
    own = {
        symbol: each
        for symbol, each in plain.items()
        if not each.is_kernel or (each.place and text_of(each.place.file))
    }
    progress.report("Reading the code")
    return Inspection(ptx_listing(build.ptx, folder, text_of), sass, fates(build.kernels, sass, own, text_of))


def _disassembled(build: Build, progress: Progress) -> list[str]:
    with TemporaryDirectory(prefix="cudaprof-") as scratch:
        (cubin := Path(scratch, "out.cubin")).write_bytes(build.cubin)
        succeeded, said = run_tool("nvdisasm", ["-c", "-gi", str(cubin)], progress)
    if not succeeded:
        raise CudaprofError(f"nvdisasm cannot read the code for {build.arch}. It said: {' '.join(said.split()[-40:])}")
    return said.splitlines()
