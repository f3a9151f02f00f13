"""A figure as a PNG or SVG file."""

from PySide6.QtCore import QBuffer, QRect, QRectF, QSize
from PySide6.QtGui import QFont, QImage, QPaintDevice, QPainter, QPalette
from PySide6.QtSvg import QSvgGenerator

from cudaprof.gui.plots.figure import Figure
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.plots.viewport import Viewport

PNG_SCALE = 2


def picture(
    figure: Figure, viewport: Viewport, size: QSize, palette: QPalette, font: QFont, as_svg: bool
) -> QImage | bytes:
    def paint(device: QPaintDevice, ratio: float) -> None:
        with QPainter(device) as painter:
            surface = Surface(painter, palette, font, ratio, as_svg)
            figure.paint(surface, QRectF(0, 0, size.width(), size.height()), viewport)

    image = QImage(QSize(1, 1) if as_svg else size * PNG_SCALE, QImage.Format.Format_RGB32)
    if not as_svg:
        image.setDevicePixelRatio(PNG_SCALE)
        paint(image, PNG_SCALE)
        return image
    text, generator = QBuffer(), QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # The smaller profile cannot clip.
    generator.setOutputDevice(text)
    generator.setResolution(image.logicalDpiX())
    generator.setSize(size)
    generator.setViewBox(QRect(0, 0, size.width(), size.height()))
    generator.setTitle(figure.title)
    generator.setDescription("Drawn by cudaprof")
    paint(generator, 1)
    return bytes(text.data().data())
