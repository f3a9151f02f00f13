"""Writes the events of one process as Parquet."""

import os
import re
from collections import deque
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from cudaprof.hardware.gpu import Gpu
from cudaprof.trace.declaration import CORRELATION, DEVICE, PROCESS_ID, STACK, StoredTable
from cudaprof.trace.ids import hash64
from cudaprof.trace.joining import JoinedParquet
from cudaprof.trace.launches import Launches
from cudaprof.trace.manifest import StoredProcess
from cudaprof.trace.names import demangle
from cudaprof.trace.row_groups import Encoder, RowGroup, parquet_writer, repeated, schema_with, spelled_out
from cudaprof.trace.schema import API_CALLS, DEVICES, NAMES, PROCESSES, STACKS, STORED_TABLES
from cudaprof.trace.stacks import StackWriter

BATCH_ROWS = 1 << 18
_MOST_HOST_CHARACTERS = 64
# As in cudaLaunchKernel_v7000.
_API_VERSION_SUFFIX = re.compile(r"_v\d{4,5}$")


class UnknownColumn(LookupError):
    """A mistake in a reader. It is no ValueError, since readers blame any ValueError on the file."""


@dataclass(frozen=True)
class Process:
    """A process whose events are to be written."""

    host: str | None
    pid: int | None
    # It only goes into the `key`, where it tells apart processes with one pid.
    start_ns: int
    # Event times count from here. The origin itself counts from 1970, if the source tells the date.
    origin_ns: int
    program: str | None = None
    rank: int | None = None
    # Without a clock, the source has durations alone, and its work is stored end to end.
    has_clock: bool = True
    # Numbers processes whose keys would else be alike, as they may be in the files of two hosts.
    part: int = 0
    # An estimate of what recording added to the host's time, for each CUDA call that was recorded.
    recording_ns_per_call: int | None = None

    @property
    def key(self) -> str:
        """What its files are called."""
        host = re.sub(r"[^A-Za-z0-9]", "_", self.host or "host")[:_MOST_HOST_CHARACTERS]
        key = f"{host}-{self.pid or 0}-{self.start_ns}"
        if self.part:
            key += f"-{self.part}"
        return key


@dataclass(frozen=True)
class Device:
    """A GPU, as one process sees it."""

    # The process's own number for it.
    ordinal: int | None
    # The number that it should have in the session.
    number: int
    identity: str
    name: str | None = None
    major: int | None = None
    minor: int | None = None
    multiprocessors: int | None = None
    memory_bytes: int | None = None
    further_attributes: Mapping[str, int] = field(default_factory=dict)

    @property
    def gpu(self) -> Gpu:
        known = {
            "compute_capability_major": self.major,
            "compute_capability_minor": self.minor,
            "multiprocessor_count": self.multiprocessors,
            "total_memory": self.memory_bytes,
            **self.further_attributes,
        }
        attributes = {key: value for key, value in known.items() if isinstance(value, int)}
        return Gpu(self.identity, self.name, attributes)


def choices(codes: NDArray[Any], labels: Sequence[str]) -> pa.DictionaryArray:
    """Makes a text column from a source's numbers. Numbers without a label become null."""
    unknown = (codes < 0) | (codes >= len(labels))
    return pa.DictionaryArray.from_arrays(pa.array(codes.astype(np.int8), mask=unknown), labels)


@contextmanager
def read_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    """Opens a stored table. Arrow is given the path as bytes, since as text it takes only UTF-8."""
    with pa.OSFile(os.fsencode(path)) as source, pq.ParquetFile(source) as file:
        yield file


@contextmanager
def open_parquet(path: Path, table: StoredTable, schema: pa.Schema) -> Iterator[pq.ParquetWriter]:
    """Opens a file for writing these columns of the table."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with pa.OSFile(os.fsencode(path), "wb") as sink, parquet_writer(sink, table, schema) as writer:
        yield writer


class _TableFile:
    """One table of one process, open for writing. An optional field is stored once any batch has it."""

    def __init__(self, path: Path, table: StoredTable, given: Collection[str], encoder: Encoder) -> None:
        self._path = path
        self._table = table
        self._encoder = encoder
        # The row groups that are not yet in the file, the earliest first.
        self._encoding: deque[Future[bytes]] = deque()
        self._open(given)

    def write(self, arrays: Mapping[str, pa.Array]) -> None:
        if not set(arrays) <= set(self._schema.names):
            self._widen(arrays)
        self._encoding.append(self._encoder.submit(RowGroup(self._table, self._schema, arrays)))
        while self._encoding and (self._encoding[0].done() or len(self._encoding) > self._encoder.threads):
            self._joined.append(self._encoding.popleft().result())

    def finish(self) -> None:
        while self._encoding:
            self._joined.append(self._encoding.popleft().result())
        self._joined.finish()
        self.close()

    def close(self) -> None:
        self._file.close()

    def _open(self, given: Collection[str]) -> None:
        self._schema = schema_with(self._table, given)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self._path.open("wb")
        self._joined = JoinedParquet(self._file)

    def _widen(self, given: Collection[str]) -> None:
        """Writes the file again with further columns, since Parquet fixes them before the first row."""
        self.finish()
        narrow = self._path.replace(self._path.with_suffix(".partial"))
        self._open({*self._schema.names, *given})
        with read_parquet(narrow) as file:
            for batch in file.iter_batches(BATCH_ROWS):
                self.write(dict(zip(batch.schema.names, batch.columns, strict=True)))
        narrow.unlink()


@dataclass(frozen=True, slots=True)
class _Name:
    kind: str
    text: str
    mangled: str | None = None


class ProcessWriter:
    """Writes the tables of one process. Give it the API calls before what they launch, then call `finish`."""

    def __init__(
        self, folder: Path, process: Process, devices: Sequence[Device], encoder: Encoder | None = None
    ) -> None:
        """The writer closes the encoder when it is done."""
        # Gives out the `stack_id` of events.
        self.stacks = StackWriter()
        self._folder = folder
        self._process = process
        self._process_id = hash64(process.key)
        self._devices = list(devices)
        self._names: dict[int, _Name] = {}
        self._launches = Launches()
        self._files: dict[str, _TableFile] = {}
        self._encoder = encoder or Encoder()
        self._open_files = ExitStack()
        self._open_files.callback(self._encoder.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open_files.close()

    @property
    def rank(self) -> int | None:
        return self._process.rank

    def kernel_name(self, symbol: str, spelled: str | None = None) -> int:
        """Returns a kernel's `name_id`. `spelled` is the source's demangled name, used if `demangle` gives none."""
        name_id = hash64(f"kernel {symbol}")
        if name_id in self._names:
            return name_id
        if symbol.startswith("_Z"):
            self._names[name_id] = _Name("kernel", demangle(symbol) or spelled or symbol, mangled=symbol)
        else:
            self._names[name_id] = _Name("kernel", spelled or symbol)
        return name_id

    def api_name(self, function: str) -> int:
        return self.name("api", _API_VERSION_SUFFIX.sub("", function))

    def range_name(self, text: str) -> int:
        return self.name("range", text)

    def name(self, kind: str, text: str) -> int:
        """Enters a text into `names`, and returns its `name_id`."""
        name_id = hash64(f"{kind} {text}")
        self._names[name_id] = _Name(kind, text)
        return name_id

    def add(self, table: str, columns: Mapping[str, Any]) -> None:
        """Writes a batch, given as NumPy or Arrow arrays. Fields that are left out are null.

        Raises `UnknownColumn` for a column that the table does not declare.
        """
        arrays = self.completed(table, columns)
        if not arrays:
            return
        if table not in self._files:
            path = StoredProcess(self._process.key, tables=()).path(self._folder, table)
            self._files[table] = _TableFile(path, STORED_TABLES[table], arrays, self._encoder)
            self._open_files.callback(self._files[table].close)
        self._files[table].write(arrays)

    def completed(self, table: str, columns: Mapping[str, Any]) -> dict[str, pa.Array]:
        """Does all that `add` does but write. Returns the columns and those that it adds, or none without rows."""
        declared = STORED_TABLES[table]
        _require_declared(declared, columns)
        row_count = len(next(iter(columns.values())))
        if not row_count:
            return {}

        arrays = {name: _as_array(values) for name, values in columns.items()}
        if declared.has_process:
            arrays[PROCESS_ID.name] = repeated(pa.array([self._process_id]), pa.array(np.zeros(row_count, np.int8)))
        if declared.has_launch and CORRELATION.name in arrays:
            arrays |= self._linked_to_calls(declared, arrays)
        if DEVICE.name in arrays:
            self._add_unlisted_devices(arrays[DEVICE.name])
        if declared is API_CALLS:
            self._launches.add(arrays)
        return arrays

    def add_rows(self, table: str, rows: Sequence[Mapping[str, Any]], extras: Container[str] = ()) -> None:
        """Writes a batch, given row by row. The optional fields in `extras` are stored even if no row has them."""
        declared = STORED_TABLES[table]
        given = set[str]().union(*rows)
        _require_declared(declared, given)
        columns = {}
        for column in declared.all_fields:
            if column.name in given or (column.is_optional and column.name in extras):
                columns[column.name] = pa.array([row.get(column.name) for row in rows], column.type)
            elif not column.is_optional:
                columns[column.name] = pa.nulls(len(rows), column.type)
        self.add(table, columns)

    def callers(self, correlations: pa.Array) -> dict[str, pa.Array]:
        """Returns the columns `thread` and `stack_id` of the API calls with these correlations, as far as known."""
        return self._launches.callers(correlations)

    def add_device(self, device: Device) -> None:
        """Adds a device, which replaces any device with the same ordinal."""
        self._devices = [other for other in self._devices if other.ordinal != device.ordinal]
        self._devices.append(device)

    def finish(self) -> tuple[StoredProcess, tuple[Gpu, ...]]:
        """Closes the files. Returns what a project keeps of the process, and its GPUs by number."""
        self.add_rows(PROCESSES.name, [_row_of(self._process, PROCESSES)])
        self.add_rows(DEVICES.name, [_row_of(device, DEVICES) for device in self._devices])
        names = [
            {"name_id": name_id, "kind": name.kind, "name": name.text, "mangled": name.mangled}
            for name_id, name in self._names.items()
        ]
        self.add_rows(NAMES.name, names)
        self.add_rows(STACKS.name, self.stacks.rows())
        for file in self._files.values():
            file.finish()
        self._open_files.close()
        self._launches = Launches()  # Frees the calls.

        rank = self._process.rank
        if rank is not None:
            rank = int(rank)  # SQLite may hold it as 1.0.
        stored = StoredProcess(self._process.key, tuple(sorted(self._files)), rank=rank)
        devices = sorted(self._devices, key=lambda device: device.number)
        return stored, tuple(device.gpu for device in devices)

    def _linked_to_calls(self, table: StoredTable, arrays: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
        """Returns the fields that events take from their launch calls. An event's own stack comes first."""
        linked = self._launches.link(arrays[CORRELATION.name], is_work=table.work_kind is not None)
        if STACK.name in linked and STACK.name in arrays:
            linked[STACK.name] = _coalesced(arrays[STACK.name], linked[STACK.name])
        return linked

    def _add_unlisted_devices(self, ordinals: pa.Array) -> None:
        listed = {device.ordinal for device in self._devices}
        if pa.types.is_dictionary(ordinals.type) and listed.issuperset(ordinals.dictionary.unique().to_pylist()):
            return
        used = set(spelled_out(ordinals).drop_null().unique().to_pylist())
        for ordinal in used - listed:
            identity = f"{self._process.host or 'device'}:{ordinal}"
            self._devices.append(Device(ordinal=ordinal, number=ordinal, identity=identity))


def _require_declared(table: StoredTable, columns: Iterable[str]) -> None:
    unknown = sorted(set(columns) - table.field_names)
    if unknown:
        declared = ", ".join(table.schema.names)
        raise UnknownColumn(f"{table.name} has no field {', '.join(unknown)}. It has: {declared}.")


def _coalesced(preferred: pa.Array, others: pa.Array) -> pa.Array:
    """Fills the nulls of a column from another. Either may be `repeated`, and stays so if it alone counts."""
    values = preferred.dictionary if pa.types.is_dictionary(preferred.type) else preferred
    if not preferred.null_count and not values.null_count:
        return preferred
    if values.null_count == len(values):
        return others
    return pc.coalesce(spelled_out(preferred), spelled_out(others))


def _as_array(values: Any) -> pa.Array:
    return values if isinstance(values, pa.Array) else pa.array(values)


def _row_of(described: Process | Device, table: StoredTable) -> dict[str, Any]:
    """Returns those attributes of a process or a device that its table stores."""
    return {name: value for name, value in asdict(described).items() if name in table.field_names}
