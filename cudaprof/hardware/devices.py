"""The GPUs of this machine: what they can do, and how they are now."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from cudaprof.errors import CudaprofError
from cudaprof.hardware import driver, probe
from cudaprof.hardware.gpu import Gpu

PROBE_LIMIT_S = 60


class NoDriver(CudaprofError):
    """This machine has no NVIDIA driver, so it has no devices to show."""


@dataclass(frozen=True)
class Machine:
    """This machine's GPUs. `source` names the library that reported their attributes."""

    source: str
    gpus: tuple[Gpu, ...]


def find_gpus(environment: Mapping[str, str] | None = None) -> Machine:
    """Lists the GPUs. A child process asks, since a process that has started CUDA holds the driver and cannot fork."""
    if driver.cuda_version() is None:
        raise NoDriver("No NVIDIA driver was found on this machine.")
    try:
        done = subprocess.run(
            [sys.executable, "-P", probe.__file__],
            env=os.environ | dict(environment or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PROBE_LIMIT_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise CudaprofError(f"The driver did not answer in {PROBE_LIMIT_S} s. Check that nvidia-smi works.") from None
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise CudaprofError(f"The devices cannot be listed ({cause}). Check nvidia-smi and CUDA_VISIBLE_DEVICES.")
    answer = json.loads(done.stdout.splitlines()[-1])  # The probe prints its answer last, as one line.
    return Machine(answer["source"], with_state([Gpu(**gpu) for gpu in answer["devices"]]))


def with_state(gpus: Sequence[Gpu]) -> tuple[Gpu, ...]:
    """Returns the GPUs with their present clocks, memory use and so on, as far as NVML tells them."""
    import pynvml

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return tuple(replace(gpu, state={}) for gpu in gpus)
    try:
        return tuple(replace(gpu, state=_state(pynvml, gpu.identity)) for gpu in gpus)
    finally:
        pynvml.nvmlShutdown()


def _state(nvml: Any, identity: str) -> dict[str, int | str]:
    readings: dict[str, Callable[[Any], int | str]] = {
        "driver_version": lambda _: nvml.nvmlSystemGetDriverVersion(),
        "sm_clock_mhz": lambda gpu: nvml.nvmlDeviceGetClockInfo(gpu, nvml.NVML_CLOCK_SM),
        "memory_clock_mhz": lambda gpu: nvml.nvmlDeviceGetClockInfo(gpu, nvml.NVML_CLOCK_MEM),
        "memory_used_bytes": lambda gpu: nvml.nvmlDeviceGetMemoryInfo(gpu, nvml.nvmlMemory_v2).used,
        "memory_free_bytes": lambda gpu: nvml.nvmlDeviceGetMemoryInfo(gpu, nvml.nvmlMemory_v2).free,
        "utilization_percent": lambda gpu: nvml.nvmlDeviceGetUtilizationRates(gpu).gpu,
        "power_mw": nvml.nvmlDeviceGetPowerUsage,
        "power_limit_mw": nvml.nvmlDeviceGetEnforcedPowerLimit,
        "temperature_c": lambda gpu: nvml.nvmlDeviceGetTemperature(gpu, nvml.NVML_TEMPERATURE_GPU),
    }
    state = {}
    for prefix in ("GPU", "MIG"):  # The identity may be that of a whole GPU, or of a partition of one.
        try:
            handle = nvml.nvmlDeviceGetHandleByUUID(f"{prefix}-{identity}")
        except nvml.NVMLError:
            continue
        for key, read in readings.items():
            with suppress(nvml.NVMLError):  # Not every device has every reading.
                state[key] = read(handle)
        break
    return state
