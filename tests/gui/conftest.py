import shutil

import pytest
from support import RUNS, settle

from cudaprof.gui.dialogs import files, questions
from cudaprof.hardware import driver


@pytest.fixture
def tmp_path(tmp_path):
    """Sources are also looked for one folder above a program, and must not be found in another test's."""
    inner = tmp_path / "in"
    inner.mkdir()
    return inner


@pytest.fixture
def answer(monkeypatch):
    """Gives a function that sets what the next modal dialogs answer."""

    def set_answers(save=None, open=(), choice=None):
        monkeypatch.setattr(files, "ask_to_save", lambda *_, **__: save)
        monkeypatch.setattr(files, "ask_to_open", lambda *_: list(open))
        monkeypatch.setattr(questions, "choose", lambda *_: choice)

    set_answers()
    return set_answers


@pytest.fixture
def no_driver(monkeypatch):
    monkeypatch.setattr(driver, "cuda_version", lambda: None)


@pytest.fixture
def window(open_window, mixed_sqlite):
    return open_window(mixed_sqlite)


@pytest.fixture
def runs(open_window):
    """A window on a project of three recordings."""
    shutil.copytree(RUNS, "runs")
    return open_window("runs/sample.cpj")


@pytest.fixture
def select(qtbot):
    """Gives a function that selects a window's session by its name."""

    def select_named(window, name):
        window.tree.select(window.workspace.project.session(name).id)
        settle(qtbot, window)

    return select_named
