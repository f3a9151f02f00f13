import csv
import html
import io
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from lxml import html as pages
from markdown_it import MarkdownIt
from support import CORPUS, RUNS, cudaprof_json, needs_corpus
from support import cudaprof as run

import cudaprof

H200 = CORPUS / "h200"
FP32, BF16, MIXED = (f"runs/sample.cpj::{name}" for name in ("model-fp32", "model-bf16", "mixed"))


@pytest.fixture(autouse=True)
def _sample():
    shutil.copytree(RUNS, "runs")


@needs_corpus
@pytest.mark.parametrize(
    ("name", "medians_ms", "codes"),
    [
        ("fp32", [34.0, 27.2, 5.3, 1.5], ["fp32_matmul", "pageable_copies"]),
        ("wider", [35.8, 29.0, 5.4, 1.4], ["fp32_matmul", "pageable_copies"]),
        ("bf16", [21.3, 6.1, 5.2, 9.9], ["idle", "pageable_copies", "idle"]),
    ],
)
def test_the_steps_and_findings_of_the_model(name, medians_ms, codes):
    profile = cudaprof.open(H200 / f"model-{name}.sqlite")
    steps = profile.steps()
    assert [round(ns / 1e6, 1) for ns in (steps.step_ns, steps.kernel_ns, steps.copy_ns, steps.idle_ns)] == medians_ms
    assert profile.findings()["code"].to_pylist() == codes


@needs_corpus
def test_the_verdicts_against_the_model():
    names = ("model-fp32-run2", "model-wider", "model-bf16", "mixed")
    again, wider, bf16, mixed = (cudaprof.compare(H200 / "model-fp32.sqlite", H200 / f"{n}.sqlite") for n in names)
    assert [each.verdict for each in (again, wider, bf16, mixed)] == ["same", "slower", "faster", "inconclusive"]
    assert [round(each.kernel_time_change_percent, 1) for each in (wider, bf16)] == [6.5, -77.6]
    assert bf16.headline == "A step is 1.6x faster (34.4 ms → 21.3 ms), because GEMM kernels take 16.9 ms less."
    first = wider.table("families").to_pylist()[0]
    assert (first["family"], first["contribution_percent"] > 90) == ("GEMM", True)
    assert not {"faster", "slower"} & set(again.table()["verdict"].to_pylist())


def test_the_command_and_the_api_agree():
    printed, comparison = cudaprof_json("compare", FP32, BF16), cudaprof.compare(FP32, cudaprof.open(BF16))
    assert (printed["verdict"], printed["headline"]) == ("faster", comparison.headline)
    assert printed["kernels"] == comparison.table().to_pylist()
    assert sum(row["contribution_percent"] or 0 for row in printed["kernels"]) == pytest.approx(100)
    rows = csv.DictReader(io.StringIO(run("compare", FP32, BF16, "--by", "families", "--format", "csv").stdout))
    assert [row["family"] for row in rows] == comparison.table("families")["family"].to_pylist()
    assert printed["members"] == comparison.table("members").to_pylist() != []
    printed_steps, steps = cudaprof_json("steps", FP32), cudaprof.open(FP32).steps()
    assert (printed_steps["step_ns"], printed_steps["phases"]) == (steps.step_ns, steps.phases.to_pylist())
    assert {part["cause"]: part["ns"] for part in printed_steps["budget"]} == steps.budget
    assert sum(steps.budget.values()) == steps.elapsed_ns == printed_steps["elapsed_ns"]
    assert cudaprof_json("findings", BF16)["findings"] == cudaprof.open(BF16).findings().to_pylist() != []


@pytest.mark.parametrize(
    ("base", "new", "status"), [(FP32, BF16, 0), (FP32, FP32, 0), (BF16, FP32, 1), (FP32, MIXED, 1)]
)
def test_the_gate_fails_on_a_regression_and_when_it_cannot_tell(base, new, status):
    done = run("compare", base, new, "--fail-above", "3%", "--report", "out.md")
    assert (done.returncode, "The gate failed" in Path("out.md").read_text()) == (status, bool(status))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["compare", FP32, BF16, "--fail-above", "much"], '"much" is no percentage'),
        (["compare", FP32, BF16, "--tolerance", "0"], "must be above 0%"),
        (["compare", FP32, BF16, "--report", "out.pdf"], "must end in .md or .html"),
        (["steps", FP32, "--range", "lap"], 'no NVTX range "lap"'),
        (["plot", FP32, "--view", "comparison", "-o", "a.png"], "needs two sessions"),
        (["plot", FP32, BF16, "--view", "height", "-o", "a.png"], "shows one session"),
        (["plot", FP32, BF16, "--view", "timeline", "--set", "step=99", "-o", "a.png"], 'no step "99"'),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    done = run(*arguments)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_a_report_has_as_many_rows_as_were_asked_for():
    printed = run("compare", FP32, BF16, "--limit", "0", "--format", "markdown", "--report", "out.md").stdout
    assert Path("out.md").read_text() == printed
    assert "more, with smaller differences" not in printed


def test_names_stay_text_in_reports_which_need_no_other_file():
    name = "<script>a|b *c* [d](e) `f`"
    assert run("rename", BF16, name).returncode == 0
    run("compare", FP32, f"runs/sample.cpj::{name}", "--report", "out.md", "--report", "out.html")
    for text in (Path("out.html").read_text(), MarkdownIt().enable("table").render(Path("out.md").read_text())):
        page = pages.fromstring(text)
        assert page.xpath("//script | //a | //em | //*[@src or @href]") == []
        assert name in [cell.text_content() for cell in page.iter("td")]


@pytest.mark.parametrize(("view", "text"), [("comparison", "▼ faster"), ("timeline", "Base: model-fp32, step ")])
def test_two_sessions_are_plotted(view, text):
    done = run("plot", FP32, BF16, "--view", view, "-o", "out.svg")
    assert (done.returncode, text in html.unescape(Path("out.svg").read_text())) == (0, True), done.stderr


def test_the_trend_has_a_time_for_each_session_that_has_what_is_asked():
    rows = cudaprof_json("trend", "runs/sample.cpj", "--name", "scale<float>")["sessions"]
    assert [(row["session"], row["time_ns"] is not None) for row in rows] == [
        ("mixed", True),
        ("model-bf16", False),
        ("model-fp32", False),
    ]
    assert cudaprof.trend("runs/sample.cpj")["time_ns"][2].as_py() == cudaprof.open(FP32).steps().elapsed_ns


def test_families_do_not_depend_on_the_name_style():
    full, base = (cudaprof.compare(FP32, BF16, names=style).table("families") for style in ("full", "base"))
    assert full.select(["family", "base_ns", "new_ns"]) == base.select(["family", "base_ns", "new_ns"])


def test_the_filters_process_is_the_one_at_the_same_place_in_the_other_session():
    pid = cudaprof.open(BF16).table("calls")["pid"][0].as_py()
    assert cudaprof_json("compare", FP32, BF16, "--process", pid)["verdict"] == "faster"


def test_a_time_span_is_compared_per_step():
    starts = cudaprof.open(FP32).steps().table["start_ns"].to_pylist()
    assert cudaprof_json("compare", FP32, FP32, "--span", f"{starts[3]}ns..{starts[10]}ns")["per_step"]


@needs_corpus
def test_two_steps_are_found_by_the_range_of_the_session_that_has_more():
    shutil.copyfile(H200 / "model-wider.sqlite", "short.sqlite")
    with closing(sqlite3.connect("short.sqlite")) as database, database:
        third = "SELECT start FROM NVTX_EVENTS WHERE text = 'step' ORDER BY start LIMIT 1 OFFSET 2"
        (cut,) = database.execute(third).fetchone()
        for table in ("NVTX_EVENTS", *(f"CUPTI_ACTIVITY_KIND_{k}" for k in ("KERNEL", "MEMCPY", "MEMSET", "RUNTIME"))):
            database.execute(f"DELETE FROM {table} WHERE start >= ?", [cut])
    comparison = cudaprof.compare(H200 / "model-fp32.sqlite", "short.sqlite")
    assert (round(comparison.kernel_time_change_percent), comparison.passes(3)) == (7, False)
