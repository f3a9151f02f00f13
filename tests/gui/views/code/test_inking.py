import pytest

from cudaprof.gui.editor.inks import Ink
from cudaprof.gui.views.code.inking import inked


@pytest.mark.parametrize(
    ("lines", "is_python", "ink"),
    [
        (["", 'x = """a', "for", '"""', "for"], True, Ink.STRING),
        (["", "x = 1; /* a", "for", "*/", "for"], False, Ink.COMMENT),
    ],
)
def test_what_a_line_leaves_open_goes_on_in_the_next(lines, is_python, ink):
    pieces = inked(lines, is_python)
    assert ["".join(text for text, _ in line) for line in pieces] == lines
    assert (dict(pieces[2])["for"], dict(pieces[4])["for"]) == (ink, Ink.KEYWORD)
