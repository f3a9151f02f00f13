"""What a pixel shows, against the slow and obvious way."""

import numpy as np
import pytest

from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.events.rows import NOTHING, stack, union

END = 3000


def random_events(seed, longest):
    random = np.random.default_rng(seed)
    starts, durations = np.sort(random.integers(0, END - 200, 300)), random.integers(1, longest, 300)
    return Events(starts, durations, np.zeros(300, np.int8)), np.arange(300, dtype=np.int32)


def covered(events, members):
    ticks = np.zeros(END, int)
    for start, end in map(events.span, members):
        ticks[start:end] += 1
    return ticks


@pytest.mark.parametrize("longest", [3, 20, 150])
@pytest.mark.parametrize("step", [1, 7, 250])
@pytest.mark.parametrize("most_in_short_row", [0, 300])
def test_rows_hold_each_event_once_and_every_bin_shows_what_is_in_it(longest, step, most_in_short_row, monkeypatch):
    monkeypatch.setattr("cudaprof.analysis.events.rows._MOST_IN_SHORT_ROW", most_in_short_row)
    events, members = random_events(step, longest)
    rows, edges = stack(events, members, 200), np.arange(0, END + 1, step)
    assert sorted(np.concatenate([row.members for row in rows])) == members.tolist()
    for row in rows:
        ticks = covered(events, row.members)
        bins = row.sample(edges)
        shown = bins.events
        share = bins.covered
        assert ticks.max() == 1
        assert np.allclose(share, ticks[: edges[-1]].reshape(-1, step).mean(axis=1))
        assert np.array_equal(shown != NOTHING, share > 0)
        for left, index in zip(edges, shown, strict=False):
            assert index == NOTHING or (events.span(index)[0] < left + step and events.span(index)[1] > left)
    busy = (covered(events, members) > 0)[: edges[-1]].reshape(-1, step).mean(axis=1)
    assert np.allclose(union(events, members).sample(edges).covered, busy)


def test_a_bin_shows_the_same_alone_as_among_others():
    events = Events(np.array([10, 12, 14, 14, 20]), np.array([20, 2, 3, 0, 0]), np.arange(5))
    edges = np.repeat(np.arange(7, 34), 2)  # Every other bin has no width.
    for row in stack(events, np.arange(5, dtype=np.int32), 4):
        together = row.sample(edges)
        alone = [row.sample(edges[left : left + 2]) for left in range(len(edges) - 1)]
        assert [(bins.events[0], bins.covered[0]) for bins in alone] == list(
            zip(together.events, together.covered, strict=True)
        )


def test_a_mark_without_length_is_seen_in_just_one_bin():
    events = Events(np.array([10, 25]), np.array([0, 0]), np.zeros(2, np.int8))
    (row,) = stack(events, np.arange(2, dtype=np.int32), 4)
    assert row.sample(np.array([0, 10, 20, 30, 40])).events.tolist() == [NOTHING, 0, 1, NOTHING]


def test_events_beyond_the_last_row_are_still_there():
    events, members = random_events(0, 150)
    assert sum(len(row.members) for row in stack(events, members, 2)) == len(members)
