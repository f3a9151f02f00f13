"""Opens what a command names: a trace file, `project.cpj` or `project.cpj::session`, here or after `HOST:`."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from cudaprof.analysis.query.filtering import filtered
from cudaprof.analysis.ranks.clocks import clock_problems
from cudaprof.collector.passes import PASSES
from cudaprof.errors import CudaprofError
from cudaprof.project.aligning import trusted_shifts
from cudaprof.project.digests import read_digest, result_store
from cudaprof.project.file import SUFFIX, ProjectFile
from cudaprof.project.model import Session
from cudaprof.readers.classic.signs import is_classic
from cudaprof.results.units import counted, size
from cudaprof.sessions.recording.recovery import read_recovered
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import HostSources
from cudaprof.system.remote.ssh import Host
from cudaprof.trace.filter import Filter
from cudaprof.trace.manifest import Problem, StoredProcess
from cudaprof.trace.trace import Trace

_IN_PROJECT = re.compile(r"(?P<path>.*?\.(?:cpj|cvp|cpz))::(?P<session>.*)", re.IGNORECASE | re.DOTALL)
_ON_HOST = re.compile(r"(?P<host>\w[\w.@-]+):(?!:)(?P<path>.+)", re.ASCII | re.DOTALL)


def _split_session(text: str) -> tuple[str, str | None]:
    """Returns the path and the session's name, if there is one. Both may hold colons."""
    in_project = _IN_PROJECT.fullmatch(text)
    if in_project:
        return in_project["path"], in_project["session"]
    path, _, session_name = text.partition("::")
    if session_name and os.path.lexists(path):
        return path, session_name
    return text, None


@dataclass(frozen=True)
class Source:
    """What the user named: a path, perhaps with one of its sessions, perhaps on another host."""

    path: Path
    session_name: str | None = None
    host: Host | None = None

    @classmethod
    def parse(cls, source: str | os.PathLike[str]) -> "Source":
        """Reads `[HOST:]PATH[::SESSION]`. If the whole text is a path that exists here, it is taken as that."""
        text = os.fspath(source)
        if os.path.lexists(text):
            return cls(Path(text))
        path, session_name = _split_session(text)
        remote = _ON_HOST.fullmatch(path)
        if remote and not os.path.lexists(path):
            return cls(Path(remote["path"]), session_name, Host(remote["host"]))
        return cls(Path(path), session_name)

    def __str__(self) -> str:
        return f"{self.host}:{self.path.as_posix()}" if self.host else str(self.path)

    @property
    def is_project(self) -> bool:
        """Whether it is our own kind of project, on this machine. A Visual Profiler project counts as a trace."""
        return not self.host and self.path.suffix.lower() == SUFFIX and not is_classic(self.path)

    def local(self, progress: Progress) -> "Source":
        """Returns the source as it is on this machine. A source on a host is copied here first."""
        if not self.host:
            return self
        from cudaprof.sessions.mirror import mirrored

        return Source(mirrored(self.host, self.path.as_posix(), progress), self.session_name)

    def editable_path(self, progress: Progress) -> Path:
        """Returns the path at which to edit a source file. A host's file is copied here, and edits are sent back."""
        if not self.host:
            return self.path
        from cudaprof.sessions.mirror import resolved

        sources = HostSources(self.host)
        copy = sources.here(resolved(self.host, self.path.as_posix(), progress))
        sources.fetch([copy], progress)
        return copy

    def require_own(self) -> None:
        """Raises unless this is a project on this machine, which a command can change."""
        if self.host:
            raise CudaprofError(f"{self} is on another host, so it can only be read. `cudaprof copy` brings it here.")
        if is_classic(self.path):
            ProjectFile(self.path).read()  # This raises, and says how to convert it.
        if not self.is_project:
            raise CudaprofError(f"{self.path} is not a project. Name a session as project.cpj::session.")

    def files(self, progress: Progress) -> list[Path]:
        """Lists the files that are read for this source, which no export may replace."""
        from cudaprof.sessions.importing import files_of

        if self.host:
            return []
        files = list(files_of(self.path, progress))
        if self.is_project:
            files += ProjectFile.named(self.path).data_folder.rglob("*.parquet")
        return files

    def project_file(self, progress: Progress) -> ProjectFile:
        """Returns the project that holds this source's sessions. A trace is converted to a project in the cache."""
        if self.host:
            return self.local(progress).project_file(progress)
        if self.is_project:
            return ProjectFile.named(self.path)
        from cudaprof.sessions.cache import converted

        return converted(self.path, progress)


@dataclass(frozen=True)
class OpenRun:
    """One run of a session, with its events ready to be queried."""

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
    """Opens a run. If `known` is that run, `known` is returned, with its filter and its cached results."""
    if known and (known.session_key, known.run) == ((file, session.id), run):
        return known
    if run not in session.runs:
        raise CudaprofError(f'Session "{session.name}" has no run {run}. It has: {", ".join(map(str, session.runs))}.')
    passes = [_stored(file, session, extra_pass.run) for extra_pass in PASSES]
    folder, processes = _stored(file, session, run)
    trace = Trace(folder, trusted_shifts(folder, processes), *passes, gpus=session.devices)
    read_digest(file, session, run, trace)
    trace.store = result_store(file, session, run, trace)
    clock_problems(trace)  # Caches the result, so that the window's thread never has to work it out.
    return OpenRun(file, session, run, trace)


def _stored(file: ProjectFile, session: Session, run: int) -> tuple[Path, list[StoredProcess]]:
    """Returns a run's folder and its processes. Raises if one of their tables is a link out of the project."""
    folder = file.run_folder(session.id, run)
    processes = session.processes(run)
    for process in processes:
        for table in process.tables:
            file.confined(process.path(folder, table))
    return folder, processes


def find_session(text: str | os.PathLike[str], progress: Progress) -> tuple[ProjectFile, Session]:
    """Returns the session that the text names, or else its source's last. Unstored runs are recovered first."""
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
    """Finds a session as `find_session` does, but only in a project that can be changed."""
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
    # A job may stand by for weeks, and its snapshots cannot wait for its end.
    standing = [session for session in sessions if session.stands_by]
    if len(standing) < len(sessions):
        sessions = tuple(session for session in sessions if not session.stands_by)
    contents = pack(file, sessions, target, progress, is_whole=is_whole, with_values=with_values)
    for job in standing:
        contents += f' "{job.name}" still stands by, and is left out.'
    return f"Packed {counted(len(sessions), 'session')} into {target} ({size(target.stat().st_size)}). {contents}"


def read_output(file: ProjectFile, session: Session, run: int) -> str:
    """Returns what the program wrote, rank after rank."""
    outputs = {}
    for outcome in session.outcomes_of(run):
        log = file.log(session.id, outcome)
        if log.exists():
            outputs[outcome.rank] = log.read_bytes().decode(errors="replace")
    if len(outputs) == 1:
        return "".join(outputs.values())
    return "".join(f"[rank {rank}]\n{output}" for rank, output in outputs.items())
