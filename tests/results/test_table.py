import pyarrow as pa
import pytest

from cudaprof.results import columns
from cudaprof.results.table import Order, Table

GRIDS = {"grid_x": [2, 9, None, 1], "grid_y": [8, 1, None, 1], "grid_z": [1, 1, None, 1]}
DATA = pa.table({"name": ["b.*", "A", "c a", "ab"], "total_ns": [9, None, 100, 0]} | GRIDS)
TABLE = Table.of((columns.NAME, columns.TOTAL, columns.GRID), DATA, Order("name"))


@pytest.mark.parametrize(
    ("order", "words", "rows"),
    [
        (None, "", [1, 3, 0, 2]),
        (Order("total_ns"), "", [3, 0, 2, 1]),
        (Order("total_ns", descending=True), "", [2, 0, 3, 1]),
        (Order("grid", descending=True), "", [0, 1, 3, 2]),
        (None, "a", [1, 3, 2]),
        (None, "a C", [2]),
        (None, ".*", [0]),
        (None, "c a|b.", [0, 2]),
        (None, '"ab"|"a"', [3]),
        (None, " re:^a.?$", [1, 3]),
    ],
)
def test_rows_sort_by_value_with_absent_ones_last_and_filter_by_patterns(order, words, rows):
    assert TABLE.rows(order, words).tolist() == rows


@pytest.mark.parametrize(("values", "largest"), [([3, None, -7], 7), ([-3, 7], 7), ([None], None)])
def test_the_largest_value_is_that_furthest_from_zero(values, largest):
    table = Table.of((columns.TOTAL,), pa.table({"total_ns": pa.array(values, pa.int64())}), Order("total_ns"))
    assert table.largest(columns.TOTAL) == largest
