"""The pane beside a source that has the chosen kernel's recorded SASS, and its changes."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QHBoxLayout, QStackedWidget, QTabBar, QVBoxLayout, QWidget

from cudaprof.analysis.stalls.results import SourceLine
from cudaprof.gui.editor.changes_view import ChangesView
from cudaprof.gui.editor.listing_view import ListingView
from cudaprof.gui.editor.recorded_kernels import RecordedKernels
from cudaprof.gui.editor.recorded_notes import MOST_NAME_CHARACTERS
from cudaprof.gui.editor.sampled_view import SampledView
from cudaprof.gui.look import theme
from cudaprof.results.shortening import shorten
from cudaprof.results.units import one_line


class RecordedPane(QWidget):
    """Shows the code that ran, which is never a fresh compile's. `line_chosen` carries a line of the editor."""

    line_chosen = Signal(int)

    def __init__(self, kernels: RecordedKernels) -> None:
        super().__init__()
        self._kernels = kernels
        self.sass = SampledView()
        self.changes = ChangesView()
        self.views: dict[str, ListingView] = {"SASS": self.sass, "Changes": self.changes}
        self.tabs = QTabBar(documentMode=True, expanding=False, drawBase=False)
        self.title = theme.Line(muted=True)
        self._stack = QStackedWidget()
        for title, view in self.views.items():
            self.tabs.addTab(title)
            self._stack.addWidget(view)
            view.row_chosen.connect(partial(self._on_row_chosen, view))
        self.tabs.currentChanged.connect(self._stack.setCurrentIndex)

        bar = QHBoxLayout()
        bar.addWidget(self.tabs)
        bar.addWidget(self.title, stretch=1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addLayout(bar)
        layout.addWidget(self._stack)

    def refresh(self, why_stale: str) -> None:
        variant = self._kernels.chosen
        self.sass.show_stalls(variant.stalls if variant else None)
        self.changes.show_change(variant.change if variant else None)
        if variant:
            name = shorten([variant.name], MOST_NAME_CHARACTERS)[variant.name]
            title = one_line(", ".join(filter(None, [why_stale, name, variant.words])))
            self.title.setText(title)
            self.title.setToolTip(theme.tooltip(title, "This is the code that ran."))

    def show_changes(self) -> None:
        self.tabs.setCurrentIndex(self._stack.indexOf(self.changes))

    def show_line(self, line: int) -> None:
        """Marks the code of a line of the editor. At a kernel's declaration, its hottest code stays in view."""
        variant = self._kernels.chosen
        place = self._kernels.place_at(variant, line) if variant else None
        is_declaration = variant is not None and variant.line_of(place) == variant.first_line
        self.sass.mark_place(place, scrolls=not is_declaration)

    def _on_row_chosen(self, view: ListingView, index: int) -> None:
        variant = self._kernels.chosen
        for file, line in view.rows[index].places:
            place = SourceLine(str(file), line)
            self.sass.mark_place(place, scrolls=view is not self.sass)
            if variant and (current_line := self._kernels.current_line(variant, place)):
                self.line_chosen.emit(current_line)
