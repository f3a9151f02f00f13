from itertools import pairwise

import numpy as np
import pytest
from traces import event, trace_of

from cudaprof.analysis.calls.peaks import EMPTY, Peaks
from cudaprof.analysis.calls.series import durations
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress


@pytest.mark.parametrize("lengths", [[32], [64, 64], [32, 64, 96, 320], [5, 70, 900_000], [0, 0, 9]])
def test_a_histogram_counts_every_call_once(lengths):
    trace = trace_of(kernels=[event("k", n * 10**6, n * 10**6 + length) for n, length in enumerate(lengths)])
    binned = durations(trace, NameStyle.FULL, "k", Progress()).histogram()
    assert binned.counts.tolist() == [sum(a <= n < b for n in lengths) for a, b in pairwise(binned.edges_ns)]
    assert binned.counts.sum() == len(lengths)


@pytest.mark.parametrize(("smallest", "find_best"), [(False, np.argmax), (True, np.argmin)])
def test_the_peak_of_any_stretch_is_its_best_value(smallest, find_best):
    random = np.random.default_rng(0)
    values = random.permutation(5003)
    first, after = np.sort(random.integers(0, len(values) + 1, (2, 2000)), axis=0)
    first[:50] = after[:50]
    after[50:100] = np.minimum(first[50:100] + 1, len(values))
    expected = [a + find_best(values[a:b]) if a < b else EMPTY for a, b in zip(first, after, strict=True)]
    assert Peaks(values, smallest).find(first, after).tolist() == expected
