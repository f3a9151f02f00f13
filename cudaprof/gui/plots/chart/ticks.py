"""How far apart the ticks of an axis may lie, and what is written at them."""

import math
from decimal import Decimal

import pyqtgraph as pg

from cudaprof.results.units import Unit

MULTIPLES_IN_A_DECADE = (1, 2, 5)

# The sizes of the units of times and bytes, largest first.
_TIME_UNITS = {"s": 10**9, "ms": 10**6, "µs": 10**3, "ns": 1}
_BYTE_UNITS = {"TiB": 2**40, "GiB": 2**30, "MiB": 2**20, "KiB": 2**10, "B": 1}
# Each of these divides ten, so that 1 KiB, 1 MiB and 1 GiB are always ticks.
_DOUBLINGS_APART = (1, 2, 5, 10)
_RATE_SYMBOLS = {Unit.BANDWIDTH: "B/s", Unit.FLOPS: "FLOP/s"}
# The smallest distance between ticks, for units that have fractions. In other units, ticks are at least 1 apart.
_FINEST_STEPS = {Unit.PERCENT: 1e-4, Unit.NUMBER: 1e-9}
# Plain numbers whose ticks are at least this far apart get a prefix, as in 500 M.
_PREFIX_FROM_STEP = 10**6
_ROUNDING_ERROR = 1e-9


def round_step(least: float, unit: Unit) -> float:
    """Returns the smallest round distance between ticks that is at least `least`."""
    least = max(least, _FINEST_STEPS.get(unit, 1)) * (1 - _ROUNDING_ERROR)
    if unit is Unit.BYTES:
        return 2.0 ** math.ceil(math.log2(least))
    decade = 10.0 ** math.floor(math.log10(least))
    return next(multiple * decade for multiple in (*MULTIPLES_IN_A_DECADE, 10) if multiple * decade >= least)


def tick_label(value: float, step: float, largest: float, unit: Unit) -> str:
    """Returns the text of a tick, with enough digits to tell it from the next, which is `step` away.

    `largest` is the largest magnitude on the axis, and gives all ticks of the axis the same unit.
    """
    if unit is Unit.PERCENT:
        return f"{value:.8g}%"
    if not value:
        return "0"
    size, symbol = _scale(step, largest, unit)
    text = f"{value / size:,.{_decimals(step / size)}f} {symbol}".rstrip()
    return text.replace("-", "\N{MINUS SIGN}")


def logarithmic_label(value: float, unit: Unit) -> str:
    """Returns the text of a tick on a logarithmic axis, in the unit that suits this tick, without trailing zeros."""
    if unit is Unit.BYTES:
        size, symbol = _largest_unit_within(value * (1 + _ROUNDING_ERROR), _BYTE_UNITS)
        return f"{value / size:.4g} {symbol}"
    rounded = Decimal(f"{value:.6g}").normalize()
    last_digit = 10.0 ** int(rounded.as_tuple().exponent)
    return tick_label(float(rounded), last_digit, float(rounded), unit)


def powers_of_two(start: float, end: float, least_step: float) -> list[float]:
    """Returns ticks for bytes from `start` to `end` and at least `least_step` apart. All are decimal logarithms."""
    doubling = math.log10(2)
    stride = next((stride for stride in _DOUBLINGS_APART if stride * doubling >= least_step), _DOUBLINGS_APART[-1])
    first = max(math.floor(start / doubling / stride), 0) * stride
    return [power * doubling for power in range(first, math.ceil(end / doubling) + 1, stride)]


def _scale(step: float, largest: float, unit: Unit) -> tuple[float, str]:
    """Returns the size and the symbol of the unit in which the ticks are written."""
    if unit is Unit.DURATION:
        return _largest_unit_within(largest, _TIME_UNITS)
    if unit is Unit.BYTES:
        # Going by the step keeps the ticks whole: 768 MiB, not 0.75 GiB.
        return _largest_unit_within(step, _BYTE_UNITS)
    if unit in _RATE_SYMBOLS or step >= _PREFIX_FROM_STEP:
        factor, prefix = pg.siScale(largest)
        return 1 / factor, prefix + _RATE_SYMBOLS.get(unit, "")
    return 1, ""


def _largest_unit_within(value: float, sizes: dict[str, int]) -> tuple[float, str]:
    return next((size, symbol) for symbol, size in sizes.items() if size <= max(value, 1))


def _decimals(step: float) -> int:
    """Returns how many decimals the step's first digit needs."""
    return max(0, -math.floor(math.log10(step) + _ROUNDING_ERROR))
