"""Whether whole runs or steady steps are compared, and whether either holds the same work on both sides."""

from dataclasses import dataclass, field
from statistics import fmean

from cudaprof.analysis.changes import mean_of
from cudaprof.analysis.comparability import Side, same_program, shared_time, steps_correspond, why_unrelated
from cudaprof.analysis.measurement import Tally, Totals
from cudaprof.trace.criteria import Criteria, Metric
from cudaprof.trace.units import counted, duration

_MARK_THE_STEP = "Mark the step with an NVTX range of one name in both."
_MUCH_LEFT_OUT = 0.25
_NEARLY_ALL = 0.8
_SEVERAL = 3


@dataclass
class Basis:
    """An `obstacle` rules out every verdict. A `doubt` rules out only the overall one, and the rows still hold."""

    stepped: bool = False
    per_step: bool = False
    obstacle: str = ""
    doubt: str = ""
    warnings: list[str] = field(default_factory=list)


def choose_basis(base: Side, new: Side, criteria: Criteria) -> Basis:
    sides = (base, new)
    if obstacle := _why_not_timed_alike(base, new) or _why_no_work(base, new, criteria) or why_unrelated(base, new):
        return Basis(obstacle=obstacle)
    basis = Basis(stepped=steps_correspond(base, new))
    if same_program(base, new) is False:
        basis.warnings.append("The programs' names differ. Their kernels or NVTX ranges are alike.")
    elif not same_program(base, new) and base.runs[0].whole.kernels and not shared_time(*_wholes(base, new)):
        basis.warnings.append("No kernel is in both. They are taken for one program by their NVTX ranges alone.")

    counts = [sorted({len(run.steps or ()) for run in side.runs}) for side in sides]
    numbers = " and ".join("/".join(f"{count:,}" for count in own) for own in counts)
    uneven = len({*counts[0], *counts[1]}) > 1
    partial = bool(base.flaw or new.flaw or base.selection != new.selection or criteria.filter.span)
    cut = [side.name for side in sides if any(run.steps and run.steps.is_cut_off for run in side.runs)]
    if basis.stepped:
        basis.per_step = bool(uneven or partial or cut)
        if uneven:
            basis.warnings.append(f"The number of steps differs: {numbers}, so times are per steady step.")
        elif cut:
            basis.warnings.append(f"The last step of {cut[0]} is cut off, so times are per steady step.")
        if basis.per_step and (left_out := _left_out(base, new, criteria.tolerance)):
            if partial or criteria.metric is Metric.STEP:
                basis.warnings.append(left_out)
            else:
                basis.doubt = f"{left_out} Run as many steps in both, or choose a process."
    elif uneven and base.steps and new.steps and [1] in counts:
        basis.obstacle = f"The runs have {numbers} steps, and a single step is all warm-up. Record more of them."
    elif partial:
        basis.obstacle = "The runs may not hold the same work, and they have no common step to compare."
    elif criteria.metric is Metric.STEP:
        basis.obstacle = f"The sessions have no common step. {_MARK_THE_STEP}"
    elif base.steps and new.steps and (uneven or cut):
        basis.obstacle = f"The runs have {numbers} steps that are not alike, so the work may differ. {_MARK_THE_STEP}"
    elif _repeats_more_or_less(base, new, criteria.tolerance):
        basis.obstacle = f"One launches all its kernels more often, as a run with more steps would. {_MARK_THE_STEP}"
    elif bool(base.steps) != bool(new.steps):
        basis.warnings.append(f"Only {(base if base.steps else new).name} has steps, so whole runs are compared.")
    return basis


def _wholes(base: Side, new: Side) -> tuple[Totals, Totals]:
    return base.runs[0].whole, new.runs[0].whole


def _why_not_timed_alike(base: Side, new: Side) -> str:
    if base.is_frame != new.is_frame:
        return "One is a graphics frame, and the other is not."
    untrue = next((side.name for side in (base, new) if not side.has_true_times), None)
    return "" if untrue is None else f"{untrue} was replayed by a software driver, so its times are not meaningful."


def _why_no_work(base: Side, new: Side, criteria: Criteria) -> str:
    """A program that gave up before its first kernel is not faster."""
    any_kernel = any(run.whole.kernels for side in (base, new) for run in side.runs)
    for side in (base, new):
        if not all(run.whole.kernels if any_kernel else run.whole.transfers for run in side.runs):
            what, which = "kernel" if any_kernel else "GPU work", f" with {criteria.filter}" * bool(criteria.filter)
            timed = " with a time" * ("without times" in side.flaw)
            return f"There is nothing to compare: {side.name} has no {what}{timed}{which}."
    return ""


def _left_out(base: Side, new: Side, tolerance: float) -> str:
    """A loop's end is known only to within a step, and without a range so is its beginning."""
    before, after = (mean_of([run.outside for run in side.runs]) for side in (base, new))
    runs = (*base.runs, *new.runs)
    step = mean_of([Tally.sum(run.per_step.kernels.values()) for run in runs if run.per_step])
    whole_ns = min(fmean(run.whole.kernel_ns for run in side.runs) for side in (base, new))
    slack = 1 + any(run.steps and run.steps.range is None for run in runs)
    other_time = abs(after.ns - before.ns) > tolerance / 100 * whole_ns + slack * step.ns
    other_calls = abs(after.calls - before.calls) > tolerance / 100 * before.calls + slack * step.calls
    if not (other_time or (other_calls and max(before.ns, after.ns) > _MUCH_LEFT_OUT * whole_ns)):
        return ""
    base_text, new_text = (f"{duration(own.ns)} in {counted(round(own.calls), 'call')}" for own in (before, after))
    return f"The kernels outside the steps differ, and are not compared: {base_text} and {new_text}."


def _repeats_more_or_less(base: Side, new: Side, tolerance: float) -> bool:
    """A run of one or two steps shows none, but its kernels give it away."""
    first, second = _wholes(base, new)
    for more, fewer in ((first, second), (second, first)):
        calls = {name: tally.calls * (1 + tolerance / 100) for name, tally in fewer.kernels.items()}
        oftener = [tally.ns for name, tally in more.kernels.items() if tally.calls > calls.get(name, tally.calls)]
        loops = bool(base.steps or new.steps) or len(oftener) >= _SEVERAL
        if loops and sum(oftener) > _NEARLY_ALL * more.kernel_ns:
            return True
    return False
