"""The properties of devices and sessions, worded for reading."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from cudaprof.collector.options.values import listed_options
from cudaprof.collector.settings import Settings
from cudaprof.hardware.gpu import Gpu
from cudaprof.project.model import Session
from cudaprof.results.units import ABSENT, Unit, duration, show, size


class _Wording(NamedTuple):
    """The title of a device's property, and how its value is worded."""

    title: str
    word: Callable[[Any], str]


@dataclass(frozen=True)
class Section:
    """A group of properties. Each row is a title and then its values, one for each device."""

    title: str
    rows: Sequence[Sequence[str]]


def _count(value: int) -> str:
    return f"{value:,}"


def _yes_or_no(value: int) -> str:
    return "yes" if value else "no"


def _from_kilohertz(value: int) -> str:
    return f"{value / 1000:,.0f} MHz"


# What is shown of a device. The keys of `_STATE` are those of `Gpu.state`; `_MAIN` and `_LIMITS` are for attributes.
_STATE = {
    "sm_clock_mhz": _Wording("SM clock", "{:,} MHz".format),
    "memory_clock_mhz": _Wording("Memory clock", "{:,} MHz".format),
    "memory_used_bytes": _Wording("Memory used", size),
    "memory_free_bytes": _Wording("Memory free", size),
    "utilization_percent": _Wording("Utilization", "{}%".format),
    "power_mw": _Wording("Power", lambda value: f"{value / 1000:.1f} W"),
    "power_limit_mw": _Wording("Power limit", lambda value: f"{value / 1000:.0f} W"),
    "temperature_c": _Wording("Temperature", "{} °C".format),
    "driver_version": _Wording("Driver", str),
}
_MAIN = {
    "multiprocessor_count": _Wording("Multiprocessors", _count),
    "clock_rate": _Wording("Highest SM clock", _from_kilohertz),
    "total_memory": _Wording("Memory", size),
    "memory_clock_rate": _Wording("Highest memory clock", _from_kilohertz),
    "global_memory_bus_width": _Wording("Memory bus", "{:,} bits".format),
    "memory_bandwidth": _Wording("Peak memory bandwidth", lambda value: show(value, Unit.BANDWIDTH)),
    "l2_cache_size": _Wording("L2 cache", size),
    "total_constant_memory": _Wording("Constant memory", size),
    "async_engine_count": _Wording("Copy engines", _count),
    "ecc_enabled": _Wording("ECC", _yes_or_no),
}
_LIMITS = {
    "warp_size": _Wording("Threads per warp", _count),
    "max_threads_per_block": _Wording("Threads per block", _count),
    "max_registers_per_block": _Wording("Registers per block", _count),
    "max_shared_memory_per_block": _Wording("Shared memory per block", size),
    "max_shared_memory_per_block_optin": _Wording("Shared memory per block, on request", size),
    "max_threads_per_multiprocessor": _Wording("Threads per multiprocessor", _count),
    "max_warps_per_multiprocessor": _Wording("Warps per multiprocessor", _count),
    "max_blocks_per_multiprocessor": _Wording("Blocks per multiprocessor", _count),
    "max_registers_per_multiprocessor": _Wording("Registers per multiprocessor", _count),
    "max_shared_memory_per_multiprocessor": _Wording("Shared memory per multiprocessor", size),
}


def device_sections(gpus: Sequence[Gpu], state_title: str) -> list[Section]:
    """Returns the properties of these devices, side by side. `state_title` says when their state was read."""
    if not gpus:
        return []
    attributes = [_with_bandwidth(gpu.attributes) for gpu in gpus]
    all_keys = {key for of_device in attributes for key in of_device}
    others = {key: _Wording(key, _count) for key in sorted(all_keys - _MAIN.keys() - _LIMITS.keys())}
    identities = [
        ["Name", *(gpu.name or ABSENT for gpu in gpus)],
        ["Identity", *(gpu.identity for gpu in gpus)],
        ["Compute capability", *(_compute_capability(gpu) for gpu in gpus)],
    ]
    sections = [
        Section("Device", identities + _rows(_MAIN, attributes)),
        Section(state_title, _rows(_STATE, [gpu.state for gpu in gpus])),
        Section("Limits", _rows(_LIMITS, attributes)),
        Section("Other attributes", _rows(others, attributes)),
    ]
    return [section for section in sections if section.rows]


def _compute_capability(gpu: Gpu) -> str:
    if gpu.compute_capability is None:
        return ABSENT
    major, minor = gpu.compute_capability
    return f"{major}.{minor}"


def _with_bandwidth(attributes: Mapping[str, int]) -> Mapping[str, int]:
    """Adds the peak memory bandwidth, if the attributes allow it to be worked out."""
    clock_hz = 1000 * attributes.get("memory_clock_rate", 0)
    bus_bits = attributes.get("global_memory_bus_width", 0)
    bytes_per_s = 2 * clock_hz * bus_bits // 8  # Memory moves data on both edges of its clock.
    if not bytes_per_s:
        return attributes
    return {"memory_bandwidth": bytes_per_s, **attributes}


def _rows(wordings: Mapping[str, _Wording], devices: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    """Returns a row for each of these properties that some device has."""
    rows = []
    for key, wording in wordings.items():
        if any(key in values for values in devices):
            cells = [wording.word(values[key]) if key in values else ABSENT for values in devices]
            rows.append([wording.title, *cells])
    return rows


def stored_device_sections(session: Session) -> list[Section]:
    """Returns the properties of the devices that a session ran on."""
    return device_sections(session.devices, "When the program had ended")


def session_section(session: Session) -> Section:
    """Returns where a session came from, how it was recorded, and how its runs ended."""
    return Section("Session", [[title, value] for title, value in _facts(session) if value])


def _facts(session: Session) -> Iterator[tuple[str, str | None]]:
    yield "Name", session.name
    yield "Note", session.note
    yield "Created", f"{session.created:%Y-%m-%d %H:%M:%S}"
    if session.imported_from:
        yield "Imported from", session.imported_from
        yield "Written by", session.tool
    if session.settings:
        yield from _program_facts(session.settings)
        yield from _recording_facts(session.settings, session.tool)
    for outcome in session.outcomes:
        if outcome.ending:
            rank = "" if outcome.rank is None else f", rank {outcome.rank}"
            yield f"Run {outcome.run}{rank}", f"{outcome.ending} after {duration(outcome.ending.wall_ns)}"
    for problem in session.problems():
        yield "Warning", str(problem)


def _program_facts(settings: Settings) -> Iterator[tuple[str, str | None]]:
    yield "Host", settings.host
    yield "Command", settings.command_line
    usual_folder = "The home folder" if settings.host else "The project's"
    yield "Working folder", settings.working_folder or usual_folder
    for built_in, local_folder in settings.source_map:
        yield "Sources", f"{built_in} is {local_folder}"
    for name, value in settings.environment:
        yield "Variable", f"{name}={value}"
    for name in settings.withheld:
        yield "Variable", f"{name} (its value was left out of this copy)"


def _recording_facts(settings: Settings, tool: str) -> Iterator[tuple[str, str]]:
    yield "Collector", f"{tool}, every API call" if settings.all_api_calls else tool
    yield from listed_options(settings)
    yield "Recorded only", str(settings.selection)
    if settings.counting:
        yield "Counters", str(settings.counting)
