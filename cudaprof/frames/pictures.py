"""A render target or a texture, as it is after one event of a frame, read from the answer of RenderDoc's helper."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cudaprof.errors import CudaprofError
from cudaprof.frames.formats import Bytes, Format
from cudaprof.frames.helper.protocol import Answer

# The values that are shown as black and as white.
Range = tuple[float, float]

_UNIT_RANGE = (0.0, 1.0)
_SHOWN_CHANNELS = 4
_COLOUR_CHANNELS = 3
# Multiplying a byte by this repeats it in red, green and blue.
_TO_GREY = np.uint32(0x010101)
_UNREAD = (
    "RenderDoc reads only zeros from this multisampled image, as it may on OpenGL whatever that holds. "
    "Look at the one that it is resolved into."
)


@dataclass(frozen=True, eq=False)
class Pixels:
    """An image's content, with the top row first.

    Both arrays are indexed by row, column and byte. `shown` has four bytes a pixel: RGB or BGR, and one that is unused.
    Depths and integers are scaled from `range`. `raw` has each pixel's stored bytes. If `raw` is None, the helper
    must be asked for each pixel's value.
    """

    shown: Bytes
    is_bgra: bool = False
    raw: Bytes | None = None
    range: Range | None = None


@dataclass(frozen=True, eq=False)
class Picture:
    """One of an event's images. `target` is its title, and `targets` are the titles of all the event's images.

    `is_input` is true for a texture that a shader has bound. An unreadable image is black, and `why_blank` says why.
    """

    event: int
    target: str
    targets: tuple[str, ...]
    is_input: bool
    caption: str
    format: Format
    is_stored_bottom_up: bool
    pixels: Pixels
    why_blank: str

    @classmethod
    def read(cls, event: int, answer: Answer) -> Self:
        width, height = answer["size"]
        format = Format(**answer["format"])
        caption = f"{answer['name']}, {width}×{height} {format.name}"
        if answer["samples"] > 1:
            caption += f", the first of {answer['samples']} samples"
        why_blank = ""
        try:
            pixels = _read_pixels(answer, format)
        except CudaprofError as error:
            pixels = Pixels(np.zeros((height, width, _SHOWN_CHANNELS), np.uint8))
            why_blank = str(error)
        return cls(
            event=event,
            target=answer["target"],
            targets=tuple(answer["targets"]),
            is_input=answer["is_input"],
            caption=caption,
            format=format,
            is_stored_bottom_up=answer["bottom_up"],
            pixels=pixels,
            why_blank=why_blank,
        )

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height."""
        height, width, _channels = self.pixels.shown.shape
        return width, height

    def require_inside(self, x: int, y: int) -> None:
        width, height = self.size
        if not (0 <= x < width and 0 <= y < height):
            raise CudaprofError(f"The pixel {x},{y} lies outside {self.caption}.")


def _read_pixels(answer: Answer, format: Format) -> Pixels:
    if answer["is_unread"]:
        raise CudaprofError(_UNREAD)
    width, height = answer["size"]
    data = np.frombuffer(answer["bytes"], np.uint8)
    if len(data) == 0 or len(data) % (width * height) != 0:  # Such as a compressed format.
        raise CudaprofError(format.why_not_shown)
    raw = data.reshape(height, width, -1)
    if "range" in answer:  # A depth image that RenderDoc has already drawn in grey, with the top row first.
        return Pixels(_with_four_channels(raw), range=tuple(answer["range"]))
    if answer["bottom_up"]:
        raw = raw[::-1]
    if format.is_plain_bytes:
        return Pixels(_with_four_channels(raw), is_bgra=format.is_bgra, raw=raw)
    return _decoded(raw, format)


def _decoded(raw: Bytes, format: Format) -> Pixels:
    """Shows depths and integers from their least value (black) to their greatest (white). Clips colours to 0-1."""
    channel_count = 1 if format.is_depth else _COLOUR_CHANNELS
    values = format.decode(raw)[..., :channel_count]
    is_colour = values.dtype.kind == "f" and not format.is_depth
    if is_colour:
        return Pixels(_as_levels(values, _UNIT_RANGE), raw=raw)
    low = float(values.min())
    high = float(values.max())
    shown_range = (low, high) if low < high else _UNIT_RANGE
    return Pixels(_as_levels(values, shown_range), raw=raw, range=shown_range)


def _as_levels(values: NDArray[Any], shown_range: Range) -> Bytes:
    """Maps `shown_range` onto the bytes 0-255. The steps reuse one array, since a picture is large."""
    low, high = shown_range
    with np.errstate(invalid="ignore", over="ignore"):
        levels = np.subtract(values, low, dtype=np.float32)
        levels *= 255 / (high - low)
        levels += 0.5  # So that the cast rounds.
        levels.clip(0, 255, out=levels)
        return _with_four_channels(levels.astype(np.uint8))


def _with_four_channels(image: Bytes) -> Bytes:
    """Returns the image with four channels. A single channel becomes grey, and two or three are padded with zeros."""
    height, width, channel_count = image.shape
    if channel_count == _SHOWN_CHANNELS:
        return np.ascontiguousarray(image)
    if channel_count == 1:
        return (image.astype(np.uint32) * _TO_GREY).view(np.uint8)
    shown = np.zeros((height, width, _SHOWN_CHANNELS), np.uint8)
    for channel in range(channel_count):  # This is faster than copying all channels at once.
        shown[..., channel] = image[..., channel]
    return shown
