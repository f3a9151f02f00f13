"""Puts the processes of one host on one clock, where CUPTI's is not the time of day, as under WSL.

Each process ties CUPTI's clock to the time of day as it starts. The clocks drift apart, so a process that starts later
measures a different offset, although CUPTI's clock is the same for all.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from cudaprof.readers.spool.header import read_header
from cudaprof.readers.spool.records import SpoolFile

# Offsets that differ by more belong to different clocks, as after a restart or on two hosts of one name.
_MOST_DRIFT_NS = 60 * 10**9


def clock_drifts(paths: Sequence[Path]) -> dict[Path, int]:
    """Returns for each spool how many nanoseconds its times are ahead of those of the first process on its clock."""
    starts_ns = {}
    for path in paths:
        header = read_header(path)
        if header and header.has_other_clock:
            starts_ns[path] = header.start_ns

    first_offsets_of_host: dict[tuple[str, ...], list[int]] = defaultdict(list)
    drifts_ns = dict.fromkeys(paths, 0)
    for path in sorted(starts_ns, key=lambda path: starts_ns[path]):
        with path.open("rb") as file:
            notes = SpoolFile(file).notes
        try:
            offset_ns = int(notes["clock_offset"][-1])
        except (IndexError, ValueError):
            continue  # The file is cut short or damaged, which reading it reports.
        drifts_ns[path] = _drift_ns(offset_ns, first_offsets_of_host[tuple(notes["host"])])
    return drifts_ns


def _drift_ns(offset_ns: int, first_offsets_ns: list[int]) -> int:
    """Returns how far an offset has drifted from the first one of its clock. That of a new clock joins the list."""
    for first_offset_ns in first_offsets_ns:
        if abs(offset_ns - first_offset_ns) < _MOST_DRIFT_NS:
            return offset_ns - first_offset_ns
    first_offsets_ns.append(offset_ns)
    return 0
