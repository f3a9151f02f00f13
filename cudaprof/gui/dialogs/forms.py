"""Parts that the settings dialogs share."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QFormLayout,
    QGroupBox,
    QHBoxLayout,
    QLineEdit,
    QPlainTextEdit,
    QSpinBox,
    QToolButton,
    QWidget,
)

from cudaprof.gui.look import theme

LARGEST_COUNT = 2**31 - 1


def group(title: str, *rows: tuple[str, QWidget, str]) -> QGroupBox:
    """Each row is a name, a field and its explanation."""
    box = QGroupBox(title)
    form = QFormLayout(box)
    for name, field, explanation in rows:
        field.setToolTip(theme.tooltip(explanation))
        form.addRow(name, field) if name else form.addRow(field)
    return box


def side_by_side(*parts: QWidget) -> QWidget:
    row = QWidget()
    layout = QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    for part in parts:
        layout.addWidget(part, not isinstance(part, QToolButton))
    return row


def with_browse(field: QLineEdit, ask: Callable[[], str]) -> QWidget:
    button = QToolButton()
    button.setText("Browse…")
    button.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
    button.clicked.connect(lambda: field.setText(ask() or field.text()))
    return side_by_side(field, button)


def count(least: int, when_least: str) -> QSpinBox:
    box = QSpinBox(minimum=least, maximum=LARGEST_COUNT)
    box.setSpecialValueText(when_least)
    return box


def lines(hint: str, shown: int) -> QPlainTextEdit:
    field = QPlainTextEdit(placeholderText=hint, tabChangesFocus=True)
    field.setFixedHeight((shown + 1) * field.fontMetrics().lineSpacing())
    return field
