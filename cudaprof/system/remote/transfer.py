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
from cudaprof.system.remote.ssh import Connection, Host, words

_PIECE_BYTES = 1 << 20
_LISTED = re.compile(rb"(\d{1,18}) (\d{1,10})\.(\d{9})\d* (.+)", re.DOTALL)


@dataclass(frozen=True)
class HostFile:
    path: str
    size_bytes: int
    changed_ns: int

    def is_copied_to(self, copy: Path) -> bool:
        return copy.is_file() and (copy.stat().st_size, copy.stat().st_mtime_ns) == (self.size_bytes, self.changed_ns)


def list_files(host: Host, paths: Sequence[str], progress: Progress, *conditions: str) -> list[HostFile]:
    """Those at or under these paths, which begin with a slash or a dot. `conditions` are find's."""
    find = words("find", "-L", *paths, *conditions, "-type", "f", "-printf", r"%s %T@ %p\0")
    listed = (
        host.run(f"command -v find >/dev/null || find || exit; {find} 2>/dev/null; true", progress) if paths else b""
    )
    matches = filter(None, map(_LISTED.fullmatch, listed.split(b"\0")))
    return [HostFile(os.fsdecode(each[4]), int(each[1]), int(each[2] + each[3])) for each in matches]


def within(folder: Path, name: str) -> Path:
    """Where a file goes that a host has named."""
    path = Path(os.path.normpath(folder / name.lstrip("/")))
    if not path.is_relative_to(folder):
        raise CudaprofError(f"The host named a file outside its folder: {name!r}.")
    return path


def download(host: Host, copies: Mapping[Path, HostFile], progress: Progress) -> None:
    wanted = {copy: file for copy, file in copies.items() if not file.is_copied_to(copy)}
    for _ in range(2):  # What was resumed may have been damaged here.
        if not (wanted := _download(host, wanted, progress)):
            return
    raise CudaprofError(f"{next(iter(wanted.values())).path} on {host} changed while it was copied. Try again later.")


def _partial(copy: Path, file: HostFile) -> Path:
    return copy.with_name(f".{hashlib.sha256(ascii(file).encode()).hexdigest()[:16]}.partial")


def _download(host: Host, copies: Mapping[Path, HostFile], progress: Progress) -> dict[Path, HostFile]:
    """Gives those that failed."""
    if not copies:
        return {}
    script, held = [], {}
    for copy, file in copies.items():
        partial, path = _partial(copy, file), words(file.path)
        held[copy] = min(partial.stat().st_size, file.size_bytes) if partial.exists() else 0
        script.append(f"[ -r {path} ] || cat {path} || exit")
        script.append(
            f"{{ tail -c +{held[copy] + 1} {path}; cat /dev/zero; }} | head -c {file.size_bytes - held[copy]}"
        )
        script.append(f"head -c {file.size_bytes} {path} | sha256sum | head -c 64")
    failed, done_bytes, total_bytes = {}, 0, sum(file.size_bytes for file in copies.values()) or 1
    with host.connected("\n".join(script), progress) as connection:
        for copy, file in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            with (partial := _partial(copy, file)).open("a+b", buffering=0) as target:
                target.truncate(held[copy])
                for at in range(held[copy], file.size_bytes, _PIECE_BYTES):
                    progress.report(f"Copying from {host}", (done_bytes + at) / total_bytes)
                    target.write(connection.read(min(_PIECE_BYTES, file.size_bytes - at)))
            done_bytes += file.size_bytes
            if _agrees(partial, connection):
                os.utime(partial, ns=(file.changed_ns, file.changed_ns))
                partial.replace(copy)
            else:
                partial.unlink()
                failed[copy] = file
    progress.report(f"Copying from {host}", 1)
    return failed


def _agrees(partial: Path, connection: Connection) -> bool:
    with partial.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode() == connection.read(64)


def upload(host: Host, data: bytes, path: str, then: str, progress: Progress) -> bytes:
    """Once all has arrived beside `path`, the script `then` finds it as "$new", and `path` as "$path".

    Others cannot read it until that script sets its permissions.
    """
    script = f"""path={words(path)}; new=$path.{secrets.token_hex(4)}; trap 'rm -f "$new"' EXIT
        mkdir -p "${{path%/*}}" && (umask 077; cat >"$new") &&
        [ $(wc -c <"$new") = {len(data)} ] || exit 1; {then}"""
    return host.run(script, progress, data)
