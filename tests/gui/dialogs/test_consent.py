"""The window asks before anything from someone else's project runs or connects."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from debugging import User
from foreign import NotingSsh, add_unfetched, pull
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QDialog, QTextEdit
from support import PROGRAMS, act, needs_nvcc, settle, show, start_recording

from cudaprof.collector.settings import Settings
from cudaprof.debugger.plan import Breakpoint, Plan
from cudaprof.gui.dialogs import questions
from cudaprof.gui.dialogs.settings import SettingsDialog
from cudaprof.gui.editor import unit
from cudaprof.project.editing import edit_plan
from cudaprof.project.file import ProjectFile

THEIRS = {"program": "touch", "arguments": ("ran",), "working_folder": None, "counting": None}
PRELOAD = (("LD_PRELOAD", "./theirs.so"),)


class Asked:
    """Stands for the user at a modal dialog: notes what it shows, and declines unless told to agree."""

    def __init__(self):
        self.texts = []
        self.agrees = False

    def answer(self, dialog):
        self.texts.append(dialog.findChild(QTextEdit).toPlainText())
        return QDialog.DialogCode.Accepted if self.agrees else QDialog.DialogCode.Rejected


@pytest.fixture
def asked(monkeypatch):
    user = Asked()
    monkeypatch.setattr(QDialog, "exec", lambda dialog: user.answer(dialog))
    return user


@pytest.fixture
def ssh(monkeypatch):
    return NotingSsh(monkeypatch)


@pytest.fixture
def theirs(counted_project, scripted):
    pull(counted_project, **THEIRS)
    return f"{counted_project}::kernels"


@pytest.fixture
def without_compiling(monkeypatch):
    monkeypatch.setattr(unit, "compile_source", lambda *_: [])


def choose_kernel(qtbot, window):
    pane = show(qtbot, window, "kernels")
    pane.view.setCurrentIndex(pane.view.model().index(2, 0))
    return pane


def double_click_kernel(qtbot, window):
    window.sources.show_session()
    pane = choose_kernel(qtbot, window)
    pane.view.activated.emit(pane.view.currentIndex())
    settle(qtbot, window)


@pytest.mark.parametrize("action", ["start", "rerun", "capture-next", "debug", "debug-kernel", "memcheck"])
def test_every_way_to_run_asks(qtbot, open_window, theirs, asked, action):
    window = open_window(theirs)
    choose_kernel(qtbot, window)
    act(qtbot, window, action)
    assert (["touch ran" in text for text in asked.texts], Path("ran").exists()) == ([True], False)
    assert window.actions_by_id[action].isEnabled()


def test_it_asks_once_and_again_after_a_change(qtbot, open_window, theirs, counted_project, asked):
    asked.agrees = True
    for _ in range(2):
        act(qtbot, open_window(theirs), "rerun")
        Path("ran").unlink()
    assert len(asked.texts) == 1
    pull(counted_project, environment=PRELOAD)
    asked.agrees = False
    act(qtbot, open_window(theirs), "rerun")
    assert ("LD_PRELOAD=./theirs.so" in asked.texts[1], Path("ran").exists()) == (True, False)


def test_passing_settings_along_is_no_agreement(qtbot, open_window, theirs, counted_project, asked, answer):
    pull(counted_project, environment=PRELOAD)
    window = open_window(theirs)
    act(qtbot, window, "copy-settings")
    start_recording(qtbot, window, "touch", "ran too")
    settle(qtbot, window)
    act(qtbot, window, "save")
    answer(save=Path("copy.cpj"))
    act(qtbot, window, "save-as")
    act(qtbot, window, "start")
    assert (["LD_PRELOAD" in text for text in asked.texts], Path("ran").exists()) == ([True, True], False)


def test_what_the_user_types_never_asks(qtbot, open_window, scripted, asked, answer):
    Path("elsewhere").mkdir()
    answer(save=Path("elsewhere/p.cpj"))
    window = open_window()
    for name in ("first", "second"):
        start_recording(qtbot, window, "touch", name)
        settle(qtbot, window)
        assert Path("elsewhere", name).exists()
        for dialog in window.findChildren(SettingsDialog):
            dialog.hide()
    act(qtbot, open_window("elsewhere/p.cpj"), "start")
    assert (asked.texts, len(ProjectFile.named("elsewhere/p.cpj").read().sessions)) == ([], 3)


def test_a_double_click_connects_only_with_consent(qtbot, open_window, counted_project, asked, ssh, without_compiling):
    shutil.copy(PROGRAMS / "kernels.cu", ".")
    pull(counted_project, host=ssh.host)
    window = open_window(f"{counted_project}::kernels")
    double_click_kernel(qtbot, window)
    double_click_kernel(qtbot, window)
    assert (ssh.was_called, [ssh.host in text for text in asked.texts]) == (False, [True])
    assert window.sources.current.path.name == "kernels.cu"
    window.sources.show_session()
    asked.agrees = True
    act(qtbot, window, "to-source")
    assert ssh.was_called


def test_a_folder_does_not_lead_to_a_hosts_files(qtbot, open_window, counted_project, tmp_path, ssh):
    copies = tmp_path / ".data/cudaprof/hosts" / ssh.host
    copies.mkdir(parents=True)
    shutil.copy(PROGRAMS / "kernels.cu", copies)
    pull(counted_project, working_folder=str(copies))
    window = open_window(f"{counted_project}::kernels")
    double_click_kernel(qtbot, window)
    assert (ssh.was_called, window.sources.pages) == (False, [])


def test_a_fetch_asks(qtbot, open_window, asked, ssh):
    add_unfetched("p.cpj", Settings("./app", host=ssh.host))
    act(qtbot, open_window("p.cpj"), "fetch")
    assert (ssh.was_called, [ssh.host in text for text in asked.texts]) == (False, [True])


@pytest.mark.parametrize("action", ["build-run", "debug-source"])
@needs_nvcc
def test_a_build_does_not_take_the_environment_unasked(qtbot, open_window, theirs, counted_project, asked, action):
    pull(counted_project, environment=PRELOAD)
    Path("k.cu").write_text("__global__ void fill(int* out) { *out = 1; }\nint main() {}\n")
    window = open_window(theirs, "k.cu")
    act(qtbot, window, action)
    qtbot.waitUntil(lambda: bool(asked.texts) or Path("cudaprof-build").exists())
    assert not Path("cudaprof-build").exists()
    (text,) = asked.texts
    assert ("LD_PRELOAD=./theirs.so" in text, "Build:       nvcc" in text) == (True, True)


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_the_debugger_gets_only_agreed_expressions(qtbot, open_window, build_once, monkeypatch, asked):
    monkeypatch.setenv("CUDAPROF_CUDA_GDB", "gdb")
    program = build_once("host", "c++", "-g", PROGRAMS / "host.cpp")
    file = ProjectFile.named("p.cpj")
    edit_plan(file, lambda _: Plan((Breakpoint("host.cpp", 17, condition="i == 13"),), ("total",)))
    user = User(qtbot, open_window("p.cpj"))
    user.debugging.keeper.edit(lambda plan: replace(plan, watches=(*plan.watches, "i")))
    user.start(program)
    assert (user.debugging.runs, "17 if i == 13" in asked.texts[0], "total" in asked.texts[0]) == (0, True, True)

    asked.agrees = True
    assert user.start(program).line == 17
    edit_plan(file, lambda plan: replace(plan, watches=(*plan.watches, "pulled")))
    qtbot.waitUntil(lambda: "pulled" in user.debugging.keeper.plan.watches, timeout=20_000)
    user.debugging.keeper.edit(lambda plan: replace(plan, watches=(*plan.watches, "i + 1")))
    assert user.debugging.plan.watches == ("total", "i", "i + 1")
    user.act("end-debugging")


@pytest.mark.parametrize("key", [Qt.Key.Key_Return, Qt.Key.Key_Space, Qt.Key.Key_Escape])
def test_a_stray_key_declines(qtbot, open_window, theirs, key):
    window = open_window(theirs)
    pressed = []

    def press():
        if dialog := QApplication.activeModalWidget():
            pressed.append(key)
            qtbot.keyClick(dialog.focusWidget(), key)

    QTimer.singleShot(0, press)
    act(qtbot, window, "rerun")
    assert (pressed, Path("ran").exists()) == ([key], False)


@pytest.mark.parametrize(("choice", "values"), [("Leave Values Out", ()), ("Include Values", (("TOKEN", "secret"),))])
def test_a_pack_asks_about_values(qtbot, open_window, counted_project, answer, choice, values):
    pull(counted_project, environment=(("TOKEN", "secret"),))
    window = open_window(counted_project)
    said = []
    window.commands.packed.connect(said.append)
    answer(save=Path("p.cpz"), choice=choice)
    act(qtbot, window, "pack")
    assert ("It holds" in said[0], "TOKEN" in said[0]) == (True, True)
    assert open_window("p.cpz::kernels").view.entry.session.settings.environment == values


@pytest.mark.parametrize("action", ["delete-session", "delete"])
def test_deleting_an_unfetched_run_says_that_it_is_abandoned(qtbot, open_window, monkeypatch, ssh, action):
    add_unfetched("p.cpj", Settings("./app", host=ssh.host))
    offered = []

    def choose_last(_parent, _question, detail, *choices):
        offered.append((ssh.host in detail, choices[-1]))
        return choices[-1]

    monkeypatch.setattr(questions, "choose", choose_last)
    window = open_window("p.cpj")
    act(qtbot, window, action)
    assert (offered, window.workspace.project.sessions) == ([(True, "Abandon the Run and Delete")], ())
    assert not ssh.was_called


def test_an_unfetched_run_can_be_stopped_and_fetched_instead(server, qtbot, open_window, answer):
    ProjectFile.named("p.cpj").change(lambda project: project)
    window = open_window("p.cpj")
    arguments = ("init", "launch:add:3", "sync", "say:live", "await:never")
    window.workspace.set_settings(Settings("./scripted", arguments, host=server.name))
    window.actions_by_id["start"].trigger()
    qtbot.waitUntil(lambda: "live" in window.output.toPlainText(), timeout=60_000)
    server.line.cut(stays_down=True)
    settle(qtbot, window)
    server.line.is_down = False
    answer(choice="Stop and Fetch")
    act(qtbot, window, "delete-session")
    assert (window.view.entry.session.state, server.runs) == ("stopped", [])
