"""Other tools' files in the window."""

import json
import os
from pathlib import Path

import logs
import pytest
from declared_views import COMMON_VIEWS
from PySide6.QtCore import Qt
from support import CORPUS, FIXTURES, act, column_texts, settle, show, unpacked

from cudaprof.sessions.opening import Source

OWN = {
    "no timestamps": lambda: logs.written(logs.DRIVER_PAIRS),
    "totals": lambda: logs.written(logs.NVPROF_SUMMARY),
    "no times": lambda: logs.written(logs.NVPROF_METRICS),
    "old project": logs.classic_project,
    "pytorch": lambda: FIXTURES / "stack.json.gz",
    "system": lambda: unpacked("system.sqlite", Path()),
}
OTHERS = list(json.loads((CORPUS / "expected.json").read_text())) if CORPUS.is_dir() else []
if not os.environ.get("WHOLE_CORPUS"):
    OTHERS = [name for name in OTHERS if name.endswith(("opengl.sqlite", "nccl.nvvp"))]


@pytest.mark.parametrize("name", [*OWN, *OTHERS])
def test_every_view_opens_without_an_error(qtbot, open_window, mixed_sqlite, name):
    window = open_window(mixed_sqlite)
    failures = []
    window.tasks.failed.connect(failures.append)
    window.commands.open_sources([Source.parse(OWN[name]() if name in OWN else CORPUS / name)])
    settle(qtbot, window)
    for key in COMMON_VIEWS:
        pane = show(qtbot, window, key)
        assert pane.ready, (key, pane.placeholder.detail.text())
        assert not window.grab().isNull()
    assert failures == []


def test_the_query_pane_runs_sorts_and_explains_a_mistake(qtbot, window):
    pane = show(qtbot, window, "sql")
    assert "memcpy HtoD" in column_texts(pane, "name")
    pane.editor.setPlainText("SELECT stream, count(*) AS calls FROM kernels GROUP BY 1 ORDER BY 2")
    act(qtbot, window, "query")
    calls = column_texts(pane, "calls")
    assert (sum(map(int, calls)), calls) == (43, sorted(calls, key=int))
    pane.view.horizontalHeader().sectionClicked.emit(1)
    settle(qtbot, window)
    assert column_texts(pane, "calls") == calls[::-1]
    pane.editor.setPlainText("SELECT <b>")
    qtbot.mouseClick(pane.run_button, Qt.MouseButton.LeftButton)
    settle(qtbot, window)
    assert "syntax error" in pane.placeholder.detail.text()


def test_the_events_are_exported(qtbot, window, answer, tmp_path):
    answer(save=tmp_path / "events.json")
    act(qtbot, window, "export-events")
    assert (
        sum(event.get("cat") == "gpu kernel" for event in json.loads(Path("events.json").read_text())["traceEvents"])
        == 43
    )


def test_a_call_s_counters_are_plotted_largest_first(qtbot, open_window):
    window = open_window(logs.written(logs.DRIVER_CSV))
    show(qtbot, window, "calls").view.select(2)
    act(qtbot, window, "plot-counters")
    figure = window.view.pane.figure
    assert [(figure.bar(row).name, figure.bar(row).value) for row in range(figure.count)] == [
        ("branch", 20),
        ("warp_serialize", 1),
    ]


def test_saving_an_old_project_writes_a_new_one(qtbot, open_window, answer, tmp_path):
    original = (path := logs.classic_project()).read_bytes()
    window = open_window(f"{path}::size_512")
    assert (window.view.entry.session.name, len(window.workspace.files)) == ("size_512", 2)
    answer(save=tmp_path / "new.cpj")
    act(qtbot, window, "save")
    assert [session.name for session in window.workspace.project.sessions] == ["size_512", "Session2"]
    assert path.read_bytes() == original
