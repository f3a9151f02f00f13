from dataclasses import replace

from PySide6.QtWidgets import QDialogButtonBox, QLabel

from cudaprof.collector.settings import Settings
from cudaprof.gui.dialogs.settings import SettingsDialog
from cudaprof.project.file import ProjectFile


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
