"""The few decisions that are worth a modal box."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QColorDialog, QInputDialog, QMessageBox, QWidget

_LARGEST_NUMBER = 2**30
_RGB_MASK = 0xFFFFFF
_TEXT_DIALOG_WIDTH_PX = 440


def choose(parent: QWidget, question: str, detail: str, *choices: str) -> str | None:
    """Offers a button for each choice, and returns the chosen one, or None for Cancel."""
    box = QMessageBox(QMessageBox.Icon.Question, "cudaprof", f"{question}\n\n{detail}", parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    buttons = {choice: box.addButton(choice, QMessageBox.ButtonRole.AcceptRole) for choice in choices}
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    box.exec()
    chosen = next((choice for choice, button in buttons.items() if button is box.clickedButton()), None)
    box.deleteLater()
    return chosen


def ask_text(parent: QWidget, title: str, label: str, text: str, lines: bool = False) -> str | None:
    """Returns what the user typed, or None for Cancel."""
    dialog = QInputDialog(parent)
    dialog.setWindowTitle(title)
    dialog.setLabelText(label)
    dialog.setOption(QInputDialog.InputDialogOption.UsePlainTextEditForTextInput, lines)
    dialog.setTextValue(text)
    dialog.resize(_TEXT_DIALOG_WIDTH_PX, dialog.sizeHint().height())
    answer = dialog.textValue().strip() if dialog.exec() else None
    dialog.deleteLater()
    return answer


def ask_number(parent: QWidget, title: str, label: str, number: int) -> int | None:
    number, is_accepted = QInputDialog.getInt(parent, title, label, number, minValue=0, maxValue=_LARGEST_NUMBER)
    return number if is_accepted else None


def ask_colour(parent: QWidget, colour: int) -> int | None:
    """Returns the chosen colour as 0xRRGGBB, or None for Cancel."""
    chosen = QColorDialog.getColor(QColor(colour), parent, "Choose Colour")
    return chosen.rgb() & _RGB_MASK if chosen.isValid() else None


def pick(parent: QWidget, question: str, choices: list[str]) -> str | None:
    """Offers a list of choices, and returns the chosen one, or None for Cancel."""
    answer, accepted = QInputDialog.getItem(parent, "cudaprof", question, choices, editable=False)
    return answer if accepted else None
