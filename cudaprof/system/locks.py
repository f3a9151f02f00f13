"""Locks that hold between hosts, also on a file system whose own locks fail, or reach only one host.

So a second file backs up the system's lock. Short work takes a lease, which runs out unless its holder renews it.
Long work leaves a mark, a file with its host's name, which it keeps fresh by writing it again.
"""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, SoftFileLease, Timeout

# A file counts as fresh for this long: longer than NFS caches a file's times, and than hosts' clocks differ.
FRESH_S = 120
# A file may seem unwritten for this long: longer than NFS holds back what was written, and than a lease lasts.
UNWRITTEN_S = 35
_TOUCH_EVERY_S = 10


def _lock_if_possible(held: ExitStack, path: Path, wait_s: float) -> bool:
    """Takes the file system's own lock, and returns False if it has none. Raises `Timeout` if it is held."""
    try:
        held.enter_context(FileLock(path, timeout=wait_s, thread_local=False, fallback_to_soft=False))
    except Timeout:  # It is an OSError too.
        raise
    except (OSError, NotImplementedError):
        return False
    return True


@contextmanager
def in_turn(path: Path, wait_s: float) -> Iterator[None]:
    """Holds a lock around short work, and waits up to `wait_s` for others' turns."""
    with ExitStack() as held:
        _lock_if_possible(held, path, wait_s)
        _take_lease(held, path.with_suffix(".lease"), wait_s)
        yield


def _take_lease(held: ExitStack, path: Path, wait_s: float) -> None:
    """Waits for the lease. A lease file that stays empty is removed: its holder was killed, and it never expires."""
    deadline = time.monotonic() + wait_s
    while True:
        try:
            held.enter_context(SoftFileLease(path, timeout=min(wait_s, UNWRITTEN_S), thread_local=False))
            return
        except Timeout:
            with suppress(FileNotFoundError):
                status = path.stat()
                if not status.st_size and abs(time.time() - status.st_mtime) >= UNWRITTEN_S:
                    path.unlink()
                    continue
            if time.monotonic() >= deadline:
                raise


def is_fresh(path: Path) -> bool:
    """Tells whether the file was written so recently that its writer may still be at work."""
    with suppress(OSError):
        return time.time() - path.stat().st_mtime < FRESH_S
    return False


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Holds a lock around long work, and raises `Timeout` at once if another has it.

    Other hosts go by the age of the mark, since a caller that does not wait cannot watch a lease run out.
    """
    mark = path.with_suffix(".claim")
    host = socket.gethostname().encode()
    ended = threading.Event()

    def keep_fresh() -> None:
        while not ended.wait(_TOUCH_EVERY_S):
            with suppress(OSError):
                mark.write_bytes(host)

    with ExitStack() as held:
        is_locked = _lock_if_possible(held, path, wait_s=0)
        # A fresh mark means that the lock is held, unless we got the system's lock and the mark names no other host.
        # In that case the mark's maker is dead.
        if is_fresh(mark) and not (is_locked and mark.read_bytes() in (host, b"")):
            raise Timeout(str(path))
        with suppress(OSError):  # Deleting takes this lock too, and must work on a full disk.
            mark.write_bytes(host)
        keeper = threading.Thread(target=keep_fresh, name="cudaprof-claim")
        keeper.start()
        try:
            yield
        finally:
            ended.set()
            keeper.join()
            with suppress(OSError):
                mark.unlink()
