"""Reads what nvprof prints: traces of calls, summaries, and metrics."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from cudaprof.errors import CudaprofError
from cudaprof.readers.destination import Destination, unplaced_process
from cudaprof.readers.input.numbers import ABSENT, Numbers
from cudaprof.readers.input.text_file import TextFile
from cudaprof.readers.nvprof.log_process import RANGE_EDGE, LogProcess, is_function
from cudaprof.readers.nvprof.log_values import Values, split_unit
from cudaprof.readers.nvprof.tables import Content, NvprofTables, Printer, Row
from cudaprof.readers.row_writer import RowWriter

_TEXT_KEYS = ("name", "kernel", "device", "type", "metricname", "metricdescription", "eventname")


@dataclass
class _Survey:
    """What kinds of rows one process printed. Rows of NVTX ranges set none of these flags."""

    has_api_calls: bool = False
    has_gpu_trace: bool = False
    has_totals_or_metrics: bool = False


def read_nvprof_log(path: Path, to: Destination) -> None:
    tables = NvprofTables(TextFile(path, to.progress))
    surveys = _survey(tables)
    if not surveys:
        raise _why_no_rows(tables)
    numbers = Numbers(tables.file, _number_texts(tables), groups_digits=False, delimiter=tables.delimiter)
    values = Values(tables.file, numbers)

    with ExitStack() as stack:
        processes = {}
        for printer, survey in surveys.items():
            executable = tables.commands.get(printer, "").partition(" ")[0]
            program = PureWindowsPath(executable).name or None
            # Totals and metrics have no starts, but a log of only API calls or ranges does.
            has_clock = survey.has_gpu_trace or not survey.has_totals_or_metrics
            process = unplaced_process(printer.pid, program, has_clock)
            writer = stack.enter_context(to.writer(process, traces_kernels=survey.has_gpu_trace))
            processes[printer] = LogProcess(RowWriter(path, to, writer), values, survey.has_gpu_trace)
        # API calls take a pass of their own, since GPU work can be linked only to calls that are already stored.
        if any(survey.has_api_calls for survey in surveys.values()):
            _store_api_calls(tables, processes)
        for row in tables.rows():
            if not _is_api_call(row):
                processes[row.printer].add(row)
        for log_process in processes.values():
            log_process.finish(to)

    if len(surveys) > 1:
        message = f"The log has {len(surveys)} processes, each with times from its own start."
        to.warn("several_processes", message)
    for said in tables.losses:
        to.warn_of_failure("nvprof", said)
    if tables.file.is_cut:
        to.warn_of_cut(path)


def _survey(tables: NvprofTables) -> dict[Printer, _Survey]:
    surveys: dict[Printer, _Survey] = defaultdict(_Survey)
    for row in tables.rows():
        survey = surveys[row.printer]
        if _is_api_call(row):
            survey.has_api_calls = True
        elif RANGE_EDGE.match(row.cells.get("name", "")):
            continue
        elif row.content is Content.CALL:
            survey.has_gpu_trace = True
        else:
            survey.has_totals_or_metrics = True
    return surveys


def _why_no_rows(tables: NvprofTables) -> CudaprofError:
    if tables.file.is_cut:
        message = f"{tables.file.path} is cut short before its first row."
    else:
        message = f"{tables.file.path} is a log of nvprof without results."
    if tables.complaint:
        message += f" nvprof said: {tables.complaint}"
    return CudaprofError(message)


def _number_texts(tables: NvprofTables) -> Iterator[str]:
    """Gives the cells that should hold numbers, without their units."""
    for row in tables.rows():
        for key, text in row.cells.items():
            if key not in _TEXT_KEYS:
                number, _ = split_unit(text)
                yield number


def _store_api_calls(tables: NvprofTables, processes: dict[Printer, LogProcess]) -> None:
    for row in tables.rows():
        if _is_api_call(row):
            processes[row.printer].add_api_call(row)
    for process in processes.values():
        process.rows.flush()


def _is_api_call(row: Row) -> bool:
    """Tells a call on the host from GPU work and markers, since one table may hold all three."""
    cells = row.cells
    if row.content is not Content.CALL or not is_function(cells["name"]):
        return False
    if "stream" not in cells:
        return True
    return cells["stream"] in ABSENT and cells.get("device", "") in ABSENT
