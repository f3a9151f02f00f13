"""Runs nvcc on a source, here or on the remote host that the source belongs to."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.compiler.build_settings import Invocation
from cudaprof.compiler.diagnostics import CompileError, read_diagnostics
from cudaprof.compiler.host_toolkit import KEPT_PREPROCESSED, KEPT_PTX, nvcc_on_host
from cudaprof.compiler.toolkit import run_tool
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import HostSources

_DEVICE_DEBUG_FLAGS = {"-G", "--device-debug"}
_CHARACTERS_UNSAFE_IN_INCLUDE = '"\n\\'


@dataclass(frozen=True)
class NvccRun:
    """The file that nvcc made, and what it printed."""

    product: Path
    output: str

    @property
    def kept_ptx(self) -> Path:
        return self.product.with_name(KEPT_PTX)

    @property
    def kept_preprocessed(self) -> Path:
        return self.product.with_name(KEPT_PREPROCESSED)


@contextmanager
def run_nvcc(
    source: Path,
    invocation: Invocation,
    phase_flags: Sequence[str],
    product_name: str | Path,
    progress: Progress,
) -> Iterator[NvccRun]:
    """Compiles into a scratch folder, which lasts as long as the context, or raises `CompileError`.

    `product_name` names the output file in that folder. For a remote source it may instead be an absolute
    path among the `HostSources`, and the output then stays on the host.
    """
    if any(character in str(source.absolute()) for character in _CHARACTERS_UNSAFE_IN_INCLUDE):
        raise CudaprofError(f"{source} cannot be compiled: its path has a quotation mark, a backslash or a line break.")
    flags = [*phase_flags, *invocation.flags]
    if _DEVICE_DEBUG_FLAGS.isdisjoint(flags):
        flags.append("-lineinfo")

    folder = invocation.folder
    with TemporaryDirectory(prefix="cudaprof-") as scratch:
        product = Path(scratch, product_name)
        if sources := HostSources.holding(source):
            succeeded, output = nvcc_on_host(sources, source, flags, folder, product, progress)
        else:
            succeeded, output = _nvcc_here(source, flags, folder, product, progress)
        if not succeeded:
            diagnostics = read_diagnostics(output, folder)
            named_files = [diagnostic.file for diagnostic in diagnostics if diagnostic.file]
            fetch_named_files(source, named_files, progress)
            raise CompileError(source, diagnostics, output)
        yield NvccRun(product, output)


def _nvcc_here(source: Path, flags: list[str], folder: Path, product: Path, progress: Progress) -> tuple[bool, str]:
    """Returns whether the product was made, and what nvcc printed."""
    if not folder.is_dir():
        raise CudaprofError(f"nvcc is to run in {folder}, which does not exist. Configure the build again.")
    # nvcc hands its paths to a shell, so it is given a file of ours that only includes the source.
    unit = product.with_name("unit.cu")
    unit.write_bytes(b'#include "%b"\n' % bytes(source.absolute()))
    arguments = ["--keep", f"--keep-dir={product.parent}", *flags, str(unit), "-o", str(product)]
    succeeded, output = run_tool("nvcc", arguments, progress, folder)
    return succeeded and product.exists(), output


def fetch_named_files(source: Path, files: Iterable[Path], progress: Progress) -> None:
    """Downloads the files that the compiler named, if the source belongs to a remote host.

    A source can name any path with `#line`, so the paths themselves must not choose the host.
    """
    if sources := HostSources.holding(source):
        sources.fetch(files, progress)
