"""Tells the steps that a long run would consist of from those that happen only at its start or end."""

import numpy as np

from cudaprof.analysis.steps.focus import Focus
from cudaprof.trace.arrays import Integers, Mask, Times

_SLOW = 1.25
# In median absolute deviations. A normal distribution has one value in 20,000 beyond this.
_FAR_OUT = 6
_VERY_SLOW = 2
_SEARCHING = 5
_FIRST_PART = 0.25
_FIRST_STEPS = 3
# A step compiled something if this share of its extra time passed just before kernels that had never run.
_COMPILING_SHARE = 0.3
_UNIFORM = 0.15
_KERNELS_OF_A_PROMPT = 3


def upper_limit(values: Integers, least_factor: float = _SLOW) -> float:
    """Gives the value above which one of these is an exception."""
    median = float(np.median(values))
    return max(least_factor * median, median + _FAR_OUT * float(np.median(np.abs(values - median))))


def idle_before_first_launches(focus: Focus) -> Times:
    """Gives the GPU's idle time just before each of `focus.first_launches`, in which it may have been compiled."""
    events = focus.events
    previous = focus.members[np.maximum(np.searchsorted(focus.members, focus.first_launches) - 1, 0)]
    previous_ends = events.starts[previous] + events.durations[previous]
    return np.asarray(np.maximum(events.starts[focus.first_launches] - previous_ends, 0))


def start_up_idle(focus: Focus) -> Times:
    """Gives the part of that idle time which is known not to be the program's own, even if there are no steps.

    CUDA loads any kernel within its first launch call. Only some are compiled, or have a library loaded, before it.
    """
    idle_ns = idle_before_first_launches(focus)
    labels = focus.label_of_shape[focus.events.keys[focus.first_launches]]
    in_call_ns = np.minimum(idle_ns, focus.work.timed("call_ns")[focus.first_launches])
    return np.where(focus.roles.built_on_demand[labels], idle_ns, in_call_ns)


def warm_up_steps(step_ns: Times, idle_ns: Times, kernels: Integers, compiling_ns: Times) -> Mask:
    """Marks the first step, the odd ones that follow it, and any later one that compiled or tuned a kernel.

    `compiling_ns` has each step's idle time before kernels that had never run.
    """
    count = len(step_ns)
    if count < 2:
        return np.zeros(count, bool)
    later = slice(count // 2, None)
    is_slow = step_ns > upper_limit(step_ns[later])
    extra_ns = step_ns - np.median(step_ns[later])
    is_warm_up = is_slow & (compiling_ns > _COMPILING_SHARE * extra_ns)
    # A search for the best kernel also waits for memory and for its trials, and not only before new kernels.
    slowest_familiar_ns = step_ns[compiling_ns == 0].max(initial=0)
    if slowest_familiar_ns:
        is_warm_up |= (step_ns > _SEARCHING * slowest_familiar_ns) & (2 * idle_ns > step_ns)
    if is_warm_up[later].mean() > _FIRST_PART and is_warm_up[later].sum() > 1:
        is_warm_up[:] = False  # The program never stops compiling, so that is its steady state.

    # Capturing a graph, for one, follows steps that look steady.
    early = int(_FIRST_PART * count)
    never_again = np.flatnonzero(step_ns[:early] > _VERY_SLOW * step_ns[early:].max())
    first_steady = int(never_again.max(initial=0)) + 1
    is_odd = is_slow | is_warm_up
    launches_more = _differs_from_usual(kernels) & (kernels > np.median(kernels[later]))
    is_odd[:_FIRST_STEPS] |= launches_more[:_FIRST_STEPS]
    while first_steady < count // 2 and is_odd[first_steady]:
        first_steady += 1
    is_warm_up[:first_steady] = True
    return np.asarray(is_warm_up)


def is_last_cut_off(kernels: Integers) -> bool:
    return bool(len(kernels) > 2 and _differs_from_usual(kernels)[-1] and kernels[-1] < kernels[1:-1].min())


def _differs_from_usual(kernels: Integers) -> Mask:
    """Where the steps launch different numbers of kernels anyway, none is marked."""
    later = kernels[len(kernels) // 2 :]
    usual = np.median(later)
    return np.asarray((kernels != usual) & (np.mean(later == usual) > 0.5))


def prefill_steps(kernel_ns: Times, kernels: Integers) -> Mask:
    """Among the tokens of a language model, marks each call's first, which reads the whole prompt."""
    median_ns = np.median(kernel_ns)
    if np.median(np.abs(kernel_ns - median_ns)) > _UNIFORM * median_ns:
        return np.zeros(len(kernels), bool)  # These are batches of different sizes, and not tokens.
    has_more_kernels = kernels > upper_limit(kernels, least_factor=1) + _KERNELS_OF_A_PROMPT
    return np.asarray(has_more_kernels | (kernel_ns > _VERY_SLOW * median_ns))
