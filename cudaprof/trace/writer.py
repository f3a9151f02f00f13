"""Writes the events of one process as Parquet."""

import hashlib
import os
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from cudaprof.hardware.gpu import Gpu
from cudaprof.trace.launches import Launches
from cudaprof.trace.manifest import StoredProcess
from cudaprof.trace.names import demangle
from cudaprof.trace.schema import EXTRAS, SCHEMAS, TIME_COLUMNS, WORK_TABLES

BATCH_ROWS = 1 << 18


@dataclass(frozen=True)
class Process:
    """Event times count from `origin_ns`, which is since 1970 where the source says.

    Without `has_clock`, the source has durations alone, and its work is stored end to end. Files of two hosts may
    tell their processes apart by nothing but `part`.
    """

    host: str | None
    pid: int | None
    start_ns: int
    origin_ns: int
    program: str | None = None
    rank: int | None = None
    has_clock: bool = True
    part: int = 0

    @property
    def key(self) -> str:
        host = re.sub(r"[^A-Za-z0-9]", "_", self.host or "host")[:64]
        return f"{host}-{self.pid or 0}-{self.start_ns}" + f"-{self.part}" * bool(self.part)


@dataclass(frozen=True)
class Device:
    """`ordinal` is the process's own number for it, and `number` the one it should have in the session."""

    ordinal: int | None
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
        return Gpu(self.identity, self.name, {key: value for key, value in known.items() if isinstance(value, int)})


def hash64(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little", signed=True)


def choices(codes: NDArray[Any], labels: Sequence[str]) -> pa.DictionaryArray:
    """A text column from a source's numbers. Numbers without a label become null."""
    unknown = (codes < 0) | (codes >= len(labels))
    return pa.DictionaryArray.from_arrays(pa.array(codes.astype(np.int8), mask=unknown), labels)


@contextmanager
def read_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    """Arrow is given the path as bytes, since as text it takes only UTF-8."""
    with pa.OSFile(os.fsencode(path)) as source, pq.ParquetFile(source) as file:
        yield file


@contextmanager
def open_parquet(path: Path, schema: pa.Schema) -> Iterator[pq.ParquetWriter]:
    rising = [key for key in schema.names if key in (*TIME_COLUMNS, "correlation")]
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        pa.OSFile(os.fsencode(path), "wb") as sink,
        pq.ParquetWriter(
            sink,
            schema,
            compression="zstd",
            use_dictionary=[key for key in schema.names if key not in rising],
            column_encoding=dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
            write_statistics=rising,
        ) as writer,
    ):
        yield writer


class ProcessWriter:
    """Give it the API calls before any GPU work, then call `finish`."""

    def __init__(self, folder: Path, process: Process, devices: Sequence[Device]) -> None:
        self._folder = folder
        self._process = process
        self._id = hash64(process.key)
        self._devices = list(devices)
        self._names: dict[int, tuple[str, str, str | None]] = {}
        self._launches = Launches()
        self._files: dict[str, pq.ParquetWriter] = {}
        self._open_files = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open_files.close()

    def kernel_name(self, symbol: str, spelled: str | None = None) -> int:
        """`spelled` is the source's own demangling, for symbols that ours cannot read."""
        name_id = hash64(f"kernel {symbol}")
        if name_id not in self._names:
            mangled = symbol if symbol.startswith("_Z") else None
            self._names[name_id] = ("kernel", (mangled and demangle(mangled)) or spelled or symbol, mangled)
        return name_id

    def api_name(self, function: str) -> int:
        return self.name("api", re.sub(r"_v\d{4,5}$", "", function))

    def range_name(self, text: str) -> int:
        return self.name("range", text)

    def name(self, kind: str, text: str) -> int:
        name_id = hash64(f"{kind} {text}")
        self._names[name_id] = (kind, text, None)
        return name_id

    def add(self, table: str, columns: Mapping[str, Any]) -> None:
        """Columns are NumPy or Arrow arrays. Those left out are null. A table has the extras of its first batch."""
        rows = len(next(iter(columns.values())))
        if not rows:
            return
        arrays = {key: values if isinstance(values, pa.Array) else pa.array(values) for key, values in columns.items()}
        arrays["process_id"] = pa.repeat(self._id, rows)
        if table in WORK_TABLES:
            arrays |= self._launches.link(arrays.get("correlation", pa.nulls(rows, pa.int64())))
            self._add_unlisted_devices(arrays["device"])
        if table not in self._files:
            schema = pa.schema([*SCHEMAS[table], *(f for f in EXTRAS.get(table, ()) if f.name in arrays)])
            path = StoredProcess(self._process.key, ()).path(self._folder, table)
            self._files[table] = self._open_files.enter_context(open_parquet(path, schema))
        schema = self._files[table].schema
        batch = pa.record_batch(
            [arrays[f.name].cast(f.type) if f.name in arrays else pa.nulls(rows, f.type) for f in schema], schema
        )
        if table == "api_calls":
            self._launches.add(batch)
        self._files[table].write_batch(batch)

    def _add_unlisted_devices(self, ordinals: pa.Array) -> None:
        for ordinal in set(ordinals.drop_null().unique().to_pylist()) - {device.ordinal for device in self._devices}:
            self._devices.append(Device(ordinal, ordinal, f"{self._process.host or 'device'}:{ordinal}"))

    def add_device(self, device: Device) -> None:
        self._devices = [other for other in self._devices if other.ordinal != device.ordinal] + [device]

    def finish(self) -> tuple[StoredProcess, tuple[Gpu, ...]]:
        self.add_rows("processes", [asdict(self._process)])
        self.add_rows("devices", [asdict(device) for device in self._devices])
        names = [(name_id, *rest) for name_id, rest in self._names.items()]
        self.add_rows("names", [dict(zip(SCHEMAS["names"].names, name, strict=True)) for name in names])
        self.__exit__()
        self._launches = Launches()
        devices = sorted(self._devices, key=lambda device: device.number)
        rank = None if self._process.rank is None else int(self._process.rank)  # SQLite may hold it as 1.0.
        stored = StoredProcess(self._process.key, tuple(sorted(self._files)), rank=rank)
        return stored, tuple(device.gpu for device in devices)

    def add_rows(self, table: str, rows: Sequence[Mapping[str, Any]], extras: Container[str] = ("has_clock",)) -> None:
        fields = [*SCHEMAS[table], *(f for f in EXTRAS.get(table, ()) if f.name in extras)]
        self.add(table, {f.name: pa.array([row.get(f.name) for row in rows], f.type) for f in fields})
