"""Copies of unsaved edits, kept in the user's data folder so that they outlast a crash.

A draft's first line names the version of the file that was edited, and the edited text follows.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from cudaprof.compiler.text_file import TextFile, encoded
from cudaprof.system.files import write_durably

_DIGEST_CHARACTERS = 16
_MOST_NAME_CHARACTERS = 100


@dataclass(frozen=True)
class Draft:
    """An edited text. `is_overtaken` is true if another program has changed the file since the edits began."""

    text: str
    is_overtaken: bool


def read_draft(file: TextFile) -> Draft | None:
    path = _draft_path(file)
    if not path.is_file():
        return None
    first_line, _, data = path.read_bytes().partition(b"\n")
    return Draft(data.decode("utf-8", "surrogateescape"), is_overtaken=first_line != _version_line(file))


def write_draft(file: TextFile, draft: Draft) -> None:
    path = _draft_path(file)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # An empty line matches no version, so `read_draft` reports this draft as overtaken again.
    first_line = b"" if draft.is_overtaken else _version_line(file)
    write_durably(path, first_line + b"\n" + encoded(draft.text))


def delete_draft(file: TextFile) -> None:
    _draft_path(file).unlink(missing_ok=True)


def _draft_path(file: TextFile) -> Path:
    digest = hashlib.sha256(bytes(file.path)).hexdigest()[:_DIGEST_CHARACTERS]
    name = file.path.name[-_MOST_NAME_CHARACTERS:]
    return platformdirs.user_data_path("cudaprof") / "drafts" / f"{digest}-{name}"


def _version_line(file: TextFile) -> bytes:
    digest = hashlib.sha256(encoded(file.text)).hexdigest()
    return f"// Unsaved edits to version {digest}".encode()
