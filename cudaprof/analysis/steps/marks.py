"""Where the launches of a loop's steps begin and end."""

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
    """The bounds of a loop's steps. Each holds what was launched from when it `opens` until before it `closes`."""

    evidence: Evidence
    opens: Times
    closes: Times
    range: str | None = None

    def __len__(self) -> int:
        return len(self.opens)

    def region(self, sequence: Sequence) -> Region:
        return sequence.region_between(int(self.opens[0]), int(self.closes[-1]))


def marks_at(sequence: Sequence, region: Region, lasts: Integers, evidence: Evidence) -> Marks:
    """Returns the marks of the steps whose last calls are at the places in `lasts`."""
    first = _first_place(sequence, region, lasts)
    # The kernels of one graph launch share their launch time, so they cannot be told into several steps.
    closes = distinct(sequence.launches[lasts]) + 1
    return Marks(evidence, np.append(sequence.launches[first], closes[:-1]), closes)


def _first_place(sequence: Sequence, region: Region, lasts: Integers) -> int:
    """Returns the place of the first step's first call.

    The first step is as long as the others, or reaches back over trials and set-up to the calls that it lacks.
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


def calls_after_marker(sequence: Sequence, region: Region, markers: Integers) -> int:
    """Tells how many calls of a step follow its marker, which is a call that occurs once in each step.

    They are those that still follow the last marker, when no further step begins. If the program went on with
    something like a step's beginning, the calls before the first marker show that they belong to the next step.
    """
    labels = sequence.labels
    first, second = markers[:2].tolist()
    before_last, last = markers[-2:].tolist()
    after = common_beginning(labels[last + 1 : region.stop], labels[before_last + 1 : last])
    before = common_beginning(labels[region.start : first][::-1], labels[first + 1 : second][::-1])
    shortest_step = int(np.diff(markers).min())
    return min(after, second - first - 1 - before, shortest_step - 1)
