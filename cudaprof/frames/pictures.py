"""A target or a texture as it is after some event."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cudaprof.errors import CudaprofError
from cudaprof.frames.engine import Answer
from cudaprof.frames.formats import Bytes, Format

_UNREAD = (
    "RenderDoc reads only zeros from this multisampled image, as it may on OpenGL whatever that holds. "
    "Look at the one that it is resolved into."
)


@dataclass(frozen=True, eq=False)
class Picture:
    """Rows count from the top. `shown` is BGRX or RGBX. Depth is grey, from black to white over `range`.

    `raw` has each pixel's bytes, unless they have to be asked for one by one. If it cannot be read, `why_blank`.
    """

    event: int
    target: str
    targets: tuple[str, ...]
    caption: str
    format: Format
    shown: Bytes
    is_bgra: bool = False
    raw: Bytes | None = None
    range: tuple[float, float] | None = None
    bottom_up: bool = False
    why_blank: str = ""

    @classmethod
    def read(cls, event: int, answer: Answer) -> Self:
        (width, height), format = answer["size"], Format(**answer["format"])
        samples = f", the first of {answer['samples']} samples" * (answer["samples"] > 1)
        known = (
            event,
            answer["target"],
            tuple(answer["targets"]),
            f"{answer['name']}, {width}×{height} {format.name}{samples}",
        )
        data, bottom_up = np.frombuffer(answer["bytes"], np.uint8), answer["bottom_up"]
        try:
            if answer["is_unread"]:
                raise CudaprofError(_UNREAD)
            if not len(data) or len(data) % (width * height):
                raise CudaprofError(f"The format {format.name} cannot be shown.")
            raw = data.reshape(height, width, -1)
            if "range" in answer:
                return cls(*known, format, _padded(raw), range=tuple(answer["range"]), bottom_up=bottom_up)
            raw = raw[::-1] if bottom_up else raw
            if format.is_plain_bytes:
                return cls(*known, format, _padded(raw), format.is_bgra, raw, bottom_up=bottom_up)
            shown, extent = _scaled(raw, format)
            return cls(*known, format, shown, raw=raw, range=extent, bottom_up=bottom_up)
        except CudaprofError as error:
            return cls(*known, format, np.zeros((height, width, 4), np.uint8), why_blank=str(error))

    @property
    def size(self) -> tuple[int, int]:
        return self.shown.shape[1], self.shown.shape[0]

    def require_inside(self, x: int, y: int) -> None:
        if not (0 <= x < self.size[0] and 0 <= y < self.size[1]):
            raise CudaprofError(f"The pixel {x},{y} lies outside {self.caption}.")


def _padded(channels: Bytes) -> Bytes:
    if channels.shape[2] == 4:
        return np.ascontiguousarray(channels)
    if channels.shape[2] == 1:
        return (channels.astype(np.uint32) * np.uint32(0x010101)).view(np.uint8)
    shown = np.zeros((*channels.shape[:2], 4), np.uint8)
    for at in range(channels.shape[2]):
        shown[..., at] = channels[..., at]
    return shown


def _scaled(raw: Bytes, format: Format) -> tuple[Bytes, tuple[float, float] | None]:
    """Depths and whole numbers are spread over their own range. Colours are cut off at 0 and 1."""
    values = format.decode(raw)[..., : 1 if format.is_depth else 3]
    is_spread, extent = format.is_depth or values.dtype.kind != "f", (0.0, 1.0)
    if is_spread and (low := float(values.min())) < (high := float(values.max())):
        extent = low, high
    with np.errstate(invalid="ignore", over="ignore"):
        levels = np.subtract(values, extent[0], dtype=np.float32)
        levels *= 255 / (extent[1] - extent[0])
        levels += 0.5
        return _padded(levels.clip(0, 255, out=levels).astype(np.uint8)), extent if is_spread else None
