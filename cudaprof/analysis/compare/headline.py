"""A comparison in one sentence: how much the time changed, and why."""

from statistics import fmean

from cudaprof.analysis.compare.clock import COPIES, IDLE, KERNELS
from cudaprof.analysis.compare.comparability import Side
from cudaprof.analysis.compare.comparison import Comparison, Quantity
from cudaprof.analysis.compare.elapsed import MOST_UNSEEN_PERCENT
from cudaprof.analysis.compare.noise import Verdict
from cudaprof.analysis.families import COPY, OTHER
from cudaprof.analysis.findings.budget import Cause
from cudaprof.trace.criteria import Metric
from cudaprof.trace.shortening import shorten
from cudaprof.trace.units import duration

_BIG_FACTOR = 1.5
# One row or family is named as the reason if it has this share of the change.
_MOST = 0.6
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
    # A change that leaves the noise of the rest out is not the difference of two measured times.
    if comparison.kernels_decide or (comparison.elapsed and comparison.elapsed.is_host_speed_removed):
        subject += f" of {duration(quantity.base_ns)}"
        detail = ""
    else:
        detail = f" ({times})"
    if change.verdict is Verdict.SAME:
        return f"{subject} is the same{detail or f' ({change.percent:+z.1f}%)'}{_what_may_hide(comparison)}."
    if change.verdict is Verdict.INCONCLUSIVE:
        return f"{subject} changed by {change.percent:+z.1f}%{detail}, {_why_unsure(comparison)}."
    factor = max(1 + change.percent / 100, 1 / (1 + change.percent / 100))
    amount = f"{factor:.1f}x" if factor >= _BIG_FACTOR else f"{abs(change.percent):.1f}%"
    return f"{subject} is {amount} {change.verdict}{detail}, because {_reason(comparison, quantity)}."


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
    if unseen_percent >= MOST_UNSEEN_PERCENT:
        return f"and the host's noise could hide up to {unseen_percent:.0f}%"
    if comparison.judged.is_beyond_noise:
        return "which is too near the tolerance to tell"
    return "which is within the noise"


def _reason(comparison: Comparison, quantity: Quantity) -> str:
    """Names the part of the time that moved furthest in the verdict's direction."""
    sign = 1 if quantity.change.verdict is Verdict.SLOWER else -1
    kernel_ns = comparison.kernels.new_ns - comparison.kernels.base_ns
    if comparison.metric is Metric.KERNELS:
        copy_ns = quantity.new_ns - quantity.base_ns - kernel_ns
        return (
            _in_kernels(comparison, kernel_ns) if sign * kernel_ns >= sign * copy_ns else _takes("copies take", copy_ns)
        )

    base, new = ([run.within(comparison.scope) for run in side.runs] for side in (comparison.base, comparison.new))
    busy_ns, exposed_ns, idle_ns = (
        fmean(run.clock.ns[part] for run in new) - fmean(run.clock.ns[part] for run in base)
        for part in (KERNELS, COPIES, IDLE)
    )
    largest_ns = busy_ns if comparison.kernels_decide else max(busy_ns, exposed_ns, idle_ns, key=lambda ns: sign * ns)
    overlap = "less" if sign > 0 else "more"
    if largest_ns == busy_ns:
        return (
            _in_kernels(comparison, kernel_ns)
            if 2 * sign * kernel_ns > sign * busy_ns
            else f"its kernels overlap {overlap}"
        )
    if largest_ns == exposed_ns:
        copy_ns = fmean(run.totals.copy_ns for run in new) - fmean(run.totals.copy_ns for run in base)
        return (
            _takes("copies take", copy_ns)
            if 2 * sign * copy_ns > sign * exposed_ns
            else f"its copies and kernels overlap {overlap}"
        )
    return _takes("the GPU idles", idle_ns) + _when_idle(comparison, sign)


def _takes(subject: str, change_ns: float) -> str:
    return f"{subject} {duration(abs(change_ns))} {'longer' if change_ns > 0 else 'less'}"


def _in_kernels(comparison: Comparison, change_ns: float) -> str:
    kernels = comparison.tables.kernels
    for row in map(kernels.record, kernels.rows()[:3].tolist()):
        if row["family"] != COPY and row["members"] == 1 and (row["contribution_percent"] or 0) >= 100 * _MOST:
            names = shorten([row["name"], row["replaces"] or row["name"]], _NAME_CHARACTERS)
            name = names[row["name"]]
            if row["replaces"]:
                return _takes(f"{name} replaces {names[row['replaces']]} and takes", row["change_ns"])
            if not row["base_calls"]:
                return f"{name} is new, and takes {duration(row['new_ns'])}"
            if not row["new_calls"]:
                return f"{name} is gone, which took {duration(row['base_ns'])}"
            return _takes(f"{name} takes", row["change_ns"])
    for row in comparison.tables.families.records()[:1]:
        if row["family"] != OTHER and (row["contribution_percent"] or 0) >= 100 * _MOST and not comparison.new.is_frame:
            return _takes(f"{row['family']} kernels take", row["change_ns"])
    return _takes(f"its {comparison.noun}s take", change_ns)


def _when_idle(comparison: Comparison, sign: int) -> str:
    def mean_ns(side: Side, cause: Cause) -> float:
        return fmean(run.steady.budget.get(cause, 0) if run.steady else 0 for run in side.runs)

    if not comparison.per_step:
        return ""
    moved = {cause: sign * (mean_ns(comparison.new, cause) - mean_ns(comparison.base, cause)) for cause in _IDLE_IN}
    cause = max(moved, key=moved.__getitem__)
    if moved[cause] <= 0:
        return ""
    is_nearly_all = moved[cause] >= 0.9 * sum(ns for ns in moved.values() if ns > 0)
    return _IDLE_IN[cause] if is_nearly_all else f", above all{_IDLE_IN[cause]}"
