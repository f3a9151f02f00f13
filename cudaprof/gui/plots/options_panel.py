"""The controls for a plot's options."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QVBoxLayout, QWidget

from cudaprof.gui.look import theme
from cudaprof.gui.plots.options import Options, PlotOption
from cudaprof.results.units import one_line

_WIDTH_PX = 240
_LIST_SPARE_PX = 30


class OptionsPanel(QWidget):
    """A control for each option. A label below a disabled control says why it is disabled.

    `controls` and `reasons` hold the controls and those labels, by the option's key.
    """

    option_set = Signal(str, object)

    def __init__(self, options: Sequence[PlotOption]) -> None:
        super().__init__()
        self._options = options
        self.controls: dict[str, QCheckBox | QComboBox] = {}
        self.reasons = {option.key: theme.label(muted=True, scale=0.9) for option in options}
        self.setFixedWidth(_WIDTH_PX)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 0, 0, 0)
        for option in options:
            if option.is_switch:
                self.controls[option.key] = self._switch(option)
            else:
                layout.addWidget(theme.label(option.title))
                self.controls[option.key] = self._choice(option)
            layout.addWidget(self.controls[option.key])
            layout.addWidget(self.reasons[option.key])
        layout.addStretch()

    def _switch(self, option: PlotOption) -> QCheckBox:
        box = QCheckBox(option.title)
        box.clicked.connect(lambda checked: self.option_set.emit(option.key, checked))
        return box

    def _choice(self, option: PlotOption) -> QComboBox:
        box = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.activated.connect(lambda index: self.option_set.emit(option.key, box.itemData(index)))
        return box

    def show_options(
        self, values: Options, choices: Mapping[str, Mapping[str, str]], unavailable: Mapping[str, str]
    ) -> None:
        """Shows the values, the `choices` that come from the session, and why some options are `unavailable`."""
        for option in self._options:
            control = self.controls[option.key]
            why_not = unavailable.get(option.key, "")
            control.setEnabled(not why_not)
            control.setToolTip(theme.tooltip(option.explanation, why_not))
            self.reasons[option.key].setText(why_not)
            self.reasons[option.key].setVisible(bool(why_not))
            if isinstance(control, QCheckBox):
                control.setChecked(values[option.key])
            else:
                fill_choices(control, option, choices.get(option.key, option.choices))
                control.setCurrentIndex(control.findData(values[option.key]))


def fill_choices(box: QComboBox, option: PlotOption, choices: Mapping[str, str]) -> None:
    """Lists the choices by their titles. Each item's data is its key."""
    box.clear()
    for index, (key, title) in enumerate(choices.items()):
        box.addItem(one_line(title), key)
        # A choice from the session may have a shortened name as its title. Its key is the full name.
        is_from_session = not option.choices
        if is_from_session:
            box.setItemData(index, theme.tooltip(key), Qt.ItemDataRole.ToolTipRole)
    box.view().setMinimumWidth(box.view().sizeHintForColumn(0) + _LIST_SPARE_PX)
