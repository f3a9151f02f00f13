"""Turns the bytes of pixels and vertex attributes into numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudaprof.errors import CudaprofError

Bytes = NDArray[np.uint8]

_SIGNED_KINDS = ("SNorm", "SInt", "SScaled")
# In these kinds, integers stand for fractions from 0 to 1, or from -1 to 1 if signed.
_NORMALISED_KINDS = ("UNorm", "UNormSRGB", "SNorm", "Depth")
# The bits of each component, from the lowest.
_PACKED_BITS = {"R10G10B10A2": (10, 10, 10, 2), "R5G6B5": (5, 6, 5), "R11G11B10": (11, 11, 10), "D24S8": (24, 8)}
# The type of a depth that is followed by a byte of stencil.
_DEPTH_BEFORE_STENCIL: dict[str, np.dtype[Any]] = {"D32S8": np.dtype("<f4"), "D16S8": np.dtype("<u2")}
_BITS_OF_UNSIGNED_HALF = 15


@dataclass(frozen=True)
class Format:
    """How an element (a pixel, or one attribute of a vertex) is stored. `packing` and `kind` are RenderDoc's names.

    With the `packing` "Regular", an element has `count` components of one `kind`, each of `width` bytes.
    """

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
        if self.packing in _PACKED_BITS:
            return sum(_PACKED_BITS[self.packing]) // 8
        return self.count * self.width

    @property
    def is_plain_bytes(self) -> bool:
        """True if each component is a byte that can be shown as it is."""
        return self.packing == "Regular" and self.width == 1 and self.kind in ("UNorm", "UNormSRGB")

    @property
    def why_not_shown(self) -> str:
        return f"The format {self.name} cannot be shown."

    def decode(self, raw: Bytes) -> NDArray[Any]:
        """Replaces the last axis, an element's bytes, by its components as a shader sees them. sRGB is not undone."""
        raw = np.ascontiguousarray(raw)
        if self.packing in _DEPTH_BEFORE_STENCIL:
            return _depth_and_stencil(raw, _DEPTH_BEFORE_STENCIL[self.packing])
        if self.packing == "S8":  # Only a byte of stencil.
            return raw
        if self.packing in _PACKED_BITS:
            values = self._decode_packed(raw)
        elif self.is_depth and self.width == 3:  # These 24 bits are stored in 32.
            values = self._component(raw.view("<u4"), first_bit=0, bits=24).astype(np.float32)
        else:
            values = self._decode_regular(raw)
        if self.is_bgra:
            red_first = [2, 1, 0, *range(3, values.shape[-1])]
            return values[..., red_first]
        return values

    def _decode_regular(self, raw: Bytes) -> NDArray[Any]:
        if self.packing != "Regular" or self.width not in (1, 2, 4, 8) or raw.shape[-1] != self.size_bytes:
            raise CudaprofError(self.why_not_shown)
        if self.kind == "Float" or (self.is_depth and self.width == 4):
            return raw.view(f"<f{self.width}")
        code = "i" if self.kind in _SIGNED_KINDS else "u"
        values: NDArray[Any] = raw.view(f"<{code}{self.width}")
        if self.kind in _NORMALISED_KINDS:
            largest = np.float32(np.iinfo(values.dtype).max)
            # The lowest signed number, such as -128, would come out below -1.
            values = np.maximum(values / largest, -1, dtype=np.float32)
        return values

    def _decode_packed(self, raw: Bytes) -> NDArray[Any]:
        if raw.shape[-1] != self.size_bytes:
            raise CudaprofError(self.why_not_shown)
        words = raw.view(f"<u{self.size_bytes}")
        components = []
        first_bit = 0
        for bits in _PACKED_BITS[self.packing]:
            components.append(self._component(words, first_bit, bits))
            first_bit += bits
        values = np.concatenate(components, axis=-1)
        return values.astype(np.float32) if values.dtype.kind == "f" else values

    def _component(self, words: NDArray[Any], first_bit: int, bits: int) -> NDArray[Any]:
        """Returns the component that lies in some bits of each word."""
        mask = (1 << bits) - 1
        values: NDArray[Any] = ((words >> first_bit) & mask).astype(np.int64)
        if self.kind == "Float":  # A packed float is a half without its sign and its lowest bits.
            return np.asarray(values << (_BITS_OF_UNSIGNED_HALF - bits), np.uint16).view(np.float16)
        largest = mask
        if self.kind in _SIGNED_KINDS:  # In two's complement, the upper half of the values is negative.
            largest = mask // 2
            values = np.where(values > largest, values - (1 << bits), values)
        is_stencil = self.is_depth and first_bit > 0
        if self.kind in _NORMALISED_KINDS and not is_stencil:
            values = np.maximum(values / largest, -1)
        return values


def _depth_and_stencil(raw: Bytes, depth_type: np.dtype[Any]) -> NDArray[Any]:
    depth_bytes = depth_type.itemsize
    depth = raw[..., :depth_bytes].copy().view(depth_type)
    if depth_type.kind == "u":
        depth = depth / np.iinfo(depth_type).max
    stencil = raw[..., depth_bytes : depth_bytes + 1]
    return np.asarray(np.concatenate([depth, stencil], axis=-1), np.float32)
