"""Splits the output of `nsys stats` into runs, and stores each as a process."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from cudaprof.errors import CudaprofError
from cudaprof.readers.destination import Destination, unplaced_process
from cudaprof.readers.input.text_file import TextFile
from cudaprof.readers.nsys.stats.reports import API, KERNEL, TRANSFER, Report
from cudaprof.readers.nsys.stats.storing import RunStoring, Survey
from cudaprof.readers.nsys.stats.tables import Row, Table, stats_rows
from cudaprof.readers.nsys.stats.values import Values
from cudaprof.readers.row_writer import RowWriter


class _RowOfRun(NamedTuple):
    run: int
    file: TextFile
    row: Row


def read_nsys_stats(paths: Sequence[Path], to: Destination) -> None:
    """Reads the files as one log, since `nsys stats --output` writes a file for each report."""
    files = [TextFile(path, to.progress) for path in paths]
    values = {file: Values(file) for file in files}
    surveys: dict[int, Survey] = defaultdict(Survey)
    for run, _, row in _rows_of_runs(files):
        surveys[run].add(row)
    if not surveys:
        cause = "is cut short before its first row" if files[0].is_cut else "has no report on CUDA"
        raise CudaprofError(f"{paths[0]} is output of `nsys stats` that {cause}. Open the .nsys-rep or the .sqlite.")

    # API calls take a pass of their own, since GPU work can be linked only to calls that are already stored.
    pass_for_calls = groupby(_rows_of_runs(files), attrgetter("run"))
    pass_for_work = groupby(_rows_of_runs(files), attrgetter("run"))
    for (run, rows_for_calls), (_, rows_for_work) in zip(pass_for_calls, pass_for_work, strict=True):
        survey = surveys[run]
        process = unplaced_process(has_clock=any(survey.is_traced(kind) for kind in (KERNEL, TRANSFER, API)))
        with to.writer(process, traces_kernels=survey.is_traced(KERNEL), mixes_processes=True) as writer:
            rows = RowWriter(paths[0], to, writer)
            storing = RunStoring(survey, rows)
            for _, file, row in rows_for_calls:
                storing.add_call(row, values[file])
            rows.flush()
            for _, file, row in rows_for_work:
                storing.add_work(row, values[file])
            storing.finish()

    if len(surveys) > 1:
        to.warn_of_runs(len(surveys))
    for file in files:
        if file.is_cut:
            to.warn_of_cut(file.path)


class _RunCounter:
    """Numbers the runs. A table begins the next run if its report has come before, or if another rank printed it."""

    def __init__(self) -> None:
        self.run = 0
        self._rank_label = ""
        self._reports_of_run: set[tuple[Report, bool]] = set()

    def begin_table(self, first_row: Row) -> None:
        # cuda_gpu_sum and cuda_api_gpu_sum are one `Report`, but the latter nearly always begins with an API call.
        report = (first_row.table.report, first_row.kind == API)
        is_other_rank = first_row.line.label != self._rank_label
        if self._reports_of_run and (report in self._reports_of_run or is_other_rank):
            self.run += 1
            self._reports_of_run.clear()
        self._reports_of_run.add(report)
        self._rank_label = first_row.line.label


def _rows_of_runs(files: Sequence[TextFile]) -> Iterator[_RowOfRun]:
    """Gives each row with the number of its run."""
    counter = _RunCounter()
    table: Table | None = None
    for file in files:
        for row in stats_rows(file):
            if row.table is not table:
                table = row.table
                counter.begin_table(row)
            yield _RowOfRun(counter.run, file, row)
