"""Blocks and their curve, against sums that are worked out the plain way."""

import numpy as np
import pytest

from cudaprof.analysis.memory.blocks import Blocks
from cudaprof.analysis.memory.curve import NEVER
from cudaprof.trace import spilling

TIMES_NS = np.arange(120)


@pytest.fixture(params=["in memory", "spilled and in pieces"])
def blocks(request, monkeypatch):
    """Many of the blocks begin or end at the same time."""
    if request.param != "in memory":
        monkeypatch.setattr(spilling, "LEAST_SPILLED_BYTES", 1)
        monkeypatch.setattr(spilling, "PIECE", 7)
    random = np.random.default_rng(1)
    starts = random.integers(0, 100, 300)
    ends = starts + random.integers(0, 20, 300)
    ends[::25] = NEVER
    return Blocks(starts, ends, random.integers(1, 1000, 300), random.integers(0, 5, 300, np.int32)).to_keep()


def liveness(blocks):
    """Returns a row for each time, which tells which blocks are live."""
    return (blocks.starts <= TIMES_NS[:, None]) & (TIMES_NS[:, None] < blocks.ends)


def test_the_curve_has_every_level_and_finds_the_extremes(blocks):
    levels = liveness(blocks) @ blocks.sizes
    assert blocks.curve.at(TIMES_NS).tolist() == levels.tolist()
    assert blocks.curve.peak() == (levels.argmax(), levels.max())
    highest, lowest = 30 + levels[30:60].argmax(), 30 + levels[30:60].argmin()
    assert blocks.curve.extremes(np.array([30, 60])).tolist() == sorted([highest, lowest])


def test_the_live_blocks_are_found_in_every_piece(blocks):
    is_live = liveness(blocks)
    assert blocks.live_at(50).sizes.tolist() == blocks.sizes[is_live[50]].tolist()
    assert blocks.live_at_any(TIMES_NS[::30]).sizes.tolist() == blocks.sizes[is_live[::30].any(axis=0)].tolist()
    assert blocks.count_by_stack(6).tolist() == np.bincount(blocks.stacks, minlength=6).tolist()
