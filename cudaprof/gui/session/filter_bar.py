"""The one filter of a session's views, with its history."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QPalette, QResizeEvent
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QLineEdit, QWidget

from cudaprof.analysis.details.stepping import steady_span
from cudaprof.analysis.query.filtering import FilterChoices
from cudaprof.errors import CudaprofError
from cudaprof.gui.look import theme
from cudaprof.gui.panes.pane import TYPING_PAUSE_MS
from cudaprof.gui.state.history import History
from cudaprof.gui.state.tasks import Tasks
from cudaprof.results.units import one_line
from cudaprof.trace.filter import Filter, Span
from cudaprof.trace.patterns import PATTERN_HELP
from cudaprof.trace.trace import Trace

_LEAST_FIELD_WIDTH_PX = 50
# From this width on, the bar shows every list, even one with nothing to choose from.
_ROOMY_WIDTH_PX = 860
_TEXT_FIELD_STRETCH = 13
_LIST_STRETCH = 12
_MOST_ITEM_CHARACTERS = 200
_POPUP_MARGIN_PX = 30
_MOST_POPUP_WIDTH_PX = 700


class _ChoiceList(QComboBox):
    """The values that one field of the filter can take.

    The list `is_needed` if a value is chosen, or if it offers at least `least_offered` values.
    """

    def __init__(self, title_of_all: str, least_offered: int = 2) -> None:
        super().__init__(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.offered: Mapping[Any, str] = {}
        self._title_of_all = title_of_all
        self._least_offered = least_offered

    @property
    def is_needed(self) -> bool:
        return self.currentData() is not None or len(self.offered) >= self._least_offered

    def show_value(self, chosen: Any) -> None:
        """Lists the offered values and selects one, which is added if it is not among them. None stands for all."""
        titles = {None: self._title_of_all, **self.offered}
        titles.setdefault(chosen, str(chosen))
        self.clear()
        for value, title in titles.items():
            self.addItem(one_line(title)[:_MOST_ITEM_CHARACTERS], value)
        self.setCurrentIndex(list(titles).index(chosen))
        wanted_width_px = self.view().sizeHintForColumn(0) + _POPUP_MARGIN_PX
        self.view().setMinimumWidth(min(wanted_width_px, _MOST_POPUP_WIDTH_PX))


class FilterBar(QWidget):
    """Emits `changed` for each new filter, and `failed` with the reason why a typed name or span was refused."""

    changed = Signal()
    failed = Signal(str)

    def __init__(self, history: History[Filter], known_steady_span: Span | None = None) -> None:
        super().__init__()
        self.history = history
        self.title = theme.label("Filter", wrap=False)
        self.name = QLineEdit(placeholderText="All names", clearButtonEnabled=True)
        self.name.setToolTip(theme.tooltip(PATTERN_HELP))
        self.span = QLineEdit(placeholderText="All the time", clearButtonEnabled=True)
        self.span.setToolTip(
            theme.tooltip("A time span such as 1.5s..2s, then Enter. Or drag on the timeline, then T.")
        )
        # The keys are fields of `Filter`. Even a single range is worth offering: it leaves out what ran outside it.
        self.boxes = {
            "nvtx_range": _ChoiceList("All ranges", least_offered=1),
            "pid": _ChoiceList("All processes"),
            "device": _ChoiceList("All devices"),
            "stream": _ChoiceList("All streams"),
        }
        self.steady = theme.button("Steady", "Only the Steady Steps (Ctrl+Shift+Y), without set-up and warm-up")
        self.steady.setCheckable(True)
        # The time of the steady steps, once it has been asked for.
        self.steady_span = known_steady_span
        self.undo = theme.button("Undo", "Undo Filter (Ctrl+Z)")
        self.clear = theme.button("Clear", "Clear Filter (Ctrl+Shift+X)")
        self._lay_out()
        self._connect()
        self._show()

    def _lay_out(self) -> None:
        layout = QHBoxLayout(self)
        layout.setContentsMargins(2, 3, 0, 3)
        layout.setSpacing(4)
        layout.addWidget(self.title)
        layout.addWidget(self.name, _TEXT_FIELD_STRETCH)
        for box in self.boxes.values():
            layout.addWidget(box, _LIST_STRETCH)
        layout.addWidget(self.span, _TEXT_FIELD_STRETCH)
        layout.addWidget(self.steady)
        layout.addWidget(self.undo)
        layout.addWidget(self.clear)
        for field in (self.name, *self.boxes.values(), self.span):
            field.setMinimumWidth(_LEAST_FIELD_WIDTH_PX)

    def _connect(self) -> None:
        pause = QTimer(self, singleShot=True, interval=2 * TYPING_PAUSE_MS)
        pause.timeout.connect(self._try_name)
        self.name.returnPressed.connect(self._read_name)
        self.name.textChanged.connect(lambda: pause.start())
        for field, box in self.boxes.items():
            box.activated.connect(partial(self._on_chosen, field))
        self.span.editingFinished.connect(self._read_span)
        self.span.textChanged.connect(self._on_span_typed)
        self.undo.clicked.connect(lambda: self.step(forwards=False))
        self.clear.clicked.connect(lambda: self.set(Filter()))

    @property
    def filter(self) -> Filter:
        return self.history.current

    def set(self, wanted: Filter) -> None:
        before = self.filter
        self.history.go(wanted)
        self._show()
        if wanted != before:
            self.changed.emit()

    def narrow(self, **conditions: Any) -> None:
        """Sets some fields of the filter, and keeps the others."""
        self.set(replace(self.filter, **conditions))

    def step(self, forwards: bool) -> None:
        """Redoes or undoes a change of the filter."""
        self.history.step(forwards)
        self._show()
        self.changed.emit()

    @property
    def is_steady(self) -> bool:
        return self.steady_span is not None and self.filter.span == self.steady_span

    def toggle_steady(self, trace: Trace | None, tasks: Tasks) -> None:
        """Sets the time span to that of the trace's steady steps, once a task has found them, or else lifts it."""
        self.steady.setChecked(self.is_steady)  # The button shows the filter, and not the click.
        if self.is_steady:
            self.narrow(span=None)
        elif trace:
            tasks.start(self, "Finding the steps", partial(steady_span, trace), self._on_steady_found, slot="steady")

    def _on_steady_found(self, span: Span) -> None:
        self.steady_span = span
        self.narrow(span=span)

    def offer(self, choices: FilterChoices) -> None:
        """Fills the lists with what the session has."""
        self.boxes["nvtx_range"].offered = choices.nvtx_ranges
        self.boxes["pid"].offered = choices.pids
        self.boxes["device"].offered = choices.devices
        self.boxes["stream"].offered = choices.streams
        self._show_boxes()

    def paintEvent(self, event: QPaintEvent) -> None:
        """Tints the bar while a filter is on, since that must not be overlooked."""
        if self.filter:
            with QPainter(self) as painter:
                painter.fillRect(self.rect(), theme.with_alpha(theme.WARNING, 0.35))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._hide_needless()

    def _hide_needless(self) -> None:
        """Hides what can be spared while room is short, as with two sessions side by side."""
        is_roomy = self.width() >= _ROOMY_WIDTH_PX
        self.title.setVisible(is_roomy)
        self.undo.setVisible(is_roomy or self.undo.isEnabled())
        for box in self.boxes.values():
            box.setVisible(is_roomy or box.is_needed)

    def _on_chosen(self, field: str, index: int) -> None:
        self.narrow(**{field: self.boxes[field].itemData(index)})

    def _try_name(self) -> str:
        """Applies the typed name, or returns why that cannot be done. A half-typed expression only marks the field."""
        refusal = ""
        try:
            self.narrow(name=self.name.text().strip())
        except CudaprofError as error:
            refusal = str(error)
        self._mark_name(refusal)
        return refusal

    def _read_name(self) -> None:
        if refusal := self._try_name():
            self.failed.emit(refusal)

    def _mark_name(self, refusal: str) -> None:
        colours = QPalette()  # An empty palette leaves the field as all others are.
        if refusal:
            colours.setColor(QPalette.ColorRole.Text, theme.shades().error_text)
        self.name.setPalette(colours)
        self.name.setToolTip(theme.tooltip(refusal, PATTERN_HELP))

    def _on_span_typed(self, text: str) -> None:
        """Applies an emptied field at once, as after its clear button. A typed span waits for Enter."""
        if not text:
            self.narrow(span=None)

    def _read_span(self) -> None:
        text = self.span.text().strip()
        try:
            self.narrow(span=Span.parse(text) if text else None)
        except CudaprofError as error:
            self.failed.emit(str(error))
            self._show()

    def _show(self) -> None:
        wanted = self.filter
        _show_text(self.name, wanted.name)
        _show_text(self.span, str(wanted.span) if wanted.span else "")
        self.steady.setChecked(self.is_steady)
        self.undo.setEnabled(bool(self.history.past))
        self.clear.setEnabled(bool(wanted))
        self._show_boxes()
        self.update()

    def _show_boxes(self) -> None:
        for field, box in self.boxes.items():
            box.show_value(getattr(self.filter, field))
        self._hide_needless()


def _show_text(field: QLineEdit, text: str) -> None:
    """Sets a field's text, unless it has that text already: the user may be typing in it."""
    if field.text().strip() != text:
        field.setText(text)
        field.setCursorPosition(0)
