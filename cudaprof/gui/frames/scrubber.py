"""The targets after the current event, with the slider that chooses it."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QCheckBox, QComboBox, QHBoxLayout, QSlider, QVBoxLayout, QWidget

from cudaprof.debugger.radix import Radix
from cudaprof.frames.nodes import numbers_text
from cudaprof.frames.pictures import Picture
from cudaprof.frames.replay import Replay
from cudaprof.gui.frames.picture_view import PictureView, highlight_of, image_of
from cudaprof.gui.frames.replaying import Replaying
from cudaprof.gui.look import theme

# What else an event shows waits this long, so that it does not hold up the next picture.
REST_MS = 120
_HINT = "Click a pixel for its value, or double-click it to debug it."


class Scrubber(QWidget):
    """While a picture is on its way, only the latest wish is kept. So a drag shows some pictures, and ends right."""

    came_to_rest = Signal()

    def __init__(self, replaying: Replaying) -> None:
        super().__init__()
        self._replaying, self.radix = replaying, Radix.DECIMAL
        self.picture: Picture | None = None
        self._wanted: tuple[int, str] = (0, "")
        self._is_draw = self._is_fetching = False
        self.resting = QTimer(self, singleShot=True, interval=REST_MS)
        self.view, self.slider = PictureView(), QSlider(Qt.Orientation.Horizontal)
        self.targets = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.targets.setMaximumWidth(170)
        self.highlights, self.fit = QCheckBox("Highlight"), theme.button("Fit", "Fits the picture. The wheel zooms.")
        self.caption, self.value = theme.Line(muted=True), theme.Line()
        self.highlights.setChecked(True)
        self.highlights.setToolTip(theme.tooltip("Marks the pixels that the draw reached, before any test."))
        bar, layout = QHBoxLayout(), QVBoxLayout(self)
        for widget in (self.targets, self.caption, self.highlights, self.fit):
            bar.addWidget(widget, widget is self.caption)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(bar)
        for part in (self.view, self.value, self.slider):
            layout.addWidget(part, part is self.view)
        self.view.show_image(QImage(), "Replaying the frame…")

        self.targets.textActivated.connect(self.show_target)
        self.fit.clicked.connect(self.view.fit)
        self.highlights.toggled.connect(self._highlight)
        self.view.pointed.connect(self.show_value)
        self.view.picked.connect(self.show_value)
        self.view.zoomed.connect(self._show_caption)
        self.resting.timeout.connect(self.came_to_rest)
        self.resting.timeout.connect(self._highlight)

    def show_event(self, event: int, is_draw: bool) -> None:
        self._wanted, self._is_draw = (event, self._wanted[1]), is_draw
        self._fetch()

    def show_target(self, target: str) -> None:
        self._wanted = self._wanted[0], target
        self._fetch()

    def _fetch(self) -> None:
        self.resting.stop()
        self._replaying.drop("highlight", "pixel")
        if self._is_fetching:
            return
        self._is_fetching, wanted = True, self._wanted

        def read(replay: Replay) -> tuple[Picture, QImage, str]:
            picture = replay.picture(*wanted)
            return picture, image_of(picture), picture.why_blank

        def show(found: tuple[Picture | None, QImage, str]) -> None:
            self._is_fetching, self.picture = False, found[0]
            self._fetch() if wanted != self._wanted else self.resting.start()
            self.view.show_image(*found[1:])
            self._show_targets()
            self._show_caption()
            self.show_value()

        self._replaying.ask("picture", read, show, lambda why: show((None, QImage(), why)))

    def _show_targets(self) -> None:
        titles = list(self.picture.targets) if self.picture else []
        with QSignalBlocker(self.targets):
            if titles != [self.targets.itemText(at) for at in range(self.targets.count())]:
                self.targets.clear()
                self.targets.addItems(titles)
            self.targets.setCurrentText(self.picture.target if self.picture else "")

    def _show_caption(self) -> None:
        picture = self.picture
        grey = "Black {:.6g}, white {:.6g}; ".format(*picture.range) if picture and picture.range else ""
        self.caption.setText(f"{grey}{picture.caption}, {self.view.scale:.0%}" if picture else "")
        self.caption.setToolTip(theme.tooltip(self.caption.text()))

    def _highlight(self) -> None:
        picture = self.picture
        self._replaying.drop("highlight")
        self.view.show_highlight(QImage())
        is_target = picture and not picture.target.startswith("Texture") and not self._is_fetching
        if picture and is_target and self._is_draw and self.highlights.isChecked():
            self._replaying.ask(
                "highlight",
                lambda replay: highlight_of(replay.coverage(picture)),
                self.view.show_highlight,
                self.value.setText,
            )

    def show_value(self) -> None:
        picture, pixel = self.picture, self.view.under_pointer or self.view.chosen
        if not picture or not pixel or picture.why_blank or not self.view.image.valid(*pixel):
            self.value.setText(_HINT if picture else "")
            return

        def show(values: Sequence[float]) -> None:
            text = numbers_text(values, self.radix)
            if picture.format.is_plain_bytes:
                stored = numbers_text([round(255 * each) for each in values], self.radix)
                text = f"{stored} = {', '.join(f'{each:.3f}' for each in values)}"
            self.value.setText(f"Pixel {self.radix.show(pixel)}: {text}")

        read = partial(Replay.pixel, picture=picture, x=pixel[0], y=pixel[1])
        if picture.raw is None:
            self._replaying.ask("pixel", read, show, self.value.setText)
        else:
            show(read(self._replaying.replay))
