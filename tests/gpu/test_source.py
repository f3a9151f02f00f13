import os
import shutil
from pathlib import Path

import pytest
from support import PROGRAMS, act, edit, notes, settle

from cudaprof.gui.editor.settings_dialog import BuildSettingsDialog
from cudaprof.project.file import ProjectFile

pytestmark = [pytest.mark.gpu, pytest.mark.alone]


def test_an_edit_that_is_saved_changes_both_lines(qtbot, open_window):
    def measured(sessions):
        qtbot.waitUntil(
            lambda: len(window.workspace.project.sessions) == sessions and not window.profile.recorder.running,
            timeout=40_000,
        )
        settle(qtbot, window)
        if folder := os.environ.get("SCREENSHOTS"):
            window.grab().save(f"{folder}/lens-{sessions}.png")
        return notes(page, 8)

    shutil.copyfile(PROGRAMS / "kernels.cu", "kernels.cu")
    ProjectFile.named("p").change(lambda project: project)
    window = open_window("p.cpj", "kernels.cu")
    page = window.sources.current
    assert notes(page, 8)[0] == "○ Runtime not measured: no session is chosen"
    act(qtbot, window, "build-settings")
    (dialog,) = window.findChildren(BuildSettingsDialog)
    dialog.run_after_build.setChecked(True)
    dialog._finish()
    before = measured(1)
    edit(page, "a[(i * 32LL) % n]", "a[i]")
    assert notes(page, 8)[0].startswith("○ Runtime older than the source")
    act(qtbot, window, "save")
    after = measured(2)
    print(*before, *after, sep="\n")
    assert (window.banners.texts, "a[i];" in Path("kernels.cu").read_text()) == ([], True)
    for old, new in zip(before[:2], after[:2], strict=True):
        assert (old != new, "○" in old + new) == (True, False)
