"""Tells the life of each segment and tensor of one device, from its history and its final state.

A history may begin late, or have lost its oldest events. So it is first undone, which gives the state before it, and
then replayed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from cudaprof.readers.snapshot.content import Block, Entry, Frames, Segment, Settings
from cudaprof.readers.snapshot.sizes import BlockSizes

_ALLOCATED = "active_allocated"
_INACTIVE = "inactive"


@dataclass(slots=True)
class Life:
    """A segment or a tensor, with the numbers of the events that began and ended it."""

    address: int
    bytes: int
    frames: Frames = None
    first: int | None = None
    last: int | None = None
    # Whether `bytes` is still the size that was asked for, and not that of the block.
    is_request: bool = False


class DeviceHistory:
    """Has all `segments` and `tensors` once it is made. Expandable segments are left out, since they change size.

    A tensor ends when its free is *requested*. Other streams may go on using its block until the free is *completed*.
    """

    def __init__(self, segments: Sequence[Segment], entries: Sequence[Entry], settings: Settings) -> None:
        self._sizes = BlockSizes(settings)
        # These three hold the state at the event that has been reached, by address.
        self._segments: dict[int, Life] = {}
        self._tensors: dict[int, Life] = {}
        self._blocks_in_use: set[int] = set()

        self._take_final_state(segments)
        final_tensors = dict(self._tensors)
        for entry in reversed(entries):
            self._undo(entry)
        self._settle_first_state()
        self.segments = list(self._segments.values())
        self.tensors = list(self._tensors.values())
        for number, entry in enumerate(entries):
            self._replay(number, entry)
        for address, tensor in self._tensors.items():
            if address in final_tensors:  # Its size is then known for certain.
                tensor.bytes = final_tensors[address].bytes
                tensor.frames = tensor.frames or final_tensors[address].frames

    def _take_final_state(self, segments: Sequence[Segment]) -> None:
        for segment in segments:
            if not segment.is_expandable:
                self._segments[segment.address] = Life(segment.address, segment.total_size, segment.frames)
            address = segment.address
            for block in segment.blocks:
                if block.state == _ALLOCATED:
                    self._tensors[address] = Life(address, block.size, _frames_of(block))
                if block.state != _INACTIVE:
                    self._blocks_in_use.add(address)
                address += block.size

    def _undo(self, entry: Entry) -> None:
        match entry.action:
            case "alloc":
                self._tensors.pop(entry.addr, None)
                self._blocks_in_use.discard(entry.addr)
            case "free_requested":
                self._tensors[entry.addr] = Life(entry.addr, entry.size, is_request=True)
                self._blocks_in_use.add(entry.addr)
            case "free_completed":
                self._blocks_in_use.add(entry.addr)
            case "segment_alloc":
                self._segments.pop(entry.addr, None)
            case "segment_free":
                self._segments[entry.addr] = Life(entry.addr, entry.size)

    def _settle_first_state(self) -> None:
        segment_ends = [segment.address + segment.bytes for segment in self._segments.values()]
        for bound in sorted([*segment_ends, *self._blocks_in_use]):
            self._sizes.add_bound(bound)
        for tensor in self._tensors.values():
            if tensor.is_request:
                tensor.bytes = self._sizes.block_bytes(tensor.address, tensor.bytes)

    def _replay(self, number: int, entry: Entry) -> None:
        address = entry.addr
        match entry.action:
            case "alloc":
                self._release(address, number)  # Frees can be left out of a history.
                self._tensors[address] = Life(
                    address, self._sizes.block_bytes(address, entry.size), entry.frames, number
                )
                self.tensors.append(self._tensors[address])
                self._blocks_in_use.add(address)
                self._sizes.add_bound(address)
            case "free_requested":
                self._end_tensor(address, number)
            case "free_completed":
                self._release(address, number)
            case "segment_alloc":
                self._segments[address] = Life(address, entry.size, entry.frames, number)
                self.segments.append(self._segments[address])
                self._sizes.add_bound(address + entry.size)
            case "segment_free" if address in self._segments:
                self._segments.pop(address).last = number
                self._sizes.remove_bound(address + entry.size)

    def _end_tensor(self, address: int, number: int) -> None:
        if address in self._tensors:
            self._tensors.pop(address).last = number

    def _release(self, address: int, number: int) -> None:
        """Makes a block free for another tensor."""
        self._end_tensor(address, number)
        if address in self._blocks_in_use:
            self._blocks_in_use.remove(address)
            self._sizes.remove_bound(address)


def _frames_of(block: Block) -> Frames:
    return block.history[0].frames if block.history else block.frames
