"""Which collectors this machine and its devices can serve."""

from collections.abc import Sequence

from cudaprof.collector import cupti
from cudaprof.collector.injection import require_collector
from cudaprof.collector.settings import Collector
from cudaprof.errors import CudaprofError
from cudaprof.hardware.gpu import Gpu
from cudaprof.readers.nvidia_programs import NSYS

OLDEST_FOR_CUPTI_13 = (7, 5)


def unavailable_collectors(gpus: Sequence[Gpu]) -> dict[Collector, str]:
    """Each with the reason."""
    reasons = {}
    for collector, require in ((Collector.CUPTI, lambda: _require_ours(gpus)), (Collector.NSYS, NSYS.find)):
        try:
            require()
        except CudaprofError as error:
            reasons[collector] = str(error)
    return reasons


def _require_ours(gpus: Sequence[Gpu]) -> None:
    require_collector()
    if problem := cupti.machine_problem():
        raise CudaprofError(problem.message)
    too_old = gpus and all((gpu.compute_capability or OLDEST_FOR_CUPTI_13) < OLDEST_FOR_CUPTI_13 for gpu in gpus)
    if too_old and str(cupti.find_cupti()).endswith(".so.13"):
        raise CudaprofError(
            f"CUPTI 13 needs compute capability 7.5 or later, which {gpus[0].name} lacks. "
            "Run `pip install nvidia-cuda-cupti-cu12`, and set CUDAPROF_CUPTI to its libcupti.so.12."
        )
