"""The findings that the stall pass gives. Each names a line inside a kernel."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from cudaprof.analysis.events.families import is_users
from cudaprof.analysis.findings.budget import Account
from cudaprof.analysis.findings.counters import LEAST_CALL_NS, MOST_KERNELS, call_nearest_median, kernel_times
from cudaprof.analysis.findings.finding import LEAST_SHARE, Culprit, Suggestion
from cudaprof.analysis.stalls.diagnoses import LineDiagnosis, diagnose_lines
from cudaprof.analysis.stalls.profile import kernel_stalls
from cudaprof.analysis.stalls.results import NO_LINES, KernelStalls, LineStalls, SampledKernel
from cudaprof.analysis.stalls.sampled import sampled_kernels
from cudaprof.results.shortening import in_sentence
from cudaprof.results.units import duration
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.ownership import Owner, is_library_source, python_owner
from cudaprof.trace.trace import Trace


def from_stalls(trace: Trace, account: Account | None, progress: Progress) -> Iterator[Suggestion]:
    """Yields suggestions for the lines of the user's kernels with most time, in a step or else in the run."""
    if Need.STALLS not in trace.offers:
        return
    times = kernel_times(trace, account, progress)
    sampled = sampled_kernels(trace, progress)
    least_ns = max(LEAST_SHARE * sum(times.values()), 1)
    each_step = account.sample.each_step if account else "in the run"
    time_of = {kernel: times.get(kernel.name, 0) * _part_of_name(kernel, sampled) for kernel in sampled}
    kernels = [kernel for kernel in sampled if time_of[kernel] >= least_ns and _is_worth_advice(kernel)]
    for kernel in sorted(kernels, key=time_of.__getitem__, reverse=True)[:MOST_KERNELS]:
        runs_for = f"{kernel.title(in_sentence(kernel.name))} runs for {duration(time_of[kernel])} {each_step}."
        for found in faulty_lines(kernel_stalls(trace, kernel, progress)):
            yield Suggestion(
                code=found.diagnosis.code,
                title=found.diagnosis.title,
                saving_ns=time_of[kernel] * found.diagnosis.share,
                evidence=f"{runs_for} {found}",
                remedy=_remedy(found),
                span=call_nearest_median(trace, kernel.name, kernel.mean_ns or 0, progress),
                kernel=kernel.name,
                is_upper_bound=True,
                culprit=_culprit(found.line),
            )


def faulty_lines(stalls: KernelStalls) -> list[LineDiagnosis]:
    """Returns the faults that are worth mending in a kernel."""
    if not _is_worth_advice(stalls.kernel):
        return []
    return [found for found in diagnose_lines(stalls) if found.diagnosis.share >= LEAST_SHARE]


def _part_of_name(kernel: SampledKernel, sampled: Sequence[SampledKernel]) -> float:
    """Returns a variant's part of the time of all kernels of its name."""
    if not kernel.variant:
        return 1
    variants = [other for other in sampled if other.name == kernel.name]
    if steady_ns := sum(variant.steady_ns for variant in variants):
        return kernel.steady_ns / steady_ns
    return kernel.total_ns / max(sum(variant.total_ns for variant in variants), 1)


def _is_worth_advice(kernel: SampledKernel) -> bool:
    """Tells whether the user can change the kernel, which its files show better than its name, and it is not tiny."""
    if (kernel.mean_ns or 0) < LEAST_CALL_NS:
        return False
    if kernel.files:
        return any(python_owner(file) is Owner.USER and not is_library_source(file) for file in kernel.files)
    return bool(is_users(pa.array([kernel.name]))[0])


def _remedy(found: LineDiagnosis) -> str:
    if found.line.place:
        return found.diagnosis.remedy
    return f"{found.diagnosis.remedy} {NO_LINES} `cudaprof stalls --sass` shows the instructions."


def _culprit(line: LineStalls) -> Culprit | None:
    if not line.place:
        return None
    return Culprit(
        place=str(line.place),
        file=line.place.file,
        line=line.place.line,
        text=line.text and line.text.strip(),
        share=line.cost.share_percent / 100,
        within=None,
        is_inferred=False,
        previous_place=None,
        stack_id=None,
        is_in_kernel=True,
    )
