import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

from cudaprof.gui.plots.surface import Surface


def test_many_bars_look_the_same_as_an_image_and_as_rectangles(qapp):
    random = np.random.default_rng(0)
    colours = random.choice(np.array([0, 0xFF3F90DA, 0xFFBD1F01], np.uint32), 1000)
    tops = random.random(1000) ** 8

    def painted(vector):
        image = QImage(1000, 200, QImage.Format.Format_RGB32)
        image.fill(0xFFFFFF)
        with QPainter(image) as painter:
            Surface(painter, qapp.palette(), qapp.font(), 1, vector).bars(QRectF(image.rect()), colours, tops, tops / 3)
        return image

    assert painted(vector=False) == painted(vector=True)
