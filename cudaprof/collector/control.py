"""How a recording and whoever started it talk to each other."""

import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from cudaprof.collector.passes import Pass, pass_of


class Output(Enum):
    """Where the program's output goes."""

    RELAYED = auto()  # To our stdout and stderr, and into the session.
    DIRECT = auto()  # The program writes to our stdout and stderr itself, and the session keeps no copy.
    LOG_ONLY = auto()  # Into the session alone. The program has no input.
    LOG_WITH_INPUT = auto()  # Into the session alone. The program reads our input.

    @property
    def is_shown(self) -> bool:
        return self in (Output.RELAYED, Output.DIRECT)


@dataclass(frozen=True)
class Status:
    """How far a run has come. `kernels` is None if the collector cannot tell before the end."""

    run: int
    elapsed_s: float
    kernels: int | None
    log: Path
    # The folder of its spools, if our collector writes them on this machine.
    spool: Path | None = None

    @property
    def extra_pass(self) -> Pass | None:
        """The extra run that is going on, such as the counter pass, or None during a timed run."""
        return pass_of(self.run)


class ReceivedSignal(NamedTuple):
    """A signal that the recorder has yet to pass on. `received_s` is by the monotonic clock."""

    number: int
    received_s: float


@dataclass
class Control:
    """Carries requests to a recording, which polls for them. The recording reports back through the callbacks."""

    output: Output = Output.RELAYED
    on_status: Callable[[Status], None] | None = None
    on_notice: Callable[[str], None] = lambda _: None
    # The names of modules that the caller will need afterwards. They may be imported while the program runs.
    later_modules: tuple[str, ...] = ()
    # With this, work that only makes a stored run quicker to open may go on in a thread. Closing it waits for that.
    afterwork: ExitStack | None = None
    stop_requested: bool = False
    # The user wants the next graphics frame captured.
    capture_requested: bool = False
    # The last signal that asked us to end.
    interrupted_by: int | None = None
    pending_signals: deque[ReceivedSignal] = field(default_factory=deque)

    @property
    def is_cut_short(self) -> bool:
        """Whether the user has stopped or interrupted the recording, so that no further run should start."""
        return self.stop_requested or self.interrupted_by is not None

    @contextmanager
    def forwarding_signals(self) -> Iterator[None]:
        """While this lasts, signals go to the program and leave the recorder alive to store the session."""
        earlier_handlers = {}
        if threading.current_thread() is threading.main_thread():
            for number in forwarded_signals():
                # A signal that is ignored, as under nohup, must stay ignored for the program to inherit that.
                # None is a handler from outside Python, which we could not put back.
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    earlier_handlers[number] = signal.signal(number, self._receive)
        try:
            yield
        finally:
            for number, handler in earlier_handlers.items():
                signal.signal(number, handler)

    def _receive(self, number: int, _frame: object) -> None:
        self.pending_signals.append(ReceivedSignal(number, time.monotonic()))
        if number not in (signal.SIGUSR1, signal.SIGUSR2):
            self.interrupted_by = number


def forwarded_signals() -> list[signal.Signals]:
    """Returns the signals that are passed on to the program, as far as this system has them."""
    names = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2")
    return [number for number in signal.Signals if number.name in names]
