from pathlib import Path

from support import act, edit

from cudaprof.gui.dialogs import questions
from cudaprof.gui.editor.drafts import Draft, read_draft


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
