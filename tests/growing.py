"""Writes the spool of a made-up training loop bit by bit, as a running program does."""

import fcntl

import numpy as np

from cudaprof.readers.spool.header import HEADER, MAGIC, VERSIONS
from cudaprof.readers.spool.records import RecordKind, encoded_chunk, encoded_text, no_records

MS = 10**6
GIB = 1 << 30
START_NS = 1_700_000_000 * 10**9
# Each kernel of a step, with its share of the time in which the GPU is busy.
STEP = {"_Z4gemmIfEvPT_": 0.3, "relu": 0.1, "gemm_backward": 0.4, "fused_adam": 0.2}
_TENSOR = 6


def records(kind, /, **columns):
    count = max(np.size(values) for values in columns.values())
    made = np.zeros(count, no_records(kind).dtype)
    for field, values in columns.items():
        made[field] = values
    return encoded_chunk(kind, made.tobytes())


class GrowingProgram:
    """Holds its spool's lock until it is closed. With `stands_by`, its events go to the segment that was last begun."""

    def __init__(self, folder, pid=7, gpu=0, stands_by=False):
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"{pid}-{START_NS}.spool"
        self.now_ns = START_NS
        self._pid = pid
        self._kernels = 0
        self._spool = self.path.open("wb", buffering=0)
        self._events_path = self.path
        fcntl.flock(self._spool, fcntl.LOCK_EX)
        self._write_header()
        texts = ["H100", "cudaLaunchKernel", *STEP]
        shape_ids = 3 + np.arange(len(STEP))
        self._append(
            self.path,
            encoded_chunk(RecordKind.NOTE, encoded_text(0, "standby=") if stands_by else b""),
            encoded_chunk(RecordKind.NAME, b"".join(encoded_text(*pair) for pair in enumerate(texts, 1))),
            records(RecordKind.DEVICE, name=1, uuid=[np.void(bytes([gpu] * 16))]),
            records(RecordKind.SHAPE, id=shape_ids, name=shape_ids),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.end()

    def end(self):
        self._spool.close()

    def begin_segment(self, number):
        self._events_path = self.path.with_suffix(f".{number}.events")
        self._events_path.touch()
        return self._events_path

    def train(self, steps, step_ms, busy=0.5):
        shares = np.array(list(STEP.values())) * busy * step_ms * MS
        step_starts_ns = self.now_ns + np.arange(steps)[:, None] * step_ms * MS
        ends_ns = (step_starts_ns + np.cumsum(shares).round().astype(int)).ravel()
        starts_ns = ends_ns - np.tile(shares.round().astype(int), steps)
        correlations = self._kernels + 1 + np.arange(len(ends_ns))
        shapes = 3 + np.arange(len(ends_ns)) % len(STEP)
        launch = {"start_ns": starts_ns - 9000, "end_ns": starts_ns - 4000, "correlation": correlations}
        self._kernels += len(ends_ns)
        self._append(
            self._events_path,
            records(RecordKind.KERNEL, start_ns=starts_ns, end_ns=ends_ns, shape=shapes, correlation=correlations),
            records(RecordKind.CALL, name=2, thread=1, **launch),
        )
        self._write_header()
        self.wait(steps * step_ms)

    def wait(self, ms):
        self.now_ns += ms * MS
        self._append(self._events_path, records(RecordKind.DEVICE_STATE, time_ns=self.now_ns))

    def use_memory(self, used_gib, tensor_changes_gib):
        changes = (np.array(tensor_changes_gib) * GIB).astype(int)
        self._append(
            self._events_path,
            records(RecordKind.DEVICE_MEMORY, time_ns=self.now_ns, used_bytes=used_gib * GIB, total_bytes=80 * GIB),
            records(RecordKind.MEMORY, time_ns=self.now_ns, bytes=changes, kind=_TENSOR),
        )

    def _append(self, path, *chunks):
        with path.open("ab") as file:
            file.writelines(chunks)

    def _write_header(self):
        self._spool.seek(0)
        self._spool.write(HEADER.pack(MAGIC, VERSIONS[-1], self._pid, START_NS, 0, self._kernels, 0, 0))
