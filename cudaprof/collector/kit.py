"""The files that record on another machine: from this installation, or from Linux wheels that the user names."""

import os
import platform
import sys
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from cudaprof.collector import cupti
from cudaprof.errors import CudaprofError

WHEELS = "CUDAPROF_WHEELS"
AGENT = "cudaprof-agent"
COLLECTOR = (cupti.COLLECTOR.name, cupti.PRELOAD.name)
# CUPTI loads these from its own folder, and only for counters.
_FOR_COUNTERS = ("libnvperf_host.so", "libnvperf_target.so")
Files = dict[str, bytes]


def own_files(names: Sequence[str], machine: str) -> Files:
    """`machine` is what `uname -m` prints there."""
    return _files(names, machine, cupti.LIBRARIES, "cudaprof, as `pip wheel --no-deps .` builds it on such a machine")


def cupti_files(major: int, machine: str, for_counters: bool) -> Files:
    name, installed = f"libcupti.so.{major}", cupti.installed_cupti([major])
    package = "nvidia-cuda-cupti" + "-cu12" * (major == 12)
    if installed and installed.name != name and _is_like_ours(machine):  # The user chose it.
        return {name: installed.read_bytes()}
    remedy = f"CUPTI {major}, from `pip download --no-deps --platform manylinux_2_25_{machine} {package}`"
    return _files([name, *_FOR_COUNTERS * for_counters], machine, installed and installed.parent, remedy)


def _is_like_ours(machine: str) -> bool:
    return sys.platform == "linux" and platform.machine() == machine


def _files(names: Sequence[str], machine: str, installed: Path | None, wanted: str) -> Files:
    for found in _in_wheels(names, machine):
        if found.keys() == set(names):
            return found
    if installed and _is_like_ours(machine) and all((installed / name).is_file() for name in names):
        return {name: (installed / name).read_bytes() for name in names}
    raise CudaprofError(
        f"There is no {names[0]} here for Linux on {machine}. With --wheel or {WHEELS}, name a wheel of {wanted}."
    )


def _in_wheels(names: Sequence[str], machine: str) -> Iterator[Files]:
    for path in map(Path, filter(None, os.environ.get(WHEELS, "").split(os.pathsep))):
        try:
            with zipfile.ZipFile(path) as wheel:
                if "linux" in path.name and path.stem.endswith(machine):
                    yield {Path(each).name: wheel.read(each) for each in wheel.namelist() if Path(each).name in names}
        except zipfile.BadZipFile as error:
            raise CudaprofError(f"{path} is no wheel, or is damaged: {error}.") from error
