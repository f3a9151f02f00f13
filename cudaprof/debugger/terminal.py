"""A terminal for a program, so that its output comes line by line and never mixes with a tool's."""

import codecs
import os
import select
import time
from collections.abc import Callable
from threading import Thread

_LOOK_EVERY_S = 0.05


class Terminal:
    """It has no input: a read from it finds the end at once."""

    def __init__(self, on_output: Callable[[str], object]) -> None:
        import termios  # Not every system has it.

        self._ours, self.descriptor = os.openpty()
        self.name, self._closing = os.ttyname(self.descriptor), False
        modes = termios.tcgetattr(self.descriptor)
        modes[1] &= ~termios.OPOST
        modes[3] &= ~termios.ICANON
        modes[6][termios.VMIN] = modes[6][termios.VTIME] = 0
        termios.tcsetattr(self.descriptor, termios.TCSANOW, modes)
        self._reader = Thread(target=self._read, args=[on_output], name="cudaprof: reading the program's output")
        self._reader.start()

    def _read(self, on_output: Callable[[str], object]) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        while True:
            closing, data = self._closing, b""
            while len(data) < 1 << 20 and select.select([self._ours], [], [], 0)[0]:
                data += os.read(self._ours, 1 << 16)
            if data:
                on_output(decoder.decode(data))
            if closing:
                return
            time.sleep(_LOOK_EVERY_S)

    def close(self) -> None:
        if not self._closing:
            self._closing = True
            self._reader.join()
            os.close(self._ours)
            os.close(self.descriptor)
