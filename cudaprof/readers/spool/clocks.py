"""Puts the processes of one host on one clock, where CUPTI's is not the time of day, as under WSL.

Each process ties CUPTI's clock to the time of day as it starts. The two drift apart, so those that start later tie them
differently, although CUPTI's clock is the same for all.
"""

from collections.abc import Sequence
from pathlib import Path

from cudaprof.readers.spool.header import read_header
from cudaprof.readers.spool.records import SpoolFile

# Offsets that differ by more belong to different clocks, as after a restart or on two hosts of one name.
_MOST_DRIFT_NS = 60 * 10**9


def clock_drifts(paths: Sequence[Path]) -> dict[Path, int]:
    """Returns for each spool how many nanoseconds its times are ahead of those of its host's first process."""
    starts_ns = {}
    for path in paths:
        header = read_header(path)
        if header and header.has_other_clock:
            starts_ns[path] = header.start_ns

    first_offsets_ns: dict[tuple[str, ...], int] = {}
    drifts_ns = dict.fromkeys(paths, 0)
    for path in sorted(starts_ns, key=lambda path: starts_ns[path]):
        with path.open("rb") as file:
            notes = SpoolFile(file).notes
        try:
            offset_ns = int(notes["clock_offset"][-1])
        except (IndexError, ValueError):
            continue  # The file is cut short or damaged, which reading it reports.
        host = tuple(notes["host"])
        drift_ns = offset_ns - first_offsets_ns.setdefault(host, offset_ns)
        if abs(drift_ns) < _MOST_DRIFT_NS:
            drifts_ns[path] = drift_ns
    return drifts_ns
