import os
import shutil

from PySide6.QtCore import Qt
from support import PROGRAMS, act, column_texts, needs_nvcc, notes, settle, show

from cudaprof.gui.occupancy.calculator import OccupancyDialog


def click_note(qtbot, page, line, row):
    top = next(visible.top for visible in page.editor.visible_lines() if visible.number == line)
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
