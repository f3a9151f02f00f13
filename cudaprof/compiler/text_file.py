"""A source file's text, read and written so that nothing but the edits changes."""

import codecs
import re
import stat
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from cudaprof.errors import CudaprofError
from cudaprof.system.files import write_durably

_LARGEST_MIB = 16


@dataclass(frozen=True)
class Stamp:
    """File metadata that is compared to notice that a file has changed."""

    changed_ns: int
    size_bytes: int
    inode: int


def stamp_of(path: Path) -> Stamp | None:
    """Returns a file's stamp, or None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return Stamp(status.st_mtime_ns, status.st_size, status.st_ino)


def encoded(text: str) -> bytes:
    """Returns a text as UTF-8, with its surrogates as the bytes that they stand for."""
    return text.encode("utf-8", "surrogateescape")


@dataclass(frozen=True)
class TextFile:
    """A file as it was last read or written.

    `text` has plain line feeds, and has surrogates for bytes that are no UTF-8. `newline` is what
    most of the file's lines end with.
    """

    path: Path
    text: str
    stamp: Stamp | None
    newline: str
    has_byte_order_mark: bool

    @classmethod
    def read(cls, path: Path) -> Self:
        stamp = stamp_of(path)  # It is taken first, so that a change while reading is noticed.
        if stamp and stamp.size_bytes > _LARGEST_MIB * 2**20:
            raise CudaprofError(f"{path} is too large to edit: the limit is {_LARGEST_MIB} MiB.")
        data = path.read_bytes()
        if b"\0" in data:
            raise CudaprofError(f"{path} is not text that nvcc can read. Save it as UTF-8.")
        is_mostly_crlf = data.count(b"\r\n") > data.count(b"\n") / 2
        return cls(
            path=path,
            text=re.sub("\r\n?", "\n", data.decode("utf-8-sig", "surrogateescape")),
            stamp=stamp,
            newline="\r\n" if is_mostly_crlf else "\n",
            has_byte_order_mark=data.startswith(codecs.BOM_UTF8),
        )

    def write(self, text: str) -> Self:
        """Saves a text, and returns the file as it then is. The file is replaced atomically."""
        if self.path.exists() and not self.path.stat().st_mode & stat.S_IWUSR:
            raise CudaprofError(f"{self.path} is read-only.")
        data = encoded(text.replace("\n", self.newline))
        if self.has_byte_order_mark:
            data = codecs.BOM_UTF8 + data
        write_durably(self.path, data)
        return replace(self, text=text, stamp=stamp_of(self.path))
