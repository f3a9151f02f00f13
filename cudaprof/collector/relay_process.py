"""Copies a program's output to where it was going, and into a log. Runs as a script, on the standard library alone.

It is a process of its own so that the output keeps flowing if the recorder is killed. It also tells the recorder
which signals reached the whole process group, and so need no forwarding.

usage: relay_process.py LOG REPORT_FD SIGNAL,SIGNAL... [SOURCE_FD:TARGET_FD]...
"""

import errno
import os
import select
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

HEAD_BYTES = 16 << 20
TAIL_BYTES = 1 << 20
# Reported once no process holds the outputs, and once all that they wrote is passed on. Other bytes are signals.
HUNG_UP, DRAINED = b"\xfe", b"\xff"
WRITE_FAILED = b"\xfd"
NO_TARGET = -1


class Log:
    """Keeps the start and the end of a long output. A full disk only ends the log."""

    def __init__(self, path: str) -> None:
        self._lock = threading.Lock()
        self._bytes = 0
        self._tail = bytearray()
        self._fd = -1
        with suppress(OSError):
            self._fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)

    def add(self, data: bytes) -> None:
        with self._lock:
            room = max(HEAD_BYTES - self._bytes, 0)
            self._write(data[:room])
            if self._bytes <= HEAD_BYTES < self._bytes + len(data):
                self._write(b"\n[cudaprof keeps the first 16 MiB of output; the last 1 MiB follows at the end.]\n")
            self._bytes += len(data)
            self._tail += data[room:]
            del self._tail[:-TAIL_BYTES]

    def close(self) -> None:
        self._write(bytes(self._tail))
        with suppress(OSError):
            os.close(self._fd)

    def _write(self, data: bytes) -> None:
        with suppress(OSError):
            write_all(self._fd, data)


def write_all(fd: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(fd, data) :]
        except BlockingIOError:
            select.select([], [fd], [])


def copy(source: int, target: int, log: Log, report: Callable[[bytes], None]) -> None:
    # A terminal ends with an error rather than EOF. If the target is gone, closing the source passes that on.
    failed = False
    with suppress(OSError):
        while data := os.read(source, 1 << 16):
            log.add(data)
            try:
                write_all(target, data if target != NO_TARGET else b"")
            except OSError as error:
                if error.errno in (errno.EPIPE, errno.ECONNRESET) or os.isatty(source):
                    raise
                if not failed:  # As on a full disk. Closing the source would kill the program with SIGPIPE.
                    report(WRITE_FAILED)
                failed = True
    os.close(source)


def await_hang_up(sources: list[int]) -> None:
    for source in sources:
        poll = select.poll()
        poll.register(source, 0)
        while not poll.poll(100):  # In turns, since a source that is being polled does not really close.
            pass


def main(log_path: str, report_fd: str, signals: str, *routes: str) -> None:
    import termios  # `Log` also serves on systems without it.

    channels = [(int(source), int(target)) for source, target in (route.split(":") for route in routes)]

    def copy_window_sizes(*_: object) -> None:
        for source, target in channels:
            with suppress(OSError, ValueError, termios.error):
                termios.tcsetwinsize(source, termios.tcgetwinsize(target))

    def report(message: bytes) -> None:
        with suppress(OSError):
            os.write(int(report_fd), message)

    log = Log(log_path)
    copiers = [threading.Thread(target=copy, args=(*channel, log, report)) for channel in channels]
    for copier in copiers:
        copier.start()
    witnessed = [int(number) for number in signals.split(",")]
    for number in witnessed:
        signal.signal(number, lambda number, _: report(bytes([number])))
    signal.signal(signal.SIGWINCH, copy_window_sizes)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, witnessed)
    await_hang_up([source for source, _ in channels])
    report(HUNG_UP)
    for copier in copiers:
        copier.join()
    log.close()
    report(DRAINED)
    sys.stdin.buffer.read()  # Until the recorder is done.


if __name__ == "__main__":
    main(*sys.argv[1:])
