"""The work, the idle gaps and the API calls of the steady steps, as findings need them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cudaprof.analysis.focus import Focus
from cudaprof.analysis.steps import Steps
from cudaprof.progress import Progress
from cudaprof.trace.arrays import Indices, Mask, Times
from cudaprof.trace.filter import Span
from cudaprof.trace.trace import Trace, quoted

# A long run is judged by this many calls from the middle of its steady steps.
MOST_CALLS = 500_000
# Work starts at the earliest about this long after its launch call has returned.
_LAUNCH_LATENCY_NS = 5000
_FEW_STEPS = 5


@dataclass(frozen=True, eq=False)
class Intervals:
    starts: Times
    ends: Times

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, kept: Mask) -> "Intervals":
        return Intervals(self.starts[kept], self.ends[kept])

    @property
    def lengths(self) -> Times:
        return self.ends - self.starts

    def overlap(self, others: "Intervals") -> Times:
        """How much of each of `others` these cover. These must be in order and apart."""
        before = np.concatenate([[0], np.cumsum(self.lengths)])

        def covered_until(times: Times) -> Times:
            begun = np.searchsorted(self.starts, times, "right")
            return np.asarray(before[begun] - np.maximum(np.append(0, self.ends)[begun] - times, 0) * (begun > 0))

        return covered_until(others.ends) - covered_until(others.starts)

    def merged(self) -> "Intervals":
        """These must be in the order of their starts."""
        reach = np.maximum.accumulate(self.ends)
        first = np.append(True, self.starts[1:] > reach[:-1])[: len(self)]
        return Intervals(self.starts[first], reach[np.roll(first, -1)])


class SteadyState:
    """`work`, `shapes` and `gaps` have an entry for each call. A gap is the idle time just before the call."""

    def __init__(self, trace: Trace, own: Focus, steps: Steps | None) -> None:
        self.trace, self.focus, self.has_steps = trace, own, bool(steps)
        events = own.events
        if steps:
            each = max(len(own.members) / len(steps), 1)
            spare = max(steps.steady_count - max(int(MOST_CALLS / each), 1), 0)
            chosen = slice(steps.steady.start + spare // 2, steps.steady.stop - (spare + 1) // 2)
            self.steps = Intervals(steps.starts[chosen], steps.ends[chosen])
        else:
            sample = own.members[max(len(own.members) - MOST_CALLS, 0) // 2 :][:MOST_CALLS]
            ends = events.starts[sample] + events.durations[sample]
            self.steps = Intervals(events.starts[sample[:1]], ends.max(keepdims=True))
        self.span = Span(int(self.steps.starts[0]), int(self.steps.ends[-1]))
        bounds = np.searchsorted(events.starts, [self.span.start_ns, self.span.end_ns]).astype(np.int32)
        self.calls: Indices = own.members[slice(*np.searchsorted(own.members, bounds))]
        starts = events.starts[self.calls]
        self.work, self.shapes = Intervals(starts, starts + events.durations[self.calls]), events.keys[self.calls]
        reach = np.maximum.accumulate(np.append(self.span.start_ns, self.work.ends))
        self.gaps = Intervals(np.minimum(reach[:-1], starts), starts)
        self.launches = own.launches[self.calls]
        returned = self.launches + own.work.timed("call_ns")[self.calls]
        self.starved = returned + _LAUNCH_LATENCY_NS > self.gaps.starts
        self.idle = Intervals(
            np.append(self.gaps.starts, min(reach[-1], self.span.end_ns)), np.append(starts, self.span.end_ns)
        )
        self.step_ns = float(np.median(self.steps.lengths))

    def per_step(self, times: Times, amounts: NDArray[np.generic] | None = None) -> float:
        """What the things that begin at these times add up to in a typical step; their number without `amounts`."""
        at = np.searchsorted(self.steps.starts, times, "right") - 1
        inside = (at >= 0) & (times < self.steps.ends[at])
        sums = np.bincount(at[inside], None if amounts is None else amounts[inside].astype(float), len(self.steps))
        return float(np.median(sums) if len(sums) >= _FEW_STEPS else np.mean(sums))

    def example(self, found: Intervals) -> Span:
        """The longest in a step of the usual length."""
        step = np.abs(self.steps.lengths - self.step_ns).argmin()
        near = (found.starts >= self.steps.starts[step]) & (found.starts < self.steps.ends[step])
        at = (found.lengths * near if near.any() else found.lengths).argmax()
        return Span(int(found.starts[at]), int(found.ends[at]))

    def api_calls(self, pattern: str, progress: Progress) -> tuple[Intervals, list[str]]:
        """The process's calls of the functions that match, and those functions, longest first."""
        found = self.trace.query(
            f"""SELECT start_ns, end_ns, name FROM api_calls JOIN names USING (name_id)
                WHERE regexp_matches(name, {quoted(pattern)}) AND process = {self.focus.process} AND end_ns IS NOT NULL
                AND start_ns BETWEEN {self.span.start_ns} AND {self.span.end_ns} ORDER BY 1""",
            progress,
        )
        calls = Intervals(found["start_ns"].to_numpy(), found["end_ns"].to_numpy())
        names = found["name"].combine_chunks().dictionary_encode()
        times = np.bincount(names.indices, calls.lengths, len(names.dictionary))
        return calls, names.dictionary.take(np.argsort(-times)).to_pylist()
