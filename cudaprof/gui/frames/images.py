"""Turns a frame's pictures into Qt's images, and writes them as PNG."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QBuffer
from PySide6.QtGui import QImage

from cudaprof.errors import CudaprofError
from cudaprof.frames.pictures import Picture
from cudaprof.system.files import writing_output

# The highlight's colours, in premultiplied ARGB. The edge is white and black, so that it shows on any colour.
_TINT = 0x40400040
_INNER_EDGE = 0xFFFFFFFF
_OUTER_EDGE = 0xFF000000
# A large picture is shown shrunk, so the edge gains a pixel for every this many pixels of the picture's longer side.
_PIXELS_PER_EDGE_WIDTH = 400


def image_of(picture: Picture) -> QImage:
    """Returns a picture as an opaque image, whatever its alpha channel holds."""
    layout = QImage.Format.Format_ARGB32 if picture.pixels.is_bgra else QImage.Format.Format_RGBA8888
    width, height = picture.size
    return QImage(picture.pixels.shown.data, width, height, layout).convertToFormat(QImage.Format.Format_RGB32)


def highlight_of(covered: NDArray[np.bool_]) -> QImage:
    """Returns a layer that tints and outlines what a draw has `covered`, a mask of height by width."""
    height, width = covered.shape
    edge_px = max(width, height) // _PIXELS_PER_EDGE_WIDTH + 1
    neighbours = _shifted_four_ways(covered, edge_px)
    pixels = covered * np.uint32(_TINT)
    pixels[covered & ~np.all(neighbours, axis=0)] = _INNER_EDGE
    pixels[~covered & np.any(neighbours, axis=0)] = _OUTER_EDGE
    # Without the copy, the image would refer to the array's memory.
    return QImage(pixels.data, width, height, QImage.Format.Format_ARGB32_Premultiplied).copy()


def _shifted_four_ways(mask: NDArray[np.bool_], distance: int) -> list[NDArray[np.bool_]]:
    """Returns four masks, of each pixel's neighbour at `distance` above, below, left and right. Outside is False."""
    padded = np.pad(mask, distance)
    before = slice(None, -2 * distance)
    unshifted = slice(distance, -distance)
    after = slice(2 * distance, None)
    return [padded[before, unshifted], padded[after, unshifted], padded[unshifted, before], padded[unshifted, after]]


def write_png(picture: Picture, path: Path) -> None:
    if picture.why_blank:
        raise CudaprofError(picture.why_blank)
    if path.suffix.lower() != ".png":
        raise CudaprofError(f"{path} must end in .png.")
    encoded = QBuffer()
    image_of(picture).save(encoded, "PNG")  # type: ignore[call-overload]
    with writing_output(path) as file:
        file.write(encoded.data().data())
