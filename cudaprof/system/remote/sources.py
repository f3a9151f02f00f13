"""Where a program's sources are on this machine, when it was built elsewhere.

A host's file that no mapping covers has a copy here, whose path says whose it is. Edits to it go back to the host.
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

SourceMap = tuple[tuple[str, str], ...]
_LARGEST = "-16384k"
_IN_STEP = threading.RLock()


def _hosts() -> Path:
    return platformdirs.user_data_path("cudaprof").resolve() / "hosts"


def parse_source_map(pairs: Iterable[str]) -> SourceMap:
    found = []
    for pair in pairs:
        theirs, _, ours = map(str.strip, pair.partition("="))
        if not theirs.startswith("/") or not ours:
            raise CudaprofError(f'"{pair}" maps no folder. Write /FOLDER/THERE=FOLDER/HERE.')
        found.append((theirs, os.path.expanduser(ours)))  # noqa: PTH111
    return tuple(found)


@dataclass(frozen=True)
class HostSources:
    host: Host

    @classmethod
    def holding(cls, path: Path) -> "HostSources | None":
        parts = path.relative_to(_hosts()).parts if path.is_relative_to(_hosts()) else ()
        return cls(Host(unquote(parts[0]))) if parts else None

    @property
    def root(self) -> Path:
        return _hosts() / quote(self.host.name, "@")

    @property
    def _seen(self) -> Path:
        """Has each file as the host last had it."""
        return _hosts().with_name("hosts-seen") / self.root.name

    def here(self, path: str) -> Path:
        return within(self.root, posixpath.normpath(f"/{path}"))

    def there(self, path: Path) -> str:
        return str(PurePosixPath("/", *path.relative_to(self.root).parts))

    def fetch(self, paths: Iterable[Path], progress: Progress) -> None:
        """Those that the host lacks are passed over."""
        wanted = {self.there(path): path for path in paths if path.is_relative_to(self.root)}
        with _IN_STEP:
            for folder in (self.root.parent, self._seen.parent):
                make_private_folder(folder)
            self.send_edits(progress)
            listed = list_files(self.host, list(wanted), progress, "-maxdepth", "0", "-size", _LARGEST)
            files = {within(self._seen, file.path): file for file in listed if file.path in wanted}
            before = {seen: seen.read_bytes() for seen in files if seen.is_file()}
            try:
                download(self.host, files, progress)
            finally:  # Or the old text would be taken for an edit.
                for seen in filter(Path.is_file, files):
                    self._take(seen, wanted[files[seen].path], before.get(seen))

    @staticmethod
    def _take(seen: Path, copy: Path, before: bytes | None) -> None:
        if not copy.exists() or copy.read_bytes() == before != seen.read_bytes():
            copy.parent.mkdir(parents=True, exist_ok=True)
            write_durably(copy, seen.read_bytes())
            os.utime(copy, ns=(seen.stat().st_mtime_ns,) * 2)

    def send_edits(self, progress: Progress) -> None:
        with _IN_STEP:
            for seen in [path for path in self._seen.rglob("*") if path.is_file()]:
                copy = self.root / seen.relative_to(self._seen)
                if copy.is_file() and (edited := copy.read_bytes()) != (old := seen.read_bytes()):
                    self._send(copy, seen, edited, old, progress)

    def _send(self, copy: Path, seen: Path, edited: bytes, old: bytes, progress: Progress) -> None:
        sums, path = "|".join(hashlib.sha256(each).hexdigest() for each in (old, edited)), self.there(copy)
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
    """`folder` is where it ran: here, or on a host."""
    if sources := HostSources.holding(folder):
        return sources.here(posixpath.join(sources.there(folder), name))
    return (folder / name).resolve()


def fetch_with_host(paths: Sequence[Path], progress: Progress) -> None:
    """Brings copies up to date, if that is what they are."""
    if sources := next(filter(None, map(HostSources.holding, paths)), None):
        sources.fetch(paths, progress)


def shown_path(path: Path) -> str:
    return f"{sources.host}:{sources.there(path)}" if (sources := HostSources.holding(path)) else str(path)


@dataclass(frozen=True)
class SourcePaths:
    """Translates between the paths that a program knows, and this machine's."""

    host: Host | None = None
    mapping: SourceMap = ()

    def here(self, path: str) -> Path:
        known = PurePosixPath(posixpath.normpath(path))
        for theirs, ours in sorted(self.mapping, key=lambda pair: -len(pair[0])):
            if known.is_relative_to(theirs):
                return Path(ours, known.relative_to(theirs)).resolve()
        return HostSources(self.host).here(path) if self.host and known.is_absolute() else Path(path)

    def there(self, path: Path) -> str | None:
        """None if the host has no such file. A bare name stays."""
        if sources := HostSources.holding(path):
            return sources.there(path)
        for theirs, ours in sorted(self.mapping, key=lambda pair: -len(pair[1])):
            if path.is_relative_to(folder := Path(ours).resolve()):
                return posixpath.join(theirs, *path.relative_to(folder).parts)
        return None if self.host and path.is_absolute() else str(path)

    def fetch(self, paths: Iterable[Path], progress: Progress) -> None:
        if self.host:
            HostSources(self.host).fetch(paths, progress)
