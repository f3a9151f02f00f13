import shutil
from pathlib import Path

from support import PROGRAMS, act, edit, needs_nvcc, notes, settle

from cudaprof.gui.dialogs import questions
from cudaprof.gui.editor.settings_dialog import BuildSettingsDialog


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
    assert "void tile<64>(float*)" in header.go_to.completer().model().stringList()
    Path("tile.cuh").write_text("\n" + Path("tile.cuh").read_text().replace("[N]", "[N + 64]"))
    qtbot.waitUntil(lambda: "512 B shared" in "".join(notes(header, 5)), timeout=60_000)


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
