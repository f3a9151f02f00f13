"""The spool folders of a job, here or on a host, as a place to leave a request and to fetch the answers."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Protocol

from cudaprof.collector.spool_folder import is_locked
from cudaprof.collector.standby.signs import DATA_FILE, is_of_a_process, stem_of
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.system.remote.ssh import Connection, Host, shell_words
from cudaprof.system.remote.transfer import download, list_files

REQUEST_FILE = "request"
# The file keeps its size, so that writing it needs no free space.
_REQUEST_BYTES = 63
# The collector ignores a request that others than its owner could have written. It may run as another user itself.
_REQUEST_MODE = 0o644
_MOST_NAMES = 1 << 18
_LONGEST_NAME_BYTES = 256
_POLL_S = 0.1

# Leaves a request, unless that is None, and returns the names of all files in the folders.
Exchange = Callable[[str | None], list[str]]


class Mailbox(Protocol):
    @property
    def host(self) -> Host | None: ...

    def opened(self) -> AbstractContextManager[Exchange]: ...

    def data_files(self, scratch: Path, progress: Progress) -> list[Path]:
        """Returns the spools and their segments. Those of another host are copied into `scratch`."""

    def turn(self, progress: Progress) -> AbstractContextManager[None]:
        """Waits until nobody else asks this job, as far as that can be told, and keeps them out."""

    def remove_if_ended(self, names: Sequence[str], progress: Progress) -> None:
        """Removes files of processes, but not of one that still holds the lock on its spool."""


def make_request_file(folder: Path) -> None:
    """Makes a blank request before the job starts. Nobody else can then take its name, and other hosts see it."""
    path = folder / REQUEST_FILE
    with suppress(FileExistsError):
        path.touch(_REQUEST_MODE, exist_ok=False)
        path.chmod(_REQUEST_MODE)
        _write_request(path, "")


def _write_request(path: Path, request: str) -> None:
    # It is opened anew each time, since a network file system passes a write on when the file is closed.
    descriptor = os.open(path, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        os.write(descriptor, request.ljust(_REQUEST_BYTES).encode())
    finally:
        os.close(descriptor)


def _lock_request(held: ExitStack, path: Path, progress: Progress) -> None:
    import fcntl  # Not at the top, since Windows lacks it.

    descriptor = os.open(path, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    held.callback(os.close, descriptor)
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            progress.report("Waiting for another snapshot")
            time.sleep(_POLL_S)


@dataclass(frozen=True)
class LocalMailbox:
    """Folders on this machine's file systems. A job has several if each rank has a recorder of its own."""

    folders: Sequence[Path]
    host: None = None

    def opened(self) -> AbstractContextManager[Exchange]:
        return nullcontext(self._exchange)

    def _exchange(self, request: str | None) -> list[str]:
        if request is not None:
            self._leave(request)
        return [path.name for path in self._paths()]

    def _leave(self, request: str) -> None:
        for folder in self.folders:
            try:
                _write_request(folder / REQUEST_FILE, request)
            except PermissionError:
                raise CudaprofError(f"Only the owner of {folder} can take a snapshot of its job.") from None
            except FileNotFoundError:
                continue  # That rank has ended.

    def data_files(self, scratch: Path, progress: Progress) -> list[Path]:
        return [path for path in self._paths() if DATA_FILE.fullmatch(path.name) and not path.is_symlink()]

    @contextmanager
    def turn(self, progress: Progress) -> Iterator[None]:
        with ExitStack() as held:
            for folder in self.folders:
                with suppress(OSError):  # The rank has ended, the job is another user's, or there are no locks.
                    _lock_request(held, folder / REQUEST_FILE, progress)
            yield

    def remove_if_ended(self, names: Sequence[str], progress: Progress) -> None:
        wanted = set(filter(is_of_a_process, names))
        ended = []
        for path in self._paths():
            with suppress(OSError):
                if path.name in wanted and not is_locked(path.with_name(f"{stem_of(path.name)}.spool")):
                    ended.append(path)
        for path in ended:
            with suppress(OSError):
                path.unlink()

    def _paths(self) -> list[Path]:
        paths: list[Path] = []
        for folder in self.folders:
            with suppress(FileNotFoundError):
                paths += folder.iterdir()
        return paths


@dataclass(frozen=True)
class RemoteMailbox:
    """A folder on another host. One connection serves all exchanges, and its end blanks our request."""

    host: Host
    folder: str

    @contextmanager
    def opened(self) -> Iterator[Exchange]:
        # Each line is "?" for no request, or "=" and a request. The listing that answers it ends with a slash.
        script = f"""cd {shell_words(self.folder)} || exit; umask 022; asked=
            put() {{ printf '%-{_REQUEST_BYTES}s' "$1" 1<>{REQUEST_FILE}; }}
            trap '[ -z "$asked" ] || put ""' EXIT
            while read -r line; do
              case $line in =*) asked=${{line#=}}; put "$asked" || exit;; esac
              ls; echo /
            done"""
        # Whoever has asked must be able to take the request back after being cancelled.
        with self.host.connected(script, Progress()) as connection:
            yield lambda request: self._exchange(connection, request)

    def _exchange(self, connection: Connection, request: str | None) -> list[str]:
        connection.send(b"?\n" if request is None else f"={request}\n".encode())
        names = []
        for _ in range(_MOST_NAMES):
            line = connection.read(1) + connection.output.readline(_LONGEST_NAME_BYTES)
            if line == b"/\n":
                break
            names.append(line.decode(errors="replace").removesuffix("\n"))
        return names

    def data_files(self, scratch: Path, progress: Progress) -> list[Path]:
        # The flight recorder may drop segments while they are copied, so they get second names first.
        # A spool is rewritten in place, so it needs a copy.
        held = f"{self.folder}/held"
        remove = shell_words("rm", "-rf", held)
        script = f"""{remove} && mkdir -m700 {shell_words(held)} && cd {shell_words(self.folder)} || exit
            hold() {{ [ -e "held/$1" ] || cp "$1" held || ln -f "$1" held; }}
            for file in *.events; do ln "$file" held || cp "$file" held; done 2>/dev/null
            for file in *.events; do hold "${{file%%.*}}.spool"; done 2>/dev/null; true"""
        self.host.run(script, progress)
        try:
            wanted = {}
            for file in list_files(self.host, [held], progress):
                name = PurePosixPath(file.path).name
                if DATA_FILE.fullmatch(name):
                    wanted[scratch / name] = file
            download(self.host, wanted, progress)
        finally:
            self.host.attempt(remove, Progress())
        return list(wanted)

    def turn(self, progress: Progress) -> AbstractContextManager[None]:
        # A lock would outlive a connection that is lost without a word. `Asking` notices a rival.
        return nullcontext()

    def remove_if_ended(self, names: Sequence[str], progress: Progress) -> None:
        # A spool goes last, since it tells of the other files.
        wanted = sorted(filter(is_of_a_process, names), key=lambda name: name.endswith(".spool"))
        script = f"""cd {shell_words(self.folder)} || exit
            while read -r name; do flock -ns 9 9<"${{name%%.*}}.spool" && rm -f "$name"; done 2>/dev/null"""
        self.host.attempt(script, progress, "".join(f"{name}\n" for name in wanted).encode())
