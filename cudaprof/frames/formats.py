"""Turns the bytes of pixels and vertex attributes into numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudaprof.errors import CudaprofError

Bytes = NDArray[np.uint8]
_SIGNED = ("SNorm", "SInt", "SScaled")
_NORMALISED = ("UNorm", "UNormSRGB", "SNorm", "Depth")
# The bits of each component, from the lowest.
_PACKED = {"R10G10B10A2": (10, 10, 10, 2), "R5G6B5": (5, 6, 5), "R11G11B10": (11, 11, 10), "D24S8": (24, 8)}
_WITH_STENCIL = {"D32S8": "<f4", "D16S8": "<u2"}


@dataclass(frozen=True)
class Format:
    """In RenderDoc's words. `width` is a component's bytes."""

    name: str
    packing: str
    kind: str
    count: int
    width: int
    is_bgra: bool

    @property
    def is_depth(self) -> bool:
        return self.kind == "Depth" and self.packing != "S8"

    @property
    def size_bytes(self) -> int:
        return sum(_PACKED[self.packing]) // 8 if self.packing in _PACKED else self.count * self.width

    @property
    def is_plain_bytes(self) -> bool:
        return (self.packing, self.width) == ("Regular", 1) and self.kind in ("UNorm", "UNormSRGB")

    def decode(self, raw: Bytes) -> NDArray[Any]:
        """The last axis has an element's bytes, and then its components as a shader would see them, but for sRGB."""
        raw = np.ascontiguousarray(raw)
        if self.packing in _WITH_STENCIL:
            size = np.dtype(_WITH_STENCIL[self.packing]).itemsize
            depth = raw[..., :size].copy().view(_WITH_STENCIL[self.packing]) / (0xFFFF if size == 2 else 1)
            return np.asarray(np.concatenate([depth, raw[..., size : size + 1]], axis=-1), np.float32)
        values = self._packed(raw) if self.packing in _PACKED else self._regular(raw)
        return values[..., [2, 1, 0, *range(3, values.shape[-1])]] if self.is_bgra else values

    def _regular(self, raw: Bytes) -> NDArray[Any]:
        if self.packing == "S8" or (self.is_depth and self.width == 3):
            return raw if self.packing == "S8" else self._bits(raw.view("<u4"), 0, 24).astype(np.float32)
        if self.packing != "Regular" or self.width not in (1, 2, 4, 8) or raw.shape[-1] != self.size_bytes:
            raise CudaprofError(f"The format {self.name} cannot be shown.")
        if self.kind == "Float" or (self.is_depth and self.width == 4):
            return raw.view(f"<f{self.width}")
        values: NDArray[Any] = raw.view(f"<{'i' if self.kind in _SIGNED else 'u'}{self.width}")
        if self.kind in _NORMALISED:
            values = np.maximum(values / np.float32(np.iinfo(values.dtype).max), -1, dtype=np.float32)
        return values

    def _packed(self, raw: Bytes) -> NDArray[Any]:
        if raw.shape[-1] != self.size_bytes:
            raise CudaprofError(f"The format {self.name} cannot be shown.")
        whole, widths = raw.view(f"<u{self.size_bytes}"), _PACKED[self.packing]
        values = np.concatenate([self._bits(whole, sum(widths[:n]), bits) for n, bits in enumerate(widths)], axis=-1)
        return values.astype(np.float32) if values.dtype.kind == "f" else values

    def _bits(self, whole: NDArray[Any], first: int, bits: int) -> NDArray[Any]:
        values: NDArray[Any] = (whole >> first & (1 << bits) - 1).astype(np.int64)
        if self.kind == "Float":  # A half without its sign and its last bits.
            return np.asarray(values << 15 - bits, np.uint16).view(np.float16)
        if is_signed := self.kind in _SIGNED:
            values = values - (values >> bits - 1 << bits)
        is_stencil = self.is_depth and first
        return (
            np.maximum(values / ((1 << bits - is_signed) - 1), -1)
            if self.kind in _NORMALISED and not is_stencil
            else values
        )
