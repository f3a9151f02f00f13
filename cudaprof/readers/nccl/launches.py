"""Joins NCCL's operations to the kernels that ran them.

A kernel belongs to the launch in whose span its thread launched it. A graph's kernel belongs to the launch in which
its node was captured, which each reader knows in its own way.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.lookup import Columns, columns_of
from cudaprof.readers.nccl.operations import share_of_each_gpu, sole_communicators, with_all_to_alls, with_members
from cudaprof.trace.arrays import Integers
from cudaprof.trace.writer import BATCH_ROWS

_SPAN = ("thread", "start_ns", "end_ns")
# What a row of `collectives` takes from its kernel.
OF_KERNEL = ("start_ns", "end_ns", "name_id", "device", "stream", "correlation")
_NO_LAUNCH = -1


class NcclLaunches:
    """Takes all API calls of one process and then all its kernels, and gives the rows of `collectives`."""

    def __init__(self, operations: pa.Table, communicators: pa.Table) -> None:
        """Takes tables with the columns of `OPERATIONS` and `COMMUNICATORS`. There must be some operation."""
        operations = operations.sort_by([("thread", "ascending"), ("start_ns", "ascending")])
        threads, starts_ns, ends_ns = (operations[name].to_numpy() for name in _SPAN)
        begins_launch = np.append(True, (np.diff(threads) != 0) | (np.diff(starts_ns) != 0))
        # These three have an entry for each launch.
        self._threads = threads[begins_launch]
        self._starts_ns = starts_ns[begins_launch]
        self._ends_ns = ends_ns[begins_launch]

        operations = operations.drop_columns(_SPAN).append_column("launch", pa.array(np.cumsum(begins_launch) - 1))
        self._operations = with_all_to_alls(with_members(operations, communicators))
        self._communicators = sole_communicators(self._operations)
        # The correlation and the launch of each call within a launch.
        self._correlations = [pa.array([], pa.int64())]
        self._launches_of_calls = [pa.array([], pa.int64())]
        self._kernels: list[pa.Table] = []

    def launches_at(self, threads: Integers, times_ns: Integers) -> pa.Array:
        """Returns the launch that each thread was in at that time, or null."""
        launches = np.full(len(threads), _NO_LAUNCH)
        for thread in np.unique(self._threads):
            first, beyond = np.searchsorted(self._threads, [thread, thread + 1])
            asked = np.flatnonzero(threads == thread)
            latest = first + np.searchsorted(self._starts_ns[first:beyond], times_ns[asked], "right") - 1
            is_inside = (latest >= first) & (times_ns[asked] <= self._ends_ns[latest])
            launches[asked[is_inside]] = latest[is_inside]
        return pa.array(launches, mask=launches == _NO_LAUNCH)

    def add_calls(self, threads: Integers, starts_ns: Integers, correlations: pa.Array) -> None:
        launches = self.launches_at(threads, starts_ns)
        is_inside = pc.and_(launches.is_valid(), correlations.is_valid())
        self._correlations.append(correlations.filter(is_inside))
        self._launches_of_calls.append(launches.filter(is_inside))

    def add_kernels(self, kernels: Columns, captured_in: pa.Array) -> Columns:
        """Returns the kernels' column `communicator`. `captured_in` has the launch of those that a graph replays."""
        calls = pc.index_in(kernels["correlation"], pa.concat_arrays(self._correlations))
        launches = pc.coalesce(captured_in, pa.concat_arrays(self._launches_of_calls).take(calls))
        # Each replay of a graph has a correlation of its own.
        replays = pc.if_else(captured_in.is_valid(), kernels["correlation"], 0)
        columns = {name: kernels[name] for name in OF_KERNEL} | {"launch": launches, "replay": replays}
        self._kernels.append(pa.table(columns).filter(launches.is_valid()))
        return {"communicator": self._communicators.take(launches)}

    def rows(self) -> Iterator[Columns]:
        """Gives batches of the table `collectives`, in the order of the kernels."""
        if not self._kernels:
            return
        kernels = pa.concat_tables(self._kernels)
        operations = share_of_each_gpu(self._operations, self._gpus_of_launches(kernels)).sort_by("launch")
        counts = np.bincount(operations["launch"].to_numpy(), minlength=len(self._threads))
        firsts = np.cumsum(counts) - counts
        operations = operations.drop_columns("launch").combine_chunks()
        for batch in kernels.to_batches(max(BATCH_ROWS // int(counts.max(initial=1)), 1)):
            launches = batch["launch"].to_numpy()
            repeats = counts[launches]
            kernel_rows = np.repeat(np.arange(len(batch)), repeats)
            places_in_launch = np.arange(len(kernel_rows)) - (np.cumsum(repeats) - repeats)[kernel_rows]
            run = operations.take(firsts[launches][kernel_rows] + places_in_launch)
            columns = {name: run[name].combine_chunks() for name in run.column_names}
            yield columns | columns_of(batch.select(OF_KERNEL).take(kernel_rows))

    def _gpus_of_launches(self, kernels: pa.Table) -> Integers:
        """Returns how many GPUs each launch went to. It is 0 if one got several kernels, of unknown parts."""
        on_gpu = kernels.group_by(["launch", "device", "replay"]).aggregate([([], "count_all")])
        launches = on_gpu.group_by("launch").aggregate([("device", "count_distinct"), ("count_all", "max")])
        launches = launches.filter(pc.field("count_all_max") == 1)
        gpus = np.zeros(len(self._threads), np.int64)
        gpus[launches["launch"].to_numpy()] = launches["device_count_distinct"].to_numpy()
        return gpus
