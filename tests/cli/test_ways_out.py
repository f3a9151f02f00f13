import csv
import gzip
import io
import json
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from logs import DRIVER_CSV, classic_project, written
from support import FIXTURES, ROOT, cudaprof_json, unpacked
from support import cudaprof as run

import cudaprof
from cudaprof.analysis.query.user_tables import user_tables


def test_sql_answers_in_every_format_and_obeys_the_filter(mixed_sqlite):
    query = "SELECT count(*) AS calls, sum(gpu_ns) AS total_ns, 1 / 0 AS calls FROM kernels"
    assert cudaprof_json("sql", mixed_sqlite, query)["rows"] == [{"calls": 43, "total_ns": 91_200, "calls_1": None}]
    assert run("sql", mixed_sqlite, query, "--format", "csv", "--name", "blur").stdout.splitlines()[1].startswith("4,")
    assert run("sql", mixed_sqlite, query).stdout.split()[3:5] == ["43", "91200"]
    assert run("sql", mixed_sqlite, "FROM graphs", "--format", "csv").stdout.startswith("name,start_ns")


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("DROP VIEW kernels", "only reads"),
        ("COPY kernels TO 'out.csv'", "only reads"),
        ("SELECT 1; SELECT 2", "one query"),
        ("", "one query"),
        ("FROM kernel", "The tables are: work, kernels"),
        ("SELECT gpu FROM kernels", "gpu_ns"),
        ("SELECT name::INTEGER FROM kernels", "Conversion"),
    ],
)
def test_a_query_that_fails_says_why_and_changes_nothing(mixed_sqlite, query, words):
    profile = cudaprof.open(mixed_sqlite)
    with pytest.raises(cudaprof.CudaprofError, match=words):
        profile.sql(query)
    assert (len(profile.sql("FROM kernels;")), Path("out.csv").exists()) == (43, False)


def test_the_manual_has_every_column_of_every_table(mixed_sqlite):
    page = (ROOT / "docs/sql.md").read_text().replace("`", " ")
    for table in cudaprof_json("sql", mixed_sqlite)["tables"]:
        assert [word for word in (table["name"], *table["columns"]) if f" {word} " not in page] == []


def test_csv_and_parquet_hold_the_same_events(mixed_sqlite):
    for name in ("work.csv", "work.parquet"):
        assert run("export", mixed_sqlite, "-o", name).returncode == 0
    stored, listed = pq.read_table("work.parquet"), list(csv.DictReader(io.StringIO(Path("work.csv").read_text())))
    assert stored["start_ns"].to_pylist() == sorted(int(row["start_ns"]) for row in listed)
    assert (len(stored), sum(int(row["gpu_ns"]) for row in listed if row["kind"] == "kernel")) == (52, 91_200)
    cudaprof.open(mixed_sqlite).export("tables", "all", format="parquet")
    assert {path.stem for path in Path("tables").iterdir()} == set(user_tables())
    assert run("export", mixed_sqlite, "-o", mixed_sqlite, "--format", "csv").returncode == 2


def test_no_name_of_a_kernel_a_counter_or_a_column_becomes_a_formula():
    source = written('method,gputime,"=cmd|x"\n"=HYPERLINK(""a"")",1,2\na;=1,1,2\n@SUM(A1),1,2\n')
    run("export", source, "-o", "out.csv")
    printed = [
        run(*command, "--format", "csv").stdout
        for command in (["table", source, "calls"], ["sql", source, """SELECT ' -1+1' AS "+a" """])
    ]
    cells = [
        cell
        for text in (Path("out.csv").read_text(), *printed)
        for row in csv.reader(io.StringIO(text))
        for cell in row
    ]
    assert {"'=cmd|x", "a;'=1", "'@SUM(A1)", "'+a", "' -1+1"} <= set(cells)
    assert [cell for cell in cells if cell.strip().startswith(tuple("=+-@"))] == []


@pytest.mark.parametrize("name", ["system.sqlite", "stack.json"])
def test_a_chrome_trace_has_every_event_properly_nested_and_an_arrow_for_each_launch(name, tmp_path):
    profile = cudaprof.open(unpacked(name, tmp_path))
    profile.export("trace.json.gz")
    events = json.loads(gzip.decompress(Path("trace.json.gz").read_bytes()), parse_float=Decimal)["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    work = sorted((1000 * event["dur"], event["name"]) for event in slices if event["cat"].startswith("gpu"))
    assert work == sorted(zip(*profile.sql("SELECT gpu_ns, name FROM work").to_pydict().values(), strict=True))
    assert sum(event["cat"] == "range" for event in slices) == len(profile.sql("FROM ranges"))
    still_open = defaultdict(list)
    for event in sorted(slices, key=lambda event: (event["ts"], -event["dur"])):
        ends = still_open[event["tid"]] = [end for end in still_open[event["tid"]] if end > event["ts"]]
        assert event["ts"] + event["dur"] <= min(ends, default=event["ts"] + event["dur"])
        ends.append(event["ts"] + event["dur"])
    starts = {(event["tid"], event["ts"]) for event in slices}
    arrows = [(event["tid"], event["ts"]) for event in events if event["ph"] in "sf"]
    assert (len(arrows), set(arrows) <= starts) == (2 * len(work), True)


def test_a_notebook_shows_names_as_text():
    assert "vectorized_elementwise_kernel&lt;" in cudaprof.open(FIXTURES / "stack.json.gz")._repr_html_()


def test_no_file_that_is_read_is_replaced():
    project = classic_project()
    written(DRIVER_CSV, "run/kernels.csv")
    for arguments in (
        [project, "-o", "old/heat_Session2.csv"],
        ["run", "-o", "run", "--table", "all", "--format", "csv"],
    ):
        assert "would be lost" in run("export", *arguments).stderr
    assert {Path(name).read_text() for name in ("old/heat_Session2.csv", "run/kernels.csv")} == {DRIVER_CSV}


def test_kernels_are_exported_with_their_counters():
    cudaprof.open(written(DRIVER_CSV)).export("work.parquet")
    assert pq.read_table("work.parquet")["branch"].to_pylist() == [None, 40, 20, None]
