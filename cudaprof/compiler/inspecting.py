"""All there is to show of a build: its PTX, its SASS, and what became of each line."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.compiler.compiling import UNOPTIMISED, Build, compile_for, unoptimised_functions
from cudaprof.compiler.fates import Fates, fates
from cudaprof.compiler.listing import Listing, ptx_listing, sass_listing
from cudaprof.compiler.ptx import Function, read_functions
from cudaprof.compiler.source_text import SourceTexts
from cudaprof.compiler.toolkit import last_words, run_tool
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress


@dataclass(frozen=True, eq=False)
class Inspection:
    ptx: Listing
    sass: Listing
    fates: Fates


def inspect(build: Build, progress: Progress, unoptimised: bool = False) -> Inspection:
    """Reads a build's code or, with `unoptimised`, that of the same source built for debugging."""
    folder = build.invocation.folder
    if unoptimised:
        invocation = replace(build.invocation, flags=(*build.invocation.flags, *UNOPTIMISED))
        build = compile_for(build.source, build.arch, invocation, progress)
    texts = SourceTexts(build.files)
    sass = sass_listing(_disassembled(build, progress), folder)

    # A line's fate is found by comparing the SASS with the PTX functions of an unoptimised build, by their symbols.
    if not _has_users_lines(sass, texts):
        # The SASS has no line information, or names the files in some other way. Compared with an
        # unoptimised build, every line would seem to have lost its code, so nothing is compared.
        baseline_functions = {}
    elif unoptimised:
        baseline_functions = read_functions(build.ptx, folder)
    else:
        baseline_functions = unoptimised_functions(build.source, build.arch, build.invocation, progress)

    progress.report("Reading the code")
    return Inspection(
        ptx=ptx_listing(build.ptx, folder, texts),
        sass=sass,
        fates=fates(build.kernels, sass, _without_library_kernels(baseline_functions, texts), texts),
    )


def _has_users_lines(sass: Listing, texts: SourceTexts) -> bool:
    return any(texts.has(place.file) for row in sass.rows for place in row.places)


def _without_library_kernels(functions: dict[str, Function], texts: SourceTexts) -> dict[str, Function]:
    kept = {}
    for symbol, function in functions.items():
        is_users = function.place and texts.has(function.place.file)
        if is_users or not function.is_kernel:
            kept[symbol] = function
    return kept


def _disassembled(build: Build, progress: Progress) -> list[str]:
    with TemporaryDirectory(prefix="cudaprof-") as scratch:
        cubin = Path(scratch, "out.cubin")
        cubin.write_bytes(build.cubin)
        succeeded, output = run_tool("nvdisasm", ["-c", "-gi", str(cubin)], progress)
    if not succeeded:
        raise CudaprofError(f"nvdisasm cannot read the code for {build.arch}. It said: {last_words(output)}")
    return output.splitlines()
