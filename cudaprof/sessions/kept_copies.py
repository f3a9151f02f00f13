"""Read-only copies of the sources that a session has kept, for the editor to open when the files themselves are gone.

A copy is an entry of the cache. It never goes to the path that the session names, since anyone may have made that.
"""

import hashlib
import stat
from pathlib import Path

from cudaprof.compiler.text_file import encoded
from cudaprof.sessions.cache import cache_folder
from cudaprof.system.files import make_private_folder, write_durably

_ENTRY_PREFIX = "kept-source-"
_DIGEST_CHARACTERS = 24
_MOST_NAME_BYTES = 200


def kept_copy(name: str, text: str) -> Path:
    """Returns the path of a copy with this file name and text, which is written if need be."""
    content = encoded(text.replace("\0", ""))
    entry = cache_folder() / f"{_ENTRY_PREFIX}{hashlib.sha256(content).hexdigest()[:_DIGEST_CHARACTERS]}"
    path = entry / copy_name(name)
    if not path.is_file():
        make_private_folder(cache_folder())
        entry.mkdir(exist_ok=True)
        write_durably(path, content, access=stat.S_IRUSR)
    return path.resolve()


def copy_name(name: str) -> str:
    """Returns what the copy of a file is called: the last part of its path, as far as a file system takes that."""
    last_part = encoded(Path(name.replace("\0", "")).name)[-_MOST_NAME_BYTES:].decode(errors="ignore")
    return last_part.lstrip(".") or "source"


def is_kept_copy(path: Path) -> bool:
    return path.parent.name.startswith(_ENTRY_PREFIX) and path.parent.parent == cache_folder().resolve()
