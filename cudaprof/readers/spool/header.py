"""The header of a spool file, which the recorder polls while the program runs. See native/spool_format.h."""

import struct
from dataclasses import dataclass
from pathlib import Path

from cudaprof.errors import CudaprofError

MAGIC = b"CPSPOOL\n"
# Each version only adds to the one before it.
VERSIONS = (1, 2, 3, 4)
# `cudaprof env` prepares a folder of this name for the spools, and puts `SELECTION_FILE` into it.
SPOOL_FOLDER = "spool"
SELECTION_FILE = "cudaprof-selection.json"
HEADER = struct.Struct("<8sIIqQQII")


@dataclass(frozen=True)
class SpoolHeader:
    """What a process says of itself at the start of its spool."""

    pid: int
    start_ns: int
    # Equals the file's size once the process has written all its records.
    finished_bytes: int
    kernels: int  # How many kernels have been recorded so far.
    # The error that stopped the recording, or 0.
    stop_errno: int
    # Whether CUPTI's clock is not the time of day.
    has_other_clock: bool


def read_header(path: Path) -> SpoolHeader | None:
    """Returns None if the process has not written its header yet, or could not."""
    with path.open("rb") as file:
        data = file.read(HEADER.size)
    if len(data) < HEADER.size or not data.startswith(MAGIC):
        return None
    _, version, pid, start_ns, finished_bytes, kernels, stop_errno, has_other_clock = HEADER.unpack(data)
    if version not in VERSIONS:
        raise CudaprofError(
            f"{path} is damaged, or was written by a newer cudaprof. "
            "Open it with that version, or move the file away to read the rest."
        )
    return SpoolHeader(pid, start_ns, finished_bytes, kernels, stop_errno, bool(has_other_clock))
