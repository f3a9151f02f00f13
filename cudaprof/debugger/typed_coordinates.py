"""Parses what the user types to name a thread of the GPU, such as `block 1,0,0 thread 5`."""

import re

from cudaprof.debugger.errors import Refused
from cudaprof.debugger.radix import Coordinates, Radix

_PART = re.compile(
    r"""\s* (device|sm|warp|lane|kernel|block|thread)?  # The name, which may be left out.
        \s* =? \s*
        ( \([^()]*\) | \w+ (?:\s*,\s*\w+)* )            # Numbers, in brackets or not.
        \s* ,?""",
    re.VERBOSE,
)
_AXIS_COUNTS = {"device": 1, "sm": 1, "warp": 1, "lane": 1, "kernel": 1, "block": 3, "thread": 3}
_LARGEST_NUMBER = 2**31 - 1
_HOW_TO_TYPE = 'Write coordinates as in "block 1,0,0 thread 5", "thread 37", "lane 5" or "sm 3 warp 2".'


def parse_coordinates(text: str, radix: Radix) -> dict[str, Coordinates]:
    """Returns the numbers by their names, in the order typed. A block or a thread is padded with zeros to three axes.

    A part is a name with its numbers. Without names, one part is a thread, and two are a block and a thread.
    """
    text = text.lower()
    parts = _PART.findall(text)
    left_over = _PART.sub("", text).strip()
    if not parts or left_over:
        raise Refused(_HOW_TO_TYPE)
    implied_names_by_index = {0: "thread"} if len(parts) == 1 else {0: "block", 1: "thread"}
    parsed: dict[str, Coordinates] = {}
    for index, (typed_name, typed_numbers) in enumerate(parts):
        name = typed_name or implied_names_by_index.get(index)
        if not name or name in parsed:
            raise Refused(_HOW_TO_TYPE)
        parsed[name] = _parse_numbers(typed_numbers, _AXIS_COUNTS[name], radix)
    return parsed


def _parse_numbers(text: str, axes: int, radix: Radix) -> Coordinates:
    numbers = radix.read(text)
    if not numbers or len(numbers) > axes or max(numbers) > _LARGEST_NUMBER:
        raise Refused(_HOW_TO_TYPE)
    missing_axes = axes - len(numbers)
    return numbers + (0,) * missing_axes
