"""Locks that hold between hosts, also on a file system whose own locks fail, or reach only one host."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, SoftFileLease, Timeout

# Longer than NFS caches a file's times, and than hosts' clocks differ.
FRESH_S = 120
# Longer than NFS holds back what was written, and than a lease lasts.
UNWRITTEN_S = 35
_TOUCH_EVERY_S = 10


def _lock_if_possible(held: ExitStack, path: Path, wait_s: float) -> bool:
    try:
        held.enter_context(FileLock(path, timeout=wait_s, thread_local=False, fallback_to_soft=False))
    except Timeout:
        raise
    except (OSError, NotImplementedError):
        return False
    return True


@contextmanager
def in_turn(path: Path, wait_s: float) -> Iterator[None]:
    """For short work, which others wait for."""
    with ExitStack() as held:
        _lock_if_possible(held, path, wait_s)
        _take_lease(held, path.with_suffix(".lease"), wait_s)
        yield


def _take_lease(held: ExitStack, path: Path, wait_s: float) -> None:
    """One whose holder was killed before it had written its name is empty, and would never run out."""
    deadline = time.monotonic() + wait_s
    while True:
        try:
            held.enter_context(SoftFileLease(path, timeout=min(wait_s, UNWRITTEN_S), thread_local=False))
            return
        except Timeout:
            with suppress(FileNotFoundError):
                if not (status := path.stat()).st_size and abs(time.time() - status.st_mtime) >= UNWRITTEN_S:
                    path.unlink()
                    continue
            if time.monotonic() >= deadline:
                raise


def is_fresh(path: Path) -> bool:
    with suppress(OSError):
        return time.time() - path.stat().st_mtime < FRESH_S
    return False


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """For long work. Others go by the age of its mark, since they cannot stay to watch a lease run out."""
    mark, host, ended = path.with_suffix(".claim"), socket.gethostname().encode(), threading.Event()

    def keep_fresh() -> None:
        while not ended.wait(_TOUCH_EVERY_S):
            with suppress(OSError):
                mark.write_bytes(host)

    with ExitStack() as held:
        is_locked = _lock_if_possible(held, path, 0)
        if is_fresh(mark) and not (is_locked and mark.read_bytes() in (host, b"")):
            raise Timeout(str(path))
        with suppress(OSError):  # On a full disk, it must still be possible to delete.
            mark.write_bytes(host)
        (keeper := threading.Thread(target=keep_fresh, name="cudaprof-claim")).start()
        try:
            yield
        finally:
            ended.set()
            keeper.join()
            with suppress(OSError):
                mark.unlink()
