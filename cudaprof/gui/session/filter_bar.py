"""The one filter of a session's views, with its history."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QLineEdit, QWidget

from cudaprof.analysis.query.filtering import FilterChoices
from cudaprof.errors import CudaprofError
from cudaprof.gui.look import theme
from cudaprof.gui.panes.pane import TYPING_PAUSE_MS
from cudaprof.gui.state.history import History
from cudaprof.results.units import one_line
from cudaprof.trace.filter import Filter, Span

_ALL = {"nvtx_range": "All ranges", "pid": "All processes", "device": "All devices", "stream": "All streams"}
_LEAST_WIDTH = 50
_ROOMY_WIDTH = 860


class FilterBar(QWidget):
    changed = Signal()
    failed = Signal(str)

    def __init__(self, history: History[Filter]) -> None:
        super().__init__()
        self.history = history
        self._offered: dict[str, dict[Any, str]] = {key: {} for key in _ALL}
        self.name = QLineEdit(placeholderText="All names", clearButtonEnabled=True)
        self.name.setToolTip(theme.tooltip('Words that a name must hold, or an "exact name" in quotes.'))
        self.span = QLineEdit(placeholderText="All the time", clearButtonEnabled=True)
        self.span.setToolTip(
            theme.tooltip("A time span such as 1.5s..2s, then Enter. Or drag on the timeline, then T.")
        )
        self.boxes = {key: self._box(key) for key in _ALL}
        self.undo = theme.button("Undo", "Undo Filter (Ctrl+Z)")
        self.clear = theme.button("Clear", "Clear Filter (Ctrl+Shift+X)")
        self.title = theme.label("Filter", wrap=False)

        layout = QHBoxLayout(self)
        layout.setContentsMargins(2, 3, 0, 3)
        layout.setSpacing(4)
        layout.addWidget(self.title)
        for field, stretch in ((self.name, 5), *((box, 3) for box in self.boxes.values()), (self.span, 5)):
            field.setMinimumWidth(_LEAST_WIDTH)
            layout.addWidget(field, stretch)
        layout.addWidget(self.undo)
        layout.addWidget(self.clear)

        pause = QTimer(self, singleShot=True, interval=2 * TYPING_PAUSE_MS)
        pause.timeout.connect(lambda: self.narrow(name=self.name.text().strip()))
        self.name.textChanged.connect(lambda: pause.start())
        self.span.editingFinished.connect(self._read_span)
        self.span.textChanged.connect(lambda text: None if text else self.narrow(span=None))
        self.undo.clicked.connect(lambda: self.step(forwards=False))
        self.clear.clicked.connect(lambda: self.set(Filter()))
        self._show()

    def _box(self, key: str) -> QComboBox:
        box = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.activated.connect(lambda index: self.narrow(**{key: box.itemData(index)}))
        return box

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
        self.set(replace(self.filter, **conditions))

    def step(self, forwards: bool) -> None:
        self.history.step(forwards)
        self._show()
        self.changed.emit()

    def offer(self, choices: FilterChoices) -> None:
        self._offered = {
            "nvtx_range": choices.nvtx_ranges,
            "pid": choices.pids,
            "device": choices.devices,
            "stream": choices.streams,
        }
        self._show_boxes()

    def paintEvent(self, event: QPaintEvent) -> None:
        """A filter that is on must not be overlooked."""
        if self.filter:
            with QPainter(self) as painter:
                painter.fillRect(self.rect(), theme.with_alpha(theme.WARNING, 0.35))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._hide_needless()

    def _hide_needless(self) -> None:
        """Where room is short, as side by side, lists with nothing to choose from give way."""
        for key, box in self.boxes.items():
            least = 1 if key == "nvtx_range" else 2
            box.setVisible(self.width() >= _ROOMY_WIDTH or box.currentIndex() > 0 or len(self._offered[key]) >= least)

    def _read_span(self) -> None:
        try:
            self.narrow(span=Span.parse(text) if (text := self.span.text().strip()) else None)
        except CudaprofError as error:
            self.failed.emit(str(error))
            self._show()

    def _show(self) -> None:
        wanted = self.filter
        for field, text in ((self.name, wanted.name), (self.span, str(wanted.span or ""))):
            if field.text().strip() != text:
                field.setText(text)
                field.setCursorPosition(0)
        self._show_boxes()
        self.undo.setEnabled(bool(self.history.past))
        self.clear.setEnabled(bool(wanted))
        self.update()

    def _show_boxes(self) -> None:
        for key, box in self.boxes.items():
            value = getattr(self.filter, key)
            offered = {None: _ALL[key], **self._offered[key]}
            offered.setdefault(value, str(value))
            box.clear()
            for each, title in offered.items():
                box.addItem(one_line(title)[:200], each)
            box.setCurrentIndex(list(offered).index(value))
            box.view().setMinimumWidth(min(box.view().sizeHintForColumn(0) + 30, 700))
        self._hide_needless()
