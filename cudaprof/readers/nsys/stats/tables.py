"""Finds the CUDA reports in the output of `nsys stats`, as columns, CSV or a boxed table, among anything else.

    [6/8] Executing 'cuda_gpu_kern_sum' stats report

     Time (%)  Total Time (ns)  Instances   Avg (ns)           Name
     --------  ---------------  ---------  -----------  -------------------
         75.0        3,000,000          3  1,000,000.0  blend(float *, int)

The line of dashes is called a rule. A column's key is its title without unit, case or spaces, such as `totaltime`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from cudaprof.readers.input.aligned_text import Rule
from cudaprof.readers.input.numbers import is_number
from cudaprof.readers.input.text_file import DELIMITERS, Line, TextFile, key_of
from cudaprof.readers.nsys.stats.reports import (
    API,
    API_SUMMARY,
    API_TRACE,
    KERNEL,
    KERNEL_SUMMARY,
    TRANSFER,
    Report,
    report_with,
)

TRANSFER_NAME = re.compile(
    r"\[CUDA (?:memset|(?P<old_unified>Unified Memory )?memcpy (?P<unified>Unified )?(?P<direction>.*))\]",
    re.IGNORECASE,
)
# The delimiter of a table that is drawn as a box, and that of aligned text.
BOX = "|"
_ALIGNED = ""

_SIGN_OF_HEADER = re.compile(r"\((?:%|[nuµ\u03bcm]?s|[KMG]?i?B)\)|Operations.*Operation", re.IGNORECASE)
_TITLE_WITH_UNIT = re.compile(r"(?P<title>.*?) ?\((?P<unit>[^()]*)\)")
# In aligned text that was pasted, a single space may stand between titles as well as within them.
_ALIGNED_TITLE = re.compile(
    r"(?:Num Calls|(?:API|Queue|Kernel|Total|Thread) (?:Start|Dur|Name|Function|Time)|[^\s(]+)(?: ?\([^()]*\))?"
)
_NEXT_REPORT = re.compile(r"Processing \[|\*\* |\[\d+/\d+\] |Generat(?:ing|ed)|.* Statistics\b.*:")
# Reports title the same column differently, especially reports of 2020 and 2021.
_RENAMED = {
    "instances": "count",
    "operations": "count",
    "minimum": "min",
    "maximum": "max",
    "average": "avg",
    "kernelname": "name",
    "apifunction": "apiname",
}
# Those old reports give the unit of sizes above the table.
_SIZE_UNIT = re.compile(r"by size in (\w+)")
# The summaries of NVTX, MPI and graphics have the columns of CUDA's, and one of these keys besides.
_FOREIGN_KEYS = {"range", "nvtxrange", "style", "source"}
_API_REPORTS = (API_SUMMARY, API_TRACE)
_API_FUNCTION = re.compile(r"_{0,2}cu(?:da|[A-Z])")
_KIND_OF_CATEGORY = {"CUDA_API": API, "CUDA_KERNEL": KERNEL, "MEMORY_OPER": TRANSFER}
# A line with fewer words is no row, even if the words are numbers.
_LEAST_WORDS_OF_ROW = 4


@dataclass
class Table:
    """One printing of a report. `units` are by key. Aligned text has no delimiter, and may have a rule."""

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

    @property
    def kind(self) -> str:
        """Says whether the row is about kernels, transfers or API calls."""
        if self.table.report in _API_REPORTS:
            return API
        if TRANSFER_NAME.fullmatch(self.name):
            return TRANSFER
        return _KIND_OF_CATEGORY.get(self.cells.get("category", "").upper(), KERNEL)


def stats_rows(file: TextFile) -> Iterator[Row]:
    """Gives the rows of the reports on CUDA. Outside such a report, `table` is None and lines are skipped."""
    table = None
    size_unit = ""
    for line in file.lines():
        if _seems_header(line):
            table = _table_begun_by(file, line, size_unit)
        elif _NEXT_REPORT.match(line.bare):
            table = None
            size_unit = "".join(_SIZE_UNIT.findall(line.text))
        elif not table:
            continue
        elif rule := Rule.parse(line.text):
            table.rule = rule if len(rule.spans) == len(table.keys) else None
        elif row := _row(file, line, table):
            # The report of the operating system's calls has the same columns as that of CUDA's.
            is_foreign = table.report in _API_REPORTS and not _API_FUNCTION.match(row.name)
            if not is_foreign:
                yield row


def _seems_header(line: Line) -> bool:
    """Says whether a line has a typical title, mostly one with a unit, and is no row, such as a transfer's."""
    return not line.begins_with_digit and bool(_SIGN_OF_HEADER.search(line.text)) and "[CUDA " not in line.text


def _table_begun_by(file: TextFile, header: Line, size_unit: str) -> Table | None:
    """Returns the table below a header, or None if its report is not about CUDA."""
    for delimiter in (*DELIMITERS, _ALIGNED):
        titles = file.cells(header, delimiter) if delimiter else _ALIGNED_TITLE.findall(header.bare)
        keys, units = _keys_and_units(titles)
        report = report_with(keys)
        # The summary of OpenMP differs from that of kernels only in the title of its count.
        if report is KERNEL_SUMMARY and "instances" not in map(key_of, titles):
            return None
        if report and _FOREIGN_KEYS.isdisjoint(keys):
            return Table(report, delimiter, keys, units={"total": size_unit} | units)
    return None


def _keys_and_units(titles: list[str]) -> tuple[list[str], dict[str, str]]:
    keys = []
    units = {}
    for title in titles:
        with_unit = _TITLE_WITH_UNIT.fullmatch(title)
        key = key_of(with_unit["title"] if with_unit else title)
        key = _RENAMED.get(key, key)
        keys.append(key)
        if with_unit:
            units[key] = with_unit["unit"]
    return keys, units


def _row(file: TextFile, line: Line, table: Table) -> Row | None:
    """Returns None for a line of other output, and for a row that the end of the file has cut."""
    report = table.report
    texts = _split(file, line, table)
    cells = dict(zip(table.keys, texts, strict=False))
    is_whole = len(texts) >= len(table.keys) and all(cells[key] for key in report.number_keys + report.text_keys)
    if not line.ended and line.begins_with_digit and not (is_whole and _ends_with_whole_name(line)):
        file.is_cut = True
        return None
    has_numbers = all(is_number(cells.get(key, "")) for key in report.number_keys)
    # A line of CSV with a cell for each column is a row even without numbers, so that damage is reported.
    if not has_numbers and not (table.delimiter and is_whole):
        return None
    if not is_whole or any(texts[len(table.keys) :]):
        filled = [text for text in texts if text]
        raise file.error(line, f"it has {len(filled)} cells for {len(table.keys)} columns")
    return Row(line, table, cells)


def _split(file: TextFile, line: Line, table: Table) -> list[str]:
    """Splits a line into cells. Aligned text that does not fit its rule is split at spaces, where that is safe."""
    most_splits = len(table.keys) - 1  # The last cell is a name, which may hold anything.
    if table.delimiter == BOX and line.text.lstrip().startswith(BOX):
        return [text.strip() for text in line.text.split(BOX, most_splits)]
    if table.delimiter:
        return file.cells(line, table.delimiter)
    if table.rule and (cells := table.rule.cells(line.text)):
        return cells
    words = line.text.split(None, most_splits)
    can_split_at_spaces = table.report.has_simple_cells and "gridxyz" not in table.keys
    if not can_split_at_spaces and _look_like_row(words):
        raise file.error(line, "its cells are not below their titles. Save the report as it was printed, or as CSV")
    return [word.strip() for word in words]


def _look_like_row(words: list[str]) -> bool:
    """Says whether most of these words are numbers, as in a row."""
    numbers = [word for word in words if is_number(word)]
    return len(words) >= _LEAST_WORDS_OF_ROW and len(numbers) > len(words) // 2


def _ends_with_whole_name(line: Line) -> bool:
    """Says whether a last line seems whole. nsys ends a name that it has shortened with an ellipsis."""
    text = line.text.rstrip()
    return text.endswith(("…", "...")) or line._replace(text=text).seems_whole
