"""What a snapshot holds, under PyTorch's own names. The docstring of `torch.cuda.memory._snapshot` describes it."""

import io
import pickle
from pathlib import Path
from typing import Annotated, Any, NoReturn

import msgspec
from msgspec import Meta, Struct

from cudaprof.errors import CudaprofError
from cudaprof.readers.input.byte_stream import ByteStream
from cudaprof.system.progress import Progress

# These limits keep sums, and microseconds as nanoseconds, within 64 bits.
Size = Annotated[int, Meta(ge=0, lt=1 << 48)]
Microseconds = Annotated[int, Meta(ge=0, lt=1 << 53)]
Ordinal = Annotated[int, Meta(ge=0, lt=1 << 15)]
# A list of frames, the innermost first. Many events share their frames, so stacks.py checks each only once.
Frames = Any
# A damaged pickle may ask for any size, and put anything into anything.
_DAMAGE = (
    pickle.UnpicklingError,
    EOFError,
    ValueError,
    TypeError,
    AttributeError,
    LookupError,
    OverflowError,
    MemoryError,
)


class _Use(Struct, gc=False):
    frames: Frames = None


class Block(Struct, gc=False):
    """A part of a segment. It begins where the one before it ends."""

    size: Size
    state: str
    frames: Frames = None
    # PyTorch 2.0 has the frames here.
    history: tuple[_Use, ...] = ()


class Segment(Struct, gc=False):
    address: int
    total_size: Size
    blocks: list[Block]
    device: Ordinal = 0
    is_expandable: bool = False
    frames: Frames = None


class Entry(Struct, gc=False):
    """An event of the history. The `size` of a tensor is what was asked for, and its block may be larger."""

    action: str
    addr: int = 0
    size: Size = 0
    time_us: Microseconds | None = None
    device_free: int | None = None
    frames: Frames = None


class Settings(Struct):
    """The options of PYTORCH_CUDA_ALLOC_CONF that decide the sizes of blocks."""

    # This is negative if there is no limit.
    max_split_size: int = -1
    expandable_segments: bool = False
    # By the power of two that a size is at least, in MiB.
    roundup_power2_divisions: dict[str, int] = {}


class Snapshot(Struct):
    segments: list[Segment]
    # The history of each device, by its number.
    device_traces: list[list[Entry]] = []
    allocator_settings: Settings = msgspec.field(default_factory=Settings)


class _PlainUnpickler(pickle.Unpickler):
    """Builds only dictionaries, lists, texts, numbers and the like. All else would need a class or a function."""

    def __init__(self, path: Path, stream: ByteStream) -> None:
        super().__init__(io.BufferedReader(stream))
        self._path = path

    def find_class(self, module: str, name: str) -> NoReturn:
        raise CudaprofError(
            f"{self._path} holds Python objects, and loading those could run any code, so it was not read. "
            "A snapshot from torch.cuda.memory._dump_snapshot has only plain data."
        )


def load_snapshot(path: Path, progress: Progress) -> Snapshot:
    try:
        with ByteStream(path, progress) as stream:
            data = _PlainUnpickler(path, stream).load()
    except _DAMAGE as error:
        raise CudaprofError(f"{path} is cut short or damaged. Dump or copy it again.") from error

    if isinstance(data, list):  # `torch.cuda.memory_snapshot` returns only the segments.
        data = {"segments": data}
    try:
        return msgspec.convert(data, Snapshot)
    except msgspec.ValidationError as error:
        raise CudaprofError(f"{path} is damaged, or is no memory snapshot of PyTorch's ({error}).") from error
