"""What the user has arranged and noted in a plot. It is plain data, so that it can be kept with a project."""

from bisect import insort
from dataclasses import dataclass, field

from cudaprof.trace.filter import LATEST_NS


@dataclass(frozen=True, order=True)
class Bookmark:
    """A named stretch of time. It marks a moment if both ends are equal."""

    start_ns: int
    end_ns: int
    name: str

    def __post_init__(self) -> None:
        if not -LATEST_NS <= self.start_ns <= self.end_ns <= LATEST_NS:
            raise ValueError("A bookmark must end after it starts, and within a century.")


@dataclass
class Markup:
    """The arrangement of the lanes, and the bookmarks.

    Lanes and their groups are named by keys that stay the same when a figure is built again. A key that the present
    figure lacks, perhaps because of a filter, is kept.
    """

    # The groups that show only their heading, and the lanes that show only their top row.
    folded: set[str] = field(default_factory=set)
    hidden: set[str] = field(default_factory=set)
    # The lanes that stand above all groups, from the top.
    pinned: list[str] = field(default_factory=list)
    # The lanes and groups that the user has put in order, from the top.
    order: list[str] = field(default_factory=list)
    # The bookmarks, in the order of time.
    bookmarks: list[Bookmark] = field(default_factory=list)

    def add_bookmark(self, start_ns: int, end_ns: int) -> Bookmark:
        """Returns the bookmark of this stretch. If there is none yet, one is added under the first free number."""
        for bookmark in self.bookmarks:
            if (bookmark.start_ns, bookmark.end_ns) == (start_ns, end_ns):
                return bookmark
        taken = {bookmark.name for bookmark in self.bookmarks}
        names = (f"Bookmark {number}" for number in range(1, len(taken) + 2))
        added = Bookmark(start_ns, end_ns, next(name for name in names if name not in taken))
        insort(self.bookmarks, added)
        return added

    def rename_bookmark(self, bookmark: Bookmark, name: str) -> None:
        """Gives a bookmark another name, unless that is blank or the bookmark is gone."""
        if name.strip() and bookmark in self.bookmarks:
            self.bookmarks[self.bookmarks.index(bookmark)] = Bookmark(bookmark.start_ns, bookmark.end_ns, name.strip())
