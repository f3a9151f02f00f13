"""Makes the rows of `collectives` from what PyTorch notes on NCCL's kernels."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.lookup import Columns, translate
from cudaprof.trace.collectives import NCCL_KERNEL, CollectiveKind, kind_named
from cudaprof.trace.ids import hash64

# The column of kernels that holds a `NOTE` until they are stored.
NOTE_COLUMN = "collective"
# `members` lists the ranks of the job that are in the group. `call` is the same for the kernels of one operator.
NOTE = pa.struct(
    [("kind", pa.string()), ("members", pa.string())]
    + [(name, pa.int64()) for name in ("communicator", "communicator_size", "bytes", "peer", "call")]
)
_IS_NCCL_KERNEL = re.compile(NCCL_KERNEL)
_LARGEST_COUNT = 1 << 56
# This gives the first two ranks of a list such as "[0, 8, 16, ..., 504]" or "[0, 8, 16, ...]".
_SHORTENED_LIST = re.compile(r"\[(\d{1,9}), (\d{1,9}), [\d, ]*\.\.\.[\d, ]*\]")
_MOST_RANKS = 10**9
_BYTES_OF_TYPE = {
    **dict.fromkeys(("Bool", "Byte", "Char", "Float8_e4m3fn", "Float8_e5m2", "Float8_e8m0fnu"), 1),
    **dict.fromkeys(("Short", "UInt16", "Half", "BFloat16"), 2),
    **dict.fromkeys(("Int", "UInt32", "Float", "ComplexHalf"), 4),
    **dict.fromkeys(("Long", "UInt64", "Double", "ComplexFloat"), 8),
    "ComplexDouble": 16,
}
# One rank's part of these is their output. Of the others it is the input.
_SIZED_BY_OUTPUT = (CollectiveKind.REDUCE_SCATTER, CollectiveKind.SCATTER, CollectiveKind.RECEIVE)


class CollectiveArguments(msgspec.Struct, gc=False):
    """Their types differ between versions of PyTorch, and a wrong one must not cost the whole trace."""

    collective: Any = msgspec.field(default=None, name="Collective name")
    group_name: Any = msgspec.field(default=None, name="Process Group Name")
    group_ranks: Any = msgspec.field(default=None, name="Process Group Ranks")
    group_size: Any = msgspec.field(default=None, name="Group size")
    inputs: Any = msgspec.field(default=None, name="In msg nelems")
    outputs: Any = msgspec.field(default=None, name="Out msg nelems")
    dtype: Any = None
    source: Any = msgspec.field(default=None, name="Src Rank")
    target: Any = msgspec.field(default=None, name="Dst Rank")
    call: Any = msgspec.field(default=None, name="External id")

    @property
    def group(self) -> int | None:
        """An id for the process group, if the trace names one."""
        if self.group_name is None and self.group_ranks is None:
            return None
        return hash64(f"{self.group_name} {self.group_ranks}")


def note_of(kernel: str, arguments: CollectiveArguments) -> dict[str, Any] | None:
    """Returns a `NOTE`. Kernels that only copy a collective's tensors have its arguments too, but get None."""
    if arguments.collective is None or not _IS_NCCL_KERNEL.match(kernel):
        return None
    kind = kind_named(str(arguments.collective))
    members = _members(str(arguments.group_ranks))
    size = _count(arguments.group_size)
    if not size and isinstance(members, list):
        size = len(members) or None
    peer = _count(arguments.source if arguments.target is None else arguments.target)
    return {
        "kind": kind,
        "members": str(arguments.group_ranks),
        "communicator": arguments.group,
        "communicator_size": size,
        "bytes": _bytes(kind, size, arguments),
        "peer": _place(peer, members),
        "call": _count(arguments.call),
    }


def collective_columns(kernels: Columns, notes: pa.StructArray, own_rank: int | None) -> Columns:
    """Returns a row of `collectives` for each kernel with a note. `own_rank` is the process's rank in its job."""

    def rank_in_group(listed: str | None) -> int | None:
        return _place(own_rank, _members(listed or ""))

    has_note = notes.is_valid()
    noted = notes.filter(has_note)
    columns = {name: noted.field(name) for name in ("kind", "communicator", "communicator_size", "bytes", "peer")}
    columns["communicator_rank"] = translate(noted.field("members"), rank_in_group)
    # Each kernel of an operator has the size of the whole, and its own part is not known.
    counts = noted.field("call").drop_null().value_counts()
    split_calls = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    columns["bytes"] = pc.if_else(pc.is_in(noted.field("call"), split_calls), None, columns["bytes"])
    for name in ("start_ns", "end_ns", "name_id", "device", "stream", "correlation"):
        columns[name] = kernels[name].filter(has_note)
    return columns


def _bytes(kind: CollectiveKind | None, size: int | None, arguments: CollectiveArguments) -> int | None:
    elements = _count(arguments.outputs if kind in _SIZED_BY_OUTPUT else arguments.inputs)
    element_bytes = _BYTES_OF_TYPE.get(str(arguments.dtype))
    # PyTorch writes 0 elements where it does not count them, as for a batch of sends.
    if kind is None or not elements or not element_bytes:
        return None
    if kind is CollectiveKind.ALL_TO_ALL:
        return elements * element_bytes // size if size else None
    return elements * element_bytes


def _count(value: object) -> int | None:
    return value if isinstance(value, int) and 0 <= value < _LARGEST_COUNT else None


def _place(rank: int | None, members: Sequence[int]) -> int | None:
    if rank is None or rank not in members:
        return None
    return members.index(rank)


@lru_cache(maxsize=256)
def _members(listed: str) -> Sequence[int]:
    """Returns the ranks in a text such as "[0, 1]".

    PyTorch shortens a list of more than 30. It lists only evenly spaced ranks, so that gives an open-ended range.
    """
    if shortened := _SHORTENED_LIST.fullmatch(listed):
        first, second = map(int, shortened.groups())
        return range(first, _MOST_RANKS, second - first) if second > first else []
    try:
        return msgspec.json.decode(listed, type=list[int])
    except msgspec.DecodeError:
        return []
