"""Looks for a step that was much slower than usual, at a time when the collector saw a pause."""

from collections import defaultdict

import numpy as np

from cudaprof.analysis.code.tables import line_table
from cudaprof.analysis.events.families import COLLECTIVE, families
from cudaprof.analysis.gaps.table import INFERRED, longest_gaps
from cudaprof.analysis.incidents.incident import Incident
from cudaprof.analysis.query.filtering import filtered
from cudaprof.analysis.query.sql import first_rows
from cudaprof.analysis.steps.phases import Phases, find_phases
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.units import duration
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter, Span
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

# A slow step takes this many times as long as the median, and more than a busy host's jitter besides.
SLOW_FACTOR = 2
LEAST_EXCESS_NS = 50_000_000
_LEAST_STEPS = 5
# A gap or a line explains a slow step if it has this share of the excess.
_EXPLAINING_SHARE = 1 / 3


def slow_step(trace: Trace, pause: Span, pids: set[int], progress: Progress) -> Incident | None:
    """Returns the slowest step that touches a pause, which the processes with these `pids` had, if it is slow."""
    pid, rank = _culprit(trace, pause, pids, progress)
    part = filtered(trace, Filter(pid=pid), progress) if len(trace.stored_processes) > 1 else trace
    phases = find_phases(part, None, progress)
    if not phases or not phases.main or len(phases.main) < _LEAST_STEPS:
        return None
    usual_ns = phases.main.medians["step_ns"]
    step = _slowest_step(phases, pause)
    if not step or step.duration_ns < max(SLOW_FACTOR * usual_ns, usual_ns + LEAST_EXCESS_NS):
        return None

    whose = "A step" if rank is None else f"A step of rank {rank}"
    text = f"{whose} took {duration(step.duration_ns)}, where {duration(usual_ns)} is usual (--span {step})."
    least_ns = (step.duration_ns - usual_ns) * _EXPLAINING_SHARE
    within = filtered(trace, Filter(step, pid=pid), progress)
    step_count = sum(map(len, phases.loops))
    cause, reason = _gap(within, least_ns, progress) or _line(part, within, step_count, least_ns, progress) or ("", "")
    return Incident(f"{text} {reason}".strip(), cause, step.duration_ns)


def _culprit(trace: Trace, pause: Span, pids: set[int], progress: Progress) -> tuple[int | None, int | None]:
    """Returns the pid and rank of the process that communicated least in the pause. The others waited for that one."""
    sql = f"""SELECT pid, rank, name, sum(least(end_ns, {pause.end_ns}) - greatest(start_ns, {pause.start_ns})) AS ns
              FROM kernels WHERE end_ns >= {pause.start_ns} AND start_ns <= {pause.end_ns} GROUP BY ALL ORDER BY ALL"""
    rows = [row for row in first_rows(trace, sql, None, progress)[0].to_pylist() if row["pid"] in pids]
    waiting_ns: dict[tuple[int | None, int | None], int] = defaultdict(int)
    for row, family in zip(rows, families([row["name"] for row in rows]), strict=True):
        waiting_ns[row["pid"], row["rank"]] += row["ns"] if family == COLLECTIVE else 0
    return min(waiting_ns, key=lambda process: waiting_ns[process], default=(None, None))


def _slowest_step(phases: Phases, pause: Span) -> Span | None:
    """A step counts from the end of the one before, since a long stall may part two loops."""
    bounds_ns = np.sort(np.concatenate([loop.ends for loop in phases.loops]))
    starts_ns = bounds_ns[:-1]
    ends_ns = bounds_ns[1:]
    lengths_ns = np.where((ends_ns > pause.start_ns) & (starts_ns < pause.end_ns), ends_ns - starts_ns, 0)
    if not lengths_ns.any():
        return None
    slowest = lengths_ns.argmax()
    return Span(int(starts_ns[slowest]), int(ends_ns[slowest]))


def _gap(within: Trace, least_ns: float, progress: Progress) -> tuple[str, str] | None:
    """Returns the place of the step's longest gap and a sentence on it, if it is long enough."""
    table = longest_gaps(within, NameStyle.FULL, progress, with_start_up=True).table
    for gap in table.take(table.rows()[:1]).to_pylist():
        if gap[c.GAP_TIME.key] < least_ns:
            return None
        text = f"The GPU was idle for {duration(gap[c.GAP_TIME.key])}"
        place = gap[c.GAP_SITE.key]
        if not place:
            return "idle", f"{text}."
        if place.startswith(INFERRED):
            return place, f"{text} ({place})."
        return place, _with_source(f"{text}, at {place}", gap[c.SOURCE_TEXT.key])
    return None


def _line(whole: Trace, within: Trace, step_count: int, least_ns: float, progress: Progress) -> tuple[str, str] | None:
    """Returns the line whose kernels gained most in the step and a sentence on it, if that is enough."""
    if Need.STACKS not in whole.offers:
        return None
    totals_ns = {
        row[c.CODE_NAME.key]: row[c.KERNEL_TIME.key] for row in line_table(whole, NameStyle.FULL, progress).records()
    }
    gains = []
    for row in line_table(within, NameStyle.FULL, progress).records():
        place = row[c.CODE_NAME.key]
        step_ns = row[c.KERNEL_TIME.key] or 0
        usual_ns = ((totals_ns.get(place) or step_ns) - step_ns) / (step_count - 1)
        gains.append((step_ns - usual_ns, place, row[c.SOURCE_TEXT.key] or ""))
    gain_ns, place, source = max(gains, default=(0, "", ""))
    if gain_ns < least_ns:
        return None
    return place, _with_source(f"Kernels took {duration(gain_ns)} longer, at {place}", source)


def _with_source(sentence: str, source: str | None) -> str:
    return f"{sentence}: {source.strip()}" if source else f"{sentence}."
