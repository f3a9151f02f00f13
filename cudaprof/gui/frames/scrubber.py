"""The render targets as the current event leaves them, with the slider that chooses the event."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QCheckBox, QComboBox, QHBoxLayout, QSlider, QVBoxLayout, QWidget

from cudaprof.debugger.radix import Radix
from cudaprof.frames.nodes import numbers_text
from cudaprof.frames.pictures import Picture
from cudaprof.frames.replay import Replay
from cudaprof.gui.frames.images import highlight_of, image_of
from cudaprof.gui.frames.picture_view import PictureView, PixelPlace
from cudaprof.gui.frames.replaying import Replaying, Slot
from cudaprof.gui.look import design, theme

# An event's highlight and details are fetched only after this pause, so that they do not hold up the next picture.
_REST_MS = 120
_WIDEST_TARGET_LIST_PX = 170
_HINT = "Click a pixel for its value, or double-click it to debug it."


@dataclass(frozen=True)
class _Wish:
    """Names the picture that is to be shown. An empty `target` means the event's first render target."""

    event: int = 0
    target: str = ""


@dataclass(frozen=True)
class _Fetched:
    """A picture with its image, or the reason why there is nothing to see."""

    picture: Picture | None
    image: QImage
    why_empty: str


class Scrubber(QWidget):
    """Shows an event's `picture`. `came_to_rest` is emitted once the wanted picture has stayed for a moment.

    While a picture is on its way, only the latest `_Wish` is kept. So a drag skips events, but shows its last one.
    """

    came_to_rest = Signal()

    def __init__(self, replaying: Replaying) -> None:
        super().__init__()
        self.picture: Picture | None = None
        self._replaying = replaying
        self._radix = Radix.DECIMAL
        self._wish = _Wish()
        self._is_draw = False
        self._is_fetching = False

        self.resting = QTimer(self, singleShot=True, interval=_REST_MS)
        self.resting.timeout.connect(self.came_to_rest)
        self.resting.timeout.connect(self._show_highlight)
        self.targets = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.targets.setMaximumWidth(_WIDEST_TARGET_LIST_PX)
        self.targets.textActivated.connect(self.show_target)
        self.caption = theme.Line(muted=True)
        self.highlights = QCheckBox("Highlight")
        self.highlights.setChecked(True)
        self.highlights.setToolTip(theme.tooltip("Marks the pixels that the draw reached, before any test."))
        self.highlights.toggled.connect(self._show_highlight)
        self.view = PictureView()
        self.view.show_image(QImage(), "Replaying the frame…")
        self.view.pointed.connect(self._show_value)
        self.view.picked.connect(self._show_value)
        self.view.zoomed.connect(self._show_caption)
        self.fit = theme.button("Fit", "Fits the picture. The wheel zooms.")
        self.fit.clicked.connect(self.view.fit)
        self.value = theme.Line()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self._lay_out()

    def show_event(self, event: int, is_draw: bool) -> None:
        self._wish = replace(self._wish, event=event)
        self._is_draw = is_draw
        self._fetch()

    def show_target(self, target: str) -> None:
        self._wish = replace(self._wish, target=target)
        self._fetch()

    def set_radix(self, radix: Radix) -> None:
        self._radix = radix
        self._show_value()

    def _lay_out(self) -> None:
        bar = QHBoxLayout()
        bar.addWidget(self.targets)
        bar.addStretch()
        bar.addWidget(self.highlights)
        bar.addWidget(self.fit)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(design.TIGHT_PX, 0, design.TIGHT_PX, 0)
        layout.addLayout(bar)
        layout.addWidget(self.caption)
        layout.addWidget(self.view, stretch=1)
        layout.addWidget(self.value)
        layout.addWidget(self.slider)

    def _fetch(self) -> None:
        self.resting.stop()
        self._replaying.drop(Slot.HIGHLIGHT, Slot.PIXEL)
        if self._is_fetching:  # `_on_fetched` will fetch the newer wish.
            return
        self._is_fetching = True
        wish = self._wish

        def read(replay: Replay) -> _Fetched:
            picture = replay.picture(wish.event, wish.target)
            return _Fetched(picture, image_of(picture), picture.why_blank)

        def on_failure(why: str) -> None:
            self._on_fetched(wish, _Fetched(None, QImage(), why))

        self._replaying.ask(Slot.PICTURE, read, partial(self._on_fetched, wish), on_failure)

    def _on_fetched(self, wish: _Wish, fetched: _Fetched) -> None:
        self._is_fetching = False
        self.picture = fetched.picture
        if wish == self._wish:
            self.resting.start()
        else:
            self._fetch()
        self.view.show_image(fetched.image, fetched.why_empty)
        self._show_targets()
        self._show_caption()
        self._show_value()

    def _show_targets(self) -> None:
        titles = list(self.picture.targets) if self.picture else []
        listed_titles = [self.targets.itemText(index) for index in range(self.targets.count())]
        with QSignalBlocker(self.targets):
            if titles != listed_titles:
                self.targets.clear()
                self.targets.addItems(titles)
            if self.picture:
                self.targets.setCurrentText(self.picture.target)

    def _show_caption(self) -> None:
        text = _caption(self.picture, self.view.scale) if self.picture else ""
        self.caption.setText(text)
        self.caption.setToolTip(theme.tooltip(text))

    def _show_highlight(self) -> None:
        self._replaying.drop(Slot.HIGHLIGHT)
        self.view.show_highlight(QImage())
        picture = self.picture
        # An input is a texture that the draw reads, so it has no highlight.
        if not picture or picture.is_input or self._is_fetching:
            return
        if self._is_draw and self.highlights.isChecked():
            self._replaying.ask(
                Slot.HIGHLIGHT,
                lambda replay: highlight_of(replay.coverage(picture)),
                self.view.show_highlight,
                self.value.setText,
            )

    def _show_value(self) -> None:
        """Shows the value of the pixel under the pointer, or else of the chosen one."""
        picture = self.picture
        pixel = self.view.under_pointer or self.view.chosen
        if not picture:
            self.value.setText("")
            return
        if not pixel or picture.why_blank or not self.view.image.valid(*pixel):
            self.value.setText(_HINT)
            return

        def read(replay: Replay) -> Sequence[float]:
            return replay.pixel(picture, *pixel)

        def show(values: Sequence[float]) -> None:
            self.value.setText(_pixel_text(picture, pixel, values, self._radix))

        if picture.pixels.raw is None:
            self._replaying.ask(Slot.PIXEL, read, show, self.value.setText)
        else:  # The picture brought its raw values, so this asks RenderDoc nothing and may run on the UI thread.
            show(read(self._replaying.replay))


def _caption(picture: Picture, scale: float) -> str:
    text = f"{picture.caption}, {scale:.0%}"
    if picture.pixels.range:  # The values that are shown as black and as white.
        black, white = picture.pixels.range
        return f"Black {black:.6g}, white {white:.6g}; {text}"
    return text


def _pixel_text(picture: Picture, pixel: PixelPlace, values: Sequence[float], radix: Radix) -> str:
    """Returns a pixel's place and value. Plain bytes are given both as stored and as fractions."""
    if picture.format.is_plain_bytes:
        stored = numbers_text([round(255 * value) for value in values], radix)
        fractions = ", ".join(f"{value:.3f}" for value in values)
        text = f"{stored} = {fractions}"
    else:
        text = numbers_text(values, radix)
    return f"Pixel {radix.show(pixel)}: {text}"
