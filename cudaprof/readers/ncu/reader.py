"""Stores the launches that Nsight Compute measured, with their metrics."""

import re
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.readers.destination import Destination, unplaced_process
from cudaprof.readers.input.months import month_number
from cudaprof.readers.input.numbers import NS_IN, Numbers
from cudaprof.readers.input.text_file import TextFile
from cudaprof.readers.ncu.csv_pages import CsvPage
from cudaprof.readers.ncu.launches import Launch, Page
from cudaprof.readers.ncu.metrics import measured
from cudaprof.readers.ncu.text_pages import TextPage
from cudaprof.readers.nvidia_programs import export_csv, exported, report_date
from cudaprof.readers.row_writer import RowWriter

_EXTRAS = ("stated_occupancy", "counter_set", "barriers")
_NO_TIMES = "Some kernels have no times. Add gpu__time_duration.sum to ncu's --metrics for those."
_MOST_ERRORS = 3
# Such as 2023-Oct-24 18:39:43.
_DATE = re.compile(r"(?P<year>\d{4})-(?P<month>\w{3})-(?P<day>\d\d) (?P<time>\d\d:\d\d:\d\d)")


def read_ncu_csv(path: Path, to: Destination) -> None:
    _read(CsvPage(TextFile(path, to.progress)), to)


def read_ncu_text(path: Path, to: Destination) -> None:
    _read(TextPage(TextFile(path, to.progress)), to)


def read_ncu_report(path: Path, to: Destination) -> None:
    with exported(path, export_csv, ".csv", to.progress) as export:
        read_ncu_csv(export, to)
        _note_date(report_date(export, to.progress), to)


def _read(page: Page, to: Destination) -> None:
    """Goes through the page three times: for its first launch, for its decimal mark, and to store its launches."""
    file = page.file
    first = next(page.launches(), None)
    if not first:
        cause = "is cut short before its first kernel ends" if file.is_cut else "has no kernel below its header"
        raise CudaprofError(f"{file.path} {cause}. Run ncu again.")
    _note_date(first.about.get("kerneltime", ""), to)

    samples = (metric.text for launch in page.launches() for metric in launch.metrics)
    numbers = Numbers(file, samples, groups_digits=True, delimiter=page.delimiter)
    with ExitStack() as stack:
        storing = _Storing(file, numbers, to, stack)
        for launch in page.launches():
            storing.add(launch)
        storing.finish()

    for said in list(page.errors)[:_MOST_ERRORS]:
        to.warn_of_failure("Nsight Compute", said)
    if file.is_cut:
        to.warn_of_cut(file.path)


def _note_date(text: str, to: Destination) -> None:
    """Dates the capture, if the text is a date. ncu does not name its time zone, so the local one is taken."""
    if date := _DATE.fullmatch(text):
        with suppress(ValueError):
            month = month_number(date["month"])
            local_time = datetime.fromisoformat(f"{date['year']}-{month:02}-{date['day']} {date['time']}")
            to.note_date(int(local_time.timestamp()) * NS_IN["s"])


class _Storing:
    """Stores launches end to end, since they have no starts. `stack` keeps the processes' writers open."""

    def __init__(self, file: TextFile, numbers: Numbers, to: Destination, stack: ExitStack) -> None:
        self._file = file
        self._numbers = numbers
        self._to = to
        self._stack = stack
        # The key is the launcher's label for the rank, and the pid.
        self._rows_by_process: dict[tuple[str, int | None], RowWriter] = {}
        self._last_end_ns = 0

    def add(self, launch: Launch) -> None:
        values = measured(launch, self._numbers, self._file)
        gpu_ns = values.gpu_ns
        if gpu_ns is None and self._file.is_cut and self._last_end_ns:
            return  # The file was cut short before this launch's duration.
        rows = self._rows_of(launch)
        name_id = rows.writer.kernel_name(launch.about["kernelname"])
        rows.writer.add_device(values.device)
        if gpu_ns is None:
            self._to.warn("no_times", _NO_TIMES)
        else:
            self._to.warn_of_counter_times()

        if calls := self._integer(launch, "invocations"):  # Only a summary has this column.
            total_ns = None if gpu_ns is None else gpu_ns * calls
            total = {"kind": "kernel", "name_id": name_id, "calls": calls, "total_ns": total_ns}
            rows.add("totals", total, values.counters)
            return
        kernel = values.columns | {
            "name_id": name_id,
            "device": values.device.ordinal,
            "context": self._integer(launch, "context"),
            "stream": self._integer(launch, "stream"),
        }
        if gpu_ns is not None:
            kernel["start_ns"] = self._last_end_ns
            self._last_end_ns += gpu_ns
            kernel["end_ns"] = self._last_end_ns
        rows.add("kernels", kernel, values.counters)

    def finish(self) -> None:
        for rows in self._rows_by_process.values():
            rows.flush()

    def _integer(self, launch: Launch, key: str) -> int | None:
        return self._numbers.integer(launch.about.get(key), launch.line)

    def _rows_of(self, launch: Launch) -> RowWriter:
        """Returns the writer of the launch's process, and opens one if the process is new."""
        pid = self._integer(launch, "processid")
        key = (launch.line.label, pid)
        if key not in self._rows_by_process:
            process = unplaced_process(pid, launch.about.get("processname") or None, has_clock=False)
            writer = self._stack.enter_context(self._to.writer(process))
            self._rows_by_process[key] = RowWriter(self._file.path, self._to, writer, _EXTRAS)
        return self._rows_by_process[key]
