"""The public Python API. `cudaprof` exports these names; docs/python.md describes them."""

import os
import signal
from collections.abc import Mapping, Sequence

import pyarrow as pa

from cudaprof.analysis.catalogue import table_kind
from cudaprof.collector.control import Control
from cudaprof.collector.launcher import find_rank
from cudaprof.collector.settings import Collector, Settings
from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.project import recording
from cudaprof.project.file import ProjectFile
from cudaprof.project.source import OpenRun, open_run, open_source, read_output
from cudaprof.trace.names import NameStyle
from cudaprof.trace.selection import Selection


class Profile:
    """One run of a session. Get one from `open` or `record`."""

    def __init__(self, opened: OpenRun) -> None:
        self._opened = opened

    def __repr__(self) -> str:
        return f"<Profile {self.name!r}, run {self._opened.run} of {self.runs}>"

    @property
    def name(self) -> str:
        return self._opened.session.name

    @property
    def runs(self) -> int:
        return len(self._opened.session.runs)

    @property
    def devices(self) -> list[str | None]:
        return self._opened.session.device_names

    @property
    def warnings(self) -> list[str]:
        return [str(problem) for problem in self._opened.problems]

    @property
    def complete(self) -> bool:
        return not any(problem.incomplete for problem in self._opened.problems)

    @property
    def exit_status(self) -> int | None:
        """Negative for a signal, as in `subprocess`. Of several ranks, the first that failed."""
        statuses = [o.ending.status for o in self._opened.session.outcomes_of(self._opened.run) if o.ending]
        return next((status for status in statuses if status), 0) if statuses else None

    @property
    def output(self) -> str:
        return read_output(self._opened.file, self._opened.session, self._opened.run)

    def table(self, name: str = "summary", *, names: str = "full") -> pa.Table:
        """`name` is summary, kernels, memcopies, api, ranges or calls; `names` is full, base or suffix."""
        if names not in tuple(NameStyle):
            raise CudaprofError(f'There is no name style "{names}". There are: {", ".join(NameStyle)}.')
        table = table_kind(name).build(self._opened.trace, NameStyle(names), Progress())
        return pa.Table.from_batches(list(table.batches(table.rows())))


def open(source: str | os.PathLike[str], *, run: int = 1) -> Profile:
    """Opens a trace file, `project.cpj` (its newest session) or `project.cpj::session`."""
    return Profile(open_source(source, run, Progress()))


def record(
    command: Sequence[str | os.PathLike[str]],
    *,
    project: str | os.PathLike[str] = "cudaprof.cpj",
    session: str | None = None,
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
    collector: str = "cupti",
    time_limit: float | None = None,
    delay: float = 0,
    duration: float | None = None,
    skip: int = 0,
    take: int | None = None,
    nvtx_range: str | None = None,
    profiler_api: bool = False,
    all_api_calls: bool = False,
    repeats: int = 1,
) -> Profile:
    """Records `command` as `cudaprof record` does, and returns its first run. A program that fails raises nothing."""
    if isinstance(command, str) or not command:
        raise CudaprofError('Give the command as a list, such as ["./app", "--size", "64"].')
    if collector not in tuple(Collector):
        raise CudaprofError(f'There is no collector "{collector}". There are: {", ".join(Collector)}.')
    program, *arguments = (os.fspath(word) for word in command)
    selection = Selection(delay, duration, nvtx_range, profiler_api, skip, take)
    folder, variables = (
        os.fspath(cwd) if cwd else None,
        tuple((name, str(value)) for name, value in (env or {}).items()),
    )
    settings = Settings(
        program,
        tuple(arguments),
        folder,
        variables,
        Collector(collector),
        time_limit,
        repeats,
        all_api_calls,
        selection,
    )
    file, control = ProjectFile.named(project), Control()
    with control.forwarding_signals():
        recorded = recording.record(file, settings, session, control, Progress(), find_rank())
    if control.interrupted_by:
        signal.raise_signal(control.interrupted_by)
    if recorded.storing_error:
        raise CudaprofError(recorded.storing_error)
    return Profile(open_run(file, recorded.session))
