"""Turns the records of a spool file into the columns of our tables of events."""

import uuid
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from cudaprof.readers.lookup import Columns, null_if_zero, translate
from cudaprof.readers.scopes.nvtx import may_be_emitted, name_ids, split_texts
from cudaprof.readers.spool.barriers import barriers_of_shapes
from cudaprof.readers.spool.collectives import SpoolCollectives
from cudaprof.readers.spool.event_stacks import CallStacks, CapturedStacks
from cudaprof.readers.spool.nodes import NO_STACK, NodeStacks
from cudaprof.readers.spool.operator_calls import argument_columns
from cudaprof.readers.spool.records import LOST_NAME, SHAPE_SIZES, RecordKind, Records, SpoolFile, no_records
from cudaprof.trace.row_groups import repeated
from cudaprof.trace.schema import DIRECTIONS, DIRECTIONS_WITH_MIGRATIONS, MEMORY_KINDS, RANGE_STYLES
from cudaprof.trace.writer import Device, ProcessWriter, choices


def spool_devices(spool: SpoolFile) -> list[Device]:
    """Returns the GPUs of a spool's process. Of several records for one GPU, the last counts."""
    devices = {}
    for name, memory_bytes, uuid_bytes, ordinal, multiprocessors, major, minor in spool.all(RecordKind.DEVICE).tolist():
        devices[ordinal] = Device(
            ordinal=ordinal,
            number=ordinal,
            identity=str(uuid.UUID(bytes=uuid_bytes)),
            name=spool.names[name],
            major=major,
            minor=minor,
            multiprocessors=multiprocessors,
            memory_bytes=memory_bytes,
        )
    return list(devices.values())


def thread_rows(spool: SpoolFile) -> list[dict[str, object]]:
    """Returns the rows of the table `threads`. Of several records for one thread, the last counts."""
    names = {thread: spool.known_name(name) for name, thread in spool.all(RecordKind.THREAD).tolist()}
    return [{"thread": thread, "name": name} for thread, name in names.items() if name]


class SpoolEvents:
    """Converts the events of a spool, and gives their names to the writer. The time `zero_ns` becomes 0."""

    def __init__(self, spool: SpoolFile, writer: ProcessWriter, stacks: NodeStacks, zero_ns: int) -> None:
        self._spool = spool
        self._writer = writer
        self._zero_ns = zero_ns
        self._collectives = SpoolCollectives(spool)
        self._stacks = stacks
        self._call_stacks = CallStacks(spool, stacks)
        self._captured_stacks = CapturedStacks(spool, stacks, self._call_stacks)

    def all(self) -> Iterator[tuple[str, Columns]]:
        """Gives each batch with the name of its table. API calls come first, as the writer needs."""
        for columns in self.calls():
            yield "api_calls", columns
        for columns in self.kernels():
            yield "kernels", columns
        for columns in self._collectives.rows():
            yield "collectives", columns
        for copies in self._spool.batches(RecordKind.MEMCOPY):
            yield "memcopies", self._copy_columns(copies)
        for memsets in self._spool.batches(RecordKind.MEMSET):
            yield "memsets", self._transfer_columns(memsets)
        for ranges in self._ranges():
            yield "ranges", self._range_columns(ranges)
        for samples in self._spool.batches(RecordKind.HOST_SAMPLE):
            yield "host_samples", self._sample_columns(samples)
        for operator_calls in self._spool.batches(RecordKind.OPERATOR_CALL):
            yield "operator_calls", self._operator_columns(operator_calls)

    def _times(self, records: Records, keeps_start: bool = False) -> Columns:
        """Returns the starts and the ends, with null for lost times. With `keeps_start`, only an end can be null."""
        starts = records["start_ns"]
        ends = records["end_ns"]
        is_untimed = (starts <= 0) | (ends < starts)
        nulls = is_untimed if is_untimed.any() else None  # Arrow is slow to convert a mask.
        return {
            "start_ns": pa.array(starts - self._zero_ns, mask=None if keeps_start else nulls),
            "end_ns": pa.array(ends - self._zero_ns, mask=nulls),
        }

    def calls(self) -> Iterator[Columns]:
        """Gives the batches of API calls."""

        def convert(calls: Records) -> tuple[Records, pa.DictionaryArray, Columns]:
            columns = self._times(calls) | self._call_stacks.columns_of(calls)
            columns["thread"] = pa.array(calls["thread"])
            columns["result"] = pa.array(calls["result"])
            columns["correlation"] = null_if_zero(calls["correlation"])
            return calls, pa.array(calls["name"]).dictionary_encode(), columns

        for calls, names, columns in self._spool.converted(RecordKind.CALL, convert):
            self._collectives.add_calls(calls)
            ids = [self._writer.api_name(self._spool.names[name]) for name in names.dictionary.to_pylist()]
            yield columns | {"name_id": repeated(pa.array(ids, pa.int64()), names.indices)}

    def kernels(self) -> Iterator[Columns]:
        """Gives the batches of kernels, with the columns of their *shapes*: the records that alike launches share."""

        def convert(kernels: Records) -> tuple[Records, pa.DictionaryArray, Columns]:
            columns = self._times(kernels)
            columns["stream"] = pa.array(kernels["stream"])
            columns["correlation"] = null_if_zero(kernels["correlation"])
            return kernels, pa.array(kernels["shape"]).dictionary_encode(), columns

        for kernels, shapes, columns in self._spool.converted(RecordKind.KERNEL, convert):
            of_shapes = self._columns_of_shapes(shapes.dictionary)
            columns |= {key: repeated(values, shapes.indices) for key, values in of_shapes.items()}
            columns |= self._captured_stacks.columns_of_kernels(kernels, shapes, of_shapes["graph"])
            yield columns | self._collectives.add_kernels(kernels, columns)

    def _columns_of_shapes(self, shape_ids: pa.Array) -> dict[str, pa.Array]:
        known_ids, known_columns = self._shapes
        wanted = shape_ids.to_numpy()
        places = np.searchsorted(known_ids, wanted)
        # A process that is killed between two threads' writes can leave a kernel without its shape.
        is_known = places < np.searchsorted(known_ids, wanted, "right")
        rows = pa.array(places, mask=~is_known)
        columns = {key: values.take(rows) for key, values in known_columns.items()}
        if rows.null_count:
            columns["name_id"] = columns["name_id"].fill_null(self._writer.kernel_name(LOST_NAME))
        return columns

    @cached_property
    def _shapes(self) -> tuple[Records, dict[str, pa.Array]]:
        """The ids of all shapes in rising order, and their columns."""
        shapes = self._spool.all(RecordKind.SHAPE)
        shapes = shapes[np.argsort(shapes["id"])]
        columns = {key: pa.array(shapes[key]) for key in ("device", "context", "registers", *SHAPE_SIZES)}
        columns["graph"] = null_if_zero(shapes["graph"])
        columns["barriers"] = barriers_of_shapes(self._spool, shapes)
        columns["name_id"] = translate(shapes["name"], lambda name: self._writer.kernel_name(self._spool.names[name]))
        return shapes["id"].copy(), columns

    def _transfer_columns(self, transfers: Records) -> Columns:
        """Returns the columns that copies and memsets share."""
        is_migration = transfers["direction"] >= len(DIRECTIONS)  # Migrations' directions are numbered last.
        return self._times(transfers) | {
            "bytes": transfers["bytes"],
            "device": transfers["device"].astype(np.int32),
            "context": pa.array(transfers["context"], mask=is_migration),
            "stream": pa.array(transfers["stream"], mask=is_migration),
            "correlation": null_if_zero(transfers["correlation"]),
            "graph": null_if_zero(transfers["graph"]),
            "target_memory": _memory_kinds(transfers["target_memory"]),
            **self._captured_stacks.columns_of_transfers(transfers),
        }

    def _copy_columns(self, copies: Records) -> Columns:
        return self._transfer_columns(copies) | {
            "source_memory": _memory_kinds(copies["source_memory"]),
            "direction": choices(copies["direction"], DIRECTIONS_WITH_MIGRATIONS),
        }

    def _ranges(self) -> Iterator[Records]:
        """Gives each range once. A long range is written twice: while open, with no end, and when it closes."""
        still_open = no_records(RecordKind.RANGE)
        for ranges in self._spool.batches(RecordKind.RANGE):
            is_open = ranges["end_ns"] == 0
            closed = ranges[~is_open]
            still_open = np.concatenate([still_open, ranges[is_open]])
            still_open = still_open[~np.isin(still_open["id"], closed["id"])]
            yield closed
        # The flight recorder writes an open range again into each of its segments.
        yield still_open[np.sort(np.unique(still_open["id"], return_index=True)[1])]

    def _range_columns(self, ranges: Records) -> Columns:
        def domain_id(name: int) -> int | None:
            return self._writer.range_name(self._spool.names[name]) if name else None

        return self._times(ranges, keeps_start=True) | {
            "thread": ranges["thread"],
            "domain_id": translate(ranges["domain"], domain_id),
            **self._names_and_styles(ranges),
        }

    def _names_and_styles(self, ranges: Records) -> Columns:
        """Returns those columns of ranges. PyTorch's `emit_nvtx` puts numbers into names, which are taken off."""
        names = pa.array(ranges["name"]).dictionary_encode()
        texts = pa.array([self._spool.names[name] for name in names.dictionary.to_pylist()], pa.binary())
        if may_be_emitted(texts):
            return split_texts(texts.take(names.indices), ranges["style"]).stored(self._writer)
        return {
            "name_id": name_ids(texts, "range", self._writer).take(names.indices),
            "style": choices(ranges["style"], RANGE_STYLES),
        }

    def _sample_columns(self, samples: Records) -> Columns:
        numbers = self._stacks.numbers(samples["stack"])
        has_stack = numbers != NO_STACK
        samples = samples[has_stack]
        return self._times(samples) | {"thread": samples["thread"], "stack_id": self._stacks.ids(numbers[has_stack])}

    def _operator_columns(self, calls: Records) -> Columns:
        return self._times(calls, keeps_start=True) | {
            "thread": calls["thread"],
            "name_id": translate(calls["name"], lambda name: self._writer.range_name(self._spool.names[name])),
            **argument_columns(self._spool, calls),
        }


def _memory_kinds(numbers: Records) -> pa.Array:
    return choices(numbers.astype(int) - 1, MEMORY_KINDS)  # CUPTI counts them from 1.
