"""The tracks of the projected ranges and modules, which hold a stretch of time and not the whole run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.events.labels import matching, names_of
from cudaprof.analysis.events.rows import stack
from cudaprof.analysis.timeline.lanes import MOST_ROWS, EventKind, GroupKey, Item, Lane, Section, Strip, lanes_in_memory
from cudaprof.analysis.timeline.projection.excerpt import (
    Excerpt,
    Launched,
    Projected,
    read_excerpt,
    work_starting_sql,
)
from cudaprof.analysis.timeline.projection.modules import Scope, project_modules, scopes_of
from cudaprof.analysis.timeline.projection.ranges import project_ranges
from cudaprof.analysis.timeline.search import Target
from cudaprof.analysis.timeline.track import Details, EventNames, Exported, Palette, Track
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.units import Unit, duration, show
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Mask, every
from cudaprof.trace.filter import Span
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import IS_ANNOTATION
from cudaprof.trace.trace import Trace

# `Palette.PASSES` has this many shades for the forward pass, the strongest first, and then as many for the backward.
SHADES_OF_PASS = 3


@dataclass(frozen=True)
class _Loaded:
    lanes: Sequence[Lane]
    names: EventNames = field(default_factory=lambda: EventNames.listed([]))
    spans: Projected | None = None


class ProjectedTrack(Track):
    """Spans on a device's lanes. Each has a key of its own, which is its index in `spans`."""

    kind = EventKind.PROJECTED
    category = "projected"
    # The ranges are found on their threads, and would count twice.
    is_searched = False

    title: str
    spans: Projected | None

    def is_offered(self, progress: Progress) -> bool:
        """Tells whether the run has anything of this sort to project."""
        raise NotImplementedError

    def project(self, work: Launched, is_whole: bool, progress: Progress) -> Projected | None:
        raise NotImplementedError

    def named(self, ids: Integers) -> tuple[pa.Array, Integers]:
        """Returns the text and the shade for each of these distinct `Projected.ids`."""
        raise NotImplementedError

    def load_excerpt(self, excerpt: Excerpt | None, devices: Sequence[GroupKey], progress: Progress) -> None:
        """Sets `lanes` and `names`. Without an excerpt, each of the `devices` gets a lane without rows."""
        if not excerpt:
            unused_events = Events(*np.zeros((3, 1), np.int64))
            loaded = _Loaded(lanes_in_memory(Strip(self.title, device, unused_events, rows=[]) for device in devices))
        elif excerpt.is_whole:
            loaded = self.trace.results.recall(self.cache_key, lambda: self._lay_out(excerpt, progress))
        else:
            loaded = self._lay_out(excerpt, progress)
        self.lanes = loaded.lanes
        self.names = loaded.names
        self.spans = loaded.spans

    def _lay_out(self, excerpt: Excerpt, progress: Progress) -> _Loaded:
        spans_of_work = dict(self._shown_spans(excerpt, progress))
        if not spans_of_work:
            return _Loaded([])
        strips = []
        first_key = 0
        for work, spans in spans_of_work.items():
            events = Events(spans.starts, spans.ends - spans.starts, first_key + np.arange(len(spans.starts)))
            first_key += len(events)
            rows = stack(events, every(len(events)), MOST_ROWS)
            strips.append(Strip(self._title_of(work, excerpt), GroupKey(Section.DEVICE, work.device), events, rows))
        all_spans = Projected.joined(list(spans_of_work.values()))
        ids, text_of_key = np.unique(all_spans.ids, return_inverse=True)
        texts, shades = self.named(ids)
        names = EventNames(texts, text_of_key, np.ones(len(text_of_key), int), shades)
        return _Loaded(lanes_in_memory(strips), names, all_spans)

    def _shown_spans(self, excerpt: Excerpt, progress: Progress) -> Iterator[tuple[Launched, Projected]]:
        """Yields each part's spans in the order of their starts, but for those in which the filter has left no work."""
        for work in excerpt.parts:
            spans = self.project(work, excerpt.is_whole, progress)
            if spans and self.trace.filter:
                kept_starts = self.trace.query(
                    f"""SELECT start_ns FROM {work_starting_sql(self.trace, excerpt.span)}
                        WHERE device = {work.device} AND process = {work.process} ORDER BY start_ns""",
                    progress,
                )[0].to_numpy()
                before_start = np.searchsorted(kept_starts, spans.starts)
                spans = spans.taken(np.searchsorted(kept_starts, spans.ends) > before_start)
            if spans and len(spans.starts):
                yield work, spans.taken(np.lexsort((-spans.ends, spans.starts)))

    def _title_of(self, work: Launched, excerpt: Excerpt) -> str:
        if sum(other.device == work.device for other in excerpt.parts) == 1:
            return self.title
        pid = self.trace.query(f"SELECT pid FROM processes WHERE process = {work.process}")[0][0].as_py()
        return self.title if pid is None else f"{self.title}, process {pid}"

    def facts(self, item: Item) -> list[tuple[str, str]]:
        """Returns what all spans tell. Of one that reaches beyond the excerpt, only lower bounds are known."""
        assert self.spans
        facts = [
            ("Duration on the GPU", duration(item.span.duration_ns)),
            ("Time of its work", duration(int(self.spans.work_ns[item.key]))),
            ("Pieces of work", f"{int(self.spans.work_counts[item.key]):,}"),
        ]
        if self.spans.is_cut[item.key]:
            return [(title, f"at least {value}") for title, value in facts]
        return [("Start", show(item.span.start_ns, Unit.TIMESTAMP)), *facts]


class ProjectedRanges(ProjectedTrack):
    """NVTX ranges and PyTorch's annotations, in the colours that they have on their threads."""

    position = 22
    title = "Ranges"

    def is_offered(self, progress: Progress) -> bool:
        return _has_annotations(self.trace.whole, progress)

    def project(self, work: Launched, is_whole: bool, progress: Progress) -> Projected:
        return project_ranges(self.trace, work, is_whole, progress)

    def named(self, ids: Integers) -> tuple[pa.Array, Integers]:
        return names_of(self.trace, pa.array(ids)), ids

    def describe(self, item: Item) -> Details:
        name = self.names.text(item.key)
        return Details(name, self.facts(item), Target(EventKind.RANGE, {"name": name}))


@remembered
def _has_annotations(trace: Trace, progress: Progress) -> bool:
    return len(trace.query(f"SELECT 1 FROM ranges WHERE {IS_ANNOTATION} LIMIT 1", progress)) > 0


class ProjectedModules(ProjectedTrack):
    """The forward and backward passes, with their modules beneath them."""

    position = 24
    palette = Palette.PASSES
    title = "Modules"

    def is_offered(self, progress: Progress) -> bool:
        self._scopes = scopes_of(self.trace.whole, progress)
        if not self._scopes.has_modules:
            self.title = "Backward pass"
        return self._scopes.are_known

    def load_excerpt(self, excerpt: Excerpt | None, devices: Sequence[GroupKey], progress: Progress) -> None:
        super().load_excerpt(excerpt, devices, progress)
        # In a part of the run, the number of matches would change with the view.
        self.is_searched = bool(excerpt and excerpt.is_whole and self.spans and self._scopes.has_modules)

    def keys_matching(self, text: str) -> Mask:
        """Finds modules by their whole names and their classes. A pass is left out, since a range may bear its name."""
        assert self.spans
        scopes = self._scopes.listed
        is_match = matching(pa.array([scope.name for scope in scopes]), text)
        is_match |= matching(pa.array([scope.class_name or "" for scope in scopes]), text)
        is_match &= np.array([len(scope.path) > 1 for scope in scopes])
        return is_match[self.spans.ids]

    def exported(self) -> Iterator[Exported]:
        assert self.spans
        for number in self.spans.ids.tolist():
            yield Exported(self._scopes.listed[number].name, self.category)

    def project(self, work: Launched, is_whole: bool, progress: Progress) -> Projected | None:
        return project_modules(self._scopes, work, is_whole)

    def named(self, ids: Integers) -> tuple[pa.Array, Integers]:
        scopes = [self._scopes.listed[number] for number in ids]
        return pa.array([scope.short_name for scope in scopes]), np.array([_shade(scope) for scope in scopes])

    def describe(self, item: Item) -> Details:
        scope = self._scope_of(item)
        facts = []
        if scope.class_name:
            facts.append(("Class", scope.class_name))
        if len(scope.path) > 1:
            facts.append(("Pass", self._scopes.listed[scope.path[0]].name))
        return Details(scope.name, facts + self.facts(item))

    def stack_id_of(self, item: Item, progress: Progress) -> int | None:
        return self._scope_of(item).stack_id

    def _scope_of(self, item: Item) -> Scope:
        assert self.spans
        return self._scopes.listed[int(self.spans.ids[item.key])]


def _shade(scope: Scope) -> int:
    """Gives a pass its strongest shade, and the modules beneath it the other two in turn."""
    shade = 0
    if len(scope.path) > 1:
        shade = 1 + len(scope.path) % (SHADES_OF_PASS - 1)
    return shade + SHADES_OF_PASS if scope.is_backward else shade


@dataclass(frozen=True)
class Projection:
    """The tracks for `span`. If that has too much work to project, it `is_crowded`, and their lanes have no rows."""

    tracks: Sequence[ProjectedTrack]
    span: Span
    is_crowded: bool = False

    def serves(self, view: Span) -> bool:
        """Tells whether projecting this view would show nothing new."""
        if not self.tracks:
            return True
        if self.is_crowded:
            return _holds(view, self.span)
        return _holds(self.span, view)


def _holds(outer: Span, inner: Span) -> bool:
    return outer.start_ns <= inner.start_ns and inner.end_ns <= outer.end_ns


def project(trace: Trace, style: NameStyle, view: Span, devices: Sequence[GroupKey], progress: Progress) -> Projection:
    """Projects a stretch of time and its surroundings, or all of a small run. `devices` are the groups with work."""
    tracks = [ProjectedRanges(trace, style), ProjectedModules(trace, style)]
    offered = [track for track in tracks if devices and track.is_offered(progress)]
    if not offered:
        return Projection([], view)
    excerpt = read_excerpt(trace, view, progress)
    for track in offered:
        track.load_excerpt(excerpt, devices, progress)
    if not excerpt:
        return Projection(offered, view, is_crowded=True)
    return Projection(offered, excerpt.span)
