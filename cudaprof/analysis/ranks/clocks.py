"""Which processes share a clock, and how far hosts' clocks differ.

A collective, such as an all-reduce, ends at nearly the same moment on all its ranks. That *ties* two clocks together,
so that their times can be compared. Both ranks must be known to have been in the same collective, since the stages of
a pipeline run the same collectives equally often, but each stage in its own group.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.events.extent import extent
from cudaprof.analysis.ranks.skew import Calls, Skew, measure_skew
from cudaprof.results.units import duration
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.manifest import Problem
from cudaprof.trace.needs import Need
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import WORK_TABLES
from cudaprof.trace.trace import Trace

UNALIGNED = "unaligned_clocks"
# No rank can end one of these collectives before all have begun it. A broadcast or a send lets some ranks end early.
_ENDS_TOGETHER = "(?i)all_?reduce|all_?gather|reduce_?scatter"
# Clocks that nothing ties together are worth a warning once they lengthen the timeline by this share.
_NOTICEABLE_SHARE = 0.01

# The calls of each process, by communicator (the group of ranks that take part) and kernel.
_Collectives = Mapping[int, Mapping[tuple[int, int], Calls]]


@dataclass(frozen=True)
class Clock:
    """The processes of one host, or of one file that names no host."""

    processes: tuple[int, ...]
    has_host: bool


@dataclass(frozen=True)
class TiedClocks:
    """Clocks whose times can be compared. Each has its skew, which is how far it is ahead of the first."""

    skews: Mapping[Clock, Skew]

    @property
    def processes(self) -> list[int]:
        return [process for clock in self.skews for process in clock.processes]


@remembered
def find_clocks(trace: Trace, progress: Progress) -> list[Clock]:
    """Groups the processes by their host or, where none is named, by the origin of their times."""
    # Older projects have the host of a PyTorch trace only in the identities of its devices, as `host CHECKSUM:0`.
    rows = trace.query(
        """SELECT process, origin_ns, coalesce(host, (
               SELECT min(split_part(identity, ':', 1)) FROM seen_devices seen
               WHERE seen.process = processes.process AND identity LIKE 'host %')) AS host
           FROM processes ORDER BY process""",
        progress,
    )
    # A key is a host's name, or else an origin in ns.
    sharing = defaultdict(list)
    for row in rows.to_pylist():
        sharing[row["host"] or row["origin_ns"]].append(row["process"])
    return [Clock(tuple(processes), has_host=isinstance(key, str)) for key, processes in sharing.items()]


def tied_clocks(trace: Trace, progress: Progress) -> list[TiedClocks]:
    """Returns the trace's clocks in groups that collectives tie together. No filter changes them."""
    return _tied_clocks(trace.whole, progress)


@remembered
def _tied_clocks(trace: Trace, progress: Progress) -> list[TiedClocks]:
    untied = list(find_clocks(trace, progress))
    calls: _Collectives = {}
    if len(untied) > 1 and trace.has("communicator"):
        calls = _collectives(trace, progress)
    groups = []
    while untied:
        reached = [untied.pop(0)]
        skews = {reached[0]: Skew(ahead_ns=0, error_ns=0)}
        # `reached` grows during the loop, so a clock can be tied to the first clock through another.
        for reference in reached:
            progress.check()
            for clock in list(untied):
                if skew := next(_skews(clock, reference, calls), None):
                    skews[clock] = skews[reference].then(skew)
                    untied.remove(clock)
                    reached.append(clock)
        groups.append(TiedClocks(skews))
    return groups


def _collectives(trace: Trace, progress: Progress) -> _Collectives:
    rows = trace.query(
        f"""SELECT process, communicator, name_id, list(end_ns ORDER BY start_ns) AS ends, median(gpu_ns) AS usual_ns
            FROM kernels WHERE communicator IS NOT NULL AND gpu_ns IS NOT NULL
            AND name_id IN (SELECT name_id FROM names WHERE regexp_matches(name, '{_ENDS_TOGETHER}'))
            GROUP BY ALL""",
        progress,
    )
    calls: dict[int, dict[tuple[int, int], Calls]] = defaultdict(dict)
    for row, ends in zip(rows.drop_columns("ends").to_pylist(), rows["ends"], strict=True):
        key = row["communicator"], row["name_id"]
        calls[row["process"]][key] = Calls(np.asarray(ends.values), round(row["usual_ns"]))
    return calls


def _skews(clock: Clock, reference: Clock, calls: _Collectives) -> Iterator[Skew]:
    """Yields a measurement for each process of `clock` that shared collectives with a process of `reference`."""
    for process in clock.processes:
        for other in reference.processes:
            our_calls = calls.get(process, {})
            their_calls = calls.get(other, {})
            shared = [(our_calls[key], their_calls[key]) for key in sorted(our_calls.keys() & their_calls.keys())]
            if skew := measure_skew(shared, hosts_differ=clock.has_host and reference.has_host):
                yield skew


def group_spans(trace: Trace, progress: Progress) -> list[tuple[TiedClocks, Span]]:
    """Returns the time from the first GPU work to the last, for each group of tied clocks that has any."""
    spans = process_spans(trace, progress)
    groups = []
    for group in tied_clocks(trace, progress):
        if working := [spans[process] for process in group.processes if process in spans]:
            groups.append((group, covering(working)))
    return groups


@remembered
def process_spans(trace: Trace, progress: Progress) -> dict[int, Span]:
    """Returns the time from the first GPU work to the last, for each process that has any."""
    rows = trace.query(
        """SELECT process, min(start_ns) AS first_ns, max(end_ns) AS last_ns
           FROM work WHERE end_ns IS NOT NULL GROUP BY process""",
        progress,
    )
    return {row["process"]: Span(row["first_ns"], row["last_ns"]) for row in rows.to_pylist()}


def covering(spans: Collection[Span]) -> Span:
    """Returns the shortest span that holds all these."""
    return Span(min(span.start_ns for span in spans), max(span.end_ns for span in spans))


def work_span(trace: Trace, progress: Progress) -> Span | None:
    """Returns the time from the first GPU work to the last: the longest such span, if some clocks are not tied."""
    if len(tied_clocks(trace, progress)) < 2:
        return extent(trace, WORK_TABLES, progress)
    spans = [span for _, span in group_spans(trace, progress)]
    return max(spans, key=lambda span: span.duration_ns, default=None)


def clock_problems(trace: Trace) -> list[Problem]:
    """Returns a warning if the timeline shows hosts' work at different times, which may be due to untied clocks."""
    return _clock_problems(trace.whole, Progress())


@remembered
def _clock_problems(trace: Trace, progress: Progress) -> list[Problem]:
    if Need.TIMESTAMPS not in trace.offers or len(trace.stored_processes) < 2 or len(tied_clocks(trace, progress)) < 2:
        return []
    spans = [span for _, span in group_spans(trace, progress)]
    if not spans:
        return []
    longest_ns = max(span.duration_ns for span in spans)
    apart_ns = covering(spans).duration_ns - longest_ns
    if apart_ns <= _NOTICEABLE_SHARE * longest_ns:
        return []
    message = (
        "The hosts' clocks are not aligned, since no collective is known to have joined them all. The timeline shows "
        f"their work {duration(apart_ns)} apart, which may be only the clocks, and is not counted as idle time."
    )
    return [Problem(UNALIGNED, message)]
