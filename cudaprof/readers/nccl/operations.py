"""Reshapes the *operations* of one process: its collectives, sends and receives.

Each has the columns of `OPERATIONS`. Those that NCCL launched together share a number, their `launch`.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.trace.arrays import Integers
from cudaprof.trace.collectives import POINT_TO_POINT, CollectiveKind, kind_named

# The times and the thread are those of the call in which it was launched.
OPERATIONS = pa.schema(
    [("kind", pa.string())]
    + [(name, pa.int64()) for name in ("start_ns", "end_ns", "thread", "communicator", "bytes", "peer")]
)
# A process has a row whenever it makes or destroys a communicator.
COMMUNICATORS = pa.schema([(name, pa.int64()) for name in ("communicator", "ranks", "rank")])
_WITH_NULLS = pc.CountOptions("all")
_NO_NUMBER = pa.scalar(None, pa.int64())


def kinds_of(functions: pa.Array, name_of: Callable[[int], str]) -> pa.Array:
    """Returns the kind of each of NCCL's functions, which are given by the ids of their names."""
    encoded = functions.dictionary_encode()
    kinds = [kind_named(name_of(function)) for function in encoded.dictionary.to_pylist()]
    return pa.array(kinds, pa.string()).take(encoded.indices)


def with_members(operations: pa.Table, communicators: pa.Table) -> pa.Table:
    """Adds `communicator_size` and `communicator_rank`. A process that holds several of the ranks gets no rank."""
    known = communicators.group_by("communicator").aggregate([("ranks", "max"), ("rank", "min"), ("rank", "max")])
    ranks = pc.if_else(pc.equal(known["rank_min"], known["rank_max"]), known["rank_min"], _NO_NUMBER)
    rows = pc.index_in(operations["communicator"], known["communicator"])
    operations = operations.append_column("communicator_size", known["ranks_max"].take(rows))
    return operations.append_column("communicator_rank", ranks.take(rows))


def with_all_to_alls(operations: pa.Table) -> pa.Table:
    """Replaces the operations of a launch by one all-to-all, if it sends to each rank and receives from each."""
    is_send = pc.equal(operations["kind"], CollectiveKind.SEND)
    marked = operations.append_column("sent", pc.if_else(is_send, operations["bytes"], _NO_NUMBER))
    marked = marked.append_column("row", pa.array(np.arange(len(operations))))
    counts = [("kind", "count", _WITH_NULLS), ("sent", "count"), ("peer", "count"), ("peer", "count_distinct")]
    others = [("communicator", "count_distinct"), ("communicator_size", "max"), ("sent", "sum"), ("row", "min")]
    launches = marked.group_by("launch").aggregate([*counts, *others])
    size = pc.field("communicator_size_max")
    exchanges = launches.filter(
        (pc.field("communicator_count_distinct") == 1)
        & (pc.field("peer_count_distinct") == size)
        & (pc.field("sent_count") == size)
        & (pc.field("peer_count") == size * 2)
        & (pc.field("kind_count") == size * 2)
    )
    merged = _with_columns(
        operations.take(exchanges["row_min"]),
        kind=pa.repeat(CollectiveKind.ALL_TO_ALL.value, len(exchanges)),
        bytes=pc.divide(exchanges["sent_sum"], exchanges["communicator_size_max"]),
        peer=pa.nulls(len(exchanges), pa.int64()),
    )
    unchanged = operations.filter(pc.invert(pc.is_in(operations["launch"], exchanges["launch"])))
    return pa.concat_tables([unchanged, merged]).sort_by("launch")


def sole_communicators(operations: pa.Table) -> pa.Array:
    """Returns the communicator of each launch in order, or null unless it has only collectives of a single one."""
    is_pair = pc.is_in(operations["kind"], pa.array(POINT_TO_POINT, pa.string()))
    communicators = pc.if_else(is_pair, _NO_NUMBER, operations["communicator"])
    by_launch = pa.table({"launch": operations["launch"], "id": communicators}).group_by("launch")
    launches = by_launch.aggregate([("id", "min"), ("id", "count_distinct", _WITH_NULLS)]).sort_by("launch")
    return pc.if_else(pc.equal(launches["id_count_distinct"], 1), launches["id_min"], _NO_NUMBER).combine_chunks()


def share_of_each_gpu(operations: pa.Table, gpus_of_launch: Integers) -> pa.Table:
    """Returns the operations that each kernel of a launch runs, given how many GPUs got one kernel each.

    One thread may call NCCL for several GPUs in one group, and NCCL does not say which call is for which. Where all
    got the same operations, each kernel has its share. Launches where they did not, or that have 0 GPUs, are left out.
    """
    gpus = gpus_of_launch[operations["launch"].to_numpy()]
    shared = operations.filter(pa.array(gpus > 1))
    keys = ["launch", "kind", "communicator", "communicator_size", "bytes"]
    alike = shared.group_by(keys).aggregate([([], "count_all")])
    launches = alike["launch"].to_numpy()
    each_gpu, left_over = np.divmod(alike["count_all"].to_numpy(), gpus_of_launch[launches])
    each_gpu[np.isin(launches, launches[left_over > 0])] = 0
    shares = alike.select(keys).take(np.repeat(np.arange(len(alike)), each_gpu))
    return pa.concat_tables([operations.filter(pa.array(gpus == 1)), shares], promote_options="default")


def _with_columns(table: pa.Table, **columns: pa.Array) -> pa.Table:
    return pa.table({name: columns.get(name, table[name]) for name in table.column_names})
