"""All there is to show of a build: its PTX, its SASS, and what became of each line."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.compiler.compiling import UNOPTIMISED, Build, compile_for, unoptimised_functions
from cudaprof.compiler.fates import Fates, fates
from cudaprof.compiler.listing import Listing, ptx_listing, sass_listing
from cudaprof.compiler.ptx import read_functions
from cudaprof.compiler.toolkit import run_tool
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress


@dataclass(frozen=True, eq=False)
class Inspection:
    ptx: Listing
    sass: Listing
    fates: Fates


def inspect(build: Build, progress: Progress, unoptimised: bool = False) -> Inspection:
    """With `unoptimised`, of the same source built for debugging."""
    if unoptimised:
        invocation = replace(build.invocation, flags=(*build.invocation.flags, *UNOPTIMISED))
        build = compile_for(build.source, build.arch, invocation, progress)

    def text_of(file: Path) -> list[str]:
        return build.files.get(file, [])

    folder = build.invocation.folder
    sass = sass_listing(_disassembled(build, progress), folder)
    # If the SASS has no lines, or names their files in some other way, no line is said to have left no code.
    is_placed = any(place.file in build.files for row in sass.rows for place in row.places)
    plain = read_functions(build.ptx, folder) if unoptimised else unoptimised_functions(build, progress)
    own = {
        symbol: each
        for symbol, each in (plain if is_placed else {}).items()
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
