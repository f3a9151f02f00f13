"""The ways to a kernel's page, and from it."""

import shutil

import pytest
from plotting import painted_texts
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QApplication
from support import ROOT, act, settle, show

from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.trace.filter import Filter


@pytest.fixture
def training(qtbot, open_window, select):
    shutil.copytree(ROOT / "resources/sample", "sample")
    window = open_window("sample/sample.cpj")
    select(window, "train-slow")
    return window


def choose_row(pane, row):
    pane.view.setCurrentIndex(pane.view.model().index(row, 0))
    return pane.target


def choose_in_list(qtbot, window, key, index):
    box = window.view.pane.lists[key]
    box.setCurrentIndex(index)
    box.activated.emit(index)
    settle(qtbot, window)


def click_link(qtbot, window, words):
    view = window.view.pane.view
    points = (QPointF(x, y) for y in range(0, view.height(), 8) for x in range(0, view.width(), 24))
    point = next(point for point in points if (hit := view.hit(point)) and hit.link and words in hit.name)
    qtbot.mouseClick(view.drawing, Qt.MouseButton.LeftButton, pos=point.toPoint())
    settle(qtbot, window)


def test_a_row_of_kernels_leads_to_its_variant_and_on_to_the_timeline(qtbot, training):
    table = show(qtbot, training, "kernels")
    targets = [choose_row(table, row) for row in range(table.view.model().rowCount())]
    names = [target.name for target in targets]
    row = max(row for row, name in enumerate(names) if names.count(name) > 1)
    wanted = choose_row(table, row)
    act(qtbot, training, "to-kernel")
    pane = training.view.pane
    assert pane.target.traits == wanted.traits
    assert f"variant {pane.page.pages.new.variant.key}" in pane.page.caption

    choose_in_list(qtbot, training, "variant", 0)
    assert pane.target.traits == {"name": wanted.name}
    pane.timeline_button.click()
    settle(qtbot, training)
    assert (training.view.current.key, training.view.chosen_kernel) == ("timeline", wanted.name)

    # The timeline has chosen one launch, whose variant is then shown.
    button = training.view.pane.details.kernel_button
    assert not button.isHidden()
    button.click()
    settle(qtbot, training)
    assert (pane.target.name, pane.page.pages.new.variant.key != "all") == (wanted.name, True)


def test_the_tab_takes_the_chosen_kernel_along_and_a_filter_only_hides_it(qtbot, training):
    table = show(qtbot, training, "kernels")
    wanted = choose_row(table, 3).name
    training.view.tabs.views_row.step(1)
    settle(qtbot, training)
    pane = training.view.pane
    assert pane.target.name == wanted
    training.view.filter_bar.set(Filter(name="bn_bw"))
    settle(qtbot, training)
    assert "bn_bw" in pane.target.name
    act(qtbot, training, "undo")
    assert (pane.target.name, pane.lists["kernel"].currentData()) == (wanted, wanted)


def test_a_row_of_a_comparison_brings_its_base_and_a_caller_leads_to_code(qtbot, training):
    table = show(qtbot, training, "changed-kernels")
    rows = range(table.view.model().rowCount())
    next(row for row in rows if (target := choose_row(table, row)) and "bn_bw" in target.name)
    act(qtbot, training, "to-kernel")
    pane = training.view.pane
    assert pane.lists["base"].currentText() == "train-fixed"
    assert "170 µs → 169 µs" in painted_texts(pane)
    pane.copy_button.click()
    assert "Against train-fixed: mean 170 µs → 169 µs" in QApplication.clipboard().text()

    click_link(qtbot, training, "train.py:21")
    assert (training.view.current.key, training.view.pane.target.line) == ("lines", 21)


def test_under_steady_a_base_is_not_cut_to_the_time_of_another_run(qtbot, training):
    show(qtbot, training, "comparison")
    headline = training.view.comparison.headline.text()
    act(qtbot, training, "steady")
    assert training.view.comparison.headline.text() == headline
    assert "only time" not in training.view.pane.figure.caption

    pane = show(qtbot, training, "kernel")
    pane.show_base(training.view.comparison.subject.compared.base)
    pane.show_target(Target(EventKind.WORK, {"name": "bn_bw"}))
    settle(qtbot, training)
    assert pane.page.pages.base


def test_a_hot_line_asks_for_the_source_of_its_variant(qtbot, open_window, sampled):
    window = open_window(sampled("slow"))
    pane = show(qtbot, window, "kernel")
    pane.show_target(Target(EventKind.WORK, {"name": "scale_rows"}))
    settle(qtbot, window)
    with qtbot.waitSignal(window.views.line_wanted) as asked:
        click_link(qtbot, window, "FAULT")
    name, code, place = asked.args
    assert (name, code, str(place)) == ("scale_rows", pane.page.pages.new.sampled.kernel.code, "autotuned.py:10")
    assert window.sources.current.editor.line == 10


def test_a_finding_leads_to_its_kernel(qtbot, open_window, counted_project):
    window = open_window(f"{counted_project}::kernels")
    click_link(qtbot, window, "Show kernel")
    first = window.view.panes["overview"].view.figure.insights.findings[0]
    assert (window.view.current.key, window.view.pane.target.name) == ("kernel", first.kernel)
    assert window.view.pane.page.pages.new.verdict.startswith("It is bound by")


def test_a_session_with_samples_has_a_tab_for_its_stalls(qtbot, open_window, sampled):
    window = open_window(sampled("slow"))
    show(qtbot, window, "summary")
    assert "stalls" in [view.key for view in window.view.tabs.views_row.offered]
    assert show(qtbot, window, "stalls").view.model().rowCount()
