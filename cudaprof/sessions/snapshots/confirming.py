"""Checks a flight recorder's alarms against what it has recorded."""

from collections.abc import Sequence

from cudaprof.analysis.incidents.hang import LEAST_STALL_NS, hang
from cudaprof.analysis.incidents.incident import Incident
from cudaprof.analysis.incidents.out_of_memory import memory_error
from cudaprof.analysis.incidents.slow_step import slow_step
from cudaprof.collector.standby.signs import Alarm, AlarmKind, pid_of
from cudaprof.sessions.snapshots.gathering import Draft
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span

# Ranks that wait for each other have pauses of about the same length.
_ALIKE_SHARE = 0.5


def incident_in(draft: Draft, alarms: Sequence[Alarm], progress: Progress) -> Incident | None:
    """Returns what these alarms, which are all of one kind, turn out to be. That may be nothing."""
    trace = draft.trace()
    kind = alarms[0].kind
    if kind is AlarmKind.HANG:
        # The alarm may be that of an idle process, while the others only rest for a moment.
        least_ns = max(LEAST_STALL_NS, round(_ALIKE_SHARE * min(alarm.length_ns for alarm in alarms)))
        return hang(trace, draft.until_ns - draft.origin_ns, progress, least_ns)
    if kind is AlarmKind.MEMORY:
        return memory_error(trace, progress)
    longest = max(alarms, key=lambda alarm: alarm.length_ns)
    pids = {pid_of(alarm.stem) for alarm in alarms if alarm.length_ns >= _ALIKE_SHARE * longest.length_ns}
    return slow_step(trace, Span(longest.start_ns - draft.origin_ns, longest.end_ns - draft.origin_ns), pids, progress)
