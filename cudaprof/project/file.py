"""A project on disk: where its parts lie, and how it is changed while others use it.

An *access* is a mask of permissions. A file that is made from another gets the other's access, so that nobody may read
it who may not read the original.
"""

import errno
import os
import secrets
import shutil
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
from cudaprof.project import cpj
from cudaprof.project.model import Outcome, Project, Session
from cudaprof.readers.classic.signs import read_bounded
from cudaprof.system.files import PUBLIC, access_of, remove_partials, restrict, write_durably
from cudaprof.system.locks import in_turn
from cudaprof.trace.manifest import CAPTURE_FILE

SUFFIX = ".cpj"
LOCK_WAIT_S = 120


class DiskFull(CudaprofError):
    """The project cannot be written for lack of room, but deleting a session may still work."""


def new_session_id() -> str:
    return secrets.token_hex(6)


def new_session(name: str, **fields: Any) -> Session:
    """Returns a session with a fresh id, dated now."""
    return Session(new_session_id(), name, datetime.now().astimezone().replace(microsecond=0), **fields)


def sync(paths: Iterable[Path]) -> None:
    """Forces the files to disk, so that a power cut cannot leave a project that names data it does not have."""
    for path in paths:
        with path.open("r+b") as file:
            os.fsync(file.fileno())


@dataclass(frozen=True)
class ProjectFile:
    """The path of a .cpj file, from which the paths of all its data follow."""

    path: Path

    @classmethod
    def named(cls, path: str | os.PathLike[str]) -> Self:
        """Adds the suffix if it is missing, and follows a link, so that the data is looked for beside the real file."""
        text = os.fspath(path)
        if Path(text).is_dir():
            raise CudaprofError(f"{text} is a folder. Name a project file, such as {Path(text, 'runs.cpj')}.")
        if not text.lower().endswith(SUFFIX):
            text += SUFFIX
        return cls(Path(text).resolve())

    @property
    def data_folder(self) -> Path:
        return self.path.with_suffix(".data")

    @property
    def lock(self) -> Path:
        return self.confined(self.data_folder / "lock")

    @property
    def snapshot_folder(self) -> Path:
        """Where the snapshot that is being taken is put together."""
        return self.confined(self.data_folder / "snapshot")

    @property
    def snapshot_lock(self) -> Path:
        return self.confined(self.data_folder / "snapshot.lock")

    @property
    def backup(self) -> Path:
        """A copy of the project file as it was last saved, in case an editor or a merge breaks the original."""
        return self.data_folder / "last-saved.xml"

    @property
    def access(self) -> int:
        """Who may read the project, as a mask for the permissions of whatever is made from it."""
        return access_of(self.path, self.data_folder)

    def session_access(self, session_id: str) -> int:
        return self.access & access_of(self.session_folder(session_id))

    def make_session_folder(self, session_id: str, access: int) -> Path:
        """Makes a session's folder, with only the permissions that both the project and `access` allow."""
        folder = self.session_folder(session_id)
        folder.mkdir(access & self.access, parents=True)
        return folder

    def session_folder(self, session_id: str) -> Path:
        return self.confined(self.data_folder / session_id)

    def run_folder(self, session_id: str, run: int) -> Path:
        return self.confined(self.data_folder / session_id / str(run))

    def log(self, session_id: str, outcome: Outcome) -> Path:
        return self.confined(self.run_folder(session_id, outcome.run) / f"output-{outcome.rank or 0}.log")

    def digest(self, session_id: str, run: int) -> Path:
        return self.confined(self.run_folder(session_id, run) / "overview.json")

    def stored_results(self, session_id: str, run: int) -> Path:
        return self.confined(self.run_folder(session_id, run) / "results.zip")

    def arrivals(self, session_id: str) -> Path:
        """Returns the file that lists the ranks that have joined a session, for as long as more are expected."""
        return self.confined(self.session_folder(session_id) / "ranks.json")

    def capture(self, session_id: str) -> Path:
        return self.confined(self.run_folder(session_id, 1) / CAPTURE_FILE)

    def spool(self, session_id: str, outcome: Outcome) -> SpoolFolder:
        return SpoolFolder(self.confined(self.run_folder(session_id, outcome.run) / f"spool-{outcome.rank or 0}"))

    def placed(self, settings: Settings) -> Settings:
        """Makes the folders in stored settings absolute. A relative or unset folder starts at the project's folder."""
        project_folder = self.path.parent
        source_map = tuple((built_in, str(project_folder / local)) for built_in, local in settings.source_map)
        if settings.host:  # The working folder is on that host.
            return replace(settings, source_map=source_map)
        working_folder = str(project_folder / (settings.working_folder or ""))
        return replace(settings, working_folder=working_folder, source_map=source_map)

    def portable(self, settings: Settings) -> Settings:
        """Returns the settings to store. Folders inside the project's folder become relative, so they move with it."""
        source_map = tuple((built_in, self._relative_if_inside(local)) for built_in, local in settings.source_map)
        settings = replace(settings, source_map=source_map)
        folder = Path(settings.working_folder or "").resolve()
        if settings.host or not folder.is_relative_to(self.path.parent):
            return settings
        if folder == self.path.parent:
            return replace(settings, working_folder=None)
        return replace(settings, working_folder=str(folder.relative_to(self.path.parent)))

    def _relative_if_inside(self, folder: str) -> str:
        path = Path(folder).resolve()
        if path.is_relative_to(self.path.parent):
            return str(path.relative_to(self.path.parent))
        return str(path)

    def confined(self, path: Path) -> Path:
        """Returns the path, or raises if it leaves the data folder. Links in a foreign project may lead anywhere."""
        if not path.resolve().is_relative_to(self.data_folder.resolve()):
            raise CudaprofError(f"{path} is a link out of the project, and is not followed. Replace it with a copy.")
        return path

    def read(self) -> Project:
        remedy = ""
        # `Path.is_file` would raise for a data folder that may not be entered.
        if os.path.isfile(self.backup):  # noqa: PTH113
            remedy = f" To get its sessions back, copy {self.backup} over it."
        try:
            return cpj.parse(read_bounded(self.path), self.path)
        except FileNotFoundError:
            raise CudaprofError(f"{self.path} does not exist.{remedy}") from None
        except cpj.BrokenProject as error:
            raise CudaprofError(f"{error}{remedy}") from error

    def read_or_new(self) -> Project:
        """Returns the project, or an empty one if there is none. Raises if the .cpj is lost but its sessions remain."""
        if self.path.exists():
            return self.read()
        if self.backup.exists() and b"<session " in self.backup.read_bytes():
            raise CudaprofError(
                f"{self.path} is gone, but its sessions are still there. To get them back, copy {self.backup} over "
                f"it. To start afresh, remove {self.data_folder}."
            )
        return Project()

    def _named_sessions(self) -> set[str]:
        """Returns the ids of the sessions that the .cpj names, or an empty set if the .cpj cannot be read."""
        with suppress(CudaprofError, OSError):
            return {session.id for session in self.read().sessions}
        return set()

    @contextmanager
    def adding(self, session_ids: Iterable[str], access: int) -> Iterator[None]:
        """Wraps the writing of new sessions' files and the `change` that adds them to the project.

        A failure removes the files of each session that was not added. A new project's data folder gets `access`.
        """
        try:
            self._make_data_folder(access)
        except OSError as error:
            raise self.write_error(error) from error
        try:
            yield
        except BaseException:
            for session_id in set(session_ids) - self._named_sessions():
                shutil.rmtree(self.session_folder(session_id), ignore_errors=True)
            with suppress(OSError):  # The data folder is removed only if it is empty.
                self.data_folder.rmdir()
            raise

    def change(self, change: Callable[[Project], Project], access: int = PUBLIC) -> Project:
        """Applies `change` to the project as it is on disk now. Write the sessions' files before calling this.

        A project that does not exist is created with `access`. An existing project keeps its permissions.
        """
        self.read_or_new()  # Refuses a file that is no project, before locking makes a data folder beside it.
        with self.locked():
            before = self.read_or_new()
            project = change(before)
            self._restrict_new_sessions(before, project)
            data = cpj.serialize(project)
            for path in (self.path, self.backup):
                remove_partials(path)  # What killed writers have left.
            write_durably(self.path, data, PUBLIC if self.path.exists() else access)
            with suppress(OSError):  # The change is made, whatever becomes of the backup.
                write_durably(self.backup, data, self.access)
        return project

    def _restrict_new_sessions(self, before: Project, after: Project) -> None:
        """Limits new sessions' folders to the project's access.

        A recording makes its folder within a change, and fills the folder afterwards.
        """
        known_ids = {session.id for session in before.sessions}
        for session in after.sessions:
            if session.id not in known_ids:
                with suppress(FileNotFoundError):  # A session need not have a folder.
                    restrict(self.session_folder(session.id), self.access)

    def _make_data_folder(self, access: int = PUBLIC) -> None:
        if self.path.exists():
            access = access_of(self.path)
        self.data_folder.mkdir(access, parents=True, exist_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other writers out, and turns a failure to write into an error for the user."""
        try:
            if self.path.exists() and not self.path.stat().st_mode & stat.S_IWUSR:
                raise OSError("it is read-only")
            self._make_data_folder()
            with in_turn(self.lock, LOCK_WAIT_S):
                yield
        except Timeout as error:
            raise CudaprofError(f"Another cudaprof has kept {self.path} locked for {LOCK_WAIT_S} s. End it.") from error
        except OSError as error:
            raise self.write_error(error) from error

    def write_error(self, error: OSError) -> CudaprofError:
        cause = os.strerror(error.errno) if error.errno else error
        refusal = f"{self.path} cannot be written: {cause}. Its sessions are unharmed."
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return DiskFull(f"{refusal} Make room, or use another folder.")
        return CudaprofError(f"{refusal} Make it and its folder writable, or use another folder.")
