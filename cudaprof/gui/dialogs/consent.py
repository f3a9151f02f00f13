"""Asks for the user's consent before a project's command is run, or its host is connected to."""

from PySide6.QtGui import QTextBlockFormat, QTextCursor, QTextOption
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QTextEdit, QVBoxLayout, QWidget

from cudaprof.gui.look import theme
from cudaprof.project.consent import EXPLANATION, LABEL_COLUMNS, Request

_SIZE_PX = (760, 340)


class ConsentDialog(QDialog):
    """Shows the full text of a request. Enter and Escape both decline, so that a stray key agrees to nothing."""

    def __init__(self, parent: QWidget, question: str, request: Request) -> None:
        super().__init__(parent)
        self.setWindowTitle("cudaprof")
        self.details = QTextEdit(readOnly=True, tabChangesFocus=True)
        self.details.setFont(theme.fixed_font())
        self.details.setWordWrapMode(QTextOption.WrapMode.WrapAnywhere)
        self.details.setPlainText(request.text)
        self._indent_wrapped_lines()

        buttons = QDialogButtonBox()
        self.trust = buttons.addButton("Trust and Go On", QDialogButtonBox.ButtonRole.AcceptRole)
        self.trust.setAutoDefault(False)
        cancel = buttons.addButton(QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)

        layout = QVBoxLayout(self)
        layout.addWidget(theme.label(question, scale=1.15, bold=True))
        layout.addWidget(theme.label(EXPLANATION))
        layout.addWidget(self.details, 1)
        layout.addWidget(theme.label("If you trust it, you are asked again only when it changes.", muted=True))
        layout.addWidget(buttons)
        cancel.setDefault(True)
        cancel.setFocus()
        self.resize(*_SIZE_PX)

    def _indent_wrapped_lines(self) -> None:
        """Keeps the rest of a long value out of the labels' column, where it could pass for a labelled line."""
        indent = self.details.fontMetrics().horizontalAdvance(" " * LABEL_COLUMNS)
        hanging = QTextBlockFormat()
        hanging.setLeftMargin(indent)
        hanging.setTextIndent(-indent)
        cursor = QTextCursor(self.details.document())
        cursor.select(QTextCursor.SelectionType.Document)
        cursor.mergeBlockFormat(hanging)


def obtain_consent(parent: QWidget, question: str, request: Request) -> bool:
    """Returns whether the user has agreed, now or earlier."""
    if request.is_agreed:
        return True
    dialog = ConsentDialog(parent, question, request)
    has_agreed = dialog.exec() == QDialog.DialogCode.Accepted
    dialog.deleteLater()
    if has_agreed:
        request.agree()
    return has_agreed
