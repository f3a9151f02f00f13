"""Turns bytes into text, in whichever usual encoding they were saved."""

# A byte order mark decides. Without one, the first of these that fits is taken. The last fits any bytes.
_USUAL_ENCODINGS = ("utf-8", "cp1252", "latin-1")


def encoding_of(data: bytes) -> str | None:
    """Returns the name of the data's codec, or None for empty data. The codec leaves a byte order mark in the text."""
    if not data:
        return None  # Beautiful Soup would print that it could not decode it.
    from bs4 import UnicodeDammit  # Only commands that read text should wait for this import.

    return UnicodeDammit(data, user_encodings=_USUAL_ENCODINGS).original_encoding


def decoded_line(line: bytes) -> str:
    """Returns the text of one line of a source file. The line may have been cut short in the middle of a character."""
    try:
        return line.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        is_cut_utf8 = error.end == len(error.object) and not error.object[: error.start].isascii()
    encoding = "utf-8-sig" if is_cut_utf8 else encoding_of(line)
    return line.decode(encoding or "utf-8", "replace")


def decoded_xml(data: bytes) -> str:
    """Returns the text of an XML file, which may name its encoding, or be in that of an old Windows without saying."""
    from bs4 import UnicodeDammit

    return UnicodeDammit(data, user_encodings=["utf-8"]).unicode_markup or ""
