"""Disassembles the functions that the stall pass sampled, and finds the text of their source lines.

The source files of another host are read there when its spools are fetched, and kept in a file beside the spools.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from cudaprof.compiler.disassembly import SassInstruction, has_line_information
from cudaprof.errors import CudaprofError
from cudaprof.readers.destination import blaming
from cudaprof.readers.spool.early_sass import instructions_of, sampled_symbols
from cudaprof.readers.spool.header import read_header
from cudaprof.readers.spool.python_kernels import PythonProgram
from cudaprof.readers.spool.records import RecordKind, SpoolFile
from cudaprof.symbols.shell import Shell
from cudaprof.system.files import write_durably
from cudaprof.system.progress import Progress
from cudaprof.system.remote.ssh import Host, shell_words
from cudaprof.trace.ownership import is_generated, is_library_source

SOURCES_FILE = "cudaprof-kernel-sources.json"
_MOST_SOURCE_BYTES = 1 << 22
_MOST_DISASSEMBLERS = 16
# Of a library's cubin, which has hundreds of kernels, only the SASS of the sampled ones is kept.
_LARGEST_KEPT_CUBIN = 1 << 17
_LARGEST_KEPT_CUBIN_WITH_LINES = 1 << 24
# PyTorch writes the source of an inline extension there while the program runs.
_EXTENSIONS_FOLDER = "/torch_extensions/"

# The lines of each file, by its path.
Sources = Mapping[str, Sequence[str]]


@dataclass
class SampledModule:
    """A cubin with sampled functions. `failure` says why it has no instructions. `cubin` is None if it is too large."""

    id: int
    symbols: set[str]
    cubin: bytes | None = None
    instructions: list[SassInstruction] = field(default_factory=list)
    failure: str | None = "CUPTI did not hand over its code."

    def read(self, cubin: bytes, progress: Progress) -> None:
        largest = _LARGEST_KEPT_CUBIN_WITH_LINES if has_line_information(cubin) else _LARGEST_KEPT_CUBIN
        if len(cubin) <= largest:
            self.cubin = cubin
        try:
            self.instructions = instructions_of(cubin, self.symbols, progress)
            self.failure = None
        except CudaprofError as error:
            self.failure = str(error)


def sampled_modules(spool: SpoolFile, progress: Progress, only_with_lines: bool = False) -> list[SampledModule]:
    """Returns the modules that have samples or counts. They are disassembled side by side, as each takes 0.3 s."""
    symbols = sampled_symbols(spool)
    modules = {cubin_id: SampledModule(cubin_id, symbols[cubin_id]) for cubin_id in sorted(symbols)}
    with ThreadPoolExecutor(_MOST_DISASSEMBLERS) as pool:
        readings = []
        for cubin_id, cubin in spool.undecoded_texts(RecordKind.CUBIN):
            if cubin_id in modules and (not only_with_lines or has_line_information(cubin)):
                readings.append(pool.submit(modules[cubin_id].read, cubin, progress))
        for reading in readings:
            reading.result()
    progress.check()
    return list(modules.values())


def sources_of(
    modules: Iterable[SampledModule], program: PythonProgram, spool_path: Path, start_ns: int, progress: Progress
) -> Sources:
    """Returns the source files of these modules, as they read when the process began at `start_ns`."""
    fetched = _fetched_sources(spool_path)
    if fetched is not None:
        return fetched
    return _read_sources(modules, program, start_ns, Shell(None, progress))


def _fetched_sources(spool_path: Path) -> Sources | None:
    try:
        return msgspec.json.decode(spool_path.with_name(SOURCES_FILE).read_bytes(), type=dict[str, list[str]])
    except (OSError, ValueError):
        return None


def fetch_sources(spools: Sequence[Path], host: Host, progress: Progress) -> None:
    """Reads, on their host, the kernels' source files for spools that were copied from there into one folder."""
    for path, start_ns in _stall_spools(spools):
        with path.open("rb") as file, blaming(path):
            spool = SpoolFile(file)
            modules = sampled_modules(spool, progress, only_with_lines=True)
            program = PythonProgram.of(spool)
        sources = dict(_fetched_sources(path) or {})
        sources.update(_read_sources(modules, program, start_ns, Shell(host, progress)))
        write_durably(path.with_name(SOURCES_FILE), msgspec.json.encode(sources))


def _stall_spools(paths: Sequence[Path]) -> Iterator[tuple[Path, int]]:
    """Gives each spool that has samples of stalls, with the start of its process."""
    for path in paths:
        if header := read_header(path):
            with path.open("rb") as file, blaming(path):
                has_samples = SpoolFile(file).count(RecordKind.STALL_SAMPLES) > 0
            if has_samples:
                yield path, header.start_ns


def _read_sources(modules: Iterable[SampledModule], program: PythonProgram, start_ns: int, shell: Shell) -> Sources:
    """Returns the files that are no library's, and the Python files that may be their kernels' true source."""
    files = {place.file for module in modules for instruction in module.instructions for place in instruction.places}
    wanted = sorted(str(file) for file in files if not is_library_source(str(file)))
    sources = dict(_read_files([file for file in wanted if file.startswith("/")], start_ns, shell))
    sources.update(_read_files(program.further_files(wanted, sources, shell), start_ns, shell))
    return sources


def _read_files(files: Iterable[str], start_ns: int, shell: Shell) -> Iterator[tuple[str, list[str]]]:
    """Gives the lines of each file. One that was edited since `start_ns` is left out."""
    for file in files:
        word = shell_words(file)
        output = shell.output(f"test -f {word} && stat -L -c %Y {word} && head -c {_MOST_SOURCE_BYTES} {word}")
        changed_s, *lines = output.split("\n")
        if not changed_s.isdecimal():
            continue
        if int(changed_s) * 10**9 <= start_ns or is_generated(file) or _EXTENSIONS_FOLDER in file:
            yield file, [line.rstrip() for line in lines]
