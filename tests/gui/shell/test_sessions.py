from dataclasses import replace

import pytest
from PySide6.QtCore import QMimeData, QPoint, Qt, QUrl
from PySide6.QtGui import QDropEvent
from support import act, calls_by_name, settle, show
from support import cudaprof as run

import cudaprof
from cudaprof.gui.dialogs import properties, questions
from cudaprof.project.file import ProjectFile


@pytest.fixture
def project(open_window, mixed_sqlite):
    run("import", mixed_sqlite, mixed_sqlite, "-p", "p")
    return open_window("p.cpj")


def names(window):
    return [entry.session.name for entry in window.workspace.entries]


def rows_of(dialog):
    return {row[0]: row[1] for section in dialog.sections for row in section.rows}


def test_renaming_and_annotating_keep_the_view_and_its_filter(qtbot, project, monkeypatch):
    view = project.view
    view.filter_bar.narrow(name="blur")
    monkeypatch.setattr(questions, "ask_text", lambda *_, **__: "<i>new")
    for action in ("rename", "annotate"):
        act(qtbot, project, action)
    assert (project.view, view.header.title.text(), view.header.note.text()) == (view, "<i>new", "<i>new")
    assert (view.header.totals.text()[:9], ProjectFile.named("p").read().session("<i>new").note) == (
        "4 kernels",
        "<i>new",
    )


def test_deleting_asks_first(qtbot, project, answer, tmp_path):
    for action in ("delete-session", "delete"):
        act(qtbot, project, action)
    assert names(project) == ["mixed", "mixed-2"]
    answer(choice="Delete")
    act(qtbot, project, "delete-session")
    assert (names(project), project.view.entry.session.name) == (["mixed"], "mixed")
    act(qtbot, project, "delete")
    assert (project.view, list(tmp_path.glob("p.*")), project.preferences.recent_sources) == (None, [], [])


def test_save_as_turns_to_a_copy_and_never_replaces_a_project(qtbot, project, answer, tmp_path):
    answer(save=tmp_path / "q.cpj")
    act(qtbot, project, "save-as")
    assert (project.workspace.file.path.name, calls_by_name(cudaprof.open("q.cpj::mixed"))["node"]) == ("q.cpj", 24)
    answer(save=tmp_path / "p.cpj")
    act(qtbot, project, "save-as")
    assert ("p.cpj exists" in project.banners.texts[-1], project.workspace.file.path.name) == (True, "q.cpj")


def test_a_session_recorded_in_a_terminal_appears_and_can_be_run_again(qtbot, scripted, project):
    shown = project.view
    run("record", "-p", "p", "-s", "fresh", "--take", "3", "--", scripted, "init", "launch:k:5", "sync")
    qtbot.waitUntil(
        lambda: "fresh" in names(project) and not project.workspace.entries[-1].session.pending, timeout=60_000
    )
    assert project.view is shown
    project.tree.select(project.workspace.entries[-1].session.id)
    settle(qtbot, project)
    assert project.view.header.facts.text().startswith("recorded only for 3 kernels")
    project.workspace.set_settings(None)
    act(qtbot, project, "copy-settings")
    assert project.workspace.settings.selection.take_kernels == 3
    act(qtbot, project, "rerun")
    assert (project.view.entry.session.name, project.view.header.totals.text()[:9]) == ("fresh-2", "3 kernels")


def test_a_project_that_breaks_while_open_stays_on_screen(qtbot, project):
    ProjectFile.named("p").path.write_text("<cpj")
    qtbot.waitUntil(lambda: any("not a valid project" in text for text in project.banners.texts), timeout=60_000)
    assert len(show(qtbot, project, "summary").table) == 8


@pytest.mark.parametrize(("on_tree", "stored"), [(False, 2), (True, 3)])
def test_a_dropped_trace_is_opened_or_on_the_session_list_imported(qtbot, project, mixed_sqlite, on_tree, stored):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(mixed_sqlite)])
    at = (project.tree if on_tree else project.views).mapTo(project, QPoint(50, 200))
    project.dropEvent(
        QDropEvent(at, Qt.DropAction.CopyAction, data, Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier)
    )
    settle(qtbot, project)
    assert (len(names(project)), len(project.workspace.project.sessions)) == (3, stored)


def test_session_properties_show_the_stored_device_without_a_driver(qtbot, no_driver, window):
    assert not window.actions_by_id["devices"].isEnabled()
    act(qtbot, window, "properties")
    rows = rows_of(window.findChild(properties.PropertiesDialog))
    assert (rows["Imported from"], rows["L2 cache"], rows["Compute capability"]) == ("mixed.sqlite", "60.0 MiB", "9.0")


def test_device_properties_are_live(qtbot, scripted, open_window, monkeypatch):
    monkeypatch.setattr(
        properties, "with_state", lambda gpus: [replace(gpu, state={"power_mw": 71_500}) for gpu in gpus]
    )
    window = open_window()
    act(qtbot, window, "devices")
    dialog = window.findChild(properties.DevicesDialog)
    assert rows_of(dialog)["Multiprocessors"] == "132"
    qtbot.waitUntil(lambda: rows_of(dialog).get("Power") == "71.5 W", timeout=60_000)


def test_a_session_is_found_as_it_was_left(qtbot, project):
    first, second = (entry.session.id for entry in project.workspace.entries)
    project.view.filter_bar.narrow(name="blur")
    show(qtbot, project, "kernels")
    for session_id, view, name in ((first, "overview", ""), (second, "kernels", "blur")):
        project.tree.select(session_id)
        settle(qtbot, project)
        assert (project.view.pane.kind.key, project.view.filter_bar.name.text()) == (view, name)
