"""Starts the relay process, which copies a program's output to our own outputs and into a log.

The program writes to a terminal or a pipe, whichever it would have had without cudaprof.
"""

import os
import select
import signal
import subprocess
import sys
import termios
import threading
import time
import tty
from pathlib import Path
from typing import NamedTuple, Self

from cudaprof.collector import relay_process
from cudaprof.collector.control import Output, ReceivedSignal, forwarded_signals

# How long the relay process may take to report a signal that came to the whole process group.
SIGNAL_REPORT_WAIT_S = 0.1
_LOG_ROWS_AND_COLUMNS = (40, 120)
_REPORT_BYTES = 256


class _Channel(NamedTuple):
    """The program writes to `program_end`. The relay copies from `source` to our descriptor `target`."""

    program_end: int
    source: int
    target: int


class Relay:
    """The recorder's side of the relay process. `outputs` are to be the program's stdout and stderr.

    `hung_up` is set once every writer has closed the outputs, and `drained` once all that was written is passed on.
    """

    def __init__(self, log: Path, output: Output) -> None:
        self.hung_up = False
        self.drained = False
        self.write_failed = False
        # The signals that the relay process has received. Its other reports land here too, and match no signal.
        self._reported: list[ReceivedSignal] = []
        channels = [_open_channel(target) for target in _targets(output)]
        if channels:
            self._program_ends = [channel.program_end for channel in channels]
        else:  # `Output.DIRECT`: the program writes to our stdout and stderr itself.
            self._program_ends = [os.dup(1), os.dup(2)]
        # A single channel serves as both stdout and stderr.
        self.outputs = (self._program_ends[0], self._program_ends[-1])
        self._reports, report_end = os.pipe()
        self._process = _start_process(log, report_end, channels)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close_outputs()
        os.close(self._reports)
        assert self._process.stdin
        self._process.stdin.close()
        # The relay process lives on while a background process holds the outputs, so a thread waits for it.
        threading.Thread(target=self._process.wait, daemon=True).start()

    def close_outputs(self) -> None:
        """Closes our copies of the outputs. Call it once the program has its own."""
        while self._program_ends:
            os.close(self._program_ends.pop())

    def listen(self, timeout_s: float) -> None:
        """Takes in what the relay process reports, and waits this long if it reports nothing."""
        readable, _, _ = select.select([self._reports], [], [], timeout_s)
        if not readable:
            return
        reports = os.read(self._reports, _REPORT_BYTES)
        if not reports:  # The relay process was killed.
            self.hung_up = True
            self.drained = True
            time.sleep(timeout_s)  # `select` returns at once on a closed pipe.
        self.hung_up |= relay_process.HUNG_UP in reports
        self.drained |= relay_process.DRAINED in reports
        self.write_failed |= relay_process.WRITE_FAILED in reports
        self._reported += [ReceivedSignal(number, time.monotonic()) for number in reports]

    def await_same_signal(self, ours: ReceivedSignal) -> bool:
        """Returns whether the relay process got the signal `ours` too, after waiting a moment for its report.

        If it did, the signal was sent to our whole process group.
        """
        while not self._was_reported(ours):
            left_s = ours.received_s + SIGNAL_REPORT_WAIT_S - time.monotonic()
            if left_s <= 0:
                return False
            self.listen(left_s)
        return True

    def _was_reported(self, ours: ReceivedSignal) -> bool:
        earliest_s = ours.received_s - SIGNAL_REPORT_WAIT_S
        return any(seen.number == ours.number and seen.received_s > earliest_s for seen in self._reported)


def _targets(output: Output) -> list[int]:
    """Returns the target of each channel that is needed."""
    if output is Output.DIRECT:
        return []
    if output is Output.RELAYED:
        return relay_process.our_outputs()
    return [relay_process.NO_TARGET]


def _start_process(log: Path, report_end: int, channels: list[_Channel]) -> subprocess.Popen[bytes]:
    """Starts the relay process, and closes our copies of the descriptors that it is given."""
    signals = forwarded_signals()
    numbers = ",".join(str(int(number)) for number in signals)
    routes = [f"{channel.source}:{channel.target}" for channel in channels]
    script = [sys.executable, "-I", "-S", relay_process.__file__]
    command = [*script, str(log), str(report_end), numbers, *routes]
    passed = [report_end, *(channel.source for channel in channels)]
    # The relay process starts with these signals blocked, and unblocks them once it has its handlers.
    earlier_mask = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    try:
        return subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=passed)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier_mask)
        for fd in passed:
            os.close(fd)


def _open_channel(target: int) -> _Channel:
    """Opens a pseudo-terminal if `target` is a terminal, and else a pipe. Programs buffer and colour by which it is.

    Output that only goes into the log, as for cudaprof's window, also gets a pseudo-terminal.
    """
    is_log_only = target == relay_process.NO_TARGET
    if not is_log_only and not os.isatty(target):
        source, program_end = os.pipe()
        return _Channel(program_end, source, target)
    source, program_end = os.openpty()
    modes = termios.tcgetattr(program_end)
    modes[tty.OFLAG] &= ~termios.OPOST  # Line ends stay as the program writes them.
    termios.tcsetattr(program_end, termios.TCSANOW, modes)
    size = _LOG_ROWS_AND_COLUMNS if is_log_only else termios.tcgetwinsize(target)
    termios.tcsetwinsize(program_end, size)
    return _Channel(program_end, source, target)
