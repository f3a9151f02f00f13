"""The timeline of a run that is too large for memory, played by a small run with tiny tiles."""

from pathlib import Path
from threading import current_thread, main_thread

import pytest
from PySide6.QtCore import QPointF, Qt
from support import act, settle, show
from traces import launched, launches, process

from cudaprof.analysis.summary import leading_part
from cudaprof.analysis.timeline import sketches, threads, tiling
from cudaprof.analysis.timeline.devices import GpuWork
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.analysis.timeline.work_tiles import WorkTrack
from cudaprof.gui.session import pane_stack
from cudaprof.project.deleting import delete_session
from cudaprof.project.file import ProjectFile, new_session
from cudaprof.sessions.importing import Planned, add_sessions
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.manifest import Manifest

KERNELS = 60


def write_run(folder, progress):
    names = ["rare" if number == 50 else "add" for number in range(KERNELS)]
    pairs = [launched(name, 1000 * n, 1000 * n + 2500, 1000 * n + 3000) for n, name in enumerate(names)]
    return Manifest((process(folder=folder, **launches(*pairs)),), tool="nsys")


@pytest.fixture
def file(monkeypatch):
    monkeypatch.setattr(tiling, "EVENTS_IN_TILE", KERNELS // 5)
    monkeypatch.setattr(sketches, "GRAINS", 4)
    monkeypatch.setattr(threads, "_MOST_TILES_IN_DRAFT", 1)
    file = ProjectFile.named("large.cpj")
    add_sessions(file, [Planned(new_session("large", imported_from="nowhere"), write_run)], None, Progress())
    return file


def test_the_gpu_is_shown_first_and_what_is_asked_of_the_host_waits_for_its_lanes(qtbot, open_window, file):
    window = open_window(file.path)
    window.view.show_tab("timeline")
    pane = window.view.pane
    in_draft = []
    pane.when_ready(
        lambda: (
            in_draft.extend(lane.title for lane in pane.figure.timeline.lanes),
            pane.show_target(Target(EventKind.CALL, {"name": "cudaLaunchKernel"}, from_ns=20_000)),
        )
    )
    settle(qtbot, window)
    assert in_draft == ["GPU busy", "Stream 7"]
    assert (pane.count.text(), pane.figure.selected.span) == ("60 matches", Span(20_000, 20_001))


def test_a_match_is_found_linked_and_seen_close_up_and_the_sketches_go_with_the_session(qtbot, open_window, file):
    window = open_window(file.path)
    pane = show(qtbot, window, "timeline")
    pane.words.setText("rare")
    pane.step()
    qtbot.waitUntil(lambda: bool(pane.figure.linked) and not pane.figure.wanted_detail())
    assert pane.figure.selected.span == Span(52_500, 53_000)
    act(qtbot, window, "launch")
    assert pane.figure.selected.span == Span(50_000, 50_001)

    assert len(list(Path().rglob("results.zip"))) == 1
    delete_session(file, file.read().sessions[0].id)
    assert not list(Path().rglob("results.zip"))


def test_a_click_from_afar_waits_for_a_task_to_read_its_tile(qtbot, open_window, file, monkeypatch):
    monkeypatch.setattr(sketches, "GRAINS", 4096)  # No tile is then needed for painting.
    window = open_window(file.path)
    pane = show(qtbot, window, "timeline")
    readers = []
    read = WorkTrack.read_tile
    monkeypatch.setattr(WorkTrack, "read_tile", lambda *args: readers.append(current_thread()) or read(*args))

    def click_at(time_ns):
        y = pane.figure.row_rect(pane.figure.timeline.track(GpuWork).lanes[0], 0).center().y()
        pane.view.click_once_known(QPointF(pane.view.chart.x_of(time_ns), y), Qt.MouseButton.LeftButton)

    click_at(52_700)
    assert pane.figure.selected is None
    settle(qtbot, window)
    assert pane.figure.selected.span == Span(52_500, 53_000)

    click_at(5_700)
    pane.navigation.show_stretch(40_000, 60_000)  # The point now lies on another kernel.
    settle(qtbot, window)
    assert pane.figure.selected.span == Span(52_500, 53_000)
    assert {reader is main_thread() for reader in readers} == {False}


def test_a_view_of_every_call_is_dropped_while_hidden_and_keeps_its_choice(qtbot, open_window, file, monkeypatch):
    monkeypatch.setattr(pane_stack, "BULKY_CALLS", KERNELS)
    window = open_window(file.path)
    calls = show(qtbot, window, "calls")
    calls.view.selectRow(50)
    show(qtbot, window, "summary")
    assert not calls.has_content
    assert show(qtbot, window, "calls").target.name == "rare"


def test_the_overview_says_so_if_it_has_looked_only_at_the_beginning(open_window, file, monkeypatch):
    monkeypatch.setattr(leading_part, "MOST_CALLS", 40)
    note = open_window(file.path).view.pane.figure.insights.notes[0]
    assert note.startswith("Steps and findings are of the first 37 calls, up to 39.4 µs.")
