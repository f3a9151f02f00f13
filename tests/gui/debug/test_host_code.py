"""On host code, with a real gdb in cuda-gdb's place."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from debugging import User, rows
from support import PROGRAMS, cudaprof, needs_nvcc, processes_in, wait_for

from cudaprof.debugger.plan import Breakpoint, Plan
from cudaprof.debugger.radix import Radix
from cudaprof.gui.dialogs import questions
from cudaprof.project.consent import Request
from cudaprof.project.editing import edit_plan
from cudaprof.project.file import ProjectFile

pytestmark = pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")


@pytest.fixture
def host(build_once, monkeypatch):
    monkeypatch.setenv("CUDAPROF_CUDA_GDB", "gdb")
    return build_once("host", "c++", "-g", PROGRAMS / "host.cpp")


@pytest.fixture
def user(qtbot, open_window):
    return User(qtbot, open_window())


def test_steps_and_values(user, host):
    user.start(host, at=["host.cpp:17 if i == 13"], folder=PROGRAMS)
    assert (user.line, user.value("i"), user.value("total")) == (17, "13", "156")
    user.press("step-into")
    user.press("step-over")
    assert (user.value("result"), rows(user.pane("stack").grid)) == (
        "26",
        [["twice", "host.cpp:10"], ["main", "host.cpp:17"]],
    )
    user.act("step-out", "step-over")
    user.expand("point")
    user.expand("point", "tags")
    user.act("step-over")
    assert [user.item("point", "tags", at).is_changed for at in ("[0]", "[1]")] == [True, False]
    assert user.memory("table")[:4] == ["0", "2", "6", "12"]
    user.act("debug")
    assert (user.has_ended, user.banners) == (True, ["The program ended with exit code 0."])


def test_disassembly_jumps_and_scrolls_beyond_the_program(user, host):
    code = user.start(host, at=["main"]).pane("disassembly")
    user.enter(code.go_to, "twice")
    assert next(each.text for each in code.code if each.function == "twice(int)").startswith(("push", "endbr", "sub"))
    for _ in range(16):
        code.view.verticalScrollBar().setValue(10**6)
        user.settle()
    addresses = [each.address for each in code.code]
    assert (addresses == sorted(set(addresses)), addresses[-1] - addresses[0] > 2**30) == (True, True)
    user.enter(code.go_to, "absent")
    assert user.said[-1] == 'No symbol "absent" in current context.'


def test_only_the_user_switches_the_radix(user, host, qtbot, open_window):
    def is_hexadecimal(window):
        return window.debug.debugging.radix is Radix.HEXADECIMAL and window.actions_by_id["hexadecimal"].isChecked()

    user.start(host, at=["host.cpp:17 if i >= 11"], folder=PROGRAMS).press("hexadecimal")
    assert (user.value("i"), user.item("i").is_changed) == ("0xb", False)
    others = [action.id for action in user.window.debug.actions() if action.id not in ("hexadecimal", "condition")]
    for key in [*others, "debug"]:
        if user.window.actions_by_id[key].isEnabled() and key != "debug-source":
            user.act(key)
        if user.has_ended:
            user.act("debug")
        assert is_hexadecimal(user.window), key
    user.watch("0x10 + 10", "10.5", '$_gdb_setting_str("output-radix")')
    assert (user.value("0x10 + 10"), user.value("10.5")) == ("0x1a", "10.5")
    assert user.pane("stack").threads.currentText().startswith("Host: thread 0x1")
    assert is_hexadecimal(open_window())


def test_a_bad_expression_is_explained_and_none_acts(user, host):
    user.start(host, at=["twice"]).watch("absent", "1 +", "twice(1)", '1") \n shell touch made', "value == 0")
    texts = [user.value(watch) for watch in user.debugging.plan.watches]
    assert texts[0] == 'No symbol "absent" in current context.'
    assert ("syntax error" in texts[1], "may-call-functions" in texts[2], texts[4]) == (True, True, "true")
    user.watch("value = 5")
    assert (user.said[-1].endswith("To compare, write ==."), user.value("value")) == (True, "0")
    assert not Path("made").exists()


def test_odd_paths_and_arguments_arrive_as_typed(user, host, tmp_path):
    folder = tmp_path / 'a "b" $(c), é'
    folder.mkdir()
    source = Path(shutil.copy(PROGRAMS / "host.cpp", folder / "it's.cpp"))
    assert not os.spawnlp(os.P_WAIT, "c++", "c++", "-g", source, "-o", folder / "my host")
    arguments = ["two words", "$HOME", "; touch made", "", "*", "'\"\\", "line\nbreak"]
    user.start(folder / "my host", *arguments, at=[f"{source}:17 if i == 3"])
    assert (user.line, user.window.sources.current.path) == (17, source)
    user.act("debug")
    assert user.window.output.toPlainText() == "".join(f"[{argument}]\n" for argument in arguments)


def test_a_program_that_never_stops_takes_breakpoints_pauses_and_ends(user, host, qtbot, tmp_path):
    user.start(host, "spin", waits=False)
    qtbot.waitUntil(lambda: "[spin]" in user.window.output.toPlainText(), timeout=20_000)
    user.act("pause")
    assert (user.line, user.debugging.stop.why) == (22, "Paused")
    user.window.actions_by_id["debug"].trigger()
    qtbot.wait(100)
    user.debugging.keeper.edit(lambda plan: plan.with_breakpoint(Breakpoint("host.cpp", 23)))
    qtbot.wait(300)
    assert (user.debugging.idle, processes_in(tmp_path).keys()) == (False, {"gdb", "host"})
    user.act("end-debugging")
    assert (user.has_ended, processes_in(tmp_path)) == (True, {})


@pytest.mark.parametrize("argument", ["spin", "crash"])
def test_a_dying_debugger_leaves_nothing_behind(user, host, qtbot, tmp_path, argument):
    user.start(host, argument, waits=argument == "crash")
    qtbot.waitUntil(lambda: argument in user.window.output.toPlainText(), timeout=20_000)
    assert argument == "spin" or user.banners == ["The program received SIGSEGV (Segmentation fault)."]
    os.kill(processes_in(tmp_path)["gdb"], signal.SIGKILL)
    qtbot.waitUntil(lambda: user.has_ended, timeout=20_000)
    user.settle()
    assert [text.partition(" (")[0] for text in user.banners] == ["Debugging has ended. gdb stopped unexpectedly"]
    wait_for(lambda: not processes_in(tmp_path), 5)


def test_a_missing_debugger_and_a_breakpoint_that_is_never_set(user, host, monkeypatch):
    user.start(host, "fail", at=["absent"])
    assert user.banners == [
        "The program ended with exit code 9.",
        "The breakpoint at absent was never set: not found in the code that is loaded.",
    ]
    monkeypatch.setenv("CUDAPROF_CUDA_GDB", "/absent")
    message = "CUDAPROF_CUDA_GDB names /absent, which is not a program. Point it at cuda-gdb."
    assert (user.start(host).banners[-1], user.has_ended) == (message, True)
    done = cudaprof("debug", "--", host)
    assert (done.returncode, message in " ".join(done.stderr.split()), Path("cudaprof.cpj").exists()) == (
        2,
        True,
        False,
    )


def test_the_project_keeps_the_plan_and_opening_it_starts_nothing(qtbot, open_window, host, tmp_path):
    Path("old").mkdir()
    shutil.copy(PROGRAMS / "host.cpp", "old")
    ProjectFile.named("old/p").change(lambda project: project)
    user = User(qtbot, open_window("old/p.cpj"))
    user.window.sources.open(Path("old/host.cpp"), 1)
    user.settle()
    user.window.sources.current.editor.gutter_clicked.emit(17)
    user.enter(user.pane("breakpoints").new, "twice if value < 3")
    user.watch("a && b")
    user.act("every-launch")
    user.window.close_without_asking()
    Path("old").rename("new")
    user = User(qtbot, open_window("new/p.cpj"))
    breakpoints = Breakpoint(str(tmp_path / "new/host.cpp"), 17), Breakpoint(function="twice", condition="value < 3")
    assert (user.debugging.plan, processes_in(tmp_path)) == (Plan(breakpoints, ("a && b",), True), {})


def test_what_a_project_from_elsewhere_holds_cannot_act(qtbot, open_window, host):
    acting = '$_shell("touch made")'
    ProjectFile.named("p").change(lambda project: project)
    plan = Plan((Breakpoint(function="main", condition=acting), Breakpoint(function="twice")), (acting, "value = 7"))
    edit_plan(ProjectFile.named("p"), lambda _: plan)
    Request(plan=plan).agree()
    user = User(qtbot, open_window("p.cpj")).start(host)
    assert (user.debugging.place.function, user.value("value"), Path("made").exists()) == ("twice", "0", False)
    assert "may only read" in rows(user.pane("breakpoints").grid)[0][2]


@needs_nvcc
def test_a_build_with_debug_information_is_offered(user, host, monkeypatch):
    shutil.copy(PROGRAMS / "lanes.cu", ".")
    assert not os.spawnlp(os.P_WAIT, "nvcc", "nvcc", "lanes.cu", "-o", "lanes")
    asked = []
    monkeypatch.setattr(questions, "choose", lambda _, question, *rest: asked.append(question) or "Build with -G")
    user.start("./lanes", at=["main"], waits=False).settle()
    assert asked == ["lanes has no debug information for its kernels."]
    assert (user.debugging.command.executable.name, user.line) == ("lanes-debug", 10)


def test_a_failing_condition_is_not_taken_for_true(user, host):
    user.start(host, at=["host.cpp:17 if twice(i) == 6", "host.cpp:18 if i =="], folder=PROGRAMS)
    assert any("condition cannot be evaluated. Cannot call functions" in text for text in user.banners)
    assert any("syntax error" in state.text for state in user.debugging.breakpoint_states.values())


def test_a_symbol_leads_to_its_address(user, host):
    user.start(host, at=["host.cpp:20"], folder=PROGRAMS)
    assert user.memory("point", type="float")[:2] == ["1.5", "2.5"]
    user.watch("&total")
    code = user.pane("disassembly")
    user.enter(code.go_to, "total")
    assert int(user.value("&total"), 16) in [each.address for each in code.code]
