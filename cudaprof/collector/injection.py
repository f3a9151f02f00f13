"""The environment that loads our collector into a program. native/settings.h reads it."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.collector import cupti
from cudaprof.collector.command import Command
from cudaprof.collector.counting import MOST_CONFIGURATIONS, WAITING_WORDS
from cudaprof.collector.settings import Settings
from cudaprof.collector.spool_folder import SpoolFolder
from cudaprof.errors import CudaprofError


def require_collector() -> None:
    if not (cupti.COLLECTOR.exists() and cupti.PRELOAD.exists()):
        raise CudaprofError("This cudaprof was built without its collector. Install g++, then install cudaprof again.")


@contextmanager
def injected(command: Command, settings: Settings, spool: SpoolFolder, started_ns: int) -> Iterator[Command]:
    selection = settings.selection
    from_ns, until_ns = selection.span_ns(started_ns)
    # The collector can only count to the limit itself when no other condition decides which kernels count.
    counts = selection.take_kernels and not (from_ns or selection.nvtx_range or selection.profiler_api)
    with ExitStack() as stack:
        preload = cupti.PRELOAD
        if re.search(r"[\s:]", str(preload)):  # LD_PRELOAD has no quoting.
            preload = Path(stack.enter_context(TemporaryDirectory(prefix="cudaprof-")), preload.name)
            preload.symlink_to(cupti.PRELOAD)
        inherited = command.environment
        variables = {
            "CUDA_INJECTION64_PATH": cupti.COLLECTOR,
            "NVTX_INJECTION64_PATH": cupti.COLLECTOR,
            "LD_PRELOAD": ":".join(filter(None, (inherited.get("LD_PRELOAD"), str(preload)))),
            # AddressSanitizer otherwise refuses to start behind a preloaded library.
            "ASAN_OPTIONS": ":".join(filter(None, ("verify_asan_link_order=0", inherited.get("ASAN_OPTIONS")))),
            "CUDAPROF_SPOOL": spool.path.absolute(),
            "CUDAPROF_CUPTI": cupti.find_cupti(),
            "CUDAPROF_ALL_API_CALLS": int(settings.all_api_calls),
            "CUDAPROF_NVTX_RANGE": selection.nvtx_range,
            "CUDAPROF_PROFILER_API": int(selection.profiler_api),
            "CUDAPROF_FROM_NS": from_ns,
            "CUDAPROF_UNTIL_NS": until_ns,
            "CUDAPROF_MOST_KERNELS": counts and selection.skip_kernels + (selection.take_kernels or 0),
        }
        if counting := settings.counting:
            variables |= {
                "CUDAPROF_SET_METRICS": " ".join(counting.set_metrics),
                "CUDAPROF_NAMED_METRICS": " ".join(counting.named_metrics),
                "CUDAPROF_COUNTED_WORDS": counting.kernels,
                "CUDAPROF_WAITING_WORDS": " ".join(WAITING_WORDS),
                "CUDAPROF_SKIP_LAUNCHES": counting.skip,
                "CUDAPROF_TAKE_LAUNCHES": counting.take,
                "CUDAPROF_MOST_CONFIGURATIONS": counting.take and MOST_CONFIGURATIONS,
            }
        yield replace(command, environment=inherited | {key: str(value) for key, value in variables.items() if value})
