"""Values scaled for reading."""

from enum import Enum, auto
from typing import Any

ABSENT = "–"


class Unit(Enum):
    TEXT = auto()
    NAME = auto()
    ID = auto()
    COUNT = auto()
    DURATION = auto()
    TIMESTAMP = auto()
    BYTES = auto()
    BANDWIDTH = auto()
    FLOPS = auto()
    PERCENT = auto()
    EXTENT = auto()
    DIFFERENCE = auto()
    CHANGE = auto()
    NUMBER = auto()
    EXACT = auto()

    @property
    def is_text(self) -> bool:
        return self in (Unit.TEXT, Unit.NAME)


def _scaled(value: float, step: int, units: tuple[str, ...]) -> str:
    """To three digits."""
    at = 0
    while abs(value) >= step - 0.5 and at < len(units) - 1:
        value /= step
        at += 1
    decimals = 0 if at == 0 or abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2
    return f"{value:.{decimals}f} {units[at]}"


def duration(ns: float) -> str:
    return _scaled(ns, 1000, ("ns", "µs", "ms", "s"))


def size(count: float) -> str:
    return _scaled(count, 1024, ("B", "KiB", "MiB", "GiB", "TiB"))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def show(value: Any, unit: Unit) -> str:
    if value is None:
        return ABSENT
    match unit:
        case Unit.COUNT:
            return f"{value:,}" if isinstance(value, int) else f"{value:,.1f}".removesuffix(".0")
        case Unit.NUMBER:
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        case Unit.EXACT:
            return str(value) if isinstance(value, int) else f"{value:.12g}"
        case Unit.DIFFERENCE:
            return ("+" if value >= 0.5 else "") + duration(round(value))
        case Unit.CHANGE:
            return f"{value:+,.1f}%" if abs(value) >= 0.05 else "0.0%"
        case Unit.DURATION:
            return duration(value)
        case Unit.TIMESTAMP:
            return f"{value / 1e9:.6f} s"
        case Unit.BYTES:
            return size(value)
        case Unit.BANDWIDTH:
            return _scaled(value, 1000, ("B/s", "kB/s", "MB/s", "GB/s", "TB/s"))
        case Unit.FLOPS:
            return _scaled(value, 1000, tuple(f"{prefix}FLOP/s" for prefix in ("", *"kMGTP")))
        case Unit.PERCENT:
            return "<0.1%" if 0 < value < 0.05 else f"{value:z.1f}%"
        case Unit.EXTENT:
            return "×".join(map(str, value))
    return one_line(str(value))


def one_line(text: str) -> str:
    """Line breaks and terminal escapes in a name become visible text."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
