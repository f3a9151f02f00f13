"""The window's side of jobs that stand by, on the CUDA double."""

import os
import sys

import pytest
from long_jobs import PROGRAM, SCRIPT, recorded, started
from PySide6.QtCore import Qt
from support import cudaprof_json

from cudaprof.collector.settings import Settings
from cudaprof.gui.dialogs.snapshot import SnapshotDialog
from cudaprof.gui.shell.task_bar import TaskBar
from cudaprof.gui.views.live import follower

PATIENCE_MS = 90_000


@pytest.fixture(autouse=True)
def _quick_looks(monkeypatch):
    monkeypatch.setattr(follower, "LOOK_EVERY_S", 0.1)


def until(qtbot, condition):
    qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)


def await_title(qtbot, window, title):
    notice = window.live.page.notice
    until(qtbot, lambda: notice.isVisible() and notice.title.text() == title)


def ask_for_snapshot(qtbot, window, seconds=None, steps=None):
    """Chooses Snapshot, and presses Enter in the dialog. Returns whether that offered the past."""
    action = window.actions_by_id["snapshot"]
    until(qtbot, action.isEnabled)
    action.trigger()
    (dialog,) = (child for child in window.findChildren(SnapshotDialog) if child.isVisible())
    offers_past = dialog.past.isEnabled()
    if seconds:
        dialog.seconds_field.setValue(seconds)
    if steps:
        dialog.steps_field.setValue(steps)
    qtbot.keyClick(dialog, Qt.Key.Key_Return)
    return offers_past


def await_shown(qtbot, window, name):
    """Waits until the session of this name is on the screen, and returns its calls by kernel."""
    until(qtbot, lambda: window.view and window.view.entry.session.name == name and window.view.subject)
    assert window.view.isVisible()
    totals = window.view.subject.totals.records()
    return {row["name"]: row["calls"] for row in totals}


def start_own(qtbot, window, tmp_path, **options):
    window.workspace.set_settings(Settings(sys.executable, (str(SCRIPT),), working_folder=str(tmp_path), **options))
    window.actions_by_id["start"].trigger()
    until(qtbot, (tmp_path / "ready-0").exists)


def test_the_windows_own_job_gives_snapshots_that_can_be_compared_and_left(
    qtbot, scripted, open_window, answer, tmp_path
):
    answer(save=tmp_path / "p.cpj")
    window = open_window()
    assert not window.actions_by_id["snapshot"].isEnabled()
    start_own(qtbot, window, tmp_path, standby=True)
    await_title(qtbot, window, "Standing by")
    until(qtbot, window.live.page.notice.button_of(window.actions_by_id["snapshot"]).isVisible)

    # The view has figures while a snapshot is recorded. Cancel drops it, and the collector sleeps again.
    assert not ask_for_snapshot(qtbot, window, seconds=600)
    board = window.live.page.board
    until(qtbot, lambda: board.isVisible() and board.sight.picture.leaders)
    assert board.sight.picture.leaders[0].name == "forward"
    assert not window.actions_by_id["snapshot"].isEnabled()
    window.findChild(TaskBar).cancel.click()
    await_title(qtbot, window, "Standing by")

    ask_for_snapshot(qtbot, window, steps=4)
    job = window.workspace.project.sessions[0].name
    assert await_shown(qtbot, window, f"{job}-snapshot") == {"forward": 4, "captured": 4, "update": 4}
    first = window.view.entry
    ask_for_snapshot(qtbot, window, seconds=0.3)
    until(qtbot, lambda: len(window.workspace.entries) == 3 and window.view.entry.key != first.key)
    assert [window.actions_by_id[key].isEnabled() for key in ("view.summary", "beside", "start")] == [True, True, False]
    assert window.tree.isEnabled()
    window.tree.base_chosen.emit(first)
    until(qtbot, lambda: window.view.comparison.subject)

    window.actions_by_id["to-live"].trigger()
    await_title(qtbot, window, "Standing by")
    assert window.banners.texts == []


def test_a_flight_recorders_own_snapshot_appears_with_its_whole_note(qtbot, scripted, open_window, answer, tmp_path):
    answer(save=tmp_path / "p.cpj")
    window = open_window()
    start_own(qtbot, window, tmp_path, flight_recorder_s=4, hang_after_s=1.5)
    board = window.live.page.board
    until(qtbot, lambda: board.isVisible() and "By " in board.accessibleDescription())
    (tmp_path / "hang-0").touch()
    until(qtbot, lambda: len(window.workspace.entries) == 2)
    assert board.isVisible()

    hang = window.workspace.entries[1].session
    window.tree.select(hang.id)
    await_shown(qtbot, window, hang.name)
    heading, whereabouts = window.view.header.note.text().splitlines()
    assert heading.startswith("The GPU finished no kernel for")
    assert "waits for stuck from long_job.py" in whereabouts
    assert window.view.header.note.height() >= 2 * window.fontMetrics().height()


def test_a_watched_folder_gives_its_past_into_a_new_project(qtbot, cupti_double, open_window, answer, tmp_path):
    variables = cudaprof_json("env", "job", "--flight-recorder", 2)["variables"]
    answer(save=tmp_path / "p.cpj")
    with started(PROGRAM, env=os.environ | variables):
        window = open_window()
        window.live.watch(tmp_path / "job")
        assert ask_for_snapshot(qtbot, window)
        assert set(await_shown(qtbot, window, "job-snapshot")) == {"forward", "captured", "update"}
        window.actions_by_id["to-live"].trigger()
        until(qtbot, window.live.page.board.isVisible)


def test_a_session_that_stands_by_on_a_host(qtbot, server, open_window, tmp_path):
    with recorded("--standby", "--host", server.name, folder=server.home):
        window = open_window(tmp_path / "cudaprof.cpj")
        await_title(qtbot, window, f"Standing by on {server.name}")
        ask_for_snapshot(qtbot, window, seconds=0.3)
        assert set(await_shown(qtbot, window, "job-snapshot")) == {"forward", "captured", "update"}
        window.close_without_asking()
