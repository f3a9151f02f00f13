"""Turns the metrics of a launch into a kernel's columns, its counters and its device."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache

from cudaprof.hardware.architectures import find_architecture
from cudaprof.hardware.tuning import MOST_BARRIERS
from cudaprof.readers.destination import numbered_device
from cudaprof.readers.input.numbers import NS_IN, Numbers, is_number
from cudaprof.readers.input.text_file import TextFile
from cudaprof.readers.lookup import by_axis
from cudaprof.readers.ncu.launches import DURATION_KEYS, Launch
from cudaprof.readers.row_writer import CounterValues, Record
from cudaprof.trace.writer import Device

# These metrics are columns of every kernel. ncu's details page and raw page have different keys for them.
_COLUMN_OF_KEY = {
    "registersperthread": "registers",
    "launchregistersperthread": "registers",
    "staticsharedmemoryperblock": "static_shared_bytes",
    "launchsharedmemperblockstatic": "static_shared_bytes",
    "dynamicsharedmemoryperblock": "dynamic_shared_bytes",
    "launchsharedmemperblockdynamic": "dynamic_shared_bytes",
    **{f"launchgriddim{axis}": f"grid_{axis}" for axis in "xyz"},
    **{f"launchblockdim{axis}": f"block_{axis}" for axis in "xyz"},
}
_OCCUPANCY_KEYS = ("theoreticaloccupancy", "smmaximumwarpsperactivecyclepct")
_BARRIER_COUNT = "launch__barrier_count"
_BARRIER_LIMITS = ("Block Limit Barriers", "launch__occupancy_limit_barriers")

_TIME_UNIT = re.compile(r"(?P<prefix>[nuµm]?)s(?:econd)?", re.IGNORECASE)
_PREFIXED_UNIT = re.compile(r"(?P<prefix>[kmgt]?)(?P<base>byte|hz|bit)", re.IGNORECASE)
_PREFIX_SCALES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}

_ATTRIBUTE_PREFIX = "device__attribute_"
_ATTRIBUTE = re.compile(rf"{_ATTRIBUTE_PREFIX}\w+", re.ASCII)
_KEPT_ATTRIBUTES = ("clock_rate", "l2_cache_size", "warp_size")
_DEVICE_NAME_METRIC = f"{_ATTRIBUTE_PREFIX}display_name"
_MULTIPROCESSOR_LIMIT = 1 << 16
# A device's cell has a number, a name, or both. A spreadsheet may add a fraction to the number, and
# zeros or an exponent to a compute capability.
_DEVICE = re.compile(r"(?P<number>\d{1,6})(?:[.,]0+)?|(?P<name>.*?)(?: \((?P<number_after_name>\d{1,6})\))?")
_CAPABILITY = re.compile(r"(?P<major>\d\d?)(?:[.,](?P<minor>\d)0*)?(?:[eE]\+?0+)?")


@dataclass(frozen=True)
class Measured:
    """What the metrics of a launch tell. `columns` belong to our table `kernels`."""

    gpu_ns: int | None
    columns: Record
    counters: CounterValues
    device: Device


def measured(launch: Launch, numbers: Numbers, file: TextFile) -> Measured:
    """Divides a launch's metrics into columns and counters. If several metrics give one column, the first wins."""
    columns: Record = {}
    for extent in ("grid", "block"):
        sizes = re.findall(r"\d{1,10}", launch.about.get(f"{extent}size", ""))
        columns |= by_axis(extent, (numbers.integer(size, launch.line) for size in sizes))

    durations_ns = []
    values: CounterValues = {}
    repeats: Counter[tuple[str, str]] = Counter()
    for metric in launch.metrics:
        key = metric.key
        text, _, _ = metric.text.partition(" (")  # What follows in parentheses is no part of the number.
        unit, scale = _in_base_unit(metric.unit)
        if key in DURATION_KEYS:
            if unit != "ns":
                raise file.error(metric.line, f'the duration\'s unit is "{metric.unit}", which is no time')
            durations_ns.append(numbers.large_integer(text, metric.line, scale))
        elif key in _OCCUPANCY_KEYS:
            columns.setdefault("stated_occupancy", numbers.value(text, metric.line))
        elif key in _COLUMN_OF_KEY:
            columns.setdefault(_COLUMN_OF_KEY[key], numbers.integer(text, metric.line, scale))
        elif is_number(text):
            # A label may repeat, for a metric's mean, extremes and sum. The first keeps its name.
            name = metric.name
            repeats[name, unit] += 1
            if repeats[name, unit] > 1:
                name += f" #{repeats[name, unit]}"
            values[name, unit] = (numbers.value(text, metric.line) or 0) * scale

    device = _device(launch, values)
    columns["barriers"] = _barriers(values, device)
    counters = {(name, unit): value for (name, unit), value in values.items() if not name.startswith(_ATTRIBUTE_PREFIX)}
    gpu_ns = durations_ns[0] if durations_ns else None
    return Measured(gpu_ns, columns, counters, device)


@lru_cache(256)
def _in_base_unit(unit: str) -> tuple[str, float]:
    """Returns the unit without its prefixes, and the factor that converts to it.

    ncu scales each value by itself, so one metric may come in Kbyte for one launch and in Mbyte for the next.
    """
    numerator, slash, denominator = unit.partition("/")
    scale: float = 1
    if time_unit := _TIME_UNIT.fullmatch(numerator):
        numerator = "ns"
        scale = _ns_in(time_unit)
    elif prefixed := _PREFIXED_UNIT.fullmatch(numerator):
        numerator = prefixed["base"].lower()
        scale = _PREFIX_SCALES[prefixed["prefix"].lower()]
    if time_unit := _TIME_UNIT.fullmatch(denominator):
        denominator = "s"
        scale = scale * NS_IN["s"] / _ns_in(time_unit)
    return numerator + slash + denominator, scale


def _ns_in(time_unit: re.Match[str]) -> int:
    return NS_IN[time_unit["prefix"].lower() + "s"]


def _barriers(values: CounterValues, device: Device) -> int | None:
    """Returns the barriers that a block uses.

    The details page states only how many blocks the barriers allow on a multiprocessor. The result is then the
    highest count of barriers that allows that many blocks.
    """
    by_name = {name: value for (name, _), value in values.items()}
    stated = by_name.get(_BARRIER_COUNT)
    if stated is not None and 0 <= stated <= MOST_BARRIERS:
        return int(stated)
    allowed_blocks = next((int(by_name[name]) for name in _BARRIER_LIMITS if name in by_name), 0)
    architecture = find_architecture(f"{device.major}.{device.minor}")
    if architecture and architecture.barriers and 0 < allowed_blocks < architecture.max_blocks:
        return min(architecture.barriers // allowed_blocks, MOST_BARRIERS)
    return None


def _device(launch: Launch, values: CounterValues) -> Device:
    attributes = {
        name.removeprefix(_ATTRIBUTE_PREFIX): int(value)
        for (name, _), value in values.items()
        if _ATTRIBUTE.fullmatch(name)
    }
    device = _named_device(launch)
    if capability := _CAPABILITY.fullmatch(launch.about.get("cc", "")):
        major = int(capability["major"])
        minor = int(capability["minor"] or 0)
        # The details page does not name the GPU.
        device = replace(device, name=device.name or f"CC {major}.{minor}", major=major, minor=minor)
    multiprocessors = attributes.get("multiprocessor_count") or round(values.get(("# SMs", "SM"), 0))
    return replace(
        device,
        multiprocessors=multiprocessors if 0 < multiprocessors < _MULTIPROCESSOR_LIMIT else None,
        further_attributes={key: attributes[key] for key in _KEPT_ATTRIBUTES if key in attributes},
    )


def _named_device(launch: Launch) -> Device:
    """Returns the launch's GPU with only its number and its name."""
    cell = _DEVICE.fullmatch(launch.about.get("device", ""))
    assert cell  # Any line fits the pattern.
    number = int(cell["number"] or cell["number_after_name"] or 0)
    stated_names = (metric.text for metric in launch.metrics if metric.name == _DEVICE_NAME_METRIC)
    return numbered_device(number, next(stated_names, cell["name"]) or None)
