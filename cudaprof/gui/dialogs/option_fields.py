"""The fields of the recording options: one class for each kind of value."""

from abc import ABC, abstractmethod
from typing import Any

from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QGroupBox,
    QLineEdit,
    QPlainTextEdit,
    QRadioButton,
    QSpinBox,
    QWidget,
)

from cudaprof.collector.counting import SET_NAMES, STALLS_SET, parse_counters
from cudaprof.collector.options import kinds
from cudaprof.collector.options.catalogue import OPTIONS
from cudaprof.collector.options.option import OptionGroup, RecordingOption
from cudaprof.collector.options.values import Values
from cudaprof.collector.settings import Settings
from cudaprof.gui.dialogs import forms

_LARGEST_COUNT = 2**31 - 1
_LONGEST_S = 1e7
_NO_SET = ""
# The titles of the sets of counters. Each set includes the sets before it.
_COUNTER_SETS = {
    _NO_SET: "None",
    "basic": "Basic: SM and memory throughput, achieved occupancy, DRAM traffic",
    "memory": "Memory: also cache hit rates, coalescing and bank conflicts",
    "full": "Full: also divergence, arithmetic for the roofline, and stalls",
}

# A row of a form: its label, its field and its explanation.
Row = tuple[str, QWidget, str]


class OptionField(ABC):
    """Edits the value of one option."""

    widget: QWidget

    def __init__(self, option: RecordingOption[Any]) -> None:
        self.option = option
        self.explanation = option.tooltip or option.help

    @abstractmethod
    def fill(self, value: Any) -> None: ...

    @abstractmethod
    def read(self) -> Any: ...

    def rows(self) -> list[Row]:
        """Returns the field's rows for `forms.group`."""
        label = self.option.title if self.option.has_label else ""
        return [(label, self.widget, self.explanation)]


class SwitchField(OptionField):
    widget: QCheckBox

    def __init__(self, option: RecordingOption[Any]) -> None:
        super().__init__(option)
        self.widget = QCheckBox(option.title)

    def fill(self, value: bool) -> None:
        self.widget.setChecked(value)

    def read(self) -> bool:
        return self.widget.isChecked()

    def rows(self) -> list[Row]:
        return [("", self.widget, self.explanation)]


class CountField(OptionField):
    """A field for a whole number. If the option may be None, the value just below `kind.least` stands for None."""

    widget: QSpinBox

    def __init__(self, option: RecordingOption[Any], kind: kinds.Count) -> None:
        super().__init__(option)
        self._least = kind.least
        minimum = kind.least - 1 if option.default is None else kind.least
        self.widget = QSpinBox(minimum=minimum, maximum=_LARGEST_COUNT)
        self.widget.setSpecialValueText(option.when_empty)

    def fill(self, value: int | None) -> None:
        if value is None:
            self.widget.setValue(self.widget.minimum())
        else:
            self.widget.setValue(min(value, _LARGEST_COUNT))

    def read(self) -> int | None:
        value = self.widget.value()
        return value if value >= self._least else None


class SecondsField(OptionField):
    """A field for a time, in which zero stands for the option's default."""

    widget: QDoubleSpinBox

    def __init__(self, option: RecordingOption[Any]) -> None:
        super().__init__(option)
        self.widget = QDoubleSpinBox(suffix=" s", decimals=3, maximum=_LONGEST_S)
        self.widget.setSpecialValueText(option.when_empty)

    def fill(self, value: float | None) -> None:
        self.widget.setValue(value or 0)

    def read(self) -> float | None:
        return self.widget.value() or self.option.default


class TextField(OptionField):
    """A line of text. An empty line stands for the option's default."""

    widget: QLineEdit

    def __init__(self, option: RecordingOption[Any]) -> None:
        super().__init__(option)
        self.widget = QLineEdit(placeholderText=option.when_empty)

    def fill(self, value: str | None) -> None:
        self.widget.setText(value or "")

    def read(self) -> str | None:
        return self.widget.text() or self.option.default


class OneOfField(OptionField):
    widget: QComboBox

    def __init__(self, option: RecordingOption[Any], kind: kinds.OneOf[Any]) -> None:
        super().__init__(option)
        self._enum = kind.members
        self.widget = QComboBox()
        for member, title in kind.titles.items():
            self.widget.addItem(title, member.value)

    def fill(self, value: str) -> None:
        self.widget.setCurrentIndex(self.widget.findData(str(value)))

    def read(self) -> Any:
        return self._enum(self.widget.currentData())


class SomeOfField(OptionField):
    """A row of check boxes."""

    def __init__(self, option: RecordingOption[Any], kind: kinds.SomeOf[Any]) -> None:
        super().__init__(option)
        self.boxes = {member: QCheckBox(kind.titles[member]) for member in kind.members}
        self.widget = forms.side_by_side(*self.boxes.values())

    def fill(self, value: tuple[str, ...]) -> None:
        for member, box in self.boxes.items():
            box.setChecked(member in value)

    def read(self) -> tuple[str, ...]:
        return tuple(member for member, box in self.boxes.items() if box.isChecked())


class CounterNamesField(OptionField):
    """A choice of one set of counters and of stalls, and lines for further metrics."""

    widget: QPlainTextEdit

    def __init__(self, option: RecordingOption[Any]) -> None:
        super().__init__(option)
        self.sets = {name: QRadioButton(title) for name, title in _COUNTER_SETS.items()}
        self.stalls = QCheckBox("Stalls: what each source line waits for")
        self.widget = forms.lines(option.when_empty, shown=3)

    def fill(self, value: tuple[str, ...]) -> None:
        largest = _NO_SET
        for name in _COUNTER_SETS:
            if name in value:
                largest = name
        for name, button in self.sets.items():
            button.setChecked(name == largest)
        self.stalls.setChecked(STALLS_SET in value)
        self.widget.setPlainText("\n".join(name for name in value if name not in SET_NAMES))

    def read(self) -> tuple[str, ...]:
        chosen = [name for name, button in self.sets.items() if button.isChecked()]
        if self.stalls.isChecked():
            chosen.append(STALLS_SET)
        text = " ".join([*chosen, self.widget.toPlainText()])
        return parse_counters(text.split())

    def rows(self) -> list[Row]:
        set_rows: list[Row] = [("", button, "") for button in (*self.sets.values(), self.stalls)]
        return set_rows + super().rows()


def _field_for(option: RecordingOption[Any]) -> OptionField:
    match option.kind:
        case kinds.Switch():
            return SwitchField(option)
        case kinds.Count() as count:
            return CountField(option, count)
        case kinds.Seconds():
            return SecondsField(option)
        case kinds.Text():
            return TextField(option)
        case kinds.OneOf() as one_of:
            return OneOfField(option, one_of)
        case kinds.SomeOf() as some_of:
            return SomeOfField(option, some_of)
        case kinds.CounterNames():
            return CounterNamesField(option)
    raise NotImplementedError(f"The dialog has no field for a {type(option.kind).__name__}.")


class OptionFields:
    """A field for each declared option. Each field starts at its option's default."""

    def __init__(self) -> None:
        self._fields = {option: _field_for(option) for option in OPTIONS}
        for option, field in self._fields.items():
            field.fill(option.default)

    def __getitem__(self, option: RecordingOption[Any]) -> OptionField:
        return self._fields[option]

    def box(self, group: OptionGroup) -> QGroupBox:
        """Returns a form with the fields of this group's options."""
        options = [option for option in self._fields if option.group is group]
        rows: list[Row] = []
        for option in sorted(options, key=lambda option: option.row):
            rows += self._fields[option].rows()
        return forms.group(group.value, *rows)

    def fill(self, settings: Settings) -> None:
        for option, field in self._fields.items():
            field.fill(option.value_in(settings))

    def read(self, ignored: set[OptionGroup]) -> Values:
        """Returns the values of all options but those of the `ignored` groups."""
        return {option: field.read() for option, field in self._fields.items() if option.group not in ignored}
