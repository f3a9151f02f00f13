"""The environment that loads our collector into a program. native/settings.h reads it."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from cudaprof.collector import cupti
from cudaprof.collector.command import Command
from cudaprof.collector.counting import MOST_CONFIGURATIONS, WAITING_WORDS
from cudaprof.collector.settings import Settings
from cudaprof.collector.spool_folder import SpoolFolder
from cudaprof.errors import CudaprofError


@dataclass(frozen=True)
class Places:
    """As the program sees them."""

    collector: PurePath
    preload: PurePath
    cupti: PurePath | None
    spool: PurePath

    @classmethod
    def of(cls, libraries: PurePath, cupti_library: PurePath | None, spool: PurePath) -> "Places":
        if not can_be_preloaded(libraries):
            raise CudaprofError(f"The collector cannot be loaded from {libraries}, which has a space or a colon.")
        return cls(libraries / cupti.COLLECTOR.name, libraries / cupti.PRELOAD.name, cupti_library, spool)


def require_collector() -> None:
    if not (cupti.COLLECTOR.exists() and cupti.PRELOAD.exists()):
        raise CudaprofError("This cudaprof was built without its collector. Install g++, then install cudaprof again.")


# These are lists, which the program may need for itself. AddressSanitizer refuses to start behind a preloaded library.
LISTS = ("LD_PRELOAD", "ASAN_OPTIONS")
TIMES = ("CUDAPROF_FROM_NS", "CUDAPROF_UNTIL_NS")


def can_be_preloaded(path: object) -> bool:
    """LD_PRELOAD has no quoting."""
    return not re.search(r"[\s:]", str(path))


@contextmanager
def injected(command: Command, settings: Settings, spool: SpoolFolder, started_ns: int) -> Iterator[Command]:
    with ExitStack() as stack:
        preload = cupti.PRELOAD
        if not can_be_preloaded(preload):
            preload = Path(stack.enter_context(TemporaryDirectory(prefix="cudaprof-")), preload.name)
            preload.symlink_to(cupti.PRELOAD)
        own = variables(
            settings, Places(cupti.COLLECTOR, preload, cupti.find_cupti(), spool.path.absolute()), started_ns
        )
        own |= {key: f"{inherited}:{own[key]}" for key in LISTS if (inherited := command.environment.get(key))}
        yield replace(command, environment=command.environment | own)


def variables(settings: Settings, places: Places, started_ns: int) -> dict[str, str]:
    selection = settings.selection
    from_ns, until_ns = selection.span_ns(started_ns)
    # The collector can only count to the limit itself when no other condition decides which kernels count.
    counts = selection.take_kernels and not (from_ns or selection.nvtx_range or selection.profiler_api)
    found = {
        "CUDA_INJECTION64_PATH": places.collector,
        "NVTX_INJECTION64_PATH": places.collector,
        "LD_PRELOAD": places.preload,
        "ASAN_OPTIONS": "verify_asan_link_order=0",
        "CUDAPROF_SPOOL": places.spool,
        "CUDAPROF_CUPTI": places.cupti,
        "CUDAPROF_ALL_API_CALLS": int(settings.all_api_calls),
        "CUDAPROF_NVTX_RANGE": selection.nvtx_range,
        "CUDAPROF_PROFILER_API": int(selection.profiler_api),
        "CUDAPROF_FROM_NS": from_ns,
        "CUDAPROF_UNTIL_NS": until_ns,
        "CUDAPROF_MOST_KERNELS": counts and selection.skip_kernels + (selection.take_kernels or 0),
    }
    if counting := settings.counting:
        found |= {
            "CUDAPROF_SET_METRICS": " ".join(counting.set_metrics),
            "CUDAPROF_NAMED_METRICS": " ".join(counting.named_metrics),
            "CUDAPROF_COUNTED_WORDS": counting.kernels,
            "CUDAPROF_WAITING_WORDS": " ".join(WAITING_WORDS),
            "CUDAPROF_SKIP_LAUNCHES": counting.skip,
            "CUDAPROF_TAKE_LAUNCHES": counting.take,
            "CUDAPROF_MOST_CONFIGURATIONS": counting.take and MOST_CONFIGURATIONS,
        }
    return {key: str(value) for key, value in found.items() if value}
