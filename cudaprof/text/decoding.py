"""Tells which encoding a text was saved in."""

# A byte order mark decides. Without one, the first of these that fits does, and the last fits any bytes.
_USUAL_ENCODINGS = ("utf-8", "cp1252", "latin-1")


def encoding_of(data: bytes) -> str | None:
    """Returns the name of a codec, which leaves the byte order mark in the text. Empty data has none."""
    if not data:
        return None  # Beautiful Soup would print that it could not decode it.
    from bs4 import UnicodeDammit  # Only commands that read text should wait for this import.

    return UnicodeDammit(data, user_encodings=_USUAL_ENCODINGS).original_encoding
