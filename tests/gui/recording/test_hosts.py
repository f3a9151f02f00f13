import shutil
import subprocess
from pathlib import Path

import pytest
from debugging import User
from PySide6.QtCore import Qt
from support import PROGRAMS, ROOT, act, cudaprof, edit, needs, needs_nvcc, notes, processes_in, settle, wait_for

from cudaprof.collector.settings import Settings
from cudaprof.debugger.plan import Breakpoint
from cudaprof.gui.debug.launching import Target
from cudaprof.gui.dialogs.settings import SettingsDialog
from cudaprof.gui.editor.build_plan import BuildPlan
from cudaprof.gui.editor.running import build_to_run
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile
from cudaprof.sessions.host_sources import files_on_host
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import SourcePaths, shown_path


def test_start_fetch_and_stop_without_a_driver(server, qtbot, open_window):
    ProjectFile.named("p.cpj").change(lambda project: project)
    window = open_window("p.cpj")
    window.actions_by_id["settings"].trigger()
    dialog = window.findChild(SettingsDialog)
    dialog.program.setText("./scripted")
    dialog.arguments.setText("init launch:add:3 sync say:live await:never")
    assert not dialog.start.isEnabled()
    dialog.host.setText(server.name)
    qtbot.mouseClick(dialog.start, Qt.MouseButton.LeftButton)
    qtbot.waitUntil(lambda: "live" in window.output.toPlainText(), timeout=20_000)
    server.line.cut(stays_down=True)
    settle(qtbot, window)
    assert window.view.entry.session.state == f"on {server.name}"
    server.line.is_down = False
    window.actions_by_id["fetch"].trigger()
    act(qtbot, window, "stop")
    assert (window.view.entry.session.state, window.view.subject.totals.record(0)["calls"]) == ("stopped", 3)


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
@pytest.mark.parametrize("is_mapped", [False, True])
def test_the_debugger_runs_on_the_host(server, qtbot, open_window, is_mapped):
    shutil.copy(PROGRAMS / "host.cpp", server.home)
    subprocess.run(["c++", "-g", "host.cpp", "-o", "app"], cwd=server.home, check=True)
    user, mapping = User(qtbot, open_window()), ((str(server.home), str(PROGRAMS)),) * is_mapped
    place = Breakpoint(str(PROGRAMS / "host.cpp") if is_mapped else "host.cpp", 21)
    user.debugging.keeper.edit(lambda plan: plan.with_breakpoint(place))
    settings = Settings("./app", ("spin", "it's $HOME"), host=server.name, source_map=mapping)
    Request(settings).agree()
    user.window.debug.debug(Target(settings))
    user.settle()
    shown = str(PROGRAMS / "host.cpp") if is_mapped else f"{server.name}:{server.home}/host.cpp"
    assert (user.line, user.value("total"), shown_path(user.window.sources.current.path)) == (21, "380", shown)
    qtbot.waitUntil(lambda: "[spin]\n[it's $HOME]\n" in user.window.output.toPlainText())
    user.window.actions_by_id["debug"].trigger()
    user.act("pause", "end-debugging")
    wait_for(lambda: not processes_in(server.home))


@needs("tar", "xz")
def test_the_memory_check_runs_on_the_host(server):
    double = f"CUDAPROF_COMPUTE_SANITIZER={ROOT / 'tests/doubles/compute-sanitizer'}"
    done = cudaprof("check", "--host", server.name, "-e", double, "--format", "csv", "--", "/bin/true", "beyond")
    assert (done.returncode, f"{server.name}:{PROGRAMS}/faults.cu" in done.stdout) == (1, True), done.stderr


@needs_nvcc
def test_the_lens_edits_and_builds_on_the_host(server, qtbot, open_window):
    (source := server.home / "app.cu").write_text(
        '#include "size.h"\n__global__ void fill(int* out) {\n  __shared__ int tile[SIZE];\n'
        "  tile[*out] = 1;\n  *out = tile[out[1]];\n}\n"
    )
    (server.home / "size.h").write_text("#define SIZE 8\n")
    window = open_window(f"{server.name}:app.cu")
    page = window.sources.current
    assert "32 B" in " ".join(notes(page, 2))
    edit(page, "SIZE]", "SIZE * 2]")
    act(qtbot, window, "save")
    assert ("SIZE * 2]" in source.read_text(), "64 B" in " ".join(notes(page, 2))) == (True, True)
    script = Settings("python", host=server.name)
    Request(script).agree()
    assert files_on_host("fill(int*)", script, Progress()) == [page.path]

    source.write_text("int main() {}\n")
    edit(page, "* 2]", "* 3]")
    act(qtbot, window, "save")
    assert (source.read_text(), "* 3]" in Path(f"{source}.yours").read_text()) == ("int main() {}\n", True)
    settings = build_to_run(page.path, BuildPlan(archs="sm_90"), None, Progress())
    assert (settings.host, settings.program) == (server.name, str(server.home / "cudaprof-build/app"))
    assert Path(settings.program).is_file()


def test_the_longest_mapping_counts(tmp_path):
    paths = SourcePaths(None, (("/work", str(tmp_path / "a")), ("/work/lib", str(tmp_path / "b"))))
    assert [paths.here(each) for each in ("/work/x.cu", "/work/lib/y.h", "/workshop/z")] == [
        *(tmp_path / "a/x.cu", tmp_path / "b/y.h", Path("/workshop/z"))
    ]
    assert paths.there(tmp_path / "b/y.h") == "/work/lib/y.h"
