"""Says why a part of a kernel's page is lacking, and how to get it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from cudaprof.analysis.counters.roofline import why_no_roofline
from cudaprof.analysis.kernel import figures as f
from cudaprof.analysis.kernel.results import KernelPage, Part
from cudaprof.analysis.stalls.results import NO_LINES
from cudaprof.results import columns as c
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

IN_GRAPHS = (
    "It runs only inside CUDA graphs. Reading counters replays a kernel, which CUPTI cannot do to a graph's node. "
    "Launch it once outside a graph with the same grid, or open a report of ncu --set full, which can."
)
WAITS = "It waits for other processes, and would hang if it were replayed. If it does not, name it in --counters-for."
NO_PERMISSION = "This user may not read the GPU's counters. Record as root, or with --cap-add SYS_ADMIN in a container."
_FAILED = "The GPU's counters could not be read. The session's warnings say why."
_NOT_MET = (
    "None of these launches was measured. The extra run takes a few launches of a kernel's first configurations, "
    "and --counters-take 0 takes all."
)
_RECORD = "Record with --counters full."
# The options with which Nsight Compute's files fill a part.
_NCU_OPTIONS = {
    Part.BOUND: "--set basic",
    Part.OCCUPANCY: "--set basic",
    Part.TRAFFIC: "--set full and open its report or its raw page",
    Part.ROOFLINE: "--set full and open its report or its raw page",
    Part.STALLS: "--set full and open its report or its raw page",
}


@dataclass(frozen=True, kw_only=True)
class Asked:
    """What a session's recording asked of its extra runs, and what became of that. An import has asked nothing."""

    is_recording: bool = False
    # The parts that the chosen counters should fill.
    parts: frozenset[Part] = frozenset()
    # A measured kernel's name has all of `words`, and no word that begins with one of `waiting_words`.
    words: str = ""
    waiting_words: tuple[str, ...] = ()
    skipped_launches: int = 0
    # The messages of the session's warnings, by their codes.
    problems: Mapping[str, str] = field(default_factory=dict)


def absences(page: KernelPage, full_name: str, trace: Trace, asked: Asked, progress: Progress) -> dict[Part, str]:
    """Returns a reason for each part that the page lacks."""
    figures = page.figures
    has_counters = any(figures.get(column) is not None for column in (*f.LIMITS, *f.TRAFFIC))
    is_there = {
        Part.BOUND: figures.get(c.BOUND) is not None,
        Part.OCCUPANCY: figures.get(c.ACHIEVED) is not None,
        Part.TRAFFIC: figures.get(f.L2.traffic) is not None,
        Part.ROOFLINE: bool(page.roofline and page.roofline.points),
        Part.STALLS: bool(page.stalls),
        Part.LINES: bool(page.lines),
    }
    absent = _without_launches(page, trace)
    for part in (part for part, is_filled in is_there.items() if not is_filled):
        is_sampled = part in (Part.STALLS, Part.LINES)
        if part is Part.LINES and page.sampled:
            absent[part] = f"Its code has no line information. {NO_LINES}"
        elif part is Part.ROOFLINE and page.roofline:
            absent[part] = "It does no floating-point work that the counters can rate."
        elif not is_sampled and not has_counters and _runs_only_in_graphs(page, trace, part in asked.parts):
            absent[part] = IN_GRAPHS
        elif part not in asked.parts:
            absent[part] = _how_to_get(part, is_from_ncu=has_counters and not asked.is_recording)
        elif is_sampled or not has_counters:
            absent[part] = _why_left_out(full_name, figures[c.CALLS], asked, is_sampled)
        elif part is Part.ROOFLINE:
            absent[part] = why_no_roofline(trace, progress)
        else:
            absent[part] = f"This GPU, or the version that recorded it, did not count it all. {_RECORD}"
    return absent


def _runs_only_in_graphs(page: KernelPage, trace: Trace, was_asked_for: bool) -> bool:
    # A filter may hide a launch outside the graphs, as in a warm-up. That one would have got the counters asked for.
    is_all_in_graphs: bool = page.figures.get(f.IN_GRAPHS) == page.figures[c.CALLS]
    return is_all_in_graphs and (was_asked_for or not trace.filter)


def _without_launches(page: KernelPage, trace: Trace) -> dict[Part, str]:
    absent = {}
    if Need.SINGLE_CALLS not in trace.offers and not page.histogram:
        absent[Part.SPREAD] = Need.SINGLE_CALLS.value
    elif not page.histogram:
        absent[Part.SPREAD] = "None of its launches has a time."
    if Need.STACKS not in trace.offers and not page.callers:
        absent[Part.CALLERS] = Need.STACKS.value
    elif not page.callers:
        absent[Part.CALLERS] = "Its stacks have no line of yours. A compiled program has lines if it is built with -g."
    return absent


def _how_to_get(part: Part, is_from_ncu: bool) -> str:
    if is_from_ncu and part is Part.LINES:
        return f"Lines are not read from Nsight Compute's files. {_RECORD}"
    if is_from_ncu and part in _NCU_OPTIONS:
        return f"This file does not tell. Run ncu with {_NCU_OPTIONS[part]}, or record with --counters full."
    return f"Not measured. {_RECORD}"


def _why_left_out(full_name: str, calls: int, asked: Asked, is_sampled: bool) -> str:
    """Explains why an extra run that should have measured a kernel did not. This follows the collector's choice."""
    if "no_counter_permission" in asked.problems:
        return NO_PERMISSION
    if not all(word in full_name.lower() for word in asked.words.lower().split()):
        return f'--counters-for "{asked.words}" left it out. Record again with a word of its name.'
    if any(_has_word(full_name, word) and not _has_word(asked.words, word) for word in asked.waiting_words):
        return WAITS
    if calls <= asked.skipped_launches:
        return f"--counters-skip {asked.skipped_launches} left out all its launches. Skip fewer."
    if "counters_failed" in asked.problems:
        return _FAILED
    extra_pass = "stall" if is_sampled else "counter"
    if never_ran := asked.problems.get(f"no_{extra_pass}_pass"):
        return never_ran
    if f"{extra_pass}_pass_ended" in asked.problems:
        return f"The {extra_pass} pass ended before this kernel. Record again, and name it in --counters-for."
    if is_sampled:
        return "It got no sample, since it is too short or was not among those measured. Raise --counters-take."
    return _NOT_MET


def _has_word(name: str, word: str) -> bool:
    """Tells whether the word begins a word of the name, as in my_all_reduce and myAllReduce but not small_reduce."""
    return re.search(rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:{re.escape(word)})", name) is not None
