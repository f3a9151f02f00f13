"""Where readers put what they find: the tables of one run, and the manifest that lists them for a project."""

import itertools
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.errors import CudaprofError
from cudaprof.hardware.gpu import Gpu
from cudaprof.readers.lost_work import count_launches, impossible_times
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import Manifest, Problem, StoredProcess
from cudaprof.trace.row_groups import Encoder
from cudaprof.trace.schema import WORK_TABLES
from cudaprof.trace.writer import Device, Process, ProcessWriter

# The start of 2006, before CUDA. An earlier time counts from a boot or from the start of a run.
_EARLIEST_DATE_NS = 1_136_073_600 * 10**9
_DAY_NS = 86_400 * 10**9
# Up to this share of launches may lack a kernel without a warning. Not every file marks the launches that failed.
_LEAST_DROPPED_SHARE = 0.01
_MOST_QUOTED_CHARACTERS = 300


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Reports the file as damaged if a value has the wrong type or size for its column."""
    try:
        yield
    except (pa.ArrowNotImplementedError, ValueError, TypeError, OverflowError) as error:
        raise CudaprofError(f"{path} is damaged: it holds a value that cannot be right ({error}).") from error


def host_alias(name: str) -> str:
    """Returns an alias that tells hosts apart, so that their names stay out of a project that may be shared."""
    return f"host {zlib.crc32(name.encode()):x}"


def numbered_device(number: int, name: str | None = None) -> Device:
    """Returns a GPU that the file identifies only by a number."""
    return Device(ordinal=number, number=number, identity=f"device:{number}", name=name)


def unplaced_process(pid: int | None = None, program: str | None = None, has_clock: bool = True) -> Process:
    """Returns a process of which the file says neither where nor when it ran."""
    return Process(host=None, pid=pid, start_ns=0, origin_ns=0, program=program, has_clock=has_clock)


def first_counter_set(part: int) -> int:
    """Returns the id above which a run's file number `part` numbers its sets of counters. Each file has 2**32 ids."""
    return part << 32


class _CheckedWriter(ProcessWriter):
    """Stores work whose times cannot be right as untimed, since one such time would spoil every figure."""

    impossible_calls = 0
    mixes_processes = False

    def add(self, table: str, columns: Mapping[str, Any]) -> None:
        if table in WORK_TABLES and "start_ns" in columns:
            columns = self._without_impossible_times(columns)
        super().add(table, columns)

    def _without_impossible_times(self, columns: Mapping[str, Any]) -> dict[str, pa.Array]:
        work = {}
        for key, values in columns.items():
            work[key] = values if isinstance(values, pa.Array) else pa.array(values)
        is_impossible = impossible_times(work, self.mixes_processes)
        self.impossible_calls += int(is_impossible.sum())
        lacks_a_time = pc.or_(work["start_ns"].is_null(), work["end_ns"].is_null())
        is_untimed = pc.or_(pa.array(is_impossible), lacks_a_time)
        if not is_untimed.true_count:
            return work
        for key in ("start_ns", "end_ns"):
            work[key] = pc.if_else(is_untimed, None, work[key])
        return work


class Destination:
    """Takes the processes and the warnings that a reader finds, and then gives their manifest.

    `rank` is given to the processes that have no rank. If each file of a run has a destination of its own, `part` is
    the number of this destination's file.
    """

    def __init__(self, folder: Path, progress: Progress, rank: int | None = None, part: int = 0) -> None:
        self.progress = progress
        self.processes: list[Process] = []
        # The number of ranks in the whole job, or 0 if the file does not say.
        self.job_size = 0
        # Gives out ids for sets of counters. A set is the counters' values for one launch, or for one kernel's total.
        self.counter_sets = itertools.count(first_counter_set(part) + 1)
        self._folder = folder
        self._rank = rank
        self._part = part
        self._stored: dict[str, StoredProcess] = {}
        self._devices: list[Gpu] = []
        # Used as a set that keeps its order.
        self._problems: dict[Problem, None] = {}
        self._captured_ns: int | None = None

    @contextmanager
    def writer(
        self,
        process: Process,
        devices: Sequence[Device] = (),
        traces_kernels: bool = True,
        mixes_processes: bool = False,
        threads: int = 1,
    ) -> Iterator[ProcessWriter]:
        """Gives the writer of one process. Afterwards, warns of impossible times and of missing kernels.

        Without `traces_kernels`, the file is not meant to have a kernel for each launch call.
        With `mixes_processes`, the work may come from several processes, which the file does not tell apart.
        Several `threads` encode batches while the reader goes on, which must then leave their arrays unchanged.
        """
        process = self._admit(process)
        with _CheckedWriter(self._folder, process, devices, Encoder(threads)) as writer:
            writer.mixes_processes = mixes_processes
            yield writer
            stored, gpus = writer.finish()
        self._stored[process.key] = stored
        self._devices += gpus
        self.note_date(process.origin_ns)
        if writer.impossible_calls:
            message = (
                f"GPU calls with times that cannot be right: {writer.impossible_calls:,}. They would "
                "outlast later work of their own stream, or lie far outside the run, so they count as "
                "untimed."
            )
            self.warn("impossible_times", message)
        if traces_kernels:
            self._warn_of_dropped_kernels(process)

    def _admit(self, process: Process) -> Process:
        """Lists the process, and returns it with its rank and with a key that no other process has."""
        process = replace(process, part=self._part)
        if process.rank is None:
            process = replace(process, rank=self._rank)
        # A key is made of the host, the pid and the start, and a file may give the same for several processes.
        while process.key in self._stored:
            process = replace(process, start_ns=process.start_ns + 1)
        self.processes.append(process)
        self._stored[process.key] = StoredProcess(process.key, tables=())  # This reserves the key.
        return process

    def _warn_of_dropped_kernels(self, process: Process) -> None:
        count = count_launches(self._folder, self._stored[process.key])
        if count.without_kernel <= _LEAST_DROPPED_SHARE * count.launches:
            return
        whose = "" if process.rank is None else f" of rank {process.rank}"
        message = (
            f"{count.without_kernel:,} of {count.launches:,} launches{whose} have no kernel in the file, "
            "so the GPU was busier than it seems. The profiler's buffers may have been full; record a "
            "shorter span."
        )
        self.warn("dropped_kernels", message, incomplete=True)

    def note_date(self, time_ns: int) -> None:
        """Dates the capture by the earliest time passed here. A time that cannot be a Unix time is ignored."""
        if _EARLIEST_DATE_NS <= time_ns <= time.time_ns() + _DAY_NS:
            self._captured_ns = min(time_ns, self._captured_ns or time_ns)

    def warn(self, code: str, message: str, incomplete: bool = False) -> None:
        """Adds a problem to the session, unless the same problem was added before."""
        self._problems[Problem(code, message, incomplete)] = None

    def warn_of_cut(self, path: Path) -> None:
        message = f"{path.name} is cut short. What comes before the cut was read."
        self.warn("cut_file", message, incomplete=True)

    def warn_of_runs(self, count: int) -> None:
        message = f"The file holds {count:,} runs or ranks, which count together. To compare them, give each a file."
        self.warn("several_runs", message)

    def warn_of_failure(self, tool: str, said: str) -> None:
        """Passes on an error that the profiler left in its own file."""
        quoted = " ".join(said.split())[:_MOST_QUOTED_CHARACTERS].rstrip(".")
        self.warn("failed_capture", f"{tool} reported: {quoted}.", incomplete=True)

    def warn_of_counter_times(self) -> None:
        message = "The times were taken along with hardware counters, one kernel at a time. A plain run's may differ."
        self.warn("counter_times", message)

    def manifest(self, tool: str) -> Manifest:
        return Manifest(
            processes=tuple(self._stored.values()),
            devices=tuple(dict.fromkeys(self._devices)),
            problems=tuple(self._problems),
            tool=tool,
            captured_ns=self._captured_ns,
        )
