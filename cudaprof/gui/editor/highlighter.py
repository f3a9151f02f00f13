"""Colours CUDA C++."""

import re

from PySide6.QtGui import QColor, QSyntaxHighlighter

from cudaprof.gui.editor.qt_text import qt_length
from cudaprof.gui.look import theme

_KEYWORDS = """
alignas asm auto bool break case catch char class const constexpr continue decltype default delete do double
else enum explicit extern false float for friend goto if inline int long namespace new noexcept nullptr operator private
protected public return short signed size_t sizeof static static_assert struct switch template this throw true try
typedef typename union unsigned using virtual void volatile while"""
_TOKEN = re.compile(
    r"(?P<comment>//.*|/\*.*?(?:\*/|(?P<open>$)))"
    r"|(?P<string>\"(?:\\.|[^\"\\])*\"?|'(?:\\.|[^'\\])')"
    r"|(?P<directive>^\s*#\s*\w+)"
    r"|(?P<cuda>\b__\w+|\b(?:threadIdx|blockIdx|blockDim|gridDim|warpSize|dim3)\b|<<<|>>>)"
    rf"|(?P<keyword>\b(?:{'|'.join(_KEYWORDS.split())}|\w+_cast)\b)"
    r"|(?P<number>\b\d[\w.']*)"
)
# On light, and on dark.
_COLOURS = {
    "comment": ("#67707a", "#8b949e"),
    "string": ("#0a7a3c", "#8fd19e"),
    "directive": ("#8a5a00", "#e0b060"),
    "cuda": ("#8a2bb8", "#d2a8ff"),
    "keyword": ("#0b5cad", "#79b8ff"),
    "number": ("#b0440e", "#ffab70"),
}
_IN_COMMENT = 1
_LONGEST_LINE = 5000


def colour(kind: str) -> QColor:
    return QColor(_COLOURS[kind][theme.is_dark()])


class Highlighter(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        opening = "/*" * (self.previousBlockState() == _IN_COMMENT)
        whole, state = opening + text[:_LONGEST_LINE], 0
        for token in _TOKEN.finditer(whole):
            start, end = (max(qt_length(whole[:at]) - len(opening), 0) for at in token.span())
            self.setFormat(start, end - start, colour(token.lastgroup or "comment"))
            state = _IN_COMMENT if token["open"] is not None else 0
        self.setCurrentBlockState(state)
