"""The samples for the two other metrics: the kernels' summed time with the copies that count, and the median step."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudaprof.analysis.compare import noise
from cudaprof.analysis.compare.noise import CHANGED, Floats, Sample, share_of
from cudaprof.analysis.compare.tallies import samples
from cudaprof.analysis.compare.totals import Totals
from cudaprof.analysis.compare.traits import kinds_of
from cudaprof.analysis.events.labels import TRANSFER_NAMES
from cudaprof.analysis.steps.steps import Steps
from cudaprof.results.table import Table

Sides = tuple[list[Sample], list[Sample]]
# The standard error of a median is this many median absolute deviations, over the root of the count.
_MEDIAN_ERROR = 1.2533 * 1.4826


def kernel_samples(base: Sequence[Totals], new: Sequence[Totals], in_step: bool) -> Sides:
    floors = [(noise.ALL_KERNELS, np.ones(1, bool))]
    before, after = samples([run.kernels for run in base], [run.kernels for run in new], floors, in_step)
    return (
        [
            Sample(float(ns), float(expected))
            for ns, expected in zip(before.ns[:, 0], before.expected[:, 0], strict=True)
        ],
        [Sample(float(ns), float(expected)) for ns, expected in zip(after.ns[:, 0], after.expected[:, 0], strict=True)],
    )


def step_sample(steps: Steps) -> Sample:
    """Returns the median step with its expected deviation.

    Whatever part of a step is not kernels depends on the host, which is far less steady than the GPU.
    """
    times = steps.step_ns[steps.steady]
    median_ns = max(steps.medians["step_ns"], 1)
    within = _MEDIAN_ERROR * float(np.median(np.abs(times - median_ns))) / median_ns / math.sqrt(len(times))
    host = noise.HOST_SHARE * max(1 - steps.medians["kernel_ns"] / median_ns, 0)
    return Sample(median_ns, math.hypot(noise.ALL_KERNELS.share, host, within))


def with_copies(base: Sequence[Totals], new: Sequence[Totals], kernels: Sides, rows: Table) -> Sides:
    """Adds the copies that the other side lacks, and all of a direction whose change repeats have confirmed.

    The same copy varies far more between runs than a kernel does, so the others are left out.
    """
    runs = [*base, *new]
    in_full = np.full(len(TRANSFER_NAMES), not any(run.kernel_calls for run in runs))
    if min(len(base), len(new)) > 1:
        for place, name in enumerate(TRANSFER_NAMES):
            in_full[place] |= any(rows.record(int(row))["verdict"] in CHANGED for row in rows.rows_named(name))

    copies = [_copies(run) for run in runs]
    label, memory, size, calls, ns, may_page = (np.concatenate(column) for column in zip(*copies, strict=True))
    run_of_copy = np.repeat(np.arange(len(runs)), [len(columns[0]) for columns in copies])
    kinds = kinds_of(label, memory, size)
    is_new = run_of_copy >= len(base)
    base_calls = (np.bincount(kinds, np.where(is_new, 0, calls)) / len(base))[kinds]
    new_calls = (np.bincount(kinds, np.where(is_new, calls, 0)) / len(new))[kinds]
    lacking = 1 - share_of(np.minimum(base_calls, new_calls), np.where(is_new, new_calls, base_calls))
    share = np.where(in_full[label], 1, np.round(lacking, 9))

    deviation_ns = np.where(may_page, noise.PAGEABLE_COPY.of(ns, calls), noise.PINNED_COPY.of(ns, calls))
    counted_ns = np.bincount(run_of_copy, share * ns, len(runs))
    # Copies of one run are slow together, so their deviations add up.
    counted_deviation_ns = np.bincount(run_of_copy, share * deviation_ns, len(runs))
    summed = []
    for sample, copy_ns, copy_deviation_ns in zip(
        [*kernels[0], *kernels[1]], counted_ns, counted_deviation_ns, strict=True
    ):
        total_ns = sample.ns + float(copy_ns)
        summed.append(Sample(total_ns, math.hypot(sample.ns * sample.expected, copy_deviation_ns) / max(total_ns, 1)))
    return summed[: len(base)], summed[len(base) :]


def _copies(run: Totals) -> tuple[NDArray[Any], ...]:
    """Gives the label, memory, size, calls, time and pageability of each kind of copy, also of those only stated."""
    variants = run.variants
    is_copy = (variants.rows < len(TRANSFER_NAMES)) & (variants.calls > 0)
    labels = np.arange(len(TRANSFER_NAMES))

    def only_stated(of_rows: Floats, of_variants: Floats) -> Floats:
        return np.asarray(of_rows[labels] - np.bincount(variants.rows[is_copy], of_variants[is_copy], len(labels)))

    stated_calls = only_stated(run.rows.calls, variants.calls)
    is_stated = stated_calls >= 1
    unknown = np.full(is_stated.sum(), -1)
    return (
        np.append(variants.rows[is_copy], labels[is_stated]),
        np.append(variants.traits["memory"][is_copy], unknown),
        np.append(variants.traits["size"][is_copy], unknown),
        np.append(variants.calls[is_copy], stated_calls[is_stated]),
        np.append(variants.ns[is_copy], only_stated(run.rows.ns, variants.ns)[is_stated]),
        np.append(run.may_page[is_copy], np.ones(len(unknown), bool)),
    )
