import os
import shutil
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from support import PROGRAMS, act, column_texts, edit, needs_nvcc, notes, settle, show

from cudaprof.collector.options.catalogue import COUNTERS, COUNTERS_TAKE
from cudaprof.gui.dialogs import questions
from cudaprof.gui.dialogs.settings import SettingsDialog
from cudaprof.gui.editor import unit
from cudaprof.gui.editor.drafts import Draft, read_draft
from cudaprof.gui.editor.settings_dialog import BuildSettingsDialog
from cudaprof.gui.occupancy.calculator import OccupancyDialog
from cudaprof.project.file import ProjectFile


@pytest.fixture
def without_compiling(monkeypatch):
    monkeypatch.setattr(unit, "compile_source", lambda *_: [])


def click_note(qtbot, page, line, row):
    top = next(top for block, top, _ in page.editor.visible_lines() if block.blockNumber() + 1 == line)
    at = page.editor.notes[line].rects[row].translated(0, top).center()
    qtbot.mouseClick(page.editor.viewport(), Qt.MouseButton.LeftButton, pos=at)


@needs_nvcc
def test_a_double_click_leads_from_a_kernel_to_its_lines_and_its_code(qtbot, open_window, counted_project):
    os.utime(shutil.copy(PROGRAMS / "kernels.cu", "."), (1e9, 1e9))
    window = open_window(f"{counted_project}::kernels")
    pane = show(qtbot, window, "kernels")
    assert column_texts(pane, "bound") == ["memory", "memory", "memory", "compute", "latency"]
    pane.view.setCurrentIndex(pane.view.model().index(2, 0))
    pane.view.activated.emit(pane.view.currentIndex())
    settle(qtbot, window)
    page = window.sources.current
    assert (page.path.name, page.editor.line) == ("kernels.cu", 8)
    assert notes(page, 8)[:2] == [
        "▲ Runtime 200 µs × 5 · SM 5% · occupancy 86% · memory 2,887 GB/s · memory-bound",
        "✔ Static 18 registers · 0 B shared · max. occupancy 100% at 256 threads",
    ]
    assert [note[:9] for note in notes(page, 4)] == ["void add<", "✔ Runtime", "✔ Static "] * 2
    assert [line for line in page.overlay.lenses if "optimised away" in notes(page, line)[1]] == [17]

    sass, ptx = page.code.views["sass"], page.code.views["ptx"]
    sass.choose(next(at for at, row in enumerate(sass.rows) if "FFMA" in row.text))
    assert (
        page.editor.line,
        "fma.rn.f32" in ptx.rows[max(ptx.marked - {0}, key=lambda at: "fma" in ptx.rows[at].text)].text,
    ) == (14, True)
    act(qtbot, window, "calculator")
    (calculator,) = window.findChildren(OccupancyDialog)
    assert [box.value() for box in calculator.values.values()] == [256, 10, 0, 0]
    calculator.values["registers"].setValue(56)
    assert (calculator.curves["registers"].now, calculator.grab().isNull()) == ((56, 50), False)
    assert "At 48 registers, occupancy rises to 62.5%" in calculator.answer.text()

    qtbot.keyClicks(page.go_to, "dead\r")
    assert (page.editor.line, page.editor.mark_of(19).word, page.editor.mark_of(19).dimmed) == (17, "removed", True)
    click_note(qtbot, page, 17, -1)
    settle(qtbot, window)
    assert not page.editor.mark_of(19).dimmed
    assert any(row.function == "_Z4deadPf" and ("FFMA" in row.text or "FMUL" in row.text) for row in sass.rows)

    page.editor.go_to(1)
    page.editor.insertPlainText("\n\n")
    assert notes(page, 10)[0].startswith("○ Runtime older than the source: 200 µs")
    act(qtbot, window, "undo")
    assert notes(page, 8)[0].startswith("▲ Runtime")
    window.tree.select(window.workspace.project.session("torch").id)
    settle(qtbot, window)
    assert notes(page, 8)[0] == '○ Runtime not measured: it did not run in "torch"'


@needs_nvcc
def test_settings_errors_headers_and_other_editors(qtbot, open_window, tmp_path):
    for name in ("resources.cu", "tile.cuh"):
        shutil.copy(PROGRAMS / name, name)
    window = open_window("resources.cu")
    page = window.sources.current
    assert (notes(page, 8), page.problems.count()) == (['✖ Error identifier "SCALE" is undefined'], 1)

    act(qtbot, window, "build-settings")
    (dialog,) = window.findChildren(BuildSettingsDialog)
    dialog.archs.setText("hopper")
    dialog._finish()
    assert "is no architecture" in dialog.errors.texts[0]
    dialog.archs.setText("9.0")
    dialog.defines.setPlainText("SCALE=2")
    dialog.keep_cubin.setChecked(True)
    dialog._finish()
    settle(qtbot, window)
    assert page.kept.text() == f"Kept: {tmp_path}/cudaprof-build/resources.sm_90.cubin"
    assert [path.name for path in Path("cudaprof-build").iterdir()] == ["resources.sm_90.cubin"]
    assert (notes(page, 8)[0], notes(page, 16)[1][:8]) == ("○ Runtime not measured: no session is chosen", "✖ Static")

    page.show_symbol("void tile<64>(float*)")
    settle(qtbot, window)
    header = window.sources.current
    assert (header.path.name, header.unit, header.editor.line) == ("tile.cuh", page.unit, 5)
    assert (notes(header, 4)[0], "256 B shared" in notes(header, 4)[2]) == ("void tile<64>(float*)", True)
    Path("tile.cuh").write_text("\n" + Path("tile.cuh").read_text().replace("[N]", "[N + 64]"))
    qtbot.waitUntil(lambda: "512 B shared" in "".join(notes(header, 5)), timeout=60_000)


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
    unit.BuildPlan(archs="sm_80", run_after_build=True, command="touch built").remember(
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


def test_a_save_changes_nothing_but_the_edit(qtbot, open_window, without_compiling):
    before = "\ufeff// \U0001f600\u00a0x\r\n".encode() + b"// caf\xe9\r\n\tint old;\r\n"
    Path("real.cu").write_bytes(before)
    Path("real.cu").chmod(0o750)
    Path("k.cu").symlink_to("real.cu")
    window = open_window("k.cu")
    page = window.sources.current
    act(qtbot, window, "find")
    qtbot.keyClicks(page.find_bar.field, "OLD;")
    qtbot.keyClicks(page.editor, "young;\r")
    act(qtbot, window, "save")
    assert Path("k.cu").read_bytes() == before.replace(b"old;", b"young;\r\n\t")
    assert (Path("k.cu").is_symlink(), Path("k.cu").stat().st_mode & 0o777, window.isWindowModified()) == (
        True,
        0o750,
        False,
    )


def test_unsaved_edits_outlast_another_editor_a_failed_save_and_a_kill(
    qtbot, open_window, without_compiling, monkeypatch
):
    Path("k.cu").write_text("one\n")
    window = open_window("k.cu")
    edit(page := window.sources.current, "one", "mine")
    Path("k.cu").write_text("theirs\n")
    monkeypatch.setattr(questions, "choose", lambda *_: None)
    for action in ("save", "close", "quit"):
        act(qtbot, window, action)
    assert (page.document.text, Path("k.cu").read_text(), window.isVisible()) == ("mine\n", "theirs\n", True)
    assert "Another program has changed" in page.banners.texts[0]

    monkeypatch.setattr(questions, "choose", lambda *asked: asked[3])
    Path("k.cu").chmod(0o444)
    act(qtbot, window, "close")
    assert (window.sources.current, "read-only" in window.banners.texts[-1]) == (page, True)
    qtbot.waitUntil(lambda: read_draft(page.document.file) == Draft("mine\n", is_overtaken=True))

    second = open_window("k.cu")
    assert (second.sources.current.document.text, second.isWindowModified()) == ("mine\n", True)
    assert second.sources.current.document.is_overtaken
    act(qtbot, second, "reload")
    assert second.sources.current.document.text == "theirs\n"
    act(qtbot, second, "undo")
    assert second.sources.current.document.text == "mine\n"


def test_nothing_is_discarded_by_a_quit_that_is_cancelled(qtbot, open_window, without_compiling, monkeypatch):
    for name in ("a.cu", "b.cu"):
        Path(name).write_text("one")
    window = open_window("a.cu", "b.cu")
    for page in window.sources.pages:
        edit(page, "one", "two")
    answers = iter(["Discard", None])
    monkeypatch.setattr(questions, "choose", lambda *_: next(answers))
    act(qtbot, window, "quit")
    assert (window.isVisible(), len(window.sources.unsaved)) == (True, 2)


def test_a_kernel_without_a_source_leads_to_the_timeline_and_has_a_roofline(qtbot, open_window, counted_project):
    window = open_window(f"{counted_project}::torch")
    pane = show(qtbot, window, "roofline-plot")
    pane.grab()
    at = pane.figure.centre_of(pane.figure.dots[0]).toPoint()
    assert dict(pane.view.hit(at.toPointF()).facts)["Arithmetic"] == "FP32"
    qtbot.mouseClick(pane.view.drawing, Qt.MouseButton.LeftButton, pos=at)
    qtbot.mouseDClick(pane.view.drawing, Qt.MouseButton.LeftButton, pos=at)
    settle(qtbot, window)
    assert (window.sources.current, window.view.visited.current) == (None, "timeline")
