import pytest

from cudaprof.results.units import Unit, show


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
