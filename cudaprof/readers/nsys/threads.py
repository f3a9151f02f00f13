"""The names of threads in a Nsight Systems export."""

from collections import defaultdict

from cudaprof.readers.input.sqlite_file import SqliteFile, Strings
from cudaprof.readers.nsys.ids import ID_BITS, ID_MASK
from cudaprof.readers.nsys.nvtx_events import NVTX_TABLE, NVTX_THREAD_NAMED


def thread_names_by_owner(file: SqliteFile, string: Strings, owners: set[int]) -> dict[int, dict[int, str]]:
    """Returns the names of these processes' threads. A name given through NVTX counts before the system's last."""
    namings = file.rows("ThreadNames", global_id="globalTid", text="NULL", text_id="nameId")
    is_naming = f"eventType = {NVTX_THREAD_NAMED}"
    namings += file.rows(NVTX_TABLE, is_naming, global_id="globalTid", text="text", text_id="textId")
    names: dict[int, dict[int, str]] = defaultdict(dict)
    for naming in namings:
        global_id = naming["global_id"] or 0
        if global_id >> ID_BITS in owners and (name := naming["text"] or string(naming["text_id"])):
            names[global_id >> ID_BITS][global_id & ID_MASK] = str(name)
    return names
