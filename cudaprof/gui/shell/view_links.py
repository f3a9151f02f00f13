"""Links below the list of sessions, which keep the Visual Profiler's tables and plots one click from any tab."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QSizePolicy, QToolButton, QVBoxLayout, QWidget

from cudaprof.gui.look import design, theme
from cudaprof.gui.state.actions import Actions

# Under each heading, the links' texts by the keys of their views.
_COLUMNS = {
    "Tables": {
        "summary": "Summary",
        "kernels": "Kernels",
        "memcopies": "Memcopies",
        "calls": "Output",
        "api": "API Calls",
    },
    "Plots": {
        "summary-plot": "Summary",
        "height-plot": "Height",
        "width-plot": "Width",
        "column-plot": "Column",
        "counters-plot": "Counter",
    },
}
# A heading starts where the text of a link does.
_HEADING_INDENT_PX = 10


class ViewLinks(QWidget):
    """Has a button for each of those views. Tab skips them, since the View menu serves the keyboard."""

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self._actions = actions
        self.buttons: dict[str, QToolButton] = {}
        # The links must not keep the user from making the list of sessions narrow.
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        grid = QGridLayout(self)
        grid.setContentsMargins(design.TIGHT_PX, design.TIGHT_PX, 0, design.TIGHT_PX)
        grid.setSpacing(0)
        for column, (title, texts) in enumerate(_COLUMNS.items()):
            heading = theme.label(title, muted=True, wrap=False)
            heading.setIndent(_HEADING_INDENT_PX)
            grid.addWidget(heading, 0, column)
            for row, (key, text) in enumerate(texts.items(), 1):
                grid.addWidget(self._add_button(key, text), row, column, Qt.AlignmentFlag.AlignLeft)

    def _add_button(self, key: str, text: str) -> QToolButton:
        button = theme.button(text)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        button.clicked.connect(lambda: self._actions[f"view.{key}"].trigger())
        self.buttons[key] = button
        return button

    def refresh(self) -> None:
        """Enables the buttons as their actions are, and hides them all while no session is shown."""
        for key, button in self.buttons.items():
            action = self._actions[f"view.{key}"]
            button.setEnabled(action.isEnabled())
            button.setToolTip(action.toolTip())
        self.setVisible(any(button.isEnabled() for button in self.buttons.values()))

    def below(self, session_list: QWidget) -> QWidget:
        """Returns a widget that holds the list of sessions above these links."""
        holder = QWidget()
        holder.setObjectName("sessions-holder")
        holder.setFocusProxy(session_list)
        layout = QVBoxLayout(holder)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(session_list, 1)
        layout.addWidget(self)
        return holder
