"""What plots (with axes) and pages (without) share: a title, a legend, and a `Hit` for what is pointed at."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.errors import CudaprofError
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.navigation import Domain
from cudaprof.results.facts import row_facts
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span

_MOST_IN_LEGEND = 24


class NothingToPlot(CudaprofError):
    """The session has nothing that the plot could show. The message says why, and takes the plot's place."""


@dataclass(frozen=True)
class Hit:
    """What lies under the pointer."""

    name: str
    # The rows of its tooltip, each a title and a value.
    facts: Sequence[tuple[str, str]] = ()
    # The events that it leads to in another view.
    target: Target | None = None
    # The figure's own identifier for the thing that was hit, such as the number of its row.
    handle: Any = field(default=None, compare=False)
    # Whether a single click leads to the target. Otherwise it takes a double click.
    link: bool = False
    # The key of the view that it leads to. Without one, the kind of its target decides.
    view: str = ""


def name_hit(subject: Subject, name: str, row: int) -> Hit:
    """Returns the hit for a name of GPU work, with the facts of its row in the subject's totals."""
    return Hit(name, row_facts(subject.totals, row), Target(EventKind.WORK, {"name": name}))


def stretch_target(name: str, span: Span) -> Target:
    """Returns a target that leads to this stretch of the timeline. Its kind is BUSY, which no table lists."""
    return Target(EventKind.BUSY, {"name": name}, span=span)


class Figure:
    """The base of `Plot` and `Page`. It is made off the UI thread, and a `FigureView` shows it."""

    def __init__(self, subject: Subject, title: str, domain: Domain | None = None) -> None:
        self.subject = subject
        self.title = title
        self.domain = domain  # What the x axis runs over, if there is one.
        # What the user has clicked.
        self.chosen: Hit | None = None
        # Names with their colours, and the number of further names that the legend leaves out.
        self.legend: Sequence[tuple[str, int]] = ()
        self.unlisted = 0
        # By an option's key: the values that this session offers for it, each with its title.
        self.choices: dict[str, Mapping[str, str]] = {}
        # By an option's key: the value that is shown. The key is absent if the session lacks the value asked for.
        self.used: dict[str, str] = {}
        # By an option's key: why it has no effect in this session.
        self.unavailable: dict[str, str] = {}

    @property
    def caption(self) -> str:
        """The line above the figure, which names its sessions and its filter after the title."""
        caption = f"{self.title} – {self.subject.opened.session.name}"
        wanted = self.subject.trace.filter
        if self.subject.compared:
            caption += f" against {self.subject.compared.base.session.name}"
            wanted = self.subject.filter_for_comparing
        if wanted:
            caption += f", only {wanted}"
        return caption

    def make_legend(self, *first: tuple[str, int], names: Sequence[str] | None = None) -> None:
        """Makes a legend of the `first` entries and then `names`. The default is the session's names, by their time."""
        if names is None:
            totals = self.subject.totals
            names = totals.take(totals.rows())["name"].to_pylist()
        listed = [(name, self.subject.colours.of(name)) for name in names[:_MOST_IN_LEGEND]]
        self.legend = [*first, *listed]
        self.unlisted = len(names) - len(listed)

    def choose(self, hit: Hit | None) -> None:
        self.chosen = hit

    def remainder(self) -> Callable[[Progress], Any] | None:
        """Returns the work for the next slow part that is added after the figure is shown, or None if none is left."""
        return None

    def complete(self, remainder: Any) -> None:
        """Adds the slow part, given what the work from `remainder()` returned."""
        raise NotImplementedError

    def wanted_detail(self) -> Callable[[Progress], Any] | None:
        """Returns the work that loads what the stretch in view still lacks, or None if it lacks nothing.

        It is asked while the figure is shown, after each move, and again once the last work has been added.
        """
        return None

    def add_detail(self, detail: Any) -> None:
        """Takes in what the work from `wanted_detail()` returned. The view may have moved on since."""
        raise NotImplementedError

    def chosen_finder(self) -> "Callable[[Figure], Hit | None] | None":
        """Returns a function that finds what is chosen now in a figure that is built anew from the same events.

        The function must not keep those events in memory. Returns None if nothing is chosen.
        """
        hit = self.chosen
        if not hit or hit.link:
            return None
        return lambda _: hit

    def inherit(self, earlier: "Figure") -> None:
        """Takes over what the user did to the figure that this one replaces."""
