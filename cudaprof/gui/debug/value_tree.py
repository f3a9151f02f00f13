"""A tree of values that changes in place, so that expansion, scrolling and selection stay."""

from collections.abc import Collection, Sequence

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QBrush, QKeyEvent, QPaintEvent
from PySide6.QtWidgets import QApplication, QTreeWidget, QTreeWidgetItem

from cudaprof.debugger.radix import Radix
from cudaprof.debugger.values import Path, Value
from cudaprof.gui.debug.grid import changed_colour, is_copying, paint_why_empty
from cudaprof.gui.look import theme

_HEADINGS = {
    "Name": "A watch, a variable or a member.",
    "Value": "For the thread in focus. It is bold and red if it differs from what was shown before.",
    "Type": "With the memory space, such as @shared.",
}


class Item(QTreeWidgetItem):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self.is_changed = path, False
        self.shown: tuple[Value, Radix, bool, bool] | None = None

    def show_value(self, value: Value, radix: Radix, is_changed: bool, holds_change: bool) -> None:
        if self.shown == (value, radix, is_changed, holds_change):
            return
        self.shown, self.is_changed = (value, radix, is_changed, holds_change), is_changed
        index = value.name[1:-1] if value.name.startswith("[") else ""
        name = f"[{radix.show(int(index))}]" if index.isdecimal() else value.name
        for column, text in enumerate((name, value.text, value.type)):
            self.setText(column, text)
            self.setToolTip(column, theme.tooltip(text))
        font, muted = self.font(1), QApplication.palette().placeholderText()
        self.setForeground(0, changed_colour() if holds_change else QBrush())
        font.setBold(is_changed)
        self.setFont(1, font)
        self.setForeground(1, changed_colour() if is_changed else muted if value.failed else QBrush())
        self.setForeground(2, muted)
        policies = QTreeWidgetItem.ChildIndicatorPolicy
        self.setChildIndicatorPolicy(policies.ShowIndicator if value.expandable else policies.DontShowIndicator)


class ValueTree(QTreeWidget):
    """`opened` has the paths that the user has expanded, also of values that are out of scope now."""

    opening = Signal()
    deleting = Signal()

    def __init__(self, columns: int, headings: dict[str, str] = _HEADINGS) -> None:
        super().__init__(columnCount=columns)
        self.setUniformRowHeights(True)
        self.setIndentation(14)
        self.opened: set[Path] = set()
        self.items_by_path: dict[Path, Item] = {}
        self._why_empty = ""
        self._subject: object = None
        self._radix: Radix | None = None
        self._texts: dict[Path, str] = {}
        self._changed: set[Path] = set()
        self._holding: set[Path] = set()
        for column, (title, tip) in enumerate(list(headings.items())[:columns]):
            self.headerItem().setText(column, title)
            self.headerItem().setToolTip(column, theme.tooltip(tip))
            self.setColumnWidth(column, (120, 150, 60)[column])
        self.itemExpanded.connect(self._on_expanded)
        self.itemCollapsed.connect(lambda item: self.opened.discard(item.path))

    def _on_expanded(self, item: Item) -> None:
        if item.path not in self.opened:
            self.opened.add(item.path)
            self.opening.emit()

    def say(self, why_empty: str) -> None:
        """The items stay, out of sight."""
        self._why_empty = why_empty
        self.viewport().update()

    def show_values(
        self, values: Sequence[Value], subject: object, radix: Radix, changed: Collection[Path] | None = None
    ) -> None:
        """Unless told, values count as changed when `subject` does, so that expanding one or the radix marks none."""
        before, self._texts, self._why_empty = self._texts, dict(_texts(values, ())), ""
        if changed is not None:
            self._changed = set(changed)
        elif subject != self._subject:
            differing = {path for path, text in self._texts.items() if before.get(path, text) != text}
            self._changed = differing if radix is self._radix else set()
        self._holding = {path[:length] for path in self._changed for length in range(1, len(path))}
        self._subject, self._radix, self.items_by_path = subject, radix, {}
        self._fill(self.invisibleRootItem(), (), values, radix)
        self.viewport().update()

    def _fill(self, parent: QTreeWidgetItem, path: Path, values: Sequence[Value], radix: Radix) -> None:
        for at, value in enumerate(values):
            own = (*path, value.name)
            later = (n for n in range(at, parent.childCount()) if getattr(parent.child(n), "path", ()) == own)
            if (found := next(later, None)) is None:
                parent.insertChild(at, Item(own))
            for _ in range(at, found or at):
                parent.takeChild(at)
            item = parent.child(at)
            assert isinstance(item, Item)
            self.items_by_path[own] = item
            item.show_value(value, radix, own in self._changed, own in self._holding)
            self._fill(item, own, value.children, radix)
            if value.children and own in self.opened:
                item.setExpanded(True)
        while parent.childCount() > len(values):
            parent.takeChild(len(values))

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and is_copying(event):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if is_copying(event) and (item := self.currentItem()):
            QApplication.clipboard().setText(item.text(1))
        elif event.key() == Qt.Key.Key_Delete:
            self.deleting.emit()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        paint_why_empty(self, self._why_empty) if self._why_empty else super().paintEvent(event)


def _texts(values: Sequence[Value], path: Path) -> list[tuple[Path, str]]:
    return [
        pair
        for value in values
        for pair in (
            *[((*path, value.name), value.text)] * (not value.failed),
            *_texts(value.children, (*path, value.name)),
        )
    ]
