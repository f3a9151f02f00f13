"""A file's content, unpacked if it is gzip, within the size limits of limits.py."""

import gzip
import io
import zlib
from pathlib import Path
from typing import Any

from cudaprof.errors import CudaprofError
from cudaprof.readers.input import limits
from cudaprof.results.units import size
from cudaprof.system.progress import Progress

_GZIP_MAGIC = b"\x1f\x8b"


class ByteStream(io.RawIOBase):
    """The unpacked bytes of a file. A gzip file that ends early gives what it has, and sets `is_cut`."""

    def __init__(self, path: Path, progress: Progress) -> None:
        self.is_cut = False
        self._path = path
        self._progress = progress
        self._file = path.open("rb")
        self._file_bytes = path.stat().st_size
        self._given_bytes = 0
        is_packed = self._file.peek().startswith(_GZIP_MAGIC)
        self._source = gzip.GzipFile(fileobj=self._file) if is_packed else self._file

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        self._file.close()
        super().close()

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._source.readinto1(buffer)
        except EOFError:
            self.is_cut = True
            return 0
        except (gzip.BadGzipFile, zlib.error) as error:
            raise CudaprofError(f"{self._path} is a damaged gzip file ({error}). Copy it again.") from error
        self._given_bytes += count
        self._check_limits()
        done = self._file.tell() / (self._file_bytes + 1)  # The file may be empty.
        self._progress.report(f"Reading {self._path.name}", done)
        return count

    def _check_limits(self) -> None:
        if max(self._given_bytes, self._file_bytes) > limits.MOST_BYTES:
            raise CudaprofError(f"{self._path} holds more than {size(limits.MOST_BYTES)}. Record a shorter span.")
        allowed_bytes = max(limits.EXPANSION_FROM_BYTES, limits.MOST_EXPANSION * self._file.tell())
        if self._given_bytes > allowed_bytes:
            raise CudaprofError(
                f"{self._path} unpacks to over {limits.MOST_EXPANSION} times its size, as no real "
                "trace does. If it is one, unpack it first."
            )
