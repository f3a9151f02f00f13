"""A stored capture is replayed only if it is whole, and the user has made it or agreed to it."""

import shutil
from pathlib import Path

import pytest
from scenes import OVERLAY, TILES, needs_renderdoc
from support import cudaprof, settle

import cudaprof as api

pytestmark = needs_renderdoc

REPLAYING = [
    ("state", OVERLAY),
    ("vertices", OVERLAY),
    ("image", OVERLAY),
    ("debug", TILES[1], "--pixel", "70,20"),
]


@pytest.fixture
def theirs(frames, monkeypatch):
    """The project of frames, as a user gets it who has agreed to nothing."""
    monkeypatch.setenv("XDG_DATA_HOME", str(Path("another-user").absolute()))
    return frames


@pytest.fixture
def renderdoc_started(monkeypatch):
    """A file that exists once RenderDoc's process has been started."""
    note = Path("started").absolute()
    python = Path("noting-python").absolute()
    python.write_text(f'#!/bin/sh\ntouch {note}\nexec /usr/bin/python3 "$@"\n')
    python.chmod(0o755)
    monkeypatch.setenv("CUDAPROF_RENDERDOC_PYTHON", str(python))
    return note


def capture_of(source):
    opened = api.open(source)._opened
    return opened.file.capture(opened.session.id)


@pytest.mark.parametrize("command", REPLAYING, ids=lambda command: command[0])
def test_a_command_shows_their_capture_and_replays_nothing(theirs, renderdoc_started, command):
    done = cudaprof("frame", command[0], theirs, *command[1:])
    assert done.returncode == 2
    assert f"Capture:     {capture_of(theirs)}" in done.stderr
    assert not renderdoc_started.exists()


def test_their_tables_need_no_agreement_and_importing_gives_none(theirs, renderdoc_started):
    assert cudaprof("frame", "draws", theirs).returncode == 0
    api.pack(theirs, "theirs.cpz")
    assert cudaprof("import", "theirs.cpz", "-p", "mine.cpj").returncode == 0
    for source in ("theirs.cpz", "mine.cpj"):
        assert "add --trust" in cudaprof("frame", "state", source, OVERLAY).stderr
    assert not renderdoc_started.exists()


def test_an_agreement_holds_for_copies_of_that_capture_alone(theirs):
    assert cudaprof("frame", "state", theirs, OVERLAY, "--trust").returncode == 0
    assert cudaprof("copy", theirs, "copy.cpj").returncode == 0
    assert cudaprof("frame", "state", "copy.cpj", OVERLAY).returncode == 0
    draw = api.open("copy.cpj::corner").sql("SELECT max(event) AS event FROM draws WHERE kind = 'draw'")["event"][0]
    assert "add --trust" in cudaprof("frame", "state", "copy.cpj::corner", draw).stderr


def test_a_frame_that_the_user_has_captured_does_not_ask(scene, display):
    assert cudaprof("frame", "capture", "-e", f"DISPLAY={display}", "--", *scene).returncode == 0
    assert cudaprof("frame", "state", "cudaprof.cpj", OVERLAY).returncode == 0


def test_a_capture_is_replayed_only_under_its_own_suffix(theirs, renderdoc_started):
    shutil.copy(capture_of(theirs), "runs.cpz")
    with pytest.raises(api.CudaprofError, match="is a RenderDoc capture"):
        api.open("runs.cpz")
    assert not renderdoc_started.exists()
    Path("runs.cpz").rename("frame.rdc")
    assert cudaprof("frame", "state", "frame.rdc", OVERLAY).returncode == 0


def test_the_window_waits_for_agreement_and_then_shows_the_chosen_draw(qtbot, open_window, theirs, renderdoc_started):
    window = open_window(theirs)
    table = window.view.pane.view
    table.select(7)
    table.activated.emit(table.currentIndex())
    pane = window.view.pane
    qtbot.waitUntil(pane.question.isVisible, timeout=60_000)
    assert not window.actions_by_id["next-draw"].isEnabled()
    assert not renderdoc_started.exists()
    pane.question.buttons[0].click()
    settle(qtbot, window)
    qtbot.waitUntil(lambda: pane.idle and pane.scrubber.picture is not None, timeout=60_000)
    assert pane.scrubber.picture.event == TILES[1]


def test_a_damaged_capture_is_neither_replayed_nor_passed_on(frames, renderdoc_started):
    capture = capture_of(frames)
    content = bytearray(capture.read_bytes())
    content[len(content) // 2] ^= 1
    capture.write_bytes(content)
    for command in (
        ("frame", "state", frames, OVERLAY, "--trust"),
        ("pack", frames, "-o", "out.cpz"),
        ("copy", frames, "out.cpj"),
    ):
        done = cudaprof(*command)
        assert done.returncode == 2
        assert f"{capture} is damaged" in done.stderr
    assert list(Path().glob("out.*")) == []
    assert not renderdoc_started.exists()
    assert cudaprof("frame", "draws", frames).returncode == 0
