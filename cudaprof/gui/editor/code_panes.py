"""The PTX and the SASS beside a source, linked to it and to each other by line."""

from collections.abc import Iterator

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from cudaprof.compiler.kernel import name_of
from cudaprof.compiler.listing import Listing
from cudaprof.compiler.ptx import Place
from cudaprof.gui.editor.listing_view import ListingView
from cudaprof.gui.editor.unit import Unit
from cudaprof.gui.look import theme

TITLES = {"ptx": "PTX", "sass": "SASS"}


def titled(title: theme.Line, pane: QWidget) -> QWidget:
    holder = QWidget()
    layout = QVBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(2)
    layout.addWidget(title)
    layout.addWidget(pane)
    return holder


class CodePanes(QObject):
    """`function` is the one last turned to, which is preferred where a line has code in several."""

    places_chosen = Signal(tuple)

    def __init__(self, unit: Unit, parent: QObject) -> None:
        super().__init__(parent)
        self._unit, self.function = unit, ""
        self.views = {key: ListingView() for key in TITLES}
        self._titles = {key: theme.Line(muted=True) for key in TITLES}
        self.holders = {key: titled(self._titles[key], view) for key, view in self.views.items()}
        for view in self.views.values():
            view.row_chosen.connect(lambda row, view=view: self._on_row(view, row))

    def _listings(self) -> Iterator[tuple[ListingView, Listing]]:
        if inspection := self._unit.inspection:
            yield from zip(self.views.values(), (inspection.ptx, inspection.sass), strict=True)

    @property
    def symbols(self) -> list[str]:
        return list(dict.fromkeys(name for _, listing in self._listings() for name in listing.symbols))

    def refresh(self) -> None:
        unit = self._unit
        for key, title in self._titles.items():
            build = f", {unit.build.arch}" if unit.build else ""
            title.setText(TITLES[key] + build + ", unoptimised (-G)" * unit.unoptimised)
        for view, listing in self._listings():
            view.show_rows(listing.rows, listing.widest, "There is no device code.")
        for view in () if unit.inspection else self.views.values():
            view.show_rows((), "", unit.why_no_inspection or "The code appears once the source compiles.")

    def show_place(self, place: Place | None, but: ListingView | None = None) -> None:
        for view, listing in self._listings():
            rows = listing.rows_of(place) if place else []
            own = next((row for row in rows if name_of(listing.rows[row].function) == self.function), None)
            view.mark(rows, None if view is but else next(iter(rows), None) if own is None else own)

    def show_symbol(self, name: str) -> tuple[Place, ...]:
        """Gives the places of its first code."""
        self.function, places = name, tuple[Place, ...]()
        for view, listing in self._listings():
            if (row := listing.symbols.get(name)) is not None:
                view.mark([row], row)
                view.verticalScrollBar().setValue(row)
                own = (r.places for r in listing.rows[row : row + 500] if r.places and name_of(r.function) == name)
                places = next(own, places)
        return places

    def _on_row(self, view: ListingView, at: int) -> None:
        if (row := view.rows[at]).places:
            self.function = name_of(row.function)
            self.places_chosen.emit((view, row.places))
