"""A project takes one snapshot at a time. The end of a job that stood by waits for it, too."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from filelock import Timeout

from cudaprof.project.file import ProjectFile
from cudaprof.system.locks import claimed
from cudaprof.system.progress import Progress

_POLL_S = 0.1


@contextmanager
def snapshot_turn(file: ProjectFile, progress: Progress) -> Iterator[None]:
    """Waits for the turn. The project's `snapshot_folder` does not exist when it begins, nor after it."""
    with ExitStack() as held:
        while True:
            try:
                held.enter_context(claimed(file.snapshot_lock))
                break
            except Timeout:
                progress.report("Waiting for another snapshot")
                time.sleep(_POLL_S)
        shutil.rmtree(file.snapshot_folder, ignore_errors=True)
        held.callback(shutil.rmtree, file.snapshot_folder, ignore_errors=True)
        yield
