"""A terminal for a program, so that its output comes line by line and never mixes with a tool's."""

import codecs
import os
import select
import time
from collections.abc import Callable
from threading import Thread

_POLL_EVERY_S = 0.05
_READ_BYTES = 64 * 1024
_MOST_BYTES_PER_POLL = 1024 * 1024


class Terminal:
    """A pseudo-terminal whose output is passed to `on_output`, on a thread of its own.

    Give a program the terminal's `name` or `descriptor`. The terminal has no input: a read returns no bytes at once.
    """

    def __init__(self, on_output: Callable[[str], object]) -> None:
        self._our_end, self.descriptor = os.openpty()
        self.name = os.ttyname(self.descriptor)
        _make_output_only(self.descriptor)
        self._on_output = on_output
        self._is_closing = False
        self._reader = Thread(target=self._relay, name="cudaprof: reading the program's output")
        self._reader.start()

    def close(self) -> None:
        """Passes on the last output and frees the terminal. A second call does nothing."""
        if self._is_closing:
            return
        self._is_closing = True
        self._reader.join()
        os.close(self._our_end)
        os.close(self.descriptor)

    def _relay(self) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        while True:
            # Noted before reading, so that what was written just before the close is not lost.
            is_last_poll = self._is_closing
            if data := self._read_waiting():
                self._on_output(decoder.decode(data))
            if is_last_poll:
                return
            time.sleep(_POLL_EVERY_S)

    def _read_waiting(self) -> bytes:
        data = b""
        while len(data) < _MOST_BYTES_PER_POLL:
            readable, _, _ = select.select([self._our_end], [], [], 0)
            if not readable:
                break
            data += os.read(self._our_end, _READ_BYTES)
        return data


def _make_output_only(descriptor: int) -> None:
    """Makes a terminal pass output on unchanged, and never wait for input."""
    import termios  # Not at the top, since Windows lacks these modules.
    import tty

    modes = termios.tcgetattr(descriptor)
    modes[tty.OFLAG] &= ~termios.OPOST
    modes[tty.LFLAG] &= ~termios.ICANON
    modes[tty.CC][termios.VMIN] = 0
    modes[tty.CC][termios.VTIME] = 0
    termios.tcsetattr(descriptor, termios.TCSANOW, modes)
