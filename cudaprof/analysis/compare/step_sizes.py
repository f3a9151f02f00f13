"""Whether the steps of two sessions (the *sides*) are the same unit of work."""

import math

import numpy as np

from cudaprof.analysis.compare.comparability import ALIKE, Side, shared_time
from cudaprof.analysis.compare.measurement import SteadyState
from cudaprof.analysis.compare.noise import Floats, share_of
from cudaprof.analysis.compare.tallies import places_in
from cudaprof.analysis.compare.totals import Totals
from cudaprof.analysis.events.labels import TRANSFER_NAMES
from cudaprof.analysis.steps.marks import Evidence

# Amounts of calls, threads or bytes agree roughly within the first factor, and closely within the second.
_ABOUT_AS_MUCH = 1.25
_NEARLY_AS_MUCH = 1.1
# A batch has grown if the kernels with this share of the calls have grown with it.
_MANY_CALLS = 0.25
# Runs whose numbers of steps lie within this factor count as having equally many.
_ABOUT_AS_MANY = 1.02


def steps_correspond(base: Side, new: Side) -> bool:
    """Tells whether a step of one side can be compared with a step of the other."""
    before = base.runs[0].steady
    after = new.runs[0].steady
    if not (base.steps and new.steps and before and after):
        return False
    fewer, more = sorted([len(base.steps), len(new.steps)])
    are_picked_by_profiler = all(str(steps.range).startswith("Profiler") for steps in (base.steps, new.steps))
    if fewer == 1 and more > 1 and not are_picked_by_profiler:
        return False  # A program's only step is all warm-up, unless PyTorch's profiler picked it from many.
    if more <= _ABOUT_AS_MANY * fewer:
        return True
    if is_regrouped(base, new):
        return False
    evidence = base.steps.marks.evidence
    are_marked_alike = evidence is new.steps.marks.evidence and base.steps.range == new.steps.range
    if are_marked_alike and evidence is not Evidence.KERNELS:
        return True
    return shared_time(before.step.totals, after.step.totals) >= ALIKE and _launch_about_as_often(before, after)


def is_regrouped(base: Side, new: Side) -> bool:
    """Tells whether one side does the other's work in fewer, larger steps, as with a larger batch or a CUDA graph.

    If the steps grew by larger grids, the runs' total work need only agree roughly, since an optimiser's work per step
    stays the same. If they grew by more calls, which a deeper model causes too, the totals must agree closely.
    """
    before = base.runs[0].steady
    after = new.runs[0].steady
    if not (before and after):
        return False
    if _launch_about_as_often(before, after) and _batch_makes_up_for_steps(before, after):
        return True
    step_growth, run_growth = _log_growths(before, after)
    steps_differ = abs(step_growth) > math.log(_ABOUT_AS_MUCH)
    runs_differ_less = abs(run_growth) < abs(step_growth)
    if not (steps_differ and runs_differ_less):
        return False
    if abs(run_growth) < math.log(_NEARLY_AS_MUCH):
        return True
    return _launch_about_as_often(before, after) and abs(run_growth) < abs(step_growth) / 2


def trades_size_for_number(base: Side, new: Side) -> bool:
    """Tells whether one side has smaller steps than the other, and more of them."""
    before = base.runs[0].steady
    after = new.runs[0].steady
    if not (before and after):
        return False
    step_growth, run_growth = _log_growths(before, after)
    count_growth = run_growth - step_growth
    return abs(step_growth) > math.log(_NEARLY_AS_MUCH) and step_growth * count_growth < 0


def _launch_about_as_often(before: SteadyState, after: SteadyState) -> bool:
    fewer_calls, more_calls = sorted([before.step.totals.kernel_calls, after.step.totals.kernel_calls])
    return more_calls <= _ABOUT_AS_MUCH * fewer_calls


def _batch_makes_up_for_steps(before: SteadyState, after: SteadyState) -> bool:
    """Tells whether a step's uploads, or many of its kernels, grew by the factor by which the step count fell."""
    log_shrinkage = math.log(len(before.steps) / len(after.steps))
    if abs(log_shrinkage) < math.log(_ABOUT_AS_MUCH):
        return False
    growths = _log_growth_of_names(before.step.totals, after.step.totals)
    makes_up = np.abs(growths - log_shrinkage) < math.log(_NEARLY_AS_MUCH)
    totals = before.step.totals
    share_of_calls = totals.work.calls[makes_up & totals.is_kernel].sum() / max(totals.kernel_calls, 1)
    return bool(makes_up[TRANSFER_NAMES.index("memcpy HtoD")] or share_of_calls >= _MANY_CALLS)


def _log_growths(before: SteadyState, after: SteadyState) -> tuple[float, float]:
    """Returns the logarithms of the factors by which the work of a step, and that of all steps, have grown."""
    totals = before.step.totals
    growths = _log_growth_of_names(totals, after.step.totals)
    in_both = totals.is_kernel & ~np.isnan(growths) & (totals.work.ns > 0)
    step_growth = 0.0
    if in_both.any():
        step_growth = float(np.average(growths[in_both], weights=totals.work.ns[in_both]))
    return step_growth, step_growth + math.log(len(after.steps) / len(before.steps))


def _log_growth_of_names(base: Totals, new: Totals) -> Floats:
    """Returns the logarithm of the growth in threads or bytes, for each of the base's names. NaN if a side lacks it."""

    def work_of_names(totals: Totals) -> Floats:
        variants = totals.variants
        # A kernel has threads and a copy has a size. With neither, a call counts as 1.
        work = np.maximum(np.maximum(variants.threads, variants.traits["size"]), 1)
        return np.asarray(np.bincount(variants.name_indices, variants.calls * work, len(totals.work)), float)

    places = places_in(new.work.names, base.work.names)
    before = work_of_names(base)
    after = np.where(places >= 0, work_of_names(new)[places], 0)
    in_both = (before > 0) & (after > 0)
    return np.log(share_of(after, before), out=np.full(len(before), np.nan), where=in_both)


def missed_range(base: Side, new: Side) -> str | None:
    """Returns an NVTX range that all runs have, but that only some of them took for the step."""
    if steps_correspond(base, new) or is_regrouped(base, new):
        return None
    runs = (*base.runs, *new.runs)
    step_ranges = {run.steps.range if run.steps else None for run in runs}
    if len(step_ranges) == 1:
        return None
    for name in sorted(filter(None, step_ranges)):
        if all(name in run.range_names for run in runs):
            return name
    return None
