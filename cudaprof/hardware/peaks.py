"""The most floating-point operations that a GPU can do in a second, with dense operands and sums in full precision."""

import re
from enum import StrEnum

from cudaprof.hardware.gpu import Gpu


class Arithmetic(StrEnum):
    """A type of operands, on the quickest units that take it. Only FP32 never runs on tensor cores."""

    FP64 = "FP64"
    FP32 = "FP32"
    TF32 = "TF32"
    FP16 = "FP16"
    BF16 = "BF16"
    FP8 = "FP8"
    INT8 = "INT8"


_HERTZ_PER_KILOHERTZ = 1000
# The operations of one multiprocessor in one cycle, by compute capability. A multiply-add is two.
_PER_CYCLE: dict[tuple[int, int], dict[str, int]] = {
    (6, 0): {"FP64": 64, "FP32": 128},
    (6, 1): {"FP64": 8, "FP32": 256},
    (7, 0): {"FP64": 64, "FP32": 128, "FP16": 1024},
    (7, 5): {"FP64": 4, "FP32": 128, "FP16": 1024, "INT8": 2048},
    (8, 0): {"FP64": 128, "FP32": 128, "TF32": 1024, "FP16": 2048, "BF16": 2048, "INT8": 4096},
    (8, 6): {"FP64": 4, "FP32": 256, "TF32": 512, "FP16": 1024, "BF16": 1024, "INT8": 2048},
    (8, 9): {"FP64": 4, "FP32": 256, "TF32": 512, "FP16": 1024, "BF16": 1024, "FP8": 2048, "INT8": 2048},
    (9, 0): {"FP64": 256, "FP32": 256, "TF32": 2048, "FP16": 4096, "BF16": 4096, "FP8": 8192, "INT8": 8192},
    (10, 0): {"FP64": 128, "FP32": 256, "TF32": 4096, "FP16": 8192, "BF16": 8192, "FP8": 16384, "INT8": 16384},
    (10, 3): {"FP32": 256, "TF32": 4096, "FP16": 8192, "BF16": 8192, "FP8": 16384},
    (12, 0): {"FP64": 4, "FP32": 256, "TF32": 512, "FP16": 1024, "BF16": 1024, "FP8": 2048, "INT8": 2048},
}
# On these models, tensor cores that sum in FP32 run at half the rate of their architecture.
_HALVED_MODELS = re.compile(r"GeForce|\bL40\b")
_HALVED = (Arithmetic.TF32, Arithmetic.FP16, Arithmetic.BF16)
# These models lack tensor cores, or are throttled by amounts that no attribute tells. Only their FP32 peak is known.
_RESTRICTED_MODELS = re.compile(r"\b(GTX|CMP|MX\d+|T\d{3,4}|H20|L20|L2)\b")
# These are throttled in one type only, or have a rate in it that depends on the instruction.
_UNKNOWN_IN_TYPE = {Arithmetic.FP64: re.compile(r"\bH800\b"), Arithmetic.FP8: _HALVED_MODELS}


def peak_flops(gpu: Gpu, arithmetic: Arithmetic) -> float | None:
    """Returns the peak at the GPU's highest clock, or None if the GPU's facts do not tell it."""
    multiprocessors = gpu.attributes.get("multiprocessor_count")
    clock_khz = gpu.attributes.get("clock_rate")
    if not (gpu.compute_capability and gpu.name and multiprocessors and clock_khz):
        return None
    per_cycle = _PER_CYCLE.get(gpu.compute_capability, {}).get(arithmetic)
    if per_cycle is None or _is_restricted(gpu.name, arithmetic):
        return None
    if arithmetic in _HALVED and _HALVED_MODELS.search(gpu.name):
        per_cycle //= 2
    return float(per_cycle * multiprocessors * clock_khz * _HERTZ_PER_KILOHERTZ)


def _is_restricted(model: str, arithmetic: Arithmetic) -> bool:
    if arithmetic in _UNKNOWN_IN_TYPE and _UNKNOWN_IN_TYPE[arithmetic].search(model):
        return True
    return arithmetic is not Arithmetic.FP32 and bool(_RESTRICTED_MODELS.search(model))
