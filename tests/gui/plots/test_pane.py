import shutil
import sqlite3
from contextlib import closing

import pytest
from declared_views import COMMON_VIEWS, PLOTS
from plotting import FLOAT
from PySide6.QtCore import QPointF
from PySide6.QtGui import QImage
from support import act, settle, show, unpacked

from cudaprof.gui.dialogs import questions
from cudaprof.gui.look import theme
from cudaprof.gui.plots.kind import NO_COUNTERS
from cudaprof.gui.views.code.targets import NO_CODE
from cudaprof.sessions.opening import Source


def changed(path, *statements):
    with closing(sqlite3.connect(path)) as database, database:
        for statement in statements:
            database.execute(statement)
    return path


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
        values = [True] if option.is_switch else list(option.choices)[:6]
        for value in values:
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
        "Nothing here matches the filter.",
        NO_CODE,
        NO_COUNTERS,
    }


def test_a_change_of_theme_keeps_the_zoom(qtbot, window):
    pane = show(qtbot, window, "summary-plot")
    pane.navigation.zoom(3)
    zoomed = pane.place.end
    window.setPalette(theme.palette(dark=True))
    qtbot.waitUntil(lambda: pane.view.look.background.lightness() < 50)
    assert pane.view.drawing.grab().toImage().pixelColor(2, 2).lightness() < 50
    assert pane.place.end == pytest.approx(zoomed)
