"""Finds the nested loops in a stretch of a program, by the calls that occur once in each of their turns.

A *turn* is one round of a loop. A *place* is a call's index in the order of launch, and a *label* numbers its name.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cudaprof.analysis.steps.marks import LEAST_REPEATS
from cudaprof.analysis.steps.motifs import ends_of_motif, find_motif
from cudaprof.analysis.steps.parts import without_parts
from cudaprof.analysis.steps.periods import (
    LONGEST_PERIOD,
    are_nearly_all_alike,
    last_of_each_period,
    shortest_period,
    signatures_by_names,
)
from cudaprof.analysis.steps.sequence import Region, Sequence
from cudaprof.trace.arrays import Integers, pieces, stable_order

# A turn needs at least this many different kernels to look like a step by itself.
KERNELS_OF_A_STEP = 3
_MOST_MARKERS = 40
_MOST_LABELS = 300
# Turns are sampled in runs, since an even stride may hit only those with the work of every n-th turn, or only others.
_SAMPLED_RUNS = 10
_TURNS_IN_A_RUN = 12
_SAMPLED_CALLS = 4096
_SAMPLED_DISTANCES = 1000
# A label is part of a loop's body if at least this share of the loop's turns has it.
_USUALLY = 0.75
# A call is a loop's regular work, and no occasional extra, if it occurs at least this often for each turn.
_OFTEN = 0.6
# A turn that is this many times as long as the usual one holds something else too.
_LONG_TURN = 4
# A loop's usual turns and its body must hold this share of its calls, and its reach this share of the widest loop's.
_LEAST_EXPLAINED = 0.5
# A loop is regular if the upper and lower quartile of its turns' lengths lie within this factor, or if over
# this share of them are equal.
_REGULAR = 1.25
_MOSTLY_EQUAL = 0.7
# Loops whose numbers of turns lie within this factor are one loop, seen through different calls.
_SAME_LOOP = 1.5
# Calls are one burst if they lie this many times closer together than the bursts do.
_BURST = 8
# A marker splits its loop's turns if over this share of them are fragments, which lack a good part of the body.
_SOME_FRAGMENTS = 0.05


@dataclass(frozen=True, eq=False)
class Level:
    """One loop. `markers` has the places of a call that occurs once in each turn.

    `votes` counts the labels that occur as often as that call. `body` has the labels of a usual turn, and `kernels`
    counts the kernels among them. A usual turn runs `products` matrix kernels. `waits` says whether it waits for the
    GPU, `takes_input` whether it uploads data or draws noise, and `looks_up` whether it reads embeddings.
    `is_split` says that the marking call also runs elsewhere in the loop, so that some turns are mere fragments.
    `has_parts` says that the stacks showed each turn to consist of several parts with the same kernels.
    """

    markers: Integers
    votes: int
    body: Integers
    kernels: int
    products: float
    waits: bool
    takes_input: bool
    looks_up: bool
    is_split: bool
    has_parts: bool = False

    def __len__(self) -> int:
        return len(self.markers)

    @cached_property
    def usual_turn(self) -> Region:
        """One of the last turns that has their median length."""
        markers = self.markers[-_SAMPLED_DISTANCES:]
        lengths = np.diff(markers)
        turn = np.argsort(lengths, kind="stable")[(len(lengths) - 1) // 2]
        return Region(int(markers[turn]) + 1, int(markers[turn + 1]) + 1)

    @property
    def reach(self) -> Region:
        """The region from the first marker to the last, with half a turn more on each side."""
        half_a_turn = int(self.markers[-1] - self.markers[0]) // (2 * (len(self) - 1))
        return Region(int(self.markers[0]) - half_a_turn, int(self.markers[-1]) + half_a_turn + 1)


class Occurrences:
    """The places of each label in a region."""

    def __init__(self, sequence: Sequence, region: Region) -> None:
        labels = sequence.labels[region.places]
        self.counts = np.zeros(len(sequence.focus.names), np.int64)
        for part in pieces(len(labels)):
            self.counts += np.bincount(labels[part], minlength=len(self.counts))
        self._ends = np.cumsum(self.counts)
        self._places = stable_order(labels)
        self._places += region.start
        self.last_places = self._places[np.maximum(self._ends - 1, 0)]

    def of(self, label: int) -> Integers:
        return self._places[self._ends[label] - self.counts[label] : self._ends[label]]


def nested_levels(sequence: Sequence, region: Region, occurrences: Occurrences) -> list[Level]:
    """Returns the loop that reaches furthest in the region and those within it, the outermost first."""
    waits = region.holding(sequence.waits).astype(np.int32)
    frequent = np.argsort(-occurrences.counts, kind="stable")[:_MOST_LABELS]
    frequent = frequent[occurrences.counts[frequent] > 0]

    def loops_among(candidates: Iterator[tuple[Integers, int]]) -> list[Level]:
        described = (_level(sequence, occurrences, frequent, waits, markers, votes) for markers, votes in candidates)
        return [level for level in described if level]

    levels = loops_among(_candidates(occurrences, waits)) or loops_among(_rhythms(occurrences, frequent))
    if not levels:
        return []

    nested = _one_for_each_loop(levels)
    unmarked = loops_among(_motifs(sequence, occurrences, nested))
    nested = _one_for_each_loop(nested + unmarked)

    # Where the stacks show a level's turns to be mere parts, the loop of whole turns takes its place.
    of_whole_turns = [without_parts(sequence, level.markers) for level in nested]
    real = [level for level, markers in zip(nested, of_whole_turns, strict=True) if len(markers) == len(level)]
    for level, markers in zip(nested, of_whole_turns, strict=True):
        if 2 <= len(markers) < len(level):
            joined = _level(sequence, occurrences, frequent, waits, markers, level.votes)
            real = _with_loop(real, replace(joined, has_parts=True) if joined else level)
    return sorted(real, key=len)


def _with_loop(levels: list[Level], new: Level) -> list[Level]:
    """Adds a level to the others. If one of them shows the same loop, that only learns whether it has parts."""
    if not any(_is_same_loop(level, new) for level in levels):
        return [*levels, new]
    return [replace(level, has_parts=new.has_parts) if _is_same_loop(level, new) else level for level in levels]


def _one_for_each_loop(levels: list[Level]) -> list[Level]:
    """Keeps the best of the levels that show the same loop, if it reaches far enough. The outermost comes first."""
    widest = max(levels, key=lambda level: len(level.reach)).reach
    nested: list[Level] = []
    for level in sorted(levels, key=lambda level: (level.is_split, -level.votes, len(level))):
        reaches_far_enough = len(level.reach) >= _LEAST_EXPLAINED * len(widest)
        if reaches_far_enough and not any(_is_same_loop(level, known) for known in nested):
            nested.append(level)
    return sorted(nested, key=len)


def share_in_usual_turns(markers: Integers) -> float:
    """Returns the share of the calls between the markers that lie in turns of about the usual length."""
    lengths = np.diff(markers)
    # The first turn may hold an autotuner's trials.
    later_lengths = lengths[1:] if len(lengths) > 1 else lengths
    return float(later_lengths[later_lengths <= _LONG_TURN * np.median(lengths)].sum() / later_lengths.sum())


def regular_work(sequence: Sequence, occurrences: Occurrences, level: Level) -> Integers:
    """Returns a signature for each of the loop's last turns, of the calls that are no occasional extra."""
    return signatures_by_names(sequence, level.markers, occurrences.counts >= _OFTEN * len(level))


def _is_same_loop(first: Level, second: Level) -> bool:
    return max(len(first), len(second)) < _SAME_LOOP * min(len(first), len(second))


def _candidates(occurrences: Occurrences, waits: Integers) -> Iterator[tuple[Integers, int]]:
    """Yields places that may mark turns, each with its votes: the number of labels that occur just as often."""
    counts, votes = np.unique(occurrences.counts[occurrences.counts >= 2], return_counts=True)
    for choice in np.argsort(-votes, kind="stable")[:_MOST_MARKERS]:
        voters = np.flatnonzero(occurrences.counts == counts[choice])
        places = occurrences.of(_marking_label(occurrences, voters))
        if len(waits) == counts[choice]:  # The host's waits vote like one more label.
            yield places, int(votes[choice]) + 1
        else:
            yield places, int(votes[choice])
        ends_of_bursts = _ends_of_bursts(places)
        if 2 <= len(ends_of_bursts) <= len(places) // 2:
            yield ends_of_bursts, 1
    if len(waits) >= 2 and len(waits) not in counts:
        yield waits, 1


def _marking_label(occurrences: Occurrences, voters: Integers) -> int:
    """Chooses, among labels that occur equally often, the one that is nearest to the end of a turn.

    That is the one that occurs last. But an evaluation may have as many batches as there are steps. Its calls come in
    bursts, so they are passed over while others do not.
    """
    latest_first = voters[np.argsort(-occurrences.last_places[voters], kind="stable")].tolist()
    for label in latest_first[:_MOST_MARKERS]:
        if share_in_usual_turns(occurrences.of(label)[-_SAMPLED_DISTANCES:]) >= _LEAST_EXPLAINED:
            return int(label)
    return int(latest_first[0])


def _rhythms(occurrences: Occurrences, labels: Integers) -> Iterator[tuple[Integers, int]]:
    """Yields places that may mark turns in which every call occurs several times, as in a multigrid cycle.

    Such a turn shows by the distances between a label's calls, which recur in a fixed order. Each gets one vote.
    """
    for label in labels[-_MOST_MARKERS:]:
        places = occurrences.of(label)
        if len(places) > LEAST_REPEATS:
            period = shortest_period(np.diff(places[-_SAMPLED_DISTANCES:]), LONGEST_PERIOD)
            if period > 1:
                yield last_of_each_period(places, period), 1


def _motifs(sequence: Sequence, occurrences: Occurrences, levels: list[Level]) -> Iterator[tuple[Integers, int]]:
    """Yields the ends of a series of calls that repeats within a level's turn, unless other levels explain it.

    Each label in the series is a vote. A series with matrix kernels is left out, since it would be a network's layer.
    """
    for index, level in enumerate(levels):
        turn = level.usual_turn
        sampled = Region(max(turn.start, turn.stop - _SAMPLED_CALLS), turn.stop)
        labels = sequence.labels[sampled.places]
        motif = find_motif(labels)
        if motif is None or sequence.focus.roles.matrix[motif].any():
            continue
        repeats = len(ends_of_motif(labels, motif, np.arange(len(labels))))
        if any(_explains_motif(sequence, occurrences, inner, sampled, repeats) for inner in levels[index + 1 :]):
            continue
        rarest = int(occurrences.counts[motif].argmin())
        ends = ends_of_motif(sequence.labels, motif, occurrences.of(motif[rarest]) - rarest)
        if len(ends) >= LEAST_REPEATS:
            yield ends, len(np.unique(motif))


def _explains_motif(sequence: Sequence, occurrences: Occurrences, level: Level, sampled: Region, repeats: int) -> bool:
    """Tells whether a motif, which has so many repeats in the sampled region, is one or several turns of the level.

    Steps with extra work in every third and every fourth make a motif of twelve steps, which is no loop of the program.
    """
    bounds = np.array([sampled.start, sampled.stop], level.markers.dtype)
    turns = int(np.diff(np.searchsorted(level.markers, bounds))[0])
    if turns == repeats:
        return True
    holds_several = turns >= 2 * repeats and level.kernels >= KERNELS_OF_A_STEP
    return holds_several and are_nearly_all_alike(regular_work(sequence, occurrences, level))


def _ends_of_bursts(places: Integers) -> Integers:
    """Keeps the last place of each burst.

    A call that occurs several times in a row, and then not for long, marks a turn with each such burst.
    """
    distances = np.diff(places)
    # The mean distance, weighted by length so that the short distances within a burst hardly lower it.
    long_distance = np.square(distances, dtype=float).sum() / distances.sum()
    return np.asarray(places[np.append(distances * _BURST > long_distance, True)])


def _sampled_turns(count: int) -> Integers:
    run = min(count, _TURNS_IN_A_RUN)
    firsts = np.linspace(0, count - run, _SAMPLED_RUNS).astype(int)
    return np.unique(firsts[:, np.newaxis] + np.arange(run))


def _level(
    sequence: Sequence, occurrences: Occurrences, labels: Integers, waits: Integers, markers: Integers, votes: int
) -> Level | None:
    """Describes the loop of these markers, unless the calls between them are too unlike each other."""
    lengths = np.diff(markers)
    sampled = _sampled_turns(len(lengths))
    short, usual, long = np.quantile(lengths[sampled], [0.25, 0.5, 0.75])
    is_regular = long <= _REGULAR * short or np.mean(lengths == usual) > _MOSTLY_EQUAL
    if share_in_usual_turns(markers) < _LEAST_EXPLAINED or not (is_regular or votes > 1):
        return None

    sampled = sampled[lengths[sampled] <= _LONG_TURN * usual]
    edges = np.stack([markers[sampled], markers[sampled + 1]])

    def in_each_turn(places: Integers) -> Integers:
        before, after = np.searchsorted(places, edges, "right")
        return np.asarray(after - before)

    calls = np.array([in_each_turn(occurrences.of(label)) for label in labels])
    in_body = np.mean(calls > 0, axis=1) >= _USUALLY
    if calls[in_body].sum() <= _LEAST_EXPLAINED * calls.sum():
        return None
    roles = sequence.focus.roles
    body = labels[in_body]
    is_fragment = np.mean(calls[in_body] > 0, axis=0) < _USUALLY
    return Level(
        markers=markers,
        votes=votes,
        body=body,
        kernels=int(roles.kernel[body].sum()),
        products=float(np.median(calls[roles.matrix[labels]].sum(axis=0))),
        waits=bool(np.mean(in_each_turn(waits) > 0) >= _USUALLY),
        takes_input=bool(roles.upload[body].any() or roles.noise[body].any()),
        looks_up=bool(roles.lookup[body].any()),
        is_split=bool(is_fragment.mean() > _SOME_FRAGMENTS),
    )
