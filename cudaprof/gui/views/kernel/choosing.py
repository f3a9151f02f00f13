"""Turns the page's options into a kernel, a variant and a base, and lists what else could be chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from cudaprof.analysis.calls.table import calls_table
from cudaprof.analysis.details.stepping import steady_span
from cudaprof.analysis.kernel.results import Variant
from cudaprof.analysis.kernel.variants import ALL, VARIANT_KEYS, find_name, kernel_names
from cudaprof.analysis.steps.phases import find_steps
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import NothingToPlot
from cudaprof.gui.plots.options import MOST_OFFERED, Options
from cudaprof.gui.state.workspace import Entry
from cudaprof.gui.views.kernel.figure import KernelFigure
from cudaprof.gui.views.kernel.kinds import BASE, KERNEL, LED_BY, VARIANT
from cudaprof.results.units import counted, duration
from cudaprof.sessions.kernel_pages import kernel_pages
from cudaprof.sessions.opening import OpenRun, open_run
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter
from cudaprof.trace.names import base_name
from cudaprof.trace.needs import Need

_LISTED_CHARACTERS = 80


def kernel_figure(subject: Subject, options: Options, progress: Progress) -> KernelFigure:
    """Returns the page. If the session lacks the kernel or the base that is asked for, `used` lacks that option."""
    names = kernel_names(subject.trace, subject.style, progress)
    if not names:
        raise NothingToPlot("No kernel was recorded.")
    led_by: Target | None = options.get(LED_BY)
    words = led_by.name if led_by else options[KERNEL.key]
    # The style of names may have changed since the kernel was chosen.
    name = find_name(names, words) or find_name(names, base_name(words))
    variant: str | Mapping[str, Any] = ""
    if name:
        variant = options[VARIANT.key] or _variant_of(led_by, subject, progress)
    bases = possible_bases(subject)
    base = bases.get(options[BASE.key])
    opened_base = open_run(base.file, base.session, base.run) if base else None
    base_filter = _filter_of_base(subject, opened_base, progress) if opened_base else None

    pages = kernel_pages(subject.opened, name or names[0], variant, opened_base, subject.style, progress, base_filter)
    figure = KernelFigure(subject, pages)
    short_names = subject.short_names.within(_LISTED_CHARACTERS)
    figure.choices = {
        KERNEL.key: {listed: short_names[listed] for listed in (*names[:MOST_OFFERED], pages.new.name)},
        VARIANT.key: _variant_titles(pages.new.variants),
        BASE.key: {"": "None", **{key: key for key in bases}},
    }
    figure.used[VARIANT.key] = pages.new.variant.key
    if name:
        figure.used[KERNEL.key] = name
    if base or not options[BASE.key]:
        figure.used[BASE.key] = options[BASE.key]
    return figure


def possible_bases(subject: Subject) -> dict[str, Entry]:
    """Returns the other open sessions by their names. Namesakes from different files are numbered."""
    bases: dict[str, Entry] = {}
    for entry in subject.peers:
        is_other = entry.session_key != subject.opened.session_key
        if is_other and not entry.session.pending and Need.CUDA_RUN in entry.session.offers:
            name = entry.session.name
            bases[f"{name} ({len(bases) + 1})" if name in bases else name] = entry
    return bases


def _filter_of_base(subject: Subject, base: OpenRun, progress: Progress) -> Filter:
    """Returns the subject's filter, but for what differs between runs: process ids and the steady steps' time."""
    wanted = replace(subject.filter_for_comparing, pid=None)
    if subject.is_steady and find_steps(base.trace, None, progress):
        return replace(wanted, span=steady_span(base.trace, progress))
    return wanted


def _variant_of(target: Target | None, subject: Subject, progress: Progress) -> Mapping[str, Any]:
    """Returns what a row or a single launch tells of its configuration, which may be nothing."""
    if not target:
        return {}
    values = target.traits
    if target.index is not None:
        values = calls_table(subject.trace, subject.style, progress).record(target.index)
    return {key: values[key] for key in VARIANT_KEYS if key in values}


def _variant_titles(variants: Sequence[Variant]) -> dict[str, str]:
    titles = {}
    for variant in variants:
        sums = counted(variant.calls, "call")
        if variant.total_ns is not None:
            sums += f", {duration(variant.total_ns)}"
        number = "" if variant.key == ALL or len(variants) == 1 else f"{variant.key}. "
        titles[variant.key] = f"{number}{variant.title} ({sums})"
    return titles
