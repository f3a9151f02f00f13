"""Reads the CSV of Nsight Compute: its details page, with a row for each metric, or its raw page, with a column."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from cudaprof.errors import CudaprofError
from cudaprof.readers.destination import Destination
from cudaprof.readers.limits import LONGEST_NS
from cudaprof.readers.numbers import Numbers
from cudaprof.readers.row_writer import RowWriter
from cudaprof.readers.text_file import Line, TextFile, key_of
from cudaprof.trace.writer import Device, Process

_ABOUT_LAUNCH = {"id", "processid", "processname", "hostname", "kernelname", "kerneltime", "context", "stream"}
_ABOUT_LAUNCH |= {"blocksize", "gridsize", "device", "cc", "invocations", ""}
_IDENTITY = ("id", "processid", "kernelname", "blocksize", "gridsize", "device")
# --print-summary has a row for all launches of a kernel.
_RENAMED = {"average": "metricvalue"}
_ID = re.compile(r"\d[\d.,]*")
_ATTRIBUTE = "device__attribute_"
_PREFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_NS_IN = {"n": 1, "u": 10**3, "µ": 10**3, "m": 10**6, "": 10**9}
# Metrics that are columns of every kernel, by their keys on either page.
_FIELDS = {
    "gpu_ns": ("duration", "gputimedurationsum", "gputimedurationavg"),
    "registers": ("registersperthread", "launchregistersperthread"),
    "static_shared_bytes": ("staticsharedmemoryperblock", "launchsharedmemperblockstatic"),
    "dynamic_shared_bytes": ("dynamicsharedmemoryperblock", "launchsharedmemperblockdynamic"),
    "stated_occupancy": ("theoreticaloccupancy", "smmaximumwarpsperactivecyclepct"),
    **{f"{of}_{axis}": (f"launch{of}dim{axis}",) for of in ("grid", "block") for axis in "xyz"},
}
_FIELD_OF = {key: ours for ours, keys in _FIELDS.items() for key in keys}
_EXTRAS = ("stated_occupancy", "counter_set")
_NO_TIMES = "Some kernels have no times. Add gpu__time_duration.sum to ncu's --metrics for those."
_LARGEST = {"gpu_ns": LONGEST_NS}


class _Metric(NamedTuple):
    line: Line
    name: str
    unit: str
    text: str


@dataclass
class _Launch:
    line: Line
    about: dict[str, str]
    metrics: list[_Metric] = field(default_factory=list)


class _Page:
    def __init__(self, file: TextFile) -> None:
        self.file, self.delimiter = file, ""

    def launches(self) -> Iterator[_Launch]:
        for _, rows in groupby(self._rows(), lambda row: [row.about.get(key) for key in _IDENTITY]):
            launch, *further = rows
            launch.metrics += [metric for row in further for metric in row.metrics]
            yield launch

    def _rows(self) -> Iterator[_Launch]:
        """ncu's own messages and the program's output may stand anywhere."""
        titles: list[str] = []
        keys: list[str] = []
        units: list[str] = []
        for line in self.file.lines():
            if not line.bare[0].isdecimal() and (header := self.file.header(line, "processid", "kernelname")):
                (self.delimiter, titles), units = header, []
                keys = [_RENAMED.get(key, key) for key in map(key_of, titles)]
                self.file.is_cut |= not line.ended
                continue
            if not keys:
                continue
            cells = self.file.cells(line, self.delimiter)
            row = dict(zip(keys, cells, strict=False))
            least = keys.index("metricvalue") + 1 if "metricvalue" in keys else len(keys)
            if not line.ended and (line.text.count('"') % 2 or len(cells) < least):
                self.file.is_cut = True
            elif _ID.fullmatch(row.get("processid", "")) and row.get("kernelname"):
                if len(cells) < least or any(cells[len(keys) :]):
                    raise self.file.error(line, f"it has {len(cells)} cells for {len(keys)} columns")
                about = {key: text for key, text in row.items() if key in _ABOUT_LAUNCH}
                if "metricvalue" in row:
                    found = [(row.get("metricname", ""), row.get("metricunit", ""), row["metricvalue"])]
                else:
                    columns = zip(keys, titles, units or [""] * len(keys), cells, strict=False)
                    found = [(title.lower(), unit, text) for key, title, unit, text in columns if key not in about]
                yield _Launch(line, about, [_Metric(line, *metric) for metric in found if metric[0]])
            elif not units and row.get("processid") == "":
                units = cells + [""] * len(keys)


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
    page = _Page(TextFile(path, to.progress))
    if not next(page.launches(), None):
        cause = "is cut short before its first kernel ends" if page.file.is_cut else "has no kernel below its header"
        raise CudaprofError(f"{path} {cause}. Run ncu --csv again.")
    numbers = Numbers(page.file, (m.text for each in page.launches() for m in each.metrics), True, page.delimiter)
    writers: dict[int | None, RowWriter] = {}
    now_ns = 0
    with ExitStack() as stack:
        for launch in page.launches():
            about, line = launch.about, launch.line
            if (pid := numbers.whole(about.get("processid"), line)) not in writers:
                process = Process(None, pid, 0, 0, about.get("processname") or None, has_clock=False)
                writers[pid] = RowWriter(path, to, stack.enter_context(to.writer(process)), _EXTRAS)
            rows = writers[pid]
            row, counters = _values(launch, numbers, page.file)
            row["name_id"] = rows.writer.kernel_name(about["kernelname"])
            rows.writer.add_device(device := _device(launch, counters))
            counters = {key: value for key, value in counters.items() if not key[0].startswith(_ATTRIBUTE)}
            gpu_ns, calls = row.get("gpu_ns"), numbers.whole(about.get("invocations"), line)
            if gpu_ns is None and page.file.is_cut:
                continue
            if gpu_ns is None:
                to.warn("no_times", _NO_TIMES)
            else:
                to.warn_of_counter_times()
            if gpu_ns is None or calls:
                total = {"kind": "kernel", "calls": calls or 1, "total_ns": gpu_ns and gpu_ns * (calls or 1)}
                rows.add("totals", row | total, counters)
            else:
                row |= {"start_ns": now_ns, "end_ns": (now_ns := now_ns + gpu_ns), "device": device.ordinal}
                row |= {key: numbers.whole(about.get(key), line) for key in ("context", "stream")}
                rows.add("kernels", row, counters)
        for rows in writers.values():
            rows.flush()
    if page.file.is_cut:
        to.warn_of_cut(path)


def _values(launch: _Launch, numbers: Numbers, file: TextFile) -> tuple[dict[str, Any], dict[tuple[str, str], float]]:
    """A label may repeat, for a metric's mean, extremes and sum. The first keeps its name."""
    row: dict[str, Any] = {}
    counters, seen = {}, Counter[tuple[str, str]]()
    for of in ("grid", "block"):
        extent = re.findall(r"\d{1,10}", launch.about.get(f"{of}size", ""))
        row |= {f"{of}_{axis}": numbers.whole(text, launch.line) for axis, text in zip("xyz", extent, strict=False)}
    for metric in launch.metrics:
        ours, text = (
            _FIELD_OF.get(key_of(metric.name.rpartition(" (")[0] or metric.name)),
            metric.text.partition(" (")[0],
        )
        unit, scale = _in_base_unit(metric.unit)
        if ours == "gpu_ns" and unit != "ns":
            raise file.error(metric.line, f'the duration\'s unit is "{metric.unit}", which is no time')
        if ours == "stated_occupancy":
            row.setdefault(ours, numbers.value(text, metric.line))
        elif ours:
            row.setdefault(ours, numbers.whole(text, metric.line, scale, _LARGEST.get(ours, 1 << 31)))
        elif numbers.is_number(text):
            seen[metric.name, unit] += 1
            name = metric.name + f" #{seen[metric.name, unit]}" * (seen[metric.name, unit] > 1)
            counters[name, unit] = (numbers.value(text, metric.line) or 0) * scale
    return row, counters


def _device(launch: _Launch, counters: dict[tuple[str, str], float]) -> Device:
    """The details page has no name for it."""
    attributes = {
        name.removeprefix(_ATTRIBUTE): int(value)
        for (name, _), value in counters.items()
        if re.fullmatch(_ATTRIBUTE + r"\w+", name, re.ASCII)
    }
    named = re.fullmatch(r"(\d{1,6})|(.*?)(?: \((\d{1,6})\))?", launch.about.get("device", ""))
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
