"""The calls and times of a run's kernels, copies, families and ranges, in a steady step or another part of the run."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cudaprof.analysis.compare.lines import LineTimes, added
from cudaprof.analysis.compare.tallies import Tallies
from cudaprof.analysis.compare.traits import UNKNOWN, Variants
from cudaprof.analysis.events.labels import TRANSFER_NAMES
from cudaprof.trace.arrays import Integers, Mask
from cudaprof.trace.schema import DIRECTIONS_WITH_MIGRATIONS

# A copy's row is the index of its direction. In a direction's name, H is the host and UM is managed memory.
_MIGRATION_ROWS = [row for row, direction in enumerate(DIRECTIONS_WITH_MIGRATIONS) if direction.startswith("UM_")]
_HOST_COPY_ROWS = [row for row, direction in enumerate(DIRECTIONS_WITH_MIGRATIONS) if "H" in direction]


@dataclass(frozen=True, eq=False)
class Totals:
    """The calls and times in one part of a run."""

    # By name as shown: first each kind of copy, as in `TRANSFER_NAMES`, and then the kernels.
    rows: Tallies
    # By kind of kernel, such as collectives. A kernel's family goes by its full name, whatever the name style.
    families: Tallies
    ranges: Tallies
    # The time of kernels and copies by the user's line, as far as they have one.
    lines: LineTimes
    # The same work as in `rows`, told apart further by grid, size and the like.
    variants: Variants
    family_of_row: Sequence[str]
    # The hardware counters, by the variant's index and then by the counter's key.
    metrics: Mapping[int, Mapping[str, float | None]]
    # A frame's draws in their order, each with the markers above it.
    draws: Mapping[str, Sequence[str]]

    @property
    def is_kernel(self) -> Mask:
        return np.arange(len(self.rows)) >= len(TRANSFER_NAMES)

    @property
    def kernels(self) -> Tallies:
        """All kernels as one row."""
        return self.rows.total(self.is_kernel)

    @property
    def kernel_ns(self) -> float:
        return float(self.rows.ns[self.is_kernel].sum())

    @property
    def kernel_calls(self) -> float:
        return float(self.rows.calls[self.is_kernel].sum())

    @property
    def copy_ns(self) -> float:
        return float(self.rows.ns[~self.is_kernel].sum())

    @property
    def kernel_times(self) -> dict[str, float]:
        """The time of each kernel that ran, by its name."""
        ran = np.flatnonzero(self.is_kernel & (self.rows.calls > 0))
        names = [self.rows.names[row] for row in ran.tolist()]
        return dict(zip(names, self.rows.ns[ran].tolist(), strict=True))

    @property
    def may_page(self) -> Mask:
        """Marks the variants that are migrations, or copies whose host memory is pageable or not known."""
        migrates = np.isin(self.variants.rows, _MIGRATION_ROWS)
        reaches_host = np.isin(self.variants.rows, _HOST_COPY_ROWS)
        memory_is_unknown = self.variants.traits["memory"] == UNKNOWN
        return np.asarray(migrates | self.variants.copies_with("pageable") | (reaches_host & memory_is_unknown))

    def scaled(self, factor: float) -> "Totals":
        return replace(
            self,
            rows=self.rows.scaled(factor),
            families=self.families.scaled(factor),
            ranges=self.ranges.scaled(factor),
            lines={line: factor * ns for line, ns in self.lines.items()},
            variants=self.variants.scaled(factor),
        )

    def plus(self, others: "Totals") -> "Totals":
        """Returns the sum of both totals, which must be of one run."""
        return replace(
            self,
            rows=self.rows.plus(others.rows),
            families=self.families.plus(others.families),
            ranges=self.ranges.plus(others.ranges),
            lines=added(self.lines, others.lines),
            variants=self.variants.plus(others.variants),
        )


def mean_metrics(runs: Sequence[Totals], row_maps: Sequence[Integers]) -> dict[int, dict[str, float]]:
    """Returns the counters of each row of a comparison, weighted by time.

    Each of the `row_maps` turns a run's own rows into the comparison's rows, or into -1.
    """
    weighted_sums: dict[tuple[int, str], float] = defaultdict(float)
    weights_ns: dict[tuple[int, str], float] = defaultdict(float)
    for run, row_map in zip(runs, row_maps, strict=True):
        for variant, metrics in run.metrics.items():
            row = int(row_map[run.variants.rows[variant]])
            ns = run.variants.ns[variant]
            for key, value in metrics.items():
                if value is not None and ns and row >= 0:
                    weighted_sums[row, key] += value * ns
                    weights_ns[row, key] += ns
    means: dict[int, dict[str, float]] = defaultdict(dict)
    for (row, key), weighted_sum in weighted_sums.items():
        means[row][key] = float(weighted_sum / weights_ns[row, key])
    return dict(means)
