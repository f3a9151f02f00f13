"""Makes a larger session cheaply, by repeating the events of a stored one in time.

python tests/benchmarks/repeat.py big.cpj huge.cpj --times 10
"""

import argparse
import shutil
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.events.extent import extent
from cudaprof.project.digests import write_sketches
from cudaprof.project.file import ProjectFile, new_session_id
from cudaprof.project.model import Session
from cudaprof.sessions.importing import Planned, add_sessions
from cudaprof.sessions.opening import open_source
from cudaprof.system.progress import Progress
from cudaprof.trace.declaration import CORRELATION
from cudaprof.trace.manifest import Manifest
from cudaprof.trace.schema import EVENT_TABLES, STORED_TABLES
from cudaprof.trace.writer import open_parquet, read_parquet


def repeat_table(source, target, table, times, period_ns, correlations):
    """Each repeat begins `period_ns` later than the one before, and its launches are numbered on."""
    steps = {field.name: period_ns for field in table.all_fields if field.is_time} | {CORRELATION.name: correlations}
    with read_parquet(source) as file, open_parquet(target, table, file.schema_arrow) as writer:
        for repeat in range(times):
            for number in range(file.num_row_groups):
                rows = file.read_row_group(number)
                columns = {name: rows[name] for name in rows.column_names}
                for name in steps.keys() & columns.keys():
                    columns[name] = pc.add(columns[name], repeat * steps[name])
                writer.write_table(pa.table(columns, rows.schema))


def write_run(opened, times, folder, progress):
    period_ns = extent(opened.trace, EVENT_TABLES, progress).duration_ns
    correlations = opened.trace.query("SELECT coalesce(max(correlation), 0) FROM api_calls")[0][0].as_py()
    processes = opened.session.processes(opened.run)
    for process in processes:
        for name in process.tables:
            source = process.path(opened.trace.folder, name)
            target = process.path(folder, name)
            target.parent.mkdir(exist_ok=True)
            if STORED_TABLES[name].has_times and times > 1:
                repeat_table(source, target, STORED_TABLES[name], times, period_ns, correlations)
            else:
                shutil.copyfile(source, target)
    unchecked = tuple(replace(process, checksums=()) for process in processes)
    return Manifest(unchecked, tuple(opened.session.devices), tool=opened.session.tool)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source")
    parser.add_argument("project", help="The project to which the new session is added.")
    parser.add_argument("--times", type=int, default=10)
    options = parser.parse_args()
    opened = open_source(options.source, 1, Progress())
    file = ProjectFile.named(options.project)
    session = Session(new_session_id(), opened.session.name, opened.session.created, imported_from=options.source)
    (added,) = add_sessions(file, [Planned(session, partial(write_run, opened, options.times))], None, Progress())
    write_sketches(file, added, 1, Progress())


if __name__ == "__main__":
    main()
