import shutil
import sqlite3
from contextlib import closing

import pytest
from declared_views import COMMON_VIEWS, PLOTS
from PySide6.QtCore import QPointF
from PySide6.QtGui import QImage
from support import act, column_texts, settle, show, unpacked

from cudaprof.gui.dialogs import questions
from cudaprof.sessions.opening import Source

FLOAT = "void scale<float>(float*, float)"


def with_options(qtbot, window, key, **options):
    pane = show(qtbot, window, key)
    for option, value in options.items():
        pane.set_option(option.replace("_", "-"), value)
    settle(qtbot, window)
    return pane


def changed(path, *statements):
    with closing(sqlite3.connect(path)) as database, database:
        for statement in statements:
            database.execute(statement)
    return path


def test_a_session_opens_on_its_overview(window):
    pane = window.view.pane
    names = [hit.name for y in range(pane.view.height()) if (hit := pane.view.hit(QPointF(30, y)))]
    assert pane.kind.key == "overview"
    assert names[0].startswith("Launch cost")
    assert any(name.startswith("Kernels 91.2 µs") for name in names)
    assert FLOAT in names


@pytest.mark.parametrize(
    "kind", [kind for kind in PLOTS if kind.key not in ("roofline", "ranks")], ids=lambda kind: kind.key
)
def test_each_plot_has_a_legend_tooltips_and_exports_with_every_option(qtbot, window, answer, tmp_path, kind):
    if kind.key == "counters":
        window.commands.open_sources([Source(unpacked("ncu-details.csv", tmp_path))])
        settle(qtbot, window)
    pane = show(qtbot, window, f"{kind.key}-plot")
    act(qtbot, window, "options")
    assert (pane.panel.isVisible(), bool(pane.figure.legend)) == (True, True)
    for option in kind.options:
        for value in list(option.choices)[:6] or [True] * isinstance(option.default, bool):
            pane.set_option(option.key, value)
            settle(qtbot, window)
            area = pane.figure.chart.area
            points = (QPointF(area.x() + x, area.y() + 9) for x in range(int(area.width())))
            assert next(hit for point in points if (hit := pane.view.hit(point))).facts
    for name in ("out.png", "out.svg"):
        answer(save=tmp_path / name)
        act(qtbot, window, "export")
    assert QImage("out.png").size() == 2 * pane.view.drawing.size()
    assert pane.figure.title.partition("<")[0] in (tmp_path / "out.svg").read_text()


def test_the_summary_plots_percentages_and_averages(qtbot, window):
    def values(**options):
        figure = with_options(qtbot, window, "summary-plot", **options).figure
        return {figure.bar(row).name: figure.bar(row).value for row in range(figure.count)}

    assert sum(values().values()) == pytest.approx(100)
    assert values(value="absolute")[FLOAT] == 34_368
    assert (values(value="average", idle=True)[FLOAT], window.view.pane.panel.controls["idle"].isEnabled()) == (
        3436.8,
        False,
    )
    assert values(value="percent")["GPU idle"] > 50


def test_a_table_leads_to_the_plot_of_a_column_and_to_a_kernels_histogram(qtbot, window):
    table = show(qtbot, window, "kernels")
    table.view.setCurrentIndex(table.view.model().index(column_texts(table, "calls").index("24"), 1))
    act(qtbot, window, "plot-column")
    assert [window.view.pane.figure.bar(row).value for row in range(4)] == [24, 10, 5, 4]
    act(qtbot, window, "back")
    act(qtbot, window, "plot-histogram")
    assert (window.view.pane.figure.name[:4], window.view.pane.figure.binned.counts.sum()) == ("node", 24)


def test_kernels_have_distinct_colours_and_a_chosen_one_is_kept(qtbot, window, open_window, mixed_sqlite, monkeypatch):
    table = show(qtbot, window, "kernels")
    assert len({table.subject.colours.of(name) for name in table.table.data["name"].to_pylist()}) == 4
    table.view.selectRow(0)
    monkeypatch.setattr(questions, "ask_colour", lambda *_: 0x123456)
    act(qtbot, window, "colour")
    assert (FLOAT, 0x123456) in show(qtbot, open_window(mixed_sqlite), "height-plot").figure.legend


@pytest.mark.parametrize("dropped", ["KERNEL", "KERNEL MEMCPY MEMSET", "KERNEL MEMCPY MEMSET RUNTIME"])
def test_every_view_of_a_trace_without_kernels_shows_something_or_says_why_not(
    qtbot, open_window, mixed_sqlite, dropped
):
    changed(mixed_sqlite, *(f"DROP TABLE CUPTI_ACTIVITY_KIND_{kind}" for kind in dropped.split()))
    window = open_window(mixed_sqlite, shutil.copy(mixed_sqlite, "again.sqlite"))
    for key in COMMON_VIEWS:
        pane = show(qtbot, window, key)
        assert pane.ready
        assert not pane.placeholder.isVisible() or pane.placeholder.title.text().endswith(("was recorded.", "no rows."))


def test_every_view_says_when_the_filter_leaves_nothing(qtbot, open_window, mixed_sqlite):
    window = open_window(mixed_sqlite, shutil.copy(mixed_sqlite, "again.sqlite"))
    window.view.filter_bar.narrow(pid=1)
    settle(qtbot, window)
    assert {show(qtbot, window, key).placeholder.title.text() for key in COMMON_VIEWS} == {
        "Nothing here matches the filter."
    }
