"""Explains one gap of any device, just as the table of the longest gaps would."""

import numpy as np

from cudaprof.analysis.gaps.explaining import Explanation, explain
from cudaprof.analysis.gaps.nearby import count_of_work, remembered_part, usual_time_ns
from cudaprof.analysis.gaps.search import Gap, phase_of
from cudaprof.analysis.query.filtering import filtered
from cudaprof.analysis.steps.focus import Focus, find_focus
from cudaprof.analysis.steps.phases import PhaseKind, find_phases
from cudaprof.analysis.steps.start_up import start_up_of
from cudaprof.analysis.timeline.locating import Event
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter, Span
from cudaprof.trace.trace import Trace

# A run with more kernels, copies and memsets than this is not loaded for the sake of one gap.
MOST_CALLS_LOADED = 1_000_000
# About this many are then loaded on each side of it.
_CALLS_AROUND = 20_000


def explain_gap(
    trace: Trace, before: Event, after: Event, progress: Progress
) -> tuple[Explanation, PhaseKind | None] | None:
    """Explains the gap between two pieces of work, by the process that ends it. Returns None if that cannot be done.

    The gap's phase comes with it. In a very long run, only the gap's surroundings are read, which cannot tell that.
    """
    span = Span(before.span.end_ns, after.span.start_ns)
    is_loaded_whole = count_of_work(trace.whole, progress) <= MOST_CALLS_LOADED
    if is_loaded_whole:
        part = _of_process_and_device(trace, after, progress)
    else:
        margin_ns = usual_time_ns(trace.whole, _CALLS_AROUND, progress)
        around = Span(before.span.start_ns - margin_ns, span.end_ns + margin_ns)
        part = filtered(trace, Filter(around, device=after.device, pid=_pid(trace, after)), progress)
    focus = find_focus(part, progress)
    if not _follows(focus, after):
        return None
    assert focus

    # The work before the gap may be another process's, so the call before `next_call` is always included.
    first_calls = np.searchsorted(focus.events.starts, [before.span.start_ns, span.end_ns]).astype(np.int32)
    previous_place, next_place = np.searchsorted(focus.members, first_calls).tolist()
    previous_call = int(focus.members[max(min(previous_place, next_place - 1), 0)])
    next_call = int(focus.members[next_place])
    phases = find_phases(part, None, progress) if is_loaded_whole else None
    phase = phase_of(focus, phases, start_up_of(part, focus), next_call, span) if phases else None
    (explanation,) = explain(part, focus, phases, [Gap(previous_call, next_call, span, phase)], progress)
    return explanation, phase


def _of_process_and_device(trace: Trace, work: Event, progress: Progress) -> Trace:
    """Returns a trace whose focus is on this work. That is mostly `trace` itself, whose steps are known already."""
    if _follows(find_focus(trace, progress), work):
        return trace
    return remembered_part(trace, Filter(device=work.device, pid=_pid(trace, work)), progress)


def _follows(focus: Focus | None, work: Event) -> bool:
    return focus is not None and (focus.process, focus.device) == (work.process, work.device)


def _pid(trace: Trace, work: Event) -> int | None:
    pid: int | None = trace.query(f"SELECT pid FROM processes WHERE process = {work.process}")[0][0].as_py()
    return pid
