from dataclasses import replace

from PySide6.QtWidgets import QDialogButtonBox, QLabel
from support import show

from cudaprof.collector.settings import Settings
from cudaprof.gui.dialogs.settings import SettingsDialog
from cudaprof.project.file import ProjectFile
from cudaprof.sessions.importing import import_file
from cudaprof.system.progress import Progress


def test_across_sessions_goes_on_past_a_damaged_one(qtbot, open_window, mixed_sqlite):
    file = ProjectFile.named("p")
    sessions = [import_file(file, mixed_sqlite, name, Progress()) for name in ("a", "b", "c")]
    (table,) = file.session_folder(sessions[1].id).glob("1/kernels/*")
    table.write_bytes(table.read_bytes()[:-9])
    window = open_window("p.cpj")
    figure = show(qtbot, window, "trend-plot").figure
    first, damaged, last = map(figure.bar, range(3))
    assert (damaged.value, damaged.text) == (None, "cannot be read")
    assert first.value == last.value > 0


def test_the_settings_ask_for_a_value_that_a_pack_left_out(open_window):
    settings = Settings("train", ("--key=<value of TOKEN>",), withheld=("TOKEN", "UNWANTED"))
    ProjectFile.named("p").change(lambda project: replace(project, settings=settings))
    window = open_window("p.cpj")
    window.actions_by_id["settings"].trigger()
    dialog = window.findChild(SettingsDialog)
    assert dialog.environment.toPlainText() == "TOKEN\nUNWANTED"
    ok = dialog.findChild(QDialogButtonBox).button(QDialogButtonBox.StandardButton.Ok)
    ok.click()
    assert any("lacks the value of TOKEN" in label.text() for label in dialog.findChildren(QLabel))
    dialog.environment.setPlainText("TOKEN=mine")
    ok.click()
    given = window.workspace.settings
    assert (given.arguments, given.environment, given.withheld) == (("--key=mine",), (("TOKEN", "mine"),), ())
