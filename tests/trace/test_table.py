import pyarrow as pa
import pytest

from cudaprof.results import columns
from cudaprof.results.table import Order, Table
from cudaprof.results.units import Unit, show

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
    ],
)
def test_rows_sort_by_value_with_absent_ones_last_and_filter_by_plain_words(order, words, rows):
    assert TABLE.rows(order, words).tolist() == rows


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (999, Unit.DURATION, "999 ns"),
        (1_240_000, Unit.DURATION, "1.24 ms"),
        (999_700, Unit.DURATION, "1.00 ms"),
        (3.1e9, Unit.BANDWIDTH, "3.10 GB/s"),
        (11 << 20, Unit.BYTES, "11.0 MiB"),
        (0.01, Unit.PERCENT, "<0.1%"),
        (None, Unit.COUNT, "–"),
        ("a\x1b[2J\n", Unit.NAME, "a\\x1b[2J\\n"),
    ],
)
def test_values_are_scaled_for_reading(value, unit, text):
    assert show(value, unit) == text
