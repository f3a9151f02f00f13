import threading

import pytest
from growing import GrowingProgram
from PySide6.QtCore import QEvent, QPoint
from PySide6.QtGui import QHelpEvent
from PySide6.QtWidgets import QApplication, QToolButton, QToolTip
from support import act, column_texts, settle, show, start_recording

from cudaprof.collector.settings import Settings
from cudaprof.gui.dialogs import files
from cudaprof.gui.views.live import follower
from cudaprof.project.file import ProjectFile, new_session
from cudaprof.project.model import Outcome
from cudaprof.sessions.recording.storing import store
from cudaprof.system.progress import Progress


@pytest.fixture(autouse=True)
def _quick_looks(monkeypatch):
    monkeypatch.setattr(follower, "LOOK_EVERY_S", 0.05)
    monkeypatch.setattr(follower, "_REST", 0)


def await_figures(qtbot, window, text):
    board = window.live.page.board
    qtbot.waitUntil(lambda: board.isVisible() and text in board.accessibleDescription(), timeout=60_000)
    board.repaint()
    return board


def await_title(qtbot, window, title):
    notice = window.live.page.notice
    qtbot.waitUntil(lambda: notice.isVisible() and notice.title.text() == title, timeout=60_000)


def buttons(window):
    return [button.iconText() for button in map(QToolButton.defaultAction, _shown_buttons(window))]


def _shown_buttons(window):
    return [button for button in window.live.page.findChildren(QToolButton) if button.isVisible()]


def is_following():
    return any("Following" in thread.name for thread in threading.enumerate())


def test_the_windows_own_recording(qtbot, scripted, open_window, answer, tmp_path):
    answer(save=tmp_path / "p.cpj")
    window = open_window()
    start_recording(qtbot, window, scripted, "init launch:scale<float>:12:50 sync await:go")
    board = await_figures(qtbot, window, "GPU use")
    qtbot.waitUntil(lambda: bool(board.sight.picture.leaders), timeout=60_000)
    assert [(row.name, row.calls, row.total_ns) for row in board.sight.picture.leaders] == [
        ("scale<float>", 12, 600_000)
    ]
    assert buttons(window) == ["Stop"]
    (tmp_path / "go").touch()
    settle(qtbot, window)
    assert window.view.isVisible()
    qtbot.waitUntil(lambda: not is_following())


def test_a_run_that_another_process_records_is_live_until_it_is_stored(qtbot, open_window, tmp_path):
    file = ProjectFile.named(tmp_path / "p.cpj")
    outcome = Outcome(1, pending=True)
    session = new_session("train", settings=Settings("python", ("train.py",))).with_outcome(outcome)
    spool = file.spool(session.id, outcome)
    spool.path.mkdir(parents=True)
    with spool.lock():
        file.change(lambda project: project.with_session(session))
        window = open_window(file.path)
        await_title(qtbot, window, "Waiting for a program to use CUDA")
        with GrowingProgram(spool.path) as program:
            program.use_memory(10, [2])
            program.train(150, step_ms=20)
            board = await_figures(qtbot, window, "Step time: 20.0 ms")
            assert "GPU memory: 10.0 GiB" in board.accessibleDescription()
            assert buttons(window) == []

            tips = set()
            for y in range(0, board.height(), 10):
                point = QPoint(board.width() // 4, y)
                QApplication.sendEvent(board, QHelpEvent(QEvent.Type.ToolTip, point, board.mapToGlobal(point)))
                tips.add(QToolTip.text())
            QToolTip.hideText()
            for words in ("The median of the last steps", "s ago", "void gemm&lt;float&gt;(float*)"):
                assert any(words in tip for tip in tips)
        store(file, session, outcome, None, Progress())
    qtbot.waitUntil(lambda: window.view.isVisible(), timeout=60_000)
    settle(qtbot, window)
    assert column_texts(show(qtbot, window, "summary"), "calls") == ["150"] * 4


def test_a_watched_folder_of_env(qtbot, open_window, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "ask_for_folder", lambda *_: [tmp_path / "env"])
    window = open_window()
    with GrowingProgram(tmp_path / "env/spool", stands_by=True) as program:
        act(qtbot, window, "watch-folder")
        await_title(qtbot, window, "Standing by")
        program.begin_segment(1)
        program.train(150, step_ms=20)
        await_figures(qtbot, window, "GPU use: 50%")
        assert buttons(window) == ["Open What Is Recorded", "Stop Watching"]
        act(qtbot, window, "stop-watching")
        assert window.welcome.isVisible()
        qtbot.waitUntil(lambda: not is_following())


def test_a_spool_of_a_newer_version_is_named(qtbot, open_window, tmp_path):
    (tmp_path / "1-1.spool").write_bytes(b"CPSPOOL\n" + b"\x63" * 99)
    window = open_window()
    window.live.watch(tmp_path)
    qtbot.waitUntil(lambda: "written by a newer cudaprof" in window.live.page.notice.detail.text(), timeout=60_000)


def test_a_run_on_a_host_shows_its_rate_of_kernels(qtbot, server, open_window, answer, tmp_path):
    answer(save=tmp_path / "p.cpj")
    window = open_window()
    window.workspace.set_settings(Settings("./scripted", ("init", "launch:k:12", "sync", "await:go"), host=server.name))
    window.actions_by_id["start"].trigger()
    board = await_figures(qtbot, window, "Kernels a second")
    assert (board.sight.picture.kernels, board.sight.picture.leaders) == (12, None)
    (server.home / "go").touch()
    settle(qtbot, window)
    assert window.view.isVisible()
