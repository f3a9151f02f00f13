"""Reads what NCCL launched from a spool file."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.lookup import Columns, null_if_zero
from cudaprof.readers.nccl.launches import OF_KERNEL, NcclLaunches
from cudaprof.readers.nccl.operations import COMMUNICATORS, OPERATIONS, kinds_of
from cudaprof.readers.spool.records import RecordKind, Records, SpoolFile
from cudaprof.trace.row_groups import spelled_out

_SPAN = ("start_ns", "end_ns", "thread")


class SpoolCollectives:
    """Takes all API calls of one process and then all its kernels, and gives the rows of `collectives`."""

    def __init__(self, spool: SpoolFile) -> None:
        records = spool.all(RecordKind.NCCL_OPERATION)
        operations = pa.concat_tables([_operations(spool, records), _older_operations(spool)])
        self._launches = NcclLaunches(operations, _communicators(spool)) if len(operations) else None
        if not self._launches:
            return
        captured = records[records["capture"] != 0]
        launches = self._launches.launches_at(captured["thread"], captured["start_ns"])
        shapes = spool.all(RecordKind.SHAPE_CAPTURE)
        self._captured_shapes = pa.array(shapes["shape"])
        self._launches_of_shapes = launches.take(
            pc.index_in(pa.array(shapes["capture"]), pa.array(captured["capture"]))
        )

    def add_calls(self, calls: Records) -> None:
        if self._launches:
            self._launches.add_calls(calls["thread"], calls["start_ns"], null_if_zero(calls["correlation"]))

    def add_kernels(self, kernels: Records, columns: Columns) -> Columns:
        """Returns the column `communicator` that goes with the kernels' `columns`, or none if NCCL launched nothing."""
        if not self._launches:
            return {}
        captured_in = self._launches_of_shapes.take(pc.index_in(pa.array(kernels["shape"]), self._captured_shapes))
        needed = {name: spelled_out(pa.array(columns[name])) for name in OF_KERNEL}
        return self._launches.add_kernels(needed, captured_in)

    def rows(self) -> Iterator[Columns]:
        if self._launches:
            yield from self._launches.rows()


def _operations(spool: SpoolFile, records: Records) -> pa.Table:
    columns = {name: records[name] for name in (*_SPAN, "bytes")}
    columns["kind"] = kinds_of(pa.array(records["function"]), spool.names.__getitem__)
    columns["communicator"] = null_if_zero(records["communicator"])
    columns["peer"] = _null_if_negative(records["peer"])
    return pa.table(columns).select(OPERATIONS.names).cast(OPERATIONS)


def _older_operations(spool: SpoolFile) -> pa.Table:
    """Returns an operation for each launch of an older spool, which tells only the communicator."""
    records = spool.all(RecordKind.COLLECTIVE)
    known = pa.table({name: records[name].astype(np.int64) for name in (*_SPAN, "communicator")})
    return pa.concat_tables([OPERATIONS.empty_table(), known], promote_options="default")


def _communicators(spool: SpoolFile) -> pa.Table:
    records = spool.all(RecordKind.NCCL_COMMUNICATOR)
    columns = [records["communicator"], records["ranks"], _null_if_negative(records["rank"])]
    return pa.table(columns, COMMUNICATORS.names).cast(COMMUNICATORS)


def _null_if_negative(numbers: Records) -> pa.Array:
    return pa.array(numbers, mask=numbers < 0)
