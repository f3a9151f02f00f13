import shutil

import pytest
from declared_views import COMPARISON_VIEWS
from PySide6.QtCore import QPointF, Qt
from support import RUNS, act, column_texts, settle, show

import cudaprof
from cudaprof.gui.views.summary import overview
from cudaprof.gui.views.summary.insights import FILTERED, LINK
from cudaprof.project.file import ProjectFile
from cudaprof.sessions.importing import import_file
from cudaprof.system.progress import Progress

FP32 = "runs/sample.cpj::model-fp32"


@pytest.fixture
def model(open_window):
    """Its base is model-bf16, the session before it."""
    shutil.copytree(RUNS, "runs")
    return open_window(FP32)


def hits(pane):
    pane.view.drawing.repaint()
    points = (QPointF(x, y) for y in range(0, pane.view.height(), 6) for x in range(0, pane.view.width(), 30))
    return {hit.name: (point, hit) for point in points if (hit := pane.view.hit(point))}


def test_the_overview_has_each_step_and_a_finding_links_into_the_timeline(qtbot, model):
    pane, last = model.view.pane, cudaprof.open(FP32).findings().to_pylist()[-1]
    found = hits(pane)
    assert {f"Step {number}" for number in range(1, 13)} <= found.keys()
    qtbot.mouseClick(pane.view.drawing, Qt.MouseButton.LeftButton, pos=found[LINK][0].toPoint())
    settle(qtbot, model)
    assert (model.view.pane.kind.key, model.view.pane.place.measured) == (
        "timeline",
        (last["start_ns"], last["end_ns"]),
    )


def test_the_overview_leads_with_the_steady_state(qtbot, model):
    top_of = {name.split()[0]: point.y() for name, (point, _) in hits(model.view.pane).items()}
    assert top_of["Compute"] < top_of["Step"] < top_of.get("Idle", float("inf"))


def test_a_large_session_gets_its_steps_after_the_first_screen(qtbot, open_window, monkeypatch):
    monkeypatch.setattr(overview, "MOST_CALLS_AT_ONCE", 0)
    shutil.copytree(RUNS, "runs")
    assert len(open_window(FP32).view.pane.figure.insights.chart.steps) == 12


def test_work_that_a_filter_hides_is_not_idle_time(qtbot, model):
    model.view.filter_bar.narrow(name="gemm")
    settle(qtbot, model)
    assert model.view.pane.figure.insights.notes == [FILTERED]
    assert any(name.startswith("Other work") for name in hits(model.view.pane))


def test_the_verdict_follows_the_base_the_metric_and_the_filter(qtbot, model):
    bar, pane = model.view.comparison, show(qtbot, model, "changed-families")
    assert (bar.base.currentText(), bar.verdict.text(), column_texts(pane, "family")[0]) == (
        "model-bf16",
        "Slower",
        "GEMM",
    )
    bar.judged_by.setCurrentText("Median step")
    settle(qtbot, model)
    assert bar.headline.text().startswith("The median step is ")
    model.view.filter_bar.narrow(name="reduce_kernel<")
    settle(qtbot, model)
    assert column_texts(pane, "family") == ["reduction"]
    act(qtbot, model, "clear")
    qtbot.keyClick(bar.base, Qt.Key.Key_Home)
    settle(qtbot, model)
    assert (bar.verdict.text(), "unrelated" in bar.headline.text()) == ("Inconclusive", True)


def test_a_changed_kernel_leads_to_the_timeline_and_the_report_is_written(qtbot, model, answer, tmp_path):
    pane = show(qtbot, model, "changed-kernels")
    answer(save=tmp_path / "out.html")
    act(qtbot, model, "report")
    assert "model-fp32 against model-bf16: slower" in (tmp_path / "out.html").read_text()
    pane.view.selectRow(0)
    assert (column_texts(pane, "name")[0].startswith("Group of "), pane.target) == (True, None)
    pane.view.selectRow(1)
    name = pane.target.name
    act(qtbot, model, "to-timeline")
    assert model.view.pane.figure.chosen.name == name


def test_both_steps_of_the_aligned_timelines_begin_at_zero(qtbot, model):
    pane = show(qtbot, model, "aligned")
    pane.set_option("step", "5")
    settle(qtbot, model)
    starts = [
        cudaprof.open(f"runs/sample.cpj::model-{n}").steps().table["start_ns"][4].as_py() for n in ("bf16", "fp32")
    ]
    assert [pane.figure.shifts_ns[shelf.drawings[0].lane] for shelf in pane.figure.shelves] == starts
    points = (QPointF(x, y) for y in range(0, pane.view.height(), 6) for x in range(0, pane.view.width(), 30))
    assert {"forward", "memcpy HtoD"} <= {hit.name for point in points if (hit := pane.view.hit(point))}


def test_the_session_to_the_side_can_be_the_base(qtbot, model):
    model.views.show_beside(model.workspace.entries[0])
    settle(qtbot, model)
    act(qtbot, model, "compare")
    (view,) = (view for view in (model.views.main, model.views.beside) if view.comparison.isVisible())
    assert {view.entry.session.name, view.comparison.base.currentText()} == {"mixed", "model-fp32"}


def test_across_sessions_has_a_bar_for_each(qtbot, model):
    figure = show(qtbot, model, "trend-plot").figure
    assert [figure.bar(row).value for row in range(3)] == cudaprof.trend("runs/sample.cpj")["time_ns"].to_pylist()


def test_a_single_session_says_why_there_is_no_comparison(qtbot, window):
    for key in COMPARISON_VIEWS:
        assert show(qtbot, window, key).placeholder.title.text() == "There is no other session to compare with."


def test_the_first_session_is_not_compared_backwards(qtbot, model):
    model.views.show_main(model.workspace.entries[0])
    settle(qtbot, model)
    assert show(qtbot, model, "comparison").placeholder.title.text() == "No session comes before this one."


def test_across_sessions_goes_on_past_a_damaged_one(qtbot, open_window, mixed_sqlite):
    file = ProjectFile.named("p")
    sessions = [import_file(file, mixed_sqlite, name, Progress()) for name in ("a", "b", "c")]
    (table,) = file.session_folder(sessions[1].id).glob("1/kernels/*")
    table.write_bytes(table.read_bytes()[:-9])
    window = open_window("p.cpj")
    figure = show(qtbot, window, "trend-plot").figure
    first, damaged, last = map(figure.bar, range(3))
    assert (damaged.value, damaged.text) == (None, "cannot be read")
    assert first.value == last.value > 0
