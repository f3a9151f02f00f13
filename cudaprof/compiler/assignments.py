"""Finds assignments whose results nothing reads, by a function's text.

Even an unoptimised build drops such plain arithmetic, so its PTX does not show these assignments.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from cudaprof.compiler.ptx import Place

_TYPE = r"(?:const\s+)?(?:unsigned\s+)?(?:float|double|int|long|short|bool|auto|\w+_t)\s+"
_DECLARATION = re.compile(rf"\s*{_TYPE}(?P<variable>\w+)\s*[=;]")
_BARE_DECLARATION = re.compile(rf"\s*{_TYPE}\w+;\s*")
_ASSIGNMENT = re.compile(rf"\s*(?:{_TYPE})?(?P<variable>\w+)\s*[-+*/]?=(?P<value>[^=;,]*);\s*")
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class _Assignment:
    place: Place
    variable: str
    value: str


def unread_assignments(code: Mapping[Place, str], removed: set[Place], idle: set[Place]) -> set[Place]:
    """Returns the lines that compute an unread local variable from an unread variable.

    `code` has a function's lines without comments. `removed` are the lines that the compiler is known to have
    removed. `idle` lines may have been removed: neither the optimised nor the unoptimised build needs work for them.
    """
    assignments = _local_assignments(code)
    certain = {assignment for assignment in assignments if assignment.place in removed}
    suspects = {assignment for assignment in assignments if assignment.place in idle} - certain

    # A suspect is cleared if a surviving line reads its variable. It then survives too, and may clear other suspects.
    while True:
        read = _words_read(code, removed | {suspect.place for suspect in suspects})
        cleared = {suspect for suspect in suspects if suspect.variable in read}
        if not cleared:
            break
        suspects -= cleared

    unread = certain | suspects
    unread_variables = {assignment.variable for assignment in unread}
    return {assignment.place for assignment in unread if unread_variables & _words(assignment.value)}


def _local_assignments(code: Mapping[Place, str]) -> list[_Assignment]:
    """Returns the lines that only assign to a scalar variable which the function declares."""
    declared = set()
    for text in code.values():
        if declaration := _DECLARATION.match(text):
            declared.add(declaration["variable"])
    assignments = []
    for place, text in code.items():
        match = _ASSIGNMENT.fullmatch(text)
        if match and match["variable"] in declared:
            assignments.append(_Assignment(place, match["variable"], match["value"]))
    return assignments


def _words_read(code: Mapping[Place, str], left_out: set[Place]) -> set[str]:
    words: set[str] = set()
    for place, text in code.items():
        if place not in left_out and not _BARE_DECLARATION.fullmatch(text):
            words |= _words(text)
    return words


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text))
