"""The tables of a comparison: what changed in each kernel, copy, family and range, and why."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean
from typing import Any

import pyarrow as pa

from cudaprof.analysis import noise
from cudaprof.analysis.draw_overlap import doubted_draws, doubted_groups
from cudaprof.analysis.families import COPY
from cudaprof.analysis.kernel_metrics import AVERAGED, bound
from cudaprof.analysis.measurement import TRAITS, Tally, Totals
from cudaprof.analysis.substitutions import Substitution, substitutions
from cudaprof.trace import columns as c
from cudaprof.trace.shortening import shorten
from cudaprof.trace.table import Order, Table
from cudaprof.trace.units import Unit, duration, show

Row = dict[str, Any]
_CHANGE = (c.VERDICT, c.BASE_TIME, c.NEW_TIME, c.DIFFERENCE, c.CHANGE)
_DETAIL = (c.LOW, c.HIGH, c.BASE_CALLS, c.NEW_CALLS)
KERNEL_COLUMNS = (c.NAME, *_CHANGE, c.CONTRIBUTION, c.WHY, *_DETAIL, c.FAMILY, c.REPLACES)
FAMILY_COLUMNS = (c.FAMILY, *_CHANGE, c.CONTRIBUTION, *_DETAIL)
RANGE_COLUMNS = (c.RANGE_PATH, *_CHANGE, c.CONTRIBUTION, *_DETAIL)
_METRIC_COLUMNS = tuple(
    replace(each, key=f"{side}_{each.key}", title=f"{each.title}, {side}")
    for each in AVERAGED
    for side in ("base", "new")
)
# Between like runs, the counters of a short kernel move by a few points.
_LEAST_POINTS = 10
_NAME_CHARACTERS = 60
_METRIC_TITLES = {c.SM: "SM throughput", c.MEMORY: "memory throughput", c.ACHIEVED: "achieved occupancy"}
_METRIC_TITLES |= {c.L1_HITS: "L1 hits", c.L2_HITS: "L2 hits"}
_UNITS = dict(zip(TRAITS, (Unit.EXTENT, Unit.EXTENT, Unit.COUNT, Unit.BYTES, Unit.TEXT, Unit.BYTES), strict=True))


def mean_of(tallies: Sequence[Tally]) -> Tally:
    total = Tally.sum(Tally(tally.calls, tally.ns, traits=tally.traits) for tally in tallies)
    return Tally(total.calls / len(tallies), total.ns / len(tallies), traits=total.traits)


class Changes:
    """`base` and `new` have an entry for each run. Without a `tolerance`, no row gets a verdict."""

    def __init__(self, base: Sequence[Totals], new: Sequence[Totals], tolerance: float | None) -> None:
        self._sides, self._tolerance = (base, new), tolerance
        self._means = [
            {name: mean_of([run.kernels.get(name, Tally()) for run in side]) for name in _keys(r.kernels for r in side)}
            for side in self._sides
        ]
        self._family_of = {name: own for run in (*base, *new) for name, own in run.family_of.items()}
        self._change_ns = fmean(run.kernel_ns for run in new) - fmean(run.kernel_ns for run in base)
        # The side with more draws, since one that came or went hides its followers too.
        self._draws = max(new[0].draws, base[0].draws, key=len)

    @cached_property
    def _kernel_rows(self) -> list[Row]:
        swaps = substitutions(self._means[0], self._means[1], self._family_of)
        swapped = {name for swap in swaps for name in (*swap.old, *swap.new)}
        alone = [Substitution((), (name,), 0) for name in _keys(self._means) if name not in swapped]
        transfers = _keys({kind.name: 0 for kind in run.transfers} for side in self._sides for run in side)
        tests = len(swaps) + len(alone) + len(transfers)
        rows = [self._kernel_row(each, tests) for each in (*swaps, *alone)]
        return rows + [self._transfer_row(name, tests) for name in transfers]

    def kernels(self) -> Table:
        rows = doubted_draws(self._kernel_rows, self._draws)
        counted = tuple(each for each in _METRIC_COLUMNS if any(row[each.key] is not None for row in rows))
        return _table(KERNEL_COLUMNS + counted, rows)

    def families(self) -> Table:
        keys = _keys(run.families for side in self._sides for run in side)
        rows = [self._row(_of_family(key), len(keys)) | {"family": key} for key in keys]
        return _table(FAMILY_COLUMNS, doubted_groups(rows, self._kernel_rows, self._draws))

    def ranges(self) -> Table:
        paths = _keys(run.ranges for side in self._sides for run in side)
        rows = [self._row(_of_range(path), len(paths)) | {"name": path} for path in paths]
        rows = doubted_groups(rows, self._kernel_rows, self._draws)
        # A range that one side lacks may just not have been marked or recorded there.
        unjudged = {"verdict": str(noise.Verdict.INCONCLUSIVE), "contribution_percent": None}
        return _table(
            RANGE_COLUMNS, [row if row["base_calls"] and row["new_calls"] else row | unjudged for row in rows]
        )

    def _kernel_row(self, swap: Substitution, tests: int) -> Row:
        row = self._row(_of_kernels([*swap.old, *swap.new]), tests)
        name, replaced = swap.new[0], next(iter(swap.old), None)
        row |= {"name": name, "family": self._family_of[name], "replaces": replaced}
        if replaced:
            short, others = shorten([*swap.old, *swap.new], _NAME_CHARACTERS), len(swap.old) - 1
            taken = f"replaces {short[replaced]}" + f" and {others} more" * bool(others) + f" in {_calls(swap.calls)}"
            summed = f"the row sums {len(swap.old + swap.new)} kernels"
            # Of several kernels, no two are known to stand for each other.
            traits = _traits(self._means[0][replaced], self._means[1][name]) if len(swap.old + swap.new) == 2 else []
            row["why"] = "; ".join([f"substitution: {taken}", summed, *traits])
        return row

    def _transfer_row(self, name: str, tests: int) -> Row:
        def pick(run: Totals) -> Tally:
            return Tally.sum(tally for kind, tally in run.transfers.items() if kind.name == name)

        kinds = (kind for side in self._sides for run in side for kind in run.transfers if kind.name == name)
        floor = max((kind.floor for kind in kinds), key=lambda floor: floor.share)
        return self._row(pick, tests, floor) | {"name": name, "family": COPY, "contribution_percent": None}

    def _row(self, pick: Callable[[Totals], Tally], tests: int, floor: noise.Floor = noise.ONE_KERNEL) -> Row:
        tallies = [[pick(run) for run in side] for side in self._sides]
        base, new = map(mean_of, tallies)
        before, after = (
            [tally.sample(floor, run.steps) for tally, run in zip(own, side, strict=True)]
            for own, side in zip(tallies, self._sides, strict=True)
        )
        change = noise.judge(before, after, self._tolerance or 0, tests)
        sides = {"base": base, "new": new}
        return {f"{side}_{each.key}": own.metric(each.key) for each in AVERAGED for side, own in sides.items()} | {
            "verdict": str(noise.Verdict.INCONCLUSIVE if self._tolerance is None else change.verdict),
            "base_ns": base.ns if base.calls else None,
            "new_ns": new.ns if new.calls else None,
            "change_ns": new.ns - base.ns,
            "change_percent": change.percent,
            "low_percent": change.low,
            "high_percent": change.high,
            "contribution_percent": 100 * (new.ns - base.ns) / self._change_ns if self._change_ns else None,
            "base_calls": base.calls,
            "new_calls": new.calls,
            "why": why(base, new, change.verdict in noise.CHANGED),
        }


def _of_kernels(names: Sequence[str]) -> Callable[[Totals], Tally]:
    return lambda run: Tally.sum(run.kernels[name] for name in names if name in run.kernels)


def _of_family(key: str) -> Callable[[Totals], Tally]:
    return lambda run: run.families.get(key, Tally())


def _of_range(path: str) -> Callable[[Totals], Tally]:
    return lambda run: run.ranges.get(path, Tally())


def _keys(mappings: Iterable[Iterable[str]]) -> list[str]:
    return sorted({key for mapping in mappings for key in mapping})


def _calls(count: float) -> str:
    return f"{show(count, Unit.COUNT)} call{'s' * (count != 1)}"


def why(base: Tally, new: Tally, changed: bool) -> str:
    if not base.calls or not new.calls:
        return "only in the base" if base.calls else "only in the new session"
    reasons = []
    if abs(new.calls - base.calls) > 1e-3 * base.calls:
        reasons.append(f"calls {show(base.calls, Unit.COUNT)} → {show(new.calls, Unit.COUNT)}")
    before, after = base.ns / base.calls, new.ns / new.calls
    if changed and abs(after - before) > 0.01 * before:
        reasons.append(f"time per call {duration(before)} → {duration(after)}")
    return "; ".join(reasons + _traits(base, new))


def _traits(base: Tally, new: Tally) -> list[str]:
    reasons = []
    for key, unit in _UNITS.items():
        old, young = base.traits.get(key), new.traits.get(key)
        if old and young and old.keys() != young.keys():
            # Of several values, those with the most time among the ones that the other side lacks.
            values = [
                max(own.keys() - other.keys() or own, key=own.__getitem__)
                for own, other in ((old, young), (young, old))
            ]
            reasons.append(f"{key} {show(values[0], unit)} → {show(values[1], unit)}")
    return reasons + list(_metrics(base, new))


def _metrics(base: Tally, new: Tally) -> Iterator[str]:
    before, after = (bound(own.metric(c.SM.key), own.metric(c.MEMORY.key)) for own in (base, new))
    moved = []
    for column in (column for column in AVERAGED if column.unit is Unit.PERCENT):
        old, young = base.metric(column.key), new.metric(column.key)
        if old is not None and young is not None and abs(young - old) >= _LEAST_POINTS:
            title = _METRIC_TITLES.get(column, column.title.lower())
            moved.append((abs(young - old), f"{title} {old:.0f}% → {young:.0f}%"))
    if moved and before and after and before != after:
        yield f"{before}-bound → {after}-bound"
    yield from (text for _, text in sorted(moved, reverse=True)[:3])


def _table(columns: tuple[c.Column, ...], rows: list[Row]) -> Table:
    schema = pa.schema([(column.key, pa.string() if column.unit.is_text else pa.float64()) for column in columns])
    return Table.of(columns, pa.Table.from_pylist(rows, schema), Order(c.DIFFERENCE.key, descending=True))
