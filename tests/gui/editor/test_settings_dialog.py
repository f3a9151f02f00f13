from pathlib import Path

from cudaprof.gui.editor.build_plan import BuildPlan
from cudaprof.gui.editor.settings_dialog import BuildSettingsDialog


def test_the_arguments_are_checked_only_while_they_can_be_edited(qtbot, open_window):
    dialog = BuildSettingsDialog(open_window(), Path("app.cu").absolute(), BuildPlan(arguments="it's"))
    dialog._finish()
    assert "The arguments cannot be split" in dialog.errors.texts[0]

    dialog.command.setText("make")
    assert not dialog.arguments.isEnabled()
    with qtbot.waitSignal(dialog.accepted):
        dialog._finish()
    assert (dialog.plan.command, dialog.plan.arguments) == ("make", "it's")
