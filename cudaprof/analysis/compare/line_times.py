"""The time of each of the user's lines in one run: that of its GPU work, and that in which it left the GPU idle."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.code.stacks import Stacks, line_key, stacks_of
from cudaprof.analysis.compare.line_idling import Idling
from cudaprof.analysis.compare.line_matching import Line
from cudaprof.analysis.compare.noise import Floats
from cudaprof.analysis.events.work import Work
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

_NO_LINE = -1


@dataclass(frozen=True)
class LineTime:
    """One line's times. `inferred_ns` is the part of `idle_ns` in which the host was not sampled."""

    gpu_ns: float = 0
    idle_ns: float = 0
    inferred_ns: float = 0

    def scaled(self, factor: float) -> "LineTime":
        return LineTime(factor * self.gpu_ns, factor * self.idle_ns, factor * self.inferred_ns)

    def plus(self, other: "LineTime") -> "LineTime":
        return LineTime(self.gpu_ns + other.gpu_ns, self.idle_ns + other.idle_ns, self.inferred_ns + other.inferred_ns)


@dataclass(frozen=True)
class LineTimes:
    """The times of all lines that have any. Unless it `knows_idle_time`, their idle times mean nothing."""

    of_line: Mapping[Line, LineTime]
    knows_idle_time: bool

    def scaled(self, factor: float) -> "LineTimes":
        return LineTimes({line: time.scaled(factor) for line, time in self.of_line.items()}, self.knows_idle_time)

    def plus(self, other: "LineTimes") -> "LineTimes":
        sums = dict(self.of_line)
        for line, time in other.of_line.items():
            sums[line] = time.plus(sums.get(line, LineTime()))
        return LineTimes(sums, self.knows_idle_time and other.knows_idle_time)


class LinesOfRun:
    """Knows the user's line behind each shape of a run's work, and behind each stack that is blamed for idle time.

    A *shape* is all about a call but its times.
    """

    def __init__(self, trace: Trace, work: Work, idling_stacks: Iterable[int], progress: Progress) -> None:
        self._lines: list[Line] = []
        self._line_of_shape = np.full(len(work.shapes), _NO_LINE)
        self._line_of_idling_stack: dict[int, Line] = {}
        if Need.STACKS not in trace.offers:
            return
        stacks = stacks_of(trace, progress)
        stack_of_shape = work.shapes["stack_id"].to_pylist()
        launching = _by_line(set(stack_of_shape), stacks)
        idling = _by_line(idling_stacks, stacks)

        index_of_stack: dict[int, int] = {}
        for key, stack_ids in (idling | launching).items():
            line = line_of_stacks(stack_ids, stacks)
            index_of_stack |= dict.fromkeys(stack_ids, len(self._lines))
            self._line_of_idling_stack |= dict.fromkeys(idling.get(key, ()), line)
            self._lines.append(line)
        self._line_of_shape[:] = [index_of_stack.get(stack_id, _NO_LINE) for stack_id in stack_of_shape]

    def times(self, ns_of_shape: Floats, idling: Idling | None) -> LineTimes:
        """Sums the shapes' times and the stacks' idle times by line. A line without either is left out."""
        has_line = self._line_of_shape != _NO_LINE
        gpu_ns = np.bincount(self._line_of_shape[has_line], ns_of_shape[has_line], len(self._lines))
        times = {line: LineTime(ns) for line, ns in zip(self._lines, gpu_ns.tolist(), strict=True) if ns}
        for suspect in idling or ():
            line = self._line_of_idling_stack.get(suspect.stack_id)
            if line and suspect.amount:
                idle = LineTime(idle_ns=suspect.amount, inferred_ns=suspect.amount if suspect.is_inferred else 0)
                times[line] = idle.plus(times.get(line, LineTime()))
        return LineTimes(times, knows_idle_time=idling is not None)


def _by_line(stack_ids: Iterable[int], stacks: Stacks) -> dict[Hashable, list[int]]:
    """Groups the stacks by the user's line, and leaves out those that have none."""
    groups = defaultdict(list)
    for stack_id in stack_ids:
        site = stacks.site(stack_id)
        if site.user_file is not None:
            groups[line_key(site)].append(stack_id)
    return dict(groups)


def line_of_stacks(stack_ids: Sequence[int], stacks: Stacks) -> Line:
    """Describes the line that these stacks have in common."""
    sites = [stacks.site(stack_id) for stack_id in stack_ids]
    file = sites[0].user_file or ""
    number = sites[0].user_line
    functions = [site.user_function or "" for site in sites]
    if number is not None:
        # A comprehension and the function around it may share a line, and one run's samples may show only the first.
        frames = stacks.frames(stack_ids[0])
        functions += [frame.name for frame in frames if (frame.file, frame.line) == (file, number)]
    function = max(functions)  # A real name sorts after "<listcomp>".
    operators = frozenset(site.operator for site in sites if site.operator)
    return Line(file, number, function, stacks.stripped_text(file, number), operators)
