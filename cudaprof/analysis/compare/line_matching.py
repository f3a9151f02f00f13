"""Pairs the lines of two runs, between which the code may have been edited, moved, or copied under another name.

Only the lines that launched work or left the GPU idle are known. Files are paired first, and then the lines in each.
A new line's *old self* is the base's line that it is paired with.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from pathlib import PurePosixPath
from typing import TypeVar

Item = TypeVar("Item", bound=Hashable)
# An edited line keeps at least this share of its text or of its operators.
_ALIKE = 0.5


@dataclass(frozen=True)
class Line:
    """A line of the user's that launched work, or left the GPU idle."""

    file: str
    # None where the source tells only functions. The line then stands for its whole function.
    number: int | None
    function: str
    text: str | None = field(compare=False)
    # The operators that it ran, which tell it from its neighbours where its text was not kept.
    operators: frozenset[str] = field(compare=False)


def matched_lines(base: Sequence[Line], new: Sequence[Line]) -> dict[Line, Line]:
    """Returns the old self of each new line that has one. Both sides come in the order of their files and numbers."""
    base_files = _grouped(base, lambda line: line.file)
    new_files = _grouped(new, lambda line: line.file)
    old_selves: dict[Line, Line] = {}
    for new_file, base_file in _matched_files(base_files, new_files).items():
        old_selves |= _matched_in_file(base_files[base_file], new_files[new_file])
    # What is left may have moved to another function or file.
    return old_selves | _with_same_text(*_unpaired(base, new, old_selves))


def _matched_files(base: dict[str, list[Line]], new: dict[str, list[Line]]) -> dict[str, str]:
    """Pairs files by their paths, then by their names, and then by the lines or functions that they have in common."""
    candidates = []
    for base_file, new_file in itertools.product(base, new):
        # Tuples are compared from the left, so each measure only breaks the ties of those before it.
        likeness = (
            base_file == new_file,
            _common_ending(base_file, new_file),
            _in_common(base[base_file], new[new_file], lambda line: line.text),
            _in_common(base[base_file], new[new_file], lambda line: line.function),
        )
        if any(likeness):
            candidates.append((likeness, base_file, new_file))
    return _best_pairs(candidates)


def _common_ending(first: str, second: str) -> int:
    """Counts the parts at the end of two paths that are equal."""
    parts = zip(reversed(PurePosixPath(first).parts), reversed(PurePosixPath(second).parts), strict=False)
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], parts)))


def _in_common(base: list[Line], new: list[Line], trait: Callable[[Line], str | None]) -> int:
    """Counts the values of the trait that occur on both sides."""
    base_values = {trait(line) for line in base if trait(line)}
    return len(base_values & {trait(line) for line in new})


def _matched_in_file(base: list[Line], new: list[Line]) -> dict[Line, Line]:
    """Pairs the lines that are unchanged, then those that moved, and then those that were edited."""
    has_texts = any(line.text for line in base) and any(line.text for line in new)

    def content(line: Line) -> Hashable:
        """Returns what must be equal for a line to count as unchanged."""
        if line.number is None:
            return line.function
        return (line.function, line.text if has_texts else line.operators)

    difference = SequenceMatcher(None, list(map(content, base)), list(map(content, new)), autojunk=False)
    old_selves: dict[Line, Line] = {}
    # The stretches of lines in which the two sides differ.
    hunks = []
    for change, base_start, base_end, new_start, new_end in difference.get_opcodes():
        if change == "equal":
            old_selves.update(zip(new[new_start:new_end], base[base_start:base_end], strict=True))
        else:
            hunks.append((base[base_start:base_end], new[new_start:new_end]))

    old_selves |= _with_same_text(*_unpaired(base, new, old_selves))
    for removed, inserted in hunks:
        old_selves |= _edited(*_unpaired(removed, inserted, old_selves))
        old_selves |= _rewritten(*_unpaired(removed, inserted, old_selves))
    return old_selves


def _with_same_text(base: list[Line], new: list[Line]) -> dict[Line, Line]:
    """Pairs lines that have the same text, in their order."""
    base_by_text = _grouped(base, lambda line: line.text or "")
    old_selves: dict[Line, Line] = {}
    for text, lines in _grouped(new, lambda line: line.text or "").items():
        if text:
            old_selves.update(zip(lines, base_by_text.get(text, ()), strict=False))
    return old_selves


def _edited(base: list[Line], new: list[Line]) -> dict[Line, Line]:
    """Pairs lines whose texts are alike or, without texts, whose operators are. Those of one function go first."""
    candidates = []
    for old, line in itertools.product(base, new):
        if old.text and line.text:
            likeness = SequenceMatcher(None, old.text, line.text, autojunk=False).ratio()
        else:
            likeness = len(old.operators & line.operators) / max(len(old.operators | line.operators), 1)
        if likeness >= _ALIKE:
            candidates.append(((old.function == line.function, likeness), old, line))
    return _best_pairs(candidates)


def _rewritten(base: list[Line], new: list[Line]) -> dict[Line, Line]:
    """Pairs a line with the one that took its place, where one line of a function gave way to just one other."""
    if len(base) == len(new) == 1 and base[0].function == new[0].function:
        return {new[0]: base[0]}
    return {}


def _best_pairs(candidates: Iterable[tuple[tuple[float, ...], Item, Item]]) -> dict[Item, Item]:
    """Takes a likeness, an old and a new item for each possible pair. Returns the old item of each new one.

    The likest pairs are made first, and no item is in two.
    """
    old_selves: dict[Item, Item] = {}
    taken = set()
    for _, old, new in sorted(candidates, key=lambda candidate: candidate[0], reverse=True):
        if new not in old_selves and old not in taken:
            old_selves[new] = old
            taken.add(old)
    return old_selves


def _unpaired(base: Iterable[Line], new: Iterable[Line], old_selves: dict[Line, Line]) -> tuple[list[Line], list[Line]]:
    """Returns the lines of either side that have no partner yet."""
    taken = set(old_selves.values())
    return [line for line in base if line not in taken], [line for line in new if line not in old_selves]


def _grouped(lines: Iterable[Line], key: Callable[[Line], str]) -> dict[str, list[Line]]:
    groups = defaultdict(list)
    for line in lines:
        groups[key(line)].append(line)
    return dict(groups)
