import os
import signal

import pytest
from declared_views import COMMON_VIEWS
from PySide6.QtCore import Qt
from scenes import BACKGROUND, OVERLAY, TILES, needs_renderdoc
from support import act, column_texts, processes_in, settle, show

from cudaprof.collector.settings import Settings
from cudaprof.frames.replay import Replay

pytestmark = [needs_renderdoc, pytest.mark.usefixtures("no_display")]


@pytest.fixture
def window(open_window, frames):
    return open_window(frames)


@pytest.fixture
def rest(qtbot, window):
    def wait(*actions):
        for action in actions or [None]:
            act(qtbot, window, action) if action else settle(qtbot, window)
            qtbot.waitUntil(lambda: window.view.pane.idle, timeout=60_000)
        return window.view.pane

    return wait


def texts(tree):
    return {path[-1]: item.text(1) for path, item in tree.items_by_path.items()}


def test_a_draw_leads_to_its_picture_its_highlight_and_its_state(qtbot, window, rest):
    table = window.view.pane
    assert window.workspace.settings.frame is None
    assert ("not meaningful" in window.view.header.totals.text(), "frame" in window.view.panes) == (True, False)
    assert column_texts(table, "name")[2:5] == ["scene", "background", "vkCmdDrawIndexed #1"]
    table.view.select(7)
    table.view.activated.emit(table.view.currentIndex())
    pane = rest()
    view = pane.scrubber.view
    assert (pane.scrubber.picture.event, pane.state.shown_event) == (TILES[1], TILES[1])
    assert [view.highlight.pixelColor(x, 20).alpha() > 0 for x in (30, 90)] == [False, True]
    assert {path[-1] for path, item in pane.state.tree.items_by_path.items() if item.is_changed} == {"place", "tint"}
    view.choose((70, 20))
    before = view.scale
    rest("zoom-in", "previous-draw", "previous-draw")
    pane.scrubber.show_target("Depth")
    assert (rest().scrubber.value.text(), view.scale > before) == ("Pixel (70,20): 0.75", True)
    assert pane.current["event"] == BACKGROUND
    act(qtbot, window, "to-timeline")
    assert window.view.pane.target.name == "scene / background / vkCmdDrawIndexed #1"


def test_a_drag_drops_the_pictures_between(rest, monkeypatch):
    pane, asked, picture = rest("view.frame"), [], Replay.picture
    monkeypatch.setattr(Replay, "picture", lambda self, *wanted: asked.append(wanted[0]) or picture(self, *wanted))
    for stop in (1, 2, 3, 2, 4):
        pane.scrubber.slider.setValue(stop)
    assert (rest().scrubber.picture.event, asked) == (TILES[2], [BACKGROUND, TILES[2]])


def test_the_debugger_s_keys_step_through_a_shader(qtbot, window, rest):
    pane = rest("view.frame", "previous-draw", "previous-draw")
    view, shader = pane.scrubber.view, pane.shader
    qtbot.mouseDClick(view, Qt.MouseButton.LeftButton, pos=view.point_of(96, 36).toPoint())
    assert rest().shader.editor.standing == 12
    shader.editor.go_to(16)
    rest("breakpoint", "debug", "debug")
    assert (shader.editor.standing, texts(shader.tree)["total"], texts(shader.tree)["i"]) == (16, "100", "1")
    shade = texts(shader.tree)["shade"]
    rest("hexadecimal", "next-lane")
    assert (shader.editor.standing, texts(shader.tree)["total"], texts(shader.tree)["shade"] != shade) == (
        16,
        "0x64",
        True,
    )
    assert view.chosen == (shader.run.invocation.x, shader.run.invocation.y)
    assert texts(pane.state.tree)["Vertices"] == "0x6"
    rest("step-over", "step-out")
    assert ("has ended" in shader.status.text(), window.actions_by_id["step-over"].isEnabled()) == (True, False)
    rest("end-debugging", "next-draw", "next-draw")
    pane.details.setCurrentWidget(pane.vertices)
    assert (rest().current["event"], pane.vertices.grid.texts(2)[:4]) == (
        OVERLAY,
        ["0x2", "0x3", "1, 1", "0.5, 0.5, 0.25, 1"],
    )
    pane.vertices.grid.selectRow(2)
    assert texts(rest("debug-vertex", "debug").shader.tree)["gl_Position"] == "0.5, 0.5, 0.25, 1"


def test_the_window_survives_its_helper_and_leaves_none(window, rest, tmp_path):
    pane = rest("view.frame")
    os.kill(pane.replaying.replay.engine.pid, signal.SIGSEGV)
    assert "RenderDoc's process died" in rest("previous-draw").scrubber.view.why_empty
    assert rest("previous-draw").scrubber.picture.event == TILES[1]
    window.close_without_asking()
    assert processes_in(tmp_path) == {}


def test_the_button_captures_the_next_frame_and_every_view_opens(qtbot, window, scene):
    window.workspace.set_settings(Settings(scene[0], (*scene[1:], "7")))
    window.actions_by_id["capture-next"].trigger()
    qtbot.waitUntil(lambda: "presenting" in window.live.page.notice.detail.text(), timeout=60_000)
    assert window.live.page.notice.buttons[0].text() == "Capture Next Frame"
    window.live.page.notice.buttons[0].click()
    settle(qtbot, window)
    assert window.view.header.totals.text().startswith("9 draws, 1 dispatch, 1 copy")
    for key in (*COMMON_VIEWS, "states"):
        assert show(qtbot, window, key).ready, key


def test_a_frame_opens_on_its_draws_which_are_no_kernels_and_leave_no_choice_of_metric(qtbot, window):
    view = window.view
    assert view.current.key == "draws"
    assert not view.comparison.judged_by.isEnabled()
    assert view.comparison.judged_by.currentText() == "Draw time"
    show(qtbot, window, "summary").view.select(0)
    assert view.pane.target
    assert view.chosen_kernel is None


def test_leaving_a_frame_ends_its_replay_and_coming_back_starts_another(qtbot, window, rest, select):
    name = window.view.entry.session.name
    replay_thread = rest("view.frame").replaying._worker.thread_of_jobs
    select(window, window.workspace.entries[0].session.name)
    assert not replay_thread.is_alive()
    select(window, name)
    assert rest().scrubber.picture
