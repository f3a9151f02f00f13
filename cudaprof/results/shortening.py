"""Shortens long kernel names and paths so that they stay distinct."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

from cudaprof.trace.names import split_signature, without_abi_tags

# The most characters that a name may take inside a sentence.
WIDTH_IN_SENTENCE = 60

_SCOPE = re.compile(r"(?:\(anonymous namespace\)|<unnamed>|\b\w+)::")
_WORD_END = re.compile(r"\w*$")
_MOST_REMEMBERED = 1 << 14


def shorten(names: Iterable[str], width: int) -> dict[str, str]:
    """Maps each name to a different text of at most `width` characters."""
    texts = _compact_where_distinct(set(names), width)
    cut_texts = _cut_apart(sorted(texts.values()), width, resume_at=0)

    # Names that are alike even now are told apart by a number.
    uses: Counter[str] = Counter()
    shortened = {}
    for name in sorted(texts):
        text = cut_texts[texts[name]]
        uses[text] += 1
        if uses[text] > 1:
            number = f" #{uses[text]}"
            text = cut(text, width - len(number)) + number
        shortened[name] = text
    return shortened


def in_sentence(name: str) -> str:
    """Shortens one name for a sentence. Names that stand together go through `shorten`, which keeps them distinct."""
    return shorten([name], WIDTH_IN_SENTENCE)[name]


def short_paths(paths: Iterable[str]) -> dict[str, str]:
    """Maps each path to its file's name, after as many of its folders as tell it from the other paths."""
    unsettled = {path: re.split(r"[/\\]", path) for path in paths}
    shortened = {}
    kept_parts = 1
    while unsettled:
        endings = {path: "/".join(parts[-kept_parts:]) for path, parts in unsettled.items()}
        uses = Counter(endings.values())
        for path, ending in endings.items():
            is_whole = kept_parts >= len(unsettled[path])
            if is_whole or uses[ending] == 1:
                shortened[path] = path if is_whole else ending
                del unsettled[path]
        kept_parts += 1
    return shortened


def _compact_where_distinct(names: set[str], width: int) -> dict[str, str]:
    """Maps each name to itself or, if it is too long, to its compact form. No two names get the same compact form."""
    texts = {name: name if len(name) <= width else _compact(name) for name in names}
    uses = Counter(texts.values())
    for name, text in texts.items():
        if uses[text] > 1:
            texts[name] = name
    return texts


@lru_cache(_MOST_REMEMBERED)
def _compact(name: str) -> str:
    """Returns a C++ signature without its return type, scopes, tags and parameters."""
    signature = split_signature(without_abi_tags(name))
    if not signature:
        return name
    function, template_arguments = signature
    return _SCOPE.sub("", function + template_arguments).replace(" >", ">")


def cut(text: str, width: int) -> str:
    """Returns the text, with an ellipsis in place of its end if it is longer than `width`."""
    if len(text) <= width:
        return text
    return text[: width - 1] + "…"


def _cut_apart(texts: list[str], width: int, resume_at: int) -> dict[str, str]:
    """Cuts each text to `width`. Texts that would end up alike lose their middle instead, as in "scale<…float>".

    The middle reaches from the function's name to the index `resume_at`. With 0, no middle is left out.
    """
    texts_by_cut = defaultdict(list)
    for text in texts:
        texts_by_cut[cut(_without_middle(text, width, resume_at), width)].append(text)

    cuts: dict[str, str] = {}
    for cut_text, alike in texts_by_cut.items():
        differing_word_at = _first_differing_word(alike, width)
        if differing_word_at > resume_at:
            cuts |= _cut_apart(alike, width, differing_word_at)
        else:
            cuts |= dict.fromkeys(alike, cut_text)
    return cuts


def _without_middle(text: str, width: int, resume_at: int) -> str:
    """Leaves out the text between the function's name and `resume_at`. The name gets at most half the width."""
    function_and_bracket = len(text.partition("<")[0]) + 1
    head_length = min(function_and_bracket, width // 2)
    if resume_at <= head_length:
        return text
    return f"{text[:head_length]}…{text[resume_at:]}"


def _first_differing_word(texts: list[str], width: int) -> int:
    """Returns the start of the first word in which the texts differ, at most `width` / 4 before the difference."""
    if len(texts) < 2:
        return 0
    common = os.path.commonprefix(texts)  # noqa: RUF071 (These are no paths, so characters are meant.)
    most_characters_back = max(width // 4, 1)
    begun_word = _WORD_END.search(common[-most_characters_back:])
    assert begun_word, "the pattern also matches an empty word"
    return len(common) - len(begun_word[0])
