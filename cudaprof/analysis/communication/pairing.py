"""Pairs the operations of two parties, such as their all-reduces in one communicator.

NCCL requires both to launch them in the same order. But two recordings may begin at different operations, or lose
some, so the order is checked against the times wherever the clocks can be compared.
"""

from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.communication.parties import Party
from cudaprof.trace.arrays import Integers, Mask, Times

UNPAIRED = -1
# The order is believed unless pairing by time makes more operations overlap, by this factor.
_BETTER_BY_TIME = 1.1
# Ends count as simultaneous within the larger of this time and this share of the shorter operation.
_SIMULTANEOUS_NS = 20_000
_SIMULTANEOUS_SHARE = 0.1
# Two lanes are taken for one communicator's if at least this share of their operations end simultaneously.
_LEAST_SIMULTANEOUS_SHARE = 0.9
_LEAST_TO_INFER = 3


@dataclass(frozen=True, eq=False)
class Lane:
    """One party's operations of one sequence, in order. Operations that pair up have the same *signature*."""

    party: Party
    # Where each stands in the table of operations.
    rows: Integers
    starts: Times
    ends: Times
    signatures: Integers

    def __len__(self) -> int:
        return len(self.rows)


def partners(ours: Lane, theirs: Lane) -> Integers:
    """Returns for each of our operations the index of its partner among theirs, or `UNPAIRED`."""
    in_order = np.arange(len(ours))
    is_same_sequence = np.array_equal(ours.signatures, theirs.signatures)
    slack_ns = ours.party.slack_ns(theirs.party)
    if slack_ns is None:
        if is_same_sequence and _keep_their_distance(ours, theirs):
            return in_order
        return np.full(len(ours), UNPAIRED)

    nearest = _nearest_ends(ours, theirs)
    is_anchor = _overlap(ours, theirs, nearest, slack_ns) & (ours.signatures == theirs.signatures[nearest])
    if is_same_sequence and _BETTER_BY_TIME * _overlap(ours, theirs, in_order, slack_ns).sum() >= is_anchor.sum():
        return in_order
    return _following_anchors(ours, theirs, nearest, is_anchor)


def end_together(ours: Lane, theirs: Lane) -> bool:
    """Tells whether two lanes end their operations at the same moments, as the ranks of one communicator do."""
    if ours.party.clock != theirs.party.clock or min(len(ours), len(theirs)) < _LEAST_TO_INFER:
        return False
    is_simultaneous = end_at_once(ours, theirs, _nearest_ends(ours, theirs))
    return bool(is_simultaneous.sum() >= _LEAST_SIMULTANEOUS_SHARE * min(len(ours), len(theirs)))


def end_at_once(ours: Lane, theirs: Lane, indices: Integers) -> Mask:
    """Marks our operations that end at the same moment as those of theirs with these indices, on one clock."""
    shorter_ns = np.minimum(ours.ends - ours.starts, (theirs.ends - theirs.starts)[indices])
    tolerance_ns = np.maximum(_SIMULTANEOUS_SHARE * shorter_ns, _SIMULTANEOUS_NS)
    return np.asarray((np.abs(ours.ends - theirs.ends[indices]) <= tolerance_ns) & _overlap(ours, theirs, indices, 0))


def _keep_their_distance(ours: Lane, theirs: Lane) -> bool:
    """Tells whether the ends, paired in order, stay equally far apart from one to the next. Clocks may drift."""
    if len(ours) < 2:
        return True
    changes_ns = np.abs(np.diff(ours.ends - theirs.ends))
    shorter_ns = np.minimum(ours.ends - ours.starts, theirs.ends - theirs.starts)
    return bool(np.median(changes_ns) <= max(_SIMULTANEOUS_SHARE * float(np.median(shorter_ns)), _SIMULTANEOUS_NS))


def _nearest_ends(ours: Lane, theirs: Lane) -> Integers:
    """Returns for each of our operations the index of theirs that ends nearest to it."""
    ends = np.maximum.accumulate(theirs.ends)
    after = np.minimum(np.searchsorted(ends, ours.ends), len(ends) - 1)
    # The operations of one kernel share their end, and this is the first of them.
    before = np.searchsorted(ends, ends[np.maximum(after - 1, 0)])
    first = np.where(np.abs(ends[before] - ours.ends) <= np.abs(ends[after] - ours.ends), before, after)
    place_in_kernel = np.arange(len(ours)) - np.searchsorted(ours.starts, ours.starts)
    return np.asarray(np.minimum(first + place_in_kernel, len(ends) - 1))


def _overlap(ours: Lane, theirs: Lane, indices: Integers, slack_ns: int) -> Mask:
    return np.asarray(
        np.maximum(ours.starts, theirs.starts[indices]) <= np.minimum(ours.ends, theirs.ends[indices]) + slack_ns
    )


def _following_anchors(ours: Lane, theirs: Lane, nearest: Integers, is_anchor: Mask) -> Integers:
    """Pairs *anchors*, which overlap their nearest partner, with that. Others are counted on from the last anchor."""
    in_order = np.arange(len(ours))
    if not is_anchor.any():
        return np.full(len(ours), UNPAIRED)
    last_anchor = np.maximum.accumulate(np.where(is_anchor, in_order, is_anchor.argmax()))
    indices = in_order + (nearest - in_order)[last_anchor]
    is_paired = (indices >= 0) & (indices < len(theirs))
    indices = np.where(is_paired, indices, 0)
    is_paired &= ours.signatures == theirs.signatures[indices]
    # An operation whose partner was lost would otherwise take that of the next.
    is_paired &= is_anchor | ~np.isin(indices, indices[is_anchor])
    is_paired &= np.bincount(indices[is_paired], minlength=len(theirs))[indices] == 1
    return np.where(is_paired, indices, UNPAIRED)
