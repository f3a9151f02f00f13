"""Reads the source lines that a binary's debug information names."""

import re
from collections.abc import Collection, Mapping

from cudaprof.symbols.shell import Shell
from cudaprof.system.remote.ssh import shell_words

# Debug information can name any file, and what is read here may be handed on in a pack.
_SOURCE_FILE = re.compile(r"/[^\0]*\.(cuh?|c|cc|cpp|cxx|h|hh|hpp|hxx|inl|ipp|tpp|f|f90|cuf|rs)", re.IGNORECASE)
_LONGEST_LINE = 400
_NUMBERED_LINE = re.compile(r"^(\d{1,9}) (\d{1,9}) (.*)", re.MULTILINE)

# The text of lines, by their file and their number.
LineTexts = dict[str, dict[int, str]]


def line_texts(shell: Shell, binary: str, wanted: Mapping[str, Collection[int]]) -> LineTexts:
    """Returns the wanted lines of those files that have not changed since the binary was built."""
    source_files = [file for file in wanted if _SOURCE_FILE.fullmatch(file)]
    # The script's output names a file by its index, since a path may hold any character.
    files = dict(enumerate(source_files))
    if not files:
        return {}
    script = "\n".join(_printing_script(index, file, wanted[file], binary) for index, file in files.items())
    texts: LineTexts = {}
    for index, number, text in _NUMBERED_LINE.findall(shell.output(script)):
        if file := files.get(int(index)):
            texts.setdefault(file, {})[int(number)] = text.rstrip("\r")
    return texts


def _printing_script(index: int, file: str, numbers: Collection[int], binary: str) -> str:
    """Returns a script that prints each line after the file's index and the line's number."""
    is_wanted = " || ".join(f"NR == {number}" for number in sorted(numbers))
    awk_program = f"{is_wanted} {{ print {index}, NR, substr($0, 1, {_LONGEST_LINE}) }}"
    # Here `find` serves only as a test: it runs awk if this is a plain file, and no newer than the binary.
    if_unchanged = ("find", "-L", file, "-maxdepth", "0", "-type", "f", "!", "-newer", binary)
    return shell_words(*if_unchanged, "-exec", "awk", awk_program, "{}", ";")
