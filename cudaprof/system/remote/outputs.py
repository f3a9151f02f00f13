"""Tells a path to write on this machine from `HOST:PATH`, which can only be read."""

import os
import re
from pathlib import Path, PurePath

from cudaprof.errors import CudaprofError

# As for scp, a colon before the first slash makes what precedes it a host.
_NAMES_HOST = re.compile(r"[^/:]+:")
_NAMES_SESSION = re.compile(r"(.*\.cpj)::", re.IGNORECASE | re.DOTALL)


def output_path(named: str | os.PathLike[str]) -> Path:
    """Returns the local path that the user named as an output, and refuses one that names a host or a session.

    Pass the text as it was typed. `Path` drops the leading `./` that marks `./a:b` as a local file.
    """
    text = os.fspath(named)
    if session := _NAMES_SESSION.match(text):
        raise CudaprofError(
            f"{text} names a session, but a file or a project is to be written. Name only that, as in {session[1]}."
        )
    if _NAMES_HOST.match(text) and not PurePath(text).drive:
        raise CudaprofError(
            f"{text} names a place on another host, and cudaprof writes only on this machine. Write it here and copy "
            f'it there with scp. For a local file of that name, write "./{text}" or its absolute path.'
        )
    return Path(text)
