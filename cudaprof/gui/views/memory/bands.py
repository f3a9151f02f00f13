"""The layers of the plot of memory over time, and how they are painted on top of each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage

from cudaprof.analysis.memory.categories import Category
from cudaprof.analysis.memory.curve import Sizes
from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.analysis.memory.history import OTHERS, History
from cudaprof.gui.look import colours
from cudaprof.gui.plots.surface import Surface, premultiplied

# Those of kernels, without the red and the orange, which mark failures.
BAND_COLOURS = (0x3F90DA, 0xFFA90E, 0x832DB6, 0x2F9EA3, 0xA96B59, 0xB9AC70, 0x1F5C94, 0xE8897A, 0xC294E0, 0x8F6A00)
_OTHERS_COLOUR = 0x94A4A2
# These have an alpha, so that they recede on a light background and on a dark one.
_RESERVED_COLOUR = 0x667F9CC4
_REST_COLOUR = 0x99808080
_OTHER_PROCESSES_COLOUR = 0x30808080


@dataclass(frozen=True, eq=False)
class Layer:
    """Some bytes at each moment of a history. The colour has an alpha."""

    name: str
    colour: int
    bytes: Sizes


def band_colours(history: History, by: MemoryGrouping) -> dict[str, int]:
    """Returns the colour of each band, from the bottom up. The steadiest come first, or they would ride on the rest."""
    names = [band.name for band in history.bands]
    if by is MemoryGrouping.CATEGORY:  # A category has one colour everywhere.
        names = [category.label for category in Category]
    colour_of = dict(zip(names, BAND_COLOURS, strict=False)) | {OTHERS: _OTHERS_COLOUR}
    steadiest_first = sorted(history.bands, key=lambda band: np.abs(np.diff(band.bytes)).sum() / band.bytes.sum())
    return {band.name: colour_of[band.name] for band in steadiest_first}


def layers_of(history: History, with_outside: bool, colour_of: Mapping[str, int]) -> list[Layer]:
    """Returns the layers from the bottom up, in the order of `colour_of`. What the source does not tell has none."""
    bytes_of = {band.name: band.bytes for band in history.bands}
    ordered = {**colour_of, OTHERS: _OTHERS_COLOUR}
    layers = [Layer(name, rgb | colours.OPAQUE, bytes_of[name]) for name, rgb in ordered.items() if name in bytes_of]
    usage = history.usage
    if usage.reserved_bytes is not None:
        unused = np.maximum(usage.reserved_bytes - usage.allocated_bytes, 0)
        layers.append(Layer("Reserved, but free", _RESERVED_COLOUR, unused))
    if not with_outside:
        return layers
    if usage.rest_of_process_bytes is not None and usage.other_processes_bytes is not None:
        layers.append(Layer("Rest of the process", _REST_COLOUR, usage.rest_of_process_bytes))
        layers.append(Layer("Other processes", _OTHER_PROCESSES_COLOUR, usage.other_processes_bytes))
    elif usage.outside_bytes is not None:
        layers.append(Layer("Rest of the process, and others", _REST_COLOUR, usage.outside_bytes))
    return layers


def paint_stack(surface: Surface, rect: QRectF, layers: Sequence[Layer], shares: NDArray[np.float64]) -> None:
    """Paints the layers. `shares` has a row for each, with its share of the height in each column of pixels."""
    tops = np.cumsum(shares, axis=0).clip(max=1)
    layer_colours = np.array([layer.colour for layer in layers], np.uint32)
    if surface.vector:
        for colour, top, share in zip(layer_colours, tops, np.diff(tops, axis=0, prepend=0), strict=True):
            surface.bars(rect, np.where(share > 0, colour, 0).astype(np.uint32), top, top - share)
        return
    # One image is several times quicker than an image for each layer. Each column is a run of each colour.
    height = max(round(rect.height() * surface.pixel_ratio), 1)
    run_lengths = np.diff(np.rint(tops * height).astype(int), axis=0, prepend=0, append=height)
    columns = shares.shape[1]
    runs = np.tile(premultiplied(np.append(layer_colours, np.uint32(0))), columns)
    pixels = np.ascontiguousarray(np.repeat(runs, run_lengths.T.ravel()).reshape(columns, height).T[::-1])
    surface.painter.drawImage(rect, QImage(pixels.data, columns, height, QImage.Format.Format_ARGB32_Premultiplied))
