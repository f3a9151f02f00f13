"""Picks the one description that is true of most of something."""

from collections import defaultdict
from collections.abc import Iterable


def majority(votes: Iterable[tuple[str | None, float]]) -> str | None:
    """Takes texts, each with a weight. Returns the text that has more than half of all weight, if one has."""
    weights: dict[str | None, float] = defaultdict(float)
    for text, weight in votes:
        weights[text] += weight
    heaviest = max(weights, key=weights.__getitem__)
    return heaviest if 2 * weights[heaviest] > sum(weights.values()) else None
