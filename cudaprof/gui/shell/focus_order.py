"""The order in which Tab goes through the window: as a page is read.

Qt's own order is that in which the widgets were made, and sessions and their views are made as they are opened.
"""

from collections.abc import Iterable, Iterator

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget


def next_stop(parts: Iterable[QWidget], focused: QWidget | None, forwards: bool) -> QWidget | None:
    """Returns the widget that Tab, or else Shift+Tab, goes to from the focused one. The first follows the last."""
    widgets = [widget for part in parts for widget in _shown_within(part)]
    if not forwards:
        widgets.reverse()
    start = widgets.index(focused) + 1 if focused and focused in widgets else 0
    return next(filter(_is_stop, widgets[start:] + widgets[:start]), None)


def _is_stop(widget: QWidget) -> bool:
    takes_tab = bool(widget.focusPolicy() & Qt.FocusPolicy.TabFocus)
    return takes_tab and widget.isEnabled() and not widget.focusProxy()


def _shown_within(widget: QWidget) -> Iterator[QWidget]:
    """Yields the widget and its descendants, unless they are hidden or in a window of their own."""
    if not _is_shown(widget):
        return
    yield widget
    children = [child for child in widget.children() if isinstance(child, QWidget) and _is_shown(child)]
    for row in _rows_of(children):
        for child in sorted(row, key=QWidget.x):
            yield from _shown_within(child)


def _is_shown(widget: QWidget) -> bool:
    return widget.isVisible() and not widget.isWindow()


def _rows_of(siblings: list[QWidget]) -> list[list[QWidget]]:
    """Groups widgets that stand side by side, from the top down.

    The layouts know this too, but PySide keeps their items after Qt has deleted them, and then crashes.
    """
    rows: list[list[QWidget]] = []
    for widget in sorted(siblings, key=QWidget.y):
        if rows and widget.y() < rows[-1][0].geometry().bottom():
            rows[-1].append(widget)
        else:
            rows.append([widget])
    return rows
