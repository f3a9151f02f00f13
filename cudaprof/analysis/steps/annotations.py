"""Finds the NVTX range that is a program's step.

Each candidate is a `Marks`: the bounds of all ranges of one name. `Focus` is the process and device that are followed.
"""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from cudaprof.analysis.events.rows import outermost
from cudaprof.analysis.ranges.attribution import range_end_sql
from cudaprof.analysis.ranges.numbering import all_without_numbers
from cudaprof.analysis.steps.focus import BEFORE_RECORDING_NS, Focus
from cudaprof.analysis.steps.marks import LEAST_REPEATS, Evidence, Marks
from cudaprof.analysis.steps.sequence import Sequence
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Times, groups
from cudaprof.trace.filter import LATEST_NS
from cudaprof.trace.schema import IS_ANNOTATION
from cudaprof.trace.trace import Trace

_SOUNDS_LIKE_A_STEP = re.compile(
    r"step(?!s)|iter(?!s|ations|ator)|batch(?!_?norm|es|ed)|frame(?!s|work)", re.IGNORECASE
)
# NCCL and PyTorch put a range around each collective, whose kernel may take most of a step.
_SOUNDS_LIKE_A_PART = re.compile(r"layer|block|micro|optimizer\.step|::|^nccl", re.IGNORECASE)
_SOUNDS_LIKE_TRAINING = re.compile(r"train", re.IGNORECASE)
_SOUNDS_LIKE_EVALUATION = re.compile(r"eval|valid|(?<![a-z])(val|test)(?![a-z])", re.IGNORECASE)
# XLA puts a function's name, such as train_step, into its ranges for compiling it and for each of its operations.
# Only XlaModule is a call of the function.
_WITHIN_XLA = re.compile(r"(Xla(?!Module:)\w+|Thunk):#")
# A range is a candidate if it launches at least this share of the kernel time.
_LEAST_SHARE = 0.5
_NEARLY_ALL = 0.9
_MOST_CANDIDATES = 200
_MOST_NAMES_SHOWN = 12


def named_marks(trace: Trace, focus: Focus, name: str, progress: Progress) -> Marks:
    """Returns the steps that the range with this name marks. Raises if there is no such range."""
    named = _ranges_with_name(trace, focus, name, progress)
    if named:
        return named[0]
    repeating = [marks for marks in _annotations(trace, focus, progress) if len(marks) >= LEAST_REPEATS]
    names = ", ".join(str(marks.range) for marks in repeating[:_MOST_NAMES_SHOWN]) or "none"
    raise CudaprofError(f'Process {focus.pid} has no NVTX range "{name}". Those that repeat are: {names}.')


class Annotations:
    """The ranges of the focused process that launch at least half of its kernel time, with that share."""

    def __init__(self, trace: Trace, sequence: Sequence, progress: Progress) -> None:
        self._sequence = sequence
        recorded = sequence.region_between(BEFORE_RECORDING_NS + 1, LATEST_NS)
        whole_ns = max(sequence.kernel_ns(recorded), 1)
        self._shares: dict[Marks, float] = {}
        for marks in _without_evaluation(_annotations(trace, sequence.focus, progress)):
            inside_ns = sequence.kernel_ns_launched(marks.opens, marks.closes)
            # A range named like a step is weighed only within its own loop, so a long set-up does not rule it out.
            compared_ns = whole_ns
            if len(marks) >= LEAST_REPEATS and _is_called_step(marks):
                compared_ns = max(sequence.kernel_ns(marks.region(sequence)), 1)
            if inside_ns >= _LEAST_SHARE * compared_ns:
                self._shares[marks] = inside_ns / whole_ns

    def called_step(self) -> Marks | None:
        """Returns the range whose name says that it is the step, however rarely it occurs."""
        return self._best([marks for marks in self._shares if _is_called_step(marks)])

    def agreeing_with(self, loop: Marks | None) -> Marks | None:
        """Returns a range of any name that is the step, unless the `loop` that the kernels show speaks against it."""
        return self._best([marks for marks in self._shares if self._is_credible(marks, loop)])

    def _is_credible(self, marks: Marks, loop: Marks | None) -> bool:
        if _SOUNDS_LIKE_A_PART.search(str(marks.range)):
            return False
        if loop is None:
            return len(marks) >= 2
        sequence = self._sequence
        within_loop_ns = min(sequence.kernel_ns(loop.region(sequence)), sequence.kernel_ns(marks.region(sequence)))
        if sequence.kernel_ns_launched(marks.opens, marks.closes) < _NEARLY_ALL * within_loop_ns:
            return False  # It is a part of each step, such as the backward pass.
        if loop.evidence is Evidence.KERNELS:
            return len(marks) >= min(LEAST_REPEATS, len(loop))
        return abs(len(marks) - len(loop)) <= 1

    def _best(self, candidates: list[Marks]) -> Marks | None:
        """Chooses the range that is the step.

        Among the ranges with about the most work, PyTorch's ProfilerStep wins, and then the rarest that repeats enough.
        """
        most = max((self._shares[marks] for marks in candidates), default=0)
        fitting = [marks for marks in candidates if self._shares[marks] >= _NEARLY_ALL * most]

        def rank(marks: Marks) -> tuple[bool, bool, int]:
            return not str(marks.range).startswith("ProfilerStep"), len(marks) < LEAST_REPEATS, len(marks)

        return min(fitting, key=rank, default=None)


def _without_evaluation(candidates: list[Marks]) -> list[Marks]:
    """Leaves out ranges such as eval_step if the program also has a train_step, however little time that takes."""
    steps = [marks for marks in candidates if _is_called_step(marks) and len(marks) >= LEAST_REPEATS]
    training = [marks for marks in steps if _SOUNDS_LIKE_TRAINING.search(str(marks.range))]
    if not training:
        return candidates
    return [marks for marks in candidates if marks in training or not _SOUNDS_LIKE_EVALUATION.search(str(marks.range))]


def _is_called_step(marks: Marks) -> bool:
    name = str(marks.range)
    return bool(_SOUNDS_LIKE_A_STEP.search(name)) and not _SOUNDS_LIKE_A_PART.search(name)


@dataclass(frozen=True, eq=False)
class _Ranges:
    """Ranges in the order of their starts, grouped under *titles*: names, mostly with # for their numbers."""

    starts: Times
    ends: Times
    title_of_range: Integers
    titles: list[str]
    # How many different names share each title.
    names_of_title: Integers

    def marks_of(self, titles: list[int]) -> list[Marks]:
        """Returns the outermost ranges of each of these titles as marks. The longest total time comes first."""
        kept = np.flatnonzero(np.isin(self.title_of_range, titles))
        candidates = []
        for title, members in groups(self.title_of_range[kept]):
            alike = kept[members]
            outer = alike[outermost(self.starts[alike], self.ends[alike])]
            opens = self.starts[outer]
            ends = self.ends[outer]
            closes = np.minimum(ends, np.append(opens[1:], ends[-1]))
            candidates.append(Marks(Evidence.RANGE, opens, closes, self.titles[title]))
        return sorted(candidates, key=lambda marks: -np.sum(marks.closes - marks.opens))


def _annotations(trace: Trace, focus: Focus, progress: Progress) -> list[Marks]:
    """Returns the program's own ranges that may be its step."""
    ranges = _read_ranges(trace, focus, IS_ANNOTATION, None, progress)
    if not ranges:
        return []
    count = len(ranges.titles)
    open_ns = np.bincount(ranges.title_of_range, ranges.ends - ranges.starts, count)
    longest_first = np.argsort(-open_ns, kind="stable").tolist()
    longest = [title for title in longest_first if not _WITHIN_XLA.match(ranges.titles[title])][:_MOST_CANDIDATES]
    # Numbers that start over again and again count the parts of something, as in "encoder.3".
    occurrences = np.bincount(ranges.title_of_range, minlength=count)
    counts_parts = (ranges.names_of_title > 1) & (occurrences >= LEAST_REPEATS * ranges.names_of_title)
    chosen = [title for title in longest if not counts_parts[title] or _SOUNDS_LIKE_A_STEP.search(ranges.titles[title])]
    return ranges.marks_of(chosen)


def _ranges_with_name(trace: Trace, focus: Focus, name: str, progress: Progress) -> list[Marks]:
    """Returns the ranges of any kind with this name. `name` may leave the ranges' numbers out."""
    ranges = _read_ranges(trace, focus, "style != 'mark'", name, progress)
    if not ranges:
        return []
    chosen = [number for number, title in enumerate(ranges.titles) if name in (title, title.strip("# _-:"))]
    return ranges.marks_of(chosen)


def _read_ranges(
    trace: Trace, focus: Focus, condition: str, exact_name: str | None, progress: Progress
) -> _Ranges | None:
    """Reads the focused process's ranges that meet a condition. Titles keep numbers if a name is `exact_name`."""
    ranges = trace.query(
        f"""SELECT name_id, start_ns, {range_end_sql(trace, progress)} AS end_ns FROM ranges
            WHERE {condition} AND process = {focus.process} AND name_id IS NOT NULL ORDER BY 2, 3 DESC""",
        progress,
    )
    if not len(ranges):
        return None
    names = trace.query("SELECT name_id, name FROM names WHERE kind IN ('range', 'operator', 'python')", progress)
    texts = names["name"].combine_chunks()
    if exact_name is None or exact_name not in texts.to_pylist():
        texts = all_without_numbers(texts)
    coded = texts.dictionary_encode()
    titles = coded.dictionary.to_pylist()
    return _Ranges(
        starts=ranges["start_ns"].to_numpy(),
        ends=ranges["end_ns"].to_numpy(),
        title_of_range=np.asarray(coded.indices.take(pc.index_in(ranges["name_id"], names["name_id"]))),
        titles=titles,
        names_of_title=np.bincount(coded.indices, minlength=len(titles)),
    )
