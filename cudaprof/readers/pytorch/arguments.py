"""Reads the arguments of PyTorch's API calls and GPU work into columns."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Annotated

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Meta, field

from cudaprof.readers.input.chrome_events import Event, listed_arguments
from cudaprof.readers.input.numbers import INT32_LIMIT
from cudaprof.readers.lookup import Columns, by_axis
from cudaprof.readers.pytorch.collectives import NOTE, NOTE_COLUMN, CollectiveArguments, note_of

Int32 = Annotated[int, Meta(ge=-INT32_LIMIT, lt=INT32_LIMIT)]
_MOST_QUOTED_CHARACTERS = 80
_AXES = pa.array(range(3), pa.int32())


class _Arguments(CollectiveArguments, gc=False):
    device: Int32 | None = None
    context: int | None = None
    stream: int | None = None
    correlation: int | None = None
    graph: int | None = field(default=None, name="graph id")
    bytes: int | None = None
    # A copy between GPUs has the next two fields in place of its device and context.
    in_device: Int32 | None = field(default=None, name="inDevice")
    in_context: int | None = field(default=None, name="inContext")
    registers: Int32 | None = field(default=None, name="registers per thread")
    shared_bytes: Int32 | None = field(default=None, name="shared memory")
    grid: tuple[Int32, Int32, Int32] | None = None
    block: tuple[Int32, Int32, Int32] | None = None


_DECODER = msgspec.json.Decoder(list[_Arguments], strict=False)


def argument_columns(table: str, events: Sequence[Event]) -> Columns:
    """Returns those columns of the table that come from its events' arguments."""
    arguments = _decode(events)

    def column(key: str) -> pa.Array:
        return pa.array(list(map(attrgetter(key), arguments)), pa.int64())

    if table == "api_calls":
        return {"correlation": column("correlation")}

    columns = {key: column(key) for key in ("correlation", "device", "context", "stream", "graph")}
    if table == "memcopies":
        columns["device"] = pc.coalesce(columns["device"], column("in_device"))
        columns["context"] = pc.coalesce(columns["context"], column("in_context"))
    if table != "kernels":
        columns["bytes"] = column("bytes")
        return columns

    columns["registers"] = column("registers")
    columns["shared_bytes"] = column("shared_bytes")
    for extent in ("grid", "block"):
        sizes = pa.array(list(map(attrgetter(extent), arguments)), pa.list_(pa.int32()))
        columns |= by_axis(extent, (pc.list_element(sizes, axis) for axis in _AXES))
    columns["communicator"] = pa.array(list(map(_communicator, events, arguments)), pa.int64())
    if any(map(attrgetter("collective"), arguments)):
        columns[NOTE_COLUMN] = pa.array(list(map(note_of, map(attrgetter("name"), events), arguments)), NOTE)
    return columns


def _decode(events: Sequence[Event]) -> list[_Arguments]:
    """Decodes all arguments as one list. An error is made to name the event, and not its place in that list."""
    try:
        return _DECODER.decode(listed_arguments(events))
    except msgspec.ValidationError as error:
        # It reads like: Expected `int`, got `str` - at `$[12].stream`
        cause, _, place = str(error).partition(" - at `$[")
        index, _, argument = place.partition("]")
        event = events[int(index or 0)]
        raise msgspec.ValidationError(
            f"{cause}, in the argument {argument.strip('.`')} of {event.name[:_MOST_QUOTED_CHARACTERS]} "
            f"at ts {bytes(event.ts).decode()}"
        ) from error


def _communicator(kernel: Event, arguments: _Arguments) -> int | None:
    """Returns an id for a collective's process group. A send or a receive involves only two ranks, and gets None."""
    if arguments.group_name is None and arguments.group_ranks is None:
        return None
    collective = str(arguments.collective).replace("_", "")
    if collective in ("send", "recv"):
        return None
    # A SendRecv kernel is a send or a receive too, except where NCCL runs an all-to-all with it.
    if "SendRecv" in kernel.name and not collective.startswith("alltoall"):
        return None
    return arguments.group
