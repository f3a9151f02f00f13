"""The few decisions that are worth a modal box."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget


def choose(parent: QWidget, question: str, detail: str, *choices: str) -> str | None:
    """None for Cancel."""
    box = QMessageBox(QMessageBox.Icon.Question, "cudaprof", f"{question}\n\n{detail}", parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    buttons = {choice: box.addButton(choice, QMessageBox.ButtonRole.AcceptRole) for choice in choices}
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    box.exec()
    chosen = next((choice for choice, button in buttons.items() if button is box.clickedButton()), None)
    box.deleteLater()
    return chosen
