"""Finds the collector's libraries, and a CUPTI that suits the driver."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cudaprof.hardware import driver
from cudaprof.trace.manifest import Problem

LIBRARIES = Path(__file__).parent / "lib"
COLLECTOR = LIBRARIES / "libcudaprof.so"
PRELOAD = LIBRARIES / "libcudaprof_preload.so"
CUPTI_MAJORS = (13, 12)
TOOLKIT = Path("/usr/local/cuda")

NO_DRIVER = Problem(
    "no_driver",
    "No NVIDIA driver was found (libcuda.so.1), so nothing can be recorded on this machine. "
    "Install the driver or, in a container, pass the GPU in (docker run --gpus all).",
)


def no_driver(host: str | None) -> Problem:
    return replace(NO_DRIVER, message=NO_DRIVER.message.replace("this machine", host or "this machine"))


def find_cupti() -> Path | None:
    """The newest that the driver can serve. A program that has loaded its own keeps that one."""
    version = driver.cuda_version()
    return installed_cupti([major for major in CUPTI_MAJORS if version is None or major <= version.major])


def installed_cupti(majors: Sequence[int]) -> Path | None:
    if chosen := os.environ.get("CUDAPROF_CUPTI"):
        return Path(chosen).absolute()
    folders = [Path(entry, "nvidia", package, "lib") for entry in sys.path for package in ("cu13", "cuda_cupti")]
    for toolkit in filter(None, (os.environ.get("CUDA_HOME"), str(TOOLKIT))):
        folders += [Path(toolkit, "lib64"), Path(toolkit, "extras/CUPTI/lib64")]
    candidates = (folder.absolute() / f"libcupti.so.{major}" for major in majors for folder in folders)
    return next(filter(Path.is_file, candidates), None)


def machine_problem() -> Problem | None:
    """What is likely to keep our collector from recording here."""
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
