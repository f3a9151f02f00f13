"""The NVIDIA driver of this machine."""

import ctypes
import sys
from dataclasses import dataclass

from cudaprof.errors import CudaprofError


@dataclass(frozen=True, order=True)
class CudaVersion:
    major: int
    minor: int

    @classmethod
    def of(cls, number: int) -> "CudaVersion":
        """Reads CUDA's way of writing a version, in which 12.6 is 12060."""
        return cls(number // 1000, number % 1000 // 10)

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


def cuda_version() -> CudaVersion | None:
    """Returns the newest CUDA that the driver supports, or None without a driver. It does not start CUDA."""
    try:
        library = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    if library.cuDriverGetVersion(ctypes.byref(version)) != 0:  # The toolkit's stub library fails here.
        return None
    return CudaVersion.of(version.value)


def device_names() -> list[str]:
    import pynvml

    try:
        pynvml.nvmlInit()
        try:
            handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
            return [pynvml.nvmlDeviceGetName(handle) for handle in handles]
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        raise CudaprofError(f"The GPUs cannot be listed ({error}). Check that nvidia-smi works.") from error
