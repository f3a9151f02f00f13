"""The agent is our small native program that runs things on another host (native/agent.h).

This module installs the agent on a host, and asks it about that machine.
"""

import hashlib
import os
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from cudaprof.collector import cupti, kit
from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError
from cudaprof.hardware.driver import CudaVersion
from cudaprof.hardware.gpu import Gpu
from cudaprof.system.progress import Progress
from cudaprof.system.remote.ssh import Host, on_host, shell_words
from cudaprof.system.remote.transfer import upload

FOLDER_VARIABLE = "CUDAPROF_HOST_FOLDER"
_USUAL_FOLDER = '"${XDG_CACHE_HOME:-$HOME/.cache}/cudaprof"'

# A host's answers are not trusted, so these patterns limit what is accepted from them.
_SYSTEM = re.compile(r"Linux (?P<machine>\w+)\n(?P<home>/.+)\n")
_PROBE = re.compile(r"(?P<cuda_version>\d{1,6})\n(?:(?P<cupti>.+)\n)?")
_DEVICE = re.compile(
    r"^(?P<uuid>[\da-f]{32})(?P<attributes>(?: [a-z]\w{0,99}=-?\d{1,18})*)\t(?P<name>.{0,255})$",
    re.MULTILINE | re.ASCII,
)
_NUMBER = re.compile(r"\d{1,9}(\.\d+)?")


class _Reading(NamedTuple):
    """One reading of a GPU's state. `factor` turns nvidia-smi's unit into ours."""

    key: str
    smi_name: str
    factor: int = 1


_READINGS = (
    _Reading("sm_clock_mhz", "clocks.sm"),
    _Reading("memory_clock_mhz", "clocks.mem"),
    _Reading("memory_used_bytes", "memory.used", 1 << 20),
    _Reading("memory_free_bytes", "memory.free", 1 << 20),
    _Reading("utilization_percent", "utilization.gpu"),
    _Reading("power_mw", "power.draw", 1000),
    _Reading("power_limit_mw", "enforced.power.limit", 1000),
    _Reading("temperature_c", "temperature.gpu"),
)


class HostCuda(NamedTuple):
    """The CUDA version of a host's driver (13000 for 13.0, 0 without one), and a CUPTI that the host has for it."""

    version: int
    cupti: PurePosixPath | None


def chosen_folder() -> str | None:
    """Returns the folder that the user wants us to use on hosts, if it is not the usual one."""
    return os.environ.get(FOLDER_VARIABLE) or None


@dataclass(frozen=True)
class Agent:
    """The agent as it is installed on a host. `machine` is what `uname -m` prints there.

    `home` holds all that we keep on the host. Its subfolder `libraries` has the agent and the collector.
    """

    host: Host
    machine: str
    home: PurePosixPath
    libraries: PurePosixPath

    @classmethod
    def on(cls, host: Host, chosen: str | None, progress: Progress) -> "Agent":
        """Installs the agent and the collector in the `chosen` folder of a host, unless they are there."""
        folder = shell_words(on_host(chosen)) if chosen else _USUAL_FOLDER
        said = os.fsdecode(host.run(f"uname -sm && mkdir -p {folder} && cd {folder} && pwd", progress))
        system = _SYSTEM.fullmatch(said)
        if not system:
            raise CudaprofError(f"Recording needs Linux, and {host} says {said[:40]!r}.")
        home = PurePosixPath(system["home"])
        files = kit.own_files((kit.AGENT, *kit.COLLECTOR), system["machine"])
        libraries = _install(host, home / "collector", files, progress)
        return cls(host, machine=system["machine"], home=home, libraries=libraries)

    def script(self, *arguments: object, settings: Settings | None = None) -> str:
        """Returns a shell command that runs the agent. With `settings`, it gets the program's variables for CUDA."""
        environment = settings.environment if settings else ()
        assignments = [f"{name}={value}" for name, value in environment if _bears_on_gpus(name)]
        return shell_words("env", *assignments, self.libraries / kit.AGENT, *arguments)

    def probe(self, settings: Settings, progress: Progress) -> HostCuda:
        """Asks the host what it has of CUDA. Raises if the agent does not run there."""
        status, said, complaint = self.host.attempt(self.script("probe", settings=settings), progress)
        answer = _PROBE.fullmatch(os.fsdecode(said))
        if status or not answer:
            remedy = f"If programs may not run from there, set {FOLDER_VARIABLE} to another of its folders."
            raise CudaprofError(f"The collector does not run on {self.host}, in {self.home}. {complaint} {remedy}")
        library = PurePosixPath(answer["cupti"]) if answer["cupti"] else None
        return HostCuda(int(answer["cuda_version"]), library)

    def send_cupti(self, cuda_version: int, companions: Sequence[str], progress: Progress) -> PurePosixPath:
        """Installs a CUPTI for the host's driver, with the `companions` that it loads, and returns its path there."""
        majors = cupti.majors_for(CudaVersion.of(cuda_version).major or None)
        if not majors:
            raise CudaprofError(f"The driver on {self.host} is too old for CUDA 12. Update it to 525 or later.")
        files = kit.cupti_files(majors[0], self.machine, companions)
        folder = _install(self.host, self.home / "cupti", files, progress)
        return folder / f"libcupti.so.{majors[0]}"

    def gpus(self, settings: Settings, progress: Progress) -> tuple[Gpu, ...]:
        """Returns the GPUs that the program sees, with their present state as far as nvidia-smi tells it."""
        query = ",".join(["uuid", "driver_version", *(reading.smi_name for reading in _READINGS)])
        list_devices = self.script("devices", settings=settings)
        script = f"{list_devices}; nvidia-smi --query-gpu={query} --format=csv,nounits"
        _, output, _ = self.host.attempt(script, progress)
        said = output.decode(errors="replace")
        gpus = []
        for device in _DEVICE.finditer(said):
            identity = str(uuid.UUID(device["uuid"]))
            pairs = re.findall(r"(\w+)=(\S+)", device["attributes"])
            attributes = {key: int(value) for key, value in pairs}
            gpus.append(Gpu(identity, device["name"], attributes, _state(said, identity)))
        return tuple(gpus)


def _bears_on_gpus(variable: str) -> bool:
    return variable == "LD_LIBRARY_PATH" or variable.startswith(("CUDA_", "CUDAPROF_"))


def _state(said: str, identity: str) -> dict[str, int | str]:
    """Reads a GPU's row of nvidia-smi's output. Readings such as [N/A] are left out."""
    pattern = rf"^GPU-{identity}, (?P<driver>[\d.]+), (?P<readings>.*)"
    row = re.search(pattern, said, re.MULTILINE | re.ASCII)
    if not row:
        return {}
    values: dict[str, int | str] = {"driver_version": row["driver"]}
    for reading, text in zip(_READINGS, row["readings"].split(", "), strict=False):
        if _NUMBER.fullmatch(text):
            values[reading.key] = round(float(text) * reading.factor)
    return values


def _install(host: Host, stem: PurePosixPath, files: kit.Files, progress: Progress) -> PurePosixPath:
    """Puts files on the host, and returns their folder.

    The folder's name is `stem` and a hash of the files' contents, so that each version is sent once.
    """
    digest = hashlib.sha256(b"".join(files.values())).hexdigest()
    folder = stem.with_name(f"{stem.name}-{digest[:12]}")
    _, listing, _ = host.attempt(shell_words("ls", folder), progress)
    for name, data in files.items():
        if name.encode() not in listing.split():
            progress.report(f"Sending {name} to {host}")
            # `upload` runs this script with the temporary file as $new, and its final name as $path.
            upload(host, data, str(folder / name), 'chmod 755 "$new" && mv "$new" "$path"', progress)
            progress.report(f"Sending {name} to {host}", 1)
    return folder
