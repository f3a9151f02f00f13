import os
import shutil
import sys

import pytest
from support import PROGRAMS, column_texts, settle, start_recording

from cudaprof.collector.settings import Settings
from cudaprof.project.file import ProjectFile

pytestmark = pytest.mark.gpu


def test_a_recording_from_the_window_shows_its_tables_and_reopens_after_a_move(qtbot, open_window, program, tmp_path):
    ProjectFile.named(tmp_path / "here/p").change(lambda project: project)
    window = open_window(tmp_path / "here/p.cpj")
    assert window.banners.texts == []
    start_recording(qtbot, window, program("mixed"))
    settle(qtbot, window)
    assert window.view.header.totals.text().startswith("43 kernels")
    if folder := os.environ.get("SCREENSHOTS"):
        window.grab().save(f"{folder}/recorded.png")
    window.close()

    window = open_window(shutil.move(tmp_path / "here", tmp_path / "there") / "p.cpj")
    window.actions_by_id["view.kernels"].trigger()
    settle(qtbot, window)
    assert sorted(column_texts(window.view.pane, "calls"), key=int) == ["4", "5", "10", "24"]


def test_stop_loses_nothing(qtbot, open_window, program):
    ProjectFile.named("p").change(lambda project: project)
    window = open_window("p.cpj")
    start_recording(qtbot, window, program("endings"), "return 600000")
    qtbot.waitUntil(lambda: "1,000 kernels" in window.live.page.notice.title.text(), timeout=60_000)
    window.actions_by_id["stop"].trigger()
    settle(qtbot, window)
    assert (window.view.header.totals.text()[:13], window.view.entry.session.state) == ("1,000 kernels", "stopped")


def test_the_live_view_follows_a_training_loop(qtbot, open_window):
    ProjectFile.named("p").change(lambda project: project)
    window = open_window("p.cpj")
    window.workspace.set_settings(Settings(sys.executable, (str(PROGRAMS / "hiccup.py"), "600", "600")))
    window.actions_by_id["start"].trigger()
    board = window.live.page.board
    qtbot.waitUntil(lambda: board.isVisible() and "By " in board.accessibleDescription(), timeout=90_000)
    qtbot.wait(8000)
    print(board.accessibleDescription())
    if folder := os.environ.get("SCREENSHOTS"):
        window.grab().save(f"{folder}/live.png")
    picture = board.sight.picture
    window.actions_by_id["stop"].trigger()
    settle(qtbot, window)
    assert any("gemm" in leader.name for leader in picture.leaders)
    assert all(gauge.reading[0].isdigit() for gauge in picture.gauges)
