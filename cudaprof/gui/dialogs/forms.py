"""Parts that the settings dialogs share."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QFormLayout,
    QGroupBox,
    QHBoxLayout,
    QLineEdit,
    QPlainTextEdit,
    QToolButton,
    QWidget,
)

from cudaprof.gui.look import theme


def group(title: str, *rows: tuple[str, QWidget, str]) -> QGroupBox:
    """Returns a titled form. Each row is (label, field, tooltip). A field with an empty label fills the row."""
    box = QGroupBox(title)
    form = QFormLayout(box)
    for label, field, explanation in rows:
        field.setToolTip(theme.tooltip(explanation))
        if label:
            form.addRow(label, field)
        else:
            form.addRow(field)
    return box


def align_labels(dialog: QWidget) -> None:
    """Gives the labels of all the dialog's groups one width, so that their fields stand in one column."""
    labels = []
    for form in dialog.findChildren(QFormLayout):
        items = [form.itemAt(row, QFormLayout.ItemRole.LabelRole) for row in range(form.rowCount())]
        labels += [label for item in items if item and (label := item.widget())]
    width_px = max(label.sizeHint().width() for label in labels)
    for label in labels:
        label.setMinimumWidth(width_px)


def side_by_side(*parts: QWidget) -> QWidget:
    """Returns a row of the parts, which share its width. A tool button keeps its natural width."""
    row = QWidget()
    layout = QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    for part in parts:
        stretch = 0 if isinstance(part, QToolButton) else 1
        layout.addWidget(part, stretch)
    return row


def with_browse(field: QLineEdit, ask: Callable[[], str]) -> QWidget:
    """Returns the field with a Browse button, which puts the result of `ask` into the field unless it is empty."""
    button = QToolButton()
    button.setText("Browse…")
    button.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
    button.clicked.connect(lambda: field.setText(ask() or field.text()))
    return side_by_side(field, button)


def lines(hint: str, shown: int) -> QPlainTextEdit:
    """Returns a field for several lines, high enough to show `shown` lines."""
    field = QPlainTextEdit(placeholderText=hint, tabChangesFocus=True)
    field.setObjectName("field")  # The theme gives it the outline of the other fields.
    field.setFixedHeight((shown + 1) * field.fontMetrics().lineSpacing())
    return field
