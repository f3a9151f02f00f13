"""The findings that hardware counters give. Unlike the others, they need neither a long run nor a clock."""

from collections.abc import Iterator

import numpy as np

from cudaprof.analysis.clocks import work_span
from cudaprof.analysis.counted_kernels import metrics_by_name
from cudaprof.analysis.diagnoses import diagnose
from cudaprof.analysis.finding import LEAST_SHARE, Finding
from cudaprof.analysis.labels import labels
from cudaprof.analysis.steady_state import SteadyState
from cudaprof.analysis.summary import summary_table
from cudaprof.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.names import NameStyle
from cudaprof.trace.shortening import shorten
from cudaprof.trace.trace import Trace, quoted
from cudaprof.trace.units import duration

MOST_KERNELS = 6
# A shorter kernel is mostly its launch, and its counters say only that.
LEAST_CALL_NS = 10_000


def counter_findings(trace: Trace, state: SteadyState | None, progress: Progress) -> Iterator[Finding]:
    """For each kernel that has a good share of the kernels' time: its faults, or else what bounds it."""
    if not (counted := metrics_by_name(trace, NameStyle.FULL, progress)):
        return
    totals = {r["name"]: r for r in summary_table(trace, NameStyle.FULL, progress).records() if r["kind"] == "kernel"}
    if state and state.has_steps:
        times, whole_ns, each = _in_a_step(state), state.step_ns, "in each step"
    else:
        times, each = {name: row["total_ns"] or 0 for name, row in totals.items()}, "in the run"
        span = work_span(trace, progress)
        whole_ns = span.duration_ns if span else sum(times.values())
    least_ns, short = max(LEAST_SHARE * sum(times.values()), 1), shorten(list(totals), 60)
    worth = [n for n in counted if times.get(n, 0) >= least_ns and (totals[n]["mean_ns"] or 0) >= LEAST_CALL_NS]
    for name in sorted(worth, key=times.__getitem__, reverse=True)[:MOST_KERNELS]:
        found = diagnose(counted[name])
        faults = [fault for fault in found if fault.share >= LEAST_SHARE and not fault.code.endswith("_bound")]
        bound = f" It is {counted[name]['bound']}-bound." * bool(faults and counted[name]["bound"])
        for own in faults or found[-1:]:
            stake_ns, evidence = times[name] * own.share, f"{short[name]} runs for {duration(times[name])} {each}"
            yield Finding(
                own.code,
                own.title,
                round(stake_ns),
                min(100 * stake_ns / max(whole_ns, 1), 100),
                f"{evidence}. It {own.evidence}.{bound}",
                own.remedy,
                _usual_call(trace, name, totals[name]["median_ns"] or 0, progress),
                name,
            )


def _in_a_step(state: SteadyState) -> dict[str, float]:
    named, is_kernel = labels(state.trace, NameStyle.FULL), state.focus.shapes_of("kernel")[state.shapes]
    of_calls = state.focus.work.labels_of_shapes(named)[state.shapes]
    sums = np.bincount(of_calls, state.work.lengths * is_kernel, len(named.texts)) / len(state.steps)
    return dict(zip(named.texts.to_pylist(), sums.tolist(), strict=True))


def _usual_call(trace: Trace, name: str, median_ns: float, progress: Progress) -> Span | None:
    sql = f"""SELECT start_ns, end_ns FROM kernels JOIN names USING (name_id)
              WHERE name = {quoted(name)} AND gpu_ns IS NOT NULL ORDER BY abs(gpu_ns - {median_ns:f}), 1 LIMIT 1"""
    found = trace.query(sql, progress).to_pylist() if trace.has_clock else []
    return Span(found[0]["start_ns"], found[0]["end_ns"]) if found else None
