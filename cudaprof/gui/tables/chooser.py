"""The list in which the user ticks the columns that a table shows."""

from collections.abc import Collection, Sequence

from PySide6.QtCore import QPoint, QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QFrame, QListWidget, QListWidgetItem, QVBoxLayout, QWidget

from cudaprof.gui.look import design, theme
from cudaprof.results.columns import Column
from cudaprof.results.units import one_line

_MOST_ROWS_IN_VIEW = 18
_SPARE_WIDTH_PX = 32


class ColumnChooser(QFrame):
    """A popup that, unlike a menu, stays open while columns are ticked. `changed` carries the hidden ones' keys."""

    changed = Signal(object)

    def __init__(self, parent: QWidget, columns: Sequence[Column], hidden_keys: Collection[str]) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setObjectName("popup")
        self.list = QListWidget()
        self.list.setFrameShape(QFrame.Shape.NoFrame)
        self.list.setAccessibleName("Columns")
        self._items = {column.key: self._add(column, column.key not in hidden_keys) for column in columns}
        self.list.itemChanged.connect(self._announce)
        self.show_all = theme.button("Show All")
        self.show_all.clicked.connect(self._tick_all)

        layout = QVBoxLayout(self)
        layout.setContentsMargins(design.TIGHT_PX, design.TIGHT_PX, design.TIGHT_PX, design.TIGHT_PX)
        layout.setSpacing(design.TIGHT_PX)
        layout.addWidget(self.list)
        layout.addWidget(self.show_all)

    def open_at(self, top_right: QPoint) -> None:
        """Shows the popup with its corner at this point of the screen, or as near to it as the screen allows."""
        self.list.ensurePolished()  # The style sheet adds to the size of the rows.
        self.list.doItemsLayout()
        height_px = self.list.sizeHintForRow(0) * min(len(self._items), _MOST_ROWS_IN_VIEW)
        self.list.setFixedSize(self.list.sizeHintForColumn(0) + _SPARE_WIDTH_PX, height_px)
        self.resize(self.sizeHint())
        screen = self.screen().availableGeometry()
        left = max(top_right.x() - self.width(), screen.left())
        top = min(top_right.y(), screen.bottom() - self.height())
        self.move(left, top)
        self.show()
        self.list.setCurrentRow(0)
        self.list.setFocus()

    def _add(self, column: Column, is_shown: bool) -> QListWidgetItem:
        item = QListWidgetItem(one_line(column.title), self.list)
        item.setToolTip(theme.tooltip(column.explanation))
        item.setCheckState(Qt.CheckState.Checked if is_shown else Qt.CheckState.Unchecked)
        return item

    def _tick_all(self) -> None:
        with QSignalBlocker(self):
            for item in self._items.values():
                item.setCheckState(Qt.CheckState.Checked)
        self._announce()

    def _announce(self) -> None:
        self.changed.emit({key for key, item in self._items.items() if item.checkState() == Qt.CheckState.Unchecked})
