"""Starts a process that does most of the storing while a long recording runs. ahead_process.py is that process."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cudaprof.collector.spool_folder import SpoolFolder
from cudaprof.system.family import Family

# Smaller spools are stored in less time than the process takes to start.
LEAST_BYTES = 16 << 20
LOOK_EVERY_S = 0.5
_MODULE = "cudaprof.sessions.recording.ahead_process"


@contextmanager
def storing_ahead(spool: SpoolFolder) -> Iterator[None]:
    """While this lasts, what is recorded into the folder is encoded onto its shelf. If that fails, nothing is lost."""
    has_ended = threading.Event()
    thread = threading.Thread(target=_run_once_large, args=(spool, has_ended), name="cudaprof-storing-ahead")
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()


def _run_once_large(spool: SpoolFolder, has_ended: threading.Event) -> None:
    with suppress(OSError):
        while not has_ended.wait(LOOK_EVERY_S):
            if spool.recorded_bytes() >= LEAST_BYTES:
                _run(spool, has_ended)


def _run(spool: SpoolFolder, has_ended: threading.Event) -> None:
    # A thread of ours would not do: at a low priority, it could hold the GIL for long.
    command = [sys.executable, "-P", "-m", _MODULE, str(spool.path.absolute())]
    modules = os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path)
    environment = {**os.environ, "PYTHONPATH": modules, "OMP_NUM_THREADS": "1"}
    family = Family()
    # It ends with its input, should we be killed. Its own group keeps the program's signals from it.
    silent = subprocess.DEVNULL
    with family.start(command, environment, stdin=subprocess.PIPE, stdout=silent, stderr=silent, process_group=0):
        has_ended.wait()
        family.kill()
