"""A tree of values that changes in place, so that expansion, scrolling and selection stay.

A value's path is the names that lead to it from the top of the tree. A marked value is drawn as changed.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from enum import IntEnum

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QBrush, QKeyEvent, QPaintEvent
from PySide6.QtWidgets import QApplication, QTreeWidget, QTreeWidgetItem

from cudaprof.debugger.radix import Radix
from cudaprof.debugger.values import Value, ValuePath
from cudaprof.gui.debug.grid import changed_colour, claim_copy_key, is_copying, paint_why_empty
from cudaprof.gui.look import theme


class _Column(IntEnum):
    NAME = 0
    VALUE = 1
    TYPE = 2


_HEADINGS = {
    "Name": "A watch, a variable or a member.",
    "Value": "For the thread in focus. It is bold and red if it differs from what was shown before.",
    "Type": "With the memory space, such as @shared.",
}
_WIDTHS_PX = {_Column.NAME: 120, _Column.VALUE: 150, _Column.TYPE: 60}
_INDENTATION_PX = 14
_ELEMENT_NAME = re.compile(r"\[(?P<index>\d+)\]")


class Item(QTreeWidgetItem):
    """The row of the value at `path`."""

    def __init__(self, path: ValuePath) -> None:
        super().__init__()
        self.path = path
        self.is_changed = False
        self._shown: tuple[Value, Radix, bool, bool] | None = None

    def show_value(self, value: Value, radix: Radix, is_changed: bool, holds_change: bool) -> None:
        """Shows a value. The text is marked if the value has changed, and the name if one of its members has."""
        wanted = (value, radix, is_changed, holds_change)
        if wanted != self._shown:
            self._shown = wanted
            self.is_changed = is_changed
            self.fill_cells()

    def fill_cells(self) -> None:
        """Writes the value into the cells, in the colours of the present scheme."""
        assert self._shown
        value, radix, is_changed, holds_change = self._shown
        muted = QApplication.palette().placeholderText()
        marked = QBrush(changed_colour())
        value_brush = QBrush()
        if is_changed:
            value_brush = marked
        elif value.failed:
            value_brush = muted
        self._set_cell(_Column.NAME, _shown_name(value.name, radix), marked if holds_change else QBrush())
        self._set_cell(_Column.VALUE, value.text, value_brush)
        self._set_cell(_Column.TYPE, value.type, muted)

        font = self.font(_Column.VALUE)
        font.setBold(is_changed)
        self.setFont(_Column.VALUE, font)
        if value.expandable:
            self.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
        else:
            self.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.DontShowIndicator)

    def _set_cell(self, column: _Column, text: str, brush: QBrush) -> None:
        self.setText(column, text)
        self.setToolTip(column, theme.tooltip(text))
        self.setForeground(column, brush)


class ValueTree(QTreeWidget):
    """Shows names, values and, with three columns, types. `headings` maps the columns' titles to tooltips.

    `opened` has the paths that the user has expanded, also of values that are out of scope now.
    `opening` is emitted when a path is added to `opened`, and `deleting` when Delete is pressed.
    """

    opening = Signal()
    deleting = Signal()

    def __init__(self, columns: int, headings: dict[str, str] = _HEADINGS) -> None:
        super().__init__(columnCount=columns)
        self.opened: set[ValuePath] = set()
        self.items_by_path: dict[ValuePath, Item] = {}
        self._why_empty = ""
        # What was last shown, with which the next values are compared.
        self._subject: object = None
        self._radix: Radix | None = None
        self._texts: dict[ValuePath, str] = {}
        # The paths that are marked, and their ancestors.
        self._changed: set[ValuePath] = set()
        self._holding_changes: set[ValuePath] = set()
        self.setUniformRowHeights(True)
        self.setIndentation(_INDENTATION_PX)
        for column, title in enumerate(list(headings)[:columns]):
            self.headerItem().setText(column, title)
            self.headerItem().setToolTip(column, theme.tooltip(headings[title]))
            self.setColumnWidth(column, _WIDTHS_PX[_Column(column)])
        self.itemExpanded.connect(self._on_expanded)
        self.itemCollapsed.connect(lambda item: self.opened.discard(item.path))

    def say(self, why_empty: str) -> None:
        """Shows a message in place of the values. Their items stay, out of sight."""
        self._why_empty = why_empty
        self.viewport().update()

    def show_values(
        self, values: Sequence[Value], subject: object, radix: Radix, changed: Collection[ValuePath] | None = None
    ) -> None:
        """Shows values, and marks those at the `changed` paths. `subject` says where they were read, such as a stop.

        Without `changed`, a new subject marks the values that differ from those last shown. So expanding a value
        or switching the radix marks nothing new.
        """
        texts = dict(_texts_by_path(values, ()))
        if changed is not None:
            self._set_changed(changed)
        elif subject != self._subject:
            self._set_changed(self._differing_paths(texts, radix))
        self._texts = texts
        self._subject = subject
        self._radix = radix
        self._why_empty = ""
        self.items_by_path = {}
        self._fill(self.invisibleRootItem(), (), values, radix)
        self.viewport().update()

    def _differing_paths(self, texts: dict[ValuePath, str], radix: Radix) -> list[ValuePath]:
        """Returns the paths that were last shown with another text. Texts in two radixes cannot be compared."""
        if radix is not self._radix:
            return []
        return [path for path in texts.keys() & self._texts.keys() if texts[path] != self._texts[path]]

    def _set_changed(self, paths: Collection[ValuePath]) -> None:
        self._changed = set(paths)
        self._holding_changes = set()
        for path in paths:
            self._holding_changes.update(path[:length] for length in range(1, len(path)))

    def _fill(self, parent: QTreeWidgetItem, parent_path: ValuePath, values: Sequence[Value], radix: Radix) -> None:
        for row, value in enumerate(values):
            path = (*parent_path, value.name)
            item = _bring_to_row(parent, path, row)
            self.items_by_path[path] = item
            item.show_value(value, radix, is_changed=path in self._changed, holds_change=path in self._holding_changes)
            self._fill(item, path, value.children, radix)
            if value.children and path in self.opened:
                item.setExpanded(True)
        while parent.childCount() > len(values):
            parent.takeChild(len(values))

    def _on_expanded(self, item: Item) -> None:
        if item.path not in self.opened:
            self.opened.add(item.path)
            self.opening.emit()

    def event(self, event: QEvent) -> bool:
        return claim_copy_key(event) or super().event(event)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        is_set_up = hasattr(self, "items_by_path")  # Qt sends events from its constructor too.
        if is_set_up and event.type() == QEvent.Type.PaletteChange:
            for item in self.items_by_path.values():
                item.fill_cells()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        item = self.currentItem()
        if is_copying(event) and item:
            QApplication.clipboard().setText(item.text(_Column.VALUE))
        elif event.key() == Qt.Key.Key_Delete:
            self.deleting.emit()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._why_empty:
            paint_why_empty(self, self._why_empty)
        else:
            super().paintEvent(event)


def _shown_name(name: str, radix: Radix) -> str:
    """Returns a value's name, with an array index such as `[12]` rewritten in the radix."""
    if element := _ELEMENT_NAME.fullmatch(name):
        return f"[{radix.show(int(element['index']))}]"
    return name


def _bring_to_row(parent: QTreeWidgetItem, path: ValuePath, row: int) -> Item:
    """Returns the item for a path, at that row of its parent.

    If the item is further down, the items in between are removed. If there is no such item, a new one is inserted.
    """
    for old_row in range(row, parent.childCount()):
        child = parent.child(old_row)
        if isinstance(child, Item) and child.path == path:
            for _ in range(old_row - row):
                parent.takeChild(row)
            return child
    item = Item(path)
    parent.insertChild(row, item)
    return item


def _texts_by_path(values: Sequence[Value], parent_path: ValuePath) -> Iterator[tuple[ValuePath, str]]:
    """Yields the path and the text of each value that could be read, at any depth."""
    for value in values:
        path = (*parent_path, value.name)
        if not value.failed:
            yield path, value.text
        yield from _texts_by_path(value.children, path)
