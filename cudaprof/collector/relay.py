"""Gives a program outputs of the kind it would have had, and starts the process that relays them."""

import os
import select
import signal
import subprocess
import sys
import termios
import threading
import time
from pathlib import Path
from typing import Self

from cudaprof.collector import relay_process
from cudaprof.collector.control import Output, forwarded_signals

WITNESS_WAIT_S = 0.1


class Relay:
    def __init__(self, log: Path, output: Output) -> None:
        self.hung_up = self.drained = self.write_failed = False
        self._witnessed: list[tuple[int, float]] = []
        if output is Output.DIRECT:
            targets = []
        elif output is not Output.RELAYED:
            targets = [relay_process.NO_TARGET]
        else:
            # One channel for both keeps their order.
            targets = [1] if os.path.sameopenfile(1, 2) else [1, 2]
        channels = [_open_channel(target) for target in targets]
        self._ends = [end for _, end in channels] or [os.dup(1), os.dup(2)]
        self.outputs = (self._ends[0], self._ends[-1])

        self._reports, report_end = os.pipe()
        passed = [report_end, *(source for source, _ in channels)]
        routes = [f"{source}:{target}" for (source, _), target in zip(channels, targets, strict=True)]
        signals = forwarded_signals()
        command = [sys.executable, "-I", "-S", relay_process.__file__, str(log), str(report_end)]
        before = signal.pthread_sigmask(signal.SIG_BLOCK, signals)  # Inherited, until it has its handlers.
        try:
            command += [",".join(str(int(number)) for number in signals), *routes]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=passed)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
            for fd in passed:
                os.close(fd)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close_outputs()
        os.close(self._reports)
        assert self._process.stdin
        self._process.stdin.close()
        # It lives on for as long as a background process has output.
        threading.Thread(target=self._process.wait, daemon=True).start()

    def close_outputs(self) -> None:
        """Once the program has its own copies."""
        while self._ends:
            os.close(self._ends.pop())

    def listen(self, timeout_s: float) -> None:
        if not select.select([self._reports], [], [], timeout_s)[0]:
            return
        reports = os.read(self._reports, 256)
        if not reports:  # It was killed.
            time.sleep(timeout_s)
        self.hung_up |= not reports or relay_process.HUNG_UP in reports
        self.drained |= not reports or relay_process.DRAINED in reports
        self.write_failed |= relay_process.WRITE_FAILED in reports
        self._witnessed += [(number, time.monotonic()) for number in reports]

    def saw(self, number: int, received: float) -> bool:
        """Whether a signal that the recorder received at this time came to its whole process group."""
        while not any(seen == number and at > received - WITNESS_WAIT_S for seen, at in self._witnessed):
            if (left := received + WITNESS_WAIT_S - time.monotonic()) <= 0:
                return False
            self.listen(left)
        return True


def _open_channel(target: int) -> tuple[int, int]:
    """A terminal for a terminal, since programs buffer, colour and draw by that. The window counts as one."""
    if target != relay_process.NO_TARGET and not os.isatty(target):
        return os.pipe()
    source, end = os.openpty()
    modes = termios.tcgetattr(end)
    modes[1] &= ~termios.OPOST
    termios.tcsetattr(end, termios.TCSANOW, modes)
    termios.tcsetwinsize(end, (40, 120) if target == relay_process.NO_TARGET else termios.tcgetwinsize(target))
    return source, end
