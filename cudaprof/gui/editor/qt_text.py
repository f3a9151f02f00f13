"""Where Qt's strings differ from Python's."""

# Python keeps each byte that is not valid UTF-8 as a lone surrogate, which Qt cannot hold. In Qt, a character
# from Unicode's private use area stands for each such byte.
_FIRST_SURROGATE = 0xDC00
_FIRST_PRIVATE = 0x10FE00
_TO_QT = {_FIRST_SURROGATE + byte: _FIRST_PRIVATE + byte for byte in range(0x80, 0x100)}
_FROM_QT = {private: surrogate for surrogate, private in _TO_QT.items()}


def to_qt(text: str) -> str:
    """Returns a file's text as a `QTextDocument` can hold it."""
    return text.translate(_TO_QT)


def from_qt(raw_text: str) -> str:
    """Returns a `QTextDocument`'s raw text as it is to be written to a file."""
    return raw_text.replace("\N{PARAGRAPH SEPARATOR}", "\n").translate(_FROM_QT)


def qt_length(text: str) -> int:
    """Returns a text's length in UTF-16 units, in which Qt counts positions."""
    if text.isascii():
        return len(text)
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
