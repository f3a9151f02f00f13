"""The declaration of a view. Its tab, its menu entry, its manual page and `plot --view` derive from it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from enum import Enum, auto

from cudaprof.gui.panes.pane import Pane
from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Entry
from cudaprof.trace.needs import Need, Offering, first_unmet
from cudaprof.trace.terms import Terms


class ViewGroup(Enum):
    """The place of a view's tab and of its menu entry."""

    # A tab of its own, and an entry in the Frame menu.
    FRAME = auto()
    # A tab of its own, and an entry in the View menu.
    MAIN = auto()
    # In the row of tabs below "Code", and in View > Code.
    CODE = auto()
    # In the row of tabs below "Plots", and in View > Plots.
    PLOTS = auto()
    # In the row of tabs below "Compare", and in View > Compare. Its pane is given a comparison.
    COMPARISON = auto()


@dataclass(frozen=True)
class PaneContext:
    """What a pane may be made from. The events come later, through `Pane.set_subject`."""

    entry: Entry
    tasks: Tasks
    preferences: Preferences


@dataclass(frozen=True)
class View:
    """One way to look at a session."""

    key: str
    title: str
    make_pane: Callable[[PaneContext], Pane]
    # The page of docs/ that F1 opens, without ".md".
    manual_page: str
    group: ViewGroup = ViewGroup.MAIN
    # A session that lacks one of these has no tab for the view, and its menu entry says why.
    needs: tuple[Need, ...] = ()
    # A session that lacks one of these has no tab for the view until it is opened from the menu.
    tab_needs: tuple[Need, ...] = ()
    # The tab's text, if it is not the title. It may name the fields of `Terms`, as in "By {work}".
    tab_title: str = ""
    shortcut: str = ""
    # Whether the session's warnings stand above the view.
    shows_warnings: bool = False
    # Even without `shows_warnings`, the warnings are shown in a session that meets this need.
    shows_warnings_for: Need | None = None
    # What `cudaprof plot` draws, and the name by which `--view` asks for it.
    plot: PlotKind | None = None
    plot_name: str = ""

    @property
    def action_id(self) -> str:
        return f"view.{self.key}"

    def why_absent(self, source: Offering) -> str:
        """Returns why a session or its trace does not have this view, or "" if it does."""
        unmet = first_unmet(source, self.needs)
        return unmet.value if unmet else ""

    def has_tab_in(self, source: Offering) -> bool:
        return first_unmet(source, (*self.needs, *self.tab_needs)) is None

    def shows_warnings_in(self, source: Offering) -> bool:
        return self.shows_warnings or self.shows_warnings_for in source.offers

    def tab_text(self, terms: Terms) -> str:
        """Returns the text of its tab, in the words of a CUDA program or of a graphics frame."""
        if not self.tab_title:
            return self.title
        capitalised = {name: _with_capitals(term) for name, term in asdict(terms).items()}
        return self.tab_title.format(**capitalised)


def _with_capitals(words: str) -> str:
    """Returns the words with capital initials. Unlike `str.title`, it leaves "NVTX" as it is."""
    return " ".join(word[:1].upper() + word[1:] for word in words.split())
