"""Turns the spool files of our own collector into tables."""

import errno
import os
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from cudaprof.readers.destination import blaming
from cudaprof.readers.lookup import null_if_zero, translate
from cudaprof.readers.parts import read_parts
from cudaprof.readers.spool.barriers import barriers_of_shapes
from cudaprof.readers.spool.clocks import clock_drifts
from cudaprof.readers.spool.collectives import Communicators
from cudaprof.readers.spool.counters import counter_problems, counter_tables, listed_kernels
from cudaprof.readers.spool.header import SpoolHeader, read_header
from cudaprof.readers.spool.origin import spool_ranks
from cudaprof.readers.spool.records import SHAPE_FIELDS, RecordKind, Records, SpoolFile
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import Manifest, Problem
from cudaprof.trace.schema import DIRECTIONS, DIRECTIONS_WITH_MIGRATIONS, MEMORY_KINDS, RANGE_STYLES
from cudaprof.trace.writer import Device, Process, ProcessWriter, choices

UNKNOWN_NAME = "(name lost)"
DISK_REMEDY = "The program was not disturbed. Free some space, or keep the project on another disk."


def read_spools(paths: Sequence[Path], folder: Path, origin_ns: int, rank: int | None, progress: Progress) -> Manifest:
    """`rank` is the recorder's. It serves for a process that no launcher numbered among several."""
    paths = [path.absolute() for path in paths]
    read = partial(_read_spool, origin_ns, spool_ranks(paths, rank), clock_drifts(paths))
    return read_parts(read, paths, folder, progress)[0]


def _read_spool(
    origin_ns: int,
    ranks: Mapping[Path, int | None],
    drifts_ns: Mapping[Path, int],
    path: Path,
    number: int,
    folder: Path,
    progress: Progress,
) -> tuple[Manifest, None]:
    if (header := read_header(path)) is None:
        message = f"One process could not begin its recording; the disk may be full. {DISK_REMEDY}"
        return Manifest(problems=(Problem("disk_full", message, incomplete=True),)), None
    with path.open("rb") as file, blaming(path):
        spool = _Spool(SpoolFile(file), header, origin_ns, ranks[path], drifts_ns[path])
        with ProcessWriter(folder, spool.process, spool.devices()) as writer:
            for table, columns in spool.events(writer, number):
                writer.add(table, columns)
                progress.report("Storing the session", min(1, spool.file.bytes_read / spool.file.size))
            stored, seen = writer.finish()
    return Manifest((stored,), seen, tuple(spool.problems())), None


class _Spool:
    def __init__(self, file: SpoolFile, header: SpoolHeader, origin_ns: int, rank: int | None, drift_ns: int) -> None:
        self.file = file
        self._header = header
        self._names = defaultdict(lambda: UNKNOWN_NAME, file.texts(RecordKind.NAME))
        self._notes = file.notes()
        self._communicators = Communicators(file)
        self._zero_ns = origin_ns + drift_ns
        host, program = (next(iter(self._notes[key]), None) for key in ("host", "program"))
        self.process = Process(host, header.pid, header.start_ns, origin_ns, program, rank)

    def devices(self) -> list[Device]:
        records = {record[3]: record for record in self.file.all(RecordKind.DEVICE).tolist()}
        return [
            Device(ordinal, ordinal, str(uuid.UUID(bytes=gpu)), self._names[name], major, minor, processors, memory)
            for name, memory, gpu, ordinal, processors, major, minor in records.values()
        ]

    def events(self, writer: ProcessWriter, number: int) -> Iterator[tuple[str, dict[str, Any]]]:
        for calls in self.file.batches(RecordKind.CALL):
            self._communicators.add_calls(calls)
            names = translate(calls["name"], lambda key: writer.api_name(self._names[key]))
            correlation = null_if_zero(calls["correlation"])
            yield (
                "api_calls",
                self._times(calls)
                | _fields(calls, "thread", "result")
                | {"name_id": names, "correlation": correlation},
            )
        yield from (("kernels", columns) for columns in self._kernels(writer))
        for table, kind in (("memcopies", RecordKind.MEMCOPY), ("memsets", RecordKind.MEMSET)):
            yield from ((table, self._transfers(records)) for records in self.file.batches(kind))
        yield from (("ranges", columns) for columns in self._ranges(writer))
        yield from counter_tables(self.file, self._names, writer, number << 32)

    def _times(self, records: Records, keep_start: bool = False) -> dict[str, Any]:
        start, end = records["start_ns"], records["end_ns"]
        untimed = (start <= 0) | (end < start)
        return {
            "start_ns": pa.array(start - self._zero_ns, mask=None if keep_start else untimed),
            "end_ns": pa.array(end - self._zero_ns, mask=untimed),
        }

    def _kernels(self, writer: ProcessWriter) -> Iterator[dict[str, Any]]:
        shapes = self.file.all(RecordKind.SHAPE)
        shapes = shapes[np.argsort(shapes["id"])]
        known = _fields(shapes, "device", "context", "registers", *SHAPE_FIELDS)
        known["graph"] = null_if_zero(shapes["graph"])
        known["barriers"] = barriers_of_shapes(self.file, shapes)
        known["name_id"] = translate(shapes["name"], lambda key: writer.kernel_name(self._names[key]))
        ids = np.append(shapes["id"], np.uint64(0))
        for kernels in self.file.batches(RecordKind.KERNEL):
            at = np.searchsorted(ids[:-1], kernels["shape"])
            # A process killed between two threads' writes can leave a kernel without its shape.
            shape = pa.array(at, mask=(ids[at] != kernels["shape"]) | (at == len(shapes)))
            columns = {key: values.take(shape) for key, values in known.items()}
            if shape.null_count:
                columns["name_id"] = columns["name_id"].fill_null(writer.kernel_name(UNKNOWN_NAME))
            yield (
                self._times(kernels)
                | columns
                | _fields(kernels, "stream")
                | {"correlation": null_if_zero(kernels["correlation"])}
                | self._communicators.columns_of(kernels)
            )

    def _transfers(self, records: Records) -> dict[str, Any]:
        migration = records["direction"] >= len(DIRECTIONS)
        return (
            self._times(records)
            | {"bytes": records["bytes"], "device": records["device"].astype(np.int32)}
            | {key: pa.array(records[key], mask=migration) for key in ("context", "stream")}
            | {key: null_if_zero(records[key]) for key in ("correlation", "graph")}
            | {key: choices(records[key].astype(int) - 1, MEMORY_KINDS) for key in ("source_memory", "target_memory")}
            | {"direction": choices(records["direction"], DIRECTIONS_WITH_MIGRATIONS)}
        )

    def _ranges(self, writer: ProcessWriter) -> Iterator[dict[str, Any]]:
        def columns(ranges: Records) -> dict[str, Any]:
            return self._times(ranges, keep_start=True) | {
                "thread": ranges["thread"],
                "style": choices(ranges["style"], RANGE_STYLES),
                "name_id": translate(ranges["name"], lambda key: writer.range_name(self._names[key])),
                "domain_id": translate(
                    ranges["domain"], lambda key: writer.range_name(self._names[key]) if key else None
                ),
            }

        unclosed = None
        for ranges in self.file.batches(RecordKind.RANGE):
            closed, opened = ranges[ranges["end_ns"] != 0], ranges[ranges["end_ns"] == 0]
            unclosed = opened if unclosed is None else np.concatenate([unclosed, opened])
            unclosed = unclosed[~np.isin(unclosed["id"], closed["id"])]
            yield columns(closed)
        if unclosed is not None:
            yield columns(unclosed)

    def problems(self) -> Iterator[Problem]:
        who = f"Process {self.process.pid}" + (f" ({self.process.program})" if self.process.program else "")
        notes = self._notes
        yield from counter_problems(notes)
        if self._header.stop_errno in (errno.ENOSPC, errno.EDQUOT):
            yield Problem("disk_full", f"Recording stopped early because the disk was full. {DISK_REMEDY}", True)
        elif self._header.stop_errno:
            cause = os.strerror(self._header.stop_errno & 0xFFFF)
            yield Problem("write_failed", f"Recording stopped early: {cause}. {DISK_REMEDY}", True)
        elif not self._header.finished_bytes == self.file.size == self.file.whole_bytes:
            message = (
                f"{who} ended before it could hand over its last records, as after SIGKILL or the out-of-memory "
                "killer. Its last 0.25 s may be missing. SIGTERM, Ctrl+C and Stop lose nothing."
            )
            yield Problem("cut_short", message, True, self.process.pid)
        if dropped := sum(int(count) for count in notes["dropped"] if count.isdecimal()):
            message = f"CUPTI dropped {dropped:,} records for want of memory. Free some, or record a shorter span."
            yield Problem("dropped_records", message, incomplete=True)
        if notes["rival"]:
            message = (
                f"{who} has another profiler attached, such as torch.profiler, Nsight or a debugger. "
                "CUPTI serves only one, and it had the other. Switch that one off and record again."
            )
            yield Problem("other_profiler", message, True, self.process.pid)
        for cause in notes["no_cupti"][:1]:
            message = f"CUPTI could not be loaded: {cause}. Run `cudaprof doctor` to see what to install."
            yield Problem("no_cupti", message, incomplete=True)
        for cause in (notes["cupti_fatal"] + notes["cupti_error"])[:1]:
            yield Problem("cupti_error", f"CUPTI failed: {cause}. Run `cudaprof doctor`.", incomplete=True)
        yield from self._untraceable()

    def _untraceable(self) -> Iterator[Problem]:
        """What the program did that cannot be recorded."""
        notes = self._notes
        if launchers := sorted(set(notes["launches_kernels"]).intersection(self._names.values())):
            message = (
                "CUPTI does not report kernels that other kernels launch (dynamic parallelism), so their time is "
                f"missing and may look like idle time. These can launch them: {listed_kernels(launchers)}."
            )
            yield Problem("nested_kernels", message, incomplete=True)
        if notes["device_graphs"]:
            message = (
                "The program made CUDA graphs for launching from the device. CUPTI does not report what runs when a "
                "kernel launches one, so that work is missing and may look like idle time. Launch them from the host "
                "to see it."
            )
            yield Problem("device_graphs", message, incomplete=True)
        if notes["deferred_nvtx"]:
            message = "NVTX events that were submitted with times of their own (nvtxEventSubmit) are not recorded."
            yield Problem("deferred_nvtx", message)
        if notes["no_migrations"] and any("AllocManaged" in n or "allocManaged" in n for n in self._names.values()):
            message = f"Unified-memory migrations cannot be traced on this system ({notes['no_migrations'][0]})."
            yield Problem("no_migrations", message, incomplete=True)


def _fields(records: Records, *keys: str) -> dict[str, Any]:
    return {key: pa.array(records[key]) for key in keys}
