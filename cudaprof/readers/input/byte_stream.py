"""A file's content, unpacked if it is gzip, within the limits."""

import gzip
import io
import zlib
from pathlib import Path
from typing import Any

from cudaprof.errors import CudaprofError
from cudaprof.readers.input import limits
from cudaprof.results.units import size
from cudaprof.system.progress import Progress

GZIP = b"\x1f\x8b"


class ByteStream(io.RawIOBase):
    """A gzip file that ends early gives what it has, and `is_cut` afterwards."""

    def __init__(self, path: Path, progress: Progress) -> None:
        self._path, self._progress, self._file = path, progress, path.open("rb")
        self._size, self._given, self.is_cut = path.stat().st_size, 0, False
        self._source = gzip.GzipFile(fileobj=self._file) if self._file.peek().startswith(GZIP) else self._file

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
        self._given += count
        if max(self._given, self._size) > limits.MOST_BYTES:
            raise CudaprofError(f"{self._path} holds more than {size(limits.MOST_BYTES)}. Record a shorter span.")
        if self._given > max(limits.EXPANSION_FROM_BYTES, limits.MOST_EXPANSION * self._file.tell()):
            raise CudaprofError(
                f"{self._path} unpacks to over {limits.MOST_EXPANSION} times its size, as no real trace does. "
                "If it is one, unpack it first."
            )
        self._progress.report(f"Reading {self._path.name}", self._file.tell() / (self._size + 1))
        return count
