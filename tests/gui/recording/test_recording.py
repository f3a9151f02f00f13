import shutil

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication
from support import calls_by_name, column_texts, settle, show, start_recording

import cudaprof
from cudaprof.collector.settings import Collector, Settings
from cudaprof.gui.dialogs.settings import SettingsDialog
from cudaprof.gui.panes.output_pane import OutputPane
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Project
from cudaprof.trace.selection import Selection

NO_DRIVER = "Unable to load cuda library. CUDA Visual Profiler device features will be disabled."


def test_start_records_live_and_ends_on_the_tables_which_reopen_after_a_move(
    qtbot, scripted, open_window, answer, tmp_path
):
    answer(save=tmp_path / "here/p.cpj")
    window = open_window()
    start_recording(qtbot, window, scripted, "init launch:k:12 sync 'say:half way' await:go say:done")
    qtbot.waitUntil(
        lambda: "half way" in window.output.toPlainText() and "12 kernels" in window.live.page.notice.title.text(),
        timeout=60_000,
    )
    assert [window.actions_by_id[key].isEnabled() for key in ("start", "stop", "open")] == [False, True, False]

    (tmp_path / "here/go").touch()
    settle(qtbot, window)
    assert window.view.pane.view.isVisible()
    assert (column_texts(show(qtbot, window, "summary"), "calls"), window.output.toPlainText()) == (
        ["12"],
        "half way\ndone\n",
    )
    assert (window.isWindowModified(), window.banners.texts) == (False, [])
    window.close()

    window = open_window(shutil.move(tmp_path / "here", tmp_path / "the [other] place='1'") / "p.cpj")
    assert (column_texts(show(qtbot, window, "summary"), "calls"), window.workspace.settings.program) == (
        ["12"],
        scripted,
    )


@pytest.mark.parametrize("how", ["stop", "quit"])
def test_stopping_keeps_everything(qtbot, scripted, open_window, answer, tmp_path, how):
    answer(save=tmp_path / "p.cpj", choice="Stop and Quit")
    window = open_window()
    start_recording(qtbot, window, scripted, "init launch:k:12 sync say:ready sleep:200000")
    qtbot.waitUntil(lambda: "ready" in window.output.toPlainText(), timeout=60_000)
    window.actions_by_id[how].trigger()
    qtbot.waitUntil(lambda: not window.profile.recorder.running, timeout=60_000)
    profile = cudaprof.open("p.cpj")
    assert (calls_by_name(profile), profile.complete, window.isHidden()) == ({"k": 12}, True, how == "quit")


def test_a_program_that_cannot_start_is_reported_without_a_modal_box(qtbot, scripted, open_window, answer, tmp_path):
    answer(save=tmp_path / "p.cpj")
    window = open_window()
    start_recording(qtbot, window, "./absent")
    settle(qtbot, window)
    assert window.banners.texts[0].startswith("No such program: ./absent")
    assert window.actions_by_id["start"].isEnabled()


def test_without_a_driver_device_actions_say_why_and_the_rest_works(no_driver, open_window, mixed_sqlite):
    window = open_window(mixed_sqlite)
    start = window.actions_by_id["start"]
    assert (window.driver_notice.text(), QApplication.activeModalWidget()) == (NO_DRIVER, None)
    assert (start.isEnabled(), NO_DRIVER in start.toolTip()) == (False, True)
    assert window.view.header.totals.text().startswith("43 kernels in 91.2 µs")


def test_the_dialog_holds_every_setting(qtbot):
    selection = Selection(1.5, 2.25, "step", True, 10, 20)
    settings = Settings(
        *("./a b", ("x y", "it's", ""), "/w", (("A", "1=2"), ("B", "")), Collector.NSYS, 60, 3, True),
        stacks=False,
        memory=False,
        selection=selection,
    )
    dialog = SettingsDialog(None, settings, "first", Project(), "", "", {})
    qtbot.addWidget(dialog)
    qtbot.mouseClick(dialog.start, Qt.MouseButton.LeftButton)
    assert (dialog.settings, dialog.session_name, dialog.start_wanted) == (settings, "first", True)
    assert dialog.settings is not settings


@pytest.mark.parametrize(
    ("field", "text", "words"), [("program", "", "Name the program"), ("arguments", "'open", "quotation")]
)
def test_the_dialog_stays_open_on_a_mistake(qtbot, field, text, words):
    dialog = SettingsDialog(None, Settings("app"), None, Project(), "", "", {})
    qtbot.addWidget(dialog)
    getattr(dialog, field).setText(text)
    qtbot.mouseClick(dialog.start, Qt.MouseButton.LeftButton)
    assert (dialog.start_wanted, words in dialog.errors.texts[0]) == (False, True)


def test_changed_settings_are_saved_or_discarded_on_closing(qtbot, open_window, answer):
    file = ProjectFile.named("p")
    file.change(lambda project: project)
    window = open_window(file.path)
    window.workspace.set_settings(Settings("app"))
    window.close()
    assert (window.isWindowModified(), window.isVisible()) == (True, True)
    answer(choice="Save")
    window.close()
    qtbot.waitUntil(window.isHidden)
    assert file.read().settings == Settings("app")


def test_output_is_shown_as_a_terminal_would(qtbot):
    pane = OutputPane()
    qtbot.addWidget(pane)
    for piece in ("\x1b[31m<b>red</b>\x1b[0m\r\n10%\r", "50%", "\r100%\n", "end"):
        pane.add_output(piece)
    assert pane.toPlainText() == "<b>red</b>\n100%\nend"


def test_a_collector_that_the_machine_cannot_serve_is_disabled_and_says_why(qtbot):
    dialog = SettingsDialog(None, None, None, Project(), "", "", {Collector.CUPTI: "Too old."})
    qtbot.addWidget(dialog)
    assert (dialog.collector.model().item(0).isEnabled(), dialog.collector.currentData()) == (False, "nsys")
    assert dialog.unavailable.text() == "cudaprof (CUPTI) is disabled: Too old."
