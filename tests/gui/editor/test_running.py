from pathlib import Path

from support import act, edit, needs_nvcc, notes, settle

from cudaprof.collector.options.catalogue import COUNTERS, COUNTERS_TAKE
from cudaprof.gui.dialogs.settings import SettingsDialog
from cudaprof.gui.editor.build_plan import BuildPlan
from cudaprof.project.file import ProjectFile


@needs_nvcc
def test_run_after_build_records_the_program_with_counters(qtbot, open_window, scripted):
    Path("k.cu").write_text('extern "C" __global__ void k(float* p) { *p = 1; }\n')
    ProjectFile.named("p").change(lambda project: project)
    window = open_window("p.cpj")
    act(qtbot, window, "settings")
    (dialog,) = window.findChildren(SettingsDialog)
    dialog.program.setText(scripted)
    dialog.arguments.setText("init launch:k:2:70 sync")
    dialog.options[COUNTERS].sets["memory"].setChecked(True)
    dialog.options[COUNTERS_TAKE].widget.setValue(1)
    dialog._finish(start=False)
    BuildPlan(archs="sm_80", run_after_build=True, command="touch built").remember(
        Path("k.cu").resolve(), window.preferences
    )
    window.sources.open(Path("k.cu"))
    settle(qtbot, window)
    assert not Path("built").exists()
    edit(page := window.sources.current, "1", "2")
    act(qtbot, window, "save")
    qtbot.waitUntil(lambda: "SM 70%" in notes(page, 1)[0], timeout=60_000)
    assert (notes(page, 1)[0][:24], Path("built").exists()) == ("✔ Runtime 70.0 µs × 2 · ", True)
    assert str(window.view.entry.session.settings.counting) == "memory, in one launch of each kernel"
