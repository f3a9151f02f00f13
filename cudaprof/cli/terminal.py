"""Data goes to stdout; notices and progress go to stderr."""

import json
import math
import os
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from cudaprof.cli.options import Format
from cudaprof.results.units import one_line
from cudaprof.system.progress import Progress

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
    """None for a file or a pipe, which get names whole."""
    return os.get_terminal_size(stream.fileno()).columns or None if stream.isatty() else None


def print_for_shell(text: str | Path) -> None:
    """Prints what a script will use as it is, so a path keeps the bytes of its name even if those are no UTF-8."""
    sys.stdout.flush()
    sys.stdout.buffer.write(os.fsencode(text) + b"\n")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_json_rows(batches: Iterable[Any], problems: Iterable[object]) -> None:
    """Row by row, since there may be millions. JSON has no infinity or NaN, so those are null."""
    opening, comma = f'{{"warnings": {json.dumps(list(map(str, problems)))}, "rows": [', ""
    for row in (row for batch in batches for row in batch.to_pylist()):
        finite = {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.items()}
        print(f"{opening}{comma}\n ", json.dumps(finite), end="")
        opening, comma = "", ","
    print(f"{opening}\n]}}")


def print_records(key: str, records: list[dict[str, Any]], format: Format, shown: list[dict[str, str]]) -> None:
    """`shown` is the same for reading."""
    if format is Format.JSON:
        print_json({key: records})
    elif records and format is Format.CSV:
        import pyarrow as pa

        from cudaprof.reports.spreadsheet import write_csv

        flat = [{key: _cell(value) for key, value in row.items()} for row in records]
        write_csv([pa.RecordBatch.from_pylist(flat)], sys.stdout.buffer)
    elif records:
        from cudaprof.reports.text import records_text

        print(records_text(shown))


def valid_text(text: str) -> str:
    """An argument may hold bytes that are no text."""
    return text.encode(errors="replace").decode()


def _cell(value: object) -> object:
    value = "; ".join(map(str, value)) if isinstance(value, list | tuple) else value
    return valid_text(value) if isinstance(value, str) else value


def unwind_on_signals() -> None:
    """Makes a signal to end unwind the stack, which stops what was started and removes what is half written."""
    for number in (signal.SIGTERM, signal.SIGHUP) if sys.platform == "linux" else ():
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(number, lambda number, _: sys.exit(128 + number))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Appears on a terminal once a step has taken long, and is erased when the step is done."""
    if not sys.stderr.isatty():
        yield Progress()
        return
    with ExitStack() as shown:
        bar: Any = None
        since: float | None = None

        def update(doing: str, fraction: float | None) -> None:
            nonlocal bar, since
            since = since or time.monotonic()
            if bar is None and (fraction is None or time.monotonic() - since > SHOW_PROGRESS_AFTER_S):
                from rich import console, progress

                columns = (progress.TextColumn("{task.description}", markup=False), progress.BarColumn())
                bar = progress.Progress(
                    *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
                )
                shown.enter_context(bar).add_task(doing, total=None)
            if bar:
                bar.update(
                    bar.task_ids[0], description=doing, total=None if fraction is None else 1, completed=fraction
                )
            if fraction == 1:
                shown.close()
                bar = since = None

        yield Progress(update)
