"""The declaration of a view. Its tab, its menu entry, its manual page and `plot --view` derive from it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from enum import Enum

from cudaprof.gui.panes.memory_choice import MemoryChoice
from cudaprof.gui.panes.pane import Pane
from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Entry
from cudaprof.project.model import Session
from cudaprof.trace.needs import Need, Offering, first_unmet
from cudaprof.trace.terms import Terms


class ViewGroup(Enum):
    """One of the user's questions. It has a tab and a submenu, which hold the views that answer it.

    The tab's text may name the fields of `Terms`, so "{work}s" reads "Kernels" for a program and "Draws" for a frame.
    """

    FRAME = "Frame", "Frame", "What did each draw do?"
    OVERVIEW = "Overview", "Overview", "Where did the time go?"
    TIMELINE = "Timeline", "Timeline", "What ran when?"
    CODE = "Code", "Co&de", "Which of my lines does the time belong to?"
    KERNELS = "{work}s", "&Kernels", "Which GPU work takes the time, and why?"
    MEMORY = "Memory", "M&emory", "What is copied, and what fills the memory?"
    HOST = "Host", "&Host", "What did the CPU do?"
    RANKS = "Ranks", "&Ranks", "Which rank do the others wait for?"
    COMPARISON = "Compare", "Co&mpare", "Did my change help?"
    SQL = "SQL", "SQL", "Ask your own question."

    def __init__(self, tab_title: str, menu_title: str, question: str) -> None:
        self._tab_title = tab_title
        self.menu_title = menu_title
        self.question = question

    def tab_text(self, terms: Terms) -> str:
        return _in_terms(self._tab_title, terms)


@dataclass(frozen=True)
class PaneContext:
    """What a pane may be made from. The events come later, through `Pane.set_subject`."""

    entry: Entry
    tasks: Tasks
    preferences: Preferences
    memory: MemoryChoice = field(default_factory=MemoryChoice)


@dataclass(frozen=True)
class View:
    """One way to look at a session."""

    key: str
    title: str
    make_pane: Callable[[PaneContext], Pane]
    # The page of docs/ that F1 opens, without ".md".
    manual_page: str
    group: ViewGroup
    # Whether its pane is given the comparison of the session with a base, and not the session alone.
    compares: bool = False
    # A session that lacks one of these has no tab for the view, and its menu entry says why.
    needs: tuple[Need, ...] = ()
    # A session that lacks one of these has no tab for the view until it is opened from the menu.
    tab_needs: tuple[Need, ...] = ()
    # Nor has a session for which this returns False.
    wants_tab: Callable[[Session], bool] = lambda _: True
    # The tab's text, if it is not the title. It may name the fields of `Terms`, as in "By {work}".
    tab_title: str = ""
    shortcut: str = ""
    # Whether its pane keeps a process running. Such a pane is deleted when the user leaves the session.
    runs_process: bool = False
    # Whether its content has an entry for each call. In a large run, that is dropped while another view is shown.
    holds_every_call: bool = False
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

    @property
    def tab_tip(self) -> str:
        return f"{self.title} ({self.shortcut})" if self.shortcut else self.title

    def why_absent(self, source: Offering) -> str:
        """Returns why a session or its trace does not have this view, or "" if it does."""
        unmet = first_unmet(source, self.needs)
        return unmet.value if unmet else ""

    def has_tab_in(self, session: Session) -> bool:
        return first_unmet(session, (*self.needs, *self.tab_needs)) is None and self.wants_tab(session)

    def shows_warnings_in(self, source: Offering) -> bool:
        return self.shows_warnings or self.shows_warnings_for in source.offers

    def tab_text(self, terms: Terms) -> str:
        """Returns the text of its tab, in the words of a CUDA program or of a graphics frame."""
        return _in_terms(self.tab_title, terms) or self.title


def _in_terms(title: str, terms: Terms) -> str:
    """Fills in the fields of `Terms` that a title names in braces."""
    capitalised = {name: _with_capitals(term) for name, term in asdict(terms).items()}
    return title.format(**capitalised)


def _with_capitals(words: str) -> str:
    """Returns the words with capital initials. Unlike `str.title`, it leaves "NVTX" as it is."""
    return " ".join(word[:1].upper() + word[1:] for word in words.split())
