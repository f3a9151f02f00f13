"""The properties of devices and sessions, worded for reading."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cudaprof.hardware.gpu import Gpu
from cudaprof.project.model import Session
from cudaprof.results.units import ABSENT, Unit, duration, show, size

Wording = Mapping[str, tuple[str, Callable[[Any], str]]]


@dataclass(frozen=True)
class Section:
    """Each row is a title and its values, one for each device."""

    title: str
    rows: Sequence[Sequence[str]]


def _count(value: int) -> str:
    return f"{value:,}"


def _yes_or_no(value: int) -> str:
    return "yes" if value else "no"


def _kilohertz(value: int) -> str:
    return f"{value / 1000:,.0f} MHz"


_STATE: Wording = {
    "sm_clock_mhz": ("SM clock", "{:,} MHz".format),
    "memory_clock_mhz": ("Memory clock", "{:,} MHz".format),
    "memory_used_bytes": ("Memory used", size),
    "memory_free_bytes": ("Memory free", size),
    "utilization_percent": ("Utilization", "{}%".format),
    "power_mw": ("Power", lambda value: f"{value / 1000:.1f} W"),
    "power_limit_mw": ("Power limit", lambda value: f"{value / 1000:.0f} W"),
    "temperature_c": ("Temperature", "{} °C".format),
    "driver_version": ("Driver", str),
}
_MAIN: Wording = {
    "multiprocessor_count": ("Multiprocessors", _count),
    "clock_rate": ("Highest SM clock", _kilohertz),
    "total_memory": ("Memory", size),
    "memory_clock_rate": ("Highest memory clock", _kilohertz),
    "global_memory_bus_width": ("Memory bus", "{:,} bits".format),
    "memory_bandwidth": ("Peak memory bandwidth", lambda value: show(value, Unit.BANDWIDTH)),
    "l2_cache_size": ("L2 cache", size),
    "total_constant_memory": ("Constant memory", size),
    "async_engine_count": ("Copy engines", _count),
    "ecc_enabled": ("ECC", _yes_or_no),
}
_LIMITS: Wording = {
    "warp_size": ("Threads per warp", _count),
    "max_threads_per_block": ("Threads per block", _count),
    "max_registers_per_block": ("Registers per block", _count),
    "max_shared_memory_per_block": ("Shared memory per block", size),
    "max_shared_memory_per_block_optin": ("Shared memory per block, on request", size),
    "max_threads_per_multiprocessor": ("Threads per multiprocessor", _count),
    "max_warps_per_multiprocessor": ("Warps per multiprocessor", _count),
    "max_blocks_per_multiprocessor": ("Blocks per multiprocessor", _count),
    "max_registers_per_multiprocessor": ("Registers per multiprocessor", _count),
    "max_shared_memory_per_multiprocessor": ("Shared memory per multiprocessor", size),
}


def device_sections(gpus: Sequence[Gpu], state_title: str) -> list[Section]:
    attributes = [_with_bandwidth(gpu.attributes) for gpu in gpus]
    others = sorted({key for own in attributes for key in own} - _MAIN.keys() - _LIMITS.keys())
    identities = [
        ["Name", *(gpu.name or ABSENT for gpu in gpus)],
        ["Identity", *(gpu.identity for gpu in gpus)],
        ["Compute capability", *(".".join(map(str, gpu.compute_capability or [ABSENT])) for gpu in gpus)],
    ]
    sections = [
        Section("Device", identities + _rows(_MAIN, attributes)),
        Section(state_title, _rows(_STATE, [gpu.state for gpu in gpus])),
        Section("Limits", _rows(_LIMITS, attributes)),
        Section("Other attributes", _rows({key: (key, _count) for key in others}, attributes)),
    ]
    return [section for section in sections if section.rows and gpus]


def _with_bandwidth(attributes: Mapping[str, int]) -> Mapping[str, int]:
    """Memory moves data on both edges of its clock."""
    bytes_per_s = 2 * 1000 * attributes.get("memory_clock_rate", 0) * attributes.get("global_memory_bus_width", 0) // 8
    return {"memory_bandwidth": bytes_per_s, **attributes} if bytes_per_s else attributes


def _rows(wording: Wording, devices: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    return [
        [title, *(word(values[key]) if key in values else ABSENT for values in devices)]
        for key, (title, word) in wording.items()
        if any(key in values for values in devices)
    ]


def stored_device_sections(session: Session) -> list[Section]:
    return device_sections(session.devices, "When the program had ended")


def session_section(session: Session) -> Section:
    return Section("Session", [[title, value] for title, value in _facts(session) if value])


def _facts(session: Session) -> Iterator[tuple[str, str | None]]:
    yield from (("Name", session.name), ("Note", session.note), ("Created", f"{session.created:%Y-%m-%d %H:%M:%S}"))
    yield from (("Imported from", session.imported_from), ("Written by", session.imported_from and session.tool))
    if settings := session.settings:
        yield from (("Host", settings.host), ("Command", settings.command_line))
        yield "Working folder", settings.working_folder or ("The home folder" if settings.host else "The project's")
        yield from (("Sources", f"{theirs} is {ours}") for theirs, ours in settings.source_map)
        yield from (("Variable", f"{name}={value}") for name, value in settings.environment)
        yield from (("Variable", f"{name} (its value was left out of this copy)") for name in settings.withheld)
        yield "Collector", session.tool + ", every API call" * settings.all_api_calls
        yield "Also traced", ", ".join(settings.traces)
        yield "Time limit", f"{settings.time_limit_s:g} s" if settings.time_limit_s else None
        yield "Recorded only", str(settings.selection)
        yield "Counters", str(settings.counting or "")
    for outcome in session.outcomes:
        if ending := outcome.ending:
            rank = "" if outcome.rank is None else f", rank {outcome.rank}"
            yield f"Run {outcome.run}{rank}", f"{ending} after {duration(ending.wall_ns)}"
    yield from (("Warning", str(problem)) for problem in session.problems())
