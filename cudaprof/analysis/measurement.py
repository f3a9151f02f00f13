"""One run, boiled down to what a comparison needs, so that many runs of any size fit in memory."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cudaprof.analysis import noise
from cudaprof.analysis.counted_kernels import counted_rows
from cudaprof.analysis.draws import PLURALS, frame_events
from cudaprof.analysis.families import family
from cudaprof.analysis.filtering import filtered
from cudaprof.analysis.focus import launch_times
from cudaprof.analysis.kernel_metrics import AVERAGED
from cudaprof.analysis.labels import STATED_WORK, labels
from cudaprof.analysis.ranges import range_totals
from cudaprof.analysis.step_marks import without_numbers
from cudaprof.analysis.steps import Steps, find_steps
from cudaprof.analysis.work import Work, load_work
from cudaprof.progress import Progress
from cudaprof.trace.arrays import Times, pieces
from cudaprof.trace.filter import Filter, Span
from cudaprof.trace.names import NameStyle
from cudaprof.trace.schema import CONFIGURATION, VARIANT
from cudaprof.trace.trace import Trace

# Neighbouring steps are alike, so the spread is taken between this many stretches of them.
MOST_BLOCKS = 20
TRAITS = ("grid", "block", "registers", "shared", "memory", "size")


@dataclass(eq=False)
class Tally:
    """Calls and their time. `blocks` has the time in equal stretches of the steady steps, and `loose_variance` the
    uncertainty of the rest. `traits` holds, for each of `TRAITS` and each counted metric, the time
    spent with each value."""

    calls: float = 0
    ns: float = 0
    blocks: Any = 0
    loose_variance: float = 0
    traits: dict[str, Counter[Any]] = field(default_factory=dict)

    def add(self, other: "Tally") -> None:
        self.calls, self.ns = self.calls + other.calls, self.ns + other.ns
        self.blocks, self.loose_variance = self.blocks + other.blocks, self.loose_variance + other.loose_variance
        for key, times in other.traits.items():
            self.traits.setdefault(key, Counter()).update(times)

    @classmethod
    def sum(cls, tallies: Iterable["Tally"]) -> "Tally":
        total = cls()
        for tally in tallies:
            total.add(tally)
        return total

    def metric(self, key: str) -> float | None:
        times = self.traits.get(key, Counter())
        return sum(value * ns for value, ns in times.items()) / whole if (whole := sum(times.values())) else None

    def sample(self, floor: noise.Floor, steps: int = 1) -> noise.Sample:
        """`steps` is how many steps the tally was divided by."""
        if not self.ns:
            return noise.Sample(0, 0)
        blocks = np.size(self.blocks)
        within = math.sqrt((blocks * np.var(self.blocks, ddof=1) if blocks > 1 else 0) + self.loose_variance) / self.ns
        within = max(within, noise.CALL_SHARE / math.sqrt(self.calls * steps))
        return noise.Sample(self.ns, math.hypot(floor.of(self.ns, self.calls), within))


@dataclass(frozen=True)
class Transfer:
    """What makes copies alike."""

    name: str
    memory: str
    bytes: int

    @property
    def floor(self) -> noise.Floor:
        may_page = "UM_" in self.name or "pageable" in self.memory or ("H" in self.name and not self.memory)
        return noise.PAGEABLE_COPY if may_page else noise.PINNED_COPY


@dataclass(frozen=True, eq=False)
class Totals:
    """Of the whole run, or for each of so many steady `steps`. Families go by full names, whatever the name style.

    `draws` has a frame's draws in their order, each with the markers above it.
    """

    kernels: Mapping[str, Tally]
    families: Mapping[str, Tally]
    family_of: Mapping[str, str]
    transfers: Mapping[Transfer, Tally]
    ranges: Mapping[str, Tally]
    steps: int = 1
    draws: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def kernel_ns(self) -> float:
        return sum(tally.ns for tally in self.kernels.values())


@dataclass(frozen=True, eq=False)
class Measurement:
    """`outside` has the kernels launched before the first step or after the last steady one."""

    filter: Filter
    whole: Totals
    per_step: Totals | None
    outside: Tally
    steps: Steps | None
    range_names: frozenset[str]
    programs: frozenset[str]


def measure(trace: Trace, wanted: Filter, style: NameStyle, range_name: str | None, progress: Progress) -> Measurement:
    """Steps are those of the work in the filter's time, process and device. What `trace` has worked out is used."""

    def with_filter(needed: Filter) -> Trace:
        return trace if trace.filter == needed and trace is not trace.whole else filtered(trace.whole, needed, progress)

    stepped = with_filter(wanted.coarse)
    steps = find_steps(stepped, range_name, progress)
    kept = stepped if wanted == wanted.coarse else with_filter(wanted)
    del stepped
    names = kept.query(
        "SELECT name FROM names WHERE kind = 'range' AND name_id IN (SELECT name_id FROM ranges)", progress
    )
    programs = kept.query(
        """SELECT program FROM processes
           WHERE program IS NOT NULL AND process IN (FROM own UNION SELECT process FROM totals)""",
        given={"own": pa.table(load_work(kept, progress).shapes.select(["process"]))},
    )
    return Measurement(
        wanted,
        _totals(kept, style, steps, False, progress),
        _totals(kept, style, steps, True, progress) if steps else None,
        _outside(load_work(kept, progress), steps) if steps else Tally(),
        steps,
        frozenset(map(without_numbers, names["name"].to_pylist())),
        frozenset(programs["program"].to_pylist()),
    )


def _outside(work: Work, steps: Steps) -> Tally:
    is_kernel = np.array([kind == "kernel" for kind in work.shapes["kind"].to_pylist()], bool)
    calls, times, _ = _by_slot(work, np.array([steps.marks.opens[0], steps.launch_cuts[-1]]))[:, is_kernel, ::2]
    return Tally(float(calls.sum()), float(times.sum()))


def _totals(trace: Trace, style: NameStyle, steps: Steps | None, per_step: bool, progress: Progress) -> Totals:
    work, named, full = load_work(trace, progress), labels(trace, style), labels(trace, NameStyle.FULL)
    cuts = steps.launch_cuts if steps else np.zeros(1, np.int64)
    count = len(cuts) - 1
    blocks = min(count, MOST_BLOCKS) if count > 2 else 0
    # Slots: before the steady steps, each block, the steps left over, after them.
    calls, times, squares = _by_slot(work, np.append(cuts[:: count // blocks if blocks else 1][: blocks + 1], cuts[-1]))
    counted, divisor = (slice(1, -1), count) if per_step else (slice(None), 1)
    loose = [-2] if per_step else [0, -2, -1]
    spread = np.maximum(squares[:, loose] - times[:, loose] ** 2 / np.maximum(calls[:, loose], 1), 0).sum(axis=1)

    kernels: dict[str, Tally] = {}
    transfers: dict[Transfer, Tally] = {}
    families: dict[str, Tally] = {}
    kinship: dict[str, Counter[str]] = {}
    names, full_names = (own.texts.take(work.labels_of_shapes(own)).to_pylist() for own in (named, full))

    events = frame_events(trace, progress) if trace.is_frame else ()
    draws = {row["name"]: row for row in events if row["spread_ns"] is not None}
    rows = counted_rows(trace, NameStyle.FULL, progress)
    metrics = {_launch(row): {column.key: row.get(column.key) for column in AVERAGED} for row in rows}

    def add(name: str, full_name: str, shape: Mapping[str, Any], tally: Tally) -> None:
        if shape["kind"] == "kernel":
            kernels.setdefault(name, Tally()).add(tally)
            own = PLURALS[draws[full_name]["kind"]] if full_name in draws else family(full_name)
            families.setdefault(own, Tally()).add(tally)
            kinship.setdefault(name, Counter())[own] += round(tally.ns)
        else:
            transfers.setdefault(Transfer(name, _memory(shape), shape.get("bytes") or 0), Tally()).add(tally)

    for at, shape in enumerate(work.shapes.to_pylist()):
        if own_calls := float(calls[at, counted].sum()):
            ns = float(times[at, counted].sum()) / divisor
            traits = _traits(shape) | metrics.get(_launch(shape | {"name": full_names[at]}), {})
            weights = {key: Counter({value: ns}) for key, value in traits.items() if value is not None}
            loose_variance = spread[at] / divisor**2
            if draw := draws.get(full_names[at]):
                loose_variance += noise.of_draw(draw["gpu_ns"], draw["spread_ns"]) ** 2
            tally = Tally(own_calls / divisor, ns, times[at, 1:-2] / divisor, loose_variance, weights)
            add(names[at], full_names[at], shape, tally)
    stated = f"""SELECT labels.name, names.name AS full_name, labels.kind, calls, total_ns FROM {STATED_WORK}
                 JOIN labels USING (label) LEFT JOIN names USING (name_id) WHERE total_ns IS NOT NULL"""
    for row in trace.query(stated, progress, named.tables).to_pylist() if trace.has("totals") else ():
        add(row["name"], row["full_name"], row, Tally(row["calls"], row["total_ns"]))
    launched = Span(int(cuts[0]), int(cuts[-1])) if per_step else None
    ranges = {
        path: Tally(n / divisor, ns / divisor) for path, (n, ns) in range_totals(trace, launched, progress).items()
    }
    family_of = {name: times.most_common(1)[0][0] for name, times in kinship.items()}
    styled = dict(zip(full_names, names, strict=True))
    order = {styled[name]: row["path"][:-1] for name, row in draws.items() if name in styled}
    return Totals(kernels, families, family_of, transfers, ranges, divisor, order)


def _launch(row: Mapping[str, Any]) -> tuple[Any, ...]:
    return tuple(row[key] for key in ("name", "device", *CONFIGURATION, *VARIANT))


def _by_slot(work: Work, cuts: Times) -> NDArray[np.float64]:
    """For each shape and each slot between the cuts: the calls launched there, their time, and its squares."""
    events, launches, slots = work.events, launch_times(work), len(cuts) + 1
    sums = np.zeros((3, len(work.shapes) * slots))
    for part in pieces(len(events)):
        at = events.keys[part].astype(np.int64) * slots + np.searchsorted(cuts, launches[part], "right")
        ns = events.durations[part].astype(float)
        for total, weights in zip(sums, (None, ns, ns * ns), strict=True):
            total += np.bincount(at, weights, len(total))
    return sums.reshape(3, -1, slots)


def _traits(shape: Mapping[str, Any]) -> dict[str, Any]:
    def known(*keys: str) -> tuple[Any, ...] | None:
        return None if None in (values := tuple(shape[key] for key in keys)) else values

    shared = sum(both) if (both := known("static_shared_bytes", "dynamic_shared_bytes")) else shape["shared_bytes"]
    extents = (known(*(f"{key}_{axis}" for axis in "xyz")) for key in ("grid", "block"))
    return dict(
        zip(TRAITS, (*extents, shape["registers"], shared, _memory(shape) or None, shape["bytes"]), strict=True)
    )


def _memory(shape: Mapping[str, Any]) -> str:
    return " to ".join(filter(None, (shape.get("source_memory"), shape.get("target_memory"))))
