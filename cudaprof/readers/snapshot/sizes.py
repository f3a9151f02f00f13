"""Works out the size of a tensor's block, which a history does not tell, by the rules of PyTorch's allocator."""

import bisect

from cudaprof.readers.snapshot.content import Settings

_MEBIBYTE = 1 << 20
# Each block is a multiple of this.
_LEAST_BLOCK_BYTES = 512
# A larger block lies in a segment for large ones, and is split only if more than this would be left over.
_MOST_SMALL_BYTES = _MEBIBYTE
# The divisions of this many MiB also hold for larger sizes.
_LAST_DIVIDED_MEBIBYTES = 1 << 15


class BlockSizes:
    """Follows where free memory ends on one device. A *bound* is the start of a block in use, or a segment's end."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._bounds: list[int] = []

    def add_bound(self, address: int) -> None:
        bisect.insort(self._bounds, address)

    def remove_bound(self, address: int) -> None:
        place = bisect.bisect_left(self._bounds, address)
        if self._bounds[place : place + 1] == [address]:
            del self._bounds[place]

    def block_bytes(self, address: int, requested_bytes: int) -> int:
        """Returns the rounded request, together with the free memory after it if that is not split off."""
        size = self._rounded(requested_bytes)
        place = bisect.bisect_right(self._bounds, address)
        if size <= _MOST_SMALL_BYTES or self._settings.expandable_segments or place == len(self._bounds):
            return size
        room = self._bounds[place] - address
        is_never_split = 0 <= self._settings.max_split_size <= size
        if is_never_split or room - size <= _MOST_SMALL_BYTES:
            return max(size, room)
        return size

    def _rounded(self, size: int) -> int:
        if size <= _LEAST_BLOCK_BYTES:
            return _LEAST_BLOCK_BYTES
        power_of_two = 1 << (size.bit_length() - 1)
        mebibytes = min(max(power_of_two // _MEBIBYTE, 1), _LAST_DIVIDED_MEBIBYTES)
        divisions = self._settings.roundup_power2_divisions.get(str(mebibytes), 0)
        step = _LEAST_BLOCK_BYTES
        if divisions > 1 and size > _LEAST_BLOCK_BYTES * divisions:
            step = power_of_two // divisions
        return (size + step - 1) // step * step
