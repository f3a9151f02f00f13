"""Decides which of two nested loops is the loop of steps. A *turn* is one round of a loop.

Either the outer loop's turns are the steps, and the inner's are their layers, stages or sweeps. Or the inner loop's
turns are the steps, and the outer's are epochs or the time between two checks. Both look alike, so
`inner_turns_are_steps` goes through the signs of one or the other, the most telling first. With stacks, the `Layout` of
the code is among them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cudaprof.analysis.steps.layout import Layout, layout_of
from cudaprof.analysis.steps.levels import KERNELS_OF_A_STEP, Level, Occurrences, regular_work
from cudaprof.analysis.steps.marks import LEAST_REPEATS
from cudaprof.analysis.steps.periods import (
    LONGEST_PERIOD,
    are_nearly_all_alike,
    count_unusual,
    shortest_period,
    signatures_of_turns,
)
from cudaprof.analysis.steps.sequence import Sequence
from cudaprof.trace.arrays import Integers

# One layer of a network has fewer matrix kernels than this, and a network has fewer layers than this.
PRODUCTS_OF_A_MODEL = 16
MOST_LAYERS = 100
# At most this many inner turns are only the parts of a step, such as its stages or chunks.
FEW_PARTS = 4
# Bursts of inner turns show by more than this many inner turns in an outer one, on average.
_EXTRA_TURNS = 1.25
# An outer loop needs this many turns before its own structure outweighs the inner loop's greater number of turns.
_MANY_TURNS = 10
# An inner loop varies if its number of turns is unusual in over this share of the outer turns, but within this factor.
_SOME_TURNS = 0.2
_MOST_VARIATION = 3
# A step may hold up to this many inner turns for each step of the run. With more, it is rather a repeat of the run.
_MOST_PARTS_PER_STEP = 5
# A loop of its own with up to this many turns may be a step's sweeps. A longer one is the steps between two checks.
_MOST_SWEEPS = 20
# Checks between steps have less than this share of a program's calls. What has more is a stage of each step.
_SHARE_OF_A_STAGE = 0.2
_SAMPLED_TURNS = 1000
# Periodic work makes one inner turn unusual in each outer turn. More than this many show parts that differ.
_UNUSUAL_BY_PERIODIC_WORK = 1.5


def looks_like_a_layer(level: Level) -> bool:
    """Tells whether a turn has a few matrix kernels, and neither takes input from the host nor gives it a result."""
    has_few_products = 0 < level.products < PRODUCTS_OF_A_MODEL
    return has_few_products and level.kernels > 1 and not level.waits and not level.takes_input


@dataclass(frozen=True, eq=False)
class Nesting:
    """A loop within another. The outer loop's *own* calls are those that the inner loop's turns lack."""

    outer: Level
    inner: Level
    sequence: Sequence
    occurrences: Occurrences

    def inner_turns_are_steps(self) -> bool:
        inner = self.inner
        few, usual, many = self._quartiles
        if many < 2 and self._turns_within.mean() > _EXTRA_TURNS:
            return False  # The loops keep pace but for bursts of inner turns, which are an evaluation's batches.
        if few < 2:
            return True  # The outer loop is only a kernel that some of the steps happen to use.
        if few == many <= FEW_PARTS:
            return self._few_turns_are_steps()
        if inner.products >= PRODUCTS_OF_A_MODEL or self._layout is Layout.BRANCH:
            return True
        if self._iterates_until_done() or self._is_part_of_a_model():
            return False
        if inner.waits and inner.kernels >= KERNELS_OF_A_STEP:
            return True
        if self._frames_the_inner_loop():
            return False
        if self._calls_a_whole_model():
            return inner.takes_input or self._repeats_rarely()
        if looks_like_a_layer(inner) and (usual < MOST_LAYERS or self._is_one_stage_of_several()):
            return False
        return self._is_periodic_work() or self._repeats_rarely()

    def has_unlike_parts(self) -> bool:
        """Tells whether the inner turns differ from one another, while the outer turn repeats exactly.

        An array library runs the same few kernels for every formula. One of them then recurs within a step, though no
        loop does.
        """
        inner = self.inner
        if inner.waits or inner.takes_input or inner.products >= PRODUCTS_OF_A_MODEL:
            return False  # Each turn has its own input or result, which may differ in size.
        signatures = regular_work(self.sequence, self.occurrences, inner)
        unusual_in_outer_turn = self._usual_turns * count_unusual(signatures) / len(signatures)
        if are_nearly_all_alike(signatures) or unusual_in_outer_turn < _UNUSUAL_BY_PERIODIC_WORK:
            return False
        return are_nearly_all_alike(regular_work(self.sequence, self.occurrences, self.outer))

    @cached_property
    def _layout(self) -> Layout:
        return layout_of(self.sequence, self.outer.usual_turn, self.inner.usual_turn)

    @cached_property
    def _turns_within(self) -> Integers:
        """The number of inner turns in each outer turn."""
        inner_markers = self.inner.markers
        return np.diff(np.searchsorted(inner_markers, self.outer.markers.astype(inner_markers.dtype)))

    @cached_property
    def _quartiles(self) -> list[float]:
        """The lower quartile, the median and the upper quartile of `_turns_within`."""
        return list(np.quantile(self._turns_within, [0.25, 0.5, 0.75]))

    @property
    def _usual_turns(self) -> float:
        return float(np.median(self._turns_within))

    def _few_turns_are_steps(self) -> bool:
        """Tells whether inner turns are steps even though there are as few of them as a step has stages."""
        if self._layout in (Layout.INNER_LOOP, Layout.WITHIN_MODULE):
            return False
        # After a model's passes, a branch may hold the update for which they gathered gradients.
        may_update = self.inner.products > 0 and self.outer.kernels > self.inner.kernels
        if self._layout is Layout.BRANCH and not may_update:
            return True
        return self._is_check_between_turns() or self._is_read_in_mid_turn() or self._only_copies_out()

    def _calls_a_whole_model(self) -> bool:
        """Tells whether each inner turn calls a module and then uses its result, as a diffusion model's sampler does.

        If the outer loop multiplies matrices too, that module is rather a part of the model, such as a recurrent cell.
        """
        sequence = self.sequence
        if sequence.origins is None or not self.inner.products:
            return False
        in_module = sequence.origins.is_in_module[sequence.shapes[self.inner.usual_turn.places]]
        has_own_products = self.outer.products > self._usual_turns * self.inner.products
        return bool(in_module.any() and not in_module.all() and not has_own_products)

    def _iterates_until_done(self) -> bool:
        """Tells whether the number of inner turns varies, as a solver's does. Checks come at a fixed rate."""
        few, usual, many = self._quartiles
        varies = np.mean(self._turns_within != usual) > _SOME_TURNS
        is_of_one_scale = many <= _MOST_VARIATION * few
        has_several_own_calls = self.outer.votes > 1
        if not (varies and is_of_one_scale and has_several_own_calls and len(self.outer) >= _MANY_TURNS):
            return False
        # Two fixed rates, as of every third step and every tenth, give numbers that differ by one in a fixed order.
        return many - few > 1 or shortest_period(self._turns_within[-_SAMPLED_TURNS:], LONGEST_PERIOD) == 1

    def _is_part_of_a_model(self) -> bool:
        """Tells whether the outer turn is a model's pass, even though the inner turns may wait or upload."""
        outer = self.outer
        inner = self.inner
        if self._layout is Layout.WITHIN_MODULE and not inner.takes_input and self._usual_turns < MOST_LAYERS:
            return True
        if inner.products:
            follows_embedding = outer.looks_up and not inner.looks_up and self._prepares()
            return follows_embedding and self._usual_turns < MOST_LAYERS
        # The inner loop only goes through the results of the outer's matrix products, as for each cluster of k-means.
        return outer.products > 0 and len(outer) >= _MANY_TURNS

    def _is_one_stage_of_several(self) -> bool:
        """Tells whether much of each outer turn lies outside the inner loop, which then goes through chunks of data."""
        calls_in_inner_loop = self._usual_turns * len(self.inner.usual_turn)
        own_share = 1 - calls_in_inner_loop / len(self.outer.usual_turn)
        return len(self.outer) >= _MANY_TURNS and own_share > _SHARE_OF_A_STAGE

    def _is_read_in_mid_turn(self) -> bool:
        """Tells whether the host reads results now and then between inner turns, away from the outer loop's own calls.

        A program looks at its state between steps, and not between the stages of one.
        """
        if self.outer.waits or not self._own_places:
            return False
        markers = self.inner.markers
        waits = self.outer.reach.holding(self.sequence.waits).astype(markers.dtype)
        has_own_call = np.zeros(len(markers) + 1, bool)
        for places in self._own_places:
            has_own_call[np.searchsorted(markers, places)] = True
        has_own_call[[0, -1]] = True  # Waits before and after the loop show nothing.
        turns_with_waits = np.unique(np.searchsorted(markers, waits))
        return bool(np.sum(~has_own_call[turns_with_waits]) >= LEAST_REPEATS)

    def _only_copies_out(self) -> bool:
        """Tells whether the outer loop only adds a download to inner turns that are alike and look like steps.

        The stages of a step would be prepared or combined by some kernel. Passes of a model may be a batch's chunks,
        unless the host waits for each.
        """
        outer = self.outer
        inner = self.inner
        adds_only_a_download = outer.waits and outer.kernels == inner.kernels and bool(self._own_places)
        looks_like_a_step = inner.kernels >= KERNELS_OF_A_STEP and (inner.waits or not inner.products)
        if not (adds_only_a_download and looks_like_a_step) or outer.takes_input:
            return False
        return are_nearly_all_alike(signatures_of_turns(self.sequence, inner.markers, self.sequence.focus.roles.kernel))

    def _is_check_between_turns(self) -> bool:
        """Tells whether the outer loop reads a result with inner turns on both sides, as `if step % 4 == 0` does."""
        inner_markers = self.inner.markers
        outer_markers = self.outer.markers
        is_surrounded = inner_markers[0] < outer_markers[0] and outer_markers[-1] < inner_markers[-1]
        return bool(is_surrounded and self.outer.waits and not self.inner.waits and not self._prepares())

    @cached_property
    def _own_places(self) -> list[Integers]:
        """The places of the outer loop's own calls, with an array for each of their names."""
        return [self.occurrences.of(label) for label in np.setdiff1d(self.outer.body, self.inner.body)]

    def _prepares(self) -> bool:
        """Tells whether an own call comes before the first inner turn, and none of its name after the last."""
        first, last = self.inner.markers[[0, -1]]
        return any(places[0] < first and places[-1] < last for places in self._own_places)

    def _concludes(self) -> bool:
        """Tells whether an own call comes after the last inner turn, and none of its name before the first."""
        first, last = self.inner.markers[[0, -1]]
        # A call that occurs once more than the outer turns do, such as the copy of the final result, shows nothing.
        in_each_turn = [places for places in self._own_places if len(places) % len(self.outer) == 0]
        return any(places[0] > first and places[-1] > last for places in in_each_turn)

    def _frames_the_inner_loop(self) -> bool:
        """Tells whether each outer turn is a whole job, which prepares the inner loop and then uses its result."""
        turns = len(self.outer)
        repeats_enough = turns >= _MANY_TURNS and self._usual_turns <= _MOST_PARTS_PER_STEP * turns
        gets_own_input = self.outer.takes_input and not self.inner.takes_input
        return repeats_enough and self._prepares() and (self._concludes() or gets_own_input)

    def _is_periodic_work(self) -> bool:
        """Tells whether the own calls look like what a program does in every n-th step.

        That is a check whose result is read, or any work beside turns that look like steps by themselves. Even a bare
        wait is periodic if each inner turn feeds new input to a model.
        """
        if self.inner.products and self.inner.takes_input:
            return True
        if self._layout is Layout.INNER_LOOP and self._usual_turns <= _MOST_SWEEPS:
            return False
        is_check = self.outer.waits and not self._prepares()
        return bool(self._own_places) and (is_check or self.inner.kernels >= KERNELS_OF_A_STEP)

    def _repeats_rarely(self) -> bool:
        """Tells whether the outer loop has too few turns for steps, which mostly outnumber the parts of one step."""
        if self.inner.kernels > 1:
            return len(self.outer) < 2 * self._usual_turns
        return len(self.outer) <= _MANY_TURNS and len(self.outer) < self._usual_turns
