"""The part of a figure that is in view, with its history and the user's marks."""

import math

import numpy as np
from PySide6.QtCore import QRectF

from cudaprof.gui.plots.navigation import Domain as Domain
from cudaprof.gui.plots.navigation import Stretch as Stretch
from cudaprof.gui.state.history import History
from cudaprof.trace.arrays import Times


class Viewport:
    def __init__(self, domain: Domain | None = None) -> None:
        self.domain = domain or Domain((0, 1), (0, 1), 1)
        self.history = History(self.domain.home)
        self.scroll_px = 0
        self.cursor: float | None = None
        self.measured: Stretch | None = None

    @property
    def start(self) -> float:
        return self.history.current[0]

    @property
    def end(self) -> float:
        return self.history.current[1]

    @property
    def width(self) -> float:
        return self.end - self.start

    def show(self, start: float, end: float, gesture: str = "") -> None:
        first, last = self.domain.extent
        width = min(max(end - start, self.domain.least), last - first)
        start = min(max((start + end - width) / 2, first), last - width)
        self.history.go((start, start + width), gesture)

    def zoom(self, factor: float, about: float) -> None:
        factor = min(factor, self.width / min(self.domain.least, self.width))
        self.show(about - (about - self.start) / factor, about + (self.end - about) / factor, "zoom")

    def pan(self, share: float) -> None:
        self.show(self.start + share * self.width, self.end + share * self.width, "pan")

    def x_of(self, value: float, area: QRectF) -> float:
        """Far outside the area it is only roughly right, since Qt cannot paint at any distance."""
        return area.x() + min(max((value - self.start) / self.width, -0.02), 1.02) * area.width()

    def value_at(self, x: float, area: QRectF) -> float:
        return self.start + (x - area.x()) / max(area.width(), 1) * self.width

    def edges(self, columns: int) -> Times:
        """On a grid that does not move with the view, so that a dense plot does not shimmer as it is panned."""
        step = float(f"{self.width / columns:.9g}")
        first = math.floor(self.start / step + 0.5)
        return np.asarray(np.floor((first + np.arange(columns + 1)) * step), np.int64)
