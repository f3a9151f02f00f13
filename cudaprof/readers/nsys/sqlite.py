"""Reads the SQLite export of Nsight Systems.

Such a file holds its program's whole environment, so only the strings that events refer to are copied.
An owner is the id of a process, with its machine and its pid; see ids.py.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PureWindowsPath

import numpy as np
import pyarrow as pa

from cudaprof.readers.destination import Destination, host_alias
from cudaprof.readers.input.sqlite_file import SqliteFile, open_sqlite
from cudaprof.readers.lookup import Columns, columns_of
from cudaprof.readers.nsys.activities import ACTIVITY_SOURCES, SCHEDULING_TABLE, scheduling_sql, times_on_cores
from cudaprof.readers.nsys.call_chains import CallChains
from cudaprof.readers.nsys.cuda_events import CALL_SOURCE, CHAINED_CALL_SOURCE, WORK_SOURCES
from cudaprof.readers.nsys.devices import nsys_devices
from cudaprof.readers.nsys.diagnostics import warn_of_gaps
from cudaprof.readers.nsys.ids import ID_BITS, ID_MASK, OWNER_OF_PROCESS, OWNER_OF_THREAD
from cudaprof.readers.nsys.memory import memory_blocks, owners_with_memory
from cudaprof.readers.nsys.nccl import exported_nccl
from cudaprof.readers.nsys.nvtx_events import RANGE_SOURCE, domains_by_owner
from cudaprof.readers.nsys.source import Convert, ExportedProcess, Source
from cudaprof.readers.nsys.threads import thread_names_by_owner
from cudaprof.readers.nvidia_programs import export_sqlite, exported
from cudaprof.readers.scopes.launches import ScopedLaunches
from cudaprof.system.threads import allowed_cores
from cudaprof.trace.writer import Process

# One thread decodes the file, and keeps no more than this many busy.
_MOST_ENCODING_THREADS = 2


def read_nsys_sqlite(path: Path, to: Destination) -> None:
    with open_sqlite(path) as file, ExitStack() as stack:
        _Export(file, to, stack).read()


def read_nsys_report(path: Path, to: Destination) -> None:
    with exported(path, export_sqlite, ".sqlite", to.progress) as export:
        read_nsys_sqlite(export, to)


class _Export:
    """Shares the events of a file out among its processes. `stack` keeps their writers open."""

    def __init__(self, file: SqliteFile, to: Destination, stack: ExitStack) -> None:
        self._file = file
        self._to = to
        self._stack = stack
        self._string = file.strings("StringIds", "id")
        self._origin_ns = file.first("TARGET_INFO_SESSION_START_TIME", "utcEpochNs") or 0
        self._domains_by_owner = domains_by_owner(file)
        self._chains = CallChains.of(file, self._string)
        self._host = _host(file)
        self._processes: dict[int, ExportedProcess] = {}
        sources = (CALL_SOURCE, *WORK_SOURCES, RANGE_SOURCE, *ACTIVITY_SOURCES)
        tables = [SCHEDULING_TABLE, *(source.name for source in sources)]
        self._total_rows = max(sum(file.estimated_rows(table) for table in tables), 1)
        self._done_rows = 0

    def read(self) -> None:
        file = self._file
        self._store_cuda()
        self._store_memory()
        owners_using_cuda = set(self._processes)

        for source in ACTIVITY_SOURCES:
            self._store_source(source)
        if SCHEDULING_TABLE in file.tables and self._processes:
            self._store("activities", file.query(scheduling_sql(self._processes)), partial(times_on_cores, file))
        if not self._processes:
            self._process(owner=0)  # Devices can be stored only with a process, so one is made up.
        self._store_thread_names()
        warn_of_gaps(file, owners_using_cuda, self._to)

    def _store_cuda(self) -> None:
        """Stores the ranges, then the calls that lie in them, and then the work that those have launched."""
        self._store_source(RANGE_SOURCE)
        for owner, process in self._processes.items():
            process.nccl = exported_nccl(self._file, owner, process.domains, self._string)
            if scopes := process.operators.take_scopes():
                process.launches = ScopedLaunches(scopes, process.writer)
        self._store_source(CHAINED_CALL_SOURCE if self._chains else CALL_SOURCE)
        for source in WORK_SOURCES:
            self._store_source(source)
        for process in self._processes.values():
            if process.launches:
                process.launches.store_operator_calls(process.operators.arguments_by_number())
                process.launches = None  # This frees the scopes.
            if process.nccl:
                for columns in process.nccl.launches.rows():
                    process.writer.add("collectives", columns)
                process.nccl = None

    def _store_memory(self) -> None:
        for owner in owners_with_memory(self._file):
            writer = self._process(owner).writer
            for blocks in memory_blocks(self._file, owner, writer):
                writer.add("allocations", blocks)
                self._to.progress.check()

    def _store_thread_names(self) -> None:
        for owner, names in thread_names_by_owner(self._file, self._string, set(self._processes)).items():
            rows = [{"thread": thread, "name": name} for thread, name in names.items()]
            self._processes[owner].writer.add_rows("threads", rows)

    def _store_source(self, source: Source) -> None:
        batches = self._file.batches(source.name, source.columns, source.where)
        self._store(source.stored_as, batches, source.convert)

    def _store(self, table: str, batches: Iterable[pa.RecordBatch], convert: Convert) -> None:
        for batch in batches:
            for owner, columns in _by_owner(batch):
                process = self._process(owner)
                process.writer.add(table, convert(columns, process))
            self._done_rows += len(batch)
            self._to.progress.report(f"Reading {self._file.path.name}", min(1, self._done_rows / self._total_rows))

    def _process(self, owner: int) -> ExportedProcess:
        """Returns a process, and opens its writer if it is new."""
        if owner in self._processes:
            return self._processes[owner]
        file = self._file
        pid = owner & ID_MASK
        machine = owner >> ID_BITS
        program_path = file.first("PROCESSES", "name", f"{OWNER_OF_PROCESS} = {owner}")
        process = Process(
            host=self._host,
            pid=pid,
            # An export lacks a process's start. This made-up start keeps equal pids of different machines apart.
            start_ns=self._origin_ns + machine,
            origin_ns=self._origin_ns,
            program=PureWindowsPath(str(program_path)).name if program_path else None,
            rank=file.first("MPI_RANKS", "rank", f"{OWNER_OF_THREAD} = {owner}"),
        )
        threads = min(allowed_cores(), _MOST_ENCODING_THREADS)
        writer = self._stack.enter_context(self._to.writer(process, nsys_devices(file, pid), threads=threads))
        self._processes[owner] = ExportedProcess(writer, self._string, self._domains_by_owner[owner], self._chains)
        return self._processes[owner]


def _by_owner(batch: pa.RecordBatch) -> Iterator[tuple[int, Columns]]:
    """Gives each process in a batch with its rows. Their `global_id` is a NumPy array, without nulls."""
    global_ids = batch["global_id"].fill_null(0).to_numpy()
    owners = global_ids >> ID_BITS
    if owners.min() == owners.max():  # Most batches are of one process, and need no copy.
        yield int(owners[0]), columns_of(batch) | {"global_id": global_ids}
        return
    for owner in np.unique(owners).tolist():
        is_owned = owners == owner
        yield owner, columns_of(batch.filter(is_owned)) | {"global_id": global_ids[is_owned]}


def _host(file: SqliteFile) -> str | None:
    """Returns an alias for the file's host, or None if it names none or several."""
    names = file.values("TARGET_INFO_SYSTEM_ENV", "value", "name = 'Hostname' AND value != ''")
    return host_alias(str(names[0])) if len(names) == 1 else None
