"""Follows a text's lines from one version to another."""

from collections.abc import Sequence
from difflib import SequenceMatcher


def shared_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """Returns how many items two versions share at their start, and how many more at their end."""
    shortest = min(len(old), len(new))
    head = 0
    while head < shortest and old[head] == new[head]:
        head += 1
    tail = 0
    while head + tail < shortest and old[-1 - tail] == new[-1 - tail]:
        tail += 1
    return head, tail


def moved_lines(old: list[str], new: list[str]) -> dict[int, int]:
    """Returns where each line of the old text now is, counting from 1.

    An edited line maps to its edited version, and a deleted line is left out.
    """
    # Matching is slow, so it is given only the part that differs.
    head, tail = shared_ends(old, new)
    moved = {line: line for line in range(1, head + 1)}
    for from_end in range(tail):
        moved[len(old) - from_end] = len(new) - from_end
    matcher = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    first_line = head + 1
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        # Lines are paired in order. An inserted or a deleted stretch is empty on one side, and pairs none.
        for offset in range(min(old_end - old_start, new_end - new_start)):
            moved[first_line + old_start + offset] = first_line + new_start + offset
    return moved
