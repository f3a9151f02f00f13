"""Values scaled for reading."""

from enum import Enum, auto
from typing import Any

ABSENT = "–"
_DURATION_UNITS = ("ns", "µs", "ms", "s")
_SIZE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB")
_BANDWIDTH_UNITS = ("B/s", "kB/s", "MB/s", "GB/s", "TB/s")
_FLOPS_UNITS = ("FLOP/s", "kFLOP/s", "MFLOP/s", "GFLOP/s", "TFLOP/s", "PFLOP/s")
# A smaller percentage rounds to 0.0.
_LEAST_SHOWN_PERCENT = 0.05


class Unit(Enum):
    """What a column's values are, which decides how they are shown and sorted."""

    TEXT = auto()
    # A name that may be long, and is shortened to fit.
    NAME = auto()
    ID = auto()
    COUNT = auto()
    DURATION = auto()
    TIMESTAMP = auto()
    BYTES = auto()
    BANDWIDTH = auto()
    FLOPS = auto()
    PERCENT = auto()
    # Sizes in x, y and z.
    EXTENT = auto()
    # A duration with its sign.
    DIFFERENCE = auto()
    # A percentage with its sign.
    CHANGE = auto()
    # Any other number, rounded for reading.
    NUMBER = auto()
    # A number that is not rounded.
    EXACT = auto()

    @property
    def is_text(self) -> bool:
        return self in (Unit.TEXT, Unit.NAME)


def _scaled(value: float, step: int, units: tuple[str, ...]) -> str:
    """Returns the value to three digits in the unit that suits it. Each unit is `step` times the one before."""
    power = 0
    # The limits here allow for rounding: 999.5 is shown as 1.00 of the next unit, and 9.995 as 10.0.
    while abs(value) >= step - 0.5 and power < len(units) - 1:
        value /= step
        power += 1
    if power == 0 or abs(value) >= 99.95:
        decimals = 0
    elif abs(value) >= 9.995:
        decimals = 1
    else:
        decimals = 2
    return f"{value:.{decimals}f} {units[power]}"


def duration(ns: float) -> str:
    return _scaled(ns, 1000, _DURATION_UNITS)


def size(count: float) -> str:
    return _scaled(count, 1024, _SIZE_UNITS)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Returns a text such as "1 kernel" or "2,000 kernels"."""
    if count != 1:
        noun = plural or f"{noun}s"
    return f"{count:,} {noun}"


def show(value: Any, unit: Unit) -> str:
    """Returns a value as a table's cell shows it."""
    if value is None:
        return ABSENT
    match unit:
        case Unit.COUNT if isinstance(value, int):
            return f"{value:,}"
        case Unit.COUNT:
            return f"{value:,.1f}".removesuffix(".0")
        case Unit.NUMBER if abs(value) >= 1000:
            return f"{value:,.0f}"
        case Unit.NUMBER:
            return f"{value:.4g}"
        case Unit.EXACT if not isinstance(value, int):
            return f"{value:.12g}"
        case Unit.DIFFERENCE:
            sign = "+" if value >= 0.5 else ""  # Below 0.5 it rounds to 0, or has its own minus sign.
            return sign + duration(round(value))
        case Unit.CHANGE if abs(value) >= _LEAST_SHOWN_PERCENT:
            return f"{value:+,.1f}%"
        case Unit.CHANGE:
            return "0.0%"
        case Unit.PERCENT if 0 < value < _LEAST_SHOWN_PERCENT:
            return "<0.1%"
        case Unit.PERCENT:
            return f"{value:z.1f}%"
        case Unit.DURATION:
            return duration(value)
        case Unit.TIMESTAMP:
            return f"{value / 1e9:.6f} s"
        case Unit.BYTES:
            return size(value)
        case Unit.BANDWIDTH:
            return _scaled(value, 1000, _BANDWIDTH_UNITS)
        case Unit.FLOPS:
            return _scaled(value, 1000, _FLOPS_UNITS)
        case Unit.EXTENT:
            return "×".join(map(str, value))
    return one_line(str(value))


def one_line(text: str) -> str:
    """Returns the text with its line breaks and terminal escapes made visible."""
    if text.isprintable():
        return text
    return "".join(_visible(character) for character in text)


def _visible(character: str) -> str:
    if character.isprintable():
        return character
    return character.encode("unicode_escape").decode()
