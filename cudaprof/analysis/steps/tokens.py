"""Finds the steps of text generation. A *place* is a call's index in the order of launch."""

import numpy as np

from cudaprof.analysis.steps.landmarks import ends_of_bursts, marks_at_landmarks
from cudaprof.analysis.steps.levels import share_in_usual_turns
from cudaprof.analysis.steps.marks import LEAST_REPEATS, Evidence, Marks
from cudaprof.analysis.steps.sequence import Region, Sequence
from cudaprof.trace.arrays import Integers

_SAMPLED_STEPS = 200
# At least this share of the calls must lie in tokens of usual length. Otherwise the choice is incidental, such as an
# evaluation's argmax.
_LEAST_SHARE_IN_TOKENS = 0.5
# A choice comes before the work if less than this share of a usual token's matrix kernels precedes it.
_EARLY = 0.1


def token_steps(sequence: Sequence, region: Region) -> Marks | None:
    """Marks the steps of text generation, or returns None if no tokens are chosen.

    A step ends with the choice of a token, in however many calls of generate().
    """
    choices = ends_of_bursts(sequence, region, sequence.places_of(sequence.focus.roles.sampler, region))
    if len(choices) < LEAST_REPEATS or share_in_usual_turns(choices) < _LEAST_SHARE_IN_TOKENS:
        return None
    if not _takes_input(sequence, choices) or _come_before_the_work(sequence, region, choices):
        return None
    return marks_at_landmarks(sequence, region, choices, Evidence.TOKEN)


def _takes_input(sequence: Sequence, choices: Integers) -> bool:
    """Tells whether most stretches between these places are whole passes of a model.

    A pass reads embeddings or an upload, or is waited for. Routing to experts in each layer does none of these.
    """
    roles = sequence.focus.roles
    choices = choices[:_SAMPLED_STEPS]
    sampled = Region(int(choices[0]), int(choices[-1]) + 1)
    inputs = sequence.places_of(roles.lookup | roles.upload, sampled)
    signs = np.sort(np.append(inputs, sampled.holding(sequence.waits)))
    signs_in_stretch = np.diff(np.searchsorted(signs, choices))
    return bool(np.mean(signs_in_stretch > 0) > 0.5)


def _come_before_the_work(sequence: Sequence, region: Region, choices: Integers) -> bool:
    """Tells whether each choice only prepares the work after it, as the argmax in an image's text encoder does.

    A token is chosen at the end of its pass. So a whole pass precedes the first choice, and none need follow the last.
    """
    is_product = sequence.focus.roles.matrix

    def count_products(start: int, stop: int) -> int:
        return len(sequence.places_of(is_product, Region(int(start), int(stop))))

    in_a_token = count_products(choices[-2], choices[-1])
    if count_products(region.start, choices[0]) >= _EARLY * in_a_token:
        return False
    return count_products(choices[-1], region.stop) > (1 - _EARLY) * in_a_token
