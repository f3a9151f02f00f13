"""Locks that hold between hosts, also on a file system whose own locks fail, or reach only one host.

So a second file backs up the system's lock. For short work it is a *lease*, which expires unless its holder renews it.
For long work it is a *mark*: a file that holds the name of the working host, which touches it every few seconds.
"""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, SoftFileLease, Timeout

# A file is fresh if it was changed less than this long ago. That allows for NFS's cache and for hosts' unequal clocks.
FRESH_S = 120
# A file that is still empty at this age was abandoned. By then NFS has passed on any write, and a lease has expired.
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
    """Holds a lock around short work. It waits about `wait_s` for the system's lock, and again for the lease."""
    with ExitStack() as held:
        _lock_if_possible(held, path, wait_s)
        _take_lease(held, path.with_suffix(".lease"), wait_s)
        yield


def _take_lease(held: ExitStack, path: Path, wait_s: float) -> None:
    """Waits for the lease.

    A holder that is killed before it has written its lease leaves an empty file. Such a file would never expire, so
    it is removed.
    """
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


def _host_in(mark: Path) -> bytes:
    """Returns the host that a mark names. It is empty if the mark is gone, or if a kill or a full disk left it so."""
    try:
        return mark.read_bytes()
    except FileNotFoundError:
        return b""


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Holds a lock around long work, and raises `Timeout` at once if another has it.

    It uses a mark and no lease, because only a caller that waits can see that a lease is not being renewed.
    """
    mark = path.with_suffix(".claim")
    host = socket.gethostname().encode()
    ended = threading.Event()

    def keep_fresh() -> None:
        while not ended.wait(_TOUCH_EVERY_S):
            with suppress(OSError):
                if _host_in(mark):
                    os.utime(mark)  # Writing it again would leave it empty for a moment, as a dead maker's is.
                else:
                    mark.write_bytes(host)

    with ExitStack() as held:
        is_locked = _lock_if_possible(held, path, wait_s=0)
        # On this host, a living maker of the mark would have kept us from getting the system's lock.
        names_other_host = _host_in(mark) not in (host, b"")
        maker_is_dead = is_locked and not names_other_host
        if is_fresh(mark) and not maker_is_dead:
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
