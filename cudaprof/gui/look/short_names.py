"""Fits names into so many pixels, keeping them distinct."""

from collections.abc import Iterable
from functools import lru_cache

from PySide6.QtGui import QFontMetrics

from cudaprof.results.shortening import shorten
from cudaprof.results.units import one_line

LEAST_CHARACTERS = 12
_STEP = 3


class ShortNames:
    """Make it off the UI thread, since it parses the names."""

    def __init__(self, names: Iterable[str]) -> None:
        known = list(names)
        self.within = lru_cache(16)(lambda characters: shorten(known, characters))
        self.within(40)

    def __contains__(self, name: str) -> bool:
        return name in self.within(40)

    def fit(self, name: str, metrics: QFontMetrics, width: float) -> str:
        typical = "elementwise_kernel<128, 4, float>"
        characters = int(1.05 * width * len(typical) / metrics.horizontalAdvance(typical)) // _STEP * _STEP
        while True:
            text = one_line(self.within(max(characters, LEAST_CHARACTERS)).get(name, name))
            if (
                characters <= LEAST_CHARACTERS
                or metrics.horizontalAdvance(text) <= width
                or name not in self.within(40)
            ):
                return text
            characters -= _STEP
