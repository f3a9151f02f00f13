"""The PTX and the SASS beside a source, linked to it and to each other by line."""

from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from cudaprof.compiler.kernel import name_of
from cudaprof.compiler.listing import Listing
from cudaprof.compiler.ptx import Place, Places
from cudaprof.gui.editor.listing_view import ListingView
from cudaprof.gui.editor.unit import TranslationUnit
from cudaprof.gui.look import theme

TITLES = {"ptx": "PTX", "sass": "SASS"}
# A function's first code is looked for in at most this many rows from its heading.
_MOST_ROWS_BEFORE_CODE = 500


def titled(title: QWidget, pane: QWidget) -> QWidget:
    """Returns a widget that has the title above the pane."""
    holder = QWidget()
    layout = QVBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(2)
    layout.addWidget(title)
    layout.addWidget(pane)
    return holder


class CodePanes(QObject):
    """The two listings. By the keys of `TITLES`, `views` has each listing, and `holders` wraps it with its title.

    `function` names the function that the user last went to. If a source line has code in several functions,
    the code in `function` is shown. A row's places are the source lines that it comes from: several, if inlined.
    `unit` is the source with its headers, and its `inspection` has the compiled code.
    """

    places_chosen = Signal(ListingView, object)  # The view that was clicked, and the row's places.

    def __init__(self, unit: TranslationUnit, parent: QObject) -> None:
        super().__init__(parent)
        self._unit = unit
        self.function = ""
        self.views = {key: ListingView() for key in TITLES}
        self._titles = {key: theme.Line(muted=True) for key in TITLES}
        self.holders = {key: titled(self._titles[key], self.views[key]) for key in TITLES}
        for view in self.views.values():
            view.row_chosen.connect(partial(self._on_row_chosen, view))

    @property
    def symbols(self) -> list[str]:
        """The names of the functions and variables in either listing."""
        names = [name for listing in self._listings.values() for name in listing.symbols]
        return list(dict.fromkeys(names))

    @property
    def _listings(self) -> dict[ListingView, Listing]:
        inspection = self._unit.inspection
        if not inspection:
            return {}
        return {self.views["ptx"]: inspection.ptx, self.views["sass"]: inspection.sass}

    def refresh(self) -> None:
        build_words = []
        if self._unit.build:
            build_words.append(self._unit.build.arch)
        if self._unit.unoptimised:
            build_words.append("unoptimised (-G)")
        for key, view in self.views.items():
            self._titles[key].setText(", ".join([TITLES[key], *build_words]))
            if listing := self._listings.get(view):
                view.show_rows(listing.rows, listing.widest, "There is no device code.")
            else:
                why_empty = self._unit.why_no_inspection or "The code appears once the source compiles."
                view.show_rows((), "", why_empty)

    def show_place(self, place: Place | None, unmoved: ListingView | None = None) -> None:
        """Marks a source line's code, and scrolls to it in each view but the `unmoved` one."""
        for view, listing in self._listings.items():
            rows = listing.rows_of(place) if place else []
            if rows and view is not unmoved:
                view.mark(rows, shown=self._preferred_row(listing, rows))
            else:
                view.mark(rows, shown=None)

    def show_symbol(self, name: str) -> Places:
        """Scrolls to a function or a variable, and returns the places of its first code."""
        self.function = name
        places: Places = ()
        for view, listing in self._listings.items():
            row = listing.symbols.get(name)
            if row is not None:
                view.mark([row], shown=row)
                view.verticalScrollBar().setValue(row)
                places = _first_places(listing, row, name) or places
        return places

    def _preferred_row(self, listing: Listing, rows: list[int]) -> int:
        for row in rows:
            if name_of(listing.rows[row].function) == self.function:
                return row
        return rows[0]

    def _on_row_chosen(self, view: ListingView, index: int) -> None:
        row = view.rows[index]
        if row.places:
            self.function = name_of(row.function)
            self.places_chosen.emit(view, row.places)


def _first_places(listing: Listing, heading: int, function: str) -> Places:
    for row in listing.rows[heading : heading + _MOST_ROWS_BEFORE_CODE]:
        if row.places and name_of(row.function) == function:
            return row.places
    return ()
