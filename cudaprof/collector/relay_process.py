"""Copies a program's output to where it was going, and into a log. Runs as a script, on the standard library alone.

It is a process of its own so that the output keeps flowing if the recorder is killed. It also tells the recorder
which signals reached the whole process group, and so need no forwarding.

A source is our end of a pipe or a terminal that the program writes to. Its target is the descriptor to copy it to.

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

# The log keeps at most this much of the output's start, and of its end.
HEAD_BYTES = 16 << 20
TAIL_BYTES = 1 << 20
_PIECE_BYTES = 1 << 16
_POLL_MS = 100
# poll reports a hang-up whatever it is asked for, so asking for nothing waits for that alone.
_ONLY_HANG_UP = 0
# The reports to the recorder. Any other byte is the number of a signal.
HUNG_UP = b"\xfe"  # No process holds the outputs any more.
DRAINED = b"\xff"  # All output has been passed on.
WRITE_FAILED = b"\xfd"  # A target is still there, but did not take some output.
# For output that only goes into the log.
NO_TARGET = -1


class Log:
    """Keeps the start and the end of a long output. If the log cannot be written, the run goes on without it."""

    def __init__(self, path: str) -> None:
        self._lock = threading.Lock()
        self._added_bytes = 0
        self._tail = bytearray()
        self._fd = -1
        with suppress(OSError):
            self._fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)

    def add(self, data: bytes) -> None:
        with self._lock:
            room = max(HEAD_BYTES - self._added_bytes, 0)
            self._write(data[:room])
            if self._added_bytes <= HEAD_BYTES < self._added_bytes + len(data):
                self._write(b"\n[cudaprof keeps the first 16 MiB of output; the last 1 MiB follows at the end.]\n")
            self._added_bytes += len(data)
            self._tail += data[room:]
            del self._tail[:-TAIL_BYTES]

    def close(self) -> None:
        self._write(bytes(self._tail))
        with suppress(OSError):
            os.close(self._fd)

    def _write(self, data: bytes) -> None:
        with suppress(OSError):
            write_all(self._fd, data)


def our_outputs() -> list[int]:
    """Returns stdout and stderr, or only stdout if they are one file: one channel for both keeps their order."""
    return [1] if os.path.sameopenfile(1, 2) else [1, 2]


def write_all(fd: int, data: bytes) -> None:
    """Writes all the data, also to a descriptor that does not block."""
    while data:
        try:
            data = data[os.write(fd, data) :]
        except BlockingIOError:
            select.select([], [fd], [])


def copy(source: int, target: int, log: Log, report: Callable[[bytes], None]) -> None:
    """Copies a source to its end, and closes it. If the target is gone, closing early lets the program notice."""
    has_reported = False
    while data := _read_piece(source):
        log.add(data)
        if target == NO_TARGET:
            continue
        try:
            write_all(target, data)
        except OSError as error:
            if _target_is_gone(error, source):
                break
            # The target's disk may be full. We read on, since closing the source would kill the program with SIGPIPE.
            if not has_reported:
                report(WRITE_FAILED)
                has_reported = True
    os.close(source)


def _read_piece(source: int) -> bytes:
    """Returns the next output, which is empty at the end."""
    try:
        return os.read(source, _PIECE_BYTES)
    except OSError:  # A terminal ends with an error rather than EOF.
        return b""


def _target_is_gone(write_error: OSError, source: int) -> bool:
    """Tells whether the target's reader has left, or its terminal has hung up."""
    # Once a terminal has hung up, isatty is false for it. So we ask the source, which the recorder
    # has made a terminal exactly if the target was one.
    target_is_terminal = os.isatty(source)
    return target_is_terminal or write_error.errno in (errno.EPIPE, errno.ECONNRESET)


def await_hang_up(sources: list[int]) -> None:
    """Waits until no process can write to the sources any more."""
    for source in sources:
        poll = select.poll()
        poll.register(source, _ONLY_HANG_UP)
        # The kernel keeps a file open while a poll waits on it. One endless poll would therefore hide from
        # the program that `copy` has closed the source.
        while not poll.poll(_POLL_MS):
            pass


def main(log_path: str, report_fd: str, signals: str, *routes: str) -> None:
    import termios  # Not at the top, since `Log` is also used on systems without termios.

    channels = []
    for route in routes:
        source_fd, target_fd = route.split(":")
        channels.append((int(source_fd), int(target_fd)))

    def copy_window_sizes(*_: object) -> None:
        for source, target in channels:
            with suppress(OSError, ValueError, termios.error):  # Only terminals have a size.
                termios.tcsetwinsize(source, termios.tcgetwinsize(target))

    def report(message: bytes) -> None:
        with suppress(OSError):  # The recorder may have been killed.
            os.write(int(report_fd), message)

    log = Log(log_path)
    copiers = [threading.Thread(target=copy, args=(*channel, log, report)) for channel in channels]
    for copier in copiers:
        copier.start()
    reported_signals = [int(number) for number in signals.split(",")]
    for number in reported_signals:
        signal.signal(number, lambda number, _: report(bytes([number])))
    signal.signal(signal.SIGWINCH, copy_window_sizes)
    # The recorder started us with these blocked, so that none could kill us before we had its handler.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, reported_signals)
    await_hang_up([source for source, _ in channels])
    report(HUNG_UP)
    for copier in copiers:
        copier.join()
    log.close()
    report(DRAINED)
    sys.stdin.buffer.read()  # Signals are reported until the recorder closes our input.


if __name__ == "__main__":
    main(*sys.argv[1:])
