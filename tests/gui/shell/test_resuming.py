"""The window goes back to where the user was: after a look at another session, and on the next start."""

import gc
import json
import shutil
import weakref
from pathlib import Path

import pytest
from support import act, settle, show

from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.state.places import Places, RunPlace
from cudaprof.sessions.opening import Source
from cudaprof.trace.filter import Filter, Span


def stored_place(window):
    return Places()._path_of(window.workspace.file)


def test_a_session_keeps_its_zoom_selection_and_search_but_not_its_events(qtbot, runs, select):
    name = runs.view.entry.session.name
    table = show(qtbot, runs, "calls")
    table.view.select(3)
    table.view.select_places([range(2, 5)])
    selected_rows = table.view.selected_rows().tolist()
    timeline = show(qtbot, runs, "timeline")
    timeline.show_target(Target(EventKind.WORK, {"name": ""}, index=7))
    timeline.search.setText("cuda")
    timeline.step()
    settle(qtbot, runs)
    before = timeline.place.history.current, timeline.figure.chosen, timeline.figure.matches.count
    assert before[1]
    trace = weakref.ref(runs.view.subject.trace)

    select(runs, runs.workspace.entries[0].session.name)
    gc.collect()
    assert trace() is None
    select(runs, name)
    timeline = runs.view.pane
    assert (timeline.place.history.current, timeline.figure.chosen, timeline.figure.matches.count) == before
    assert show(qtbot, runs, "calls").view.selected_rows().tolist() == selected_rows


def test_a_project_reopens_on_its_session_tab_filter_base_and_files(qtbot, runs, select, open_window, mixed_sqlite):
    project_bytes = runs.workspace.file.path.read_bytes()
    first, second, _ = runs.workspace.entries
    runs.commands.open_sources([Source(mixed_sqlite)])
    settle(qtbot, runs)
    select(runs, second.session.name)
    bookmark = show(qtbot, runs, "timeline").place.markup.add_bookmark(5, 9)
    wanted = Filter(span=Span(0, 10**12), stream=7)
    runs.view.filter_bar.set(wanted)
    runs.view.compare_with(runs.workspace.files[0])
    runs.views.set_linked(False)
    runs.views.show_beside(first)
    runs.close()

    again = open_window("runs/sample.cpj")
    view = again.views.main
    assert (view.entry, view.current.key, view.filter_bar.filter) == (second, "comparison", wanted)
    assert view.comparison.subject.compared.base == again.workspace.files[0]
    assert (again.views.beside.entry, again.views.is_linked) == (first, False)
    assert show(qtbot, again, "timeline").place.markup.bookmarks == [bookmark]
    assert again.workspace.file.path.read_bytes() == project_bytes

    act(qtbot, again, "close")
    mixed_sqlite.unlink()
    again.commands.open_sources([Source.parse(f"runs/sample.cpj::{first.session.name}")])
    settle(qtbot, again)
    assert (again.views.main.entry, again.workspace.files, again.banners.texts) == (first, [], [])


def test_a_project_reopens_with_the_zoom_of_each_plot(qtbot, runs, open_window):
    zooms = {}
    for key in ("height-plot", "timeline"):
        pane = show(qtbot, runs, key)
        pane.navigation.zoom(5)
        zooms[key] = pane.place.history.current
    runs.close()
    open_window("runs/sample.cpj").close()  # A plot that is not opened keeps its zoom too.

    again = open_window("runs/sample.cpj")
    assert {key: show(qtbot, again, key).place.history.current for key in zooms} == zooms
    act(qtbot, again, "undo-zoom")
    assert "timeline" not in again.view.place.panes


def test_a_project_reopens_the_sources_that_are_still_there(qtbot, runs, open_window):
    for name in ("shown.py", "gone.py", "last.py"):
        Path(name).write_text("\n" * 9)
        runs.sources.open(Path(name))
        settle(qtbot, runs)
    runs.sources.open(Path("shown.py"), 7)
    settle(qtbot, runs)
    runs.close()
    Path("gone.py").unlink()

    again = open_window("runs/sample.cpj")
    assert [page.path.name for page in again.sources.pages] == ["shown.py", "last.py"]
    assert (again.sources.current.path.name, again.sources.current.editor.line) == ("shown.py", 7)
    assert again.banners.texts == []


@pytest.mark.parametrize(
    "place",
    [
        {"view": "a view of another version"},
        {"view": "frame"},
        {"filter": {"name": "/(/"}},
        {"filter": {"span": {"start_ns": 2**200, "end_ns": 2**201}}},
        {"comparison": {"tolerance_percent": -1}},
        {"panes": {"overview": {"markup": 5}, "gone": {}}},
        {"panes": {"overview": {"zoom": {"zoom": {"x": [5, 5]}, "extent": [0, 1], "span": None}}}},
    ],
)
def test_a_stale_place_does_not_keep_a_session_from_opening(runs, open_window, place):
    runs.close()
    stored_place(runs).write_text(json.dumps({"runs": {runs.view.entry.session.id: {"1": place}}}))
    again = open_window("runs/sample.cpj")
    assert (again.view.current.key, again.view.pane.ready, again.banners.texts) == ("overview", True, [])


def test_a_damaged_place_counts_as_none(runs):
    runs.close()
    whole = stored_place(runs).read_bytes()
    assert Places().of_run(runs.view.entry).view == "overview"
    for damaged in (whole[:-9], b"", b"\xff\0", b"[]", b"[" * 100_000, whole.replace(b"null", b"[1]")):
        stored_place(runs).write_bytes(damaged)
        assert Places().of_run(runs.view.entry) == RunPlace()


def test_a_data_folder_that_cannot_be_written_stops_nothing(runs):
    folder = stored_place(runs).parent
    shutil.rmtree(folder, ignore_errors=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.touch()
    assert runs.close()


def test_deleting_a_project_deletes_its_place(qtbot, runs, answer):
    runs._resumer.save()
    path = stored_place(runs)
    assert path.exists()
    answer(choice="Delete")
    act(qtbot, runs, "delete")
    runs.close()
    assert not path.exists()


def test_the_welcome_page_lists_recent_projects_and_traces(qtbot, runs, open_window, mixed_sqlite):
    open_window(Path(mixed_sqlite.name))
    window = open_window()
    recent = window.welcome.recent
    assert [recent.topLevelItem(row).text(0) for row in range(2)] == ["mixed.sqlite", "sample.cpj"]
    recent.itemActivated.emit(recent.topLevelItem(0), 0)
    settle(qtbot, window)
    assert window.view.entry.trace_path == mixed_sqlite
