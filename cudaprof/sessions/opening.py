"""Opens what a command names: a trace file, `project.cpj` or `project.cpj::session`, here or after `HOST:`."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from cudaprof.analysis.query.filtering import filtered
from cudaprof.analysis.ranks.clocks import clock_problems
from cudaprof.errors import CudaprofError
from cudaprof.project.aligning import trusted_shifts
from cudaprof.project.digests import read_digest
from cudaprof.project.file import SUFFIX, ProjectFile
from cudaprof.project.model import COUNTER_PASS, Session
from cudaprof.readers.classic.signs import is_classic
from cudaprof.results.units import counted, size
from cudaprof.sessions.recording.recovery import read_recovered
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import HostSources
from cudaprof.system.remote.ssh import Host
from cudaprof.trace.filter import Filter
from cudaprof.trace.manifest import Problem
from cudaprof.trace.trace import Trace


@dataclass(frozen=True)
class Source:
    path: Path
    session_name: str | None = None
    host: Host | None = None

    @classmethod
    def parse(cls, source: str | os.PathLike[str]) -> "Source":
        """What exists here goes before any other reading of the text."""
        text, session = os.fspath(source), None
        if os.path.lexists(text):
            return cls(Path(text))
        before, _, after = text.partition("::")
        if named := re.fullmatch(r"(.*?\.(?:cpj|cvp|cpz))::(.*)", text, re.IGNORECASE | re.DOTALL):
            text, session = named[1], named[2]
        elif after and os.path.lexists(before):
            text, session = before, after
        remote = None if os.path.lexists(text) else re.fullmatch(r"(\w[\w.@-]+):(?!:)(.+)", text, re.ASCII | re.DOTALL)
        return cls(Path(remote[2]), session, Host(remote[1])) if remote else cls(Path(text), session)

    def __str__(self) -> str:
        return f"{self.host}:{self.path.as_posix()}" if self.host else str(self.path)

    @property
    def is_project(self) -> bool:
        """Of our own, and on this machine. One of NVIDIA's Visual Profiler is converted, like a trace."""
        return not self.host and self.path.suffix.lower() == SUFFIX and not is_classic(self.path)

    def local(self, progress: Progress) -> "Source":
        """A copy, if it is on a host."""
        if not self.host:
            return self
        from cudaprof.sessions.mirror import mirrored

        return Source(mirrored(self.host, self.path.as_posix(), progress), self.session_name)

    def code(self, progress: Progress) -> Path:
        """Of a source file. One on a host has a copy, whose edits go back."""
        if not self.host:
            return self.path
        from cudaprof.sessions.mirror import resolved

        sources = HostSources(self.host)
        sources.fetch([copy := sources.here(resolved(self.host, self.path.as_posix(), progress))], progress)
        return copy

    def require_own(self) -> None:
        """For commands that change it."""
        if self.host:
            raise CudaprofError(f"{self} is on another host, so it can only be read. `cudaprof copy` brings it here.")
        if is_classic(self.path):
            ProjectFile(self.path).read()  # Says how to convert it.
        if not self.is_project:
            raise CudaprofError(f"{self.path} is not a project. Name a session as project.cpj::session.")

    def files(self, progress: Progress) -> list[Path]:
        """Those that are read for it, which no export may replace."""
        from cudaprof.sessions.importing import files_of

        if self.host:
            return []
        own = ProjectFile.named(self.path).data_folder.rglob("*.parquet") if self.is_project else ()
        return [*files_of(self.path, progress), *own]

    def project_file(self, progress: Progress) -> ProjectFile:
        if self.host:
            return self.local(progress).project_file(progress)
        if self.is_project:
            return ProjectFile.named(self.path)
        from cudaprof.sessions.cache import converted

        return converted(self.path, progress)


@dataclass(frozen=True)
class OpenRun:
    file: ProjectFile
    session: Session
    run: int
    trace: Trace

    @property
    def session_key(self) -> tuple[ProjectFile, str]:
        return self.file, self.session.id

    @property
    def problems(self) -> list[Problem]:
        return [*self.session.problems(self.run), *clock_problems(self.trace)]

    def filtered(self, wanted: Filter, progress: Progress) -> "OpenRun":
        return replace(self, trace=filtered(self.trace.whole, wanted, progress))


def open_run(file: ProjectFile, session: Session, run: int = 1, known: OpenRun | None = None) -> OpenRun:
    """If `known` is that run, it is given back with its filter and what it has worked out."""
    if known and (known.session_key, known.run) == ((file, session.id), run):
        return known
    if run not in session.runs:
        raise CudaprofError(f'Session "{session.name}" has no run {run}. It has: {", ".join(map(str, session.runs))}.')
    timed, counter_pass = ((file.run_folder(session.id, each), session.processes(each)) for each in (run, COUNTER_PASS))
    for folder, processes in (timed, counter_pass):
        for process in processes:
            for table in process.tables:
                file.own(process.path(folder, table))
    folder, processes = timed
    trace = Trace(folder, trusted_shifts(folder, processes), counter_pass)
    read_digest(file, session, run, trace)
    clock_problems(trace)  # They are remembered, so that the window's thread never has to work them out.
    return OpenRun(file, session, run, trace)


def find_session(text: str | os.PathLike[str], progress: Progress) -> tuple[ProjectFile, Session]:
    source = Source.parse(text)
    file = source.project_file(progress)
    project = read_recovered(file, progress)
    if source.session_name is not None:
        return file, project.session(source.session_name)
    if not project.sessions:
        raise CudaprofError(f"{source} has no sessions yet. Add one with `cudaprof record` or `cudaprof import`.")
    return file, project.sessions[-1]


def project_sessions(text: str | os.PathLike[str], progress: Progress) -> list[tuple[ProjectFile, Session]]:
    file, _ = find_session(text, progress)
    return [(file, session) for session in file.read().sessions]


def find_own_session(text: str, progress: Progress) -> tuple[ProjectFile, Session]:
    Source.parse(text).require_own()
    return find_session(text, progress)


def open_source(text: str | os.PathLike[str], run: int, progress: Progress) -> OpenRun:
    return open_run(*find_session(text, progress), run)


def pack_source(text: str | os.PathLike[str], target: Path, progress: Progress, with_values: bool = False) -> str:
    """Packs a project, one of its sessions or a trace, and returns sentences that say what the pack holds."""
    from cudaprof.project.packing import pack

    source = Source.parse(text)
    file, session = find_session(text, progress)
    if target.resolve() in map(Path.resolve, source.files(progress)):
        raise CudaprofError(f"{target} is what is being packed. Choose another name.")
    is_whole = source.session_name is None
    sessions = file.read().sessions if is_whole else (session,)
    contents = pack(file, sessions, target, progress, is_whole, with_values)
    return f"Packed {counted(len(sessions), 'session')} into {target} ({size(target.stat().st_size)}). {contents}"


def read_output(file: ProjectFile, session: Session, run: int) -> str:
    """What the program wrote, rank after rank."""
    logs = {
        outcome.rank: log for outcome in session.outcomes_of(run) if (log := file.log(session.id, outcome)).exists()
    }
    return "".join(
        f"[rank {rank}]\n" * (len(logs) > 1) + log.read_bytes().decode(errors="replace") for rank, log in logs.items()
    )
