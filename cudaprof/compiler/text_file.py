"""A source file's text, read and written so that nothing but the edits changes, and the drafts of unsaved edits."""

import codecs
import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

import platformdirs

from cudaprof.errors import CudaprofError
from cudaprof.system.files import write_durably

LARGEST_BYTES = 16 << 20
_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
Stamp = tuple[int, int, int] | None


def source_lines(path: Path) -> list[str]:
    return path.read_text("utf-8-sig", "replace").split("\n")


def without_comments(text: str) -> str:
    """Lines keep their numbers."""
    return _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)


def stamp(path: Path) -> Stamp:
    """Changes whenever the file does. Its time of change comes first."""
    with suppress(OSError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size, status.st_ino
    return None


@dataclass(frozen=True)
class TextFile:
    """`text` has plain line feeds, and bytes that are no UTF-8 as surrogates."""

    path: Path
    text: str
    stamp: Stamp
    newline: str
    mark: bytes

    @classmethod
    def read(cls, path: Path) -> "TextFile":
        if (before := stamp(path)) and before[1] > LARGEST_BYTES:
            raise CudaprofError(f"{path} is too large to edit: the limit is {LARGEST_BYTES >> 20} MiB.")
        if b"\0" in (data := path.read_bytes()):
            raise CudaprofError(f"{path} is not text that nvcc can read. Save it as UTF-8.")
        text = data.decode("utf-8-sig", "surrogateescape")
        newline = "\r\n" if 2 * data.count(b"\r\n") > data.count(b"\n") else "\n"
        return cls(
            path, re.sub("\r\n?", "\n", text), before, newline, codecs.BOM_UTF8 * data.startswith(codecs.BOM_UTF8)
        )

    def write(self, text: str) -> "TextFile":
        """The file is replaced only once the new one is whole."""
        if self.path.exists() and not self.path.stat().st_mode & 0o200:
            raise CudaprofError(f"{self.path} is read-only.")
        write_durably(self.path, self.mark + _encoded(text.replace("\n", self.newline)))
        return TextFile(self.path, text, stamp(self.path), self.newline, self.mark)

    @property
    def _draft(self) -> Path:
        key = hashlib.sha256(bytes(self.path)).hexdigest()[:16]
        return platformdirs.user_data_path("cudaprof") / "drafts" / f"{key}-{self.path.name[-100:]}"

    @property
    def _version(self) -> bytes:
        return b"// Unsaved edits to version %b\n" % hashlib.sha256(_encoded(self.text)).hexdigest().encode()

    def draft(self) -> tuple[str, bool] | None:
        """Its text, and whether it was made from this version of the file."""
        if not self._draft.is_file():
            return None
        version, _, data = self._draft.read_bytes().partition(b"\n")
        return data.decode("utf-8", "surrogateescape"), version + b"\n" == self._version

    def keep_draft(self, text: str | None, is_of_this: bool = True) -> None:
        if text is None:
            self._draft.unlink(missing_ok=True)
        else:
            self._draft.parent.mkdir(0o700, parents=True, exist_ok=True)
            write_durably(self._draft, (self._version if is_of_this else b"\n") + _encoded(text))


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def moved_lines(old: list[str], new: list[str]) -> dict[int, int]:
    """Where each line of the old text now is, counting from 1. A line that was changed stays itself."""
    head = next(
        (at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), min(len(old), len(new))
    )
    ends = zip(reversed(old[head:]), reversed(new[head:]), strict=False)
    tail = next((at for at, pair in enumerate(ends) if pair[0] != pair[1]), min(len(old), len(new)) - head)
    moved = {at: at for at in range(1, head + 1)} | {len(old) - at: len(new) - at for at in range(tail)}
    for _, *sides in SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail]).get_opcodes():
        moved |= {head + a + 1: head + b + 1 for a, b in zip(range(*sides[:2]), range(*sides[2:]), strict=False)}
    return moved
