"""Decides in which row of a comparison's table each kernel and copy stands.

Each name has a row, except that kernels which replaced each other share one. That is a *swap*. If a side has more than
one of a swap's kernels, it is also a *group*. Say that the base runs `add` and `gemm_64`, and the new side `add` and
`gemm_128`:

    the names of all runs, sorted    add    gemm_128    gemm_64
    each name's index                0      1           2
    each name's row                  0      1           1
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cudaprof.analysis.compare.change_columns import Sides, on_common_names
from cudaprof.analysis.compare.substitutions import Substitution, substitutions
from cudaprof.analysis.compare.tallies import Tallies, places_in
from cudaprof.analysis.compare.totals import Totals
from cudaprof.trace.arrays import Integers, Mask

NO_ROW = -1


@dataclass(frozen=True, eq=False)
class _Run:
    totals: Totals
    # For each of the run's own names, its index among the names of all runs, or -1 if no run has a call of it.
    name_indices: Integers

    @property
    def name_of_variant(self) -> Integers:
        return self.name_indices[self.totals.variants.name_indices]


class KernelRows:
    """The names of all runs, and the rows that they stand in. `swaps` and `groups` hold the indices of names."""

    def __init__(self, sides: Sides) -> None:
        self._by_name = on_common_names([run.work for run in sides.runs])
        self.names = self._by_name[0].names
        self._runs = [_Run(run, places_in(self.names, run.work.names)) for run in sides.runs]
        # The calls and the time of each name, as means over the base's runs and over the new side's.
        self.before, self.after = sides.means(self._by_name)
        self.family_of_name = self._families()

        self.swaps = substitutions(self.before, self.after, self.family_of_name.tolist())
        self.groups = [swap for swap in self.swaps if self._is_group(swap)]
        # A swap's row is that of its longest new kernel.
        shown_as = np.arange(len(self.names))
        for swap in self.swaps:
            shown_as[[*swap.old, *swap.new]] = swap.new[0]
        self.name_of_row, self.row_of_name = np.unique(shown_as, return_inverse=True)

    def __len__(self) -> int:
        return len(self.name_of_row)

    def row_of(self, swap: Substitution) -> int:
        return int(self.row_of_name[swap.new[0]])

    def tallies(self) -> list[Tallies]:
        """Returns each run's tallies, with an entry for each row."""
        row_names = [self.names[name] for name in self.name_of_row]
        return [run.grouped(self.row_of_name, row_names) for run in self._by_name]

    def rows_of_variants(self, *, with_groups: bool) -> list[Integers]:
        """Returns for each run the row of each of its `Totals.variants`, or `NO_ROW`."""
        row_of_name = self.row_of_name.copy()
        if not with_groups:
            for group in self.groups:
                row_of_name[[*group.old, *group.new]] = NO_ROW
        row_of_name = np.append(row_of_name, NO_ROW)  # A name whose index is -1 then finds `NO_ROW`.
        return [row_of_name[run.name_of_variant] for run in self._runs]

    def may_page(self) -> Mask:
        """Marks the rows in which some run may have copied pageable memory."""
        name_may_page = np.zeros(len(self.names), bool)
        for run in self._runs:
            variant_may_page = run.totals.may_page & (run.totals.variants.calls > 0)
            name_may_page[run.name_of_variant[variant_may_page]] = True
        return np.asarray(name_may_page[self.name_of_row])

    def _families(self) -> NDArray[np.object_]:
        families = np.empty(len(self.names), object)
        for run in self._runs:
            is_listed = run.name_indices >= 0
            families[run.name_indices[is_listed]] = np.array(run.totals.family_of_name, object)[is_listed]
        return families

    def _is_group(self, swap: Substitution) -> bool:
        """Tells whether more than one of a swap's kernels ran on either side."""
        kernels = [*swap.old, *swap.new]
        return any(np.count_nonzero(side.calls[kernels]) > 1 for side in (self.before, self.after))
