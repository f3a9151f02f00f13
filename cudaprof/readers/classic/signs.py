"""Tells a project of NVIDIA's Visual Profiler from ours, which has the same suffix. Free of heavy imports."""

import re
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.readers.input.limits import MOST_PROJECT_BYTES

HEAD_BYTES = 1024
_XML = re.compile(rb"""<cvp\b|<cpj\s+version\s*=\s*["']1\.|<!DOCTYPE cpj>\s*<cpj\s*>""")


def read_bounded(path: Path) -> bytes:
    if path.stat().st_size > MOST_PROJECT_BYTES:
        raise CudaprofError(f"{path} is larger than {MOST_PROJECT_BYTES >> 20} MiB, as no project is.")
    return path.read_bytes()


def is_classic_xml(head: bytes) -> bool:
    return bool(_XML.search(head[:HEAD_BYTES]))


def is_classic(path: Path, head: bytes | None = None) -> bool:
    """Nothing is known of version 1.0 but that its .cpj was plain text, and that each session had a .csn file."""
    if head is None:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    head = head[:HEAD_BYTES].removeprefix(b"\xef\xbb\xbf").strip()
    is_text = head and not head.startswith((b"<", b"version https://git-lfs")) and b"\0" not in head
    if not is_text or path.suffix.lower() != ".cpj" or path.with_suffix(".data").exists():
        return is_classic_xml(head)
    return b".csn" in head.lower() or any(other.suffix.lower() == ".csn" for other in path.parent.iterdir())
