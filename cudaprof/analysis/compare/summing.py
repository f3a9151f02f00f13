"""Sums a run's calls into the `Totals` of its steady step, its warm-up, or the whole."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.compare import noise
from cudaprof.analysis.compare.line_idling import Idling, RunIdling
from cudaprof.analysis.compare.line_times import LinesOfRun
from cudaprof.analysis.compare.noise import Floats, share_of
from cudaprof.analysis.compare.slots import Slots
from cudaprof.analysis.compare.tallies import Tallies, places_in
from cudaprof.analysis.compare.totals import Totals
from cudaprof.analysis.compare.traits import Variants, traits_of
from cudaprof.analysis.counters.metrics import AVERAGED
from cudaprof.analysis.events.families import COPY, families_of_labels
from cudaprof.analysis.events.labels import STATED_WORK, TRANSFER_NAMES, Labels, labels
from cudaprof.analysis.events.work import Work, load_work
from cudaprof.analysis.frames.draws import PLURALS, frame_events
from cudaprof.analysis.ranges.tree import range_totals
from cudaprof.analysis.steps.focus import launch_times
from cudaprof.analysis.summary.counted_kernels import counted_rows
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, pieces
from cudaprof.trace.filter import Span
from cudaprof.trace.schema import CONFIGURATION, VARIANT
from cudaprof.trace.trace import Trace


class RunSums:
    """Goes through a run's calls once, and can then give the totals of each part of the run.

    A *shape* is everything about a call but its times. A *label* is the number of a full name, and several labels may
    be shown under one name. `Slots` defines the run's *parts*, such as the warm-up, and its *blocks*, which are
    stretches of neighbouring steady steps.
    """

    def __init__(self, trace: Trace, style: NameStyle, slots: Slots, idling: RunIdling, progress: Progress) -> None:
        self._trace = trace
        self._slots = slots
        self._idling = idling
        self._progress = progress
        work = load_work(trace, progress)
        shown = labels(trace, style)
        full = labels(trace, NameStyle.FULL)
        self._names: list[str] = shown.texts.to_pylist()
        self._full_names: list[str] = full.texts.to_pylist()
        self._label_of_shape = work.labels_of_shapes(full)
        self._shown_of_label = _shown_of_labels(full, shown)
        self._lines = LinesOfRun(trace, work, idling.stack_ids, progress)
        self._traits = traits_of(work.shapes)
        self._metrics = _metrics_of_shapes(trace, work, full.texts.take(self._label_of_shape), progress)

        events = frame_events(trace, progress) if trace.has("draws") else ()
        self._draws = {row["name"]: row for row in events if row["spread_ns"] is not None}
        self._family_of_label: list[str] = families_of_labels(trace).to_pylist()
        self._family_of_label[: len(TRANSFER_NAMES)] = [COPY for _ in TRANSFER_NAMES]
        for label, draw in self._draws_by_label().items():
            self._family_of_label[label] = PLURALS[draw["kind"]]
        self._count(work)

    def _count(self, work: Work) -> None:
        """Fills `_calls`, `_ns` and `_variance`, of shape (shapes, parts), and `_block_ns`, of shape (labels, blocks).

        The arrays are flat while they are summed, as `bincount` needs. A *cell* is a place in such a flat array.
        """
        slots = self._slots
        events = work.events
        launches = launch_times(work)
        parts = len(slots.weight_of_part)
        blocks = len(slots.steps_of_block)
        calls, total_ns, squares = np.zeros((3, len(work.shapes) * parts))
        block_ns = np.zeros(len(self._full_names) * blocks)
        for piece in pieces(len(events)):
            shapes = events.keys[piece].astype(np.int64)
            slot = np.searchsorted(slots.cuts, launches[piece], "right")
            ns = events.durations[piece].astype(float)
            cells = shapes * parts + slots.part_of_slot[slot]
            calls += np.bincount(cells, minlength=len(calls))
            total_ns += np.bincount(cells, ns, len(calls))
            squares += np.bincount(cells, ns * ns, len(calls))

            block = slots.block_of_slot[slot]
            in_block = block >= 0
            cells = self._label_of_shape[shapes].astype(np.int64) * blocks + block
            block_ns += np.bincount(cells[in_block], ns[in_block], len(block_ns))

        by_shape_and_part = (len(work.shapes), parts)
        self._calls = calls.reshape(by_shape_and_part)
        self._ns = total_ns.reshape(by_shape_and_part)
        # The variance of a sum of calls is the sum of their squared distances from their mean.
        self._variance = np.maximum(squares.reshape(by_shape_and_part) - share_of(self._ns**2, self._calls), 0)
        self._block_ns = block_ns.reshape(len(self._full_names), blocks)

    def step(self) -> Totals:
        """Returns the totals of the main loop's mean steady step."""
        slots = self._slots
        weights = np.zeros(len(slots.weight_of_part))
        weights[Slots.STEADY] = 1 / slots.steady_steps
        by_label = self._by_label(weights)
        if len(slots.steps_of_block):
            offsets_ns = share_of(self._block_ns, slots.steps_of_block) - by_label.ns[:, None]
            offsets_ns[:, slots.steps_of_block == 0] = 0
            by_label = replace(by_label, block_offsets_ns=offsets_ns, variance_outside_blocks=np.zeros(len(by_label)))
        ranges = self._ranges(slots.steady_launches).scaled(1 / slots.steps_in_steady_launches)
        return self._totals(by_label, weights, ranges, self._idling.step)

    def beside_steps(self) -> Totals:
        """Returns the totals of the steady state outside the main loop."""
        ranges = Tallies.of({})
        for launched in self._slots.other_launches:
            ranges = ranges.plus(self._ranges(launched))
        weights = self._slots.weight_of_part
        return self._totals(self._by_label(weights), weights, ranges, self._idling.beside_steps)

    def before_steady_state(self) -> Totals:
        """Returns the totals of the set-up and of the steps that warm up."""
        weights = np.zeros(len(self._slots.weight_of_part))
        weights[Slots.WARM_UP] = 1
        return self._totals(self._by_label(weights), weights, Tallies.of({}), idling=None)

    def whole(self) -> Totals:
        weights = np.ones(len(self._slots.weight_of_part))
        by_label = self._by_label(weights)
        if self._trace.has("totals"):
            by_label = by_label.plus(self._stated())
        for label, draw in self._draws_by_label().items():
            by_label.variance_outside_blocks[label] += noise.draw_deviation_ns(draw["gpu_ns"], draw["spread_ns"]) ** 2
        return self._totals(by_label, weights, self._ranges(None), self._idling.whole)

    def _by_label(self, weights: Floats) -> Tallies:
        """Sums the run's parts by label. `weights` says how often each part counts."""

        def summed(of_shapes: Floats) -> Floats:
            return np.asarray(np.bincount(self._label_of_shape, of_shapes, len(self._full_names)), float)

        return Tallies(
            names=self._full_names,
            calls=summed(self._calls @ weights),
            ns=summed(self._ns @ weights),
            observed_calls=summed(self._calls @ (weights > 0)),
            block_offsets_ns=np.zeros((len(self._full_names), 0)),
            variance_outside_blocks=summed(self._variance @ weights**2),
        )

    def _stated(self) -> Tallies:
        """Returns the totals that a file has in place of single calls."""
        sql = f"""SELECT labels.name, sum(calls)::DOUBLE AS calls, sum(total_ns)::DOUBLE AS ns FROM {STATED_WORK}
                  JOIN labels USING (label) WHERE total_ns IS NOT NULL GROUP BY 1"""
        rows = self._trace.query(sql, self._progress, labels(self._trace, NameStyle.FULL).tables).to_pylist()
        return Tallies.of({row["name"]: (row["calls"], row["ns"]) for row in rows}).for_names(self._full_names)

    def _ranges(self, launched: Span | None) -> Tallies:
        return Tallies.of(range_totals(self._trace, launched, self._progress))

    def _draws_by_label(self) -> dict[int, Mapping[str, Any]]:
        if not self._draws:
            return {}
        places = places_in(self._full_names, list(self._draws)).tolist()
        return {label: draw for label, draw in zip(places, self._draws.values(), strict=True) if label >= 0}

    def _totals(self, by_label: Tallies, weights: Floats, ranges: Tallies, idling: Idling | None) -> Totals:
        family_names = sorted(set(self._family_of_label) - {COPY})
        # Where one shown name stands for several kernels, the longest is written last, and so gives the family.
        family_of_name = np.empty(len(self._names), object)
        by_time = np.argsort(by_label.ns, kind="stable")
        family_of_name[self._shown_of_label[by_time]] = np.array(self._family_of_label, object)[by_time]
        # A draw's path ends in the draw itself.
        markers_of_draw = {
            self._names[self._shown_of_label[label]]: draw["path"][:-1]
            for label, draw in self._draws_by_label().items()
        }
        return Totals(
            work=by_label.grouped(self._shown_of_label, self._names),
            families=by_label.grouped(places_in(family_names, self._family_of_label), family_names),
            ranges=ranges,
            lines=self._lines.times(self._ns @ weights, idling),
            variants=Variants(
                name_indices=self._shown_of_label[self._label_of_shape],
                traits=self._traits,
                calls=self._calls @ weights,
                ns=self._ns @ weights,
            ),
            family_of_name=family_of_name.tolist(),
            metrics_of_variant=self._metrics,
            markers_of_draw=markers_of_draw,
        )


def _shown_of_labels(full: Labels, shown: Labels) -> Integers:
    """Returns for each full name the number of the name that is shown for it. Copies keep their numbers."""
    shown_of_label = np.arange(len(full.texts))
    same_kernel = pc.index_in(full.of_kernels["name_id"], shown.of_kernels["name_id"])
    shown_of_label[full.of_kernels["label"].to_numpy()] = shown.of_kernels["label"].take(same_kernel)
    return shown_of_label


def _metrics_of_shapes(
    trace: Trace, work: Work, names: pa.Array, progress: Progress
) -> dict[int, Mapping[str, float | None]]:
    """Returns the counters of each shape that the counter pass measured. `names` has each shape's full name."""
    launch_keys = ("name", "device", *CONFIGURATION, *VARIANT)
    metrics_of_launch = {}
    for row in counted_rows(trace, NameStyle.FULL, progress):
        metrics_of_launch[tuple(row[key] for key in launch_keys)] = {
            column.key: row.get(column.key) for column in AVERAGED
        }
    if not metrics_of_launch:
        return {}
    shapes = pa.table(work.shapes).append_column("name", names).select(launch_keys).to_pydict()
    launches = zip(*shapes.values(), strict=True)
    return {shape: metrics_of_launch[launch] for shape, launch in enumerate(launches) if launch in metrics_of_launch}
