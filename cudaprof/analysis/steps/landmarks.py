"""What is common to the steps that end in a known way: with an optimiser's update, or with the choice of a token.

Such a kernel is a *landmark*, and a *burst* is a series of landmarks with no work of the model among them.
A *place* is a call's index in the order of launch.
"""

import numpy as np

from cudaprof.analysis.steps.marks import LEAST_REPEATS, Evidence, Marks, calls_after_marker, marks_at
from cudaprof.analysis.steps.sequence import Region, Sequence
from cudaprof.trace.arrays import Integers


def last_of_each_run(places: Integers, separators: Integers) -> Integers:
    """Keeps the last of each run of places that no separator interrupts. A run before all separators is dropped."""
    if not len(places):
        return places
    separators_before = np.searchsorted(separators, places)
    ends_a_run = np.append(np.diff(separators_before) > 0, True)
    return np.asarray(places[ends_a_run & (separators_before > 0)])


def ends_of_bursts(sequence: Sequence, region: Region, landmarks: Integers) -> Integers:
    """Keeps the last place of each burst, where any matrix kernel counts as work of the model."""
    if len(landmarks) < LEAST_REPEATS:
        return landmarks[:0]
    return last_of_each_run(landmarks, sequence.places_of(sequence.focus.roles.matrix, region))


def marks_at_landmarks(sequence: Sequence, region: Region, lasts: Integers, evidence: Evidence) -> Marks:
    """Marks a step at each place in `lasts`, which is that of the step's last landmark.

    What follows the landmark, such as reading the loss, is part of its step until the next pass gets its input.
    """
    roles = sequence.focus.roles
    following = sequence.labels[lasts[-1] + 1 :][: calls_after_marker(sequence, region, lasts)]
    begins_a_pass = (roles.upload | roles.lookup | roles.matrix)[following]
    kept = int(np.append(begins_a_pass, True).argmax())
    return marks_at(sequence, region, lasts + kept, evidence)
