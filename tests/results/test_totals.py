import numpy as np
import pyarrow as pa

from cudaprof.results import columns as c
from cudaprof.results import totals
from cudaprof.results.table import UNSORTED, Table
from cudaprof.results.tree import NO_PARENT, Tree
from cudaprof.system.progress import Progress


def table_of(values):
    return Table.of(tuple(values), pa.table({column.key: cells for column, cells in values.items()}), UNSORTED)


def tree_of(values):
    """Its rows are a root, that root's child, and a second root."""
    table = table_of(values | {c.DEPTH: [0, 1, 0]})
    return Tree(table.columns, table.data, table.order, np.array([NO_PARENT, 0, NO_PARENT]))


def totals_of(table, *rows):
    return totals.totals_of(table, np.array(rows), Progress())


def test_the_mean_is_that_of_the_timed_calls_and_a_median_has_no_total(monkeypatch):
    monkeypatch.setattr(totals, "_BATCH_ROWS", 1)
    times = {c.CALLS: [1, 4, 9], c.UNTIMED: [0, 1, 0], c.TOTAL: [100, 60, 9], c.MEAN: [100, 20, 1]}
    spread = {c.MEDIAN: [100, 20, 1], c.MIN: [100, 10, 1], c.MAX: [100, 30, 1], c.DEVICE: [1, 1, 1]}
    table = table_of(times | spread | {c.TOTAL_BYTES: [None, None, 8]})
    assert totals_of(table, 0, 1) == {c.CALLS: 5, c.UNTIMED: 1, c.TOTAL: 160, c.MEAN: 40, c.MIN: 10, c.MAX: 100}
    assert totals_of(table, 0, 2)[c.TOTAL_BYTES] == 8


def test_values_that_are_held_once_count_in_every_row():
    data = pa.record_batch({c.BYTES.key: pa.array([2**31 - 1, None, 2**31 - 1], pa.int32()).dictionary_encode()})
    assert totals_of(Table((c.BYTES,), data, UNSORTED), 0, 1, 2) == {c.BYTES: 2**32 - 2}


def test_a_child_does_not_count_again_within_its_parent():
    ranges = tree_of({c.KERNEL_TIME: [10, 4, 5]})
    assert totals_of(ranges, 0, 1, 2) == {c.KERNEL_TIME: 15}
    assert totals_of(ranges, 1, 2) == {c.KERNEL_TIME: 9}
    modules = tree_of({c.INCLUSIVE_TIME: [10, 4, 5], c.OWN_TIME: [6, 4, 5]})
    assert totals_of(modules, 0, 1) == {c.INCLUSIVE_TIME: 10, c.OWN_TIME: 10}


def test_rows_that_may_hold_each_other_are_not_added():
    functions = table_of({c.INCLUSIVE_TIME: [10, 4], c.OWN_TIME: [6, 4]})
    assert totals_of(functions, 0, 1) == {c.OWN_TIME: 10}


def test_a_range_does_not_count_again_within_one_that_encloses_it():
    paths = ["step", "step › forward", "step › forward › layer", "steps"]
    changed_ranges = table_of({c.RANGE_PATH: paths, c.NEW_TIME: [10, 4, 3, 100]})
    assert totals_of(changed_ranges, 0, 2, 3) == {c.NEW_TIME: 110}
    assert totals_of(changed_ranges, 1, 2) == {c.NEW_TIME: 4}
