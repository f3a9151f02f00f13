"""The list of the compiler's messages below the editor."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from cudaprof.compiler.diagnostics import Diagnostic
from cudaprof.compiler.lens import Level
from cudaprof.gui.look import theme
from cudaprof.results.units import one_line

_MOST_ROWS_IN_VIEW = 4
_FRAME_AND_SCROLL_BAR_PX = 22


class ProblemList(QListWidget):
    """Lists all errors, and the warnings from outside `file`. The editor shows that file's warnings at their lines."""

    place_wanted = Signal(Path, int)

    def __init__(self, file: Path) -> None:
        super().__init__()
        self._file = file
        self.itemClicked.connect(self._on_chosen)
        self.itemActivated.connect(self._on_chosen)

    def show_diagnostics(self, diagnostics: Sequence[Diagnostic]) -> None:
        self.clear()
        for diagnostic in diagnostics:
            if diagnostic.is_error or diagnostic.file != self._file:
                self.addItem(_item_for(diagnostic))
        rows_in_view = min(self.count(), _MOST_ROWS_IN_VIEW)
        self.setFixedHeight(rows_in_view * self.sizeHintForRow(0) + _FRAME_AND_SCROLL_BAR_PX)

    def _on_chosen(self, item: QListWidgetItem) -> None:
        diagnostic = item.data(Qt.ItemDataRole.UserRole)
        if diagnostic.file:
            self.place_wanted.emit(diagnostic.file, diagnostic.line)


def _item_for(diagnostic: Diagnostic) -> QListWidgetItem:
    level = Level.BAD if diagnostic.is_error else Level.WARNING
    parts = [level.value]
    if diagnostic.file:
        parts.append(f"{diagnostic.file.name}:{diagnostic.line}")
    parts.append(diagnostic.message)
    item = QListWidgetItem(one_line("  ".join(parts)))
    item.setToolTip(theme.tooltip(str(diagnostic)))
    item.setData(Qt.ItemDataRole.UserRole, diagnostic)
    return item
