import shutil

import logs
from support import act, calls_by_name, settle
from support import cudaprof as run

import cudaprof
from cudaprof.gui.dialogs.settings import SettingsDialog
from cudaprof.project.file import ProjectFile


def session_names(window):
    return [entry.session.name for entry in window.workspace.entries]


def test_new_creates_a_project_and_asks_for_its_settings(qtbot, open_window, answer, tmp_path):
    window = open_window()
    answer(save=tmp_path / "fresh")
    window.actions_by_id["new"].trigger()
    settle(qtbot, window)
    assert ProjectFile.named("fresh.cpj").read().sessions == ()
    assert window.findChild(SettingsDialog).isVisible()
    window.findChild(SettingsDialog).reject()


def test_saving_opened_files_makes_a_project_that_is_listed_as_recent(
    qtbot, open_window, answer, mixed_sqlite, tmp_path
):
    window = open_window(mixed_sqlite)
    answer(save=tmp_path / "a&b.cpj")
    window.actions_by_id["save"].trigger()
    settle(qtbot, window)
    assert (session_names(window), window.workspace.files) == (["mixed"], [])
    assert calls_by_name(cudaprof.open("a&b.cpj::mixed"))["node"] == 24

    window = open_window()
    window.recent_menu.aboutToShow.emit()
    window.recent_menu.actions()[0].trigger()
    settle(qtbot, window)
    assert session_names(window) == ["mixed"]


def test_import_adds_a_session_and_shows_it(qtbot, open_window, answer, mixed_sqlite):
    run("import", mixed_sqlite, "-p", "p")
    window = open_window("p.cpj")
    answer(open=[mixed_sqlite])
    window.actions_by_id["import"].trigger()
    settle(qtbot, window)
    assert (session_names(window), window.view.entry.session.name) == (["mixed", "mixed-2"], "mixed-2")
    assert open_window("p.cpj::mixed").view.entry.session.name == "mixed"


def test_a_broken_file_leaves_the_open_project_in_place(qtbot, open_window, answer, mixed_sqlite, tmp_path):
    run("import", mixed_sqlite, "-p", "p")
    (tmp_path / "bad.cpj").write_text("<cpj")
    window = open_window("p.cpj")
    answer(open=[tmp_path / "bad.cpj"])
    window.actions_by_id["open"].trigger()
    settle(qtbot, window)
    assert "bad.cpj is not a valid project" in window.banners.texts[-1]
    assert session_names(window) == ["mixed"]


def test_missing_data_is_explained_in_place_of_the_tables(open_window, mixed_sqlite):
    run("import", mixed_sqlite, "-p", "p")
    shutil.rmtree("p.data")
    assert ".data folder" in open_window("p.cpj").view.placeholder.detail.text()


def test_the_sample_opens_from_the_welcome_page(qtbot, open_window):
    window = open_window()
    window.actions_by_id["sample"].trigger()
    settle(qtbot, window)
    assert session_names(window) == ["mixed", "model-bf16", "model-fp32", "train-fixed", "train-slow"]
    assert window.view.header.totals.text().startswith("1,439 kernels")


def test_saving_an_old_project_writes_a_new_one(qtbot, open_window, answer, tmp_path):
    original = (path := logs.classic_project()).read_bytes()
    window = open_window(f"{path}::size_512")
    assert (window.view.entry.session.name, len(window.workspace.files)) == ("size_512", 2)
    answer(save=tmp_path / "new.cpj")
    act(qtbot, window, "save")
    assert [session.name for session in window.workspace.project.sessions] == ["size_512", "Session2"]
    assert path.read_bytes() == original
