"""Data goes to stdout; notices and progress go to stderr."""

import json
import math
import os
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from cudaprof.cli.options import Format
from cudaprof.collector.ending import SHELL_SIGNAL_BASE
from cudaprof.results.units import one_line
from cudaprof.system.progress import Progress

if TYPE_CHECKING:
    import rich.progress

SHOW_PROGRESS_AFTER_S = 0.5
GATE_FAILED = 1


def say(text: str) -> None:
    with suppress(OSError):  # A closed stderr must not change the exit status.
        print(text, file=sys.stderr, flush=True)


def notice(message: object) -> None:
    say(f"cudaprof: {one_line(str(message))}")


def warn(problems: Iterable[object]) -> None:
    for problem in problems:
        notice(f"warning: {problem}")


def width_of(stream: TextIO) -> int | None:
    """Returns the terminal's columns, or None for a file or a pipe, where names are not shortened."""
    if not stream.isatty():
        return None
    return os.get_terminal_size(stream.fileno()).columns or None


def print_for_shell(text: str | Path) -> None:
    """Prints text for a script to use. A path keeps its exact bytes, even if they are not valid UTF-8."""
    sys.stdout.flush()
    sys.stdout.buffer.write(os.fsencode(text) + b"\n")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_json_rows(batches: Iterable[Any], problems: Iterable[object]) -> None:
    """Prints Arrow batches as JSON, row by row, since there may be millions."""
    opening = f'{{"warnings": {json.dumps(list(map(str, problems)))}, "rows": ['
    has_begun = False  # Nothing is printed before the first row, so a query that fails leaves no broken JSON.
    for batch in batches:
        for row in batch.to_pylist():
            print("," if has_begun else opening)
            has_begun = True
            print(" ", json.dumps({key: _finite(value) for key, value in row.items()}), end="")
    if not has_begun:
        print(opening, end="")
    print("\n]}")


def _finite(value: object) -> object:
    """Turns infinity and NaN, which JSON lacks, into null."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def print_records(
    key: str, records: list[dict[str, Any]], format: Format, shown: list[dict[str, str]] | None = None
) -> None:
    """Prints records under a JSON key, or as CSV. For `Format.TABLE`, it prints the rows of `shown` instead."""
    if format is Format.JSON:
        print_json({key: records})
    elif format is Format.CSV:
        print_csv(records)
    elif shown:
        from cudaprof.reports.text import records_text

        print(records_text(shown))


def print_csv(records: list[dict[str, Any]]) -> None:
    if not records:
        return
    import pyarrow as pa

    from cudaprof.reports.spreadsheet import write_csv

    flat = [{key: _cell(value) for key, value in record.items()} for record in records]
    write_csv([pa.RecordBatch.from_pylist(flat)], sys.stdout.buffer)


def valid_text(text: str) -> str:
    """Puts "?" in place of each byte of a command-line argument that could not be decoded."""
    return text.encode(errors="replace").decode()


def _cell(value: object) -> object:
    if isinstance(value, list | tuple):
        value = "; ".join(map(str, value))
    return valid_text(value) if isinstance(value, str) else value


def unwind_on_signals() -> None:
    """Makes SIGTERM and SIGHUP raise `SystemExit`, so that cleanup stops our children and removes partial files."""
    if sys.platform != "linux":
        return
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # One that is ignored, as under nohup, stays so.
            signal.signal(number, lambda number, _: sys.exit(SHELL_SIGNAL_BASE + number))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yields a `Progress` that draws a bar on stderr, if that is a terminal."""
    if not sys.stderr.isatty():
        yield Progress()
        return
    bar = _Bar()
    try:
        yield Progress(bar.update)
    finally:
        bar.close()


class _Bar:
    """A progress bar. It appears once work has taken long, or at once if the work's length is unknown."""

    def __init__(self) -> None:
        self._shown: rich.progress.Progress | None = None
        self._began_s: float | None = None
        self._is_closed = False

    def close(self) -> None:
        """Erases the bar for good. A later report would draw it amid the command's output."""
        self._is_closed = True
        self.erase()

    def update(self, doing: str, fraction: float | None) -> None:
        if self._is_closed:
            return
        if self._began_s is None:
            self._began_s = time.monotonic()
        is_long = fraction is None or time.monotonic() - self._began_s > SHOW_PROGRESS_AFTER_S
        if self._shown is None and is_long:
            self._show(doing)
        if self._shown:
            (task,) = self._shown.task_ids
            self._shown.update(task, description=doing, total=None if fraction is None else 1, completed=fraction)
        if fraction == 1:
            self.erase()

    def erase(self) -> None:
        if self._shown:
            self._shown.stop()
        self._shown = None
        self._began_s = None

    def _show(self, doing: str) -> None:
        from rich import console, progress

        self._shown = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._shown.start()
        self._shown.add_task(doing, total=None)
