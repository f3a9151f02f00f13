"""The files needed to record on another machine. They come from this installation, or from the user's Linux wheels."""

import os
import platform
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path

from cudaprof.collector import cupti
from cudaprof.errors import CudaprofError

WHEELS_VARIABLE = "CUDAPROF_WHEELS"
AGENT = "cudaprof-agent"
COLLECTOR = (cupti.COLLECTOR.name, cupti.PRELOAD.name)
# The contents of files, by their names.
Files = dict[str, bytes]


def own_files(names: Sequence[str], machine: str) -> Files:
    """Returns these files of cudaprof for a `machine`, which is what `uname -m` prints there."""
    wheel = "cudaprof, as `pip wheel --no-deps .` builds it on such a machine"
    return _files(names, machine, cupti.LIBRARIES, wheel)


def cupti_files(major: int, machine: str, companions: Sequence[str] = ()) -> Files:
    """Returns CUPTI for a `machine`, with the `companions`: libraries that CUPTI loads from its own folder."""
    name = f"libcupti.so.{major}"
    installed = cupti.installed_cupti([major])
    # Only a library that the user chose with CUDAPROF_CUPTI can have another name.
    if installed and installed.name != name and _is_like_ours(machine):
        return {name: installed.read_bytes()}
    package = "nvidia-cuda-cupti-cu12" if major == 12 else "nvidia-cuda-cupti"
    wheel = f"CUPTI {major}, from `pip download --no-deps --platform manylinux_2_25_{machine} {package}`"
    folder = installed.parent if installed else None
    return _files([name, *companions], machine, folder, wheel)


def _is_like_ours(machine: str) -> bool:
    return sys.platform == "linux" and platform.machine() == machine


def _files(names: Sequence[str], machine: str, folder: Path | None, wanted_wheel: str) -> Files:
    """Takes the files from the first named wheel that has them all, or else from `folder` on this machine.

    `wanted_wheel` describes, for the error message, the wheel that would have them.
    """
    for path in os.environ.get(WHEELS_VARIABLE, "").split(os.pathsep):
        if path:
            files = _files_in_wheel(Path(path), names, machine)
            if files.keys() == set(names):
                return files
    if folder and _is_like_ours(machine) and all((folder / name).is_file() for name in names):
        return {name: (folder / name).read_bytes() for name in names}
    raise CudaprofError(
        f"There is no {names[0]} here for Linux on {machine}. "
        f"With --wheel or {WHEELS_VARIABLE}, name a wheel of {wanted_wheel}."
    )


def _files_in_wheel(path: Path, names: Sequence[str], machine: str) -> Files:
    """Returns the named files that the wheel has. A wheel for another system or CPU gives none."""
    try:
        with zipfile.ZipFile(path) as wheel:
            if "linux" not in path.name or not path.stem.endswith(machine):
                return {}
            members = {Path(member).name: member for member in wheel.namelist()}
            return {name: wheel.read(members[name]) for name in names if name in members}
    except zipfile.BadZipFile as error:
        raise CudaprofError(f"{path} is no wheel, or is damaged: {error}.") from error
