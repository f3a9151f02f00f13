"""The controls for a plot's options."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QVBoxLayout, QWidget

from cudaprof.gui.look import theme
from cudaprof.gui.plots.options import Option, Options
from cudaprof.results.units import one_line

WIDTH = 240


class OptionsPanel(QWidget):
    option_set = Signal(str, object)

    def __init__(self, options: Sequence[Option]) -> None:
        super().__init__()
        self._options = options
        self.controls: dict[str, QCheckBox | QComboBox] = {}
        self.reasons = {option.key: theme.label(muted=True, scale=0.9) for option in options}
        self.setFixedWidth(WIDTH)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 0, 0, 0)
        for option in options:
            if isinstance(option.default, bool):
                self.controls[option.key] = self._switch(option)
            else:
                layout.addWidget(theme.label(option.title))
                self.controls[option.key] = self._choice(option)
            layout.addWidget(self.controls[option.key])
            layout.addWidget(self.reasons[option.key])
        layout.addStretch()

    def _switch(self, option: Option) -> QCheckBox:
        box = QCheckBox(option.title)
        box.clicked.connect(lambda checked: self.option_set.emit(option.key, checked))
        return box

    def _choice(self, option: Option) -> QComboBox:
        box = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.activated.connect(lambda index: self.option_set.emit(option.key, box.itemData(index)))
        return box

    def show_options(
        self, values: Options, choices: Mapping[str, Mapping[str, str]], unavailable: Mapping[str, str]
    ) -> None:
        for option in self._options:
            control, why_not = self.controls[option.key], unavailable.get(option.key, "")
            control.setEnabled(not why_not)
            control.setToolTip(theme.tooltip(option.explanation, why_not))
            self.reasons[option.key].setText(why_not)
            self.reasons[option.key].setVisible(bool(why_not))
            if isinstance(control, QCheckBox):
                control.setChecked(values[option.key])
                continue
            control.clear()
            for key, title in choices.get(option.key, option.choices).items():
                control.addItem(one_line(title), key)
                if not option.choices:
                    control.setItemData(control.count() - 1, theme.tooltip(key), Qt.ItemDataRole.ToolTipRole)
            control.setCurrentIndex(control.findData(values[option.key]))
            control.view().setMinimumWidth(control.view().sizeHintForColumn(0) + 30)
