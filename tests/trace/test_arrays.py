import numpy as np
import pytest

from cudaprof.trace.arrays import count_below, distinct, every, groups, stable_order


@pytest.mark.parametrize("length", [0, 1, 100, 200_001])
def test_counting_and_sorting_agree_with_numpy(length):
    random = np.random.default_rng(length)
    values, keys = random.integers(-50_000, 50_000, length), np.sort(random.integers(-60_000, 60_000, 999))
    assert np.array_equal(stable_order(values), np.argsort(values, kind="stable"))
    assert np.array_equal(count_below(np.sort(values), keys), np.searchsorted(np.sort(values), keys))


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        np.array([3, 1, 3, 2, 1]),
        np.array([1, 1, 2, 2]),
        np.array([2, 2, 1, 1]),
        np.array([127, -128, 0, 127], np.int8),
        np.array([0, -(2**63), 2**63 - 1, 0]),
        np.array([0.5, -1.5, 0.5, 2.0]),
    ],
    ids=["mixed", "rising", "falling", "narrow", "too wide to pack", "floats"],
)
def test_equal_values_keep_their_order_in_either_direction(values, descending):
    expected = sorted(range(len(values)), key=values.tolist().__getitem__, reverse=descending)
    assert stable_order(values, descending).tolist() == expected


def test_counting_arrays_share_their_memory():
    long, short = every(1000), every(3)
    assert (short.tolist(), np.shares_memory(long, short)) == ([0, 1, 2], True)


@pytest.mark.parametrize("values", [[], [3], [[5, 1, 5], [2, 2, -7]]], ids=len)
def test_distinct_is_numpys_unique(values):
    values = np.array(values, np.int64)
    assert distinct(values).tolist() == np.unique(values).tolist()


@pytest.mark.parametrize("largest", [2, 99])
def test_groups_come_in_rising_order_whether_keys_are_few_or_many(largest):
    keys = np.array([largest, -1, largest, 0], np.int8)
    assert [(key, members.tolist()) for key, members in groups(keys)] == [(-1, [1]), (0, [3]), (largest, [0, 2])]
