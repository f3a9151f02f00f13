"""The line between a recording and whoever started it."""

import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path


class Output(Enum):
    RELAYED = auto()  # To ours, and into the session.
    DIRECT = auto()  # The program writes to ours itself, and the session keeps none.
    LOG_ONLY = auto()  # Into the session alone. The program has no input.
    LOG_WITH_INPUT = auto()  # Likewise, but it reads ours.


@dataclass(frozen=True)
class Status:
    run: int
    elapsed_s: float
    kernels: int | None
    log: Path


@dataclass
class Control:
    output: Output = Output.RELAYED
    on_status: Callable[[Status], None] | None = None
    on_notice: Callable[[str], None] = lambda _: None
    stop_requested: bool = False
    capture_requested: bool = False
    interrupted_by: int | None = None
    pending_signals: deque[tuple[int, float]] = field(default_factory=deque)

    @contextmanager
    def forwarding_signals(self) -> Iterator[None]:
        """While this lasts, signals go to the program and leave the recorder alive to store the session."""

        def receive(number: int, _: object) -> None:
            self.pending_signals.append((number, time.monotonic()))
            if number not in (signal.SIGUSR1, signal.SIGUSR2):
                self.interrupted_by = number

        numbers = forwarded_signals() if threading.current_thread() is threading.main_thread() else []
        # One that is ignored, as under nohup, must stay so for the program to inherit.
        before = {n: signal.signal(n, receive) for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def forwarded_signals() -> list[signal.Signals]:
    names = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2")
    return [number for number in signal.Signals if number.name in names]
