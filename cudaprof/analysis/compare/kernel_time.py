"""The samples for the metrics `kernels` (summed kernel time, with some copies) and `step` (the median step).

A *sample* is one run's time with its expected deviation. A *transfer* is one kind of copy, as in `TRANSFER_NAMES`.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cudaprof.analysis.compare import noise
from cudaprof.analysis.compare.noise import CHANGED, Floats, Sample, share_of
from cudaprof.analysis.compare.tallies import samples
from cudaprof.analysis.compare.totals import Totals
from cudaprof.analysis.compare.traits import UNKNOWN, combination_numbers
from cudaprof.analysis.events.labels import TRANSFER_NAMES
from cudaprof.analysis.steps.steps import Steps
from cudaprof.results.table import Table
from cudaprof.trace.arrays import Integers, Mask

# A sample for each of the base's runs, and one for each of the new side's.
SideSamples = tuple[list[Sample], list[Sample]]
# A median's standard error is this factor times the median absolute deviation, over √count. 1.2533 is √(π/2).
_MEDIAN_ERROR = 1.2533 * noise.DEVIATION_PER_MEDIAN_DISTANCE


def kernel_samples(base: Sequence[Totals], new: Sequence[Totals], *, same_steps: bool) -> SideSamples:
    """Returns the summed time of all kernels in each run."""
    floors = [(noise.ALL_KERNELS, np.ones(1, bool))]
    before, after = samples([run.kernels for run in base], [run.kernels for run in new], floors, same_steps=same_steps)
    return before.first_row(), after.first_row()


def step_sample(steps: Steps, idle_share: float) -> Sample:
    """Returns the median step with its expected deviation.

    Whatever part of a step is not kernels depends on the host, which is far less steady than the GPU.
    """
    steady_ns = steps.step_ns[steps.steady]
    median_ns = max(steps.medians["step_ns"], 1)
    median_distance_ns = float(np.median(np.abs(steady_ns - median_ns)))
    of_steps = _MEDIAN_ERROR * median_distance_ns / median_ns / math.sqrt(len(steady_ns))
    of_host = idle_share * max(1 - steps.medians["kernel_ns"] / median_ns, 0)
    return Sample(median_ns, math.hypot(noise.ALL_KERNELS.share, of_host, of_steps))


def with_copies(
    base: Sequence[Totals], new: Sequence[Totals], kernels: SideSamples, rows: Table, stands_for_clock: bool
) -> SideSamples:
    """Adds the time of the copies that count to the samples of the `kernels`. `rows` is the table of changes.

    The same copy varies far more between runs than a kernel does. So a copy counts only if the other side lacks it, or
    if repeats have confirmed that the copies of its direction changed. If this time `stands_for_clock`, since the
    elapsed time is not known, a change that no load on the host explains counts too.
    """
    runs = [*base, *new]
    copies = _Copies.joined([_copies_of(run, number) for number, run in enumerate(runs)])
    counts_in_full = _transfers_that_count_in_full(base, new, rows, stands_for_clock)[copies.row]
    share = np.where(counts_in_full, 1, _share_lacking(copies, len(base), len(new)))

    pageable_deviation_ns = noise.PAGEABLE_COPY.deviation_ns(copies.ns, copies.calls)
    pinned_deviation_ns = noise.PINNED_COPY.deviation_ns(copies.ns, copies.calls)
    deviation_ns = np.where(copies.may_page, pageable_deviation_ns, pinned_deviation_ns)
    counted_ns = np.bincount(copies.run, share * copies.ns, len(runs))
    # Copies of one run are slow together, so their deviations add up.
    counted_deviation_ns = np.bincount(copies.run, share * deviation_ns, len(runs))

    base_kernels, new_kernels = kernels
    summed = []
    for number, sample in enumerate([*base_kernels, *new_kernels]):
        total_ns = sample.ns + float(counted_ns[number])
        total_deviation_ns = math.hypot(sample.ns * sample.deviation, counted_deviation_ns[number])
        summed.append(Sample(total_ns, total_deviation_ns / max(total_ns, 1)))
    return summed[: len(base)], summed[len(base) :]


class _Copies(NamedTuple):
    """Groups of copies. Each array has an entry for each group: one run's copies of one direction, memory and size.

    `run` is the run's number, with the base's runs first. `row` is the index into `TRANSFER_NAMES`.
    """

    run: Integers
    row: Integers
    memory: Integers
    size: Integers
    calls: Floats
    ns: Floats
    may_page: Mask

    @classmethod
    def joined(cls, parts: Sequence["_Copies"]) -> "_Copies":
        return cls._make(np.concatenate(arrays) for arrays in zip(*parts, strict=True))


def _copies_of(run: Totals, number: int) -> _Copies:
    """Returns a run's copies, including the copies for which an imported file states only totals."""
    variants = run.variants
    is_copy = (variants.name_indices < len(TRANSFER_NAMES)) & (variants.calls > 0)
    single = _Copies(
        run=np.full(is_copy.sum(), number),
        row=variants.name_indices[is_copy],
        memory=variants.traits["memory"][is_copy],
        size=variants.traits["size"][is_copy],
        calls=variants.calls[is_copy],
        ns=variants.ns[is_copy],
        may_page=run.may_page[is_copy],
    )

    # What `work` holds beyond the single copies was stated as totals.
    transfers = len(TRANSFER_NAMES)
    stated_calls = run.work.calls[:transfers] - np.bincount(single.row, single.calls, transfers)
    stated_ns = run.work.ns[:transfers] - np.bincount(single.row, single.ns, transfers)
    rows = np.flatnonzero(stated_calls >= 1)
    stated = _Copies(
        run=np.full(len(rows), number),
        row=rows,
        memory=np.full(len(rows), UNKNOWN),
        size=np.full(len(rows), UNKNOWN),
        calls=stated_calls[rows],
        ns=stated_ns[rows],
        may_page=np.ones(len(rows), bool),
    )
    return _Copies.joined([single, stated])


def _transfers_that_count_in_full(
    base: Sequence[Totals], new: Sequence[Totals], rows: Table, stands_for_clock: bool
) -> Mask:
    """Marks all transfers if there are no kernels, and else those whose change is certain."""
    has_kernels = any(run.kernel_calls for run in (*base, *new))
    in_full = np.full(len(TRANSFER_NAMES), not has_kernels)
    has_repeats = min(len(base), len(new)) > 1
    for transfer, name in enumerate(TRANSFER_NAMES):
        for row in map(rows.record, rows.rows_named(name).tolist()):
            shorter_ns, longer_ns = sorted([row["base_ns"] or 0, row["new_ns"] or 0])
            is_beyond_load = stands_for_clock and longer_ns > noise.MOST_BY_LOAD * shorter_ns
            in_full[transfer] |= row["verdict"] in CHANGED and (has_repeats or is_beyond_load)
    return in_full


def _share_lacking(copies: _Copies, base_runs: int, new_runs: int) -> Floats:
    """Returns for each group of copies the share of its side's calls that the other side does not make."""
    kinds = combination_numbers(copies.row, copies.memory, copies.size)
    is_new = copies.run >= base_runs
    base_calls = np.bincount(kinds, np.where(is_new, 0, copies.calls))[kinds] / base_runs
    new_calls = np.bincount(kinds, np.where(is_new, copies.calls, 0))[kinds] / new_runs
    side_calls = np.where(is_new, new_calls, base_calls)
    lacking = 1 - share_of(np.minimum(base_calls, new_calls), side_calls)
    return np.round(lacking, 9)  # Calls are means over steps, so equal ones may differ in their last digits.
