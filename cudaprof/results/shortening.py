"""Shortens long kernel names so that they stay distinct."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

from cudaprof.trace.names import split_signature

_SCOPE = re.compile(r"(?:\(anonymous namespace\)|<unnamed>|\b\w+)::")
_WORD_END = re.compile(r"\w*$")


def shorten(names: Iterable[str], width: int) -> dict[str, str]:
    """Maps each name to a different text of at most `width` characters."""
    compact = {name: name if len(name) <= width else _compact(name) for name in set(names)}
    repeats = Counter(compact.values())
    texts = {name: text if repeats[text] == 1 else name for name, text in compact.items()}
    short = _cut_apart(sorted(texts.values()), width, skipped=0)

    seen: Counter[str] = Counter()
    result = {}
    for name in sorted(texts):
        text = short[texts[name]]
        seen[text] += 1
        number = f" #{seen[text]}"
        result[name] = text if seen[text] == 1 else _cut(text, width - len(number)) + number
    return result


@lru_cache(1 << 14)
def _compact(name: str) -> str:
    """Without return type, scopes and parameters."""
    signature = split_signature(name)
    return _SCOPE.sub("", "".join(signature)).replace(" >", ">") if signature else name


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def _cut_apart(texts: list[str], width: int, skipped: int) -> dict[str, str]:
    """Texts that would be cut to the same keep their start, and go on from the word in which they differ."""
    alike = defaultdict(list)
    for text in texts:
        head = min(len(text.partition("<")[0]) + 1, width // 2)
        alike[_cut(f"{text[:head]}…{text[skipped:]}" if skipped > head else text, width)].append(text)
    result: dict[str, str] = {}
    for short, group in alike.items():
        common = os.path.commonprefix(group) if len(group) > 1 else ""  # noqa: RUF071
        word = _WORD_END.search(common[-max(width // 4, 1) :])
        resume = len(common) - len(word[0] if word else "")
        result |= _cut_apart(group, width, resume) if resume > skipped else dict.fromkeys(group, short)
    return result
