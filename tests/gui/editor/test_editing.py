from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QTextCursor, QTextDocument
from support import settle

from cudaprof.gui.editor.editing import Matching, comment_marker, replace_all, toggle_comment

CTRL = Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def open_source(qtbot, open_window, without_compiling):
    def start(text):
        Path("a.cu").write_text(text)
        window = open_window("a.cu")
        qtbot.waitUntil(window.isActiveWindow)
        window.sources.current.setFocus()
        return window, window.sources.current

    return start


@pytest.mark.parametrize(
    ("text", "replacement", "matching", "expected"),
    [
        ("n", "nn", Matching(by_case=True), "😀 nn N nn_max a[nn] a.b"),
        ("n", "", Matching(), "😀   _max a[] a.b"),
        ("n", r"\1", Matching(by_case=True, whole_words=True), r"😀 \1 N n_max a[\1] a.b"),
        (".", "->", Matching(), "😀 n N n_max a[n] a->b"),
    ],
)
def test_replacing_all_is_literal_and_one_step(qapp, text, replacement, matching, expected):
    before = "😀 n N n_max a[n] a.b"
    document = QTextDocument()
    document.setPlainText(before)
    assert replace_all(document, "", "x", matching) == 0
    replace_all(document, text, replacement, matching)
    assert document.toPlainText() == expected
    document.undo()
    assert (document.toPlainText(), document.isUndoAvailable()) == (before, False)


@pytest.mark.parametrize(("name", "marker"), [("a.cu", "//"), ("a.py", "#")])
def test_a_comment_is_added_at_the_least_indent_and_removed_again(qapp, name, marker):
    before = f"  a\n\n    {marker} b\nlast"
    document = QTextDocument()
    document.setPlainText(before)
    selection = QTextCursor(document)
    selection.setPosition(before.index("last"), QTextCursor.MoveMode.KeepAnchor)
    toggle_comment(selection, comment_marker(Path(name)))
    commented = f"  {marker} a\n\n  {marker}   {marker} b\nlast"
    assert document.toPlainText() == commented
    toggle_comment(selection, marker)
    assert document.toPlainText() == before
    document.undo()
    assert document.toPlainText() == commented


def test_replacing_and_commenting_by_keyboard(qtbot, qapp, open_source):
    window, page = open_source("n N n n")
    qtbot.keyClick(page.editor, Qt.Key.Key_H, CTRL)
    assert not window.actions_by_id["hexadecimal"].isChecked()
    qtbot.keyClicks(qapp.focusWidget(), "n")
    qtbot.keyClick(qapp.focusWidget(), Qt.Key.Key_Tab)
    qtbot.keyClicks(qapp.focusWidget(), "m")
    qtbot.keyClick(qapp.focusWidget(), Qt.Key.Key_Return)
    assert page.document.text == "m N n n"
    qtbot.keyClick(qapp.focusWidget(), Qt.Key.Key_Return, CTRL)
    assert (page.document.text, page.find_bar.result.text()) == ("m N m m", "Replaced 2 matches.")
    qtbot.keyClick(qapp.focusWidget(), Qt.Key.Key_Escape)
    qtbot.keyClick(qapp.focusWidget(), Qt.Key.Key_Slash, CTRL)
    assert page.document.text == "// m N m m"

    window.sources.set_debugging(True)
    assert not page.find_bar.replace_row.isVisibleTo(page.find_bar)
    assert [window.actions_by_id[name].isEnabled() for name in ("replace", "comment")] == [False, False]
    qtbot.keyClick(page.editor, Qt.Key.Key_H, CTRL)
    assert window.actions_by_id["hexadecimal"].isChecked()


def test_the_font_size_reaches_the_listings_and_is_remembered(qtbot, open_source):
    window, page = open_source("int")
    usual = page.editor.font().pointSize()
    for key in (Qt.Key.Key_Equal, Qt.Key.Key_Plus, Qt.Key.Key_Plus, Qt.Key.Key_Minus):
        qtbot.keyClick(page.editor, key, CTRL)
    settle(qtbot, window)
    fonts = [page.editor.document().defaultFont(), page.code.views["sass"].font()]
    assert [font.pointSize() for font in fonts] == [usual + 2] * 2
    window, page = open_source("int")
    assert page.editor.font().pointSize() == usual + 2
    window.actions_by_id["usual-font"].trigger()
    assert page.editor.font().pointSize() == usual
