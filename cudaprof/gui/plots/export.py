"""A figure as a PNG or SVG file."""

import html
from pathlib import Path

from PySide6.QtCore import QBuffer
from PySide6.QtGui import QFont, QFontInfo, QImage, QPainter
from PySide6.QtSvg import QSvgGenerator

from cudaprof.errors import CudaprofError
from cudaprof.gui.plots.view import FigureView
from cudaprof.system.files import writing_output
from cudaprof.system.progress import Progress

PNG_SCALE = 2


def require_image_name(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg"):
        raise CudaprofError(f"{path} must end in .png or .svg.")


def draw_picture(view: FigureView, path: Path) -> QImage | bytes:
    """Returns what is in view, in the form that `write_picture` takes for this file. Call it on the UI thread."""
    if path.suffix.lower() == ".svg":
        return _draw_svg(view)
    image = QImage(view.drawing.size() * PNG_SCALE, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(PNG_SCALE)
    with QPainter(image) as painter:
        view.render_to(painter, vector=False)
    return image


def _draw_svg(view: FigureView) -> bytes:
    # pyqtgraph's own exporter fails on the paths that recent versions of Qt write, so Qt's generator is used.
    svg_buffer = QBuffer()
    generator = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # The other version, SVG Tiny, cannot clip.
    generator.setOutputDevice(svg_buffer)
    generator.setResolution(view.drawing.logicalDpiX())
    generator.setSize(view.drawing.size())
    generator.setViewBox(view.drawing.rect())
    generator.setTitle(view.figure.title)
    generator.setDescription("Drawn by cudaprof")
    with QPainter(generator) as painter:
        view.render_to(painter, vector=True)
    return _with_known_fonts(bytes(svg_buffer.data().data()), view.look.font)


def _with_known_fonts(svg: bytes, font: QFont) -> bytes:
    """Names the font that the text was measured in, and a fallback. Qt may write an alias that other machines lack."""
    written = f'font-family="{html.escape(font.family())}"'
    wanted = f"font-family=\"'{html.escape(QFontInfo(font).family())}', sans-serif\""
    return svg.replace(written.encode(), wanted.encode())


def write_picture(picture: QImage | bytes, path: Path, progress: Progress) -> None:
    """Writes an image as PNG, or an SVG's text as it is. Any thread may call it."""
    if isinstance(picture, QImage):
        encoded = QBuffer()
        picture.save(encoded, "PNG")  # type: ignore[call-overload]
        picture = bytes(encoded.data().data())
    with writing_output(path) as file:
        file.write(picture)
