import numpy as np
import pytest

from cudaprof.analysis.compare.noise import Sample, critical_value, judge


def runs(*times, expected=0.003):
    return [Sample(ns, expected) for ns in times]


@pytest.mark.parametrize(("freedom", "value"), [(1, 63.657), (2, 9.925), (5, 4.032), (10, 3.169), (0, 2.576)])
def test_critical_values_are_those_of_students_table(freedom, value):
    assert critical_value(0.01, freedom) == pytest.approx(value, abs=1e-3)


@pytest.mark.parametrize(
    ("new", "verdict"),
    [(100, "same"), (100.8, "same"), (101.5, "inconclusive"), (103, "slower"), (97, "faster"), (0, "faster")],
)
def test_same_needs_the_whole_interval_within_the_tolerance(new, verdict):
    assert judge(runs(100), runs(new), 2).verdict == verdict


def test_noisy_repeats_overrule_the_floor_and_quiet_ones_narrow_the_interval():
    assert judge(runs(90, 100, 110), runs(95, 105, 115), 2).verdict == "inconclusive"
    assert judge(runs(100, 100.1, 99.9), runs(100, 100.1, 99.9), 2).high < judge(runs(100), runs(100), 2).high


def test_many_rows_together_err_no_more_often_than_one():
    noise = np.random.default_rng(0).normal(100, 3, (300, 50, 2))

    def wrong(tests):
        changes = ([judge(runs(a, expected=0.03), runs(b, expected=0.03), 2, tests) for a, b in rows] for rows in noise)
        return sum(any(change.verdict in ("faster", "slower") for change in own) for own in changes)

    assert wrong(50) <= 9
    assert wrong(1) > 60
