"""A comparison in one sentence: how much the time changed, and why."""

from statistics import fmean
from typing import Any

import numpy as np

from cudaprof.analysis.compare.clock import IDLE, KERNELS
from cudaprof.analysis.compare.comparability import Side
from cudaprof.analysis.compare.comparison import Comparison, Quantity
from cudaprof.analysis.compare.criteria import Metric
from cudaprof.analysis.compare.elapsed import MOST_UNSEEN_PERCENT
from cudaprof.analysis.compare.host_speed import host_factor
from cudaprof.analysis.compare.noise import Verdict
from cudaprof.analysis.events.families import COPY, OTHER
from cudaprof.analysis.findings.budget import Cause
from cudaprof.results.shortening import shorten
from cudaprof.results.units import duration
from cudaprof.trace.needs import Need

# From this factor on, a change is given as "1.7x" and not in percent.
_BIG_FACTOR = 1.5
# One part, family or row is named as the only reason if it has this share of the change.
_MOST = 0.6
_NEARLY_ALL = 0.9
_NOTABLE_HOST_FACTOR = 1.15
# The one kernel that explains a change is sought among this many of the first rows.
_CANDIDATE_ROWS = 3
_NAME_CHARACTERS = 50
_IDLE_IN = {
    Cause.LAUNCH: " between launches",
    Cause.WAITS: " around waits and allocations",
    Cause.HOST_GAPS: " while the host does other work",
    Cause.QUEUED: " with work queued",
    Cause.PERIODIC: " in stalls that only some steps have",
}


def headline(comparison: Comparison) -> str:
    quantity = comparison.deciding
    if comparison.obstacle or not quantity:
        return comparison.obstacle
    subject = _subject(comparison)
    change = quantity.change
    times = f"{duration(quantity.base_ns)} → {duration(quantity.new_ns)}"
    if change.percent is None:
        return f"{subject} cannot be compared, since a side has none ({times})."
    # A change that leaves the host's noise out is not the difference of two measured times, so only one time is shown.
    is_adjusted = comparison.kernels_decide or (comparison.elapsed and comparison.elapsed.is_host_speed_removed)
    if is_adjusted:
        subject += f" of {duration(quantity.base_ns)}"
        detail = ""
    else:
        detail = f" ({times})"

    percent = f"{change.percent:+z.1f}%"
    if change.verdict is Verdict.SAME:
        detail = detail or f" ({percent})"
        return f"{subject} is the same{detail}{_what_may_hide(comparison)}."
    if change.verdict is Verdict.INCONCLUSIVE:
        return f"{subject} changed by {percent}{detail}, {_why_unsure(comparison)}."
    return f"{subject} is {_amount(change.percent)} {change.verdict}{detail}, because {_reason(comparison, quantity)}."


def _amount(percent: float) -> str:
    """Words a large change as a factor, and a small one as a percentage."""
    ratio = 1 + percent / 100
    factor = max(ratio, 1 / ratio)
    if factor >= _BIG_FACTOR:
        return f"{factor:.1f}x"
    return f"{abs(percent):.1f}%"


def _subject(comparison: Comparison) -> str:
    if comparison.metric is Metric.KERNELS:
        return f"{comparison.noun.title()} time"
    if comparison.metric is Metric.STEP:
        return "The median step"
    return "A step" if comparison.per_step else "The run"


def _what_may_hide(comparison: Comparison) -> str:
    if comparison.unseen_percent is None:
        return ""
    return f", though up to {comparison.unseen_percent:.1f}% outside the kernels could have gone unseen"


def _why_unsure(comparison: Comparison) -> str:
    unseen_percent = comparison.unseen_percent or 0
    if unseen_percent >= MOST_UNSEEN_PERCENT > abs(comparison.judged.percent or 0):
        return f"and the host's noise could hide up to {unseen_percent:.0f}%"
    if comparison.judged.is_beyond_noise:
        return "which is too near the tolerance to tell"
    slowness = host_factor(comparison.base, comparison.new)
    if slowness >= _NOTABLE_HOST_FACTOR and comparison.metric is not Metric.KERNELS:
        return f"which the host may explain, since one side's launch calls take {slowness - 1:.0%} longer"
    return "which is within the noise"


def _reason(comparison: Comparison, quantity: Quantity) -> str:
    """Names the part of the time that moved furthest in the verdict's direction, and if needed the second too."""
    # Multiplied by this sign, a change in the verdict's direction is positive.
    sign = 1 if quantity.change.verdict is Verdict.SLOWER else -1
    kernel_ns = comparison.kernels.new_ns - comparison.kernels.base_ns
    if comparison.metric is Metric.KERNELS:
        copy_ns = quantity.new_ns - quantity.base_ns - kernel_ns
        if sign * copy_ns > sign * kernel_ns:
            return _takes("copies take", copy_ns)
        return _in_kernels(comparison, kernel_ns)

    base = [run.within(comparison.scope) for run in comparison.base.runs]
    new = [run.within(comparison.scope) for run in comparison.new.runs]
    # The change of each part of the elapsed time (the *clock*): kernels, copies and idle time.
    moved_ns = np.mean([run.clock.ns for run in new], axis=0) - np.mean([run.clock.ns for run in base], axis=0)
    copy_ns = fmean(run.totals.copy_ns for run in new) - fmean(run.totals.copy_ns for run in base)

    def words_for(part: int) -> str:
        if part == IDLE:
            return _takes("the GPU idles", moved_ns[IDLE]) + _when_idle(comparison, moved_ns[IDLE])
        summed_ns = kernel_ns if part == KERNELS else copy_ns
        # The clock counts overlapping work once. If the summed work explains at most half, the overlap has changed.
        if sign * summed_ns <= sign * moved_ns[part] / 2:
            what = "its kernels" if part == KERNELS else "its copies and kernels"
            return f"{what} overlap {'less' if sign > 0 else 'more'}"
        if part == KERNELS:
            return _in_kernels(comparison, kernel_ns)
        return _takes("copies take", copy_ns)

    if comparison.kernels_decide:
        return words_for(KERNELS)
    first, second = np.argsort(-sign * moved_ns)[:2].tolist()
    if sign * moved_ns[first] >= _MOST * sign * moved_ns.sum():
        return words_for(first)
    return f"{words_for(first)} and {words_for(second)}"


def _takes(subject: str, change_ns: float) -> str:
    return f"{subject} {duration(abs(change_ns))} {'longer' if change_ns > 0 else 'less'}"


def _in_kernels(comparison: Comparison, change_ns: float) -> str:
    """Names the kernel, or else the family of kernels, that explains most of the change in kernel time, if any."""
    kernels = comparison.tables.kernels
    for row in map(kernels.record, kernels.rows()[:_CANDIDATE_ROWS].tolist()):
        if row["family"] != COPY and row["members"] == 1 and _explains_most(row, change_ns):
            return _in_one_kernel(row)
    families = comparison.tables.families.records()
    if families and Need.CUDA_RUN in comparison.new.offers:
        largest = families[0]
        if largest["family"] != OTHER and _explains_most(largest, change_ns):
            return _takes(f"{largest['family']} kernels take", largest["change_ns"])
    return _takes(f"its {comparison.noun}s take", change_ns)


def _explains_most(row: dict[str, Any], change_ns: float) -> bool:
    return bool(change_ns and row["change_ns"] / change_ns >= _MOST)


def _in_one_kernel(row: dict[str, Any]) -> str:
    short_names = shorten([row["name"], row["replaces"] or row["name"]], _NAME_CHARACTERS)
    name = short_names[row["name"]]
    if row["replaces"]:
        return _takes(f"{name} replaces {short_names[row['replaces']]} and takes", row["change_ns"])
    if not row["base_calls"]:
        return f"{name} is new, and takes {duration(row['new_ns'])}"
    if not row["new_calls"]:
        return f"{name} is gone, which took {duration(row['base_ns'])}"
    return _takes(f"{name} takes", row["change_ns"])


def _when_idle(comparison: Comparison, change_ns: float) -> str:
    """Names the cause of idle time that changed most, if the causes together explain over half of `change_ns`."""

    def mean_ns(side: Side, cause: Cause) -> float:
        return fmean(run.steady.budget.get(cause, 0) if run.steady else 0 for run in side.runs)

    if not comparison.per_step:
        return ""
    explained_ns = {
        cause: np.sign(change_ns) * (mean_ns(comparison.new, cause) - mean_ns(comparison.base, cause))
        for cause in _IDLE_IN
    }
    if sum(explained_ns.values()) <= abs(change_ns) / 2:
        return ""
    cause = max(explained_ns, key=lambda cause: explained_ns[cause])
    is_nearly_all = explained_ns[cause] >= _NEARLY_ALL * sum(ns for ns in explained_ns.values() if ns > 0)
    if is_nearly_all:
        return _IDLE_IN[cause]
    return f", above all{_IDLE_IN[cause]}"
