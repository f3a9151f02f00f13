"""Tells the steps that a long run would consist of from those that happen only at its start or end.

Each array has an entry for each step. `kernels` counts a step's kernels, and `later` is the second half of the steps.
"""

import numpy as np

from cudaprof.trace.arrays import Integers, Mask, Times

# A step is slow if it exceeds the median both by this factor and by this many median absolute deviations.
# A normal distribution has one value in 20,000 that far out.
_SLOW = 1.25
_FAR_OUT = 6
_VERY_SLOW = 2
# A step with new kernels searched among variants if it takes over this many times as long as any step without them.
_SEARCHING = 5
# Steps are of one kind if their numbers of kernels differ by at most this share.
_ALIKE = 0.05
_MOST_SUSPECTS = 100
# A program never stops compiling if it does so in more than this share of its later steps.
_AGAIN_AND_AGAIN = 0.25
# Among this many first steps, a step that launches more kernels than usual is warm-up.
_FIRST_STEPS = 3
# Without a sign of compiling, at most this many steps are warm-up, or this share of the steps if that is more.
_MOST_FIRST_STEPS = 4
_MOST_FIRST_SHARE = 0.1
# A step compiled something if over this share of its extra time passed just before kernels that had never run.
_COMPILING_SHARE = 0.3
# The kernel times of most tokens lie within this share of their median.
_UNIFORM = 0.15
# Reading a prompt takes more than this many kernels beyond a token's.
_KERNELS_OF_A_PROMPT = 3


def upper_limit(values: Integers, least_factor: float = _SLOW) -> float:
    """Returns the value above which one of the `values` is an outlier."""
    median = float(np.median(values))
    return max(least_factor * median, median + _FAR_OUT * float(np.median(np.abs(values - median))))


def compiling_steps(step_ns: Times, idle_ns: Times, kernels: Integers, start_up_ns: Times, builds: Mask) -> Mask:
    """Marks the steps that are slow because they compiled, loaded or tuned kernels.

    `builds` marks the steps with the first launch of a kernel that is compiled or loaded on demand. `start_up_ns` is
    each step's idle time that is known to go into compiling and loading.
    """
    later = slice(len(step_ns) // 2, None)
    is_slow = step_ns > upper_limit(step_ns[later])
    compiles = is_slow & (start_up_ns > _COMPILING_SHARE * (step_ns - np.median(step_ns[later])))

    # Planning and searching also take time elsewhere in the step than just before the new kernels.
    # So each slow step that mostly idles is compared with the other steps.
    slowest_without_build_ns = step_ns[~builds].max(initial=0)
    is_mostly_idle = 2 * idle_ns > step_ns
    for step in np.flatnonzero(is_slow & is_mostly_idle)[:_MOST_SUSPECTS]:
        is_alike = np.abs(kernels - kernels[step]) <= _ALIKE * kernels[step]
        slowest_repeat_ns = step_ns[step + 1 :][is_alike[step + 1 :]].max(initial=0)  # 0 if no later step is alike.
        is_quicker_next_time = 0 < _VERY_SLOW * slowest_repeat_ns < step_ns[step]
        is_first_of_its_kind = not is_alike[1:step].any()  # As the first step with an evaluation is.
        compiles[step] |= is_quicker_next_time and (builds[step] or (step > 1 and is_first_of_its_kind))
        compiles[step] |= builds[step] and 0 < _SEARCHING * slowest_without_build_ns < step_ns[step]

    if compiles[later].mean() > _AGAIN_AND_AGAIN and compiles[later].sum() > 1:
        compiles[:] = False  # The program never stops compiling, so that is its steady state.
    return np.asarray(compiles)


def first_steady_step(step_ns: Times, kernels: Integers) -> int:
    """Returns the index of the first step after the warm-up.

    The first step is warm-up, and so are a few after it if they are slow or launch more than the others.
    """
    count = len(step_ns)
    later = slice(count // 2, None)
    early = min(max(_MOST_FIRST_STEPS, int(_MOST_FIRST_SHARE * count)), count // 2)
    # Warm-up lasts through a step near the start that is far slower than every step from `early` on. The steps
    # before such a step may look steady, as they do before a graph is captured.
    uniquely_slow = np.flatnonzero(step_ns[: min(early, count // 4)] > _VERY_SLOW * step_ns[early:].max())
    first_steady = int(uniquely_slow.max(initial=0)) + 1

    is_unusual = step_ns > upper_limit(step_ns[later])
    launches_more = _differs_from_usual(kernels) & (kernels > np.median(kernels[later]))
    is_unusual[:_FIRST_STEPS] |= launches_more[:_FIRST_STEPS]
    while first_steady < early and is_unusual[first_steady]:
        first_steady += 1
    return first_steady


def is_last_cut_off(kernels: Integers) -> bool:
    """Tells whether the recording ended within the last step, which then has fewer kernels than any other."""
    return bool(len(kernels) > 2 and _differs_from_usual(kernels)[-1] and kernels[-1] < kernels[1:-1].min())


def _differs_from_usual(kernels: Integers) -> Mask:
    """Marks the steps that launch an unusual number of kernels.

    Where the steps launch different numbers of kernels anyway, none is marked.
    """
    later = kernels[len(kernels) // 2 :]
    usual = np.median(later)
    return np.asarray((kernels != usual) & (np.mean(later == usual) > 0.5))


def prefill_steps(kernel_ns: Times, kernels: Integers) -> Mask:
    """Marks the first token of each call of a language model, which reads the whole prompt."""
    median_ns = np.median(kernel_ns)
    if np.median(np.abs(kernel_ns - median_ns)) > _UNIFORM * median_ns:
        return np.zeros(len(kernels), bool)  # These are batches of different sizes, and not tokens.
    has_more_kernels = kernels > upper_limit(kernels, least_factor=1) + _KERNELS_OF_A_PROMPT
    return np.asarray(has_more_kernels | (kernel_ns > _VERY_SLOW * median_ns))
