"""Takes the numbers out of ranges' names, so that `batch 12` and `batch 13` count as one name."""

import re

import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = r"\d+"


def without_numbers(name: str) -> str:
    """Returns a range's name with # for each number. `ProfilerStep#7` gets only one #."""
    return re.sub(_NUMBER, "#", name).replace("##", "#")


def all_without_numbers(names: pa.Array) -> pa.Array:
    """Does what `without_numbers` does, to many names at once."""
    return pc.replace_substring(pc.replace_substring_regex(names, _NUMBER, "#"), "##", "#")
