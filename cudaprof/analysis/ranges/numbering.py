"""Names of ranges that differ only in a number, as `ProfilerStep#7` and `batch 12` do from their neighbours."""

import re

import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = r"\d+"


def without_numbers(name: str) -> str:
    """Returns a range's name with # for each number."""
    return re.sub(_NUMBER, "#", name).replace("##", "#")


def all_without_numbers(names: pa.Array) -> pa.Array:
    """Does what `without_numbers` does, to many names at once."""
    return pc.replace_substring(pc.replace_substring_regex(names, _NUMBER, "#"), "##", "#")
