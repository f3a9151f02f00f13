"""The list of sessions: selecting two, and their order."""

import shutil
from pathlib import Path

from PySide6.QtCore import QMimeData, QPointF, Qt
from PySide6.QtGui import QDropEvent
from support import act, settle

from cudaprof.gui.project.ordering import in_name_order
from cudaprof.project.file import ProjectFile


def stored_names(window):
    return [session.name for session in window.workspace.file.read().sessions]


def row_rect(window, row):
    return window.tree.visualItemRect(window.tree.topLevelItem(0).child(row))


def test_selecting_two_sessions_compares_the_lower_with_the_upper(qtbot, runs):
    first, _, last = runs.workspace.entries
    control = Qt.KeyboardModifier.ControlModifier
    qtbot.mouseClick(runs.tree.viewport(), Qt.MouseButton.LeftButton, control, row_rect(runs, 0).center())
    settle(qtbot, runs)
    assert (runs.view.entry, runs.view.current.key) == (last, "comparison")
    assert runs.view.pane.subject.compared.base == first


def test_sessions_are_moved_by_keys_and_by_dragging(qtbot, runs):
    first, second, third = stored_names(runs)
    view = runs.view
    assert not runs.actions_by_id["move-down"].isEnabled()
    act(qtbot, runs, "move-up")
    assert stored_names(runs) == [first, third, second]

    top = QPointF(row_rect(runs, 0).topLeft())
    data = QMimeData()
    runs.tree.dropEvent(
        QDropEvent(top, Qt.DropAction.MoveAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    )
    settle(qtbot, runs)
    assert (stored_names(runs), runs.view) == ([third, first, second], view)


def test_an_empty_project_imports_in_the_order_of_the_names_and_goes_on_past_a_bad_file(
    qtbot, open_window, answer, mixed_sqlite, tmp_path
):
    ProjectFile.named("p").change(lambda project: project)
    window = open_window("p.cpj")
    (tmp_path / "run-3.sqlite").write_text("no trace")
    paths = [shutil.copy(mixed_sqlite, tmp_path / f"run-{number}.sqlite") for number in (10, 2)]
    answer(open=[*paths, tmp_path / "run-3.sqlite"])
    assert window.welcome.record_button.isVisible()
    qtbot.mouseClick(window.welcome.import_button, Qt.MouseButton.LeftButton)
    settle(qtbot, window)
    assert (stored_names(window), len(window.banners.texts)) == (["run-2", "run-10"], 1)


def test_names_are_ordered_as_people_read_them():
    names = ["2.json", "10.json", "Base.json", "run.json", "run-2.json", "run-2b.json", "run-10.json"]
    assert in_name_order(map(Path, reversed(names))) == list(map(Path, names))


def test_files_of_one_name_are_told_apart_by_their_folders(qtbot, open_window, mixed_sqlite):
    for folder in ("before", "after"):
        Path(folder).mkdir()
    window = open_window(shutil.copy(mixed_sqlite, "before"), shutil.copy(mixed_sqlite, "after"))
    files = window.tree.topLevelItem(0)
    names = [files.child(row).text(0) for row in range(2)]
    assert sorted(names) == ["mixed (after)", "mixed (before)"]
    act(qtbot, window, "view.comparison")
    assert window.view.comparison.base.currentText() == names[0]
