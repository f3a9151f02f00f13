import pytest

from cudaprof.gui.plots.chart.ticks import logarithmic_label, round_step, tick_label
from cudaprof.results.units import Unit


@pytest.mark.parametrize(
    ("least", "unit", "step"),
    [
        (400, Unit.COUNT, 500),
        (200, Unit.COUNT, 200),
        (0.3, Unit.COUNT, 1),
        (0.03, Unit.NUMBER, 0.05),
        (600, Unit.DURATION, 1000),
        (3000, Unit.BYTES, 4096),
    ],
)
def test_steps_are_round(least, unit, step):
    assert round_step(least, unit) == pytest.approx(step)


@pytest.mark.parametrize(
    ("value", "step", "largest", "unit", "text"),
    [
        (0, 500, 2000, Unit.DURATION, "0"),
        (500, 500, 2000, Unit.DURATION, "0.5 µs"),
        (-2e6, 1e6, 5e6, Unit.DURATION, "\N{MINUS SIGN}2 ms"),
        (3_945_902_100, 100, 3_945_903_000, Unit.DURATION, "3.9459021 s"),
        (768 * 2**20, 2**28, 2**31, Unit.BYTES, "768 MiB"),
        (1.2001e12, 1e8, 1.3e12, Unit.BANDWIDTH, "1.2001 TB/s"),
        (20_000, 10_000, 90_000, Unit.COUNT, "20,000"),
        (5e8, 5e8, 2e9, Unit.NUMBER, "0.5 G"),
        (0.25, 0.05, 1, Unit.NUMBER, "0.25"),
        (12.5, 0.5, 20, Unit.PERCENT, "12.5%"),
    ],
)
def test_a_tick_has_the_unit_of_its_axis_and_the_digits_of_its_step(value, step, largest, unit, text):
    assert tick_label(value, step, largest, unit) == text


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (5e15, Unit.FLOPS, "5 PFLOP/s"),
        (1e12, Unit.FLOPS, "1 TFLOP/s"),
        (5.5e13, Unit.FLOPS, "55 TFLOP/s"),
        (1999.9999999, Unit.DURATION, "2 µs"),
        (0.01, Unit.NUMBER, "0.01"),
        (10_000, Unit.NUMBER, "10,000"),
    ],
)
def test_a_logarithmic_tick_has_no_spare_zeros(value, unit, text):
    assert logarithmic_label(value, unit) == text
