"""How long work reports where it stands, and learns that it is no longer wanted."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen


class Cancelled(Exception):
    """Unwinds work whose result nobody waits for."""


class Progress:
    def __init__(self, listener: Callable[[str, float | None], None] | None = None) -> None:
        self._listener = listener
        self._interrupts: list[Callable[[], None]] = []
        self.cancelled = False

    def report(self, doing: str, fraction: float | None = None) -> None:
        self.check()
        if self._listener:
            self._listener(doing, fraction)

    def check(self) -> None:
        if self.cancelled:
            raise Cancelled

    def cancel(self) -> None:
        """May be called from any thread."""
        self.cancelled = True
        for interrupt in list(self._interrupts):
            interrupt()

    @contextmanager
    def interruptible(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """Around a blocking call that `interrupt` can end."""
        self._interrupts.append(interrupt)
        try:
            self.check()
            yield
        finally:
            self._interrupts.remove(interrupt)
            self.check()

    def run(self, command: list[str], variables: dict[str, str], folder: Path | None = None) -> tuple[bool, str]:
        """Runs a program, which cancelling kills. Gives whether it succeeded, and all that it printed."""
        environment = os.environ | variables
        with (
            Popen(
                command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, env=environment, cwd=folder, errors="replace"
            ) as child,
            self.interruptible(child.kill),
        ):
            output = child.communicate()[0]
        return child.returncode == 0, output
