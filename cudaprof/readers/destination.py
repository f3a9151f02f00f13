"""Where readers put what they find: the tables of one run, and what a project must know of them."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from cudaprof.errors import CudaprofError
from cudaprof.hardware.gpu import Gpu
from cudaprof.progress import Progress
from cudaprof.trace.manifest import Manifest, Problem, StoredProcess
from cudaprof.trace.writer import Device, Process, ProcessWriter


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """For a value of the wrong type or size, wherever it first fails to fit a column."""
    try:
        yield
    except (pa.ArrowNotImplementedError, ValueError, TypeError, OverflowError) as error:
        raise CudaprofError(f"{path} is damaged: it holds a value that cannot be right ({error}).") from error


class Destination:
    """`rank` is that of processes which name none themselves. `part` tells it from others of the same run."""

    def __init__(self, folder: Path, progress: Progress, rank: int | None = None, part: int = 0) -> None:
        self._part = part
        self._folder, self.progress, self._rank = folder, progress, rank
        self.processes: list[Process] = []
        # The ranks of the whole job, if the file tells.
        self.job_size = 0
        self.counter_sets = itertools.count((part << 32) + 1)
        self._stored: dict[str, StoredProcess] = {}
        self._devices: list[Gpu] = []
        self._problems: dict[Problem, None] = {}

    @contextmanager
    def writer(self, process: Process, devices: Sequence[Device] = ()) -> Iterator[ProcessWriter]:
        process = replace(process, part=self._part, rank=self._rank if process.rank is None else process.rank)
        while process.key in self._stored:  # A file may tell their processes apart by nothing.
            process = replace(process, start_ns=process.start_ns + 1)
        self.processes.append(process)
        self._stored[process.key] = StoredProcess(process.key, ())
        with ProcessWriter(self._folder, process, devices) as writer:
            yield writer
            self._stored[process.key], seen = writer.finish()
        self._devices += seen

    def warn(self, code: str, message: str, incomplete: bool = False) -> None:
        self._problems[Problem(code, message, incomplete)] = None

    def warn_of_cut(self, path: Path) -> None:
        self.warn("cut_file", f"{path.name} is cut short. What comes before the cut was read.", incomplete=True)

    def warn_of_counter_times(self) -> None:
        message = "The times were taken along with hardware counters, one kernel at a time. A plain run's may differ."
        self.warn("counter_times", message)

    def manifest(self, tool: str) -> Manifest:
        return Manifest(tuple(self._stored.values()), tuple(dict.fromkeys(self._devices)), tuple(self._problems), tool)
