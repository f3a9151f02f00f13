"""The process that encodes a run's events while they are recorded. Its argument is the run's spool folder.

It takes only the CPU time and the room on disk that the program does not want, and may be killed at any moment.
"""

import os
import shutil
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cudaprof.collector.spool_folder import SpoolFolder
from cudaprof.hardware.control_groups import throttled_periods
from cudaprof.readers.spool.header import read_header

if TYPE_CHECKING:
    from cudaprof.readers.spool.ahead import SpoolAhead

# The records that belong together reach a spool within this time.
SETTLE_S = 0.3
# Our CPU time counts against a container's quota, whatever our priority. So we rest once that has been used up.
_REST_S = 10
# The collector stops before the disk is full. The shelf is given up well before that.
_SPARE_BYTES = 256 << 20
_LOWEST_PRIORITY = 19


def follow(folder: SpoolFolder, has_ended: threading.Event) -> None:
    """Fills the folder's shelf until the event is set, or the disk has too little room."""
    with ExitStack() as open_files:
        spools: dict[Path, SpoolAhead] = {}
        written_bytes: dict[Path, int] = {}
        throttled = throttled_periods()
        try:
            folder.shelf.mkdir(exist_ok=True)
            while _has_room(folder):
                spools |= _new_spools(folder, spools, open_files)
                settled_bytes = written_bytes
                written_bytes = {path: spool.catch_up() for path, spool in spools.items()}
                next_look_s = time.monotonic() + SETTLE_S
                earlier_throttled = throttled
                throttled = throttled_periods()
                if throttled == earlier_throttled:
                    _shelve_in_turns({spools[path]: end for path, end in settled_bytes.items()}, next_look_s)
                else:
                    next_look_s += _REST_S
                if has_ended.wait(next_look_s - time.monotonic()):
                    return
        except OSError:
            pass  # As when the user's quota of the disk is used up.
        shutil.rmtree(folder.shelf, ignore_errors=True)


def _shelve_in_turns(settled_bytes: dict["SpoolAhead", int], until_s: float) -> None:
    waiting = list(settled_bytes)
    while waiting and time.monotonic() < until_s:
        waiting = [spool for spool in waiting if spool.shelve_next(settled_bytes[spool])]


def _has_room(folder: SpoolFolder) -> bool:
    return shutil.disk_usage(folder.path).free > folder.recorded_bytes() + _SPARE_BYTES


def _new_spools(
    folder: SpoolFolder, known: dict[Path, "SpoolAhead"], open_files: ExitStack
) -> dict[Path, "SpoolAhead"]:
    # Not at the top, so that they are imported at a low priority too.
    from cudaprof.readers.spool.ahead import LEAST_BYTES, SpoolAhead
    from cudaprof.readers.spool.clocks import clock_drifts
    from cudaprof.trace.row_groups import Shelf

    paths = folder.spools()
    large = [path for path in paths if path not in known and path.stat().st_size >= LEAST_BYTES]
    journal = folder.read_journal()
    if not large or not journal:
        return {}
    drifts_ns = clock_drifts(paths)
    spools = {}
    for path in large:
        if header := read_header(path):
            file = open_files.enter_context(path.open("rb", buffering=0))
            spools[path] = SpoolAhead(file, header, journal.started_ns + drifts_ns[path], Shelf(folder.shelf))
    return spools


def _exit_with_recorder() -> None:
    os.read(0, 1)
    os._exit(0)


def main() -> None:
    os.nice(_LOWEST_PRIORITY)
    with suppress(OSError):  # Some sandboxes know only `nice`.
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    threading.Thread(target=_exit_with_recorder, daemon=True).start()
    follow(SpoolFolder(Path(sys.argv[1])), threading.Event())


if __name__ == "__main__":
    main()
