"""Fits names into a width in pixels, keeping them distinct."""

from collections.abc import Iterable
from functools import lru_cache, partial

from PySide6.QtGui import QFontMetrics

from cudaprof.results.shortening import shorten
from cudaprof.results.units import one_line

_LEAST_CHARACTERS = 12
_USUAL_CHARACTERS = 40
# Lengths are tried in steps, so that few of them need to be worked out and kept.
_STEP_CHARACTERS = 3
_MOST_LENGTHS_KEPT = 16
_TYPICAL_NAME = "elementwise_kernel<128, 4, float>"
# The first length that is tried is a little generous, since a name may have narrower letters than the typical one.
_GENEROSITY = 1.05


class ShortNames:
    """Shortens a set of names. Construct it off the UI thread, since that parses every name.

    `within(characters)` maps each name to a distinct text of at most that length.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self.within = lru_cache(_MOST_LENGTHS_KEPT)(partial(shorten, list(names)))
        self._at_usual_length = self.within(_USUAL_CHARACTERS)

    def __contains__(self, name: str) -> bool:
        return name in self._at_usual_length

    def fit(self, name: str, metrics: QFontMetrics, width_px: float) -> str:
        """Returns the longest form of the name that fits, or else its shortest. An unknown name is not shortened."""
        if name not in self:
            return one_line(name)
        character_px = metrics.horizontalAdvance(_TYPICAL_NAME) / len(_TYPICAL_NAME)
        most_characters = int(_GENEROSITY * width_px / character_px)
        most_characters -= most_characters % _STEP_CHARACTERS
        for characters in range(most_characters, _LEAST_CHARACTERS, -_STEP_CHARACTERS):
            text = one_line(self.within(characters)[name])
            if metrics.horizontalAdvance(text) <= width_px:
                return text
        return one_line(self.within(_LEAST_CHARACTERS)[name])
