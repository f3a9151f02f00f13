"""Stores the launches that Nsight Compute measured, with their metrics."""

import re
from collections import Counter
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from cudaprof.errors import CudaprofError
from cudaprof.hardware.architectures import find_architecture
from cudaprof.hardware.tuning import MOST_BARRIERS
from cudaprof.readers.destination import Destination
from cudaprof.readers.input.limits import LONGEST_NS
from cudaprof.readers.input.numbers import Numbers
from cudaprof.readers.input.text_file import TextFile
from cudaprof.readers.ncu.csv_pages import CsvPage
from cudaprof.readers.ncu.launches import DURATION_KEYS, Launch, Page
from cudaprof.readers.ncu.text_pages import TextPage
from cudaprof.readers.row_writer import RowWriter
from cudaprof.trace.writer import Device, Process

_ATTRIBUTE = "device__attribute_"
_PREFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_NS_IN = {"n": 1, "u": 10**3, "µ": 10**3, "m": 10**6, "": 10**9}
# Metrics that are columns of every kernel, by their keys on either page.
_FIELDS = {
    "gpu_ns": DURATION_KEYS,
    "registers": ("registersperthread", "launchregistersperthread"),
    "static_shared_bytes": ("staticsharedmemoryperblock", "launchsharedmemperblockstatic"),
    "dynamic_shared_bytes": ("dynamicsharedmemoryperblock", "launchsharedmemperblockdynamic"),
    "stated_occupancy": ("theoreticaloccupancy", "smmaximumwarpsperactivecyclepct"),
    **{f"{of}_{axis}": (f"launch{of}dim{axis}",) for of in ("grid", "block") for axis in "xyz"},
}
_FIELD_OF = {key: ours for ours, keys in _FIELDS.items() for key in keys}
_EXTRAS = ("stated_occupancy", "counter_set", "barriers")
_BARRIER_COUNT = "launch__barrier_count"
_BARRIER_LIMITS = ("Block Limit Barriers", "launch__occupancy_limit_barriers")
_NO_TIMES = "Some kernels have no times. Add gpu__time_duration.sum to ncu's --metrics for those."
_LARGEST = {"gpu_ns": LONGEST_NS}
_MOST_ERRORS = 3
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


@lru_cache(256)
def _in_base_unit(unit: str) -> tuple[str, float]:
    """ncu scales each value by itself, so one metric may come in Kbyte for one launch and Mbyte for the next."""
    top, slash, bottom = unit.partition("/")
    scale: float = 1
    if match := re.fullmatch(r"([nuµm]?)s(?:econd)?", top, re.IGNORECASE):
        top, scale = "ns", _NS_IN[match[1].lower()]
    elif match := re.fullmatch(r"([kmgt]?)(byte|hz|bit)", top, re.IGNORECASE):
        top, scale = match[2].lower(), _PREFIXES[match[1].lower()]
    if match := re.fullmatch(r"([nuµm]?)s(?:econd)?", bottom, re.IGNORECASE):
        bottom, scale = "s", scale * 10**9 / _NS_IN[match[1].lower()]
    return top + slash + bottom, scale


def read_ncu_csv(path: Path, to: Destination) -> None:
    _read(CsvPage(TextFile(path, to.progress)), to)


def read_ncu_text(path: Path, to: Destination) -> None:
    _read(TextPage(TextFile(path, to.progress)), to)


def note_ncu_date(text: str, to: Destination) -> None:
    """ncu writes a time as 2023-Oct-24 18:39:43, in a zone that it does not name. It is taken for a local one."""
    if match := re.fullmatch(r"(\d{4})-(\w{3})-(\d\d) (\d\d):(\d\d):(\d\d)", text):
        year, day, hour, minute, second = (int(match[group]) for group in (1, 3, 4, 5, 6))
        with suppress(ValueError):
            date = datetime(year, _MONTHS.index(match[2]) + 1, day, hour, minute, second)
            to.note_date(int(date.timestamp()) * 10**9)


def _read(page: Page, to: Destination) -> None:
    path = page.file.path
    if not (first := next(page.launches(), None)):
        cause = "is cut short before its first kernel ends" if page.file.is_cut else "has no kernel below its header"
        raise CudaprofError(f"{path} {cause}. Run ncu again.")
    note_ncu_date(first.about.get("kerneltime", ""), to)
    texts = (metric.text for launch in page.launches() for metric in launch.metrics)
    with ExitStack() as stack:
        storing = _Storing(page.file, Numbers(page.file, texts, True, page.delimiter), to, stack)
        for launch in page.launches():
            storing.add(launch)
        storing.finish()
    for said in list(page.errors)[:_MOST_ERRORS]:
        to.warn_of_failure("Nsight Compute", said)
    if page.file.is_cut:
        to.warn_of_cut(path)


class _Storing:
    """The launches have no start, so they are stored end to end."""

    def __init__(self, file: TextFile, numbers: Numbers, to: Destination, stack: ExitStack) -> None:
        self._file = file
        self._numbers = numbers
        self._to = to
        self._stack = stack
        self._writers: dict[tuple[str, int | None], RowWriter] = {}
        self._now_ns = 0

    def add(self, launch: Launch) -> None:
        row, counters = _values(launch, self._numbers, self._file)
        gpu_ns = row.get("gpu_ns")
        if gpu_ns is None and self._file.is_cut and self._now_ns:
            return  # The cut took its duration.
        rows = self._writer(launch)
        row["name_id"] = rows.writer.kernel_name(launch.about["kernelname"])
        device = _device(launch, counters)
        rows.writer.add_device(device)
        row["barriers"] = _barriers(counters, device)
        counters = {key: value for key, value in counters.items() if not key[0].startswith(_ATTRIBUTE)}
        if gpu_ns is None:
            self._to.warn("no_times", _NO_TIMES)
        else:
            self._to.warn_of_counter_times()

        if calls := self._whole(launch, "invocations"):
            rows.add(
                "totals", row | {"kind": "kernel", "calls": calls, "total_ns": gpu_ns and gpu_ns * calls}, counters
            )
            return
        row |= {key: self._whole(launch, key) for key in ("context", "stream")} | {"device": device.ordinal}
        if gpu_ns is not None:
            row |= {"start_ns": self._now_ns, "end_ns": self._now_ns + gpu_ns}
            self._now_ns += gpu_ns
        rows.add("kernels", row, counters)

    def finish(self) -> None:
        for rows in self._writers.values():
            rows.flush()

    def _whole(self, launch: Launch, key: str) -> int | None:
        return self._numbers.whole(launch.about.get(key), launch.line)

    def _writer(self, launch: Launch) -> RowWriter:
        pid = self._whole(launch, "processid")
        printer = (launch.line.label, pid)
        if printer not in self._writers:
            process = Process(None, pid, 0, 0, launch.about.get("processname") or None, has_clock=False)
            writer = self._stack.enter_context(self._to.writer(process))
            self._writers[printer] = RowWriter(self._file.path, self._to, writer, _EXTRAS)
        return self._writers[printer]


def _values(launch: Launch, numbers: Numbers, file: TextFile) -> tuple[dict[str, Any], dict[tuple[str, str], float]]:
    """A label may repeat, for a metric's mean, extremes and sum. The first keeps its name."""
    row: dict[str, Any] = {}
    counters = {}
    seen = Counter[tuple[str, str]]()
    for of in ("grid", "block"):
        extent = re.findall(r"\d{1,10}", launch.about.get(f"{of}size", ""))
        row |= {f"{of}_{axis}": numbers.whole(text, launch.line) for axis, text in zip("xyz", extent, strict=False)}
    for metric in launch.metrics:
        ours = _FIELD_OF.get(metric.key)
        text = metric.text.partition(" (")[0]
        unit, scale = _in_base_unit(metric.unit)
        if ours == "gpu_ns" and unit != "ns":
            raise file.error(metric.line, f'the duration\'s unit is "{metric.unit}", which is no time')
        if ours == "stated_occupancy":
            row.setdefault(ours, numbers.value(text, metric.line))
        elif ours:
            row.setdefault(ours, numbers.whole(text, metric.line, scale, _LARGEST.get(ours, 1 << 31)))
        elif numbers.is_number(text):
            seen[metric.name, unit] += 1
            name = metric.name
            if seen[name, unit] > 1:
                name += f" #{seen[name, unit]}"
            counters[name, unit] = (numbers.value(text, metric.line) or 0) * scale
    return row, counters


def _barriers(counters: dict[tuple[str, str], float], device: Device) -> int | None:
    """The details page states only how many blocks the barriers allow. It then gives the most that allow so many."""
    values = {name: value for (name, _), value in counters.items()}
    if 0 <= values.get(_BARRIER_COUNT, -1) <= MOST_BARRIERS:
        return int(values[_BARRIER_COUNT])
    blocks = next((int(values[name]) for name in _BARRIER_LIMITS if name in values), 0)
    architecture = find_architecture(f"{device.major}.{device.minor}")
    if architecture and architecture.barriers and 0 < blocks < architecture.max_blocks:
        return min(architecture.barriers // blocks, MOST_BARRIERS)
    return None


def _device(launch: Launch, counters: dict[tuple[str, str], float]) -> Device:
    """The details page has no name for it."""
    attributes = {
        name.removeprefix(_ATTRIBUTE): int(value)
        for (name, _), value in counters.items()
        if re.fullmatch(_ATTRIBUTE + r"\w+", name, re.ASCII)
    }
    named = re.fullmatch(r"(\d{1,6})(?:[.,]0+)?|(.*?)(?: \((\d{1,6})\))?", launch.about.get("device", ""))
    assert named
    number, name = int(named[1] or named[3] or 0), named[2]
    name = next((metric.text for metric in launch.metrics if metric.name == _ATTRIBUTE + "display_name"), name)
    version = re.fullmatch(r"(\d\d?)(?:[.,](\d)0*)?(?:[eE]\+?0+)?", launch.about.get("cc", ""))
    major, minor = (int(version[1]), int(version[2] or 0)) if version else (None, None)
    processors = attributes.get("multiprocessor_count") or round(counters.get(("# SMs", "SM"), 0))
    kept: dict[str, int] = {
        key: attributes[key] for key in ("clock_rate", "l2_cache_size", "warp_size") if key in attributes
    }
    name = name or (version and f"CC {major}.{minor}")
    known = processors if 0 < processors < 1 << 16 else None
    return Device(number, number, f"device:{number}", name, major, minor, known, None, kept)
