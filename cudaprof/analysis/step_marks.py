"""Finds when each step's launches begin and end: by an NVTX range, or else by the kernels that repeat."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from cudaprof.analysis.attribution import range_end_sql
from cudaprof.analysis.focus import Focus
from cudaprof.analysis.repetition import LEAST_REPEATS, repetitions
from cudaprof.analysis.rows import outermost
from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.trace.arrays import Times, distinct, gather, groups, is_sorted, pieces, stable_order
from cudaprof.trace.schema import IS_ANNOTATION
from cudaprof.trace.trace import Trace

_NUMBER = r"\d+"
_SOUNDS_LIKE_A_STEP = re.compile(r"step|iter|batch|frame", re.IGNORECASE)
# A range is taken for the step only if this share of the GPU time is launched between its first start and last end.
_LEAST_SPANNED = 0.5
_MOST_CANDIDATES = 200


@dataclass(frozen=True, eq=False)
class Marks:
    """A step holds what was launched from `opens` until before `closes`. With no `range`, kernels gave the marks."""

    range: str | None
    opens: Times
    closes: Times


def without_numbers(name: str) -> str:
    """`ProfilerStep#7` and `batch 12` each name one of many."""
    return re.sub(_NUMBER, "#", name).replace("##", "#")


def _ranges_by_name(trace: Trace, own: Focus, wanted: str | None, progress: Progress) -> list[Marks]:
    styles = IS_ANNOTATION if wanted is None else "style != 'mark'"
    found = trace.query(
        f"""SELECT name_id, start_ns, {range_end_sql(trace, progress)} AS end_ns FROM ranges
            WHERE {styles} AND process = {own.process} AND name_id IS NOT NULL ORDER BY 2, 3 DESC""",
        progress,
    )
    names = trace.query("SELECT name_id, name FROM names WHERE kind IN ('range', 'operator', 'python')", progress)
    texts = names["name"].combine_chunks()
    if wanted is None or wanted not in texts.to_pylist():
        texts = pc.replace_substring(pc.replace_substring_regex(texts, _NUMBER, "#"), "##", "#")
    coded = texts.dictionary_encode()
    kinds = np.asarray(coded.indices.take(pc.index_in(found["name_id"], names["name_id"])))
    starts, ends, marks = found["start_ns"].to_numpy(), found["end_ns"].to_numpy(), []
    titles, least = coded.dictionary.to_pylist(), LEAST_REPEATS if wanted is None else 1
    for kind, members in groups(kinds):
        title = titles[kind]
        if len(members) >= least and wanted in (None, title, title.strip("# _-:")):
            outer = members[outermost(starts[members], ends[members])]
            closes = np.minimum(ends[outer], np.append(starts[outer][1:], ends[outer][-1]))
            marks += [Marks(title, starts[outer], closes)] * (len(outer) >= least)
    return sorted(marks, key=lambda each: -np.sum(each.closes - each.opens))[:_MOST_CANDIDATES]


def named_marks(trace: Trace, own: Focus, name: str, progress: Progress) -> Marks:
    for marks in _ranges_by_name(trace, own, name, progress):
        return marks
    some = ", ".join(str(marks.range) for marks in _ranges_by_name(trace, own, None, progress)[:12]) or "none"
    raise CudaprofError(f'Process {own.pid} has no NVTX range "{name}". Those that repeat are: {some}.')


def find_marks(trace: Trace, own: Focus, progress: Progress) -> Marks | None:
    kernels = own.calls_of(own.shapes_of("kernel"))
    if not len(kernels):
        return None
    if not is_sorted(launches := gather(own.launches, kernels)):
        order = stable_order(launches)
        kernels, launches = gather(kernels, order), gather(launches, order)
    before = np.zeros(len(kernels) + 1, np.int64)
    for part in pieces(len(kernels)):  # A sum over all at once would hold the UI thread up.
        before[1:][part] = before[part.start] + np.cumsum(own.events.durations[kernels[part]], dtype=np.int64)

    def share(opens: Times, closes: Times) -> float:
        inside = before[np.searchsorted(launches, closes)] - before[np.searchsorted(launches, opens)]
        return float(inside.sum() / max(before[-1], 1))

    shares = {
        marks: share(marks.opens, marks.closes)
        for marks in _ranges_by_name(trace, own, None, progress)
        if share(marks.opens[:1], marks.closes[-1:]) >= _LEAST_SPANNED
    }
    most = max(shares.values(), default=0)
    if fitting := [marks for marks, inside in shares.items() if inside >= max(0.9 * most, _LEAST_SPANNED)]:
        # An epoch holds as much work as its steps, and so may the layers within them.
        named = [marks for marks in fitting if _SOUNDS_LIKE_A_STEP.search(str(marks.range))]
        return min(named or fitting, key=lambda m: (not str(m.range).startswith("ProfilerStep"), len(m.opens)))

    name_of_shape = np.asarray(own.work.shapes["name_id"].fill_null(0).dictionary_encode().indices)
    if not (found := repetitions(gather(name_of_shape, gather(own.events.keys, kernels)))):
        return None
    starts, length = found
    # The kernels of one graph launch share their launch time, so they cannot be told into several steps.
    closes = distinct(launches[starts + length - 1]) + 1
    opens = np.append(launches[starts[0]], closes[:-1])
    return (
        Marks(None, opens, closes) if len(opens) >= LEAST_REPEATS and share(opens, closes) >= _LEAST_SPANNED else None
    )
