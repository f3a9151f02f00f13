"""The environment that loads our collector into a program. native/settings.h reads it."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from cudaprof.collector import cupti
from cudaprof.collector.command import Command
from cudaprof.collector.options.values import option_variables
from cudaprof.collector.passes import Pass
from cudaprof.collector.settings import Settings
from cudaprof.collector.spool_folder import SpoolFolder
from cudaprof.errors import CudaprofError
from cudaprof.trace.selection import Selection

# Variables that are lists, which the program may need for itself. Our entries are appended to the program's.
LIST_VARIABLES = ("LD_PRELOAD", "ASAN_OPTIONS")
# Variables that are times by the clock of the program's machine.
TIME_VARIABLES = ("CUDAPROF_FROM_NS", "CUDAPROF_UNTIL_NS")


@dataclass(frozen=True)
class Places:
    """The paths of our libraries and of the spool folder, where the collector writes, as the program sees them."""

    collector: PurePath
    preload: PurePath
    cupti: PurePath | None
    spool: PurePath

    @classmethod
    def in_folder(cls, libraries: PurePath, cupti_library: PurePath, spool: PurePath) -> "Places":
        """Returns the places for a copy of our libraries in the folder `libraries`."""
        if not can_be_preloaded(libraries):
            raise CudaprofError(f"The collector cannot be loaded from {libraries}, which has a space or a colon.")
        return cls(
            collector=libraries / cupti.COLLECTOR.name,
            preload=libraries / cupti.PRELOAD.name,
            cupti=cupti_library,
            spool=spool,
        )


def require_collector() -> None:
    if not (cupti.COLLECTOR.exists() and cupti.PRELOAD.exists()):
        raise CudaprofError("This cudaprof was built without its collector. Install g++, then install cudaprof again.")


def can_be_preloaded(path: object) -> bool:
    """Returns whether LD_PRELOAD, which has no quoting, can name this path."""
    return not re.search(r"[\s:]", str(path))


@contextmanager
def injected(
    command: Command, settings: Settings, extra_pass: Pass | None, spool: SpoolFolder, started_ns: int
) -> Iterator[Command]:
    """Gives the command with the collector's variables. The program must end before the context does."""
    with ExitStack() as stack:
        preload = cupti.PRELOAD
        if not can_be_preloaded(preload):  # Reach the library through a link in a temporary folder.
            scratch = stack.enter_context(TemporaryDirectory(prefix="cudaprof-"))
            preload = Path(scratch, preload.name)
            preload.symlink_to(cupti.PRELOAD)
        places = Places(
            collector=cupti.COLLECTOR, preload=preload, cupti=cupti.find_cupti(), spool=spool.path.absolute()
        )
        added = variables(settings, places, extra_pass, started_ns)
        for name in LIST_VARIABLES:
            if inherited := command.environment.get(name):
                added[name] = f"{inherited}:{added[name]}"
        yield replace(command, environment=command.environment | added)


def variables(
    settings: Settings, places: Places, extra_pass: Pass | None = None, started_ns: int = 0
) -> dict[str, str]:
    """Returns the variables for a timed run, or for an extra pass.

    Without `started_ns`, the `TIME_VARIABLES` count from the program's start.
    """
    from_ns, until_ns = settings.selection.span_ns(started_ns)
    values: dict[str, object] = {
        "CUDA_INJECTION64_PATH": places.collector,
        "NVTX_INJECTION64_PATH": places.collector,
        "LD_PRELOAD": places.preload,
        # AddressSanitizer would refuse to start behind a preloaded library.
        "ASAN_OPTIONS": "verify_asan_link_order=0",
        "CUDAPROF_SPOOL": places.spool,
        "CUDAPROF_CUPTI": places.cupti,
        **option_variables(settings),
        "CUDAPROF_FROM_NS": from_ns,
        "CUDAPROF_UNTIL_NS": until_ns,
        "CUDAPROF_MOST_KERNELS": _most_kernels(settings.selection),
    }
    if extra_pass:
        values.update(extra_pass.variables(settings))
    return {name: str(value) for name, value in values.items() if value}


def _most_kernels(selection: Selection) -> int | None:
    """Returns after how many kernels the collector may stop.

    The collector can count to the limit itself only if no other condition decides which kernels count.
    """
    has_other_condition = selection.delay_s or selection.nvtx_range or selection.profiler_api
    if selection.take_kernels is None or has_other_condition:
        return None
    return selection.skip_kernels + selection.take_kernels
