"""Stores the events of one process of a PyTorch trace."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.destination import Destination
from cudaprof.readers.input.chrome_events import id_number
from cudaprof.readers.lookup import Columns, columns_of, translate
from cudaprof.readers.pytorch.collectives import NOTE_COLUMN, collective_columns
from cudaprof.readers.pytorch.events import MEMORY, ProcessEvents, counted_device
from cudaprof.readers.pytorch.memory import store_memory
from cudaprof.readers.pytorch.operators import arguments_of
from cudaprof.readers.pytorch.scopes import scopes_of
from cudaprof.readers.row_writer import RowWriter
from cudaprof.readers.scopes.launches import ScopedLaunches
from cudaprof.readers.scopes.nesting import Scopes
from cudaprof.readers.scopes.pauses import store_host_samples
from cudaprof.trace.schema import DIRECTIONS, MEMORY_KINDS, RANGE_STYLES, WORK_TABLES
from cudaprof.trace.writer import BATCH_ROWS, ProcessWriter, choices

# Such as `Memcpy HtoD (Pageable -> Device)` or `Memset (Device)`.
_TRANSFER_NAME = re.compile(r"\w+(?: (?P<direction>\w+))?(?: \((?:(?P<source>.*) -> )?(?P<target>.*)\))?")
_NO_LABEL = -1
_NO_TIME = pa.scalar(None, pa.int64())
_MERGED = (
    "The file merges several processes, and does not say which of them ran a kernel, so none is linked to its launch. "
    "Open the folder with a file for each rank instead."
)
_MADE_UP_TIMES = (
    "PyTorch read hardware counters in place of tracing, and the times that it writes then are made up. "
    "The kernels have their counters, but no times."
)
_COUNTERS_LEFT_OUT = "The trace's counters belong to no single kernel of it, and are left out."


class ProcessStoring:
    """Moves a process's events to its writer, with times that count from `first_ns`. Earlier starts were lost."""

    def __init__(self, events: ProcessEvents, first_ns: int, writer: ProcessWriter, to: Destination) -> None:
        self._events = events
        self._first_ns = first_ns
        self._writer = writer
        self._to = to
        # The events' column `name` has indices into this list.
        self._texts = list(events.texts)

    def store(self, path: Path) -> None:
        has_traced_kernels = "kernels" in self._events.batches_by_group
        if has_traced_kernels and self._events.counted:
            self._to.warn("metrics_left_out", _COUNTERS_LEFT_OUT)

        writer = self._writer
        self._store_ranges(self._take("push/pop"), "push/pop", writer.range_name)
        scopes = self._store_scopes()
        pa.default_memory_pool().release_unused()
        launches = ScopedLaunches(scopes, writer) if scopes else None
        self._store_calls(launches)
        for table in WORK_TABLES:
            self._store_work(table, launches)
        memory_events = self._take(MEMORY)
        if memory_events and not self._events.mixes_processes:
            store_memory(memory_events, launches, writer)
        if launches:
            inputs = list(self._events.inputs)
            launches.store_operator_calls(lambda number: arguments_of(inputs[number]))
        if self._events.counted and not has_traced_kernels:
            self._store_counted(RowWriter(path, self._to, writer, ["counter_set"]))

    def _store_scopes(self) -> Scopes | None:
        """Stores the operators and the Python events as ranges, and returns them as scopes if those can be known."""
        operators = self._take("operator")
        python_events = self._take("python")
        self._store_ranges(operators, "operator", partial(self._writer.name, "operator"))
        self._store_ranges(python_events, "python", partial(self._writer.name, "python"))
        # In a mix of processes, a thread's number does not tell whose scopes it has.
        if self._events.mixes_processes or self._events.batches_by_group.keys().isdisjoint(("api_calls", MEMORY)):
            return None
        pa.default_memory_pool().release_unused()
        return scopes_of(operators, python_events, self._texts)

    def _take(self, group: str) -> pa.Table | None:
        """Takes out the events of one table or one style of ranges, so that their memory is freed once stored."""
        pa.default_memory_pool().release_unused()  # Arrow would keep what the last group has freed.
        batches = self._events.batches_by_group.pop(group, None)
        if not batches:
            return None
        parts = []
        while batches:  # Each batch is let go before the next is converted.
            parts.append(pa.table(self._from_first(batches.pop())))
        # Only some batches of operators may have the column of inputs.
        table = pa.concat_tables(reversed(parts), promote_options="default")
        if group == "kernels" and table["communicator"].null_count == len(table):
            return table.drop_columns("communicator")  # Only a process with collectives stores it.
        # GPU work with a lost time is kept as untimed, but a host event with a lost time is dropped.
        if group not in WORK_TABLES and table["start_ns"].null_count:
            return table.filter(table["start_ns"].is_valid())
        return table

    def _from_first(self, batch: pa.RecordBatch) -> Columns:
        """Returns a batch with the times as they are to be stored."""
        columns = columns_of(batch)
        first_ns = pa.scalar(self._first_ns, pa.int64())  # Arrow is slow to infer the type of a number.
        is_lost = pc.less(batch["start_ns"], first_ns)
        for key in ("start_ns", "end_ns"):
            columns[key] = pc.if_else(is_lost, _NO_TIME, pc.subtract(batch[key], first_ns))
        return columns

    def _store_calls(self, launches: ScopedLaunches | None) -> None:
        calls = self._take("api_calls")
        if not calls:
            return
        if self._events.mixes_processes:
            calls = calls.drop_columns("correlation")
            self._to.warn("merged", _MERGED)
        for columns in self._batches(calls):
            columns["name_id"] = self._name_ids(columns.pop("name"), self._writer.api_name)
            if launches:
                columns["stack_id"] = launches.stack_ids(columns)
            self._writer.add("api_calls", columns)
        if launches:
            store_host_samples(launches.scopes, launches.stacks, calls, self._writer)

    def _store_work(self, table: str, launches: ScopedLaunches | None) -> None:
        for columns in self._batches(self._take(table)):
            names = columns.pop("name")
            if table == "kernels":
                columns["name_id"] = self._name_ids(names, self._writer.kernel_name)
            else:
                columns["target_memory"] = self._part_of_names(names, "target", MEMORY_KINDS)
            if table == "memcopies":
                columns["source_memory"] = self._part_of_names(names, "source", MEMORY_KINDS)
                columns["direction"] = self._part_of_names(names, "direction", DIRECTIONS)
            if launches:
                columns["operator_id"] = launches.operator_ids(columns["correlation"])
            if NOTE_COLUMN in columns:
                notes = columns.pop(NOTE_COLUMN)
                self._writer.add("collectives", collective_columns(columns, notes, self._writer.rank))
            self._writer.add(table, columns)

    def _store_ranges(self, ranges: pa.Table | None, style: str, id_of_name: Callable[[str], int]) -> None:
        if not ranges:
            return
        for columns in self._batches(ranges.select(["name", "thread", "start_ns", "end_ns"])):
            names = columns.pop("name")
            columns["name_id"] = self._name_ids(names, id_of_name)
            columns["style"] = choices(np.full(len(names), RANGE_STYLES.index(style)), RANGE_STYLES)
            self._writer.add("ranges", columns)

    def _store_counted(self, rows: RowWriter) -> None:
        """Stores the kernels that have hardware counters in place of times."""
        for event in self._events.counted:
            arguments = msgspec.json.decode(event.args, type=dict)
            counters = {(name, ""): float(value) for name, value in arguments.items() if isinstance(value, int | float)}
            kernel = {
                "name_id": self._writer.kernel_name(event.name),
                "device": counted_device(event),
                "stream": id_number(event.tid),
            }
            rows.add("kernels", kernel, counters)
        rows.flush()
        self._to.warn("no_times", _MADE_UP_TIMES)

    def _batches(self, table: pa.Table | None) -> Iterator[Columns]:
        if table is None:
            return
        for start in range(0, len(table), BATCH_ROWS):
            for batch in table.slice(start, BATCH_ROWS).combine_chunks().to_batches():
                self._to.progress.check()
                yield columns_of(batch)

    def _name_ids(self, names: pa.Array, id_of_name: Callable[[str], int]) -> pa.Array:
        def name_id(text_number: int | None) -> int | None:
            if text_number is None:
                return None
            return id_of_name(self._texts[text_number])

        return translate(names, name_id)

    def _part_of_names(self, names: pa.Array, part: str, labels: Sequence[str]) -> pa.Array:
        """Returns the group `part` of `_TRANSFER_NAME` for each name, as one of these labels or null."""
        label_numbers = {label.lower(): number for number, label in enumerate(labels)}

        def label_number(text_number: int) -> int:
            match = _TRANSFER_NAME.match(self._texts[text_number])
            if not match or not match[part]:
                return _NO_LABEL
            return label_numbers.get(match[part].lower(), _NO_LABEL)

        return choices(translate(names, label_number).to_numpy(), labels)
