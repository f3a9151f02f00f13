"""Exact values as CSV, or with tabs for the clipboard."""

import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from cudaprof.results.table import Rows, Table
from cudaprof.system.files import writing_output
from cudaprof.system.progress import Progress

# A spreadsheet may run a cell that begins with = + - @, a tab or a line break. If it expects another delimiter than
# ours, it also begins a cell after each semicolon, tab or line break, even inside quotes.
_FORMULA = r"(^|[;\t\r\n])(\s*[=+\-@])|^([\t\r\n])"
# An apostrophe before a formula makes it plain text.
_AS_TEXT = r"\1'\2\3"


def write_csv(batches: Iterable[pa.RecordBatch], target: BinaryIO, delimiter: str = ",") -> None:
    for number, batch in enumerate(batches):
        if number == 0:
            target.write((delimiter.join(map(_title, batch.schema.names)) + "\n").encode())
        safe = pa.record_batch([_without_formulas(array) for array in batch.columns], names=batch.schema.names)
        text = io.BytesIO()
        csv.write_csv(safe, text, csv.WriteOptions(include_header=False, delimiter=delimiter))
        target.write(text.getbuffer())


def _title(name: str) -> str:
    """Quotes a column's name if need be. Counters and queries bring names of their own."""
    if name.isidentifier():
        return name
    return '"' + cell_text(name).replace('"', '""') + '"'


def _without_formulas(array: pa.Array) -> pa.Array:
    """Puts an apostrophe before text that starts like a formula, which a spreadsheet would run."""
    if not pa.types.is_string(array.type):
        return array
    return pc.replace_substring_regex(array, _FORMULA, _AS_TEXT)


def export_csv(table: Table, rows: Rows, path: Path, progress: Progress) -> None:
    def batches() -> Iterable[pa.RecordBatch]:
        done = 0
        for batch in table.batches(rows):
            progress.report(f"Exporting {path.name}", done / max(len(rows), 1))
            done += len(batch)
            yield batch

    with writing_output(path) as file:
        write_csv(batches(), file)


def clipboard_text(table: Table, rows: Rows) -> str:
    text = io.BytesIO()
    write_csv(table.batches(rows), text, "\t")
    return text.getvalue().decode()


def cell_text(value: object) -> str:
    """Returns one value as text that a spreadsheet will not run."""
    return re.sub(_FORMULA, _AS_TEXT, value) if isinstance(value, str) else str(value)
