"""Decides in which row of a comparison's table each kernel and copy stands.

Each name has a row, except that kernels which replaced each other share one. That is a *swap*. If a side has more than
one of a swap's kernels, it is also a *group*. A swap's row is named after its *lead*, the longest of its new kernels.

A name's *index* is its place among the sorted names of all runs. Say that the base runs `add` and `gemm_64`, and the
new side `add` and `gemm_128`:

    name     add    gemm_128    gemm_64
    index    0      1           2
    row      0      1           1

A run also splits each name's calls into *variants*: calls that are alike in all but their times, such as those of `add`
with one grid. So a variant has one name, and a name has one row.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from cudaprof.analysis.compare.change_columns import Sides, on_common_names
from cudaprof.analysis.compare.substitutions import Substitution, substitutions
from cudaprof.analysis.compare.tallies import Tallies
from cudaprof.analysis.compare.totals import Totals
from cudaprof.trace.arrays import Integers, Mask

NO_ROW = -1


class KernelRows:
    """The names that have calls in any run, and the rows that they stand in. `swaps` and `groups` hold name indices."""

    def __init__(self, sides: Sides) -> None:
        self._runs = sides.runs
        # Each run's calls and times. All these tallies have the same names, in the same order.
        self._tallies_of_runs = on_common_names([run.work for run in self._runs])
        self.names = self._tallies_of_runs[0].names
        # The calls and the time of each name, as means over the base's runs and over the new side's.
        self.before, self.after = sides.means(self._tallies_of_runs)
        self.family_of_name = _families(self.names, self._runs)

        self.swaps = substitutions(self.before, self.after, self.family_of_name.tolist())
        self.groups = [swap for swap in self.swaps if self._is_group(swap)]
        # A name outside any swap is its own lead. Each lead gets a row.
        lead_indices = np.arange(len(self.names))
        for swap in self.swaps:
            lead_indices[swap.members] = swap.longest_new
        self.lead_index_of_row, self.row_of_name = np.unique(lead_indices, return_inverse=True)

    def __len__(self) -> int:
        return len(self.lead_index_of_row)

    def lead_names(self) -> list[str]:
        """Returns the name of each row's lead."""
        return [self.names[index] for index in self.lead_index_of_row]

    def row_of(self, swap: Substitution) -> int:
        return int(self.row_of_name[swap.longest_new])

    def tallies(self) -> list[Tallies]:
        """Returns each run's tallies, with an entry for each row."""
        row_names = self.lead_names()
        return [tallies.grouped(self.row_of_name, row_names) for tallies in self._tallies_of_runs]

    def rows_of_variants(self, *, with_groups: bool) -> list[Integers]:
        """Returns for each run the row of each of its `Totals.variants`.

        A variant gets `NO_ROW` if no run has a call of its name or, unless `with_groups`, if its row is a group.
        """
        row_by_name = dict(zip(self.names, self.row_of_name.tolist(), strict=True))
        if not with_groups:
            for group in self.groups:
                for index in group.members:
                    row_by_name[self.names[index]] = NO_ROW
        return [_rows_of_variants(run, row_by_name) for run in self._runs]

    def may_page(self) -> Mask:
        """Marks the rows in which some run may have copied pageable memory."""
        row_may_page = np.zeros(len(self), bool)
        for run, rows in zip(self._runs, self.rows_of_variants(with_groups=True), strict=True):
            # Only a variant with calls has copied anything. Such a variant always has a row.
            paging_rows = rows[run.may_page & (run.variants.calls > 0)]
            row_may_page[paging_rows] = True
        return row_may_page

    def _is_group(self, swap: Substitution) -> bool:
        """Tells whether more than one of a swap's kernels ran on either side."""
        return any(np.count_nonzero(side.calls[swap.members]) > 1 for side in (self.before, self.after))


def _rows_of_variants(run: Totals, row_by_name: Mapping[str, int]) -> Integers:
    """Returns the row of each of a run's variants. They refer to their names by places in the run's own list."""
    rows_of_own_names = np.array([row_by_name.get(name, NO_ROW) for name in run.work.names], np.int64)
    return rows_of_own_names[run.variants.name_indices]


def _families(names: Sequence[str], runs: Sequence[Totals]) -> NDArray[np.object_]:
    """Returns the family of each of the names, such as copies or collectives."""
    family_by_name: dict[str, str] = {}
    for run in runs:
        family_by_name.update(zip(run.work.names, run.family_of_name, strict=True))
    return np.array([family_by_name[name] for name in names], object)
