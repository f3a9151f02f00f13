"""Lets slow work report its progress, and learn that it has been cancelled."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from typing import Any

from cudaprof.system.family import Family


class Cancelled(Exception):
    """Unwinds work whose result nobody waits for."""


class Progress:
    """Is handed to long work, which reports to it and is stopped through it."""

    def __init__(self, listener: Callable[[str, float | None], None] | None = None) -> None:
        self._listener = listener
        self._interrupts: list[Callable[[], None]] = []
        self.cancelled = False

    def report(self, doing: str, fraction: float | None = None) -> None:
        """Says what is being done, and how much of it is if that is known. Raises if the work was cancelled."""
        self.check()
        if self._listener:
            self._listener(doing, fraction)

    def check(self) -> None:
        if self.cancelled:
            raise Cancelled

    def cancel(self) -> None:
        """Asks the work to stop. It may be called from any thread."""
        self.cancelled = True
        for interrupt in list(self._interrupts):
            interrupt()

    @contextmanager
    def interruptible(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """Surrounds a blocking call. `cancel` calls `interrupt`, which must make that call return."""
        self._interrupts.append(interrupt)
        try:
            self.check()
            yield
        finally:
            self._interrupts.remove(interrupt)
            self.check()

    def run(self, command: list[str], variables: dict[str, str], folder: Path | None = None) -> tuple[bool, str]:
        """Runs a program, and gives whether it succeeded and all that it printed.

        Cancelling kills it with its children, such as a compiler's stages, which would keep its output open.
        """
        family = Family()
        pipes: dict[str, Any] = {"stdin": DEVNULL, "stdout": PIPE, "stderr": STDOUT, "errors": "replace"}
        with family.start(command, os.environ | variables, cwd=folder, start_new_session=True, **pipes) as child:
            try:
                with self.interruptible(family.kill):
                    output = child.communicate()[0]
            except BaseException:
                family.kill()
                raise
        return child.returncode == 0, output
