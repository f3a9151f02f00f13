"""Mends what PyTorch's profiler writes that is not JSON."""

import re

# PyTorch does not escape the quotation marks in a name. Such a mark is told from the name's end by what
# comes next: neither the object's end nor another key.
_NAME_WITH_QUOTES = re.compile(
    rb'(?P<key>"name": ?")'
    rb'(?P<name>(?:[^"\\\n]|\\.)*+"(?!\s*(?:\}\s*[,\]}]|,\s*"[^"]*"\s*:))[^\n]{0,4096}?)'
    rb'(?=",\s*"pid":)'
)
_ESCAPE_OR_QUOTE = re.compile(rb'(?P<escape>\\.)|"')
# Under some locales PyTorch writes fractions with a comma. In valid JSON, a key would follow that comma.
_DECIMAL_COMMA = re.compile(rb'("(?<!\\"): ?-?\d+),(?=\d+(?:e[+-]?\d+)?\s*(?:\}|,\s*"))')
# PyTorch writes names with raw line breaks and backslashes.
_CONTROLS_TO_SPACES = bytes.maketrans(bytes(range(32)), b" " * 32)
_ESCAPE_OR_FAULT = re.compile(
    rb'(?P<escape>\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})'
    rb"|(?P<backslash>\\)"
    rb'|(?<=": )-?(?:inf(?:inity)?|nan)\b',  # Such as the bandwidth of a copy without duration.
    re.IGNORECASE,
)


def mended(text: bytes) -> bytes:
    """Returns the text as it was meant. Numbers that JSON cannot hold become null."""
    text = _NAME_WITH_QUOTES.sub(_with_escaped_quotes, text)
    text = _DECIMAL_COMMA.sub(rb"\1.", text)
    text = text.translate(_CONTROLS_TO_SPACES)
    return _ESCAPE_OR_FAULT.sub(_valid_form, text)


def _with_escaped_quotes(pair: re.Match[bytes]) -> bytes:
    name = _ESCAPE_OR_QUOTE.sub(lambda match: match["escape"] or b'\\"', pair["name"])
    return pair["key"] + name


def _valid_form(match: re.Match[bytes]) -> bytes:
    if match["escape"]:
        return match["escape"]
    if match["backslash"]:
        return b"\\\\"
    return b"null"
