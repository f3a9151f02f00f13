"""Results that took long to work out, such as the sketches of the timeline, in one archive beside a run's tables."""

import threading
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from cudaprof.system.files import replacing
from cudaprof.trace.remembering import ResultStore

_UNREADABLE = (OSError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


class StoredResults(ResultStore):
    """A ZIP archive with a member for each name. Its comment is the `stamp` of all that the results depend on."""

    def __init__(self, path: Path, stamp: bytes, access: int) -> None:
        self._path = path
        self._stamp = stamp
        self._access = access
        self._lock = threading.Lock()

    def read(self, name: str) -> bytes | None:
        with suppress(KeyError, *_UNREADABLE), zipfile.ZipFile(self._path) as archive:
            if archive.comment == self._stamp:
                return archive.read(name)  # This checks the member's CRC.
        return None

    def write(self, name: str, content: bytes) -> None:
        with (
            self._lock,
            suppress(OSError),
            replacing(self._path, access=self._access) as file,
            zipfile.ZipFile(file, "w") as archive,
        ):
            archive.comment = self._stamp
            for other in self._names():
                if other != name and (kept := self.read(other)):
                    archive.writestr(other, kept)
            archive.writestr(name, content)

    def _names(self) -> list[str]:
        with suppress(*_UNREADABLE), zipfile.ZipFile(self._path) as archive:
            return archive.namelist()
        return []
