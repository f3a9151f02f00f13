"""What an edit has changed inside a kernel: the cost of its lines, and its SASS."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher, unified_diff
from itertools import zip_longest

from cudaprof.analysis.stalls.results import KernelStalls, LineStalls

# Any edit renumbers registers, predicates and labels throughout, which would hide what has really changed.
_NUMBERED = re.compile(r"(\bU?[RPB]|\.L_x_)\d+(\.reuse)?")
_CONTEXT_INSTRUCTIONS = 2
_DIFF_HEADING_LINES = 2


@dataclass(frozen=True)
class LineChange:
    """A line in both sessions, or in one. Its times are its share of a mean call, and None where it is absent."""

    base: LineStalls | None
    new: LineStalls | None
    base_ns: float | None
    new_ns: float | None

    @property
    def change_ns(self) -> float:
        return (self.new_ns or 0) - (self.base_ns or 0)


@dataclass(frozen=True, eq=False)
class KernelChange:
    """A kernel in two sessions. `lines` has the largest change first.

    `sass_diff` has the lines of a unified diff without the numbers of registers, and is empty if the code is the same.
    It is None if either session lacks the SASS.
    """

    base: KernelStalls
    new: KernelStalls
    lines: list[LineChange]
    sass_diff: list[str] | None


def kernel_change(base: KernelStalls, new: KernelStalls) -> KernelChange:
    lines = []
    for base_line, new_line in _paired(base.lines, new.lines):
        lines.append(LineChange(base_line, new_line, _time_ns(base, base_line), _time_ns(new, new_line)))
    lines.sort(key=lambda line: -abs(line.change_ns))
    return KernelChange(base, new, lines, _sass_diff(base, new))


def _time_ns(stalls: KernelStalls, line: LineStalls | None) -> float | None:
    mean_ns = stalls.kernel.mean_ns
    if line is None or mean_ns is None:
        return None
    return mean_ns * line.cost.share_percent / 100


def _paired(base: Sequence[LineStalls], new: Sequence[LineStalls]) -> list[tuple[LineStalls | None, LineStalls | None]]:
    """Pairs lines by their text, since an edit moves them. Lines that were edited pair up if they are as many."""
    base = sorted(base, key=_position)
    new = sorted(new, key=_position)
    has_texts = any(line.text for line in base) and any(line.text for line in new)
    base_keys = [_key(line, has_texts) for line in base]
    new_keys = [_key(line, has_texts) for line in new]
    pairs: list[tuple[LineStalls | None, LineStalls | None]] = []
    # The lines of each side that are left over, by their keys. They may only have changed places.
    left: dict[str, tuple[list[LineStalls], list[LineStalls]]] = defaultdict(lambda: ([], []))
    blocks = SequenceMatcher(None, base_keys, new_keys, autojunk=False).get_opcodes()
    for _, base_start, base_end, new_start, new_end in blocks:
        base_lines = base[base_start:base_end]
        new_lines = new[new_start:new_end]
        is_edit = set(base_keys[base_start:base_end]).isdisjoint(new_keys) and len(base_lines) == len(new_lines)
        if is_edit and has_texts:
            pairs += zip(base_lines, new_lines, strict=True)
            continue
        for side, lines in enumerate((base_lines, new_lines)):
            for line in lines:
                left[_key(line, has_texts)][side].append(line)
    for base_lines, new_lines in left.values():
        pairs += zip_longest(base_lines, new_lines)
    return pairs


def _position(line: LineStalls) -> tuple[str, int]:
    return line.place or ("", 0)


def _key(line: LineStalls, has_texts: bool) -> str:
    """Returns the line's text without spaces or else its number. A JIT compiler's file has a new name each time."""
    if has_texts and line.text:
        return "".join(line.text.split())
    return f"line {line.place.line}" if line.place else ""


def _sass_diff(base: KernelStalls, new: KernelStalls) -> list[str] | None:
    base_code = _plain_code(base)
    new_code = _plain_code(new)
    if not base_code or not new_code:
        return None
    if base_code == new_code:
        return []
    return list(unified_diff(base_code, new_code, n=_CONTEXT_INSTRUCTIONS, lineterm=""))[_DIFF_HEADING_LINES:]


def _plain_code(stalls: KernelStalls) -> list[str]:
    return [_NUMBERED.sub(r"\1", instruction.text) for instruction in stalls.instructions if instruction.text]
