"""Takes withheld values out of a session's source lines.

A pack withholds the values of the environment variables that `record -e` set, since they may be secrets.
The recorded script may spell out the same secret, in a line that the session has kept.
"""

import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Session
from cudaprof.project.withholding import Withholding
from cudaprof.trace.manifest import StoredProcess
from cudaprof.trace.schema import SOURCE_LINES
from cudaprof.trace.writer import read_parquet


class WithheldLines:
    """Rewrites in memory the tables of source lines that hold a value. `contents` has them by their paths."""

    def __init__(self, file: ProjectFile, withholding: Withholding) -> None:
        self.contents: dict[Path, bytes] = {}
        self._file = file
        self._withholding = withholding

    def rewrite(self, session: Session) -> Session:
        """Rewrites a session's tables, and returns the session with their new checksums."""
        for outcome in session.all_outcomes:
            folder = self._file.run_folder(session.id, outcome.run)
            processes = tuple(self._rewrite_process(process, folder) for process in outcome.manifest.processes)
            session = session.with_outcome(replace(outcome, manifest=replace(outcome.manifest, processes=processes)))
        return session

    def _rewrite_process(self, process: StoredProcess, folder: Path) -> StoredProcess:
        if SOURCE_LINES.name not in process.tables:
            return process
        path = process.path(folder, SOURCE_LINES.name)
        with read_parquet(path) as stored:
            table = stored.read()
        rows = table.to_pylist()
        cleaned = [self._without_values(row) for row in rows]
        if cleaned == rows:
            return process

        sink = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pylist(cleaned, table.schema), sink)
        self.contents[path] = sink.getvalue().to_pybytes()
        checksums = dict(process.checksums) | {SOURCE_LINES.name: zlib.crc32(self.contents[path])}
        return replace(process, checksums=tuple(checksums.items()))

    def _without_values(self, row: dict[str, Any]) -> dict[str, Any]:
        if row["text"] is None:
            return row
        return row | {"text": self._withholding.text(row["text"])}
