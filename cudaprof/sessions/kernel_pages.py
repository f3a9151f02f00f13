"""A kernel's page in a session, and the same kernel's in a base. Only the session knows why counters are lacking."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cudaprof.analysis.kernel.absence import Asked
from cudaprof.analysis.kernel.page import kernel_page
from cudaprof.analysis.kernel.results import KernelPage, Part
from cudaprof.analysis.kernel.variants import ALL, Chosen, choose, find_name, kernel_names
from cudaprof.collector.counting import WAITING_WORDS
from cudaprof.collector.passes import STALLS
from cudaprof.errors import CudaprofError
from cudaprof.hardware import metrics as m
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.shortening import in_sentence
from cudaprof.sessions.opening import OpenRun
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter
from cudaprof.trace.names import base_name
from cudaprof.trace.needs import Need, UnmetNeed

# A recording that reads this metric has asked for the part.
_SIGNS = {Part.BOUND: m.SM_THROUGHPUT, Part.OCCUPANCY: m.OCCUPANCY, Part.TRAFFIC: m.L2_HITS, Part.ROOFLINE: m.DRAM_PEAK}
_MOST_NAMED = 5


@dataclass(frozen=True, eq=False)
class KernelPages:
    """`base_name` is the name of the base session, if one was chosen. `base` is None if that lacks the kernel."""

    new: KernelPage
    base_name: str | None = None
    base: KernelPage | None = None


def kernel_pages(
    opened: OpenRun,
    words: str,
    variant: str | Mapping[str, Any],
    base: OpenRun | None,
    style: NameStyle,
    progress: Progress,
    base_filter: Filter | None = None,
) -> KernelPages:
    """Returns the page of the kernel with the most time that has these words. `variant` is as for `choose`.

    Without a `base_filter`, the base gets the filter of `opened`.
    """
    if Need.CUDA_RUN not in opened.trace.offers:
        raise UnmetNeed(opened.trace, Need.CUDA_RUN)
    chosen = choose(opened.trace, style, _required_name(opened, words, style, progress), variant, progress)
    page = kernel_page(chosen, _asked(opened), progress)
    if not base:
        return KernelPages(page)
    base = base.filtered(opened.trace.filter if base_filter is None else base_filter, progress)
    twin = _twin(chosen, base, progress)
    return KernelPages(page, base.session.name, kernel_page(twin, _asked(base), progress) if twin else None)


def _required_name(opened: OpenRun, words: str, style: NameStyle, progress: Progress) -> str:
    names = kernel_names(opened.trace, style, progress)
    if not names:
        wanted = opened.trace.filter
        raise CudaprofError(f"No kernel has {wanted}." if wanted else "No kernel was recorded.")
    name = find_name(names, words)
    if name is None:
        longest = "; ".join(map(in_sentence, names[:_MOST_NAMED]))
        raise CudaprofError(f'No kernel has "{words}" in its name. Those with the most time are: {longest}.')
    return name


def _twin(chosen: Chosen, base: OpenRun, progress: Progress) -> Chosen | None:
    """Returns the base's variant that is launched like the chosen one, or else its usual variant."""
    names = kernel_names(base.trace, chosen.style, progress)
    # An edit may have changed the kernel's parameters.
    namesakes = [name for name in names if base_name(name) == base_name(chosen.name)]
    if chosen.name in names:
        name = chosen.name
    elif len(namesakes) == 1 and namesakes[0] not in kernel_names(chosen.trace, chosen.style, progress):
        name = namesakes[0]
    else:
        return None
    if chosen.variant.key == ALL:
        return choose(base.trace, chosen.style, name, ALL, progress)
    if chosen.is_usual:
        return choose(base.trace, chosen.style, name, "", progress)
    return choose(base.trace, chosen.style, name, chosen.configuration, progress)


def _asked(opened: OpenRun) -> Asked:
    settings = opened.session.settings
    if not settings or not settings.counting:
        return Asked(is_recording=settings is not None)
    counting = settings.counting
    metrics = {*counting.set_metrics, *counting.named_metrics}
    parts = {part for part, sign in _SIGNS.items() if sign in metrics}
    problems = {problem.code: problem.message for problem in opened.session.problems()}
    # Older versions had no stall pass, whatever set they read.
    is_due = STALLS.is_promised(settings) or "no_stall_pass" in problems
    if counting.has_stalls and (is_due or opened.session.outcomes_of(STALLS.run)):
        parts |= {Part.STALLS, Part.LINES}
    return Asked(
        is_recording=True,
        parts=frozenset(parts),
        words=counting.kernels,
        waiting_words=WAITING_WORDS,
        skipped_launches=counting.skip,
        problems=problems,
    )
