"""A project on disk: where its parts lie, and how it is changed while others use it."""

import errno
import os
import secrets
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from filelock import Timeout

from cudaprof.collector.settings import Settings
from cudaprof.collector.spool_folder import SpoolFolder
from cudaprof.errors import CudaprofError
from cudaprof.files import write_durably
from cudaprof.locks import in_turn
from cudaprof.project import cpj
from cudaprof.project.classic_signs import read_bounded
from cudaprof.project.model import Outcome, Project, Session
from cudaprof.trace.manifest import CAPTURE_FILE

SUFFIX = ".cpj"
LOCK_WAIT_S = 120


def new_session(name: str, **fields: Any) -> Session:
    return Session(secrets.token_hex(6), name, datetime.now().astimezone().replace(microsecond=0), **fields)


def sync(paths: Iterable[Path]) -> None:
    """So that a power cut cannot leave a project that names data it does not have."""
    for path in paths:
        with path.open("r+b") as file:
            os.fsync(file.fileno())


@dataclass(frozen=True)
class ProjectFile:
    path: Path

    @classmethod
    def named(cls, path: str | os.PathLike[str]) -> Self:
        """Adds the suffix if it is missing, and follows a link, so that the data is looked for beside the real file."""
        text = os.fspath(path)
        if Path(text).is_dir():
            raise CudaprofError(f"{text} is a folder. Name a project file, such as {Path(text, 'runs.cpj')}.")
        return cls(Path(text if text.lower().endswith(SUFFIX) else text + SUFFIX).resolve())

    @property
    def data_folder(self) -> Path:
        return self.path.with_suffix(".data")

    @property
    def lock(self) -> Path:
        return self.own(self.data_folder / "lock")

    @property
    def backup(self) -> Path:
        """A copy of the project file as it was last saved, in case an editor or a merge breaks that."""
        return self.data_folder / "last-saved.xml"

    def session_folder(self, session_id: str) -> Path:
        return self.own(self.data_folder / session_id)

    def run_folder(self, session_id: str, run: int) -> Path:
        return self.own(self.data_folder / session_id / str(run))

    def log(self, session_id: str, outcome: Outcome) -> Path:
        return self.own(self.run_folder(session_id, outcome.run) / f"output-{outcome.rank or 0}.log")

    def digest(self, session_id: str, run: int) -> Path:
        return self.own(self.run_folder(session_id, run) / "overview.json")

    def capture(self, session_id: str) -> Path:
        return self.own(self.run_folder(session_id, 1) / CAPTURE_FILE)

    def spool(self, session_id: str, outcome: Outcome) -> SpoolFolder:
        return SpoolFolder(self.own(self.run_folder(session_id, outcome.run) / f"spool-{outcome.rank or 0}"))

    def placed(self, settings: Settings) -> Settings:
        """A stored folder counts from the project's, which is also the default."""
        here = self.path.parent
        folder = settings.working_folder if settings.host else str(here / (settings.working_folder or ""))
        mapping = tuple((theirs, str(here / ours)) for theirs, ours in settings.source_map)
        return replace(settings, working_folder=folder, source_map=mapping)

    def portable(self, settings: Settings) -> Settings:
        """A folder within the project's moves along with it."""
        mapping = ((theirs, Path(ours).resolve()) for theirs, ours in settings.source_map)
        settings = replace(settings, source_map=tuple((theirs, self._inner(ours)) for theirs, ours in mapping))
        folder = Path(settings.working_folder or "").resolve()
        if settings.host or not folder.is_relative_to(self.path.parent):
            return settings
        inner = folder.relative_to(self.path.parent)
        return replace(settings, working_folder=str(inner) if inner.parts else None)

    def _inner(self, path: Path) -> str:
        return str(path.relative_to(self.path.parent) if path.is_relative_to(self.path.parent) else path)

    def own(self, path: Path) -> Path:
        """A project from someone else must not lead us to other files through links in its data."""
        if not path.resolve().is_relative_to(self.data_folder.resolve()):
            raise CudaprofError(f"{path} is a link out of the project, and is not followed. Replace it with a copy.")
        return path

    def read(self) -> Project:
        remedy = f" To get its sessions back, copy {self.backup} over it." * os.path.isfile(self.backup)  # noqa: PTH113
        try:
            return cpj.parse(read_bounded(self.path), self.path)
        except FileNotFoundError:
            raise CudaprofError(f"{self.path} does not exist.{remedy}") from None
        except cpj.BrokenProject as error:
            raise CudaprofError(f"{error}{remedy}") from error

    def read_or_new(self) -> Project:
        if self.path.exists():
            return self.read()
        if self.backup.exists() and b"<session " in self.backup.read_bytes():
            raise CudaprofError(
                f"{self.path} is gone, but its sessions are still there. To get them back, copy {self.backup} over "
                f"it. To start afresh, remove {self.data_folder}."
            )
        return Project()

    def names_session(self, session_id: str) -> bool:
        """For cleaning up after a failure, which may be that the project cannot be read."""
        with suppress(CudaprofError, OSError):
            return any(session.id == session_id for session in self.read().sessions)
        return False

    def change(self, change: Callable[[Project], Project]) -> Project:
        """Applies `change` to the project as it is on disk now, creating it if need be. Write any data first."""
        self.read_or_new()  # Leaves no data folder beside a file that is not a project.
        with self.locked():
            project = change(self.read_or_new())
            data = cpj.serialize(project)
            write_durably(self.path, data)
            with suppress(OSError):  # The change is made, whatever becomes of the copy.
                write_durably(self.backup, data)
        return project

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            if self.path.exists() and not self.path.stat().st_mode & stat.S_IWUSR:
                raise OSError("it is read-only")
            self.data_folder.mkdir(parents=True, exist_ok=True)
            with in_turn(self.lock, LOCK_WAIT_S):
                yield
        except Timeout as error:
            raise CudaprofError(f"Another cudaprof has kept {self.path} locked for {LOCK_WAIT_S} s. End it.") from error
        except OSError as error:
            raise self.write_error(error) from error

    def write_error(self, error: OSError) -> CudaprofError:
        cause = os.strerror(error.errno) if error.errno else error
        remedy = "Make room" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Make it and its folder writable"
        return CudaprofError(
            f"{self.path} cannot be written: {cause}. Its sessions are unharmed. {remedy}, or use another folder."
        )
