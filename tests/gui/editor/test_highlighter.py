import subprocess
import sys

import pytest
from PySide6.QtGui import QTextCursor, QTextDocument

from cudaprof.gui.editor import lexing
from cudaprof.gui.editor.editor import Editor
from cudaprof.gui.editor.inks import Ink
from cudaprof.gui.look import theme

LONG_FILE = "float x = 1; /* one */\n" * 10_000


@pytest.fixture
def open_editor(qtbot):
    def start(text):
        document = QTextDocument()
        document.setPlainText(text)
        editor = Editor(document)
        document.setParent(editor)
        qtbot.addWidget(editor)
        editor.resize(600, 400)
        editor.show()
        qtbot.wait(1)  # Qt begins to highlight from the event loop.
        return editor

    return start


def coloured(editor, line):
    """Paints the editor, and returns the coloured parts of a line with their inks' names."""
    editor.grab()
    block = editor.document().findBlockByNumber(line - 1)
    units = block.text().encode("utf-16-le")
    names = {ink.colour().name(): ink.name for ink in Ink}
    parts = []
    for span in block.layout().formats():
        text = units[2 * span.start : 2 * (span.start + span.length)].decode("utf-16-le")
        parts.append((text, names[span.format.foreground().color().name()]))
    return parts


@pytest.mark.parametrize(
    ("text", "last_line"),
    [
        ("__global__ void k(int thread)", [("__global__", "CUDA"), ("void", "KEYWORD"), ("int", "KEYWORD")]),
        ("k<<<1'000, threadIdx.x>>>", [("<<<", "CUDA"), ("1'000", "NUMBER"), ("threadIdx", "CUDA"), (">>>", "CUDA")]),
        ('#define URL "a://b" // c', [("#define", "DIRECTIVE"), ('"a://b"', "STRING"), ("// c", "COMMENT")]),
        ("/* a\n\n int b\n c */ int d", [(" c */", "COMMENT"), ("int", "KEYWORD")]),
        ("32LL + 1lu", [("32LL", "NUMBER"), ("1lu", "NUMBER")]),
        ("/*/\n/ int", [("/ int", "COMMENT")]),
        ("#define A /* a\n#b */ 1", [("#b */", "COMMENT"), ("1", "NUMBER")]),
        ('f("/*", \'"\'); // /*\nint', [("int", "KEYWORD")]),
        ('auto a = u8R"x(/* )"\n)" // )x" + 1', [(')" // )x"', "STRING"), ("1", "NUMBER")]),
        ('R"(a)" R"b(\n)b" /*\nint', [("int", "COMMENT")]),
        ('FOOR"(" // R"(\nint', [("int", "KEYWORD")]),
        ("// a \\\nint \\\nint", [("int", "COMMENT")]),
        ('"a\\\nb" int', [('b"', "STRING"), ("int", "KEYWORD")]),
        ('"unfinished\nint', [("int", "KEYWORD")]),
        ('"😀😀" int /* 😀 */ 2', [('"😀😀"', "STRING"), ("int", "KEYWORD"), ("/* 😀 */", "COMMENT"), ("2", "NUMBER")]),
        pytest.param('R"(' + "a" * 9000 + ')"\nint', [("int", "KEYWORD")], id="a long line"),
    ],
)
def test_a_line_is_coloured_by_what_stands_before_it(open_editor, text, last_line):
    editor = open_editor(text)
    assert coloured(editor, editor.blockCount()) == last_line


def test_only_the_lines_in_view_are_lexed_and_that_is_no_edit(open_editor, monkeypatch):
    lexed = []
    tokens = lexing._tokens
    monkeypatch.setattr(lexing, "_tokens", lambda code: lexed.append(code) or tokens(code))
    editor = open_editor(LONG_FILE)
    edits = []
    editor.document().contentsChanged.connect(lambda: edits.append(True))
    editor.go_to(9000)
    assert coloured(editor, 9000) == [("float", "KEYWORD"), ("1", "NUMBER"), ("/* one */", "COMMENT")]
    assert (len(lexed) < 200, edits) == (True, [])


def test_an_edit_changes_colours_far_below_and_of_lines_that_it_brings_into_view(open_editor):
    editor = open_editor(LONG_FILE)
    editor.grab()
    cursor = editor.textCursor()
    cursor.movePosition(QTextCursor.MoveOperation.NextBlock, QTextCursor.MoveMode.KeepAnchor, 100)
    cursor.removeSelectedText()
    assert coloured(editor, 5)[0] == ("float", "KEYWORD")
    editor.insertPlainText('R"(')
    editor.go_to(9000)
    assert coloured(editor, 9000) == [("float x = 1; /* one */", "STRING")]
    editor.undo()
    editor.go_to(9000)
    assert coloured(editor, 9000)[0] == ("float", "KEYWORD")


def test_colours_follow_the_palette(open_editor, qtbot):
    editor = open_editor("int")
    editor.grab()
    try:
        theme.apply("dark")
        qtbot.wait(1)
        assert coloured(editor, 1) == [("int", "KEYWORD")]
    finally:
        theme.apply("system")


def test_the_window_starts_without_the_lexer():
    program = "import sys, cudaprof.gui.shell.window; sys.exit('pygments.lexers.c_like' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
