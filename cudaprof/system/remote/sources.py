"""Where a program's sources are on this machine, when it was built elsewhere.

The user can map the host's folders to local ones. Any other file of the host gets a *copy* here, in a folder named
after the host. Edits to the copy go back to the host. A second file, the *seen* file, keeps the host's last known text.
"""

import hashlib
import os
import posixpath
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

import platformdirs

from cudaprof.errors import CudaprofError
from cudaprof.system.files import make_private_folder, write_durably
from cudaprof.system.progress import Progress
from cudaprof.system.remote.ssh import Host
from cudaprof.system.remote.transfer import download, list_files, upload, within

# Pairs of a folder where the program was built, and the same folder on this machine.
SourceMap = tuple[tuple[str, str], ...]
# As `find -size` takes it. A larger file is no source.
_SIZE_LIMIT = "-16384k"
# Held while copies are fetched or edits are sent.
_SYNCING = threading.RLock()


def _copies_folder() -> Path:
    return platformdirs.user_data_path("cudaprof").resolve() / "hosts"


def parse_source_map(pairs: Iterable[str]) -> SourceMap:
    """Reads THERE=HERE pairs of folders."""
    mappings = []
    for pair in pairs:
        host_folder, _, local_folder = map(str.strip, pair.partition("="))
        if not host_folder.startswith("/") or not local_folder:
            raise CudaprofError(f'"{pair}" maps no folder. Write /FOLDER/THERE=FOLDER/HERE.')
        mappings.append((host_folder, os.path.expanduser(local_folder)))  # noqa: PTH111
    return tuple(mappings)


@dataclass(frozen=True)
class HostSources:
    """The copies here of one host's source files."""

    host: Host

    @classmethod
    def holding(cls, path: Path) -> "HostSources | None":
        """Returns the `HostSources` whose folder contains the path, or None for an ordinary path of this machine."""
        if _copies_folder() not in path.parents:
            return None
        host_folder = path.relative_to(_copies_folder()).parts[0]
        return cls(Host(unquote(host_folder)))

    @property
    def root(self) -> Path:
        return _copies_folder() / quote(self.host.name, "@")

    @property
    def _seen_root(self) -> Path:
        """The folder that has each file as the host last had it, which tells our edits from the host's."""
        return _copies_folder().with_name("hosts-seen") / self.root.name

    def here(self, path: str) -> Path:
        return within(self.root, posixpath.normpath(f"/{path}"))

    def there(self, path: Path) -> str:
        return str(PurePosixPath("/", *path.relative_to(self.root).parts))

    def fetch(self, paths: Iterable[Path], progress: Progress) -> None:
        """Sends our edits, and then brings these copies up to date. Files that the host lacks are skipped."""
        wanted = {self.there(path): path for path in paths if path.is_relative_to(self.root)}
        with _SYNCING:
            for folder in (self.root.parent, self._seen_root.parent):
                make_private_folder(folder)
            self.send_edits(progress)
            listed = list_files(self.host, list(wanted), progress, "-maxdepth", "0", "-size", _SIZE_LIMIT)
            files = {within(self._seen_root, file.path): file for file in listed if file.path in wanted}
            before = {seen: seen.read_bytes() for seen in files if seen.is_file()}
            try:
                download(self.host, files, progress)
            finally:  # Also after a failure: a copy that lags behind its seen file would be taken for an edit.
                for seen in filter(Path.is_file, files):
                    self._update_copy(seen, wanted[files[seen].path], before.get(seen))

    @staticmethod
    def _update_copy(seen: Path, copy: Path, seen_before: bytes | None) -> None:
        """Gives the copy the host's new text, unless the user has edited it."""
        text = seen.read_bytes()
        if copy.exists():
            is_edited = copy.read_bytes() != seen_before
            if is_edited or text == seen_before:
                return
        copy.parent.mkdir(parents=True, exist_ok=True)
        write_durably(copy, text)
        changed_ns = seen.stat().st_mtime_ns
        os.utime(copy, ns=(changed_ns, changed_ns))

    def send_edits(self, progress: Progress) -> None:
        """Writes each copy that was edited here back to the host."""
        with _SYNCING:
            for seen in [path for path in self._seen_root.rglob("*") if path.is_file()]:
                copy = self.root / seen.relative_to(self._seen_root)
                if not copy.is_file():
                    continue
                edited = copy.read_bytes()
                old = seen.read_bytes()
                if edited != old:
                    self._send(copy, seen, edited, old, progress)

    def _send(self, copy: Path, seen: Path, edited: bytes, old: bytes, progress: Progress) -> None:
        """Replaces the host's file if it has not changed there. If it has, our text is put beside it."""
        # The host may have our new text already, as when its answer to an earlier sending was lost.
        sums = "|".join(hashlib.sha256(text).hexdigest() for text in (old, edited))
        path = self.there(copy)
        script = f"""case $(sha256sum <"$path" | head -c 64) in
            {sums}) path=$(readlink -f "$path"); [ -w "$path" ] || {{ echo "$path is read-only." >&2; exit 1; }}
                chmod --reference="$path" "$new" && mv "$new" "$path";;
            *) mv "$new" "$path.yours" && echo overtaken;; esac"""
        is_overtaken = upload(self.host, edited, path, script, progress)
        write_durably(seen, edited)
        if is_overtaken:
            self.fetch([copy], progress)
            raise CudaprofError(
                f"{path} had changed on {self.host}, and is now shown so. Your version is {path}.yours."
            )


def named_by_compiler(folder: Path, name: str) -> Path:
    """Returns the path here of a file that a compiler named. `folder` is where it ran: here, or on a host."""
    sources = HostSources.holding(folder)
    if sources:
        return sources.here(posixpath.join(sources.there(folder), name))
    return (folder / name).resolve()


def fetch_with_host(paths: Sequence[Path], progress: Progress) -> None:
    """Brings the paths up to date if they are copies of a host's files."""
    for path in paths:
        sources = HostSources.holding(path)
        if sources:
            sources.fetch(paths, progress)
            return


def shown_path(path: Path) -> str:
    """Returns the path as the user knows it, which for a copy is HOST:PATH."""
    sources = HostSources.holding(path)
    if sources:
        return f"{sources.host}:{sources.there(path)}"
    return str(path)


@dataclass(frozen=True)
class SourcePaths:
    """Translates between the paths that a program knows, and this machine's."""

    host: Host | None = None
    mapping: SourceMap = ()

    def here(self, path: str) -> Path:
        """Returns where a program's path is on this machine. The longest mapping that covers it counts."""
        known = PurePosixPath(posixpath.normpath(path))
        for host_folder, local_folder in sorted(self.mapping, key=lambda pair: -len(pair[0])):
            if known.is_relative_to(host_folder):
                return Path(local_folder, known.relative_to(host_folder)).resolve()
        if self.host and known.is_absolute():
            return HostSources(self.host).here(path)
        return Path(path)

    def there(self, path: Path) -> str | None:
        """Returns the path as the program knows it, or None if the host has no such file. A relative path stays."""
        sources = HostSources.holding(path)
        if sources:
            return sources.there(path)
        for host_folder, local_folder in sorted(self.mapping, key=lambda pair: -len(pair[1])):
            folder = Path(local_folder).resolve()
            if path.is_relative_to(folder):
                return posixpath.join(host_folder, *path.relative_to(folder).parts)
        return None if self.host and path.is_absolute() else str(path)

    def fetch(self, paths: Iterable[Path], progress: Progress) -> None:
        if self.host:
            HostSources(self.host).fetch(paths, progress)
