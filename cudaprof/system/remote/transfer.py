"""Copies files from and to a host. A download resumes, and counts only once its checksum agrees."""

import hashlib
import os
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.system.remote.ssh import Host, shell_words

_PIECE_BYTES = 1 << 20
_CHECKSUM_DIGITS = 64
_LISTED = re.compile(rb"(?P<size>\d{1,18}) (?P<seconds>\d{1,10})\.(?P<nanoseconds>\d{9})\d* (?P<path>.+)", re.DOTALL)


@dataclass(frozen=True)
class HostFile:
    path: str
    size_bytes: int
    changed_ns: int

    def is_copied_to(self, copy: Path) -> bool:
        """Tells whether the copy has this file's size and date."""
        if not copy.is_file():
            return False
        status = copy.stat()
        return status.st_size == self.size_bytes and status.st_mtime_ns == self.changed_ns


def list_files(host: Host, paths: Sequence[str], progress: Progress, *conditions: str) -> list[HostFile]:
    """Lists the files at or under these paths, which begin with a slash or a dot. `conditions` are find's."""
    if not paths:
        return []
    find = shell_words("find", "-L", *paths, *conditions, "-type", "f", "-printf", r"%s %T@ %p\0")
    # A host without find is an error, but a path that is missing is not. The bare `find` makes the shell print why.
    listing = host.run(f"command -v find >/dev/null || find || exit; {find} 2>/dev/null; true", progress)
    files = []
    for entry in listing.split(b"\0"):
        match = _LISTED.fullmatch(entry)
        if match:
            changed_ns = int(match["seconds"] + match["nanoseconds"])
            files.append(HostFile(os.fsdecode(match["path"]), int(match["size"]), changed_ns))
    return files


def within(folder: Path, name: str) -> Path:
    """Returns the path in `folder` of a file that a host has named. Raises if the name leads out of it."""
    path = Path(os.path.normpath(folder / name.lstrip("/")))
    if not path.is_relative_to(folder):
        raise CudaprofError(f"The host named a file outside its folder: {name!r}.")
    return path


def download(host: Host, copies: Mapping[Path, HostFile], progress: Progress) -> None:
    """Copies each of the host's files to its path here, unless it is there already."""
    wanted = {copy: file for copy, file in copies.items() if not file.is_copied_to(copy)}
    failed = _download(host, wanted, progress)
    # What was resumed may have been damaged here, so a failure gets a second try from the start.
    failed = _download(host, failed, progress)
    if failed:
        first = next(iter(failed.values()))
        raise CudaprofError(f"{first.path} on {host} changed while it was copied. Try again later.")


def _partial(copy: Path, file: HostFile) -> Path:
    """Returns where a download grows. The name follows the size and date, so only the same version is resumed."""
    return copy.with_name(f".{hashlib.sha256(ascii(file).encode()).hexdigest()[:16]}.partial")


def _download(host: Host, copies: Mapping[Path, HostFile], progress: Progress) -> dict[Path, HostFile]:
    """Copies the files over one connection, and returns those whose checksums did not agree."""
    if not copies:
        return {}
    held_bytes = {copy: _bytes_held(copy, file) for copy, file in copies.items()}
    script = "\n".join(_sending_script(file, held_bytes[copy]) for copy, file in copies.items())
    failed = {}
    done_bytes = 0
    total_bytes = sum(file.size_bytes for file in copies.values()) or 1
    with host.connected(script, progress) as connection:
        for copy, file in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            partial = _partial(copy, file)
            with partial.open("a+b", buffering=0) as target:
                target.truncate(held_bytes[copy])
                for offset in range(held_bytes[copy], file.size_bytes, _PIECE_BYTES):
                    progress.report(f"Copying from {host}", (done_bytes + offset) / total_bytes)
                    target.write(connection.read(min(_PIECE_BYTES, file.size_bytes - offset)))
            done_bytes += file.size_bytes
            if _checksum(partial) == connection.read(_CHECKSUM_DIGITS):
                os.utime(partial, ns=(file.changed_ns, file.changed_ns))
                partial.replace(copy)
            else:
                partial.unlink()
                failed[copy] = file
    progress.report(f"Copying from {host}", 1)
    return failed


def _bytes_held(copy: Path, file: HostFile) -> int:
    """Returns how much of the file an interrupted download has left here."""
    partial = _partial(copy, file)
    if not partial.exists():
        return 0
    return min(partial.stat().st_size, file.size_bytes)


def _sending_script(file: HostFile, held_bytes: int) -> str:
    """Returns a script that prints the rest of the file, padded with zeros if it has shrunk, and then its checksum."""
    path = shell_words(file.path)
    lines = [
        f"[ -r {path} ] || cat {path} || exit",  # cat says why it cannot be read.
        f"{{ tail -c +{held_bytes + 1} {path}; cat /dev/zero; }} | head -c {file.size_bytes - held_bytes}",
        f"head -c {file.size_bytes} {path} | sha256sum | head -c {_CHECKSUM_DIGITS}",
    ]
    return "\n".join(lines)


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()


def upload(host: Host, data: bytes, path: str, then: str, progress: Progress) -> bytes:
    """Sends data to a file beside `path`, runs the script `then`, and returns that script's output.

    The script finds the new file as "$new", and `path` as "$path".
    Other users cannot read the new file until that script sets its permissions.
    """
    script = f"""path={shell_words(path)}; new=$path.{secrets.token_hex(4)}; trap 'rm -f "$new"' EXIT
        mkdir -p "${{path%/*}}" && (umask 077; cat >"$new") &&
        [ $(wc -c <"$new") = {len(data)} ] || exit 1; {then}"""
    return host.run(script, progress, data)
