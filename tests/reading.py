"""Reads a file straight into tables, which is much quicker than opening it as a session."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow.parquet as pq
from logs import written

from cudaprof.readers.formats import read_file
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import Manifest


@dataclass
class Stored:
    """Rows have their names in place of the ids."""

    tables: dict[str, list[dict]]
    codes: set[str]
    manifest: Manifest = field(compare=False)

    def rows(self, table, *keys):
        rows = self.tables.get(table, [])
        return [tuple(row[key] for key in keys) for row in rows] if keys else rows

    @property
    def durations(self):
        return [None if end is None else end - start for start, end in self.rows("kernels", "start_ns", "end_ns")]

    @property
    def kernel_ns(self):
        totals = [row["total_ns"] for row in self.rows("totals") if row["kind"] == "kernel"]
        return sum(filter(None, self.durations + totals))


def stored(source):
    """Takes a path, or a file's content."""
    folder = Path(tempfile.mkdtemp(dir="."))
    manifest = read_file(source if isinstance(source, Path) else written(source), folder, Progress())
    tables = {}
    for process in manifest.processes:
        for table in process.tables:
            with process.path(folder, table).open("rb") as file:
                tables.setdefault(table, []).extend(pq.ParquetFile(file).read().to_pylist())
    names = {row["name_id"]: row["name"] for row in tables.pop("names", [])}
    for rows in tables.values():
        for row in rows:
            if "name_id" in row:
                row["name"] = names.get(row.pop("name_id"))
    return Stored(tables, {problem.code for problem in manifest.problems}, manifest)
