"""The reasons why a verdict on the steady state may not be true of the program. Each makes the verdict inconclusive."""

from statistics import fmean

from cudaprof.analysis.compare.basis import may_lack_work
from cudaprof.analysis.compare.comparability import extras_of, recorded_with
from cudaprof.analysis.compare.comparison import Comparison
from cudaprof.analysis.compare.criteria import Metric
from cudaprof.analysis.compare.measurement import Scope
from cudaprof.analysis.compare.noise import Verdict
from cudaprof.analysis.compare.step_sizes import trades_size_for_number
from cudaprof.analysis.steps.marks import Evidence
from cudaprof.results.units import duration

# What lies outside the steady state spoils a verdict if it grew by this share of the time that is judged.
_MUCH = 0.1
# A copy or a host time that occurs only once can differ by this factor by chance.
_BEYOND_CHANCE = 2


def doubt_of(comparison: Comparison) -> str:
    """Says why the verdict on the steady state may not be true of the program, if there is such a reason."""
    if comparison.metric is not Metric.ELAPSED or comparison.verdict is Verdict.INCONCLUSIVE:
        return ""
    doubt = _other_number_of_steps(comparison) or _cost_of_recording(comparison)
    if doubt:
        return doubt
    if comparison.verdict is Verdict.SLOWER:
        return ""  # The remaining doubts only suggest that the program is slower than it seems.
    return _longer_set_up(comparison) or _longer_elsewhere(comparison) or _slower_kernels_elsewhere(comparison)


def _other_number_of_steps(comparison: Comparison) -> str:
    """Words a doubt if the sides ran different numbers of steps.

    The number of steps may be the user's choice, or the very change, as with a solver that converges more slowly.
    The number counts as a choice only if the commands differ, the steps were not inferred from the kernels alone, and
    the steps' size does not make up for their number.
    """
    base = comparison.base
    new = comparison.new
    # Where only a part of the program was recorded, the number of its steps says nothing about the whole.
    is_recorded_in_part = base.selection and base.command
    is_partial = may_lack_work(base, new, comparison.criteria) or is_recorded_in_part
    if comparison.scope is not Scope.STEP or is_partial or not (base.steps and new.steps):
        return ""
    if abs(len(new.steps) - len(base.steps)) <= 1:
        return ""  # A loop's end is known only to within a step.
    is_same_command = base.command is not None and base.command == new.command
    are_inferred = Evidence.KERNELS in (base.steps.marks.evidence, new.steps.marks.evidence)
    may_be_the_change = is_same_command or are_inferred or trades_size_for_number(base, new)
    if not may_be_the_change:
        return ""
    step_percent = comparison.judged.percent or 0
    run_percent = (100 + step_percent) * len(new.steps) / len(base.steps) - 100
    if comparison.verdict is Verdict.SAME:
        # A selection here is an imported file's, whose profiler mostly ran for as many steps as the user chose.
        agree = bool(base.selection) or abs(run_percent) <= comparison.criteria.tolerance
    else:
        agree = run_percent * step_percent > 0
    if agree:
        return ""
    return (
        f"A step changed by {step_percent:+z.1f}%, but all steps together by {run_percent:+z.1f}%, since there are"
        f" {len(new.steps):,} instead of {len(base.steps):,}. If that number was your choice, use --metric step."
    )


def _cost_of_recording(comparison: Comparison) -> str:
    """Words a doubt if the slower side alone has stacks or memory, and recording them could explain the change."""
    verdict = comparison.verdict
    if verdict is Verdict.SAME or comparison.kernels.change.verdict is verdict:
        return ""
    slower_side = comparison.new if verdict is Verdict.SLOWER else comparison.base
    faster_side = comparison.base if verdict is Verdict.SLOWER else comparison.new
    extras = extras_of(slower_side, faster_side)
    change_percent = comparison.judged.percent or 0
    if not extras or abs(change_percent) > sum(extra.most_percent for extra in extras):
        return ""
    return (
        f"The time changed by {change_percent:+z.1f}% outside the kernels, but only"
        f" {recorded_with(slower_side, extras)}, which may cost that much. Record both alike, or use --metric kernels."
    )


def _longer_set_up(comparison: Comparison) -> str:
    """Words a doubt if the work before the steady state grew.

    The verdict leaves set-up and first steps out, yet real work may have grown there, such as reading an LLM's prompt.
    """
    base = comparison.base.runs[0].steady
    new = comparison.new.runs[0].steady
    if comparison.scope is Scope.WHOLE_RUN or comparison.base.flaw or comparison.new.flaw:
        return ""
    if not (base and new and base.warm_up and new.warm_up):
        return ""
    before = base.warm_up
    after = new.warm_up
    # With more calls, there may just be more steps that warm up.
    if after.kernel_calls > (1 + _MUCH) * before.kernel_calls:
        return ""
    much_ns = _MUCH * (len(base.steps) * base.steps.elapsed_ns + before.kernel_ns + before.copy_ns)
    times = {
        "kernels": (before.kernel_ns, after.kernel_ns, 1),
        "copies": (before.copy_ns, after.copy_ns, _BEYOND_CHANCE),
    }
    for what, (before_ns, after_ns, factor_by_chance) in times.items():
        if after_ns > factor_by_chance * before_ns + much_ns:
            return (
                f"The steady state is no slower, but the {what} before it take {duration(after_ns)} instead of"
                f" {duration(before_ns)}. If those do not matter, use --metric step."
            )
    return ""


def _longer_elsewhere(comparison: Comparison) -> str:
    """Words a doubt if time that is not judged grew.

    That is the host's one-time work, which varies too much to judge, and the work of other processes and devices.
    """
    before_ns = fmean(run.unjudged_ns for run in comparison.base.runs)
    after_ns = fmean(run.unjudged_ns for run in comparison.new.runs)
    first = comparison.base.runs[0]
    judged_ns = first.within(Scope.STEADY_RUN).clock.ns.sum()
    if comparison.base.flaw or comparison.new.flaw or after_ns <= _BEYOND_CHANCE * before_ns + _MUCH * judged_ns:
        return ""
    if first.clock_covers_all:
        where = "between and after its loops"
    else:
        where = "outside the loops of the process and device that were timed"
    return (
        f"The steady state is no slower, but the time {where} grew from {duration(before_ns)} to {duration(after_ns)}."
        " If that does not matter, use --metric step."
    )


def _slower_kernels_elsewhere(comparison: Comparison) -> str:
    """Words a doubt if the kernels of other processes or devices slowed.

    The elapsed time (the *clock*) is measured on one process and device, and the others need not keep in step.
    """
    clocks_cover_all = all(run.clock_covers_all for run in (*comparison.base.runs, *comparison.new.runs))
    kernels = comparison.kernels
    if clocks_cover_all or kernels.change.verdict is not Verdict.SLOWER or comparison.verdict is Verdict.FASTER:
        return ""
    return (
        f"The process and device that were timed are no slower, but all kernels together take"
        f" {kernels.change.percent or 0:.1f}% longer. Choose another with --process or --device."
    )
