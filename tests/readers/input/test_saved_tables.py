"""Every tool's tables after people have saved, cut or mixed them with other output."""

import csv
import gzip
import io
import re

import logs
import pytest
from logs import written
from support import FIXTURES

import cudaprof

DETAILS, RAW = (gzip.decompress((FIXTURES / f"ncu-{page}.csv.gz").read_bytes()).decode() for page in ("details", "raw"))
TABLES = {"driver": logs.DRIVER_CSV, "nvprof": logs.NVPROF_TRACE_CSV, "details": DETAILS, "raw": RAW}


def opened(text):
    return cudaprof.open(written(text))


def resaved(text, delimiter, convert=str):
    """As a spreadsheet does it: every line becomes a row of one width."""
    rows, saved = list(csv.reader(text.splitlines())), io.StringIO()
    width = max(map(len, rows))
    csv.writer(saved, delimiter=delimiter).writerows([*map(convert, row), *[""] * (width - len(row))] for row in rows)
    return saved.getvalue()


def with_decimal_comma(cell):
    return cell.translate(str.maketrans(".,", ",.")) if re.fullmatch(r"[\d,]+(\.\d+)?(e.*)?", cell) else cell


def in_header(convert):
    return lambda text: re.sub(r'(?m)^(timestamp|"Start"|"ID").*', lambda header: convert(header[0]), text)


SAVED = {
    "byte order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "semicolons and decimal commas": lambda text: resaved(text, ";", with_decimal_comma),
    "tabs": lambda text: resaved(text, "\t"),
    "upper case": in_header(str.upper),
    "a title": lambda text: "Run of Monday, second try\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n,,,\n\n"),
    "no last line break": str.rstrip,
    "packed": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("table", TABLES)
def test_a_table_as_people_save_it_reads_like_the_clean_one(table, form):
    clean, saved = cudaprof.open(written(TABLES[table], "clean")), opened(SAVED[form](TABLES[table]))
    assert saved.table("calls") == clean.table("calls")
    assert (saved.devices, saved.warnings) == (clean.devices, clean.warnings)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('method,gputime\nk,"4,800"\n', 'line 2: "4,800" is ambiguous'),
        ("method;gputime\nk;4,5\nk;4.25\n", 'line 3: "4.25" does not fit the decimal mark'),
        ("method;gputime\nk;3.070.592\n", "line 2"),
        ("method,gputime\nk,4,5\n", "line 2: it has more cells"),
        ("timestamp,method,gputime\n#DIV/0!,k,4\n", "line 2"),
        ("method,gputime\nk,-4\n", "negative"),
        ("gpustarttimestamp,method,gputime\n1.23E+15,k,4\n", "spreadsheet may have changed it"),
        (logs.NVPROF_TRACE_CSV.replace("s,ms,,,,,,,KB,MB,,,\n", ""), "no row of units"),
    ],
)
def test_a_number_that_cannot_be_trusted_is_named_with_its_line(text, words):
    with pytest.raises(cudaprof.CudaprofError, match=words):
        opened(text)


@pytest.mark.parametrize(
    ("text", "cut_before", "calls"),
    [
        (logs.DRIVER_CSV, ".125,", 2),
        (logs.DRIVER_PAIRS, ".500 ] cputime", 2),
        (logs.NVPROF_TRACE_CSV, 'emset]"', 2),
        (logs.NVPROF_TRACE, "cpy HtoD]", 1),
        (RAW, '"9.0"', 3),
        (DETAILS, '"Duration"', 3),
    ],
    ids=range(6),
)
def test_a_cut_log_opens_without_its_last_row(text, cut_before, calls):
    profile = opened(text[: text.rindex(cut_before)])
    assert (len(profile.table("calls")), profile.complete) == (calls, False)
    assert any("profile.log is cut short" in warning for warning in profile.warnings)


@pytest.mark.parametrize("output", ["Running method 1, GPU time: 3.2 ms", '{"loss": 0.3}', "[0] starting"])
@pytest.mark.parametrize("text", [logs.NVPROF_SUMMARY, DETAILS], ids=["nvprof", "ncu"])
def test_the_programs_own_output_does_not_mislead(text, output):
    assert opened(f"{output}\n{text}").table() == cudaprof.open(written(text, "clean")).table()
