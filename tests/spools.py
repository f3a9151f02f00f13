"""Writes spools record by record, for tests of the reader that need more than the CUDA double gives."""

import struct
from itertools import count

import numpy as np

from cudaprof.readers.spool.header import HEADER, MAGIC, VERSIONS
from cudaprof.readers.spool.reader import read_spools
from cudaprof.readers.spool.records import NodeKind, RecordKind, no_records
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace


class Spool:
    def __init__(self):
        self.chunks = []
        self._ids = count(1)

    def name(self, text):
        name_id = next(self._ids)
        self._text(RecordKind.NAME, name_id, text)
        return name_id

    def note(self, text):
        self._text(RecordKind.NOTE, 0, text)

    def add(self, record_kind, **fields):
        record = np.zeros(1, no_records(record_kind).dtype)
        for field, value in fields.items():
            record[field] = self.name(value) if isinstance(value, str) else value
        self._chunk(record_kind, record.tobytes())

    def node(self, parent, kind, name, detail=0, place=0):
        node_id = next(self._ids)
        self.add(RecordKind.NODE, id=node_id, parent=parent, kind=kind, name=name, detail=detail, place=place)
        return node_id

    def line(self, line, parent=0, file="/home/ada/train.py"):
        return self.node(parent, NodeKind.PYTHON, "main", file, line)

    def shape(self, graph=0):
        shape_id = next(self._ids)
        self.add(RecordKind.SHAPE, id=shape_id, name="gemm", graph=graph)
        return shape_id

    def launch(self, stack, *shapes):
        """Adds a call, and a kernel for each shape. Returns their correlation, which is also their start."""
        correlation = next(self._ids)
        event = {"start_ns": correlation, "end_ns": correlation + 1, "correlation": correlation}
        self.add(RecordKind.CALL, name="cudaLaunchKernel", thread=1, **event)
        for shape in shapes:
            self.add(RecordKind.KERNEL, shape=shape, **event)
        self.add(RecordKind.CALL_STACK, stack=stack, correlation=correlation)
        return correlation

    def content(self):
        body = b"".join(self.chunks)
        return HEADER.pack(MAGIC, VERSIONS[-1], 7, 1, HEADER.size + len(body), 0, 0, 0) + body

    def read(self, folder):
        """Returns the trace and the manifest's problems."""
        folder.mkdir(exist_ok=True)
        path = folder / "one.spool"
        path.write_bytes(self.content())
        manifest = read_spools([path], folder, 0, None, Progress())
        return Trace(folder, manifest.processes), manifest.problems

    def _text(self, record_kind, text_id, text):
        self._chunk(record_kind, struct.pack("<QI", text_id, len(text.encode())) + text.encode())

    def _chunk(self, record_kind, content):
        self.chunks.append(struct.pack("<II", record_kind, len(content)) + content)


def rows(trace, query):
    return [tuple(row.values()) for row in trace.query(query).to_pylist()]


def user_lines(trace, table="kernels"):
    query = f"SELECT user_line FROM {table} LEFT JOIN stacks USING (stack_id) ORDER BY start_ns, user_line"
    return [line for (line,) in rows(trace, query)]
