"""Where the launches of a loop's steps begin and end.

A *place* is an index into the `Sequence` of GPU calls, and a call's *label* is a number for its name.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from cudaprof.analysis.steps.sequence import Region, Sequence
from cudaprof.trace.arrays import Integers, Times, distinct

LEAST_REPEATS = 3


class Evidence(StrEnum):
    """What showed where a step ends."""

    RANGE = "range"
    OPTIMIZER = "optimizer"
    TOKEN = "token"
    KERNELS = "kernels"


@dataclass(frozen=True, eq=False)
class Marks:
    """The bounds of a loop's steps. Step i holds what was launched from `opens[i]` until before `closes[i]`."""

    evidence: Evidence
    opens: Times
    closes: Times
    # The name of the NVTX range that marks the steps, if one does.
    range: str | None = None

    def __len__(self) -> int:
        return len(self.opens)

    def region(self, sequence: Sequence) -> Region:
        return sequence.region_between(int(self.opens[0]), int(self.closes[-1]))


def marks_at(sequence: Sequence, region: Region, lasts: Integers, evidence: Evidence) -> Marks:
    """Returns the marks of the steps whose last calls are at the places in `lasts`."""
    first = _first_place(sequence, region, lasts)
    # The kernels of one graph launch share their launch time, so they cannot be split among several steps.
    closes = distinct(sequence.launches[lasts]) + 1
    return Marks(evidence, np.append(sequence.launches[first], closes[:-1]), closes)


def _first_place(sequence: Sequence, region: Region, lasts: Integers) -> int:
    """Returns the place of the first step's first call.

    The first step is assumed to have as many calls as the others. If it then lacks kernels that the second step has,
    and exactly those ran earlier, it reaches back to them, over any trials and set-up in between.
    """
    labels = sequence.labels
    usual_length = int(np.median(np.diff(lasts)))
    assumed = max(int(lasts[0]) + 1 - usual_length, region.start)

    def counts(start: int, stop: int) -> Integers:
        return np.bincount(labels[start:stop], minlength=len(sequence.focus.names))

    lacking = counts(lasts[0] + 1, lasts[1] + 1) - counts(assumed, lasts[0] + 1)
    ran_earlier = (lacking > 0) & (lacking == counts(region.start, assumed)) & sequence.focus.roles.kernel
    earlier = sequence.places_of(ran_earlier, Region(region.start, assumed))
    return int(earlier[0]) if len(earlier) else assumed


def common_beginning(first: Integers, second: Integers) -> int:
    """Returns the number of entries at the beginning in which both arrays agree."""
    length = min(len(first), len(second))
    differing = np.flatnonzero(first[:length] != second[:length])
    return int(differing[0]) if len(differing) else length


def calls_beyond_markers(sequence: Sequence, region: Region, markers: Integers) -> tuple[int, int]:
    """Counts the calls that precede the first marker as they do the next, and those that follow the last alike."""
    labels = sequence.labels
    first, second = markers[:2].tolist()
    before_last, last = markers[-2:].tolist()
    before = common_beginning(labels[region.start : first][::-1], labels[first + 1 : second][::-1])
    return before, common_beginning(labels[last + 1 : region.stop], labels[before_last + 1 : last])


def calls_after_marker(sequence: Sequence, region: Region, markers: Integers) -> int:
    """Tells how many calls of a step follow its marker, which is a call that occurs once in each step.

    These are the calls that follow the last marker just as they follow the marker before. But what comes after the loop
    may look like a step's beginning, so calls that also precede the first marker are left to the next step.
    """
    first, second = markers[:2].tolist()
    before, after = calls_beyond_markers(sequence, region, markers)
    shortest_step = int(np.diff(markers).min())
    return min(after, second - first - 1 - before, shortest_step - 1)
