"""The findings that hardware counters give. Unlike other findings, they need no long run and no timestamps."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from cudaprof.analysis.counters.diagnoses import BOUND_CODES, Diagnosis, diagnose
from cudaprof.analysis.events.families import is_tuned, is_users
from cudaprof.analysis.findings.budget import Account
from cudaprof.analysis.findings.finding import LEAST_SHARE, Suggestion
from cudaprof.analysis.summary.counted_kernels import counted_rows, metrics_by_name
from cudaprof.analysis.summary.tables import summary_table
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.shortening import WIDTH_IN_SENTENCE, shorten
from cudaprof.results.units import duration
from cudaprof.system.progress import Progress
from cudaprof.trace.database import quoted
from cudaprof.trace.filter import Span
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

MOST_KERNELS = 6
# A shorter kernel is mostly its launch, and its counters say only that.
LEAST_CALL_NS = 10_000
# The code of a framework's kernel cannot be changed, but its inputs can.
_FRAMEWORK_REMEDIES = {
    "uncoalesced": "It walks a tensor against its layout. Avoid the transpose, or keep the tensor in that layout.",
    "memory_bound": "Move fewer bytes: use smaller types, or fuse it with its neighbours, as torch.compile does.",
}


def kernel_times(trace: Trace, account: Account | None, progress: Progress) -> dict[str, float]:
    """Returns each kernel's time in a step of the account's loop or, without an account, in the run."""
    if account is None:
        rows = summary_table(trace, NameStyle.FULL, progress).records()
        return {row["name"]: row["total_ns"] or 0 for row in rows if row["kind"] == "kernel"}
    sample = account.sample
    names = sample.focus.names
    sums = np.bincount(sample.labels, np.where(sample.is_kernel, sample.work.lengths, 0), len(names))
    return dict(zip(names.to_pylist(), (sums / len(sample.steps)).tolist(), strict=True))


def from_counters(trace: Trace, account: Account | None, progress: Progress) -> Iterator[Suggestion]:
    """Yields suggestions for the kernels with most time: a kernel's faults or, if it has none, what bounds it."""
    counted = metrics_by_name(trace, NameStyle.FULL, progress)
    if not counted:
        return
    totals = {row["name"]: row for row in summary_table(trace, NameStyle.FULL, progress).records()}
    times = kernel_times(trace, account, progress)
    each_step = account.sample.each_step if account else "in the run"
    least_ns = max(LEAST_SHARE * sum(times.values()), 1)
    names = [name for name in counted if times.get(name, 0) >= least_ns]
    names = [name for name in names if (totals[name]["mean_ns"] or 0) >= LEAST_CALL_NS]
    # A kernel's arithmetic is that of its row with the most time, which comes first.
    pipes = {row["name"]: row.get(c.PIPE.key) for row in reversed(counted_rows(trace, NameStyle.FULL, progress))}
    short_names = shorten(names, WIDTH_IN_SENTENCE)
    for name in sorted(names, key=times.__getitem__, reverse=True)[:MOST_KERNELS]:
        for diagnosis in _worth_saying(name, counted[name] | {c.PIPE.key: pipes[name]}):
            yield Suggestion(
                code=diagnosis.code,
                title=diagnosis.title,
                saving_ns=times[name] * diagnosis.share,
                evidence=f"{short_names[name]} runs for {duration(times[name])} {each_step}. It {diagnosis.evidence}.",
                remedy=diagnosis.remedy,
                span=call_nearest_median(trace, name, totals[name]["median_ns"] or 0, progress),
                kernel=name,
                is_upper_bound=True,
            )


def _worth_saying(name: str, metrics: Mapping[str, object]) -> list[Diagnosis]:
    """Returns only advice that the user can follow, so none about the code of a library's kernel."""
    as_array = pa.array([name])
    if is_tuned(as_array)[0]:
        return []
    diagnoses = diagnose(metrics)
    if not is_users(as_array)[0]:
        followable = [diagnosis for diagnosis in diagnoses if diagnosis.code in _FRAMEWORK_REMEDIES]
        diagnoses = [replace(diagnosis, remedy=_FRAMEWORK_REMEDIES[diagnosis.code]) for diagnosis in followable]
    bounds = [diagnosis for diagnosis in diagnoses if diagnosis.code in BOUND_CODES]
    faults = [diagnosis for diagnosis in diagnoses if diagnosis not in bounds and diagnosis.share >= LEAST_SHARE]
    if faults and metrics["bound"]:
        return [replace(fault, evidence=f"{fault.evidence}. It is {metrics['bound']}-bound") for fault in faults]
    return faults or bounds


def call_nearest_median(trace: Trace, name: str, median_ns: float, progress: Progress) -> Span | None:
    if Need.TIMESTAMPS not in trace.offers:
        return None
    sql = f"""SELECT start_ns, end_ns FROM kernels JOIN names USING (name_id)
              WHERE name = {quoted(name)} AND gpu_ns IS NOT NULL ORDER BY abs(gpu_ns - {median_ns:f}), 1 LIMIT 1"""
    calls = trace.query(sql, progress).to_pylist()
    return Span(calls[0]["start_ns"], calls[0]["end_ns"]) if calls else None
