import csv
import io

import pytest
from support import FIXTURES, cudaprof_json
from support import cudaprof as run

import cudaprof

WITH_STACKS = FIXTURES / "stack.json.gz"


def test_the_json_has_the_promised_keys_with_most_time_first_and_the_api_agrees():
    rows = cudaprof_json("code", WITH_STACKS, "--by", "module")["rows"]
    assert rows[0].keys() >= {"name", "file", "line", "kernels", "kernel_ns", "backward_ns"}
    times_ns = [row["kernel_ns"] for row in rows]
    assert times_ns == sorted(times_ns, reverse=True)
    profile = cudaprof.open(WITH_STACKS)
    assert sum(times_ns) == profile.sql("SELECT sum(gpu_ns) FROM kernels")[0][0].as_py()
    assert profile.code("module").to_pylist() == rows


def test_time_by_operator_is_that_of_the_kernels_which_the_trace_gives_each_operator():
    profile = cudaprof.open(WITH_STACKS)
    stated = profile.sql("SELECT operator, sum(gpu_ns) AS ns FROM kernels GROUP BY operator").to_pylist()
    rows = profile.code("operator").to_pylist()
    assert {row["name"]: row["kernel_ns"] for row in rows if row["kernels"]} == {
        row["operator"]: row["ns"] for row in stated
    }


def test_the_flame_graph_is_an_indented_tree_that_keeps_the_parents_of_its_rows():
    header, first, second, *_, last = run("code", WITH_STACKS, "--flame", "--limit", 3).stdout.splitlines()
    names_at = header.index("Code")
    assert not first[names_at].isspace()
    assert second[names_at:].startswith("  ")
    assert last.endswith("--limit 0 prints all.")
    profile = cudaprof.open(WITH_STACKS)
    assert len(profile.flame(libraries=True)) > len(profile.flame())


def test_the_filter_applies_to_csv():
    printed = run("code", WITH_STACKS, "--by", "operator", "--name", "gemm", "--format", "csv").stdout
    assert {row["name"] for row in csv.DictReader(io.StringIO(printed))} == {"aten::addmm", "aten::mm"}


@pytest.mark.parametrize(
    ("arguments", "cause"), [(("--file", "tiny.py"), "no line numbers"), (("--flame", "--by", "line"), "only one of")]
)
def test_what_cannot_be_shown_is_an_error_that_says_why(arguments, cause):
    done = run("code", WITH_STACKS, *arguments)
    assert (done.returncode, cause in done.stderr) == (2, True)


def test_a_trace_without_line_numbers_is_compared_by_function():
    (row,) = cudaprof.compare(WITH_STACKS, WITH_STACKS).table("lines").to_pylist()
    assert (row["file"], row["line"], row["change_ns"]) == ("tiny.py", None, 0)


def test_the_api_gives_the_gaps_and_the_report_of_the_commands(tmp_path):
    profile = cudaprof.open(WITH_STACKS)
    assert profile.gaps(start_up=True).to_pylist() == cudaprof_json("gaps", WITH_STACKS, "--start-up")["gaps"]
    assert profile.report() == run("report", WITH_STACKS).stdout
    profile.report(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text() == profile.report(format="html")
