"""Asks how much of a job that stands by is to be stored."""

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QDoubleSpinBox, QGridLayout, QRadioButton, QSpinBox, QWidget

from cudaprof.gui.look import design, theme
from cudaprof.gui.state.preferences import Preferences

_WIDTH_PX = 420
_USUAL_S = 5.0
_USUAL_STEPS = 10
_MOST_S = 86_400
_MOST_STEPS = 1_000_000


class SnapshotDialog(QDialog):
    """Begins with the flight recorder's past if there is one, and else with the last choice, so that Enter will do."""

    def __init__(self, parent: QWidget, job: str, has_past: bool, preferences: Preferences) -> None:
        super().__init__(parent)
        self.setWindowTitle("Snapshot")
        self.setMinimumWidth(_WIDTH_PX)
        self._preferences = preferences
        self.by_seconds = QRadioButton("The next &seconds")
        self.by_steps = QRadioButton("The next whole s&teps")
        self.past = QRadioButton("The flight recorder's &past")
        self.past.setEnabled(has_past)
        if not has_past:
            self.past.setToolTip(theme.tooltip("The program was started without the flight recorder."))
        self.seconds_field = QDoubleSpinBox(minimum=0.1, maximum=_MOST_S, decimals=1)
        self.seconds_field.setAccessibleName("Seconds")
        self.steps_field = QSpinBox(minimum=1, maximum=_MOST_STEPS)
        self.steps_field.setAccessibleName("Steps")
        self.seconds_field.setValue(preferences.get("snapshot/seconds", _USUAL_S))
        self.steps_field.setValue(preferences.get("snapshot/steps", _USUAL_STEPS))
        self.seconds_field.valueChanged.connect(lambda: self.by_seconds.setChecked(True))
        self.steps_field.valueChanged.connect(lambda: self.by_steps.setChecked(True))
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton("Take Snapshot", QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.accepted.connect(self._remember)

        grid = QGridLayout(self)
        grid.setVerticalSpacing(design.GAP_PX)
        grid.addWidget(theme.label(f'What is to be stored of "{job}"? The program runs on.'), 0, 0, 1, 2)
        grid.addWidget(self.by_seconds, 1, 0)
        grid.addWidget(self.seconds_field, 1, 1)
        grid.addWidget(self.by_steps, 2, 0)
        grid.addWidget(self.steps_field, 2, 1)
        grid.addWidget(self.past, 3, 0, 1, 2)
        grid.addWidget(buttons, 4, 0, 1, 2)
        last_choice = self.by_steps if preferences.get("snapshot/by-steps", False) else self.by_seconds
        first_choice = self.past if has_past else last_choice
        first_choice.setChecked(True)
        first_choice.setFocus()

    @property
    def seconds(self) -> float | None:
        return self.seconds_field.value() if self.by_seconds.isChecked() else None

    @property
    def steps(self) -> int | None:
        return self.steps_field.value() if self.by_steps.isChecked() else None

    def _remember(self) -> None:
        self._preferences.set("snapshot/seconds", self.seconds_field.value())
        self._preferences.set("snapshot/steps", self.steps_field.value())
        self._preferences.set("snapshot/by-steps", self.by_steps.isChecked())
