"""Finds the collector's libraries, and a CUPTI that suits the driver."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from cudaprof.hardware import driver
from cudaprof.trace.manifest import Problem

LIBRARIES = Path(__file__).parent / "lib"
COLLECTOR = LIBRARIES / "libcudaprof.so"
PRELOAD = LIBRARIES / "libcudaprof_preload.so"
# The newest first.
CUPTI_MAJORS = (13, 12)
TOOLKIT = Path("/usr/local/cuda")


def no_driver(host: str | None) -> Problem:
    """Returns the problem of a missing driver on `host`, or on this machine if that is None."""
    return Problem(
        "no_driver",
        f"No NVIDIA driver was found (libcuda.so.1), so nothing can be recorded on {host or 'this machine'}. "
        "Install the driver or, in a container, pass the GPU in (docker run --gpus all).",
    )


NO_DRIVER = no_driver(None)


def majors_for(driver_major: int | None) -> list[int]:
    """Returns the versions of CUPTI that a driver serves, the newest first. Without a driver, any may do."""
    return [major for major in CUPTI_MAJORS if driver_major is None or major <= driver_major]


def find_cupti() -> Path | None:
    """Returns the newest CUPTI that the driver can serve. A program that has loaded a CUPTI keeps its own."""
    version = driver.cuda_version()
    return installed_cupti(majors_for(version.major if version else None))


def installed_cupti(majors: Sequence[int]) -> Path | None:
    """Returns the library that the user chose, or else the first of these versions that is installed."""
    if chosen := os.environ.get("CUDAPROF_CUPTI"):
        return Path(chosen).absolute()
    for major in majors:
        for folder in _library_folders():
            library = folder.absolute() / f"libcupti.so.{major}"
            if library.is_file():
                return library
    return None


def _library_folders() -> Iterator[Path]:
    """Yields the folders of NVIDIA's Python packages, then those of the toolkits."""
    for entry in sys.path:
        yield Path(entry, "nvidia/cu13/lib")
        yield Path(entry, "nvidia/cuda_cupti/lib")
    for toolkit in (os.environ.get("CUDA_HOME"), TOOLKIT):
        if toolkit:
            yield Path(toolkit, "lib64")
            yield Path(toolkit, "extras/CUPTI/lib64")


def machine_problem() -> Problem | None:
    """Returns what is likely to keep our collector from recording on this machine, if anything."""
    version = driver.cuda_version()
    if version is None:
        return NO_DRIVER
    if version.major < min(CUPTI_MAJORS):
        message = f"The driver is too old: it supports CUDA {version}, and 12.0 is needed. Update it to 525 or later."
        return Problem("driver_too_old", message)
    if find_cupti():
        return None
    if version.major == 12:
        message = (
            f"The driver is too old for CUPTI 13: it supports CUDA {version}. "
            "Run `pip install nvidia-cuda-cupti-cu12`, or update the driver to 580 or later."
        )
        return Problem("driver_too_old", message)
    return Problem("no_cupti", "CUPTI was not found. Run `pip install nvidia-cuda-cupti`.")
