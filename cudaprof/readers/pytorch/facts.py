"""What stands beside the events of a PyTorch trace: its clock, host, rank and GPUs."""

import re
from typing import Any

from msgspec import Struct, field

from cudaprof.readers.destination import host_alias
from cudaprof.readers.pytorch.arguments import Int32
from cudaprof.trace.writer import Device

_AMD = re.compile(r"AMD|Radeon|Instinct")


class _DeviceProperties(Struct):
    id: int | None = None
    name: str | None = None
    memory_bytes: int | None = field(default=None, name="totalGlobalMem")
    major: int | None = field(default=None, name="computeMajor")
    minor: int | None = field(default=None, name="computeMinor")
    multiprocessors: int | None = field(default=None, name="numSms")


class _Job(Struct):
    rank: Int32 | None = None
    world_size: Any = None


class Facts(Struct):
    """The keys beside `traceEvents`. Jobs may add other keys, which are not read."""

    schema_version: Any = field(default=None, name="schemaVersion")
    base_ns: int = field(default=0, name="baseTimeNanoseconds")
    host_name: str | None = None
    devices: list[_DeviceProperties] = field(default_factory=list, name="deviceProperties")
    job: _Job = field(default_factory=_Job, name="distributedInfo")

    @property
    def host(self) -> str | None:
        return host_alias(self.host_name) if self.host_name else None

    def device(self, number: int, rank: int | None) -> Device:
        """Describes a GPU that this rank used. Unless the file names its host, no other rank is taken to share it."""
        if self.host:
            identity_prefix = self.host
        elif rank is None:
            identity_prefix = "device"
        else:
            identity_prefix = f"rank {rank}"
        properties = self._properties(number)
        # AMD's version 9.0 is not sm_90, and must not get its occupancy.
        is_amd = _AMD.search(properties.name or "")
        return Device(
            ordinal=number,
            number=number,
            identity=f"{identity_prefix}:{number}",
            name=properties.name,
            major=None if is_amd else properties.major,
            minor=None if is_amd else properties.minor,
            multiprocessors=properties.multiprocessors,
            memory_bytes=properties.memory_bytes,
        )

    def _properties(self, number: int) -> _DeviceProperties:
        for device in self.devices:
            if device.id == number:
                return device
        # ROCm numbers a device differently in events and in the list. If the list has only one model, that is assumed.
        models = {device.name for device in self.devices}
        if len(models) == 1:
            return self.devices[0]
        return _DeviceProperties()
