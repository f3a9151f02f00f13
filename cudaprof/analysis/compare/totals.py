"""The calls and times of a run's kernels, copies, families and ranges, in a steady step or another part of the run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cudaprof.analysis.compare.line_times import LineTimes
from cudaprof.analysis.compare.tallies import Tallies
from cudaprof.analysis.compare.traits import UNKNOWN, Variants
from cudaprof.analysis.events.labels import TRANSFER_NAMES
from cudaprof.trace.arrays import Mask
from cudaprof.trace.schema import DIRECTIONS_WITH_MIGRATIONS

# A copy is named by its direction, and has the same index among the names as among the directions.
# In a direction, H is the host and UM is managed memory.
_MIGRATIONS = [index for index, direction in enumerate(DIRECTIONS_WITH_MIGRATIONS) if direction.startswith("UM_")]
_HOST_COPIES = [index for index, direction in enumerate(DIRECTIONS_WITH_MIGRATIONS) if "H" in direction]


@dataclass(frozen=True, eq=False, kw_only=True)
class Totals:
    """The calls and times in one part of a run, with some facts that are the same in all parts of that run."""

    # All GPU work, by its name as shown. First come the kinds of copy, as in `TRANSFER_NAMES`, and then the kernels.
    work: Tallies
    # The same work, told apart further by grid, size and the like.
    variants: Variants
    # The kernels by their *family*, such as collectives. That goes by a kernel's full name, whatever the name style.
    families: Tallies
    # The kernels that were launched within each NVTX range, by the range's path.
    ranges: Tallies
    # The time of kernels and copies, and the GPU's idle time, by the user's line, as far as they have one.
    lines: LineTimes

    # The rest are the facts. This has the family of each of `work.names`, in their order.
    family_of_name: Sequence[str]
    # The hardware counters, by the index in `variants` and then by the counter's key.
    metrics_of_variant: Mapping[int, Mapping[str, float | None]]
    # Only a frame has draws. The keys are their names, as in `work`, in the order of drawing. The values are the debug
    # markers around each draw, the outermost first.
    markers_of_draw: Mapping[str, Sequence[str]]

    @property
    def is_kernel(self) -> Mask:
        """Marks the names in `work` that are those of kernels."""
        return np.arange(len(self.work)) >= len(TRANSFER_NAMES)

    @property
    def kernels(self) -> Tallies:
        """The sum of all kernels, as tallies with a single name."""
        return self.work.total(self.is_kernel)

    @property
    def kernel_ns(self) -> float:
        return float(self.work.ns[self.is_kernel].sum())

    @property
    def kernel_calls(self) -> float:
        return float(self.work.calls[self.is_kernel].sum())

    @property
    def copy_ns(self) -> float:
        return float(self.work.ns[~self.is_kernel].sum())

    @property
    def kernel_times(self) -> dict[str, float]:
        """The time of each kernel that ran, by its name."""
        ran = np.flatnonzero(self.is_kernel & (self.work.calls > 0))
        names = [self.work.names[index] for index in ran.tolist()]
        return dict(zip(names, self.work.ns[ran].tolist(), strict=True))

    @property
    def may_page(self) -> Mask:
        """Marks the variants that are migrations, or copies whose host memory is pageable or not known."""
        migrates = np.isin(self.variants.name_indices, _MIGRATIONS)
        reaches_host = np.isin(self.variants.name_indices, _HOST_COPIES)
        memory_is_unknown = self.variants.traits["memory"] == UNKNOWN
        return np.asarray(migrates | self.variants.copies_with("pageable") | (reaches_host & memory_is_unknown))

    def scaled(self, factor: float) -> "Totals":
        """Returns the totals with all calls and times multiplied. The facts stay as they are."""
        return replace(
            self,
            work=self.work.scaled(factor),
            families=self.families.scaled(factor),
            ranges=self.ranges.scaled(factor),
            lines=self.lines.scaled(factor),
            variants=self.variants.scaled(factor),
        )

    def plus(self, others: "Totals") -> "Totals":
        """Adds the calls and times of another part of the same run. The facts are taken from `self`."""
        return replace(
            self,
            work=self.work.plus(others.work),
            families=self.families.plus(others.families),
            ranges=self.ranges.plus(others.ranges),
            lines=self.lines.plus(others.lines),
            variants=self.variants.plus(others.variants),
        )
