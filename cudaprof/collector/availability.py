"""Which collectors this machine and its devices can serve."""

from collections.abc import Sequence

from cudaprof.collector import cupti
from cudaprof.collector.injection import require_collector
from cudaprof.collector.settings import Collector
from cudaprof.errors import CudaprofError
from cudaprof.hardware.gpu import Gpu
from cudaprof.readers.nvidia_programs import NSYS

OLDEST_FOR_CUPTI_13 = (7, 5)  # A compute capability.


def unavailable_collectors(gpus: Sequence[Gpu]) -> dict[Collector, str]:
    """Returns the collectors that cannot record here, each with the reason."""
    reasons = {}
    try:
        _require_cupti_collector(gpus)
    except CudaprofError as error:
        reasons[Collector.CUPTI] = str(error)
    try:
        NSYS.find()
    except CudaprofError as error:
        reasons[Collector.NSYS] = str(error)
    return reasons


def _is_too_old_for_cupti_13(gpu: Gpu) -> bool:
    return gpu.compute_capability is not None and gpu.compute_capability < OLDEST_FOR_CUPTI_13


def _require_cupti_collector(gpus: Sequence[Gpu]) -> None:
    require_collector()
    if problem := cupti.machine_problem():
        raise CudaprofError(problem.message)
    are_all_too_old = bool(gpus) and all(_is_too_old_for_cupti_13(gpu) for gpu in gpus)
    if are_all_too_old and str(cupti.find_cupti()).endswith(".so.13"):
        raise CudaprofError(
            f"CUPTI 13 needs compute capability 7.5 or later, which {gpus[0].name} lacks. "
            "Run `pip install nvidia-cuda-cupti-cu12`, and set CUDAPROF_CUPTI to its libcupti.so.12."
        )
