"""Sorts a run's launches into the parts that a comparison tells apart."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from cudaprof.analysis.compare.noise import Floats
from cudaprof.analysis.compare.tallies import MOST_BLOCKS
from cudaprof.analysis.steps.phases import Phase, Phases
from cudaprof.analysis.steps.steps import Steps
from cudaprof.trace.arrays import Integers, Mask, Times
from cudaprof.trace.filter import LATEST_NS, Span

_LEAST_BLOCKS = 3
_NO_BLOCK = -1
# A phase with less than this share of the main loop's kernel time is not worth a pass to sum its NVTX ranges.
_NEGLIGIBLE = 0.01


@dataclass(frozen=True, eq=False, kw_only=True)
class Slots:
    """A run's time, cut into *slots*: one before the first of the `cuts`, one between each two, and one after the last.

    A call lies in the slot in which it was launched. Each slot belongs to a *part* of the run: one of the three below,
    or, numbered from 3 on, the steady steps of another loop. The main loop's steady steps also lie in *blocks*, which
    are stretches of neighbouring steps.
    """

    STEADY: ClassVar[int] = 0  # The main loop's steady steps.
    WARM_UP: ClassVar[int] = 1
    OTHER_WORK: ClassVar[int] = 2

    cuts: Times
    part_of_slot: Integers
    block_of_slot: Integers  # Negative for a slot in no block.
    # How often each part counts in the work beside the main loop.
    weight_of_part: Floats
    steps_of_block: Floats
    steady_steps: int = 0
    # NVTX ranges are summed over spans of time, and not by slot. `steady_launches` reaches from the first steady step
    # to the last, and may hold other steps too. `other_launches` has the spans of the work beside the main loop.
    steady_launches: Span | None = None
    steps_in_steady_launches: int = 0
    other_launches: tuple[Span, ...] = ()


def block_of_step(counted: Mask) -> Integers:
    """Returns each step's block, or -1. Blocks go by the steps' numbers, so equally long runs get the same blocks."""
    count = len(counted)
    if counted.sum() < _LEAST_BLOCKS:
        return np.full(count, _NO_BLOCK)
    blocks = min(count, MOST_BLOCKS)
    return np.where(counted, np.arange(count) * blocks // count, _NO_BLOCK)


def steps_of_block(counted: Mask) -> Floats:
    """Returns the number of counted steps in each block."""
    if counted.sum() < _LEAST_BLOCKS:
        return np.zeros(0)
    return np.bincount(block_of_step(counted)[counted], minlength=min(len(counted), MOST_BLOCKS)).astype(float)


class _Stretch(NamedTuple):
    """Some consecutive slots. For each, these are the time at which it opens, its part and its block."""

    opens_ns: Times
    parts: Integers
    blocks: Integers


def slots_of(phases: Phases | None, only_steps: bool) -> Slots:
    """Cuts a run's time into the slots in which its work is counted.

    With `only_steps`, what lies between or around the steps does not count.
    """
    if not phases or not phases.main:
        return _one_slot()
    main = phases.main
    # The part for work between and around the steps. Filing that work under warm-up leaves it uncounted.
    outside_part = Slots.WARM_UP if only_steps else Slots.OTHER_WORK
    weights = {Slots.STEADY: 0.0, Slots.WARM_UP: 0.0, Slots.OTHER_WORK: 1.0}
    stretches = []
    for phase in phases.phases:
        loop = phase.steps
        if not loop:
            part = Slots.WARM_UP if phase.is_warm_up else outside_part
            stretches.append(_Stretch(np.array([phase.opens_ns]), np.array([part]), np.array([_NO_BLOCK])))
        elif loop is main:
            stretches.append(_slots_of_loop(phase, loop, Slots.STEADY, outside_part, block_of_step(loop.steady)))
        else:
            own_part = len(weights)
            weights[own_part] = len(loop) / loop.steady_count  # Its steady steps stand for all its steps.
            stretches.append(_slots_of_loop(phase, loop, own_part, outside_part, np.full(len(loop), _NO_BLOCK)))

    cuts = np.concatenate([stretch.opens_ns for stretch in stretches])
    # The slot before the first cut is warm-up.
    parts = np.concatenate([[Slots.WARM_UP], *(stretch.parts for stretch in stretches)])
    blocks = np.concatenate([[_NO_BLOCK], *(stretch.blocks for stretch in stretches)])
    first, last = np.flatnonzero(main.steady)[[0, -1]].tolist()
    return Slots(
        cuts=np.maximum.accumulate(cuts),  # A binary search needs them in rising order.
        part_of_slot=parts.astype(np.int8),
        block_of_slot=blocks.astype(np.int8),
        weight_of_part=np.array([weights[part] for part in range(len(weights))]),
        steps_of_block=steps_of_block(main.steady),
        steady_steps=main.steady_count,
        steady_launches=Span(int(main.marks.opens[first]), int(main.marks.closes[last])),
        steps_in_steady_launches=last - first + 1,
        other_launches=() if only_steps else _spans_beside(main, phases),
    )


def _slots_of_loop(phase: Phase, loop: Steps, steady_part: int, outside_part: int, blocks: Integers) -> _Stretch:
    """Returns two slots for each of the loop's steps in this phase: its own, and the one until the next step opens."""
    in_phase = loop.marks.opens >= phase.opens_ns
    part_of_step = np.where(loop.steady, steady_part, Slots.WARM_UP)
    return _Stretch(
        opens_ns=_interleaved(loop.marks.opens, loop.marks.closes, in_phase),
        parts=_interleaved(part_of_step, np.full(len(loop), outside_part), in_phase),
        blocks=_interleaved(blocks, np.full(len(loop), _NO_BLOCK), in_phase),
    )


def _spans_beside(main: Steps, phases: Phases) -> tuple[Span, ...]:
    """Returns the spans of the phases that are neither warm-up nor the main loop, nor negligible."""
    closings_ns = [*(phase.opens_ns for phase in phases.phases[1:]), LATEST_NS]
    spans = []
    for phase, closes_ns in zip(phases.phases, closings_ns, strict=True):
        is_beside = not phase.is_warm_up and phase.steps is not main
        if is_beside and phase.kernel_ns > _NEGLIGIBLE * main.kernel_ns.sum():
            spans.append(Span(phase.opens_ns, closes_ns))
    return tuple(spans)


def _one_slot() -> Slots:
    """Returns the slots of a run without steps, which is all one part."""
    return Slots(
        cuts=np.zeros(0, np.int64),
        part_of_slot=np.zeros(1, np.int64),
        block_of_slot=np.full(1, _NO_BLOCK),
        weight_of_part=np.ones(1),
        steps_of_block=np.zeros(0),
    )


def _interleaved(first: Integers, second: Integers, kept: Mask) -> Times:
    """Returns the kept entries of both arrays in one, taking one of each in turn."""
    return np.column_stack([first[kept], second[kept]]).ravel().astype(np.int64)
