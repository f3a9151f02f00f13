"""Our agent on another host: puts it there, and asks it about the machine. native/agent.h is the other side."""

import hashlib
import os
import re
import uuid
from dataclasses import dataclass
from pathlib import PurePosixPath

from cudaprof.collector import kit
from cudaprof.collector.cupti import CUPTI_MAJORS
from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError
from cudaprof.hardware.gpu import Gpu
from cudaprof.system.progress import Progress
from cudaprof.system.remote.ssh import Host, on_host, words
from cudaprof.system.remote.transfer import upload

FOLDER = "CUDAPROF_HOST_FOLDER"
_DEVICE = re.compile(r"^([\da-f]{32})((?: [a-z]\w{0,99}=-?\d{1,18})*)\t(.{0,255})$", re.MULTILINE | re.ASCII)
# Each of a GPU's states, with nvidia-smi's name for it and the factor to our unit.
_STATES = {
    "sm_clock_mhz": ("clocks.sm", 1),
    "memory_clock_mhz": ("clocks.mem", 1),
    "memory_used_bytes": ("memory.used", 1 << 20),
    "memory_free_bytes": ("memory.free", 1 << 20),
    "utilization_percent": ("utilization.gpu", 1),
    "power_mw": ("power.draw", 1000),
    "power_limit_mw": ("enforced.power.limit", 1000),
    "temperature_c": ("temperature.gpu", 1),
}


def chosen_folder() -> str | None:
    return os.environ.get(FOLDER) or None


@dataclass(frozen=True)
class Agent:
    """`home` holds all that we keep on the host."""

    host: Host
    machine: str
    home: PurePosixPath
    libraries: PurePosixPath

    @classmethod
    def on(cls, host: Host, chosen: str | None, progress: Progress) -> "Agent":
        folder = words(on_host(chosen)) if chosen else '"${XDG_CACHE_HOME:-$HOME/.cache}/cudaprof"'
        said = os.fsdecode(host.run(f"uname -sm && mkdir -p {folder} && cd {folder} && pwd", progress))
        if not (found := re.fullmatch(r"Linux (\w+)\n(/.+)\n", said)):
            raise CudaprofError(f"Recording needs Linux, and {host} says {said[:40]!r}.")
        files, home = kit.own_files((kit.AGENT, *kit.COLLECTOR), found[1]), PurePosixPath(found[2])
        return cls(host, found[1], home, _installed(host, home / "collector", files, progress))

    def script(self, *arguments: object, settings: Settings | None = None) -> str:
        """With `settings`, it sees the driver as their program does."""
        seen = (f"{key}={value}" for key, value in (settings.environment if settings else ()) if _finds_gpus(key))
        return words("env", *seen, self.libraries / kit.AGENT, *arguments)

    def probe(self, settings: Settings, progress: Progress) -> tuple[int, PurePosixPath | None]:
        """The driver's CUDA version, as 13000 or 0, and a CUPTI that the host has for it."""
        status, said, complaint = self.host.attempt(self.script("probe", settings=settings), progress)
        if status or not (found := re.fullmatch(r"(\d{1,6})\n(?:(.+)\n)?", os.fsdecode(said))):
            remedy = f"If programs may not run from there, set {FOLDER} to another of its folders."
            raise CudaprofError(f"The collector does not run on {self.host}, in {self.home}. {complaint} {remedy}")
        return int(found[1]), PurePosixPath(found[2]) if found[2] else None

    def send_cupti(self, cuda_version: int, for_counters: bool, progress: Progress) -> PurePosixPath:
        if not (majors := [major for major in CUPTI_MAJORS if major <= (cuda_version // 1000 or major)]):
            raise CudaprofError(f"The driver on {self.host} is too old for CUDA 12. Update it to 525 or later.")
        files = kit.cupti_files(majors[0], self.machine, for_counters)
        return _installed(self.host, self.home / "cupti", files, progress) / next(iter(files))

    def gpus(self, settings: Settings, progress: Progress) -> tuple[Gpu, ...]:
        query = ",".join(("uuid", "driver_version", *(name for name, _ in _STATES.values())))
        script = f"{self.script('devices', settings=settings)}; nvidia-smi --query-gpu={query} --format=csv,nounits"
        said = self.host.attempt(script, progress)[1].decode(errors="replace")
        return tuple(
            Gpu(
                identity := str(uuid.UUID(digits)),
                name,
                {key: int(value) for key, value in re.findall(r"(\w+)=(\S+)", attributes)},
                _state(said, identity),
            )
            for digits, attributes, name in _DEVICE.findall(said)
        )


def _finds_gpus(variable: str) -> bool:
    return variable == "LD_LIBRARY_PATH" or variable.startswith(("CUDA_", "CUDAPROF_"))


def _state(said: str, identity: str) -> dict[str, int | str]:
    if not (row := re.search(rf"^GPU-{identity}, ([\d.]+), (.*)", said, re.MULTILINE | re.ASCII)):
        return {}
    cells = zip(_STATES.items(), row[2].split(", "), strict=False)
    known = {key: round(float(cell) * by) for (key, (_, by)), cell in cells if re.fullmatch(r"\d{1,9}(\.\d+)?", cell)}
    return {"driver_version": row[1], **known}


def _installed(host: Host, stem: PurePosixPath, files: kit.Files, progress: Progress) -> PurePosixPath:
    """In a folder that is named by their content, so that each version is sent once."""
    folder = stem.with_name(f"{stem.name}-{hashlib.sha256(b''.join(files.values())).hexdigest()[:12]}")
    present = host.attempt(words("ls", folder), progress)[1].split()
    for name in (name for name in files if name.encode() not in present):
        progress.report(f"Sending {name} to {host}")
        upload(host, files[name], str(folder / name), 'chmod 755 "$new" && mv "$new" "$path"', progress)
        progress.report(f"Sending {name} to {host}", 1)
    return folder
