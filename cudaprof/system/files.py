"""Writes files whole or not at all, and for no more readers than are meant to have them."""

import glob
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# An access is a mask of the permissions that a new file or folder may have. The umask narrows it further.
PUBLIC = 0o777
PRIVATE = 0o700
_FILE_MODE = 0o666
# For the group and for the others: the permission to read, and all their permissions.
_READERS = ((stat.S_IRGRP, stat.S_IRWXG), (stat.S_IROTH, stat.S_IRWXO))
# A file is first written as a hidden partial file beside it. With this many characters of the file's name,
# the partial file's name stays within 255 bytes.
_KEPT_CHARACTERS = 50
# The hexadecimal digits that tell two writers' partial files apart.
_RANDOM_DIGITS = 12


def access_of(*paths: Path) -> int:
    """Returns the access for a copy, which shuts out the group or the others if one of these paths does."""
    access = PUBLIC
    for path in paths:
        with suppress(FileNotFoundError):
            access &= access_of_mode(path.stat().st_mode)
    return access


def access_of_mode(mode: int) -> int:
    """Returns the access that lets in the group and the others only as far as they may read with this mode."""
    access = PRIVATE
    for may_read, all_permissions in _READERS:
        if mode & may_read:
            access |= all_permissions
    return access


def restrict(path: Path, access: int) -> None:
    """Takes away the permissions that are outside `access`, and never adds one."""
    mode = stat.S_IMODE(path.stat().st_mode)
    excess = mode & PUBLIC & ~access
    if excess:
        with suppress(PermissionError):  # File systems such as FAT have no permissions to take away.
            path.chmod(mode & ~excess)


def make_private_folder(path: Path) -> None:
    """Makes a folder that only this user can enter. If the folder exists, it is closed to others."""
    path.mkdir(PRIVATE, parents=True, exist_ok=True)
    restrict(path, PRIVATE)


def create(path: Path, access: int) -> BinaryIO:
    """Opens a new file for writing. Its permissions are set at once, since a later chmod stops no open reader."""
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, _FILE_MODE & access))


@contextmanager
def replacing(path: Path, durable: bool = False, access: int = PUBLIC) -> Iterator[BinaryIO]:
    """Replaces `path` only once the new file is whole and, if it is to be `durable`, on the disk.

    The new file keeps those permissions of the old one that are within `access`. Of two writers, the later one wins.
    """
    partial = path.with_name(f"{_partial_prefix(path)}{secrets.token_hex(_RANDOM_DIGITS // 2)}.partial")
    try:
        with create(partial, access & access_of(path)) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            partial.chmod(path.stat().st_mode & access)
        partial.replace(path)
    except OSError as error:  # The user knows the file, and not its partial one.
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):  # After a success it is gone already.
            partial.unlink()


def writing_output(path: Path, access: int = PUBLIC) -> AbstractContextManager[BinaryIO]:
    """Opens a file that the user has named. A link, a pipe or a device stays what it is, and gets the content.

    A project's own files are written with `replacing`, since a link in somebody else's project may lead anywhere.
    """
    if path.exists() and not path.is_file():
        return path.open("wb")
    if path.is_symlink():
        path = Path(os.path.realpath(path))
    return replacing(path, access=access)


def write_durably(path: Path, data: bytes, access: int = PUBLIC) -> None:
    with replacing(path, durable=True, access=access) as file:
        file.write(data)


def remove_partials(path: Path) -> None:
    """Removes what killed writers of `path` have left. The caller holds a lock that keeps other writers out."""
    if len(path.name) > _KEPT_CHARACTERS:
        return  # The partial files of another name may begin alike.
    for partial in path.parent.glob(f"{glob.escape(_partial_prefix(path))}{'[0-9a-f]' * _RANDOM_DIGITS}.partial"):
        with suppress(OSError):
            partial.unlink()


def _partial_prefix(path: Path) -> str:
    return f".{path.name[:_KEPT_CHARACTERS]}."
