"""Finds the CUDA reports in the output of `nsys stats`, as columns, CSV or a boxed table, among anything else."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from cudaprof.readers.input.aligned_text import Rule
from cudaprof.readers.input.numbers import Numbers
from cudaprof.readers.input.text_file import DELIMITERS, Line, TextFile, is_closed, key_of

_UNIT = re.compile(r"(.*?) ?\(([^()]*)\)")
_HAS_UNIT = re.compile(r"\((?:%|[nuµ\u03bcm]?s|[KMG]?i?B)\)|Operations.*Operation", re.IGNORECASE)
_TITLE = re.compile(
    r"(?:Num Calls|(?:API|Queue|Kernel|Total|Thread) (?:Start|Dur|Name|Function|Time)|[^\s(]+)(?: ?\([^()]*\))?"
)
_NEXT_REPORT = re.compile(r"Processing \[|\*\* |\[\d+/\d+\] |Generat(?:ing|ed)|.* Statistics\b.*:")
# The reports of 2020 and 2021 have other titles, and give the unit of sizes above the table.
_RENAMED = {"instances": "count", "operations": "count", "minimum": "min", "maximum": "max", "average": "avg"}
_RENAMED |= {"kernelname": "name", "apifunction": "apiname"}
_SIZE_UNIT = re.compile(r"by size in (\w+)")
# The summaries of NVTX, MPI and graphics have these besides.
_FOREIGN = {"range", "nvtxrange", "style", "source"}
_NO_NUMBERS = ("name", "operation", "category", "gridxyz", "strm")
_API_FUNCTION = re.compile(r"_{0,2}cu(?:da|[A-Z])")


class Report(Enum):
    """Each is told by these columns, in this order."""

    GPU_TRACE = ("start", "duration", "strm", "name")
    API_TRACE = ("start", "duration", "result", "name")
    LAUNCH_TRACE = ("apistart", "kernelstart", "kerneldur", "name")
    LAUNCH_SUMMARY = ("count", "kavg", "name")
    MIXED_SUMMARY = ("totaltime", "count", "category", "operation")
    TRANSFER_TIMES = ("totaltime", "count", "operation")
    TRANSFER_SIZES = ("total", "count", "operation")
    API_SUMMARY = ("totaltime", "numcalls", "name")
    GRID_SUMMARY = ("totaltime", "count", "gridxyz", "name")
    KERNEL_SUMMARY = ("totaltime", "count", "name")


@dataclass
class Table:
    """`units` are by key. A table of text has no delimiter."""

    report: Report
    delimiter: str
    keys: list[str]
    units: dict[str, str]
    rule: Rule | None = None


@dataclass(frozen=True)
class Row:
    line: Line
    table: Table
    cells: dict[str, str]

    @property
    def name(self) -> str:
        return self.cells.get("name") or self.cells.get("operation", "")


def stats_rows(file: TextFile) -> Iterator[Row]:
    table = None
    size_unit = ""
    for line in file.lines():
        if not line.bare[0].isdecimal() and _HAS_UNIT.search(line.text) and "[CUDA " not in line.text:
            table = _table(file, line, size_unit)
        elif _NEXT_REPORT.match(line.bare):
            table = None
            size_unit = "".join(_SIZE_UNIT.findall(line.text))
        elif table and (rule := Rule.parse(line.text)):
            table.rule = rule if len(rule.spans) == len(table.keys) else None
        elif table and (row := _row(file, line, table)):
            # The report of the operating system's calls has the same columns as that of CUDA's.
            is_foreign = table.report in (Report.API_SUMMARY, Report.API_TRACE) and not _API_FUNCTION.match(row.name)
            if not is_foreign:
                yield row


def _table(file: TextFile, line: Line, size_unit: str) -> Table | None:
    for delimiter in (*DELIMITERS, ""):
        titles = file.cells(line, delimiter) if delimiter else _TITLE.findall(line.bare)
        keys = []
        units = {"total": size_unit}
        for title in titles:
            with_unit = _UNIT.fullmatch(title)
            key = key_of(with_unit[1] if with_unit else title)
            keys.append(_RENAMED.get(key, key))
            if with_unit:
                units[keys[-1]] = with_unit[2]
        report = next((report for report in Report if set(report.value) <= set(keys)), None)
        # The summary of OpenMP differs from that of kernels only in one title.
        if report is Report.KERNEL_SUMMARY and "instances" not in map(key_of, titles):
            return None
        if report and not _FOREIGN.intersection(keys):
            return Table(report, delimiter, keys, units)
    return None


def _row(file: TextFile, line: Line, table: Table) -> Row | None:
    """Returns None for a line of other output."""
    texts = _texts(file, line, table)
    cells = dict(zip(table.keys, texts, strict=False))
    is_whole = len(texts) >= len(table.keys) and all(cells[key] for key in table.report.value if key != "strm")
    if not line.ended and line.bare[0].isdecimal() and not (is_whole and _is_whole_name(line)):
        file.is_cut = True
        return None
    has_numbers = all(Numbers.is_number(cells.get(key, "")) for key in table.report.value if key not in _NO_NUMBERS)
    # A line of CSV with a cell for each column is a row, even if it is a wrong one.
    if not has_numbers and not (table.delimiter and is_whole):
        return None
    if not is_whole or any(texts[len(table.keys) :]):
        raise file.error(line, f"it has {len(list(filter(None, texts)))} cells for {len(table.keys)} columns")
    return Row(line, table, cells)


def _texts(file: TextFile, line: Line, table: Table) -> list[str]:
    if table.delimiter == "|" and line.text.lstrip().startswith("|"):
        return [text.strip() for text in line.text.split("|", len(table.keys) - 1)]
    if table.delimiter:
        return file.cells(line, table.delimiter)
    if table.rule and (cells := table.rule.cells(line.text)):
        return cells
    words = line.text.split(None, len(table.keys) - 1)
    has_simple_cells = table.report.value[0] in ("totaltime", "total") and "gridxyz" not in table.keys
    if not has_simple_cells and sum(map(Numbers.is_number, words)) > len(words) // 2 > 1:
        raise file.error(line, "its cells are not below their titles. Save the report as it was printed, or as CSV")
    return [word.strip() for word in words]


def _is_whole_name(line: Line) -> bool:
    """nsys ends a name that it shortened with an ellipsis."""
    text = line.text.rstrip()
    return text.endswith(("…", "...")) or is_closed(text)
