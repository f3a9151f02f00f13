"""Other tools' files in the window."""

import json
from pathlib import Path

import logs
import pytest
from declared_views import COMMON_VIEWS
from PySide6.QtWidgets import QApplication
from support import CORPUS, FIXTURES, unpacked

from cudaprof.gui.state.workspace import Entry
from cudaprof.project.file import ProjectFile
from cudaprof.sessions.importing import import_file
from cudaprof.sessions.opening import Source
from cudaprof.system.progress import Progress

OWN = {
    "no timestamps": lambda: logs.written(logs.DRIVER_PAIRS),
    "totals": lambda: logs.written(logs.NVPROF_SUMMARY),
    "no times": lambda: logs.written(logs.NVPROF_METRICS),
    "old project": logs.classic_project,
    "pytorch": lambda: FIXTURES / "stack.json.gz",
    "system": lambda: unpacked("system.sqlite", Path()),
}


def corpus_files():
    """Lists every file of the corpus. The readers' tests go through each session of those that have several."""
    if not CORPUS.is_dir():
        return []
    sources = json.loads((CORPUS / "expected.json").read_text())
    return sorted({source.partition("::")[0] for source in sources})


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """The session that each file is compared with. It is imported once, and is listed but never shown."""
    folder = tmp_path_factory.mktemp("base")
    project = ProjectFile(folder / "base.cpj")
    import_file(project, unpacked("mixed.sqlite", folder), None, Progress())
    (session,) = project.read().sessions
    return Entry(project, session)


def finish_tasks(qtbot, window):
    """Like `settle`, but without its pauses, which would add up to a second for each file."""
    QApplication.processEvents()
    while not window.tasks.idle:
        qtbot.waitSignal(window.tasks.changed, timeout=120_000).wait()
        QApplication.processEvents()


@pytest.mark.parametrize("name", [*OWN, *corpus_files()])
def test_every_view_opens_without_an_error(qtbot, open_window, base, name):
    window = open_window()
    window.workspace.set_files([base])
    failures = []
    window.tasks.failed.connect(failures.append)
    window.commands.open_sources([Source.parse(OWN[name]() if name in OWN else CORPUS / name)])
    finish_tasks(qtbot, window)
    assert window.view.entry.file != base.file
    for key in COMMON_VIEWS:
        action = window.actions_by_id[f"view.{key}"]
        assert action.isEnabled(), (key, action.statusTip())
        action.trigger()
        finish_tasks(qtbot, window)
        pane = window.view.pane
        assert pane.ready, (key, pane.placeholder.detail.text())
        assert not pane.grab().isNull()
    assert window.view.comparison.base.count() > 0
    assert failures == []
