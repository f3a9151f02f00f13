"""What the text of a SASS instruction, such as `@P0 LDG.E.64 R2, desc[UR4][R6.64]`, tells."""

import re

_PARTS = re.compile(r"(?P<guard>@\S+ +)?(?P<operation>\w*)(?P<modifiers>\S*) *(?P<operands>.*)", re.DOTALL)
_REGISTER = re.compile(r"\bU?[RP]\d+")
_PREDICATE = re.compile(r"U?P[T\d]")
_TARGET = re.compile(r"`\((.+?)\)")


def _parts(text: str) -> re.Match[str]:
    parts = _PARTS.match(text)
    assert parts
    return parts


def operation(text: str) -> str:
    """Returns the operation without its modifiers, such as LDG."""
    return _parts(text)["operation"]


def is_guarded(text: str) -> bool:
    return text.startswith("@")


def target(text: str) -> str | None:
    """Returns the label that a branch or a call names."""
    found = _TARGET.search(text)
    return found[1] if found else None


def written_registers(text: str) -> set[str]:
    """Returns the registers and predicates that are named as results. Of a wide result, that is only the first."""
    results, _ = _results_and_sources(text)
    return set(_REGISTER.findall(results))


def read_registers(text: str) -> set[str]:
    _, sources = _results_and_sources(text)
    return set(_REGISTER.findall(f"{_parts(text)['guard']} {sources}"))


def _results_and_sources(text: str) -> tuple[str, str]:
    """Splits the operands. A store begins with an address and has no result. A predicate comes with a second result."""
    operands = _parts(text)["operands"].split(", ")
    count = 1
    if "[" in operands[0]:
        count = 0
    elif _PREDICATE.fullmatch(operands[0]):
        count = 2
    return " ".join(operands[:count]), " ".join(operands[count:])
