"""The columns that all tables of changes have: each side's time, the change, and its verdict.

A *side* is the base session or the new one, and may have several runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from cudaprof.analysis.compare import noise
from cudaprof.analysis.compare.noise import Floor, Verdict
from cudaprof.analysis.compare.tallies import Tallies, samples
from cudaprof.analysis.compare.totals import Totals
from cudaprof.results import columns as c
from cudaprof.results.table import Order, Table
from cudaprof.trace.arrays import Mask

CHANGE_COLUMNS = (c.VERDICT, c.BASE_TIME, c.NEW_TIME, c.DIFFERENCE, c.CHANGE, c.CONTRIBUTION)
DETAIL_COLUMNS = (c.LOW, c.HIGH, c.BASE_CALLS, c.NEW_CALLS)
LARGEST_FIRST = Order(c.DIFFERENCE.key, descending=True)
# A table while it is made: the values in each column, by the column's key.
Columns = dict[str, Any]
Entry = TypeVar("Entry")


@dataclass(frozen=True, eq=False)
class Sides:
    """The runs of both sides, and how they are judged. Whatever has an entry for each run is in the order of `runs`."""

    base: Sequence[Totals]
    new: Sequence[Totals]
    # Without a tolerance, no row gets a verdict.
    tolerance: float | None
    # Whether the same steps are counted in every run.
    same_steps: bool
    # The change in the time of all kernels, or None if that lies within its noise. Shares of noise would mean nothing.
    kernel_change_ns: float | None

    @property
    def runs(self) -> list[Totals]:
        return [*self.base, *self.new]

    def split(self, of_runs: Sequence[Entry]) -> tuple[Sequence[Entry], Sequence[Entry]]:
        """Takes an entry for each run, and returns those of the base and those of the new side."""
        return of_runs[: len(self.base)], of_runs[len(self.base) :]

    def means(self, tallies: Sequence[Tallies]) -> tuple[Tallies, Tallies]:
        """Takes the tallies of each run, with the same names. Returns the base's mean and the new side's."""
        base, new = self.split(tallies)
        return _mean(base), _mean(new)

    def judged(self, tallies: Sequence[Tallies], floors: Sequence[tuple[Floor, Mask]] = ()) -> Columns:
        """Takes the tallies of each run, with the same names. Returns a row for each name, with its verdict.

        A *floor* is the least noise between runs, and holds for the rows in its mask. The default is `ONE_KERNEL`.
        """
        row_count = len(tallies[0])
        floors = floors or [(noise.ONE_KERNEL, np.ones(row_count, bool))]
        base_samples, new_samples = samples(*self.split(tallies), floors, same_steps=self.same_steps)
        changes = noise.judge_all(base_samples, new_samples, self.tolerance or 0, tests=max(row_count, 1))
        if self.tolerance is None:
            changes.verdicts[:] = str(Verdict.INCONCLUSIVE)

        before, after = self.means(tallies)
        return time_columns(before, after) | {
            "verdict": changes.verdicts,
            "change_percent": changes.percent,
            "low_percent": changes.low,
            "high_percent": changes.high,
            "contribution_percent": 100 * (after.ns - before.ns) / (self.kernel_change_ns or np.nan),
        }


def _mean(runs: Sequence[Tallies]) -> Tallies:
    calls = np.mean([run.calls for run in runs], axis=0)
    ns = np.mean([run.ns for run in runs], axis=0)
    return replace(runs[0], calls=calls, ns=ns)


def on_common_names(tallies: Sequence[Tallies]) -> list[Tallies]:
    """Returns the tallies with the same names in each: all that have calls in any of them, sorted."""
    names = sorted({run.names[index] for run in tallies for index in np.flatnonzero(run.calls).tolist()})
    return [run.for_names(names) for run in tallies]


def time_columns(before: Tallies, after: Tallies) -> Columns:
    """Returns the calls and the time of each name on both sides. Without calls, a time is NaN."""
    return {
        "base_ns": np.where(before.calls > 0, before.ns, np.nan),
        "new_ns": np.where(after.calls > 0, after.ns, np.nan),
        "change_ns": after.ns - before.ns,
        "base_calls": before.calls,
        "new_calls": after.calls,
    }


def table_of(columns: tuple[c.Column, ...], values: Columns) -> Table:
    """Makes a table of the columns' values, in which NaN becomes absent."""
    arrays = {}
    for column in columns:
        if column.unit.is_text:
            texts = values[column.key]
            arrays[column.key] = pa.array(texts.tolist() if isinstance(texts, np.ndarray) else texts, pa.string())
        else:
            numbers = np.array(values[column.key], float)
            arrays[column.key] = pa.array(numbers, mask=np.isnan(numbers))
    return Table.of(columns, pa.table(arrays), LARGEST_FIRST)
