"""Tells a project of NVIDIA's Visual Profiler from ours: both end in .cpj. This module avoids heavy imports."""

import codecs
import re
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.readers.input.limits import MOST_PROJECT_BYTES

_HEAD_BYTES = 1024
_CLASSIC_XML = re.compile(rb"""<cvp\b|<cpj\s+version\s*=\s*["']1\.|<!DOCTYPE cpj>\s*<cpj\s*>""")


def read_bounded(path: Path) -> bytes:
    """Returns a project's content. It refuses a file that is too large to be one."""
    if path.stat().st_size > MOST_PROJECT_BYTES:
        raise CudaprofError(f"{path} is larger than {MOST_PROJECT_BYTES >> 20} MiB, as no project is.")
    return path.read_bytes()


def is_classic_xml(head: bytes) -> bool:
    """Says whether a file that begins with `head` is a project of the Visual Profiler 1.1 or later."""
    return bool(_CLASSIC_XML.search(head[:_HEAD_BYTES]))


def is_classic(path: Path, head: bytes | None = None) -> bool:
    """Says whether a file is a project of the Visual Profiler. `head` is its first bytes, if already read."""
    if head is None:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    head = head[:_HEAD_BYTES].removeprefix(codecs.BOM_UTF8).strip()
    # A .data folder beside the file shows that the project is one of ours, however damaged.
    may_be_version_1_0 = (
        _is_plain_text(head) and path.suffix.lower() == ".cpj" and not path.with_suffix(".data").exists()
    )
    if not may_be_version_1_0:
        return is_classic_xml(head)
    # Nothing is known of version 1.0 except that its .cpj was plain text, and each session had a .csn file.
    if b".csn" in head.lower():
        return True
    return any(other.suffix.lower() == ".csn" for other in path.parent.iterdir())


def _is_plain_text(head: bytes) -> bool:
    is_xml_or_pointer = head.startswith((b"<", b"version https://git-lfs"))
    return bool(head) and not is_xml_or_pointer and b"\0" not in head
