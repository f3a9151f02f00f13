"""Opens what a command names: a trace file, `project.cpj` or `project.cpj::session`."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.project.file import SUFFIX, ProjectFile
from cudaprof.project.model import Session
from cudaprof.project.recovery import read_recovered
from cudaprof.trace.manifest import Problem
from cudaprof.trace.trace import Trace


@dataclass(frozen=True)
class Source:
    path: Path
    session_name: str | None = None

    @classmethod
    def parse(cls, source: str | os.PathLike[str]) -> "Source":
        text = os.fspath(source)
        named = None if Path(text).exists() else re.fullmatch(r"(.*?\.cpj)::(.*)", text, re.IGNORECASE | re.DOTALL)
        return cls(Path(named[1]), named[2]) if named else cls(Path(text))

    @property
    def is_project(self) -> bool:
        return self.path.suffix.lower() == SUFFIX

    def project_file(self, progress: Progress) -> ProjectFile:
        if self.is_project:
            return ProjectFile.named(self.path)
        from cudaprof.project.cache import converted

        return converted(self.path, progress)


@dataclass(frozen=True)
class OpenRun:
    file: ProjectFile
    session: Session
    run: int
    trace: Trace

    @property
    def problems(self) -> list[Problem]:
        return self.session.problems(self.run)


def open_run(file: ProjectFile, session: Session, run: int = 1) -> OpenRun:
    if run not in session.runs:
        raise CudaprofError(f'Session "{session.name}" has no run {run}. It has: {", ".join(map(str, session.runs))}.')
    folder, processes = file.run_folder(session.id, run), session.processes(run)
    for process in processes:
        for table in process.tables:
            file.own(process.path(folder, table))
    return OpenRun(file, session, run, Trace(folder, processes))


def open_source(text: str | os.PathLike[str], run: int, progress: Progress) -> OpenRun:
    source = Source.parse(text)
    file = source.project_file(progress)
    project = read_recovered(file, progress)
    if source.session_name is not None:
        return open_run(file, project.session(source.session_name), run)
    if not project.sessions:
        raise CudaprofError(f"{source.path} has no sessions yet. Add one with `cudaprof record` or `cudaprof import`.")
    return open_run(file, project.sessions[-1], run)


def read_output(file: ProjectFile, session: Session, run: int) -> str:
    """What the program wrote, rank after rank."""
    logs = {
        outcome.rank: log for outcome in session.outcomes_of(run) if (log := file.log(session.id, outcome)).exists()
    }
    return "".join(
        f"[rank {rank}]\n" * (len(logs) > 1) + log.read_bytes().decode(errors="replace") for rank, log in logs.items()
    )
